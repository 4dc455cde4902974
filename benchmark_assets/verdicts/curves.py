"""Works out the band around stable's curve within which nightly's must stay.

Curves are compared step by step, and again as means over stretches of 4, 16, 64... steps, up to
half of the curve. In those, a drift shows that the noise of single steps would hide.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from benchmark_assets.verdicts.curve_values import Curve
from benchmark_assets.verdicts.decision import CONFIDENCE
from resources.model.records import Measurement

Values = NDArray[np.float64]

FALSE_ALARMS = 0.001
"""An unchanged curve with normal noise leaves its band at most this often, over all its rounds."""
CLOSE = 0.1
"""Two trials that are within this share of the threshold at every step need no repeating."""
_FEW_STEPS = 8
"""Curves of fewer steps are more often that close by chance, so must be ten times closer."""
_FALSE_DOUBTS = 0.05
_WIDENING = 4
_NEIGHBOURS = 4
_NEAR_ZERO = 0.1
"""Below this share of the curve's median size, the threshold shrinks no further."""
_VALUES_FOR_DIGITS = 8
"""With fewer distinct values, a short number such as 0.5 may be exact rather than rounded."""
_TINY, _HUGE = 1e-100, 1e100
"""Sizes and shares are kept between these, so that their squares are finite."""


@dataclass(frozen=True)
class CurveBand:
    """Holds two mean curves and the band that is allowed, in lists of one length."""

    steps: list[float]
    """These are the workload's step numbers, or else places that count from 0."""
    stable: list[float]
    low: list[float]
    high: list[float]
    nightly: list[float]
    width: int = 1
    """Each point is the mean of this many logged steps, from the one in `steps` on."""


def curve_band(
    stable: Sequence[Measurement], nightly: Sequence[Measurement], threshold: float
) -> CurveBand:
    """Return the band that the verdict rests on, given one series' trials in order of round.

    The curve has `regressed` if nightly is outside it, unless each channel has only one trial.
    The lists are empty if the trials have no step in common.
    """
    comparison = compare_curves([*map(Curve.of, stable)], [*map(Curve.of, nightly)], threshold)
    return comparison.deciding.band() if comparison else CurveBand([], [], [], [], [])


class Stretches:
    """Compares the channels' means over stretches of one width, as shares of stable's size."""

    def __init__(self, curves: "CurveComparison", width: int) -> None:
        self.width, self._curves = width, curves
        count = len(curves.steps)
        starts = np.arange(0, count, width)
        # The last stretch reaches back, so that it is no shorter and no noisier than the others.
        starts[-1] = count - width
        places = starts[:, None] + np.arange(width)
        self.first_steps, self.last_steps = curves.steps[starts], curves.steps[places[:, -1]]
        old, new = ((own[:, places] / width).sum(axis=2) for own in (curves.stable, curves.nightly))
        self.stable, self.nightly = _mean(old), _mean(new)
        self.size = (curves.size[places] / width).sum(axis=1)
        self.allowed: Values = np.maximum(curves.threshold, curves.last_digit / self.size)
        with np.errstate(over="ignore"):
            self.old, self.new = (
                np.clip((own - self.stable) / self.size, -_HUGE, _HUGE) for own in (old, new)
            )
        self.gap: Values = self.new.mean(axis=0)
        self._of_means = math.sqrt(1 / len(old) + 1 / len(new))

    @cached_property
    def limit(self) -> Values:
        """Return the half-width of the band: the threshold, and what noise may add to it."""
        curves = self._curves
        if not curves.freedom:
            return self.allowed
        # Bonferroni's rule shares the chance among looks, stretches, two sides and two margins.
        trials = max(len(self.old), len(self.new))
        tail = FALSE_ALARMS / (trials * (trials - 1)) / curves.stretch_count / 4
        margin = _student(curves.freedom, tail) * self._error
        if len(self.old) > 1:
            # An erratic nightly must not widen its own band, if even its nearest trial is far off.
            nearest = (self.new * np.sign(self.gap)).min(axis=0)
            of_stable = _student(len(self.old) - 1, tail) * self._stables_error
            margin = np.minimum(margin, of_stable + np.abs(self.gap) - nearest)
        limit: Values = self.allowed + margin
        return limit

    @cached_property
    def margin(self) -> Values:
        """Return the half-width of each gap's confidence interval; 0 if there is none."""
        freedom = self._curves.freedom
        return self._error * (_student(freedom, (1 - CONFIDENCE) / 2) if freedom else 0)

    @cached_property
    def outside(self) -> NDArray[np.intp]:
        """Return the stretches in which nightly is outside the band."""
        return np.flatnonzero(np.abs(self.gap) > self.limit)

    @cached_property
    def doubtful(self) -> NDArray[np.intp]:
        """Return the stretches that would be outside if stable's spread were known exactly."""
        tail = _FALSE_DOUBTS / self._curves.stretch_count / 2
        limit = self.allowed + _student(math.inf, tail) * self._stables_error
        return np.flatnonzero(np.abs(self.gap) > limit)

    @property
    def is_within_threshold(self) -> bool:
        """Say whether every stretch's interval rules out a gap past the threshold."""
        return bool(np.all(np.abs(self.gap) + self.margin <= self.allowed))

    def band(self) -> CurveBand:
        reach = self.limit * self.size
        lines = (self.stable, self.stable - reach, self.stable + reach, self.nightly)
        stable, low, high, nightly = (line.tolist() for line in lines)
        return CurveBand(self.first_steps.tolist(), stable, low, high, nightly, self.width)

    @cached_property
    def _error(self) -> Values:
        return _deviation(self.old, self.new) * self._of_means

    @cached_property
    def _stables_error(self) -> Values:
        return _deviation(self.old) * self._of_means


