"""Holds the curve that one trial reported for a metric that must stay the same."""

from collections.abc import Sequence
from typing import NamedTuple

from resources.model.records import Judgement, Measurement, Verdict

TOO_FEW_BUILDS = "passes; with one channel, judging it takes"
TOO_NOISY = "the trials vary too much to rule out a change past the threshold"


class Curve(NamedTuple):
    values: Sequence[float]
    """These are the values that count, in step order."""
    numbers: Sequence[float] = ()
    """These are the workload's own numbers for those steps, if it gave any."""
    start: int = 0
    """This many values of warm-up came before the first."""
    last_digit: float = 0.0
    """This is the step between the values that the workload can print; 0 if exact or unknown."""

    @classmethod
    def of(cls, measured: Measurement) -> "Curve":
        """Return a measurement's curve. A harness's samples have no order, and are one value."""
        if measured.is_sampled or not measured.steps:
            return cls([measured.value])
        kept = slice(measured.warmup, len(measured.steps) - measured.cooldown)
        last_digit = measured.resolution * abs(measured.value) if measured.resolution else 0.0
        return cls(measured.steps[kept], measured.step_numbers[kept], kept.start, last_digit)


def raised_no_doubt(row: Judgement) -> bool:
    """Say whether a curve was whole and showed no gap, so that later ones can be held to it."""
    is_open = row.verdict is Verdict.INCONCLUSIVE
    return row.verdict is Verdict.UNCHANGED or (
        is_open and row.reason.startswith((TOO_FEW_BUILDS, TOO_NOISY))
    )
