"""Holds what a reader finds: metrics by step, grouped by their dimensions."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from resources.errors import PacecarError, suggest

MAX_SERIES = 20_000
MAX_FILE_BYTES = 2**30
MAX_LINE_CHARS = 2**24


Better = Literal["lower", "higher", ""]


class Metric(NamedTuple):
    """Holds what a reader knows of a metric from its format."""

    unit: str = ""
    better: Better = ""
    """If given, this is a main metric, which is judged unless the suite lists `metrics`."""


class StatedUnit(NamedTuple):
    """Holds the unit that the output gives for a metric's values, from index `start` on."""

    start: int
    unit: str
    is_shared: bool = False
    """If true, the unit stood on a line of several metrics, and may be meant for another."""


@dataclass
class Points:
    """Holds one metric's values in the order read. It uses arrays, as there can be millions."""

    values: "array[float]" = field(default_factory=lambda: array("d"))
    steps: "array[float]" = field(default_factory=lambda: array("d"))
    """This is empty unless the source numbers its steps."""
    fault: str = ""
    """This says where the first value that is not a number was. Each such value is held as NaN."""
    ambiguity: str = ""
    """This says why the values are not one result. It fails the trial if the metric is judged."""
    doubt: str = ""
    """This says why they may not be one result. The trial shows it if the metric is judged."""
    units: list[StatedUnit] = field(default_factory=list)
    better: Better = ""
    """A reader gives this for the main metrics of its format."""
    is_sampled: bool = False
    """If true, the values are samples of one quantity, and their number says nothing of the run."""

    def add(self, metric: str, raw: object, step: float | None, where: str) -> None:
        value = to_number(raw)
        if value is None:
            self.fault = self.fault or f"{where}: {metric} is {quoted(raw)}, not a number"
        self.values.append(math.nan if value is None else value)
        if step is not None:
            self.steps.append(step)

    def state_unit(self, unit: str, is_shared: bool = False) -> None:
        """Note the unit of the values that are added from now on."""
        if unit != (self.units[-1].unit if self.units else ""):
            self.units.append(StatedUnit(len(self.values), unit, is_shared))

    def extend(self, other: "Points") -> None:
        self.units += [u._replace(start=u.start + len(self.values)) for u in other.units]
        self.values += other.values
        self.steps += other.steps
        self.fault, self.ambiguity = self.fault or other.fault, self.ambiguity or other.ambiguity

    def note_rewrites(self, metric: str) -> None:
        """Set `doubt` if a step has two different values, of which only one will count."""
        if self.doubt or not self.numbered or all(a < b for a, b in pairwise(self.steps)):
            return
        last = dict(zip(self.steps, self.values, strict=True))
        pairs = zip(self.steps, self.values, strict=True)
        if rewritten := {step for step, value in pairs if abs(value - last[step]) > 0}:
            self.doubt = (
                f"{metric} was written more than once at {len(rewritten):,} of its {len(last):,} "
                "steps, and only the last value of each counts. Unless the run restarted, two "
                "results share one name: give each its own name or dimension."
            )

    @property
    def unit(self) -> str:
        """Return the first unit that the output states, if any."""
        return self.units[0].unit if self.units else ""

    @property
    def numbered(self) -> bool:
        return len(self.steps) == len(self.values)

    def in_step_order(self) -> tuple[list[float], list[float]]:
        """Return the steps and values. A step rewritten after a restart keeps its last value."""
        if not self.numbered:
            return [float(step) for step in range(len(self.values))], self.values.tolist()
        if all(earlier < later for earlier, later in pairwise(self.steps)):
            return self.steps.tolist(), self.values.tolist()
        by_step = dict(zip(self.steps, self.values, strict=True))
        steps = sorted(by_step)
        return steps, [by_step[step] for step in steps]


@dataclass
class Record:
    dimensions: dict[str, str]
    metrics: dict[str, Points] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """These say what the reader skipped, such as a truncated tail. A passing trial shows them."""
    text: dict[str, str] = field(default_factory=dict)
    """This holds text, such as an event file's config. It is shown, but identifies no series."""
    ignored: dict[str, str] = field(default_factory=dict)
    """This holds the first value of each dimension that `read.dimensions` leaves out."""
    merged_over: set[str] = field(default_factory=set)
    """These are the ignored dimensions that had more than one value."""
    occurrences: list[tuple[str, int, int]] = field(default_factory=list)
    """For a test, this holds each result's place, its number in that place, and its status."""
    message: str = ""
    """For a test, this is what its first failure said."""
    failure: str = ""
    """This says where and why the benchmark's own program called it failed. It fails the trial."""
    format: str = ""
    """This is the format that the record was read as, which `auto` leaves open until then."""
    is_printed: bool = False
    """If true, the record comes from the trial's log."""


