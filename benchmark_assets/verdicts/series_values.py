"""Holds one series of a case: what its trials reported, and what earlier builds did."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchmark_assets.verdicts.curve_values import Curve
from benchmark_assets.verdicts.decision import Decision
from benchmark_assets.verdicts.past import SeriesPast
from resources.model.records import Channel

COARSEST_ROUNDING = 0.08


@dataclass(frozen=True)
class Series:
    metric: str
    dimensions: dict[str, str]
    unit: str
    better: str
    threshold: float
    past: SeriesPast
    values: dict[Channel, list[float | None]]
    """This holds a value for each whole round, or None where a trial did not report one."""
    steps: dict[Channel, list[int]] = field(default_factory=dict)
    """This holds the number of steps logged by each trial that reported the series."""
    work: dict[Channel, float | None] = field(default_factory=dict)
    """For a rate of FLOPs, this is the count of FLOPs in each step."""
    units: set[str] = field(default_factory=set)
    """These are the units that the series' trials were stored with."""
    resolution: list[float] = field(default_factory=list)
    """This holds the relative step of the last printed digit of each measurement."""
    is_sampled: bool = False
    """If true, a harness chose how often to repeat the work, and divided its times by that."""
    note: str = ""
    """This says why the values are not as they were reported."""
    curves: dict[Channel, list[Curve]] = field(default_factory=dict)
    """For a series that must stay the same, this holds each trial's curve."""

    @property
    def candidate(self) -> Channel:
        return "nightly" if "nightly" in self.values else "stable"

    @property
    def rounding(self) -> float:
        """Return the last digit's relative step; 0 if coarse, as trailing zeros may be lost."""
        finest = min(self.resolution, default=0)
        return finest if finest <= COARSEST_ROUNDING else 0

    def found(self, channel: Channel) -> list[float]:
        return [value for value in self.values.get(channel, ()) if value is not None]

    @property
    def rounds(self) -> int:
        return min(map(len, self.values.values()))

    def describe(self, decision: Decision) -> Decision:
        """Return the decision with this series' name and values."""
        levels = {channel: _typical(self.found(channel)) for channel in self.values}
        if decision.nightly is not None:  # `weigh` calls a single channel nightly.
            levels |= {"stable": decision.stable, self.candidate: decision.nightly}
        return replace(
            decision.remarked(self.note),
            metric=self.metric,
            dimensions=self.dimensions,
            unit=self.unit,
            better=self.better,
            threshold=self.threshold,
            rounds=self.rounds,
            stable=levels.get("stable"),
            nightly=levels.get("nightly"),
            stable_values=self.found("stable"),
            nightly_values=self.found("nightly"),
            steps=max(self.steps.get(self.candidate, ()), default=None),
            work=self.work.get(self.candidate),
        )


def _typical(values: Sequence[float]) -> float | None:
    if not values or not all(map(math.isfinite, values)):
        return None
    return statistics.median(values)
