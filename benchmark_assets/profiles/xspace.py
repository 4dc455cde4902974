"""Reads an XSpace, which is the trace that JAX and TensorFlow write on TPUs, GPUs and CPUs."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from benchmark_assets.profiles import names, steps
from benchmark_assets.profiles.hlo import LABEL_STATS, Programs, program_name
from benchmark_assets.profiles.timeline import (
    MARKED,
    RUNS,
    WHOLE,
    Activity,
    Device,
    Floats,
    Ints,
    Labels,
    Spans,
    Steps,
    Timeline,
)
from benchmark_assets.profiles.xspace_events import MISSING
from benchmark_assets.profiles.xspace_host import Host
from benchmark_assets.profiles.xspace_messages import text
from benchmark_assets.profiles.xspace_plane import Line, Plane, distinct, groups

_DEVICE = re.compile(r"/device:([GT]PU:\d+)( \(.*\))?")
_DROPPED = "Trace Buffers Dropped"
_LOST_EVENTS = re.compile(r"dropped|truncated", re.IGNORECASE)
_TPU_LINES = ("XLA Ops", "XLA Modules", "Steps")
_DEVICE_CLOCK = ("device_offset_ps", "device_duration_ps")


class _Runs(NamedTuple):
    """Holds when one program ran, in order."""

    start: Floats
    end: Floats


def read_xspace(space: Any) -> Timeline:
    """Return the timeline of a `Space` message. Raise ValueError if a part of it is damaged."""
    planes = {plane.name: plane for plane in map(Plane, space.planes)}
    reader = _Reader(planes)
    accelerators = {found[1]: planes[name] for name in planes if (found := _DEVICE.fullmatch(name))}
    read = [
        reader.tpu(name, plane) if name.startswith("TPU") else reader.gpu(name, plane)
        for name, plane in accelerators.items()
    ]
    devices = [device for device in read if device]
    if devices:
        hardware, world_size = _hardware(accelerators[devices[0].name]), len(accelerators)
    else:
        devices = reader.cpus()
        hardware, world_size = "CPU", len(devices)
    # A device that only holds the input, or whose kernels were not recorded, takes no steps.
    devices = [device for device in devices if reader.computes(device)] or devices
    devices = [device for device in devices if device.steps.source != WHOLE] or devices

    complaints = " ".join(map(text, [*space.errors, *space.warnings]))
    was_cut = _LOST_EVENTS.search(complaints) or any(
        _DROPPED in plane.event_names.values() for plane in planes.values()
    )
    task = planes["Task Environment"].stats if "Task Environment" in planes else {}
    began, ended = (task.get(f"profile_{edge}_time", "") for edge in ("start", "stop"))
    host = reader.host.plane
    process_id = host.stats.get("process_id", "") if host else ""
    return Timeline(
        "XSpace",
        reader.labels,
        devices,
        reader.host.waits,
        hardware=hardware,
        world_size=world_size,
        process=" ".join([*map(text, space.hostnames[:1]), process_id]).strip(),
        captured_ns=(int(began), int(ended)) if began.isdigit() and ended.isdigit() else None,
        truncation="the profiler says that it dropped events" if was_cut else "",
        compilation=reader.host.compilation,
    )


class _Reader:
    def __init__(self, planes: dict[str, Plane]) -> None:
        self.labels = Labels()
        self.host = Host(planes.get("/host:CPU"), self.labels)
        self._programs = Programs(planes.get("/host:metadata"))

    def computes(self, device: Device) -> bool:
        is_copy = np.array([label.activity == Activity.COPY for label in self.labels])
        return not is_copy[device.work.label].all()

    def tpu(self, name: str, plane: Plane) -> Device | None:
        lines = {line.name: line for line in plane.lines(_DEVICE_CLOCK, _TPU_LINES.__contains__)}
        if "XLA Ops" not in lines:
            return None
        lines = _on_device_clock(lines)
        work = Spans.joined([self._work(plane, lines["XLA Ops"])[0]])
        runs: dict[str, _Runs] = {}
        if modules := lines.get("XLA Modules"):
            kinds, which = plane.kinds(modules, ())
            programs = np.array([program_name(kind["event"]) for kind in kinds])
            for rows in groups(np.unique(programs, return_inverse=True)[1][which]):
                rows = rows[np.argsort(modules.start[rows])]
                runs[programs[which[rows[0]]]] = _Runs(modules.start[rows], modules.end[rows])
        work = self._launched(work, runs)
        return Device(name, work, self._steps(work, runs, lines.get("Steps")))

    def gpu(self, name: str, plane: Plane) -> Device | None:
        stats = (*LABEL_STATS, "correlation_id")
        parts, marks = [], None
        events: dict[str, list[tuple[Line, Ints]]] = defaultdict(list)
        # The other lines are derived from the streams, and repeat their time.
        for line in plane.lines(stats, lambda name: name.startswith("Stream") or name == "Steps"):
            if line.name == "Steps":
                marks = line
                continue
            spans, programs = self._work(plane, line)
            launch = self.host.launches_by_correlation(line.stat("correlation_id"), line.start)
            parts.append(replace(spans, launch=launch))
            for program, rows in programs.items():
                events[program].append((line, rows))
        if not parts:
            return None
        work = Spans.joined(parts)
        runs = {program: _runs_by_repetition(found) for program, found in events.items()}
        if (work.launch == work.start).all():
            work = self._launched(work, runs)
        return Device(name, work, self._steps(work, runs, marks))

    def cpus(self) -> list[Device]:
        """Return the CPU's devices. Their ops are spread over the host's threads."""
        plane = self.host.plane
        if not plane or not any("hlo_op" in line.stats for line in self.host.lines):
            return []
        ops = _ops_on_cpu(self.host.lines, plane)
        self.host.lines.clear()  # They take as much memory as all that follows.
        devices: list[Device] = []
        for rows in groups(ops.stat("device_ordinal")):
            line = ops if len(rows) == len(ops.start) else ops[rows]
            spans, programs = self._work(plane, line)
            runs = {program: _runs_by_id(line, rows) for program, rows in programs.items()}
            work = self._launched(Spans.joined([spans]), runs)
            devices.append(Device(f"CPU:{len(devices)}", work, self._steps(work, runs, None)))
        return devices

    def _work(self, plane: Plane, line: Line) -> tuple[Spans, dict[str, Ints]]:
        """Return a line's labelled spans, and the places of each program's events."""
        kinds, which = plane.kinds(line, LABEL_STATS)
        numbers = np.array([self.labels[self._programs.label(kind)] for kind in kinds])
        modules = [program_name(kind.get("hlo_module", "")) for kind in kinds]
        programs = {}
        if any(modules):
            for rows in groups(np.unique(modules, return_inverse=True)[1][which]):
                programs[modules[which[rows[0]]]] = rows
        programs.pop("", None)
        return Spans(line.start, line.end, numbers[which], line.start), programs

    def _launched(self, work: Spans, runs: dict[str, _Runs]) -> Spans:
        """Give each op the time at which the host called the program that it ran in."""
        if not runs:
            return work
        start = np.concatenate([run.start for run in runs.values()])
        end = np.concatenate([run.end for run in runs.values()])
        called = np.concatenate([self.host.launches_of_runs(p, r.start) for p, r in runs.items()])
        order = np.argsort(start)
        run = order[np.maximum(np.searchsorted(start[order], work.start, side="right") - 1, 0)]
        launch = np.where(work.start <= end[run], np.minimum(called[run], work.start), work.start)
        return replace(work, launch=launch)

    def _steps(self, work: Spans, runs: dict[str, _Runs], marks: Line | None) -> Steps:
        if marks:
            return steps.in_order(marks.start, marks.end, MARKED)
        if self.host.steps:
            return steps.on_device(self.host.steps, work)
        if runs:
            main = max(runs.values(), key=lambda run: (run.end - run.start).sum())
            return steps.in_order(main.start, main.end, RUNS)
        return steps.whole_trace(work)


def _on_device_clock(lines: dict[str, Line]) -> dict[str, Line]:
    """Prefer the TPU's own times, as xprof does, shifted to agree with the host's clock."""
    offset, duration = _DEVICE_CLOCK
    ops = lines["XLA Ops"]
    if not (is_timed := ops.stat(offset) != MISSING).any():
        return lines
    some = np.flatnonzero(is_timed)[:: 1 + len(is_timed) // 1000]
    shift = np.median(ops.start[some] - ops.stats[offset][some] / 1e6)
    moved = {}
    for name, line in lines.items():
        is_timed = (line.stat(offset) != MISSING) & (line.stat(duration) >= 0)
        start = np.where(is_timed, line.stat(offset) / 1e6 + shift, line.start)
        end = np.where(is_timed, start + line.stat(duration) / 1e6, line.end)
        moved[name] = Line(name, start, end, line.metadata_id, {})
    return moved


def _ops_on_cpu(lines: list[Line], plane: Plane) -> Line:
    """Gather the ops of all threads, and extend each to its `end:` mark.

    An op's own event ends as soon as a thread pool has the work.
    """
    ids = {name: key for key, name in plane.event_names.items()}
    mark_of = {key: ids.get(f"end: {name}", -1) for key, name in plane.event_names.items()}
    marks = defaultdict(list)
    for line in lines:
        for rows in groups(line.metadata_id):
            marks[int(line.metadata_id[rows[0]])].append((line, rows))
    ops = Line.joined([x[x.stats["hlo_op"] != MISSING] for x in lines if "hlo_op" in x.stats])
    for rows in groups(ops.metadata_id):
        if (key := mark_of.get(int(ops.metadata_id[rows[0]]), -1)) in marks:
            times = np.sort(np.concatenate([line.start[found] for line, found in marks[key]]))
            following = np.searchsorted(times, ops.start[rows])
            ops.end[rows] = np.maximum(ops.end[rows], np.append(times, -np.inf)[following])
    return ops


def _runs_by_id(line: Line, rows: Ints) -> _Runs:
    if "run_id" not in line.stats:
        return _runs_by_repetition([(line, rows)])
    example, which = distinct(line.stats["run_id"][rows])
    start, end = np.full(len(example), np.inf), np.full(len(example), -np.inf)
    np.minimum.at(start, which, line.start[rows])
    np.maximum.at(end, which, line.end[rows])
    order = np.argsort(start)
    return _Runs(start[order], end[order])


def _runs_by_repetition(parts: list[tuple[Line, Ints]]) -> _Runs:
    """Start a run at each return of the program's first kernel that is not in a loop."""
    start = np.concatenate([line.start[rows] for line, rows in parts])
    end = np.concatenate([line.end[rows] for line, rows in parts])
    keys = [line.metadata_id[rows] * 2**32 + line.stat("hlo_op")[rows] for line, rows in parts]
    order = np.argsort(start, kind="stable")
    which = distinct(np.concatenate(keys))[1][order]
    counts = np.bincount(which)
    # A kernel that ran once may be part of a set-up, and the capture may have cut one run.
    repeated = counts[counts > 1] if (counts > 1).mean() > 0.5 else counts
    fewest = repeated.min()
    is_once_a_run = (counts >= fewest) & (counts <= fewest + (fewest > 1))
    firsts = np.flatnonzero(which == which[is_once_a_run[which].argmax()])
    return _Runs(start[order][firsts], np.maximum.reduceat(end[order], firsts))


def _hardware(plane: Plane) -> str:
    stats = plane.stats
    if "device_type_string" in stats or "compute_cap_major" not in stats:
        return names.plain(stats.get("device_type_string", ""))
    # Only newer traces name the model, so the name would set one GPU's traces apart.
    version = f"{stats['compute_cap_major']}.{stats.get('compute_cap_minor', 0)}"
    return names.plain(f"GPU {version} with {stats.get('core_count', '?')} cores")
