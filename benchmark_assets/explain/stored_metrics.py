"""Reads the values of the metrics that a case stores but does not judge, tonight and before."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from benchmark_assets.catalog.suite import Case
from benchmark_assets.explain.moved import StoredMetric, Values
from benchmark_assets.readers.outcomes import ATTEMPTS, FLAKY, RESULT, SHARDS, STATUS
from benchmark_assets.verdicts.attempts import whole_rounds
from benchmark_assets.verdicts.reports import TESTS_FAILED
from resources.model.records import Measurement, Trial
from resources.warehouse.base import Warehouse

_ABOUT_TESTS = {STATUS, FLAKY, RESULT, SHARDS, ATTEMPTS, TESTS_FAILED}
_COLUMNS = ["trial_id", "metric", "dimensions", "unit", "value", "resolution", "better"]


def stored_metrics(
    case: Case, tonight: Sequence[Trial], nights: Sequence[Sequence[Trial]], warehouse: Warehouse
) -> list[StoredMetric]:
    """Return the metrics of tonight's attempt, each with its values in the earlier attempts."""
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    attempts = [whole_rounds(own, {trial.channel for trial in own}) for own in (*nights, tonight)]
    trials = [trial for rounds in attempts for pair in rounds for trial in pair.values()]
    if not attempts[-1]:
        return []
    found = warehouse.scan(
        Measurement,
        _COLUMNS,
        suite=tonight[0].suite,
        build={trial.build for trial in trials},
        trial_id=[trial.id for trial in trials],
    )
    by_series: dict[tuple[str, str], dict[str, dict[str, Any]]] = defaultdict(dict)
    for row in to_dicts(found):
        by_series[row["metric"], row["dimensions"]][row["trial_id"]] = row

    metrics = []
    for (metric, dimensions), rows in sorted(by_series.items()):
        own = [rows[t.id] for pair in attempts[-1] for t in pair.values() if t.id in rows]
        if not own or metric in _ABOUT_TESTS or case.settings.spec_of(metric, own[0]["better"]):
            continue
        values: list[list[Values]] = [
            [{c: rows[t.id]["value"] for c, t in pair.items() if t.id in rows} for pair in rounds]
            for rounds in attempts
        ]
        resolution = max(row["resolution"] for row in own)
        about = metric, json.loads(dimensions), own[0]["unit"]
        metrics.append(StoredMetric(*about, values[-1], values[:-1], resolution))
    return metrics
