"""Decides whether a difference between two profiles is past the noise.

A difference must be large enough to matter, and pass a t-test that is corrected for the number of
rows. On a CPU it must also stand out from what a busy host does to all ops alike.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from benchmark_assets.profiles.table import Table
from benchmark_assets.profiles.timeline import KINDS, Activity, Label

FALSE_ALARM_RATE = 0.05
"""This is shared among all the rows that could be called clear."""

# The least difference that counts is a share of the step and a share of the row's larger time.
_LEAST_FOR_ACCELERATOR_OPS = 0.005, 0.03
_LEAST_FOR_OTHERS = 0.02, 0.1
_LEAST_OF_STEP_FOR_IDLE_CPU = 0.1
# One process's steps don't show how much the host's times differ in another, so these stand in.
_LEAST_OF_ROW_UNREPEATED, _LEAST_OF_ROW_UNREPEATED_ON_CPU = 0.3, 0.45

_DRIFT_QUANTILE = 0.25
_DRIFT_ALARM_RATE = 0.01
"""A change that all of a CPU's ops share is clear only if the repeats alone show it this surely."""


class Noise:
    def __init__(
        self,
        before: Table,
        after: Table,
        labels: Sequence[Label],
        candidates: Sequence[list[int]],
        is_cpu: bool,
    ) -> None:
        """Prepare to test sets of columns. `candidates` are the columns of each unfolded scope."""
        self.is_cpu = is_cpu
        self._sides = before, after
        self._labels = labels
        self._step_ms = min(float(side.mean_ms.sum()) for side in self._sides)
        self._repeats = np.array([len(side.repeats_ms) for side in self._sides])
        self._freedom = sum(len(steps) for side in self._sides for steps in side.samples_ms) - 2
        self.is_known = self._freedom > 0

        least_ms = _LEAST_FOR_ACCELERATOR_OPS[0] * self._step_ms
        large = [columns for columns in candidates if max(self._totals(columns)) > least_ms]
        self._tests = len(large)
        self._tests_of_other_work = sum(map(self._is_other_work, large))
        ops = [columns for columns in large if is_cpu and KINDS[self._activity(columns)] == "op"]
        self._cpu_ops = [(c, *times) for c in ops if min(times := self._totals(c)) > least_ms]
        self._typical_spread = _typical_spread(self._sides, [op[0] for op in self._cpu_ops])

    def is_slight(self, columns: list[int], change_ms: float) -> bool:
        """Tell whether a change is too small to count for these columns, whatever the noise."""
        activity = self._activity(columns)
        is_on_accelerator = activity.is_on_device and not self.is_cpu
        of_step, of_row = _LEAST_FOR_OTHERS
        if is_on_accelerator and KINDS[activity] == "op":
            of_step, of_row = _LEAST_FOR_ACCELERATOR_OPS
        if self.is_cpu and KINDS[activity] == "idle":
            of_step = _LEAST_OF_STEP_FOR_IDLE_CPU
        if self._repeats.min() == 1 and not (is_on_accelerator or self._is_other_work(columns)):
            of_row = _LEAST_OF_ROW_UNREPEATED_ON_CPU if self.is_cpu else _LEAST_OF_ROW_UNREPEATED
        return abs(change_ms) <= max(of_step * self._step_ms, of_row * max(self._totals(columns)))

    def is_clear(self, columns: list[int]) -> bool:
        """Tell whether the sum of these columns differs by more than noise would explain."""
        before, after = self._totals(columns)
        change = abs(after - before)
        if not self.is_known or self.is_slight(columns, change):
            return False
        if min(before, after) == 0 and self._is_in_every_repeat(columns):
            return True
        within, between = np.array([_variances(side, columns) for side in self._sides]).T
        tests = self._tests
        if self._is_other_work(columns):
            # Chance doesn't change an op or a shape, so these rows are a family of their own.
            tests = self._tests_of_other_work
        elif self._activity(columns).is_on_device:
            if self.is_cpu and not self._moved_undisturbed_steps(columns):
                return False
            between = np.maximum(between, self._typical_spread**2 * before * after / self._repeats)
        margin = _critical(self._freedom, FALSE_ALARM_RATE / max(tests, 1))
        margin *= math.sqrt(np.maximum(within, between).sum())
        if change <= margin:
            return False
        if self._repeats.min() > 1:
            critical = _critical(self._repeats.sum() - 2, _DRIFT_ALARM_RATE)
            if change > critical * math.sqrt(between.sum()):
                return True
        own = change - before * self._drift(columns, math.copysign(1, after - before))
        return own > margin and not self.is_slight(columns, own)

    def has_new_work(self, columns: list[int]) -> bool:
        """Tell whether ops or shapes that are new take most of these columns' time."""
        before, after = self._sides
        return self._only_in(after, before, columns) > after.total_ms(columns) / 2

    def _activity(self, columns: list[int]) -> Activity:
        return self._labels[columns[0]].activity

    def _totals(self, columns: list[int]) -> tuple[float, float]:
        return self._sides[0].total_ms(columns), self._sides[1].total_ms(columns)

    def _is_other_work(self, columns: list[int]) -> bool:
        """Tell whether ops or shapes that the faster side lacks could hold half the difference."""
        if not self._activity(columns).is_on_device:
            return False
        faster, slower = sorted(self._sides, key=lambda side: side.total_ms(columns))
        gained_ms = slower.total_ms(columns) - faster.total_ms(columns)
        return self._only_in(slower, faster, columns) > gained_ms / 2

    def _only_in(self, side: Table, other: Table, columns: list[int]) -> float:
        """Return one side's time in the ops and shapes that the other side lacks."""
        work = defaultdict(list)
        for column in columns:
            work[self._labels[column].op, self._labels[column].shape].append(column)
        return sum(side.total_ms(same) for same in work.values() if not other.total_ms(same))

    def _moved_undisturbed_steps(self, columns: list[int]) -> bool:
        """Tell whether the fastest steps show the change too. A scheduler spares some steps."""
        before, after = self._totals(columns)
        old, new = (side.undisturbed_ms(columns) for side in self._sides)
        return (new - old) / (after - before) >= 1 / 2

    def _is_in_every_repeat(self, columns: list[int]) -> bool:
        """Tell whether work that one side lacks is always in the other, if only in one step."""
        # A wait can be exposed once by chance, so it takes a second repeat to count.
        if self._activity(columns) > Activity.COMPILE and self._repeats.min() == 1:
            return False
        means = max((side.repeats_ms[:, columns].sum(axis=1) for side in self._sides), key=sum)
        return bool(means.min() > means.mean() / 4)

    def _drift(self, columns: list[int], sign: float) -> float:
        """Return the relative change in one direction that most other ops on a CPU share."""
        own = set(columns)
        others = [(old, new) for found, old, new in self._cpu_ops if own.isdisjoint(found)]
        if not others:
            return 0
        old, new = np.array(others).T
        changes = sign * (new / old - 1)
        shared = np.quantile(changes, _DRIFT_QUANTILE, weights=old, method="inverted_cdf")
        return max(0, float(shared))


def _critical(freedom: int, false_alarm_rate: float) -> float:
    return float(stdtrit(freedom, 1 - false_alarm_rate / 2))


def _variances(side: Table, columns: list[int]) -> tuple[float, float]:
    """Return the variance of the mean, as estimated from the steps and from the repeats."""
    steps = [samples[:, columns].sum(axis=1) for samples in side.samples_ms]
    within = sum(one.var(ddof=1) / len(one) for one in steps if len(one) > 1) / len(steps) ** 2
    means = side.repeats_ms[:, columns].sum(axis=1)
    between = np.var(means, ddof=1) / len(means) if len(means) > 1 else 0
    return float(within), float(between)


def _typical_spread(sides: Sequence[Table], rows: Sequence[list[int]]) -> float:
    """Return the rows' relative deviation between repeats, pooled.

    Two or three repeats of one row can agree by luck, but those of all rows don't.
    """
    means = [side.repeats_ms[:, row].sum(axis=1) for side in sides for row in rows]
    if not (means := [one for one in means if len(one) > 1]):
        return 0
    squares = [one.var(ddof=1) / one.mean() ** 2 for one in means]
    return math.sqrt(np.average(squares, weights=[one.mean() for one in means]))
