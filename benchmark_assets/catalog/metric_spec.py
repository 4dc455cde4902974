"""Defines what a suite file can say about reading and judging metrics."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from benchmark_assets.readers.reduction import Reduction
from benchmark_assets.readers.spec import ReadSpec
from resources.config.sections import Percent, Section, at_key

WALL_TIME = "wall_time"
SAME = "same"
MAX_ROUNDS = 1000


def _possible_threshold(fraction: float) -> float:
    if not 0 < fraction < 10:
        raise ValueError("must be above 0% and under 1000%.")
    return fraction


Threshold = Annotated[Percent, AfterValidator(_possible_threshold)]


class MetricSpec(Section):
    """Says how one metric is judged."""

    better: Literal["lower", "higher", "same"]
    """With `same`, the whole curve is held against stable's, and must not move either way."""
    unit: str = ""
    threshold: Threshold | None = None
    """This is the smallest change that matters. The default is the suite's `threshold`."""
    warmup: int | None = Field(None, ge=0)
    """This many of the first steps are left out. The default is the `warmup` under `read`.

    For a metric that must stay the `same`, the default is 0.
    """
    reduce: Reduction | None = None
    """This turns a trial's values into one number. The default is the `reduce` under `read`."""

    def applied_to(self, read: ReadSpec) -> tuple[int | str, Reduction]:
        # The steps that are too slow to be timed must still compute the right numbers.
        usual = 0 if self.better == SAME else read.warmup
        return usual if self.warmup is None else self.warmup, self.reduce or read.reduce


READERS_CHOICE = {"lower": MetricSpec(better="lower"), "higher": MetricSpec(better="higher")}
"""These stand in for `metrics` where a reader gives the direction."""


def matches(pattern: str, name: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def spec_for(metric: str, specs: dict[str, MetricSpec]) -> MetricSpec | None:
    """Return the entry with the metric's name, or else that of the first glob that decides."""
    return next((specs[name] for name in _entries_for(metric, specs)), None)


def disagreement(metric: str, specs: dict[str, MetricSpec]) -> str:
    """Say which globs leave it open whether the metric should rise, fall or stay, if any do."""
    globs = {specs[name].better: name for name in reversed(_entries_for(metric, specs))}
    if len(globs) < 2:
        return ""
    first, second, *_ = (better for better in ("lower", "higher", SAME) if better in globs)
    other = "it must stay the same" if second == SAME else "higher is"
    return (
        f"{metric} fits both {globs[first]!r}, where {first} is better, and {globs[second]!r}, "
        f"where {other}. List it by name under `metrics`, or narrow a glob."
    )


def _entries_for(metric: str, specs: dict[str, MetricSpec]) -> list[str]:
    """Return the entries that apply. A glob such as `*` yields to a narrower one that disagrees."""
    if metric in specs:
        return [metric]
    globs = [glob for glob in specs if metric != WALL_TIME and matches(glob, metric)]
    return [
        glob
        for glob in globs
        if not any(specs[g].better != specs[glob].better and _is_within(g, glob) for g in globs)
    ]


def _is_within(narrow: str, wide: str) -> bool:
    return matches(wide, narrow) and not matches(narrow, wide)


class Rounds(Section):
    """Says how many trials each channel gets."""

    shorthand = "exactly"

    exactly: int | None = Field(None, ge=1, le=MAX_ROUNDS)
    min: int | None = Field(None, ge=1, le=MAX_ROUNDS)
    """This many rounds are always run. With fewer whole rounds, a case is `unmeasured`."""
    max: int | None = Field(None, ge=1, le=MAX_ROUNDS)
    """Up to this many are run, until the verdicts are clear."""

    @model_validator(mode="after")
    def _in_order(self) -> "Rounds":
        if self.exactly and (self.min or self.max):
            raise at_key("exactly", "can't go with `min` or `max`. Keep one or the other.")
        if self.min and self.max and self.min > self.max:
            raise at_key("min", f"is above `max` ({self.max}). Lower it or raise `max`.")
        return self

    def bounds(self, default: tuple[int, int]) -> tuple[int, int]:
        most = self.exactly or self.max or max(self.min or 0, default[1])
        return self.exactly or self.min or min(most, default[0]), most
