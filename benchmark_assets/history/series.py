"""Loads a suite's series over its builds."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.metric_spec import SAME, spec_for
from benchmark_assets.catalog.suite import Suite
from resources.model.records import BuildKind, Measurement, Outcome, PinnedBuild, Trial
from resources.warehouse.arrow import joined, to_arrow, to_numpy
from resources.warehouse.base import Warehouse

Values = NDArray[np.float64]

_NAMES = ("case_name", "metric", "dimensions", "case_version", "unit", "better")
_VALUES = ("stable", "nightly", "change")
# Builds are read a batch at a time, which bounds both the memory and the number of queries.
_MOST_BATCHES, _SMALLEST_BATCH = 8, 50


@dataclass(frozen=True)
class Stretch:
    """Holds the points measured under one version of a case, oldest first. NaN means missing."""

    case_version: str
    builds: NDArray[np.object_]
    """These are the builds' keys."""
    built_at: NDArray[np.datetime64]
    """These times are in UTC."""
    stable: Values
    nightly: Values
    change: Values
    """This is nightly / stable - 1, where one build has both."""


@dataclass
class Series:
    case_name: str
    metric: str
    dimensions: dict[str, str]
    unit: str = ""
    better: str = ""
    """This is `lower`, `higher`, `same`, or empty for an imported metric that no suite judges."""
    stretches: list[Stretch] = field(default_factory=list)
    """They are ordered by their last builds, and overlap if an old build was measured again."""


def load_series(warehouse: Warehouse, suite: str, defined: Suite | None = None) -> list[Series]:
    """Return every series that has a value, sorted by name.

    If the suite is still `defined`, imported metrics get a direction.
    """
    kinds = (BuildKind.NIGHT, BuildKind.IMPORT)
    builds = [row for row in builds_of(suite, warehouse, defined) if row.kind in kinds]
    points = _Points(to_arrow(PinnedBuild, builds))
    for batch in _batches([row.build for row in builds if row.kind is BuildKind.NIGHT]):
        points.add(warehouse.scan_latest_verdicts(suite, ["build", *_NAMES, *_VALUES], build=batch))
    for batch in _batches([row.build for row in builds if row.kind is BuildKind.IMPORT]):
        points.add(_imported(warehouse, suite, batch))

    found = points.series()
    for series in found:
        case = defined and defined.cases.get(series.case_name)
        if case and not series.better and (spec := spec_for(series.metric, case.settings.metrics)):
            series.better, series.unit = spec.better, spec.unit or series.unit
    return found


def _batches(keys: Sequence[str]) -> Iterator[Sequence[str]]:
    size = max(_SMALLEST_BATCH, math.ceil(len(keys) / _MOST_BATCHES))
    return (keys[start : start + size] for start in range(0, len(keys), size))


def _encoded(column: pa.ChunkedArray) -> tuple[NDArray[Any], list[str]]:
    """Return a number for each row, and the texts that the numbers stand for."""
    encoded = pc.dictionary_encode(joined(column))
    return to_numpy(encoded.indices), encoded.dictionary.to_pylist()


def _imported(warehouse: Warehouse, suite: str, builds: Sequence[str]) -> pa.Table:
    """Return imported measurements in the shape of verdicts, which imported launches lack."""
    names = ["id", "case_name", "case_version", "channel"]
    trials = warehouse.scan(Trial, names, suite=suite, build=builds, outcome=Outcome.SUCCEEDED)
    names = ["build", "trial_id", "metric", "dimensions", "unit", "value"]
    rows = warehouse.scan(Measurement, names, suite=suite, build=builds)
    rows = rows.join(trials, "trial_id", "id", join_type="inner")
    for name in _VALUES:
        values = pc.if_else(pc.equal(rows["channel"], name), rows["value"], math.nan)
        rows = rows.append_column(name, values)
    return rows.append_column("better", pa.repeat("", len(rows)))


class _Points:
    """Holds points as numbers only: their names would take many times the room."""

    def __init__(self, builds: pa.Table) -> None:
        self._builds = builds
        self._codes: dict[tuple[str, ...], int] = {}
        self._parts: list[tuple[NDArray[Any], ...]] = []

    def add(self, rows: pa.Table) -> None:
        values = np.array([to_numpy(rows[name]) for name in _VALUES])
        values[~np.isfinite(values)] = math.nan
        # A curve's own change is its widest gap, whose place and sign differ from night to night.
        directions, names_of_directions = _encoded(rows["better"])
        if SAME in names_of_directions:
            of_curves = directions == names_of_directions.index(SAME)
            stable, nightly = values[:2, of_curves]
            values[2, of_curves] = (nightly - stable) / np.where(stable, abs(stable), math.nan)
        is_missing = np.isnan(values[:2])
        values[2, is_missing.any(axis=0)] = math.nan  # One channel alone has no ratio.
        kept = np.flatnonzero(~is_missing.all(axis=0))
        columns = [_encoded(rows[name]) for name in _NAMES]
        group = np.zeros(len(kept), np.int64)
        for numbers, texts in columns:
            if len(texts) > 1:
                group = np.unique(group * len(texts) + numbers[kept], return_inverse=True)[1]
        samples = kept[np.unique(group, return_index=True)[1]]
        names = (tuple(texts[numbers[row]] for numbers, texts in columns) for row in samples)
        codes = np.array([self._codes.setdefault(name, len(self._codes)) for name in names], int)
        places = to_numpy(pc.index_in(rows["build"], self._builds["build"]))
        self._parts.append((codes[group], places[kept], values[:, kept]))

    def series(self) -> list[Series]:
        if not self._codes:
            return []
        codes, places, values = (np.hstack(parts) for parts in zip(*self._parts, strict=True))
        names = list(self._codes)
        # A new unit or direction starts no new stretch.
        firsts: dict[tuple[str, ...], int] = {}
        stretch_of = np.array([firsts.setdefault(n[:4], i) for i, n in enumerate(names)])[codes]
        order = np.lexsort((places, stretch_of))
        stretches = np.split(order, np.flatnonzero(np.diff(stretch_of[order])) + 1)
        keys = np.array(self._builds["build"].to_pylist(), object)
        dates = to_numpy(self._builds["built_at"])

        found: dict[tuple[str, str, str], Series] = {}
        for points in sorted(stretches, key=lambda points: places[points[-1]]):
            case, metric, dimensions, version, unit, better = names[codes[points[-1]]]
            series = found.setdefault(
                (case, metric, dimensions), Series(case, metric, json.loads(dimensions))
            )
            series.unit, series.better = unit or series.unit, better or series.better
            at = places[points]
            series.stretches.append(Stretch(version, keys[at], dates[at], *values[:, points]))
        return [found[name] for name in sorted(found)]
