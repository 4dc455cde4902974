"""Finds the hosts on which one series is slow for both channels, build after build.

Each of a host's latest builds is held against the builds nearest in time that ran elsewhere, so a
change of the software counts against no host.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import NormalDist, median
from typing import NamedTuple

from resources.grouping import grouped
from resources.model.records import Channel

FEWEST_BUILDS = 3
_LATEST_BUILDS = 5
_FEWEST_OTHERS = 5
_NEIGHBOURS = 4
_FALSE_ALARMS = 0.002
"""This chance is shared among a suite's series and hosts. Healthy hosts differ a little, so the
measured rate is higher."""


class Sample(NamedTuple):
    """Holds one trial's value, and where and when it ran."""

    night: int
    """This is the build's place among the suite's builds, oldest first."""
    hosts: frozenset[str]
    cost: float
    """This is the logarithm of the value, with the sign that makes more of it worse."""


class Slowness(NamedTuple):
    hosts: tuple[str, ...]
    """There are several if they always ran together, so that any of them may be the slow one."""
    nights: tuple[int, ...]
    stable: float
    """This and `nightly` are the costs above those on other hosts."""
    nightly: float
    score: float
    """This is stable's excess in standard deviations of a normal distribution."""


class _Excess(NamedTuple):
    by_night: dict[int, float]
    score: float


def slow_hosts_in(
    samples: Mapping[Channel, Sequence[Sample]], threshold: float, series: int
) -> Iterator[Slowness]:
    """Yield the slow hosts, the clearest first. The suite has `series` series to look at."""
    stable, nightly = (sorted(samples[c], key=lambda one: one.night) for c in ("stable", "nightly"))
    hosts = {host for sample in stable for host in sample.hosts}
    least_score = -NormalDist().inv_cdf(_FALSE_ALARMS / series / max(len(hosts), 1))
    while True:
        each = (_slowness(group, stable, nightly, threshold) for group in _inseparable(stable))
        if not (found := [one for one in each if one and one.score >= least_score]):
            return
        yield (worst := max(found, key=lambda one: one.score))
        # Its fellow workers were slow because it was, so they are judged on their other trials.
        stable, nightly = (
            [sample for sample in side if worst.hosts[0] not in sample.hosts]
            for side in (stable, nightly)
        )


def _inseparable(samples: list[Sample]) -> list[tuple[str, ...]]:
    """Group the hosts that ran exactly the same trials."""
    places = defaultdict(list)
    for place, sample in enumerate(samples):
        for host in sample.hosts:
            places[host].append(place)
    return list(map(tuple, grouped(sorted(places), lambda host: tuple(places[host])).values()))


def _slowness(
    hosts: tuple[str, ...], stable: list[Sample], nightly: list[Sample], threshold: float
) -> Slowness | None:
    if not (first := _excess(hosts[0], stable)):
        return None
    excesses = list(first.by_night.values())
    of_stable = median(excesses)
    if of_stable < math.log1p(threshold) or not (second := _excess(hosts[0], nightly)):
        return None
    of_nightly = median(second.by_night.values())
    # Nightly's software differs in every build, so it only has to agree. A repaired host is let go.
    if min(of_nightly, excesses[-1]) < of_stable / 2:
        return None
    return Slowness(hosts, tuple(first.by_night), of_stable, of_nightly, first.score)


def _excess(host: str, samples: list[Sample]) -> _Excess | None:
    own = _by_night([sample for sample in samples if host in sample.hosts])
    if len(own) < FEWEST_BUILDS:
        return None
    others = _by_night([sample for sample in samples if host not in sample.hosts])
    latest = list(own)[-_LATEST_BUILDS:]
    # Unless another host has run since, the slowdown may be of the time and not of the host.
    if len(others) < _FEWEST_OTHERS or max(others) < latest[0]:
        return None
    near = {night: _nearest(night, others) for night in latest}
    by_night = {night: own[night] - median(others[n] for n in near[night]) for night in latest}
    excess = median(by_night.values())
    # Steps between builds show the noise, whatever the level. The largest may be the software's.
    steps = [(after - before) ** 2 / 2 for before, after in pairwise(others.values())]
    spread = [(value - excess) ** 2 for value in by_night.values()]
    worth = 2 / 3  # Neighbouring steps share a build, so each is worth less than a value.
    freedom = worth * len(steps) + len(spread) - 1
    variance = (worth * _capped_sum(steps) + _capped_sum(spread)) / freedom
    compared = {night for nights in near.values() for night in nights}
    # A median varies about 1.3 times as much as a mean of so few values.
    error = 1.3 * max(variance, 1e-12) * (1 / len(latest) + 1 / len(compared))
    # This turns Student's t into the normal deviate that is about as rare.
    return _Excess(by_night, math.sqrt(freedom * math.log1p(excess**2 / error / freedom)))


def _capped_sum(squares: list[float]) -> float:
    """Return the sum, in which the largest counts as the second largest."""
    ordered = sorted(squares)
    return sum(ordered[:-1]) + ordered[-2]


def _nearest(night: int, nights: Mapping[int, float]) -> list[int]:
    return sorted(nights, key=lambda other: abs(other - night))[:_NEIGHBOURS]


def _by_night(samples: list[Sample]) -> dict[int, float]:
    """Return one cost for each build, as the trials of a build share whatever disturbed it."""
    nights = grouped(samples, lambda sample: sample.night)
    return {night: median(sample.cost for sample in own) for night, own in nights.items()}
