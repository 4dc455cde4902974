"""Works out what a series' earlier builds say about tonight's."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from itertools import groupby, takewhile
from statistics import median, median_low
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from benchmark_assets.verdicts.curve_values import Curve
from benchmark_assets.verdicts.noise import Noise, about_mean, between_neighbours, pooled
from benchmark_assets.verdicts.scale import Scale
from resources.model.records import Acceptance, Channel, Verdict, canonical_json

NIGHTS = 30
"""This many earlier builds are remembered."""
FEWEST_NIGHTS = 3
"""It takes this many earlier builds to give a level to judge against."""
_LEVEL_NIGHTS = 10
_SUSPECT_NIGHTS = 2
_MOVED = (Verdict.REGRESSED, Verdict.IMPROVED)


class Night(NamedTuple):
    """Holds one series in one earlier build, as it was last judged."""

    built_at: datetime
    judged_at: datetime
    stable_id: str
    verdict: str
    stable_values: Sequence[float]
    nightly_values: Sequence[float]
    stable: float | None = None
    nightly: float | None = None
    change: float | None = None
    baseline: float | None = None
    accepted: float | None = None
    stable_change: float | None = None
    paired: bool = True
    stragglers: Sequence[int] = ()
    steps: int | None = None
    work: float | None = None
    slow_rounds: Sequence[int] = ()
    suspicion: float = 0.0
    good_level: float | None = None
    """If a finding holds a single channel's series in this build, this is its level from before."""

    def excesses(self, scale: Scale) -> dict[int, float]:
        """Return how much worse each round was than stable or, with one channel, its level."""
        if self.stable_values and self.nightly_values:
            pairs = list(zip(self.stable_values, self.nightly_values, strict=False))
        else:
            values = self.nightly_values or self.stable_values
            level = median(values or [0]) if self.baseline is None else self.baseline
            pairs = [(level, value) for value in values]
        return {
            number: scale.cost(new) - scale.cost(old)
            for number, (old, new) in enumerate(pairs, 1)
            if self.paired and scale.fits(old) and scale.fits(new)
        }

    def usual_excesses(self, scale: Scale) -> list[float]:
        """Return the excesses of the rounds in which neither channel was unusually slow."""
        odd = (*self.stragglers, *self.slow_rounds)
        return [excess for number, excess in self.excesses(scale).items() if number not in odd]

    def level(self, channel: Channel) -> float | None:
        if self.verdict == Verdict.UNMEASURED:
            return None
        return self.stable if channel == "stable" else self.nightly


class SlowTrials(NamedTuple):
    """Holds what earlier builds say about how often a trial is slow."""

    usual: Sequence[float] = ()
    """These say how much worse stable was than nightly in each round, in ascending order."""
    suspicion: float = 0.0
    """These are the log odds of an intermittent regression that the last build left."""
    suspect: Sequence[float] = ()
    """These say how much worse nightly was in each round of the builds that left that suspicion."""
    was_intermittent: bool = False
    """This is true if one of those builds was slow in only some of its trials."""


class Level(NamedTuple):
    """Holds a channel's recent level, and how much it varies."""

    value: float
    nights: int
    noise: Noise
    """This is the noise from one night to the next."""
    trial_noise: Noise | None = None
    """This is the noise from one trial to the next, within a night."""

    def is_passed_by(self, value: float, better: str, threshold: float) -> bool:
        """Say whether the value is worse by more than both the threshold and the usual noise."""
        worse_by = math.log(value) - math.log(self.value)
        worse_by *= 1 if better == "lower" else -1
        return worse_by > max(math.log1p(threshold), 2 * math.sqrt(self.noise.variance))


P = ParamSpec("P")
T = TypeVar("T")


def _cached(
    method: "Callable[Concatenate[SeriesPast, P], T]",
) -> "Callable[Concatenate[SeriesPast, P], T]":
    """Cache a method's results, as it is called after every round while the hardware waits."""

    @wraps(method)
    def caching(past: "SeriesPast", /, *arguments: P.args, **named: P.kwargs) -> T:
        key = method, arguments, *named.items()
        if key not in past._known:
            past._known[key] = method(past, *arguments, **named)
        return cast(T, past._known[key])

    return caching


