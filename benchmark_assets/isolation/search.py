"""Chooses the next pair of mixed builds to compare, or gives the smallest set that is to blame.

Differences are numbered. The search halves those that are left, adding one half to the mix that it
has cleared so far, so a difference that is slow only with another is found once that other is in.
It repeats this until the good build plus the set is slow, and the bad one minus it is fine.

Each call starts afresh from all the readings, so the search keeps no state of its own.
"""

import math
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Literal, NamedTuple

from benchmark_assets.bisection.search import Conclusion
from benchmark_assets.isolation.readings import Mix, Reading, Readings, Shift

Units = frozenset[int]
Pair = tuple[Mix, Mix]

GOOD = Mix(frozenset())
MOST_CAUSES = 6
_SURE, _UNSURE = 3.0, 2.0
"""An effect of over `_SURE` standard errors is there, and one of under `_UNSURE` is noise."""
_MOST_ROUNDS = 8
"""A half is compared in at most this many rounds. A wrong turn shows when its result is checked."""
_TRIES = 3
_MOST_VARIANTS = 14
_MOST_INSEPARABLE = 4
_MOSTLY = 0.75


class Probe(NamedTuple):
    old: Mix
    new: Mix
    rounds: int | None
    """This is None to run as many rounds as a verdict takes."""


class Answer(NamedTuple):
    state: Literal["found", "narrowed", "failed"]
    reason: str = ""
    causes: Units = frozenset()
    suspects: Units = frozenset()
    """These are neither blamed nor ruled out."""
    slow: Pair | None = None
    """This pair showed that the causes make the good build slow."""
    with_causes: float | None = None
    without_causes: float | None = None
    """These are the log ratios to the good build: of it plus the causes, and the bad one minus."""


class _Needs(Exception):
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.suspects: Units = frozenset()


@contextmanager
def _suspecting(units: Units) -> Iterator[None]:
    """Note which differences are under suspicion, in case the search has to stop here."""
    try:
        yield
    except _Needs as needs:
        needs.suspects |= units
        raise


class _Lead(NamedTuple):
    """Adding `units` to `base` seems to cost `size`."""

    base: Units
    units: Units
    size: float


