"""Decides whether a difference between two profiles is past the noise."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from benchmark_assets.profiles.table import Table
from benchmark_assets.profiles.timeline import Activity, Label

FALSE_ALARM_RATE = 0.05
"""This is shared among all the rows that could be called clear."""
LEAST_SHARE_OF_STEP = 0.005
LEAST_CHANGE_ON_ACCELERATOR = 0.03
LEAST_CHANGE_ON_HOST = 0.1
LEAST_CHANGE_ON_HOST_UNREPEATED = 0.3
"""The steps of one process don't show how much another process would differ, so this stands in."""
LEAST_SHARE_ON_HOST = 0.02


class Noise:
    def __init__(
        self,
        before: Table,
        after: Table,
        labels: Sequence[Label],
        candidates: Sequence[Sequence[int]],
        is_cpu: bool,
    ) -> None:
        """Prepare to test sets of columns. `candidates` are the finest sets that will be tested."""
        self._sides = before, after
        self._labels = labels
        self._is_cpu = is_cpu
        self._step_ms = min(float(side.mean_ms.sum()) for side in self._sides)
        self._is_repeated = all(len(side.repeats_ms) > 1 for side in self._sides)
        least_ms = LEAST_SHARE_OF_STEP * self._step_ms
        tests = sum(max(s.total_ms(c) for s in self._sides) > least_ms for c in candidates)
        freedom = sum(len(samples) for side in self._sides for samples in side.samples_ms) - 2
        self.is_known = freedom > 0
        level = 1 - FALSE_ALARM_RATE / 2 / max(tests, 1)
        self._critical = float(stdtrit(freedom, level)) if self.is_known else math.inf

    def is_clear(self, columns: Sequence[int]) -> bool:
        """Tell whether the sum of these columns differs by more than noise would explain."""
        columns = list(columns)
        before, after = (side.total_ms(columns) for side in self._sides)
        change = abs(after - before)
        if not self.is_known or change <= self._least_ms(columns, max(before, after)):
            return False
        if min(before, after) == 0 and self._is_in_every_repeat(columns):
            return True
        variance = sum(_variance_of_mean(side, columns) for side in self._sides)
        return change > self._critical * math.sqrt(variance)

    def _least_ms(self, columns: list[int], size_ms: float) -> float:
        """Return the smallest difference that counts, however steady the steps are."""
        if not self._is_cpu and self._labels[columns[0]].activity.is_on_device:
            return max(LEAST_SHARE_OF_STEP * self._step_ms, LEAST_CHANGE_ON_ACCELERATOR * size_ms)
        share = LEAST_CHANGE_ON_HOST if self._is_repeated else LEAST_CHANGE_ON_HOST_UNREPEATED
        return max(LEAST_SHARE_ON_HOST * self._step_ms, share * size_ms)

    def _is_in_every_repeat(self, columns: list[int]) -> bool:
        """Tell whether work that one side lacks is always in the other, if only in one step."""
        if any(self._labels[column].activity > Activity.COMPILE for column in columns):
            return False
        least_ms = self._least_ms(columns, 0)
        return any((s.repeats_ms[:, columns].sum(axis=1) > least_ms).all() for s in self._sides)


def _variance_of_mean(side: Table, columns: list[int]) -> float:
    """Return the larger of the estimates from the steps and from the repeats."""
    steps = [samples[:, columns].sum(axis=1) for samples in side.samples_ms]
    within = sum(one.var(ddof=1) / len(one) for one in steps if len(one) > 1) / len(steps) ** 2
    means = side.repeats_ms[:, columns].sum(axis=1)
    between = np.var(means, ddof=1) / len(means) if len(means) > 1 else 0
    return float(max(within, between))