class CurveComparison:
    """Compares two channels' curves at the steps that all of their trials have."""

    def __init__(
        self, steps: Values, stable: Values, nightly: Values, threshold: float, last_digit: float
    ) -> None:
        """Compare `stable` with `nightly`, each of which has a row for each trial."""
        self.steps, self.stable, self.nightly, self.threshold = steps, stable, nightly, threshold
        self.last_digit = last_digit if len(np.unique(stable)) >= _VALUES_FOR_DIGITS else 0.0
        self.freedom = len(stable) + len(nightly) - 2
        size = _mean(np.abs(stable))
        self.usual_size = float(np.quantile(size, 0.5, method="lower"))
        self.size: Values = np.maximum(size, max(_NEAR_ZERO * self.usual_size, _TINY))
        widths = _widths(len(steps))
        self.stretch_count = sum(math.ceil(len(steps) / width) for width in widths)
        self.scales = [Stretches(self, width) for width in widths]

    @cached_property
    def is_repeated(self) -> bool:
        """Say whether each round's two trials are all but equal, however the rounds differ."""
        steps = self.scales[0]
        close = CLOSE if len(self.steps) >= _FEW_STEPS else CLOSE / 10
        return steps.old.shape == steps.new.shape and bool(
            np.all(np.abs(steps.new - steps.old) <= close * self.threshold)
        )

    @cached_property
    def deciding(self) -> Stretches:
        """Return the scale that first shows a gap, or else the finest that rules one out."""
        if self.is_repeated or not self.freedom:
            return self.scales[0]
        if outside := [scale for scale in self.scales if scale.outside.size]:
            return min(outside, key=lambda scale: scale.last_steps[scale.outside[0]])
        if doubtful := [scale for scale in self.scales if scale.doubtful.size]:
            return min(doubtful, key=lambda scale: scale.last_steps[scale.doubtful[0]])
        return next((scale for scale in self.scales if scale.is_within_threshold), self.scales[-1])


def compare_curves(
    stable: Sequence[Curve], nightly: Sequence[Curve], threshold: float
) -> CurveComparison | None:
    """Return the comparison, or None if there is no step at which all trials have a number."""
    if not (stable and nightly):
        return None
    curves = [*stable, *nightly]
    numbers = step_numbers(curves)
    steps = reduce(np.intersect1d, numbers)
    rows = np.array(
        [
            np.asarray(curve.values, float)[own.searchsorted(steps)]
            for curve, own in zip(curves, numbers, strict=True)
        ]
    )
    is_finite = np.isfinite(rows).all(axis=0)
    if not is_finite.any():
        return None
    old, new = np.split(rows[:, is_finite], [len(stable)])
    last_digit = min(curve.last_digit for curve in curves)
    return CurveComparison(steps[is_finite], old, new, threshold, last_digit)


def step_numbers(curves: Sequence[Curve]) -> list[Values]:
    """Return each curve's step numbers or, unless all have them, the places of its values."""
    if all(len(curve.values) == 1 for curve in curves):
        return [np.zeros(1) for _ in curves]  # A final result is one, whichever step it came at.
    if all(len(curve.numbers) == len(curve.values) for curve in curves):
        return [np.asarray(curve.numbers, float) for curve in curves]
    return [np.arange(len(curve.values), dtype=float) + curve.start for curve in curves]


def _widths(steps: int) -> list[int]:
    """Return the widths of the stretches: powers of four, and then half of the curve."""
    widths, half = [1], math.ceil(steps / 2)
    while _WIDENING * widths[-1] < half:
        widths.append(_WIDENING * widths[-1])
    return [*widths, half] if half >= _WIDENING else widths


def _mean(trials: Values) -> Values:
    """Return the mean of the rows, which is exact where they are equal."""
    mean: Values = trials[0] + (trials / len(trials) - trials[0] / len(trials)).sum(axis=0)
    return mean


def _deviation(*channels: Values) -> Values:
    """Return the standard deviation between a channel's trials, pooled over these channels.

    It is at least that of the neighbouring stretches, as a few trials often agree by chance.
    """
    squares = np.sum([((own - _mean(own)) ** 2).sum(axis=0) for own in channels], axis=0)
    variance = squares / max(1, sum(len(own) - 1 for own in channels))
    window = np.ones(2 * _NEIGHBOURS + 1)
    total, count = (
        np.convolve(line, window)[_NEIGHBOURS:-_NEIGHBOURS]
        for line in (variance, np.ones_like(variance))
    )
    deviation: Values = np.sqrt(np.maximum(variance, total / count))
    return deviation


def _student(freedom: float, tail: float) -> float:
    from scipy.special import ndtri, stdtrit  # SciPy is slow to load.

    return -float(stdtrit(freedom, tail) if math.isfinite(freedom) else ndtri(tail))
