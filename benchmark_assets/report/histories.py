"""Writes the series page, with its data in scripts because a page at file:// can't fetch."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Any

import numpy as np

from benchmark_assets.history import wording
from benchmark_assets.history.series import Series, Values, load_series
from benchmark_assets.history.storing import current_change_points
from benchmark_assets.report.links import series_id, series_page
from benchmark_assets.report.pages import Pages, as_json
from benchmark_assets.report.source import RECENT, Source
from benchmark_assets.report.states import State, States
from benchmark_assets.report.sweeps import Sweep, find_sweeps
from benchmark_assets.verdicts.attempts import current_attempt
from benchmark_assets.verdicts.wording import percent, quantity, series_name
from resources.grouping import grouped
from resources.model.history_rows import ChangePoint
from resources.model.records import Measurement, Outcome, Trial

_SERIES_PER_SCRIPT = 40
_MOST_CURVES, _MOST_STEPS = 6, 400
_SPARK_BUILDS = 30
_DIGITS = 5
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?)")
Data = dict[str, Any]


class Histories:
    """Holds a suite's series by their ids, and makes the data for their charts."""

    def __init__(self, source: Source, page_of: Mapping[str, str], states: States) -> None:
        """Load the series. `page_of` has the address of each build that has a page."""
        self._source, self._page_of = source, page_of
        self._cases = source.suite.cases if source.suite else {}
        found = load_series(source.warehouse, source.name, source.suite)
        self.series = {_id(one): one for one in found}
        # A series that never had a value, such as a failing test, still has a state to show.
        unplotted = {
            key: Series(case, metric, json.loads(dimensions))
            for key, (case, metric, dimensions) in states.notable.items()
            if key not in self.series
        }
        self._listed = dict(sorted((self.series | unplotted).items(), key=lambda p: _order(p[1])))
        self._states = states
        points = current_change_points(source.warehouse, source.name)
        self.change_points = sorted(points, key=lambda p: (p.built_at, p.change_id), reverse=True)
        self._changes = grouped(self.change_points, _id)
        # A night that gave no value is on the axis too, or a broken series would seem to go on.
        dates: dict[str, Any] = {
            key: np.datetime64(source.builds[key].built_at.astimezone(UTC).replace(tzinfo=None))
            for key in source.own
            if key in page_of
        }
        for stretch in (stretch for one in found for stretch in one.stretches):
            if not dates.keys() >= set(stretch.builds):
                dates |= zip(stretch.builds, stretch.built_at, strict=True)
        known = {key: place for place, key in enumerate(source.builds)}
        order = sorted(dates, key=lambda key: (dates[key], known.get(key, -1), key))
        self._places = {key: place for place, key in enumerate(order)}

    @property
    def builds(self) -> Data:
        """Return the builds and their pages, which are the horizontal axis of every history."""
        return {"keys": list(self._places), "pages": [self._page_of.get(k) for k in self._places]}

    def state(self, key: str, case_name: str) -> State:
        return self._states.of(key, case_name)

    def chart(self, key: str) -> Data:
        series = self._listed[key]
        return {
            "state": self.state(key, series.case_name),
            "case": series.case_name,
            "name": series_name(series.metric, series.dimensions),
            "unit": series.unit,
            "better": series.better,
            "stretches": [
                {
                    "places": [self._places[build] for build in stretch.builds],
                    "stable": _short(stretch.stable),
                    "nightly": _short(stretch.nightly),
                }
                for stretch in series.stretches
            ],
            "changes": [
                {
                    "place": self._places.get(point.first_build),
                    "says": percent(point.change),
                    "effect": point.effect,
                    "cells": wording.cells(point),
                }
                for point in self._changes.get(key, [])
            ],
        }

    def sparkline(self, key: str) -> dict[str, str]:
        """Return an SVG path over the latest builds for each channel, in a box of 100 × 100."""
        if key not in self.series:
            return {}
        stretch = self.series[key].stretches[-1]
        lines = np.array([stretch.stable, stretch.nightly])[:, -_SPARK_BUILDS:]
        if np.isfinite(change := stretch.change[-_SPARK_BUILDS:]).sum() > 1:
            lines = np.array([np.zeros(len(change)), change])  # Without the noise that both share.
        if lines.shape[1] < 2:
            return {}
        low, high = np.nanmin(lines), np.nanmax(lines)
        xs, heights = np.linspace(0, 100, lines.shape[1]), 100 * (high - lines) / (high - low or 1)
        paths = (
            "L".join(f"{x:.0f},{y:.0f}" for x, y in zip(xs, ys, strict=True) if math.isfinite(y))
            for ys in heights
        )
        return {c: f"M{path}" for c, path in zip(("stable", "nightly"), paths, strict=True) if path}

    def listing(self) -> list[Data]:
        """Return a row for each series, for the table on the suite's page."""
        return [
            {
                "id": key,
                "name": f"{one.case_name} · {series_name(one.metric, one.dimensions)}",
                "state": self.state(key, one.case_name).name,
                "cells": [
                    *self._figures(one),
                    one.stretches[-1].builds[-1] if one.stretches else "never",
                    len(self._changes.get(key, [])) or "",
                ],
            }
            for key, one in self._listed.items()
        ]

    def write(self, pages: Pages) -> None:
        source = self._source
        params = {trial.case_name: trial.params for trial in source.recent_trials}
        params |= {name: case.settings.params for name, case in self._cases.items()}
        sweeps: list[Data] = []
        sweep_of: dict[str, int] = {}
        for sweep in find_sweeps(self._current(), params, self._cases):
            sweep_of |= {_id(one): len(sweeps) for _, one in sweep.members}
            sweeps.append(self._sweep_chart(sweep))
        curves, count = self._curves(), math.ceil(len(self._listed) / _SERIES_PER_SCRIPT)
        moved = {
            series_id(old, one.metric, one.dimensions): key
            for key, one in self._listed.items()
            if (case := self._cases.get(one.case_name))
            for old in case.renamed_from
        }
        shares = grouped({**moved, **self._listed}, lambda key: int(key, 16) % count)
        scripts = []
        for keys in (shares[number] for number in range(count)):
            data = {
                "series": {
                    k: self.chart(k) | {"steps": curves.get(k), "sweep": sweep_of.get(k)}
                    for k in keys
                    if k in self._listed
                },
                "moved": {k: moved[k] for k in keys if k not in self._listed},
                "sweeps": {sweep_of[k]: sweeps[sweep_of[k]] for k in keys if k in sweep_of},
            }
            script = f"showSeries({as_json(data)});"
            scripts.append(pages.attach(f"suites/{source.name}/data/series.js", script))
        page = {"scripts": scripts, "builds": self.builds}
        pages.render("series.html", series_page(source.name), suite=source.name, page=page)

    def _sweep_chart(self, sweep: Sweep) -> Data:
        points = [
            {
                "size": size,
                "id": (key := _id(one)),
                **dict(zip(("stable", "nightly", "change"), self._latest(one), strict=True)),
                "state": self.state(key, one.case_name).name,
                "cells": self._figures(one),
            }
            for size, one in sweep.members
        ]
        return {"along": sweep.along, "peaks": sweep.peaks, "points": points}

    def _latest(self, series: Series) -> list[float | None]:
        """Return the last values of stable and nightly, and the change if it is last night's."""
        if not series.stretches:
            return [None] * 3
        last = series.stretches[-1]
        change = last.change[-1] if last.builds[-1] == self._states.build else math.nan
        ends = map(float, (last.stable[-1], last.nightly[-1], change))
        return [value if math.isfinite(value) else None for value in ends]

    def _figures(self, series: Series) -> list[str]:
        stable, nightly, change = self._latest(series)
        return [quantity(stable, series.unit), quantity(nightly, series.unit), percent(change)]

    def _current(self) -> list[Series]:
        """Return the series in each case's newest build, so that sweeps omit dropped sizes."""
        ends = {key: self._places[one.stretches[-1].builds[-1]] for key, one in self.series.items()}
        newest: dict[str, int] = {}
        for key, one in self.series.items():
            newest[one.case_name] = max(newest.get(one.case_name, 0), ends[key])
        return [one for key, one in self.series.items() if ends[key] == newest[one.case_name]]

    def _curves(self) -> dict[str, Data]:
        """Return the steps of each case's first trials, from its newest recent build."""
        source = self._source
        trials: dict[str, Trial] = {}
        latest: dict[str, list[Trial]] = {}
        for build in source.own[-RECENT:]:
            passed = (t for t in source.trials([build]) if t.outcome is Outcome.SUCCEEDED)
            latest |= grouped((t for t in passed if not t.is_rerun), lambda trial: trial.case_name)
        for of_case in latest.values():
            trials |= {trial.id: trial for trial in current_attempt(of_case)[:_MOST_CURVES]}
        if not trials:
            return {}
        names = ["trial_id", "metric", "dimensions", "steps", "warmup", "cooldown"]
        builds = {trial.build for trial in trials.values()}
        rows = source.warehouse.scan(
            Measurement, names, suite=source.name, build=builds, trial_id=trials.keys()
        ).sort_by("trial_id")
        curves: dict[str, Data] = {}
        for row, steps in zip(rows.drop_columns("steps").to_pylist(), rows["steps"], strict=True):
            trial = trials[row["trial_id"]]
            key = series_id(trial.case_name, row["metric"], json.loads(row["dimensions"]))
            if len(steps) > 1 and key in self.series:
                curve = _curve(steps.values.to_numpy(zero_copy_only=False), row["warmup"])
                curve |= {"channel": trial.channel, "warmup": row["warmup"]}
                curve |= {"cooldown": row["cooldown"] or 0}
                curves.setdefault(key, {"build": trial.build, "trials": []})["trials"].append(curve)
        return curves


def _curve(values: Values, warmup: int) -> Data:
    """Return a curve. A long one keeps only the extremes of each run of steps, so spikes show."""
    kept = np.arange(len(values))
    if len(values) > _MOST_STEPS:
        runs = np.array_split(kept, _MOST_STEPS // 2)
        ends = [run[pick(values[run])] for run in runs for pick in (np.argmin, np.argmax)]
        kept = np.unique([0, min(warmup, len(values) - 1), *ends, len(values) - 1])
    return {"steps": (kept + 1).tolist(), "values": _short(values[kept])}


def _order(series: Series) -> list[tuple[str, float]]:
    """Return a key that sorts by name, with the numbers in a name by their values."""
    parts = _NUMBER.split(f"{series.case_name} {series_name(series.metric, series.dimensions)}")
    return list(zip(parts[::2], map(float, [*parts[1::2], 0]), strict=True))


def _short(values: Values) -> Sequence[float]:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    decimals = _DIGITS - 1 - math.floor(math.log10(sizes.min())) if len(sizes) else 0
    short: list[float] = (np.round(values, decimals) if abs(decimals) < 20 else values).tolist()
    return short


def _id(series: Series | ChangePoint) -> str:
    return series_id(series.case_name, series.metric, series.dimensions)
