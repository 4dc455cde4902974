"""Loads a profile from files, and sorts them into ranks and repeats."""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark_assets.profiles.breakdown import Breakdown, break_down
from benchmark_assets.profiles.files import CAPTURE_AGAIN, MAX_TRACES, find_traces, read_trace
from benchmark_assets.profiles.names import plain
from benchmark_assets.profiles.timeline import Labels, Spans, Timeline
from resources.errors import PacecarError

__all__ = ["Profile", "find_traces", "load_profile", "read_timeline"]

MAX_DEVICES = 256
_LONGEST_STEP_MS = 1e12
_FORMATS = "Name an .xplane.pb from JAX or TensorFlow, or a .json from torch.profiler."


@dataclass(frozen=True)
class Profile:
    """Holds the steps of one build. A property has several values if its traces disagree."""

    repeats: list[dict[str, Breakdown]]
    """Each repeat has a breakdown for each rank, by the rank's name."""
    formats: frozenset[str]
    hardware: frozenset[str]
    world_sizes: frozenset[int]
    step_sources: frozenset[str]
    truncations: tuple[str, ...]
    """Each of these names a file that lost events, and says how that shows."""
    compilation: tuple[Mapping[str, float], ...] = ()
    """This has the stages of compilation in the first trace of each repeat."""


@dataclass(frozen=True)
class _Trace:
    path: Path
    facts: Timeline
    """This is the timeline without its spans, which would fill the memory over many ranks."""
    devices: dict[str, Breakdown]
    step_sources: set[str]


def load_profile(paths: Sequence[Path]) -> Profile:
    """Load files, or folders of ranks and repeats. Each path is at least one repeat."""
    if not paths:
        raise PacecarError(f"There is no trace to read. {_FORMATS}")
    repeats = [repeat for path in paths for repeat in _repeats(list(map(_load, _files(path))))]
    traces = [trace for repeat in repeats for trace in repeat]
    return Profile(
        list(map(_ranks, repeats)),
        frozenset(trace.facts.format for trace in traces),
        frozenset(trace.facts.hardware for trace in traces) - {""},
        frozenset(map(_world_size, repeats)) - {0},
        frozenset(source for trace in traces for source in trace.step_sources),
        tuple(
            f"{plain(trace.path.name)} is truncated, as {trace.facts.truncation}"
            for trace in traces
            if trace.facts.truncation
        ),
        tuple(repeat[0].facts.compilation for repeat in repeats),
    )


def read_timeline(path: Path) -> Timeline:
    """Read one trace, whose format is told from its content."""
    data = read_trace(path)
    with _reading(path):
        # An XSpace starts with a newline too, and the size that follows it can be a brace.
        start = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip()
        if start.startswith(b"{") and start[1:].lstrip().startswith((b'"', b"}")):
            from benchmark_assets.profiles.kineto import read_kineto

            text = data.decode("utf-8-sig", errors="replace")
            del data
            timeline = read_kineto(text)
        elif data.startswith((b"\x0a", b"\x12", b"\x1a", b"\x22")):
            from benchmark_assets.profiles.xspace import read_xspace
            from benchmark_assets.profiles.xspace_messages import decode

            space = decode("Space", data)
            del data
            timeline = read_xspace(space)
        else:
            raise PacecarError(f"{path} is {'not a trace' if data else 'empty'}. {_FORMATS}")
    if not timeline.devices:
        raise PacecarError(
            f"{path} holds no ops or kernels. {_FORMATS} Run some steps while the profiler is on, "
            "and wait for them to finish."
        )
    return timeline


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Report any value of the wrong kind as damage, since checking each one would be slow."""
    was_collecting = gc.isenabled()
    gc.disable()  # Millions of objects are made, and none is in a cycle.
    try:
        yield
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        reason = f"a field is missing ({error})" if isinstance(error, KeyError) else str(error)
        raise PacecarError(
            f"{path} is damaged or is not a trace: {plain(reason)}. {CAPTURE_AGAIN}"
        ) from error
    finally:
        if was_collecting:
            gc.enable()


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise PacecarError(f"{path} is not a file or a folder. {_FORMATS}")
    if not (found := find_traces(path)):
        raise PacecarError(f"{path} holds no trace. {_FORMATS}")
    if len(found) > MAX_TRACES:
        raise PacecarError(
            f"{path} holds {len(found):,} traces, and the limit is {MAX_TRACES:,}. "
            "Name a folder with fewer ranks or repeats."
        )
    return found


def _load(path: Path) -> _Trace:
    timeline = read_timeline(path)
    if len(timeline.devices) > MAX_DEVICES:
        raise PacecarError(
            f"{path} holds {len(timeline.devices):,} devices, and the limit is {MAX_DEVICES}. "
            "Capture one trace for each host."
        )
    with _reading(path):
        devices = {device.name: break_down(timeline, device) for device in timeline.devices}
        if not (devices := {name: found for name, found in devices.items() if found.labels}):
            raise ValueError("its steps take no time")
        if not all(0 < found.mean_ms.sum() < _LONGEST_STEP_MS for found in devices.values()):
            raise ValueError("its times make no sense")
    facts = replace(timeline, labels=Labels(), devices=[], host=Spans.of([]))
    return _Trace(path, facts, devices, {device.steps.source for device in timeline.devices})


def _repeats(traces: list[_Trace]) -> list[list[_Trace]]:
    """Group the traces that are ranks of one run."""
    repeats: list[list[_Trace]] = []
    by_turn: dict[int, list[_Trace]] = {}
    turns: Counter[int] = Counter()
    for trace in sorted(traces, key=lambda trace: trace.facts.captured_ns or (0, 0)):
        if (rank := trace.facts.rank) is not None:
            by_turn.setdefault(turns[rank], []).append(trace)
            turns[rank] += 1
        elif repeats and _is_another_host(trace, repeats[-1]):
            repeats[-1].append(trace)
        else:
            repeats.append([trace])
    return [*by_turn.values(), *repeats]


def _is_another_host(trace: _Trace, repeat: list[_Trace]) -> bool:
    """Tell whether an XSpace, which states no rank, was captured together with a repeat's."""
    if not trace.facts.process or any(t.facts.process == trace.facts.process for t in repeat):
        return False
    if trace.facts.captured_ns and repeat[0].facts.captured_ns:
        return trace.facts.captured_ns[0] < repeat[0].facts.captured_ns[1]
    return trace.path.parent == repeat[0].path.parent


def _ranks(repeat: list[_Trace]) -> dict[str, Breakdown]:
    """Name each device in a way that holds in another run, on hosts with other names."""
    ranks = {}
    for place, trace in enumerate(sorted(repeat, key=lambda trace: trace.path)):
        host = f"host {place}" if len(repeat) > 1 else ""
        process = host if trace.facts.rank is None else f"rank {trace.facts.rank}"
        for name, breakdown in trace.devices.items():
            device = name if len(trace.devices) > 1 or not process else ""
            ranks[f"{process} {device}".strip()] = breakdown
    return ranks


def _world_size(repeat: list[_Trace]) -> int:
    sizes = [trace.facts.world_size or 0 for trace in repeat]
    return sum(sizes) if repeat[0].facts.format == "XSpace" else max(sizes)
