"""Follows the nested events of PyTorch's host threads, to learn the scope and op of each launch."""

import math
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from benchmark_assets.profiles import names
from benchmark_assets.profiles.timeline import LAUNCH_OVERHEAD, Activity, Label, Labels

ANNOTATION, OP, RUNTIME = range(3)
Event = tuple[float, float, int, int, str, Any, Any]
"""An event holds its start, negated duration, category, place, name, link and inputs.

Events therefore sort with each before those inside it. The link is a launch's correlation id, or
the sequence number that ties a backward op to its forward op.
"""
_Row = tuple[float, float, int, float]

_STEP, _SCOPE, _REASON, _COLLECTIVE, _BACKWARD, _WRAPPER, _LEAF = range(7)
_COPIES = {"aten::clone", "aten::contiguous", "aten::copy_"}
_MAX_INPUTS = 4


class _Frame(NamedTuple):
    """Holds what the events inside an event inherit from it."""

    end: float
    scope: str = ""
    op: str = ""
    suffix: str = ""
    is_explained: bool = False
    """The frame is a loader's or a compiler's, so the ops inside it are no work of the model."""
    idle_label: int | None = None


@lru_cache(maxsize=2**14)
def _role(category: int, name: str) -> tuple[int, str]:
    """Return the part that an annotation or op plays, and its name as it is shown."""
    shown = names.plain(name.removeprefix("autograd::engine::evaluate_function: "))
    if name.startswith("ProfilerStep#"):
        return _STEP, shown
    if name.startswith(("gloo:", "nccl:")):
        return _COLLECTIVE, shown
    if names.host_activity(name) in (Activity.INPUT, Activity.COMPILE):
        return _REASON, shown
    if category == ANNOTATION or name.startswith("Optimizer."):
        return _SCOPE, names.annotation_name(name)
    if "::" in name and "autograd::" not in name:
        return _LEAF, shown
    is_backward = "Backward" in name or "autograd::" in name
    return _BACKWARD if is_backward else _WRAPPER, names.without_counter(shown)


