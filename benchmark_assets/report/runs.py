"""Chooses, of a case's trials, those that show what its verdicts are about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmark_assets.readers.outcomes import TEST
from benchmark_assets.report.logs import Logs
from benchmark_assets.verdicts.attempts import last_launches, whole_rounds
from resources.model.records import Judgement, Outcome, Trial, Verdict

_MOST_WITH_LOGS = 20


@dataclass(frozen=True)
class Run:
    case_name: str
    trials: int
    shown: list[tuple[Trial, str]]
    """Each trial has its log's address, or an empty text. Nightly's comes first."""


def runs_of(
    verdicts: Sequence[Judgement], by_case: Mapping[str, Sequence[Trial]], logs: Logs
) -> list[Run]:
    """Return a run for each case, given the verdicts worst first. Cases that moved have logs."""
    worst: dict[str, Judgement] = {}
    for row in verdicts:
        worst.setdefault(row.case_name, row)
    runs: list[Run] = []
    for name, row in worst.items():
        if trials := by_case.get(name):
            has_logs = row.verdict is not Verdict.UNCHANGED and len(runs) < _MOST_WITH_LOGS
            shown = [(t, logs.page_of(t) if has_logs else "") for t in worst_round(trials, row)]
            runs.append(Run(name, len(trials), shown))
    return runs


def worst_round(trials: Sequence[Trial], row: Judgement) -> list[Trial]:
    """Return the round of an attempt in which nightly failed, or else had the row's worst value."""
    counted = list(last_launches(trials).values())
    rounds = whole_rounds(trials, {trial.channel for trial in trials})
    values = row.nightly_values or row.stable_values
    failed = [trial for trial in counted if trial.outcome is not Outcome.SUCCEEDED]
    number = counted[-1].round
    if values and len(values) == len(rounds) and row.better in ("lower", "higher"):
        sign = 1 if row.better == "lower" else -1
        # A straggler says more about its machine than about the build.
        at = max(range(len(values)), key=lambda n: (n + 1 not in row.stragglers, sign * values[n]))
        number = next(iter(rounds[at].values())).round
    elif failed:
        number = min(failed, key=lambda t: (t.is_rerun, t.channel != "nightly")).round
    return sorted((t for t in counted if t.round == number), key=lambda t: t.channel != "nightly")


def message_of(metric: str, dimensions: Mapping[str, str], messages: Mapping[str, str]) -> str:
    """Return the message of a series that is a failed test, or else an empty text."""
    return messages.get(dimensions.get(TEST, ""), "") if metric == TEST else ""
