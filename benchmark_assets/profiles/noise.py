"""Decides whether a difference between two profiles is past the noise."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from benchmark_assets.profiles.table import Table
from benchmark_assets.profiles.timeline import KINDS, Activity, Label

FALSE_ALARM_RATE = 0.05
"""This is shared among all the rows that could be called clear."""
LEAST_SHARE_OF_STEP = 0.005
LEAST_CHANGE_ON_ACCELERATOR = 0.03
LEAST_CHANGE_ON_HOST = 0.1
LEAST_CHANGE_ON_HOST_UNREPEATED = 0.3
"""The steps of one process don't show how much another process would differ, so this stands in."""
LEAST_SHARE_ON_HOST = 0.02
_DRIFT_QUANTILE = 0.25
_DRIFT_ALARM_RATE = 0.01
"""A change that all of a CPU's ops share is clear only if the repeats alone show it this surely."""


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

        repeats = len(before.repeats_ms) + len(after.repeats_ms)
        self._critical_for_repeats = float(stdtrit(max(1, repeats - 2), 1 - _DRIFT_ALARM_RATE / 2))
        ops = [c for c in candidates if is_cpu and KINDS[labels[c[0]].activity] == "op"]
        sized = ((columns, before.total_ms(columns), after.total_ms(columns)) for columns in ops)
        self._cpu_ops = [
            (columns, old, new) for columns, old, new in sized if min(old, new) > least_ms
        ]

    def is_slight(self, columns: Sequence[int], change_ms: float) -> bool:
        """Tell whether a change is too small to count for these columns, whatever the noise."""
        size_ms = max(side.total_ms(columns) for side in self._sides)
        return abs(change_ms) <= self._least_ms(list(columns), size_ms)

    def is_clear(self, columns: Sequence[int]) -> bool:
        """Tell whether the sum of these columns differs by more than noise would explain."""
        columns = list(columns)
        before, after = (side.total_ms(columns) for side in self._sides)
        change = abs(after - before)
        if not self.is_known or self.is_slight(columns, change):
            return False
        if min(before, after) == 0 and self._is_in_every_repeat(columns):
            return True
        within, between = np.array([_variances(side, columns) for side in self._sides]).T
        error_ms = math.sqrt(np.maximum(within, between).sum())
        if change <= self._critical * error_ms:
            return False
        if self._is_repeated and change > self._critical_for_repeats * math.sqrt(between.sum()):
            return True
        # A busy host slows all its ops alike, so a row must stand out from what the others did.
        shared_ms = before * self._drift(columns, math.copysign(1, after - before))
        own_ms = change - shared_ms
        return own_ms > self._critical * error_ms and not self.is_slight(columns, own_ms)

    def _drift(self, columns: list[int], sign: float) -> float:
        """Return the relative change in one direction that most other ops on a CPU share."""
        own = set(columns)
        others = [(old, new) for found, old, new in self._cpu_ops if own.isdisjoint(found)]
        if not others:
            return 0
        old, new = np.array(others).T
        changes = sign * (new / old - 1)
        return max(
            0, float(np.quantile(changes, _DRIFT_QUANTILE, weights=old, method="inverted_cdf"))
        )

    def _least_ms(self, columns: list[int], size_ms: float) -> float:
        """Return the smallest difference that counts, however steady the steps are."""
        activity = self._labels[columns[0]].activity
        is_on_accelerator = activity.is_on_device and not self._is_cpu
        if is_on_accelerator and KINDS[activity] == "op":
            return max(LEAST_SHARE_OF_STEP * self._step_ms, LEAST_CHANGE_ON_ACCELERATOR * size_ms)
        is_steady = self._is_repeated or is_on_accelerator
        share = LEAST_CHANGE_ON_HOST if is_steady else LEAST_CHANGE_ON_HOST_UNREPEATED
        return max(LEAST_SHARE_ON_HOST * self._step_ms, share * size_ms)

    def _is_in_every_repeat(self, columns: list[int]) -> bool:
        """Tell whether work that one side lacks is always in the other, if only in one step."""
        if any(self._labels[column].activity > Activity.COMPILE for column in columns):
            return False
        least_ms = self._least_ms(columns, 0)
        return any((s.repeats_ms[:, columns].sum(axis=1) > least_ms).all() for s in self._sides)


def _variances(side: Table, columns: list[int]) -> tuple[float, float]:
    """Return the variance of the mean, as estimated from the steps and from the repeats."""
    steps = [samples[:, columns].sum(axis=1) for samples in side.samples_ms]
    within = sum(one.var(ddof=1) / len(one) for one in steps if len(one) > 1) / len(steps) ** 2
    means = side.repeats_ms[:, columns].sum(axis=1)
    between = np.var(means, ddof=1) / len(means) if len(means) > 1 else 0
    return float(within), float(between)