class Host:
    """Collects the steps, launches and waits of a process, and its work if it has no device."""

    def __init__(self, labels: Labels, is_device: bool) -> None:
        self.steps: list[tuple[float, float]] = []
        self.has_step_zero = False
        self.outermost: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.launches: dict[Any, tuple[float, tuple[str, str, str]]] = {}
        """Each correlation id has the time of its launch, and its scope, op and shape."""
        self.kernel_launches: list[Any] = []
        self.work: list[_Row] = []
        self.waits: list[_Row] = []
        self.duration_us = 0.0
        self._labels = labels
        self._is_device = is_device
        self._forward_scopes: dict[Any, str] = {}
        self._shapes: dict[str, str] = {}

    def read(self, threads: list[list[Event]]) -> None:
        for events in threads:
            events.sort()
        # The forward pass starts first, and its scopes must be known before the backward pass.
        for events in sorted(threads, key=lambda events: events[0][0]):
            steps, launches, waits = len(self.steps), len(self.kernel_launches), len(self.waits)
            self._read_thread(events)
            self.duration_us = max(self.duration_us, events[-1][0] - events[-1][1] - events[0][0])
            is_driving = len(self.steps) > steps or len(self.kernel_launches) > launches
            if self.steps and not is_driving:  # A prefetching thread keeps no device waiting.
                del self.waits[waits:]

    def _read_thread(self, events: list[Event]) -> None:
        labels, waits, is_device = self._labels, self.waits, self._is_device
        launch_label = labels[LAUNCH_OVERHEAD]
        frame = _Frame(math.inf)
        stack: list[_Frame] = []
        since = -math.inf
        # These describe the outermost op under way, which is the one that the user's code called.
        op_end, op_half, op_name, op_inputs = -math.inf, 0.0, "", None
        op_place: tuple[str, str, str] | None = None
        op_label: Label | None = None

        for start, minus_duration, category, _, name, link, inputs in events:
            end = start - minus_duration
            # The middle decides what an event lies in, as rounding blurs the edges.
            middle = start - minus_duration / 2
            while middle >= frame.end and stack:
                if frame.idle_label is not None:
                    waits.append((since, frame.end, frame.idle_label, since))
                since, frame = frame.end, stack.pop()
            is_in_op = middle < op_end

            if category == RUNTIME:
                if is_in_op:
                    op_place = op_place or (frame.scope, op_name, self._shape(op_inputs))
                place = op_place if is_in_op and op_place else (frame.scope, frame.op, "")
                self._runtime_call(start, end, name, link, place)
                continue
            role, shown = _role(category, name)
            if link is not None and not frame.suffix and role != _BACKWARD:
                self._forward_scopes[link] = frame.scope
            if role == _COLLECTIVE:
                if is_device:
                    label = Label(Activity.COMMUNICATION, op=shown)
                    self.work.append((start, end, labels[label], start))
            elif is_in_op:
                # On a CPU, the innermost op that takes most of the time stands for the kernel.
                if op_label and -minus_duration > op_half:
                    number = labels[Label(*op_label[:-1], shown)]
                    self.work[-1] = (self.work[-1][0], op_end, number, self.work[-1][0])
            elif role == _LEAF:
                op_end, op_half = end, -minus_duration / 2
                op_name = shown if "backward" in shown else shown + frame.suffix
                op_inputs, op_place, op_label = inputs, None, None
                if names.host_activity(name) == Activity.SYNC:
                    waits.append((start, end, labels[Label(Activity.SYNC, frame.scope, shown)], 0))
                elif not is_device:
                    waits.append((start, end, launch_label, start))
                elif not frame.is_explained:
                    activity = Activity.COPY if name in _COPIES else Activity.COMPUTE
                    if name.startswith("c10d::"):
                        activity = Activity.COMMUNICATION
                    op_label = Label(activity, frame.scope, op_name, self._shape(inputs), shown)
                    self.work.append((start, end, labels[op_label], start))
            elif role == _STEP:
                self.steps.append((start, end))
                self.has_step_zero |= name == "ProfilerStep#0"
            else:
                if frame.idle_label is not None:
                    waits.append((since, start, frame.idle_label, since))
                if role == _SCOPE and not stack:
                    self.outermost[names.without_counter(shown)].append((start, end))
                stack.append(frame)
                since, frame = start, self._enter(frame, role, shown, link, start, end)

        for unfinished in [frame, *reversed(stack)]:
            if unfinished.idle_label is not None:
                waits.append((since, unfinished.end, unfinished.idle_label, since))
            since = unfinished.end

    def _enter(
        self, outer: _Frame, role: int, name: str, link: Any, start: float, end: float
    ) -> _Frame:
        """Return the frame of an event that others lie inside."""
        labels = self._labels
        _, scope, op, suffix, is_explained, _ = outer
        if is_explained:
            return _Frame(end, scope, op, suffix, True)
        if role == _REASON:
            activity = names.host_activity(name) or Activity.INPUT
            # The class of a loader's iterator changes with its number of workers.
            name = name.partition("#")[0] if name.startswith("enumerate(") else name
            self.waits.append((start, end, labels[Label(activity, op=name)], start))
            return _Frame(end, name, "", "", True)
        if role == _SCOPE:
            if suffix and name in (parts := scope.split("/")):
                # A checkpoint opens its forward scopes again inside the backward pass.
                scope, suffix = "/".join(parts[: parts.index(name)]), names.RECOMPUTED
            scope = names.within(scope, name)
            activity = names.host_activity(name) or Activity.ANNOTATION
            return _Frame(end, scope, "", suffix, False, labels[Label(activity, scope)])
        if role == _BACKWARD and suffix != names.RECOMPUTED:
            scope, suffix = self._forward_scopes.get(link, scope), names.BACKWARD
        if not self._is_device:
            return _Frame(end, scope, name, suffix, False, labels[LAUNCH_OVERHEAD])
        # Compiled code and custom functions do their work outside of any op.
        self.work.append((start, end, labels[Label(Activity.CONTAINER, scope, name)], start))
        return _Frame(end, scope, name, suffix)

    def _runtime_call(
        self, start: float, end: float, name: str, correlation: Any, place: tuple[str, str, str]
    ) -> None:
        if correlation is not None:
            self.launches[correlation] = start, place
        label = LAUNCH_OVERHEAD
        if "LaunchKernel" in name or "GraphLaunch" in name:
            self.kernel_launches.append(correlation)
        elif "Synchronize" in name:
            label = Label(Activity.SYNC, place[0], place[1] or names.plain(name))
        elif name.endswith(("Malloc", "Free", "HostAlloc")):
            label = Label(Activity.LAUNCH, op=names.plain(name))
        self.waits.append((start, end, self._labels[label], start))

    def _shape(self, inputs: Any) -> str:
        """Return the types and sizes of an op's first tensors, as in `float[8,128]`."""
        sizes, types = inputs
        if not sizes:
            return ""
        key = f"{sizes[:_MAX_INPUTS]}{types and types[:_MAX_INPUTS]}"
        if (shape := self._shapes.get(key)) is None:
            tensors = zip(types or [""] * _MAX_INPUTS, sizes[:_MAX_INPUTS], strict=False)
            shown = (f"{kind}{size}".replace(" ", "") for kind, size in tensors if size)
            shape = self._shapes[key] = names.plain(" ".join(shown).replace("c10::", ""))
        return shape
