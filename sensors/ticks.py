"""Has each tick say what it did, or why it did nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import dagster as dg

from benchmark_assets.assets import partitions
from resources.text import first_few

_LONGEST = 4000
_LAUNCHES_SHOWN = 20
_CASES_SHOWN = 5
_VERBS = {partitions.RESULTS: "Measuring", partitions.COMPARISON: "Comparing"}


def tell(
    context: dg.SensorEvaluationContext | dg.ScheduleEvaluationContext,
    requests: Sequence[dg.RunRequest],
    notes: Iterable[str],
    idle: str = "",
) -> dg.SkipReason | None:
    """Return a tick's skip reason, which is `idle` if there are no notes.

    Dagster refuses a skip reason beside runs, so a tick that has runs speaks in its log.
    """
    text = " ".join([*_launches(requests), *notes])[:_LONGEST] or idle
    if not requests:
        return dg.SkipReason(text)
    context.log.info(text)
    return None


def _launches(requests: Sequence[dg.RunRequest]) -> list[str]:
    cases: dict[str, list[str]] = defaultdict(list)
    for request in requests:
        if request.partition_key and request.asset_selection:
            suite, asset = request.asset_selection[0].path
            build, case = partitions.split_key(request.partition_key)
            also = request.tags.get(partitions.ALSO_TAG, "").split()
            builds = ", ".join([*also, build or request.partition_key])
            cases[f"{_VERBS[asset]} {builds} of {suite}"] += [case] if build else []
    lines = [
        f"{what}: {', '.join(first_few(own, _CASES_SHOWN))}" if own else what
        for what, own in cases.items()
    ]
    return [f"{line}." for line in first_few(lines, _LAUNCHES_SHOWN)]
