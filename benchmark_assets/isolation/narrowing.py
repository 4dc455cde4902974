"""Narrows a package to the releases, or a repository to the commit, that made it slow.

Each is an ordinary bisection, among builds that differ from the slow mix in that one unit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmark_assets.bisection.bisector import Bisector
from benchmark_assets.bisection.log import current_bisections
from benchmark_assets.bisection.steps import size_of
from benchmark_assets.bisection.suspects import SuspectFinder
from benchmark_assets.builds.differences import split_requirement
from benchmark_assets.isolation.mixing import Mixer
from benchmark_assets.isolation.readings import Mix
from resources.errors import PacecarError
from resources.model.bisection_rows import BisectionRow, Suspect
from resources.model.isolation_rows import Ingredient, IsolationRow, Unit
from resources.model.records import Build
from resources.resolvers.releases import is_version, releases_between

_MOST_RELEASES_NAMED = 3


def can_narrow(unit: Unit) -> bool:
    lead = unit.ingredients[0]
    if lead.kind == "package":
        return all(is_version(side or "") for side in (lead.stable, lead.nightly))
    return lead.kind == "revision" and bool(lead.stable and lead.nightly)


@dataclass(frozen=True)
class _VariantFinder(SuspectFinder):
    """Pins each suspect as the slow mix with one release or commit changed."""

    mixer: Mixer
    unit: Unit

    def _pin(self, ref: str, base: Build | None, flag: str) -> Build:
        assert base
        lead = self.unit.ingredients[0]
        if lead.kind == "package":
            return self.mixer.with_release(base, self.unit, ref.partition("==")[2])
        commit = dict.fromkeys(("ref", "commit"), ref.rpartition("@")[2])
        git = (pin.model_copy(update=commit) if pin.name == lead.name else pin for pin in base.git)
        return base.model_copy(update={"git": tuple(git)})


@dataclass(frozen=True)
class Narrower:
    """Searches one unit of an isolation that has its causes."""

    row: IsolationRow
    number: int
    mixer: Mixer
    plain: Bisector
    threshold: float

    @property
    def _unit(self) -> Unit:
        return self.row.units[self.number]

    @cached_property
    def bisector(self) -> Bisector:
        finder = _VariantFinder(self.plain.suspect_finder.pinner, self.mixer, self._unit)
        return Bisector(self.plain.suite, self.plain.warehouse, self.plain.registry, finder=finder)

    def searches(self) -> list[BisectionRow]:
        """Return the unit's bisections so far, oldest first."""
        rows = {
            one.bisection: one for one in current_bisections(self.row.suite, self.plain.warehouse)
        }
        return [rows[one.bisection] for one in self.row.narrowings if one.unit == self.number]

    def start_next(self, done: Sequence[BisectionRow]) -> BisectionRow | None:
        """Start the first bisection, or one for what the others leave unexplained, if any."""
        row = self.row
        size = math.log1p(row.with_causes) if row.with_causes else math.inf
        size /= len({n for n in row.slow_mix if row.units[n].ingredients[0] in self._leads} or [0])
        if not done:
            suspects = self._suspects()
        else:
            last = done[-1]
            whole, size = size, size - sum(size_of(one.change) for one in done)
            is_over = last.state != "found" or last.merges or len(done) >= _MOST_RELEASES_NAMED
            if is_over or not size > max(self.threshold, whole / 3):
                return None
            suspects = last.suspects[[s.ref for s in last.suspects].index(last.first_bad) :]
        if len(suspects) < (2 if done else 3):
            return None
        expected = math.expm1(size) if math.isfinite(size) else None
        return self.bisector.start_within(row, suspects, expected)

    @property
    def _leads(self) -> list[Ingredient]:
        """Return the first ingredient of each unit that is blamed in its own right."""
        forced = {n for number in self.row.slow_mix for n in self.row.units[number].forces}
        return [self.row.units[n].ingredients[0] for n in self.row.slow_mix if n not in forced]

    def _suspects(self) -> list[Suspect]:
        lead, slow = self._unit.ingredients[0], frozenset(self.row.slow_mix)
        sign = "==" if lead.kind == "package" else "@"
        good, bad = (
            Suspect(ref=f"{lead.name}{sign}{side}", pins=self.mixer.pinned(Mix(units)))
            for side, units in ((lead.stable, slow - {self.number}), (lead.nightly, slow))
        )
        if lead.kind == "revision":
            return self.bisector.suspect_finder.along_commits(good, bad)
        ends = lead.stable or "", lead.nightly or ""
        versions = releases_between(self.mixer.source.compiler, lead.name, *ends)
        return [good, *(Suspect(ref=f"{lead.name}=={version}") for version in versions), bad]

    def result(self, done: Sequence[BisectionRow], fault: str = "") -> list[Ingredient]:
        """Return the unit's ingredients, once for each release or commit that was found."""
        lead, *others = self._unit.ingredients
        found = [one for one in done if one.state == "found"]
        if found:
            return [self._at(one, ingredient) for one in found for ingredient in (lead, *others)]
        note = fault
        if done and done[-1].state == "narrowed" and (left := done[-1].remaining):
            note = f"probably from {left[0]} to {left[-1]}, but {done[-1].reason}"
        elif done:
            note = done[-1].reason
        note = note and f"not narrowed further: {' '.join(note.split())}"
        return [lead.model_copy(update={"note": note}), *others]

    def _at(self, search: BisectionRow, ingredient: Ingredient) -> Ingredient:
        old, new = (
            _value(ingredient, pins, default)
            for pins, default in (
                (search.last_good_pins, ingredient.stable),
                (search.first_bad_pins, ingredient.nightly),
            )
        )
        is_lead = ingredient == self._unit.ingredients[0]
        change = search.change if is_lead else None
        return ingredient.model_copy(update={"stable": old, "nightly": new, "change": change})


def _value(ingredient: Ingredient, pins: Build | None, default: str | None) -> str | None:
    if pins is None:
        raise PacecarError(f"The bisection of {ingredient.name} stored no pins.")
    if ingredient.kind == "revision":
        return next(pin.commit for pin in pins.git if pin.name == ingredient.name)
    if pins.pip:
        return dict(map(split_requirement, pins.pip.resolved)).get(ingredient.name)
    return pins.overlay.packages.get(ingredient.name, default) if pins.overlay else default
