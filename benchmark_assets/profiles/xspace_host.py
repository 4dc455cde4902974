"""Reads the host's threads in an XSpace: its steps, its launches and what it waited for."""

import re
from collections import defaultdict

import numpy as np

from benchmark_assets.profiles import names, steps
from benchmark_assets.profiles.compilation import stages_of
from benchmark_assets.profiles.hlo import LABEL_STATS
from benchmark_assets.profiles.timeline import (
    LAUNCH_OVERHEAD,
    MARKED,
    Activity,
    Floats,
    Ints,
    Label,
    Labels,
    Spans,
    Steps,
)
from benchmark_assets.profiles.xspace_events import MISSING
from benchmark_assets.profiles.xspace_plane import Line, Plane, distinct

_STATS = (*LABEL_STATS, "step_num", "run_id", "correlation_id", "device_ordinal")
_CALL = re.compile(r"PjitFunction\((.*)\)")
_RUNTIME = re.compile(r"::|^end: |^Memory(A|Dea)llocation$|^Wait for |^(cu|hip)[A-Z]|^cuda")


class Host:
    def __init__(self, plane: Plane | None, labels: Labels) -> None:
        self.plane = plane
        self.lines = list(plane.lines(_STATS)) if plane else []
        self._names = plane.event_names if plane else {}
        self._labels = labels
        self._calls: dict[str, list[float]] = defaultdict(list)
        self.steps = self._marked_steps()
        self.compilation = stages_of(self.lines, self._names)
        self.waits = Spans.joined([Spans.of(self._waits())])
        self._correlations, self._launch_times = self._launches()

    def launches_by_correlation(self, correlation: Ints, start: Floats) -> Floats:
        """Return when each kernel was launched, or its start if the trace does not say."""
        if not len(self._correlations):
            return start
        at = np.searchsorted(self._correlations, correlation).clip(max=len(self._correlations) - 1)
        return np.where(self._correlations[at] == correlation, self._launch_times[at], start)

    def launches_of_runs(self, program: str, start: Floats) -> Floats:
        """Return when each run of a program was asked for, by pairing runs and calls in order."""
        # Runs at the start may have been called before the capture, and calls at its end not run.
        calls = sorted(self._calls.get(_identifier(program), []))[: len(start)]
        called: Floats = np.concatenate([start[: len(start) - len(calls)], calls])
        return np.minimum(start, called, out=called)

    def _marked_steps(self) -> Steps | None:
        marks = [x[x.stats["step_num"] != MISSING] for x in self.lines if "step_num" in x.stats]
        if not marks:
            return None
        # Evaluation may have steps of its own. The name that takes the most time is the step's.
        ids = np.concatenate([line.metadata_id for line in marks])
        start = np.concatenate([line.start for line in marks])
        end = np.concatenate([line.end for line in marks])
        example, which = distinct(ids)
        stems = [re.sub(r"\d+", "", self._names.get(key, "")) for key in ids[example].tolist()]
        which = np.unique(stems, return_inverse=True)[1][which]
        chosen = which == np.bincount(which, end - start).argmax()
        return steps.in_order(start[chosen], end[chosen], MARKED)

    def _launches(self) -> tuple[Ints, Floats]:
        lines = [line for line in self.lines if "correlation_id" in line.stats]
        ids = np.concatenate([np.zeros(0, np.int64), *(x.stats["correlation_id"] for x in lines)])
        times = np.concatenate([np.zeros(0), *(line.start for line in lines)])
        order = np.argsort(ids, kind="stable")[np.count_nonzero(ids == MISSING) :]
        return ids[order], times[order]

    def _waits(self) -> list[tuple[float, float, int, float]]:
        calls = [key for key, name in self._names.items() if _CALL.match(name)]
        roles = {key: role for key, name in self._names.items() if (role := _role(name))}
        known = list(roles)
        iterators = [key for key in roles if "IteratorGetNext" in self._names[key]]
        rows = []
        for line in self.lines:
            # Only a thread that drives the device can keep it waiting, except under TensorFlow.
            is_driving = "step_num" in line.stats or np.isin(line.metadata_id, calls).any()
            line = line[np.isin(line.metadata_id, known if is_driving else iterators)]
            chosen = (line.stat("step_num") == MISSING) & (line.stat("hlo_op") == MISSING)
            rows += self._thread_waits(line[chosen], roles)
        return rows

    def _thread_waits(
        self, line: Line, roles: dict[int, tuple[Activity, str]]
    ) -> list[tuple[float, float, int, float]]:
        """Return a thread's waits. Of nested annotations, the innermost gets each moment."""
        line = line[np.lexsort((-line.end, line.start))]
        rows = []
        stack: list[tuple[float, str]] = []
        since, inside, inside_until = 0.0, Activity.UNKNOWN, -np.inf

        def leave_until(time: float) -> None:
            nonlocal since
            while stack:
                end, scope = stack[-1]
                label = self._labels[Label(Activity.ANNOTATION, scope)]
                rows.append((since, min(end, time), label, since))
                since = max(since, min(end, time))
                if end > time:
                    return
                stack.pop()

        columns = line.start.tolist(), line.end.tolist(), line.metadata_id.tolist()
        for start, end, key in zip(*columns, strict=True):
            activity, name = roles[key]
            if start < inside_until and activity >= inside:
                continue
            leave_until(start)
            scope = stack[-1][1] if stack else ""
            if activity == Activity.ANNOTATION:
                stack.append((end, names.within(scope, name)))
                since = start
                continue
            if start >= inside_until:
                inside, inside_until = activity, end
            label = Label(activity, scope, name)
            if activity == Activity.LAUNCH:
                self._calls[_identifier(name)].append(start)
                label, called = LAUNCH_OVERHEAD._replace(scope=scope), name
            elif activity == Activity.COMPILE:
                # The stages of one compilation belong in one row, under the function's name.
                is_in_call = inside == Activity.LAUNCH
                label = Label(activity, scope, f"jit({called})" if is_in_call else "jit", "", name)
            elif activity == Activity.TRANSFER:
                label = Label(activity, scope, "device_put", "", name)
            elif activity == Activity.SYNC and name.endswith("::Await"):
                label = Label(activity, scope, "block_until_ready", "", name)
            rows.append((start, end, self._labels[label], start))
        leave_until(np.inf)
        return rows


def _role(name: str) -> tuple[Activity, str] | None:
    """Return what an event stands for and the name to show, or None if it explains nothing."""
    if call := _CALL.match(name):
        return Activity.LAUNCH, names.plain(call[1])
    is_frame = name.startswith("$")  # The Python tracer writes `$file.py:12 function`.
    shown = names.plain(name.rpartition(" ")[2] if is_frame else name.partition("#")[0])
    if activity := names.host_activity(shown):
        # The modules that JAX imports while it runs have loaders too.
        is_import = is_frame and "importlib" in name
        return None if is_import else (activity, shown)
    return None if is_frame or _RUNTIME.search(shown) else (Activity.ANNOTATION, shown)


def _identifier(function: str) -> str:
    """Return what a function's name and its module's have in common, as `<lambda>` loses marks."""
    return re.sub(r"\W|_", "", function.removeprefix("jit(").removeprefix("jit_"))
