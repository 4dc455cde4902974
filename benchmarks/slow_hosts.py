"""Measures how often `pacecar status` names a slow host, and a healthy one, in simulated months.

Each month has 30 builds of 3 rounds and a threshold of 5%. Stable steps by 5% once in ten builds,
and nightly strays from it as often. Healthy hosts differ by 1%, and 3% of trials are stragglers.
"""

import argparse
import math
import random
from typing import NamedTuple

from benchmark_assets.status.host_statistics import Sample, slow_hosts_in
from resources.model.records import Channel


class Fleet(NamedTuple):
    hosts: int
    noise: float
    """This is the noise from build to build, and also that from trial to trial."""
    workers: int = 1
    stay: float = 0.0
    """This is the chance that a build runs where the one before it did."""
    cases: int = 1


FLEETS = (
    Fleet(4, 0.01),
    Fleet(4, 0.03),
    Fleet(4, 0.08),
    Fleet(4, 0.03, stay=0.7),
    Fleet(4, 0.03, cases=10),
    Fleet(16, 0.01),
    Fleet(16, 0.01, workers=4),
)


def named_in_a_month(fleet: Fleet, slowdown: float, seed: int) -> set[str]:
    """Return the hosts that are named, when host `0` is slower by that share."""
    rng = random.Random(seed)
    own = {str(number): rng.gauss(0, 0.01) for number in range(fleet.hosts)}
    own["0"] += math.log1p(slowdown)
    each = (slow_hosts_in(_month(fleet, own, rng), 0.05, fleet.cases) for _ in range(fleet.cases))
    return {host for found in each for slowness in found for host in slowness.hosts}


def _month(fleet: Fleet, own: dict[str, float], rng: random.Random) -> dict[Channel, list[Sample]]:
    samples: dict[Channel, list[Sample]] = {"stable": [], "nightly": []}
    levels: dict[Channel, float] = {"stable": 0.0, "nightly": 0.0}
    hosts: frozenset[str] = frozenset()
    for night in range(30):
        if not hosts or rng.random() >= fleet.stay:
            hosts = frozenset(rng.sample(list(own), fleet.workers))
        shared = max(own[host] for host in hosts) + rng.gauss(0, fleet.noise)
        step, stray = (rng.choice([-0.05, 0.05]) * (rng.random() < 0.1) for _ in range(2))
        levels = {"stable": levels["stable"] + step, "nightly": levels["nightly"] + step + stray}
        for channel, level in levels.items():
            for _ in range(3):
                straggle = 0.3 * (rng.random() < 0.03)
                cost = level + shared + rng.gauss(0, fleet.noise) + straggle
                samples[channel].append(Sample(night, hosts, cost))
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=1000)
    months = range(parser.parse_args().months)
    print("Each fleet's false alarms; finds of a 10% and of a 20% slow host; wrong hosts beside it")
    for fleet in FLEETS:
        calm, slow, slower = (
            [named_in_a_month(fleet, slowdown, seed) for seed in months]
            for slowdown in (0, 0.1, 0.2)
        )
        counts = (
            sum(map(bool, calm)),
            *(sum("0" in named for named in each) for each in (slow, slower)),
            sum(bool(named - {"0"}) for named in slower),
        )
        print(fleet, *(f"{count / len(months):.1%}" for count in counts))


if __name__ == "__main__":
    main()