@dataclass(frozen=True)
class SeriesPast:
    nights: Sequence[Night] = ()
    """The oldest night comes first."""
    acceptance: Acceptance | None = None
    accepted_from: datetime | None = None
    """This is the date of the build that was accepted."""
    is_next: bool = True
    """This is true if tonight's pair follows these nights, which a bisection step does not."""
    is_followed: bool = False
    """This is true for the one series that a step of a bisection is about."""
    accepted_curves: Sequence[Curve] = ()
    """For a series that must stay the same, these are the trials of the accepted build."""
    recent_curves: Sequence[Curve] = ()
    """For such a series of a single channel, this holds a trial of each recent good build."""
    has_regressed: bool = False
    """This is true if a finding holds, or has held, this series of a single channel."""
    good_level: float | None = None
    """If that finding holds it in tonight's build, this is its level from before."""
    _known: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)

    @_cached
    def noise(self, scale: Scale) -> Noise | None:
        """Return past rounds' noise, ignoring steps at a moved build or a new accepted level."""
        stretches = groupby(self.nights, lambda n: (n.accepted, n.verdict in _MOVED and id(n)))
        return between_neighbours(
            *(
                [excess for night in nights for excess in night.usual_excesses(scale)]
                for _, nights in stretches
            )
        )

    @_cached
    def slow_trials(self, scale: Scale) -> SlowTrials:
        usual = sorted(e for night in self.nights for e in _stables_excesses(night, scale))
        judged = [n for n in self.nights if _has_values(n) and n.verdict != Verdict.UNMEASURED]
        if not self.is_next or (self.acceptance and not self._since_acceptance()):
            judged = []
        suspect = list(takewhile(lambda night: night.suspicion, judged[::-1]))[:_SUSPECT_NIGHTS]
        return SlowTrials(
            usual,
            suspect[0].suspicion if suspect else 0.0,
            [
                excess - scale.cost_of_change(night.accepted or 0)
                for night in suspect
                for excess in night.excesses(scale).values()
                if night.slow_rounds
            ],
            any(night.slow_rounds for night in suspect),
        )

    def usual_steps(self) -> int | None:
        """Return how many steps a trial has logged in recent builds."""
        counts = [n.steps for n in self.nights if n.steps and n.verdict != Verdict.UNMEASURED]
        return median_low(counts[-_LEVEL_NIGHTS:]) if counts else None

    def usual_work(self) -> float | None:
        """Return the count of FLOPs in a step at which the last builds' rates are stated."""
        return next((night.work for night in reversed(self.nights) if night.work), None)

    def was_suspect(self, better: str, threshold: float) -> bool:
        """Say whether the last build was past the threshold, and has not been accepted since."""
        if not (self.is_next and self.nights) or (self.acceptance and not self._since_acceptance()):
            return False
        return _is_suspect(self.nights[-1], better, threshold)

    def accepted_change(self, better: str, threshold: float) -> float | None:
        """Return the accepted change. It shrinks with each improvement, so it hides nothing."""
        given = self.acceptance
        if given is None or given.curve_build or not given.stable or not given.nightly:
            return None
        if not (since := [n for n in self._since_acceptance() if n.change is not None]):
            return given.nightly / given.stable - 1 if given.nightly / given.stable > 0 else None
        last = since[-1]
        if last.verdict != Verdict.IMPROVED or last.accepted is None:
            return last.accepted
        return last.change if _worse_by(last.change or 0, better) > threshold else None

    def accepted_gap(self) -> float:
        """Return how far the accepted curve was from stable's; 0 if that is no share of it."""
        given = self.acceptance
        return given.nightly / given.stable - 1 if given and given.stable and given.nightly else 0.0

    @_cached
    def baseline(self, channel: Channel, better: str, threshold: float) -> tuple[float, ...]:
        """Return a single channel's recent levels, without regressions that are not accepted."""
        nights = self.nights
        levels: list[float] = []
        if (given := self.acceptance) and (value := given.nightly or given.stable):
            nights, levels = self._since_acceptance(), [value]
        known = [(night, level) for night in nights if (level := night.level(channel)) is not None]
        for place, (night, level) in enumerate(known):
            if place and known[place - 1][0].verdict == night.verdict == Verdict.IMPROVED:
                levels = [known[place - 1][1]]
            if not (
                _is_suspect(night, better, threshold) or _is_held(night, level, better, threshold)
            ):
                levels.append(level)
        last = known[-1][0] if known else None
        if last and last.baseline is not None and _is_suspect(last, better, threshold):
            levels = [last.baseline] * max(len(levels), 1)  # However long it has lasted.
        if not levels and self.good_level:
            return (self.good_level,)  # With every good build void, a fix could never be seen.
        return tuple(levels[-_LEVEL_NIGHTS:])

    @_cached
    def stable_level(self) -> Level | None:
        """Return stable's level since it last moved, with its noise in logarithms."""
        levels: list[float] = []
        for night in self.nights:
            if night.stable_change is not None:
                levels.clear()
            if (level := night.level("stable")) and level > 0:
                levels.append(level)
        return self.level("stable", tuple(levels[-_LEVEL_NIGHTS:]), Scale(1))

    @_cached
    def level(self, channel: Channel, recent: tuple[float, ...], scale: Scale) -> Level | None:
        """Return the median of the recent levels, with how much the channel varies."""

        def costs(values: Iterable[float | None]) -> list[float]:
            return [scale.cost(v) for v in values if v is not None and scale.fits(v)]

        noise = between_neighbours(costs(night.level(channel) for night in self.nights))
        if not (noise and recent):
            return None
        of_trials = [
            n.stable_values if channel == "stable" else n.nightly_values for n in self.nights
        ]
        within = [about_mean(costs(values)) for values in of_trials]
        return Level(median(recent), len(recent), noise, pooled([n for n in within if n]))

    def _since_acceptance(self) -> list[Night]:
        given, start = self.acceptance, self.accepted_from
        if given is None or start is None:
            return []
        return [n for n in self.nights if n.built_at >= start and n.judged_at > given.accepted_at]