class Readings:
    """Collects what readers find. Equal dimensions share a record."""

    def __init__(self, identifying: "list[str] | None" = None, keep_all: bool = False) -> None:
        self._records: dict[tuple[tuple[str, str], ...], Record] = {}
        self._identifying, self._keep_all = identifying, keep_all
        self._series = 0
        self.repeated_results = 0
        """This many results belong to tests that have several."""
        self._dimensions: set[str] = set()
        self.notes: list[str] = []
        """These notes are about a whole file, which may have given no record to hold them."""

    @property
    def records(self) -> list[Record]:
        records = self._records.values()
        return [r for r in records if r.metrics or r.failure or (r.text and self._keep_all)]

    def record(self, dimensions: Mapping[str, str], keep_all: bool = False) -> Record:
        kept = {
            name: value
            for name, value in dimensions.items()
            if keep_all or self._keep_all or identifies(name, self._identifying)
        }
        record = self._records.setdefault(tuple(sorted(kept.items())), Record(kept))
        if self._identifying is not None:
            self._dimensions |= dimensions.keys()
            for name in dimensions.keys() - kept.keys():
                if record.ignored.setdefault(name, dimensions[name]) != dimensions[name]:
                    record.merged_over.add(name)
        return record

    def check_identity(self, source: str) -> None:
        """Refuse a `read.dimensions` that would let one series overwrite another."""
        for name in set(self._identifying or ()) - self._dimensions if self.records else ():
            hint = suggest(name, self._dimensions)
            raise PacecarError(f"{source} has no dimension {name!r} for `read.dimensions`. {hint}")
        for record in self.records:
            names = sorted(name for name in record.merged_over if not is_volatile(name))
            if names and any(len(set(p.steps)) < len(p.steps) for p in record.metrics.values()):
                raise PacecarError(
                    f"{source} has the same step for several values of {names[0]!r}. "
                    "Add it to `read.dimensions`."
                )

    def points(self, record: Record, metric: str, where: str) -> Points:
        if metric not in record.metrics:
            self.count_series(1, where)
            record.metrics[metric] = Points()
        return record.metrics[metric]

    def count_series(self, more: int, where: str) -> None:
        self._series += more
        if self._series > MAX_SERIES:
            raise PacecarError(
                f"{where}: over the limit of {MAX_SERIES:,} series in a trial. "
                "List the dimensions that identify a series in `read.dimensions`."
            )

    def add(
        self,
        record: Record,
        metric: str,
        raw: object,
        step: float | None,
        where: str,
        unit: str = "",
    ) -> None:
        points = self.points(record, metric, where)
        points.state_unit(unit)
        points.add(metric, raw, step, where)

    def add_step(
        self, record: Record, name: str, raw: object, step: float | None, where: str, metric: Metric
    ) -> None:
        """Add the value at one step of a run, which is expected to do all of its steps."""
        self.add(record, name, raw, step, where, metric.unit)
        record.metrics[name].better = metric.better

    def add_samples(
        self, record: Record, name: str, samples: Iterable[object], where: str, metric: Metric
    ) -> None:
        """Add repeated measurements of one quantity. Without any, there is no series."""
        for raw in samples:
            self.add_step(record, name, raw, None, where, metric)
            record.metrics[name].is_sampled = True

    def fail(self, record: Record, where: str, why: str) -> None:
        """Note that a benchmark failed. `why` follows "failed:", and has no full stop."""
        if not record.failure:
            self.count_series(1, where)
            record.failure = f"{where}: {label_of(record.dimensions)} failed: {why}."

    def skip(self, dimensions: Mapping[str, str], where: str) -> None:
        """Note that a benchmark was skipped, and so has no values."""
        self.count_series(1, where)
        self.notes.append(f"{where}: {label_of(dimensions)} was skipped.")


def label_of(dimensions: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in dimensions.items()) or "the run"


def identifies(dimension: str, identifying: list[str] | None) -> bool:
    """Say whether a dimension is part of a series' identity, given a suite's `read.dimensions`."""
    return not is_volatile(dimension) if identifying is None else dimension in identifying


def is_volatile(dimension: str) -> bool:
    """Say whether the dimension differs on every run, so that no two trials would share it."""
    return "timestamp" in dimension.lower() or dimension.endswith("_list")


def quoted(raw: object) -> str:
    """Quote a value whole or not at all, since a secret that is cut in two can't be masked."""
    return repr(raw) if len(repr(raw)) <= 200 else "a long text"


def to_number(raw: object) -> float | None:
    if isinstance(raw, bool) or not isinstance(raw, int | float | str):
        return None
    try:
        return float(raw)
    except (ValueError, OverflowError):
        return None


def to_step(raw: object, where: str) -> float | None:
    if raw is None:
        return None
    step = to_number(raw)
    if step is None or not math.isfinite(step):
        raise PacecarError(
            f"{where}: `step` is {quoted(raw)}. It orders the values: make it a number."
        )
    return step


def natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def lines_of(path: Path, name: str) -> Iterator[tuple[str, str]]:
    """Yield the place, as `name:number`, and the text of each line of a file."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):
            if len(line) == MAX_LINE_CHARS:
                raise PacecarError(f"{name}:{number}: over the limit of 16 MiB a line. Split it.")
            if number == 1 and line.startswith("\ufffd\ufffd") and "\0" in line:
                raise PacecarError(f"{name}:1: this is not UTF-8 text. Save it as UTF-8.")
            yield f"{name}:{number}", line
