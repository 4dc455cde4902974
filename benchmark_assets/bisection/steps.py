"""A step of a search is an ordinary run, on a build whose two channels are two suspects."""

import math
from dataclasses import replace

from benchmark_assets.builds.keys import BISECT_SUFFIX, moved_key, stem_of
from benchmark_assets.catalog.metric_spec import spec_for
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.comparison.build_verdicts import judge_build, store_verdicts
from benchmark_assets.cost.ledger import is_spent
from resources.model.bisection_rows import Step
from resources.model.isolation_rows import SearchRow
from resources.model.records import Build, BuildKind, PinnedBuild, Trial, fingerprint, now
from resources.warehouse.base import Warehouse

ROUNDS_FOR_A_VERDICT = 5
"""A case whose `rounds.max` is lower may still take this many rounds to confirm a culprit."""


def suite_for_step(suite: Suite, case_name: str, rounds: tuple[int, int] | None) -> Suite:
    """Narrow the suite to one case, with no `after` and the candidate's secrets on both sides."""
    case, candidate = suite.cases[case_name], suite.builds[suite.candidate]
    least, most = rounds or (case.min_rounds, case.max_rounds)
    settings = case.settings.model_copy(update={"after": ""})
    case = replace(case, settings=settings, min_rounds=least, max_rounds=most, suite_size=1)
    return replace(
        suite, builds={"stable": candidate, "nightly": candidate}, cases={case_name: case}
    )


def step_build(row: SearchRow, search: str, old: Build, new: Build) -> PinnedBuild:
    """Return the build for the next step. Each step has its own key, even for the same pair."""
    name = fingerprint(search, len(row.steps), old.id, new.id)
    key, moment = moved_key(stem_of(row.build), name) + BISECT_SUFFIX, now()
    return PinnedBuild(
        id=fingerprint(row.suite, key),
        suite=row.suite,
        build=key,
        pins={"stable": old, "nightly": new},
        built_at=moment,
        pinned_at=moment,
        is_test=True,
        kind=BuildKind.BISECTION,
        charged_to=row.build,
    )


def judge_step(suite: Suite, step: Step, warehouse: Warehouse) -> int:
    """Store the verdicts of a step whose run has ended, and return how many trials it launched."""
    if step.case_name in suite.cases:
        alone = suite_for_step(suite, step.case_name, (step.min_rounds, step.max_rounds))
        store_verdicts(judge_build(alone, step.key, warehouse).verdicts, warehouse, [])
    return sum(trial.wall_time is not None for trial in warehouse.rows(Trial, suite.name, step.key))


def budget_obstacle(suite: Suite, build: str, warehouse: Warehouse) -> str:
    """Say that the build's budget has no room for another step, or return an empty text."""
    said = f"the budget for {build} is spent. Raise the suite's `budget`"
    return said if is_spent(suite, build, warehouse) else ""


def threshold_of(suite: Suite, row: SearchRow) -> float:
    """Return the threshold of the series that a search follows, as a log ratio."""
    settings = suite.cases[row.case_name].settings
    spec = spec_for(row.metric, settings.metrics)
    return math.log1p((spec and spec.threshold) or settings.threshold)


def size_of(change: float | None) -> float:
    """Return a change's size as a log ratio: infinite if it has none, as for a rise from zero."""
    return abs(math.log1p(change)) if change is not None and change > -1 else math.inf
