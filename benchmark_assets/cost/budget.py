"""Prices one attempt's trials, and keeps its rounds within the budget and the daily cap."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from benchmark_assets.builds.attempt import Attempt
from benchmark_assets.cost.accounts import Account, Balance, BuildAccount, DayAccount
from benchmark_assets.cost.holding import HoldingClock
from benchmark_assets.cost.ledger import Charge, Ledger, typical
from benchmark_assets.cost.pricing import Pricing, Spend
from resources.errors import PacecarError
from resources.launchers.deadlines import spell_duration
from resources.launchers.target_settings import TargetBase
from resources.model.profile_rows import is_profiled
from resources.model.records import RERUN_ROUND, Trial, now
from resources.warehouse.base import Warehouse

_USUAL_QUEUE_S = 3600.0
"""A claim allows this long for a queue, where the suite has no `queue_timeout`."""


class Need(NamedTuple):
    spend: Spend
    rounds: int
    from_timeout: bool


class Budget:
    def __init__(self, attempt: Attempt, target: TargetBase, warehouse: Warehouse) -> None:
        """Read past costs now, while no hardware is waiting, and only if there is a limit."""
        self._attempt, self._case = attempt, attempt.case
        self._pricing = Pricing.of(attempt.suite, attempt.case, target)
        self._clock = HoldingClock()
        self._trials: list[Trial] = []
        self._answers: dict[int, str] = {}
        self._recent: list[Charge] = []
        self._accounts: list[Account] = []
        budget, ledger = attempt.suite.spec.budget, Ledger(attempt.suite.name, warehouse)
        if budget or target.daily_cap:
            self._recent = ledger.recent(attempt.build.charged_to or attempt.build.build)
        if budget:
            self._accounts.append(BuildAccount(budget, warehouse, attempt, ledger, self._recent))
        if target.daily_cap:
            self._accounts.append(DayAccount(target.daily_cap, warehouse, attempt))

    def refusal(self, round_number: int, trials: Sequence[Trial]) -> str:
        """Return why the round can't be paid for, with the fix, or an empty string if it may run.

        The first answer holds for the whole round.
        """
        if round_number not in self._answers:
            self._trials = list(trials)
            self._answers[round_number] = self._claim(round_number) if self._accounts else ""
        return self._answers[round_number]

    def priced(
        self, trial: Trial, earlier: Sequence[Trial], acquired_at: datetime | None = None
    ) -> Trial:
        """Return the trial with its chip-hours and cost. `acquired_at` is when its lease began."""
        spend = self._pricing.for_seconds(self._clock.held_s(trial, acquired_at))
        cost = spend.cost if self._pricing.price else None
        trial = trial.model_copy(update={"chip_hours": spend.chip_hours, "cost": cost})
        self._trials = [*earlier, trial]
        return trial

    def close(self) -> None:
        """Free what is still set aside, once the attempt will spend no more."""
        for account in self._accounts:
            account.settle(self._trials)

    def _claim(self, number: int) -> str:
        need = self._need(number)
        is_extra = number > self._case.min_rounds or is_profiled(number)
        is_optional = is_extra or bool(self._attempt.build.charged_to)
        # A retried run finishes the round that it had begun: half of one is worth nothing.
        begun = any(t.round == number and t.outcome.is_evidence for t in self._trials)
        queue_s = self._case.settings.queue_timeout or _USUAL_QUEUE_S
        longest_s = len(self._attempt.build.pins) * (queue_s + self._pricing.longest_trial_s)
        until = now() + timedelta(seconds=longest_s)
        for account in self._accounts:
            if isinstance(account, BuildAccount) and not is_optional:
                continue
            try:
                balance = account.claim(need.spend, until, self._trials, forced=begun)
            except (PacecarError, OSError) as error:
                return f"{self._name(account)} can't be checked. {error}"
            if balance:
                return self._explain(account, balance, need)
        return ""

    def _need(self, number: int) -> Need:
        """Estimate the cost of this round and the rest of `rounds.min`, which a verdict needs."""
        trials = 1 if number == RERUN_ROUND else len(self._attempt.build.pins)
        latest = self._trials[-len(self._attempt.build.pins) :]
        known = (typical(seen, self._case) for seen in (latest, self._trials, self._recent))
        if not (trial := next(filter(None, known), None)):
            return Need(self._pricing.for_seconds(self._pricing.longest_trial_s) * trials, 1, True)
        rounds = 1 if number <= RERUN_ROUND else max(1, self._case.min_rounds - number + 1)
        return Need(self._pricing.for_chip_hours(trial.chip_hours) * trials * rounds, rounds, False)

    def _name(self, account: Account) -> str:
        if isinstance(account, BuildAccount):
            return f"the budget of {account.limit} for build {account.payer}"
        return f"the daily cap of {account.limit} on target {self._case.settings.target}"

    def _explain(self, account: Account, balance: Balance, need: Need) -> str:
        limit, suite_file = account.limit, self._attempt.suite.path.name
        spent, held, wanted = (spend.against(limit) for spend in (*balance, need.spend))
        left = limit.value - spent - held
        facts = f"{limit.spell(spent)} spent"
        facts += f", {limit.digits(held)} set aside for other cases" if held else ""
        rounds = "a round needs" if need.rounds == 1 else f"{need.rounds} rounds need"
        basis = f"{rounds} about {limit.digits(wanted)}."
        if isinstance(account, BuildAccount):
            fix = f"Raise `budget` in {suite_file}"
        else:
            fix = "Raise `daily_cap` in pacecar.yaml"
            fix += ", or run it again after 00:00 UTC" * (wanted <= limit.value)
        if need.from_timeout:
            timeout_s = self._case.settings.timeout
            basis = (
                f"a round could take {limit.digits(wanted)}, going by its `timeout` of "
                f"{spell_duration(timeout_s)}, as no recent trial shows how long this case runs."
            )
            if wanted and (fitting_s := int(timeout_s * left / wanted)) >= 1:
                fitting = f"{fitting_s // 60}m" if fitting_s >= 120 else f"{fitting_s}s"
                fix = f"Set `timeout: {fitting}` or less in {suite_file}. Or r{fix[1:]}"
        return f"{self._name(account)} would be exceeded: {facts}, and {basis} {fix}."
