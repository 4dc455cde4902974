"""Reads what a build's stored trials have cost, and estimates what the next trial will."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from benchmark_assets.catalog.suite import Case, Suite
from benchmark_assets.cost.pricing import Spend, total
from resources.model.profile_rows import ProfiledTrial
from resources.model.records import RERUN_ROUND, Outcome, PinnedBuild, Trial
from resources.warehouse.base import Warehouse

RECENT_BUILDS = 5


class Charge(NamedTuple):
    """A charge holds the columns of a trial that bear on its cost."""

    build: str
    case_name: str
    case_version: str
    attempt: str
    round: int
    outcome: str
    chip_hours: float | None
    cost: float | None


def spent(trials: Iterable[Charge | Trial]) -> Spend:
    return total(Spend(trial.chip_hours or 0.0, trial.cost or 0.0) for trial in trials)


def typical(trials: Iterable[Charge | Trial], case: Case) -> Spend | None:
    """Return a trial's mean cost. Failures are often short, so they count only if all failed."""
    own = [
        trial
        for trial in trials
        if (trial.case_name, trial.case_version) == (case.name, case.version)
        and trial.chip_hours is not None
        and trial.round > RERUN_ROUND
        and Outcome(trial.outcome).is_evidence
    ]
    counted = [trial for trial in own if trial.outcome == Outcome.SUCCEEDED] or own
    return spent(counted) * (1 / len(counted)) if counted else None


class Ledger:
    """Reads a suite's list of builds once, and the trials of only a few of them."""

    def __init__(self, suite: str, warehouse: Warehouse) -> None:
        self._suite, self._warehouse = suite, warehouse

    @cached_property
    def _payers(self) -> dict[str, str]:
        """Return each build's `charged_to`, in the order in which the builds were first run."""
        names = ["pinned_at", "build", "charged_to"]
        rows = self._warehouse.scan(PinnedBuild, names, suite=self._suite).sort_by("pinned_at")
        return {row["build"]: row["charged_to"] for row in rows.to_pylist()}

    def bill(self, build: str) -> list[Charge]:
        """Return the charges for the build's trials, and for the bisection steps it pays for."""
        return self._of([build, *(step for step, payer in self._payers.items() if payer == build)])

    def recent(self, *also: str) -> list[Charge]:
        return self._of([*list(self._payers)[-RECENT_BUILDS:], *also])

    def _of(self, builds: Collection[str]) -> list[Charge]:
        tables = (
            self._warehouse.scan(table, Charge._fields, suite=self._suite, build=builds)
            for table in (Trial, ProfiledTrial)
        )
        return [Charge(**row) for rows in tables for row in rows.to_pylist()]


def is_spent(suite: Suite, build: str, warehouse: Warehouse) -> bool:
    """Return whether what is left of the build's budget is too little for a bisection step."""
    if not (budget := suite.spec.budget):
        return False
    bill = Ledger(suite.name, warehouse).bill(build)
    # Once it has begun, a bisection's own steps show which cases it runs.
    like = [charge for charge in bill if charge.build != build and charge.chip_hours] or bill
    steps = [
        trial * (case.min_rounds * len(suite.builds))
        for case in suite.cases.values()
        if (trial := typical(like, case))
    ]
    cheapest = min(steps, key=lambda step: step.against(budget), default=Spend())
    return spent(bill).against(budget) >= budget.value or (spent(bill) + cheapest).exceeds(budget)
