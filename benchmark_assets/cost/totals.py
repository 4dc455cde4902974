"""Adds up what a comparison's trials took, in chip-hours and money."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmark_assets.catalog.suite import Suite
from resources.config.amounts import CHIP_HOURS, Amount
from resources.launchers.target_settings import TargetBase
from resources.model.records import Trial
from resources.text import counted

_LEAST_SHOWN = 0.01


@dataclass(frozen=True)
class Totals:
    trials: int
    chip_hours: list[float]
    """This has an entry for each trial whose chip-hours are known."""
    costs: dict[str, list[float]]
    """This has, by currency, an entry for each trial whose cost is known."""

    @property
    def all_chip_hours(self) -> float | None:
        """Return the total chip-hours, or None unless every trial's are known."""
        return sum(self.chip_hours) if len(self.chip_hours) == self.trials else None

    @property
    def all_cost(self) -> float | None:
        """Return the total cost, or None unless every trial has a price, in one currency."""
        return next((sum(c) for c in self.costs.values() if len(c) == self.trials), None)

    def __str__(self) -> str:
        parts = [counted(self.trials, "trial")]
        if self.chip_hours:
            parts.append(self._spell({CHIP_HOURS: self.chip_hours}))
        if self.costs:
            parts.append(f"costing {self._spell(self.costs)}")
        return ", ".join(parts)

    def _spell(self, by_unit: Mapping[str, Sequence[float]]) -> str:
        amounts = [Amount(sum(values), unit) for unit, values in sorted(by_unit.items())]
        if sum(map(len, by_unit.values())) != self.trials:
            return f"at least {' + '.join(map(str, amounts))}"
        return " + ".join(
            f"under {amount.spell(_LEAST_SHOWN)}"
            if 0 < amount.value < _LEAST_SHOWN
            else str(amount)
            for amount in amounts
        )


def totals_of(
    trials: Sequence[Trial], suite: Suite | None, targets: Mapping[str, TargetBase]
) -> Totals:
    costs = defaultdict(list)
    for trial in trials:
        if suite and trial.cost is not None:  # The currency is known only by way of the case.
            # A case that has since been removed still cost money. Another tells the currency.
            case = suite.cases.get(trial.case_name) or next(iter(suite.cases.values()))
            target, accelerator = targets.get(trial.target), case.accelerator
            price = target and target.price_of(accelerator.name if accelerator else "cpu")
            costs[price.unit if price else ""].append(trial.cost)
    hours = [trial.chip_hours for trial in trials if trial.chip_hours is not None]
    return Totals(len(trials), hours, dict(costs))
