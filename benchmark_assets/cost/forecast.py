"""Estimates the least and the most that some runs will cost, before any is launched."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmark_assets.catalog.suite import Case, Suite
from benchmark_assets.cost.accounts import Balance, day_key, latest_entries
from benchmark_assets.cost.ledger import Ledger, typical
from benchmark_assets.cost.pricing import Pricing, Spend, total
from benchmark_assets.verdicts.reports import runs_tests
from resources.config.amounts import CHIP_HOURS, Amount
from resources.launchers.target_settings import TargetBase
from resources.model.records import now
from resources.warehouse.base import Warehouse


@dataclass(frozen=True)
class Forecast:
    least: Spend
    """This is the cost with `rounds.min`."""
    most: Spend
    """This is the cost with `rounds.max` and any profiled trials, as far as the budget goes."""
    ceiling: Spend
    """This is the cost with `rounds.max`, if every script runs to its timeout."""
    currency: str | None
    """This is None unless every case has a price, in one currency."""
    from_timeout: list[str]
    """These cases have no recent trial, so their cost is estimated from their timeouts."""
    notes: list[str]
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        ends = {"least": self.least, "most": self.most, "ceiling": self.ceiling}
        money = {"currency": self.currency, **{end: s.cost for end, s in ends.items()}}
        return {
            "chip_hours": {end: spend.chip_hours for end, spend in ends.items()},
            "money": None if self.currency is None else money,
            "from_timeout": self.from_timeout,
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def as_lines(self) -> list[str]:
        cost = _span(self.least, self.most, Amount(0, CHIP_HOURS))
        if self.currency is not None:
            cost += f", or {_span(self.least, self.most, Amount(0, self.currency))}"
        return [f"Cost: {cost}.", *self.notes, *self.warnings]


@dataclass(frozen=True)
class _Run:
    target: str
    least: Spend
    most: Spend


def forecast(
    suite: Suite,
    chosen: Sequence[tuple[str, Case]],
    targets: Mapping[str, TargetBase],
    warehouse: Warehouse | None,
) -> Forecast:
    """Estimate the cost of the chosen builds and cases. Without a warehouse, go by the timeouts."""
    cases = {case.name: case for _, case in chosen}
    recent = Ledger(suite.name, warehouse).recent() if warehouse and chosen else []
    pricings = {
        n: Pricing.of(suite, case, targets[case.settings.target]) for n, case in cases.items()
    }
    known = {name: typical(recent, case) for name, case in cases.items()}
    by_build, ceiling = defaultdict(list), Spend()
    for build, case in chosen:
        pricing, channels = pricings[case.name], len(suite.builds)
        longest = pricing.for_seconds(pricing.longest_trial_s)
        trial = pricing.for_chip_hours(seen.chip_hours) if (seen := known[case.name]) else longest
        least, most = case.min_rounds * channels, case.max_rounds * channels + runs_tests(case)
        if case.settings.profile and channels > 1:
            most += case.settings.profile_rounds * channels
        by_build[build].append(_Run(case.settings.target, trial * least, trial * most))
        ceiling += longest * most
    runs = [run for own in by_build.values() for run in _within(suite.spec.budget, own)]
    from_timeout = [name for name in cases if not known[name]]
    prices = [pricing.price for pricing in pricings.values()]
    units = {price.unit for price in prices if price and price.unit}
    notes = [_basis(len(from_timeout), len(cases), ceiling, warehouse)] if chosen else []
    if budget := suite.spec.budget:
        notes.append(f"A build's extra rounds and bisection stop at its budget of {budget}.")
    return Forecast(
        least=total(run.least for run in runs),
        most=total(run.most for run in runs),
        ceiling=ceiling,
        currency="".join(units) if prices and all(prices) and len(units) < 2 else None,
        from_timeout=from_timeout,
        notes=notes,
        warnings=list(_over_caps(runs, targets, warehouse)),
    )


def _within(budget: Amount | None, runs: list[_Run]) -> list[_Run]:
    """Return one build's runs, with their extra rounds cut down to what its budget leaves."""
    least, most = total(run.least for run in runs), total(run.most for run in runs)
    if not budget or not most.exceeds(budget) or most == least:
        return runs
    left = max(0.0, budget.value - least.against(budget))
    share = left and left / (most.against(budget) - least.against(budget))
    return [_Run(r.target, r.least, r.least * (1 - share) + r.most * share) for r in runs]


def _basis(unknown: int, cases: int, ceiling: Spend, warehouse: Warehouse | None) -> str:
    if unknown == cases:
        why = "there are no recent trials" if warehouse else "the warehouse was not asked"
        return f"That is if every trial runs to its timeout, as {why}. Quicker ones cost less."
    some = f", and by the timeout for the {unknown} of {cases} cases with none" if unknown else ""
    worst = Amount(ceiling.chip_hours, CHIP_HOURS)
    return f"That goes by recent trials{some}. The timeouts alone would allow {worst}."


def _over_caps(
    runs: Sequence[_Run], targets: Mapping[str, TargetBase], warehouse: Warehouse | None
) -> Iterable[str]:
    for name in sorted({run.target for run in runs}):
        if not (cap := targets[name].daily_cap):
            continue
        least = total(run.least for run in runs if run.target == name)
        most = total(run.most for run in runs if run.target == name)
        entries = latest_entries(warehouse, build=day_key(name, now().date())) if warehouse else []
        taken = Balance.of(entries, Spend()).taken
        if not (taken + most).exceeds(cap):
            continue
        used = f", with {cap.digits(taken.against(cap))} taken today" if taken.against(cap) else ""
        days = math.ceil(least.against(cap) / cap.value) if cap.value else 0
        yield (
            f"It {'exceeds' if (taken + least).exceeds(cap) else 'may exceed'} the daily cap of "
            f"{cap} on target {name}{used}: it needs {_span(least, most, cap)} there"
            f"{f', which takes {days:,} days or more' * (days > 1)}. "
            "Runs that the cap refuses end unmeasured."
        )


def _span(least: Spend, most: Spend, unit: Amount) -> str:
    low, high = least.against(unit), most.against(unit)
    return f"{unit.digits(low)} to " * (unit.digits(low) != unit.digits(high)) + unit.spell(high)
