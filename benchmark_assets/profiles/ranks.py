"""Finds a rank that keeps the others waiting.

A collective lasts until its last rank arrives, so one slow rank looks like a slow network from
every other rank. What tells them apart is each rank's own time: its step less its communication.
"""

from typing import NamedTuple

import numpy as np

from benchmark_assets.profiles.loading import Profile
from benchmark_assets.profiles.timeline import Activity

_LEAST_SHARE_OF_STEP = 0.02
_STANDARD_ERRORS = 4
_ALONE = 2


class SlowRank(NamedTuple):
    name: str
    excess_ms: float
    """This is how much more of its own time the rank takes, or gained, than the median other."""


def common_ranks(*profiles: Profile) -> list[str]:
    """Return the ranks that every repeat of every profile has."""
    repeats = [repeat for profile in profiles for repeat in profile.repeats]
    return sorted(set(repeats[0]).intersection(*repeats))


def slow_rank(profile: Profile, since: Profile | None = None) -> SlowRank | None:
    """Return the rank whose own time stands out, or has grown since another profile, if any."""
    names = common_ranks(profile, since or profile)
    if len(names) < 2:
        return None
    own_ms, variance = _own_times(profile, names)
    if since:
        earlier_ms, earlier_variance = _own_times(since, names)
        own_ms, variance = own_ms - earlier_ms, variance + earlier_variance
    slowest = int(own_ms.argmax())
    others = np.delete(own_ms, slowest)
    excess_ms = float(own_ms[slowest] - np.median(others))
    least_ms = max(
        _LEAST_SHARE_OF_STEP * float(profile.repeats[0][names[slowest]].mean_ms.sum()),
        _STANDARD_ERRORS * float(np.sqrt(variance[slowest] + np.median(variance))),
        _ALONE * float(np.median(others) - others.min()),
    )
    # Next to a rank that sped up, one that stayed as it was is not slow.
    is_slow = excess_ms > least_ms and own_ms[slowest] > excess_ms / 2
    return SlowRank(names[slowest], excess_ms) if is_slow else None


def _own_times(profile: Profile, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each rank's mean own time, and the variance of that mean."""
    means, variances = [], []
    for name in names:
        steps = []
        for rank in (repeat[name] for repeat in profile.repeats):
            is_own = [label.activity != Activity.COMMUNICATION for label in rank.labels]
            steps.append(rank.samples_ms[:, is_own].sum(axis=1))
        own = np.concatenate(steps)
        means.append(own.mean())
        variances.append(own.var(ddof=1) / len(own) if len(own) > 1 else np.inf)
    return np.array(means), np.array(variances)
