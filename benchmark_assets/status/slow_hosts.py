"""Names the hosts that are slow for both channels across a suite's latest builds."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from benchmark_assets.builds.kinds import nights_of
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.status.host_statistics import FEWEST_BUILDS, Sample, slow_hosts_in
from benchmark_assets.status.overview import REACH
from resources.grouping import grouped
from resources.model.machines import HOST
from resources.model.records import RERUN_ROUND, Channel, Measurement, Outcome, Trial
from resources.warehouse.base import Warehouse

_SERIES_PER_CASE = 5
_SIGNS = {"lower": 1, "higher": -1}
_SeriesKey = tuple[str, str, str]
"""A series' key is its case, its metric, and its dimensions as JSON."""


@dataclass(frozen=True)
class SlowHost:
    """Describes a slow host by the series that shows it most clearly."""

    hosts: tuple[str, ...]
    """There are several if they always ran together, so that any of them may be the slow one."""
    case: str
    metric: str
    dimensions: dict[str, str]
    stable_change: float
    """This and `nightly_change` are relative to the same channel's level on other hosts."""
    nightly_change: float
    builds: list[str]
    """These are the host's latest builds, oldest first."""
    cases: list[str]
    """It is slow on all these cases."""


class _Placed(NamedTuple):
    case: str
    channel: Channel
    night: int
    hosts: frozenset[str]


def slow_hosts(suite: Suite, warehouse: Warehouse) -> list[SlowHost]:
    """Return the slow hosts, reading at most `REACH` builds and a few series of each case."""
    builds = [row.build for row in nights_of(suite, warehouse)[-REACH:] if len(row.pins) == 2]
    trials = _placed_trials(suite, builds, warehouse) if len(builds) >= FEWEST_BUILDS else {}
    series = _chosen_series(suite, builds, trials, warehouse) if trials else {}
    if not series:
        return []
    found = [
        (slowness, key)
        for key, samples in _samples(suite, builds, trials, series, warehouse).items()
        for slowness in slow_hosts_in(samples, series[key]["threshold"], len(series))
    ]
    found.sort(key=lambda pair: (-pair[0].score, pair[1]))
    named = []
    for hosts, shown in grouped(found, lambda pair: pair[0].hosts).items():
        slowness, key = shown[0]
        (case, metric, dimensions), sign = key, _SIGNS[series[key]["better"]]
        named.append(
            SlowHost(
                hosts,
                case,
                metric,
                json.loads(dimensions),
                stable_change=math.expm1(sign * slowness.stable),
                nightly_change=math.expm1(sign * slowness.nightly),
                builds=[builds[night] for night in slowness.nights],
                cases=sorted({case for _, (case, _, _) in shown}),
            )
        )
    return named


def _placed_trials(suite: Suite, builds: Sequence[str], warehouse: Warehouse) -> dict[str, _Placed]:
    """Return, by id, the successful trials of the cases that some host ran often but not always."""

    @cache
    def hosts_in(machines: str | None) -> frozenset[str]:
        return frozenset(one[HOST] for one in json.loads(machines or "[]") if HOST in one)

    columns = ["id", "build", "case_name", "case_version", "channel", "round", "machines"]
    rows = warehouse.scan(
        Trial, columns, suite=suite.name, build=builds, outcome=Outcome.SUCCEEDED.value
    )
    nights = {build: night for night, build in enumerate(builds)}
    versions = {name: case.version for name, case in suite.cases.items()}
    placed = {
        row["id"]: _Placed(row["case_name"], row["channel"], nights[row["build"]], hosts)
        for row in rows.to_pylist()
        if row["case_version"] == versions.get(row["case_name"])
        and row["round"] != RERUN_ROUND
        and (hosts := hosts_in(row["machines"]))
    }
    by_case = grouped(placed.values(), lambda trial: trial.case)
    cases = {case for case, trials in by_case.items() if _can_compare(trials)}
    return {name: trial for name, trial in placed.items() if trial.case in cases}


def _can_compare(trials: Sequence[_Placed]) -> bool:
    nights = defaultdict(set)
    for trial in trials:
        for host in trial.hosts:
            nights[host].add(trial.night)
    often = (host for host, own in nights.items() if len(own) >= FEWEST_BUILDS)
    return any(host not in trial.hosts for host in often for trial in trials)


def _chosen_series(
    suite: Suite, builds: Sequence[str], trials: dict[str, _Placed], warehouse: Warehouse
) -> dict[_SeriesKey, dict[str, Any]]:
    """Return the verdicts of each case's first few series, from its latest builds that ran."""
    by_case = grouped(trials.values(), lambda trial: trial.case)
    latest = {
        builds[night]
        for own in by_case.values()
        for night in sorted({trial.night for trial in own})[-2:]  # The last may not be judged yet.
    }
    columns = ["judged_at", "case_name", "metric", "dimensions", "better", "threshold"]
    rows = warehouse.scan_latest_verdicts(
        suite.name, columns, build=latest, case_name=list(by_case), better=list(_SIGNS)
    )
    judged = {
        (row["case_name"], row["metric"], row["dimensions"]): row
        for row in rows.sort_by("judged_at").to_pylist()
        if row["threshold"] is not None
    }
    keys = grouped(sorted(judged), lambda key: key[0])
    return {key: judged[key] for own in keys.values() for key in own[:_SERIES_PER_CASE]}


def _samples(
    suite: Suite,
    builds: Sequence[str],
    trials: dict[str, _Placed],
    series: dict[_SeriesKey, dict[str, Any]],
    warehouse: Warehouse,
) -> dict[_SeriesKey, dict[Channel, list[Sample]]]:
    rows = warehouse.scan(
        Measurement,
        ["trial_id", "metric", "dimensions", "value"],
        suite=suite.name,
        build=builds,
        metric={metric for _, metric, _ in series},
        dimensions={dimensions for _, _, dimensions in series},
    )
    samples: dict[_SeriesKey, dict[Channel, list[Sample]]] = {
        key: {"stable": [], "nightly": []} for key in series
    }
    for trial_id, metric, dimensions, value in zip(*rows.to_pydict().values(), strict=True):
        trial = trials.get(trial_id)
        if trial and (key := (trial.case, metric, dimensions)) in series and 0 < value < math.inf:
            cost = _SIGNS[series[key]["better"]] * math.log(value)
            samples[key][trial.channel].append(Sample(trial.night, trial.hosts, cost))
    return samples
