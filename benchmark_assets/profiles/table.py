"""Lines up the repeats of a profile, so that any set of labels can be summed over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmark_assets.profiles.breakdown import Breakdown
from benchmark_assets.profiles.loading import Profile
from benchmark_assets.profiles.timeline import Floats, Labels


@dataclass(frozen=True)
class Table:
    """Holds a profile's times, as the mean over its ranks, with a column for each label."""

    repeats_ms: Floats
    """This has the mean step of each repeat."""
    samples_ms: list[Floats]
    """This has the steps of each repeat."""
    mean_ms: Floats
    calls: Floats

    def total_ms(self, columns: Sequence[int]) -> float:
        return float(self.mean_ms[list(columns)].sum())

    def undisturbed_ms(self, columns: Sequence[int]) -> float:
        """Return the lower quartile over the steps, as other processes only ever add time."""
        steps = [samples[:, list(columns)].sum(axis=1) for samples in self.samples_ms]
        return float(np.quantile(np.concatenate(steps), 0.25))


def labels_of(*profiles: Profile) -> Labels:
    found = (
        label
        for profile in profiles
        for repeat in profile.repeats
        for rank in repeat.values()
        for label in rank.labels
    )
    return Labels((label, number) for number, label in enumerate(dict.fromkeys(found)))


def tabulate(profile: Profile, labels: Labels, ranks: Sequence[str] = ()) -> Table:
    """Return the table of the named ranks, or of all if none is named."""
    repeats = [
        _mean_of([repeat[rank] for rank in ranks or repeat], labels) for repeat in profile.repeats
    ]
    means, samples, calls = zip(*repeats, strict=True)
    return Table(np.array(means), list(samples), np.mean(means, axis=0), np.mean(calls, axis=0))


def _mean_of(ranks: list[Breakdown], labels: Labels) -> tuple[Floats, Floats, Floats]:
    count = min(len(rank.samples_ms) for rank in ranks)
    mean, calls = np.zeros(len(labels)), np.zeros(len(labels))
    samples = np.zeros((count, len(labels)))
    for rank in ranks:
        columns = [labels[label] for label in rank.labels]
        np.add.at(mean, columns, rank.mean_ms)
        np.add.at(calls, columns, rank.calls)
        np.add.at(samples.T, columns, rank.samples_ms[:count].T)
    return mean / len(ranks), samples / len(ranks), calls / len(ranks)
