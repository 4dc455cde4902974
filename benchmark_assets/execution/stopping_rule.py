"""Says when a case has run enough rounds, and whether they show a slowdown."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

from benchmark_assets.builds.attempt import Attempt
from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.comparison.earlier_builds import load_past
from benchmark_assets.verdicts.decision import Decision
from benchmark_assets.verdicts.judge import judge_case
from benchmark_assets.verdicts.past import Past
from benchmark_assets.verdicts.reports import by_trial
from benchmark_assets.verdicts.sequential import is_settled
from resources.model.records import Measurement, Trial, Verdict
from resources.warehouse.base import Warehouse


class StoppingRule:
    """Decides whether to run another round. It loads history up front, so hardware never waits."""

    def __init__(self, attempt: Attempt, warehouse: Warehouse) -> None:
        self._case = case = attempt.case
        self._channels = sorted(attempt.build.pins, reverse=True)
        self._past = Past()
        if case.min_rounds < case.max_rounds or case.settings.profile:
            alone = replace(attempt.suite, cases={case.name: case})
            self._past = load_past(alone, attempt.build, warehouse)
            import_module("scipy.special")

    def wants_more(self, trials: Sequence[Trial], measured: Sequence[Measurement]) -> bool:
        """Say whether another round would help, judging just as the comparison will."""
        if not self._case.settings.judges_metrics:
            return True  # Rounds that were asked for without a metric are there to catch failures.
        return not is_settled(self._judge(trials, measured))

    def slower_metrics(self, trials: Sequence[Trial], measured: Sequence[Measurement]) -> set[str]:
        """Return the metrics that have regressed, other than those that must stay the same."""
        return {
            decision.metric
            for decision in self._judge(trials, measured)
            if decision.verdict is Verdict.REGRESSED and decision.better != SAME
        }

    def _judge(self, trials: Sequence[Trial], measured: Sequence[Measurement]) -> list[Decision]:
        return judge_case(self._case, self._channels, trials, by_trial(measured), self._past)