def _stables_excesses(night: Night, scale: Scale) -> list[float]:
    """Return stable's excesses. With one channel, its own builds that raised no doubt stand in."""
    excesses = night.excesses(scale).values()
    if not (night.stable_values and night.nightly_values):
        is_calm = night.verdict == Verdict.UNCHANGED or night.baseline is None
        return list(excesses) if is_calm else []
    centre = scale.cost_of_change(night.accepted or 0)
    if night.verdict in (*_MOVED, Verdict.UNMEASURED):
        centre = median(night.usual_excesses(scale) or [centre])
    return [centre - excess for excess in excesses]


def _has_values(night: Night) -> bool:
    return bool(night.stable_values or night.nightly_values)


def _worse_by(change: float, better: str) -> float:
    return change if better == "lower" else -change


def _is_suspect(night: Night, better: str, threshold: float) -> bool:
    if night.change is None:
        return night.verdict == Verdict.REGRESSED
    accepted = night.accepted or 0
    return _worse_by(night.change - accepted, better) > threshold * abs(1 + accepted)


def _is_held(night: Night, level: float, better: str, threshold: float) -> bool:
    """Say whether the night has a finding's regression, even if its verdict does not show it."""
    good = night.good_level
    return good is not None and _worse_by(level / good - 1, better) > threshold


SeriesKey = tuple[str, str, str]
"""A series' key is its case, its metric, and its dimensions as JSON."""


@dataclass(frozen=True)
class Past:
    """Holds the past of each of a suite's series, up to some build."""

    series: Mapping[SeriesKey, SeriesPast] = field(default_factory=dict)
    stable_id: str = ""
    """This is the id of that build's stable."""

    def of(self, case_name: str, metric: str, dimensions: Mapping[str, str]) -> SeriesPast:
        return self.series.get((case_name, metric, canonical_json(dimensions))) or SeriesPast()

    def expected(self, case_name: str, is_alone: bool) -> list[tuple[str, dict[str, str]]]:
        """Return the metrics and dimensions that the case reported when it last ran to its end.

        With one channel, those that it had dropped by then are still expected.
        """
        own = {
            key: past.nights
            for key, past in self.series.items()
            if key[0] == case_name and past.is_next and any(map(_has_values, past.nights))
        }
        last = max((nights[-1].built_at for nights in own.values()), default=None)
        return [
            (metric, json.loads(dimensions))
            for (_, metric, dimensions), nights in own.items()
            if nights[-1].built_at == last and (is_alone or _has_values(nights[-1]))
        ]
