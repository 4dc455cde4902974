"""Sums up what has been measured of pairs of mixed builds."""

import math
import statistics
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from benchmark_assets.bisection.search import Conclusion
from benchmark_assets.verdicts.noise import Noise, about_mean, pooled
from resources.grouping import grouped

_STRAGGLER = 3.5
"""A round this many standard deviations from the median of three or more is left out."""


class Mix(NamedTuple):
    """A mix is the good build with some of the differences applied."""

    applied: frozenset[int]
    on_bad: bool = False
    """If true, all that can't be mixed, such as the image, is as in the bad build."""


class Reading(NamedTuple):
    old: Mix
    new: Mix
    shifts: Sequence[float]
    """These are the rounds' log ratios: positive if `new` is worse, infinite for a fail or pass."""
    conclusion: Conclusion | None = None
    """This is what the verdict says, or None unless the comparison ran until there was one."""


class Shift(NamedTuple):
    mean: float
    error: float
    rounds: int

    def minus(self, other: "Shift") -> "Shift":
        return Shift(self.mean - other.mean, math.hypot(self.error, other.error), self.rounds)


class Readings:
    def __init__(
        self,
        readings: Sequence[Reading],
        threshold: float,
        expected: float,
        first_seen: Sequence[float],
    ) -> None:
        """Take the search's own readings, and the rounds in which the regression was first seen."""
        self._by_pair = grouped(readings, lambda reading: (reading.old, reading.new))
        self._threshold, self._first_seen = threshold, first_seen
        self._has_size = math.isfinite(expected)
        self.whole = max(expected, threshold) if self._has_size else 10 * threshold
        """This is the regression's size. One that has none, such as a breakage, is given one."""

    @cached_property
    def noise(self) -> float:
        """Estimate one round's noise from repeated rounds. It starts at half the threshold."""
        series = [self._sized(self._first_seen), *(self._shifts(*pair) for pair in self._by_pair)]
        guess = Noise((self._threshold / 2) ** 2, 2)
        rough = _deviation(guess, series)
        return max(_deviation(guess, [_usual(s, rough) for s in series]), self._threshold / 3)

    def shift(self, old: Mix, new: Mix) -> Shift:
        if not (shifts := self._shifts(old, new)):
            return Shift(0.0, math.inf, 0)
        usual = _usual(shifts, self.noise)
        return Shift(statistics.fmean(usual), self.noise / math.sqrt(len(usual)), len(shifts))

    def conclusion(self, old: Mix, new: Mix) -> Conclusion | None:
        said = (reading.conclusion for reading in reversed(self._by_pair.get((old, new), ())))
        return next(filter(None, said), None)

    def _shifts(self, old: Mix, new: Mix) -> list[float]:
        return self._sized([s for one in self._by_pair.get((old, new), ()) for s in one.shifts])

    def _sized(self, shifts: Sequence[float]) -> list[float]:
        if not self._has_size:
            return [self.whole * (shift > self._threshold) for shift in shifts]
        return [shift if math.isfinite(shift) else self.whole * (shift > 0) for shift in shifts]


def _deviation(guess: Noise, series: Sequence[Sequence[float]]) -> float:
    return math.sqrt((pooled([guess, *filter(None, map(about_mean, series))]) or guess).variance)


def _usual(shifts: Sequence[float], noise: float) -> Sequence[float]:
    if len(shifts) < 3:
        return shifts
    middle = statistics.median_low(shifts)
    return [shift for shift in shifts if abs(shift - middle) <= _STRAGGLER * noise]