@dataclass(frozen=True)
class Search:
    count: int
    threshold: float
    expected: float
    """This is the log ratio from the good build to the bad one, as it was first seen."""
    readings: Sequence[Reading] = ()
    unfit: Collection[Mix] = ()
    """These mixes can't be installed, or don't run."""
    forces: Mapping[int, Units] = field(default_factory=dict)
    """This maps a difference to all that must come with it. Those have lower numbers."""
    unavailable: Units = frozenset()
    """These differences can't be part of any mix."""
    is_complete: bool = True
    """This is true if the good build plus all the differences is the bad build."""
    first_seen: Sequence[float] = ()
    """These are the log ratios of the rounds that found the regression, which show the noise."""

    def next_move(self) -> Probe | Answer:
        try:
            return self._solve()
        except _Needs as needs:
            return needs.probe

    def give_up(self, reason: str) -> Answer:
        """Return what is left under suspicion when no more can be measured."""
        try:
            return self._solve()
        except _Needs as needs:
            return Answer("narrowed", reason, suspects=needs.suspects or self._all)

    @cached_property
    def _seen(self) -> Readings:
        return Readings(self.readings, self.threshold, self.expected, self.first_seen)

    @cached_property
    def _all(self) -> Units:
        return self._without(frozenset(range(self.count)), self.unavailable)

    def _solve(self) -> Answer:
        whole = self._size_of_all()
        if isinstance(whole, Answer):
            return whole
        answer = Answer("narrowed", "no difference stands out from the noise", suspects=self._all)
        base, size, gain = frozenset[int](), whole, Shift(0.0, 0.0, 0)
        for _ in range(MOST_CAUSES):
            with _suspecting(answer.causes):
                lead = self._checked_lead(base, answer.causes, size, gain)
            if lead:
                if isinstance(lead, Answer):
                    return lead._replace(suspects=answer.causes | lead.suspects)
                causes = self._with(answer.causes, lead.units)
                if not (slow := self._first_fit(self._padded(frozenset(), causes))):
                    reason = "the good build with only these can't be installed, or doesn't run"
                    return Answer("narrowed", reason, suspects=causes)
                gain, answer = self._seen.shift(*slow), Answer("found", "", causes, slow=slow)
                if whole - gain.mean > max(self.threshold, (1 - _MOSTLY) * whole):
                    base, size = causes, whole - gain.mean
                    continue
            with _suspecting(answer.causes):
                if (answer := self._with_causes(answer)).state != "found":
                    return answer
                answer, left = self._without_causes(answer, self._seen.whole - whole)
            if not (left and (lead or base)):
                return answer
            base, size = frozenset(), left
        return self._with_causes(answer._replace(reason=f"it stops at {MOST_CAUSES} causes"))

    def _with_causes(self, answer: Answer) -> Answer:
        """Check that the good build is slow with the causes, or else demote them to suspects."""
        if answer.slow is None:
            return answer
        shift, conclusion = self._verdict(answer.slow)
        # A verdict knows only its own run, and earlier steps may have measured this pair too.
        is_clear = conclusion == "unsure" and shift.mean > max(self.threshold, _SURE * shift.error)
        if conclusion != "worse" and not is_clear:
            return Answer("narrowed", _NOT_SLOW, suspects=answer.causes)
        return answer._replace(with_causes=shift.mean)

    def _size_of_all(self) -> float | Answer:
        """Return what all the differences cost together, or the answer if that is nothing."""
        whole, pair = self._seen.whole, (GOOD, Mix(self._all))
        if not self._all:
            return Answer("failed", _NOTHING_TO_MIX, suspects=self.unavailable)
        # The first half is measured in any case, and if it is slow it has answered this too.
        for units in (*islice(self._halves(self._all), 1), self._all):
            if Mix(units) in self.unfit:
                continue
            if self._measured((GOOD, Mix(units)), 1, whole).mean > _MOSTLY * whole:
                return whole
        if pair[1] in self.unfit:
            return whole
        shift, conclusion = self._verdict(pair)
        if conclusion == "worse" or (conclusion == "unsure" and shift.mean > self.threshold):
            return shift.mean
        ends = GOOD, self._of_bad(frozenset(range(self.count)))
        if ends == pair or ends[1] in self.unfit or self._measured(ends, 1, whole).mean < whole / 2:
            return Answer("failed", NOT_REPRODUCED, suspects=self._all | self.unavailable)
        return Answer("failed", OUTSIDE, suspects=frozenset(range(self.count)) - self._all)

    def _checked_lead(
        self, base: Units, causes: Units, size: float, gain: Shift
    ) -> _Lead | Answer | None:
        """Return one more cause, which holds up when it is measured by itself."""
        if not (left := self._all - causes):
            return None
        for least_rounds in range(1, _TRIES + 1):
            lead = _Lead(base, left, size)
            while len(lead.units) > 1 and (half := self._halved(lead, least_rounds)):
                lead = half
            if len(lead.units) > _MOST_INSEPARABLE:
                return Answer("narrowed", _INSEPARABLE, suspects=lead.units)
            with _suspecting(lead.units):
                if self._adds_to(causes, gain, lead, is_last=lead.size > _MOSTLY * size):
                    return lead
                if not (pair := self._first_fit(self._padded(lead.base, lead.units))):
                    return Answer("narrowed", _UNTRIED, suspects=lead.units)
                if self._holds(self._measured(pair, 1 + least_rounds, lead.size / 2), lead.size):
                    return lead
        return None

    def _adds_to(self, causes: Units, gain: Shift, lead: _Lead, is_last: bool) -> bool:
        """Say whether the causes cost more with the lead. The last one needs a verdict anyway."""
        if not (slow := self._first_fit(self._padded(frozenset(), self._with(causes, lead.units)))):
            return False
        shift = self._verdict(slow)[0] if is_last else self._measured(slow, 3, lead.size)
        return self._holds(shift.minus(gain), lead.size)

    def _holds(self, shift: Shift, size: float) -> bool:
        return shift.mean > max(size / 2, self.threshold / 2, _SURE * shift.error)

    def _halved(self, lead: _Lead, least_rounds: int) -> _Lead | None:
        """Return the half that costs more, or None if no mix can tell the differences apart."""
        base, units, size = lead
        in_turns = zip_longest(*(self._variants(lead, half) for half in self._halves(units)))
        if not (pair := self._first_fit(filter(None, chain.from_iterable(in_turns)))):
            return None
        with _suspecting(units):
            shift = self._measured(pair, least_rounds, size)
            larger, smaller = sorted((shift.mean, size - shift.mean), reverse=True)
            may_be_split = size > 1.5 * self.threshold and smaller > _UNSURE * shift.error
            is_split = may_be_split and smaller > _SURE * shift.error
            is_clear = larger > _SURE * shift.error and (is_split or not may_be_split)
            if not is_clear and shift.rounds < _MOST_ROUNDS:
                raise _Needs(Probe(*pair, max(1, shift.rounds // 2)))
        half, left = pair[1].applied - pair[0].applied, larger if may_be_split else size
        if shift.mean > size / 2:
            return _Lead(base, half, left)
        return _Lead(base | half, units - half, left)

    def _halves(self, units: Units) -> Iterator[Units]:
        """Yield ways to part the differences, the best first. The others step over unfit mixes."""
        ordered, middle = sorted(units), len(units) // 2
        parts = [ordered[:middle], ordered[middle:], ordered[: middle + 1], ordered[: middle - 1]]
        parts += [[unit] for unit in ordered] if len(units) <= _MOST_INSEPARABLE else []
        chance = random.Random(len(units))
        parts += [chance.sample(ordered, max(1, middle >> n // 2)) for n in range(6)]
        closed = (self._with(frozenset(), part) & units for part in parts)
        return (half for half in dict.fromkeys(closed) if half and half != units)

    def _variants(self, lead: _Lead, half: Units) -> Iterator[Pair]:
        # Among many differences, another half will do. Among few, only another background can.
        most = 1 if len(lead.units) > _MOST_INSEPARABLE else 4
        pairs = self._padded(lead.base, half)
        return islice((pair for pair in pairs if pair[0] not in self.unfit), most)

    def _padded(self, base: Units, added: Units) -> Iterator[Pair]:
        """Yield pairs that differ by `added`: on `base`, then with one difference more or less."""
        more = (self._with(base, [other]) for other in sorted(self._all - base - added))
        fewer = (self._without(base, {other}) for other in sorted(base))
        for old in chain([base], more, fewer):
            new = self._with(old, added)
            if new - old == added - base:
                yield Mix(old), Mix(new)

    def _without_causes(self, answer: Answer, outside: float) -> tuple[Answer, float]:
        """Check that the bad build is fine without the causes. Also return what it still costs."""
        rest = self._without(frozenset(range(self.count)), answer.causes)
        variants = chain([rest], (self._without(rest, {other}) for other in sorted(rest)))
        if not (pair := self._first_fit((GOOD, self._of_bad(units)) for units in variants)):
            return answer._replace(reason=_NO_WAY_BACK), 0.0
        if pair[1] == GOOD:
            return answer._replace(without_causes=0.0), 0.0
        shift, conclusion = self._verdict(pair)
        answer = answer._replace(without_causes=shift.mean, reason=_REASONS[conclusion])
        left = shift.mean - outside
        if conclusion != "worse" or left < self.threshold:
            return answer, 0.0
        is_undiminished = shift.mean > _MOSTLY * self._seen.whole
        if is_undiminished and self._verdict((GOOD, GOOD))[1] == "worse":
            return Answer("failed", _SLOW_AS_NIGHTLY, suspects=self._all), 0.0
        return answer, left

    def _of_bad(self, units: Units) -> Mix:
        return Mix(units, on_bad=not self.is_complete)

    def _with(self, units: Units, added: Collection[int]) -> Units:
        return units.union(added, *(self.forces.get(one, ()) for one in added))

    def _without(self, units: Units, removed: Collection[int]) -> Units:
        """Take the differences out, and with them those that would force them back in."""
        forcing = (one for one, forced in self.forces.items() if not forced.isdisjoint(removed))
        return units.difference(removed, forcing)

    def _first_fit(self, pairs: Iterable[Pair]) -> Pair | None:
        fit = (p for p in islice(pairs, _MOST_VARIANTS) if not any(m in self.unfit for m in p))
        return next(fit, None)

    def _measured(self, pair: Pair, least_rounds: int, size: float) -> Shift:
        """Return a pair's shift, once it has enough rounds to show an effect of that size."""
        needed = math.ceil((_SURE * self._seen.noise / max(size, self.threshold / 2)) ** 2)
        shift = self._seen.shift(*pair)
        if (more := max(least_rounds, min(needed, _MOST_ROUNDS)) - shift.rounds) > 0:
            raise _Needs(Probe(*pair, more))
        return shift

    def _verdict(self, pair: Pair) -> tuple[Shift, Conclusion]:
        if not (conclusion := self._seen.conclusion(*pair)):
            raise _Needs(Probe(*pair, None))
        return self._seen.shift(*pair), conclusion


NOT_REPRODUCED = "the bad build is no worse than the good one when they are measured again"
OUTSIDE = "the cause is none of the differences that can be mixed"
_NOTHING_TO_MIX = "the builds differ in nothing that can be mixed"
_NOT_SLOW = "the good build is not clearly worse with these alone"
_INSEPARABLE = "no mix that would tell these apart can be installed and run"
_UNTRIED = "the others are ruled out, but no mix with these can be installed and run"
_NO_WAY_BACK = "the bad build without these can't be installed, or doesn't run"
_SLOW_AS_NIGHTLY = "any build is worse as nightly, so the workload acts on $PACECAR_CHANNEL"
_REASONS: dict[Conclusion, str] = {
    "same": "",
    "unsure": "the bad build without these is not clearly fine",
    "worse": "the bad build without these is still worse than the good one",
}
