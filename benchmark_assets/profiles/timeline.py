"""Defines what both formats are read into: labelled spans of time, in microseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmark_assets.profiles.result import Kind

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Activity(IntEnum):
    """Names what can fill a moment of a step. Of several at once, the first gets the time."""

    COMPUTE = 0
    COMMUNICATION = 1
    COPY = 2
    CONTAINER = 3
    """This is a loop or a call, which gets the time that the ops inside it leave."""
    COMPILE = 4
    INPUT = 5
    TRANSFER = 6
    """The host prepares a copy to or from the device."""
    QUEUED = 7
    """The device is between two ops, of which the second has been launched."""
    SYNC = 8
    LAUNCH = 9
    ANNOTATION = 10
    UNKNOWN = 11

    @property
    def is_on_device(self) -> bool:
        return self <= Activity.CONTAINER


KINDS: dict[Activity, Kind] = {
    Activity.COMPUTE: "op",
    Activity.COMMUNICATION: "communication",
    Activity.COPY: "copy",
    Activity.CONTAINER: "op",
    Activity.COMPILE: "compile",
    Activity.INPUT: "input",
    Activity.TRANSFER: "copy",
    Activity.QUEUED: "idle",
    Activity.SYNC: "sync",
    Activity.LAUNCH: "idle",
    Activity.ANNOTATION: "idle",
    Activity.UNKNOWN: "idle",
}


class Label(NamedTuple):
    """Says what a span was, in terms that stay the same from build to build."""

    activity: Activity
    scope: str = ""
    op: str = ""
    shape: str = ""
    kernel: str = ""


LAUNCH_OVERHEAD = Label(Activity.LAUNCH, op="launch overhead")
QUEUED = LAUNCH_OVERHEAD._replace(activity=Activity.QUEUED)
UNKNOWN = Label(Activity.UNKNOWN, op="unannotated host time")


class Labels(dict[Label, int]):
    """Numbers each label when it is first looked up."""

    def __missing__(self, label: Label) -> int:
        number = self[label] = len(self)
        return number


@dataclass(frozen=True)
class Spans:
    start: Floats
    end: Floats
    label: Ints
    launch: Floats
    """This is when the host asked for the work, or the start if that is unknown."""

    @classmethod
    def of(cls, rows: Sequence[tuple[float, float, int, float]]) -> "Spans":
        table = np.array(rows, dtype=np.float64).reshape(-1, 4)
        start, end, label, launch = table[np.isfinite(table).all(axis=1)].T
        return cls(start, np.maximum(start, end), label.astype(np.int64), launch)

    @classmethod
    def joined(cls, parts: Sequence["Spans"]) -> "Spans":
        """Return all the parts' spans, in the order of their starts."""
        if not parts:
            return cls.of([])
        columns = zip(*((p.start, p.end, p.label, p.launch) for p in parts), strict=True)
        spans = parts[0] if len(parts) == 1 else cls(*map(np.concatenate, columns))
        if (spans.start[1:] >= spans.start[:-1]).all():
            return spans
        return spans[np.argsort(spans.start, kind="stable")]

    def __getitem__(self, chosen: Ints | NDArray[np.bool_]) -> "Spans":
        return Spans(self.start[chosen], self.end[chosen], self.label[chosen], self.launch[chosen])

    def __len__(self) -> int:
        return len(self.start)


class Steps(NamedTuple):
    start: Floats
    end: Floats
    source: str
    """This says how the steps were told apart: `MARKED`, `RUNS` or `WHOLE`."""


MARKED, RUNS, WHOLE = "a marked step", "a run of the main program", "the whole trace"


class Device(NamedTuple):
    name: str
    work: Spans
    """These are in the order of their starts."""
    steps: Steps


@dataclass
class Timeline:
    """Holds one trace, which is one process's view of its devices."""

    format: str
    labels: Labels
    devices: list[Device]
    host: Spans
    """These are the host's activities that could keep a device waiting."""
    hardware: str = ""
    """This is "CPU", the accelerator's model, or empty if the trace does not say."""
    rank: int | None = None
    world_size: int | None = None
    """For XSpace, this counts the devices of this host alone."""
    process: str = ""
    captured_ns: tuple[int, int] | None = None
    truncation: str = ""
    """If events were lost, this clause says how that shows."""
    compilation: Mapping[str, float] = field(default_factory=dict)
    """This has the milliseconds of each stage of compilation that the trace marks."""
