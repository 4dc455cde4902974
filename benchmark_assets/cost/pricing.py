"""Turns a case's time on a target into chip-hours and money."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from benchmark_assets.catalog.suite import Case, Suite
from resources.config.amounts import Amount
from resources.errors import PacecarError
from resources.launchers.target_settings import TargetBase


@dataclass(frozen=True)
class Spend:
    chip_hours: float = 0.0
    cost: float = 0.0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.chip_hours + other.chip_hours, self.cost + other.cost)

    def __mul__(self, times: float) -> "Spend":
        return Spend(self.chip_hours * times, self.cost * times)

    def against(self, limit: Amount) -> float:
        """Return the amount in the limit's unit, which is money or chip-hours."""
        return self.cost if limit.is_money else self.chip_hours

    def exceeds(self, limit: Amount) -> bool:
        return self.against(limit) > limit.value * (1 + 1e-9)  # Rounding must not cost a round.


def total(spends: Iterable[Spend]) -> Spend:
    return sum(spends, Spend())


@dataclass(frozen=True)
class Pricing:
    chips: int
    """A machine without an accelerator counts as one."""
    price: Amount | None
    longest_trial_s: float
    """A trial takes this long if each of its scripts runs to the timeout."""

    @classmethod
    def of(cls, suite: Suite, case: Case, target: TargetBase) -> Self:
        """Return the case's pricing. Raise if a limit is in a currency that has no price."""
        settings, accelerator = case.settings, case.accelerator
        hardware = accelerator.name if accelerator else "cpu"
        price = target.price_of(hardware)
        limits = {
            f"The `budget` in {suite.path}": suite.spec.budget,
            f"The `daily_cap` of target {settings.target}": target.daily_cap,
        }
        for what, limit in limits.items():
            if limit and limit.is_money and not (price and price.unit in ("", limit.unit)):
                raise PacecarError(
                    f"{what} is in {limit.unit}, and target {settings.target} has no `price` in "
                    f"{limit.unit} for {hardware}. Add one in pacecar.yaml, or use chip-hours."
                )
        machines = 1 if target.is_local else case.workers
        scripts = 1 + bool(settings.setup) + bool(settings.before_trial)
        chips = machines * target.chips_per_node(accelerator)
        return cls(chips, price, scripts * settings.timeout)

    def for_chip_hours(self, chip_hours: float) -> Spend:
        return Spend(chip_hours, chip_hours * self.price.value if self.price else 0.0)

    def for_seconds(self, held_s: float) -> Spend:
        return self.for_chip_hours(self.chips * held_s / 3600)
