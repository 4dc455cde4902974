"""Takes an isolation from one step to the next. All that it knows is in the warehouse."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from benchmark_assets.bisection.bisector import Bisector
from benchmark_assets.bisection.steps import (
    ROUNDS_FOR_A_VERDICT,
    budget_obstacle,
    judge_step,
    step_build,
    threshold_of,
)
from benchmark_assets.bisection.suspects import is_outage
from benchmark_assets.builds.differences import noted_images
from benchmark_assets.builds.keys import TEST_SUFFIX, moved_key, stem_of
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.isolation import wording
from benchmark_assets.isolation.evidence import gather, mix_of
from benchmark_assets.isolation.log import current_isolations, record
from benchmark_assets.isolation.mixing import Mixer
from benchmark_assets.isolation.narrowing import Narrower, can_narrow
from benchmark_assets.isolation.package_source import PackageSource
from benchmark_assets.isolation.readings import Mix
from benchmark_assets.isolation.search import Answer, Probe, Search
from benchmark_assets.isolation.units import Differences
from resources.errors import PacecarError
from resources.launchers.target_settings import TargetBase
from resources.model.bisection_rows import Step
from resources.model.isolation_rows import Ingredient, IsolationRow, MixedBuild, Narrowing
from resources.model.records import Build, BuildKind, PinnedBuild, fingerprint, now, software_id
from resources.registry.client import Registry
from resources.resolvers.uv_compile import NoSolution
from resources.warehouse.base import Warehouse


@dataclass(frozen=True)
class Isolator:
    """Runs isolations. Methods return the stored row; while it is `running`, run its last step."""

    suite: Suite
    targets: Mapping[str, TargetBase]
    warehouse: Warehouse
    registry: Registry

    def prepared(self, blank: IsolationRow, builds: Collection[str]) -> IsolationRow:
        """List the differences, and store nothing. `builds` have what is known of the images."""
        settings = self.suite.cases[blank.case_name].settings
        overridden = {*self.suite.vars, *settings.params, *settings.env}
        pins, source = (blank.good_pins, blank.bad_pins), self._source(blank, builds)
        found = Differences(self.suite.name, *pins, builds, source, overridden, self.warehouse)
        units = found.units()
        return _with(
            blank,
            units=units,
            variables=found.variables,
            outside=found.outside(),
            most_trials=160 + 24 * len(units).bit_length(),
        )

    def start(self, blank: IsolationRow, builds: Collection[str]) -> IsolationRow:
        """Start an isolation, or go on with an earlier one of the same builds and series."""
        stored = {row.isolation: row for row in current_isolations(self.suite.name, self.warehouse)}
        while row := stored.get(blank.isolation):
            if row.is_cut_short:
                again = _with(row, revision=row.revision + 1, state="running", is_cut_short=False)
                return self._move(again if row.causes else _with(again, reason="", suspects=[]))
            seen = blank.build, blank.first_seen
            if row.state in ("running", "found") or (row.build, row.first_seen) == seen:
                return row
            # It gave no answer, and the regression has been seen anew since.
            blank = _with(blank, isolation=fingerprint(row.isolation, seen)[:12])
        try:
            return self._move(self.prepared(blank, builds))
        except PacecarError as error:
            if blank.is_manual or is_outage(error):
                raise
            return record(_with(blank, state="failed", reason=str(error)), self.warehouse)

    def advance(self, row: IsolationRow, stop_because: str = "") -> IsolationRow:
        """Judge the last step and choose the next. Call it once that step's run ends in any way."""
        launched = judge_step(self.suite, row.steps[-1], self.warehouse)
        row = _with(row, revision=row.revision + 1, trials=row.trials + launched)
        return self._move(row, stop_because)

    def _move(self, row: IsolationRow, obstacle: str = "") -> IsolationRow:
        if row.case_name not in self.suite.cases:
            row = _with(row, state="failed", reason=f"the case {row.case_name} is gone")
            return record(row, self.warehouse)
        obstacle = obstacle or budget_obstacle(self.suite, row.build, self.warehouse)
        if not obstacle and row.trials >= row.most_trials:
            obstacle = f"there is no answer after {row.trials} trials"
        mixer = Mixer(row, self._source(row, [row.build]))
        if not row.causes:
            row = self._search(row, mixer, obstacle)
        if row.causes:
            row = self._narrow(row, mixer, obstacle)
        return record(row, self.warehouse)

    def _search(self, row: IsolationRow, mixer: Mixer, obstacle: str) -> IsolationRow:
        evidence = gather(self.suite, row, self.warehouse)
        while True:
            search = Search(
                len(row.units),
                threshold_of(self.suite, row),
                math.inf if row.expected is None else row.expected,
                evidence.readings,
                evidence.unfit,
                {n: frozenset(unit.forces) for n, unit in enumerate(row.units) if unit.forces},
                frozenset(evidence.unavailable),
                mixer.is_complete,
                row.first_seen,
            )
            if isinstance(move := search.next_move(), Answer):
                return self._conclude(row, move, mixer)
            if why := obstacle or evidence.obstacle:
                return _with(self._conclude(row, search.give_up(why), mixer), is_cut_short=True)
            pins = []
            for mix in move[:2]:
                try:
                    pins.append(mixer.pinned(mix))
                except NoSolution as error:
                    evidence.unfit.add(mix)
                    row, _ = _with_mix(row, mix, " ".join(str(error).split())[-300:])
            if len(pins) == 2:
                return self._take(row, move, *pins)

    def _take(self, row: IsolationRow, probe: Probe, old: Build, new: Build) -> IsolationRow:
        case = self.suite.cases[row.case_name]
        least, most = case.min_rounds, case.max_rounds
        if probe.rounds:
            least = most = probe.rounds
        elif case.settings.judges_metrics and not row.is_breakage:
            most = max(most, ROUNDS_FOR_A_VERDICT)
        row, old_place = _with_mix(row, probe.old)
        row, new_place = _with_mix(row, probe.new)
        step = Step(
            old=old_place,
            new=new_place,
            case_name=row.case_name,
            min_rounds=least,
            max_rounds=most,
            seeks_verdict=probe.rounds is None,
            key=self.warehouse.first(step_build(row, row.isolation, old, new)).build,
        )
        doing = wording.describe_step(row, probe.old, probe.new, step.seeks_verdict)
        return _with(row, steps=[*row.steps, step], doing=doing)

    def _conclude(self, row: IsolationRow, answer: Answer, mixer: Mixer) -> IsolationRow:
        row = _with(row, reason=answer.reason, suspects=_ingredients(row, answer.suspects))
        if answer.state != "found" or answer.slow is None:
            return _with(row, state=answer.state)
        forced = {number for cause in answer.causes for number in row.units[cause].forces}
        own = sorted(answer.causes - forced)
        needed = (
            one.model_copy(update={"note": "needed by another cause"})
            for one in _ingredients(row, forced)
        )
        row = _with(
            row,
            causes=[*_ingredients(row, own), *needed],
            slow_mix=sorted(answer.slow[1].applied),
            to_narrow=[number for number in own if can_narrow(row.units[number])],
            reproduce=self._store_pair(row, *map(mixer.pinned, answer.slow)),
        )
        if row.expected is None or answer.with_causes is None:
            return row
        rest = answer.without_causes
        return _with(
            row,
            share=min(1.0, answer.with_causes / row.expected),
            with_causes=math.expm1(answer.with_causes),
            without_causes=None if rest is None else math.expm1(rest),
        )

    def _narrow(self, row: IsolationRow, mixer: Mixer, obstacle: str) -> IsolationRow:
        """Go on with the bisection of a cause's releases or commits, or else end."""
        plain, fault = Bisector(self.suite, self.warehouse, self.registry), obstacle
        unfinished = row.to_narrow if obstacle else []
        while row.to_narrow:
            number = row.to_narrow[0]
            narrower = Narrower(row, number, mixer, plain, threshold_of(self.suite, row))
            searches = narrower.searches()
            if searches and (last := searches[-1]).state == "running":
                # If a kill came between the two rows' updates, its next step is chosen already.
                if last.steps[-1].key == row.steps[-1].key or obstacle:
                    searches[-1] = last = narrower.bisector.advance(last, obstacle)
                if last.state == "running":
                    step = last.steps[-1].model_copy(update={"old": -1, "new": -1})
                    old, new = (
                        last.suspects[n].ref for n in (last.steps[-1].old, last.steps[-1].new)
                    )
                    return _with(row, steps=[*row.steps, step], doing=f"{new} against {old}")
            try:
                if not obstacle and (started := narrower.start_next(searches)):
                    link = Narrowing(unit=number, bisection=started.bisection)
                    row = _with(row, narrowings=[*row.narrowings, link])
                    continue
            except PacecarError as error:
                fault = str(error)
            own = {(one.kind, one.name) for one in row.units[number].ingredients}
            at = next(n for n, c in enumerate(row.causes) if (c.kind, c.name) in own)
            others = [c for c in row.causes if (c.kind, c.name) not in own]
            causes = [*others[:at], *narrower.result(searches, fault), *others[at:]]
            row, fault = _with(row, causes=causes, to_narrow=row.to_narrow[1:]), obstacle
            if obstacle and searches and searches[-1].state != "found":
                row = _without_search(row, searches[-1].bisection)
        return _with(row, state="found", to_narrow=unfinished, is_cut_short=bool(unfinished))

    def _store_pair(self, row: IsolationRow, old: Build, new: Build) -> str:
        """Store a test build that compares the two, and return its key."""
        software = software_id({"stable": old, "nightly": new})
        key, moment = moved_key(stem_of(row.build), software) + TEST_SUFFIX, now()
        build = PinnedBuild(
            id=fingerprint(row.suite, key),
            suite=row.suite,
            build=key,
            pins={"stable": old, "nightly": new},
            built_at=moment,
            pinned_at=moment,
            is_test=True,
            kind=BuildKind.TEST,
        )
        return self.warehouse.first(build).build

    def _source(self, row: IsolationRow, builds: Collection[str]) -> PackageSource:
        case, image = self.suite.cases[row.case_name], row.bad_pins.image
        noted = image and noted_images(row.suite, builds, self.warehouse).get(image.digest)
        target, pins = self.targets[case.settings.target], (row.good_pins, row.bad_pins)
        return PackageSource.of(self.suite, case, target, pins, noted.env if noted else {})


def _with(row: IsolationRow, **changes: object) -> IsolationRow:
    return row.model_copy(update=changes)


def _without_search(row: IsolationRow, bisection: str) -> IsolationRow:
    """Detach a bisection from its unit, so that another can take its place."""
    links = (
        one.model_copy(update={"unit": -1}) if one.bisection == bisection else one
        for one in row.narrowings
    )
    return _with(row, narrowings=[*links])


def _with_mix(row: IsolationRow, mix: Mix, fault: str = "") -> tuple[IsolationRow, int]:
    """Return the row with the mix among its own, and the mix's place there."""
    if not fault and mix in (known := [*map(mix_of, row.mixes)]):
        return row, known.index(mix)
    stored = MixedBuild(applied=tuple(sorted(mix.applied)), on_bad=mix.on_bad, fault=fault)
    return _with(row, mixes=[*row.mixes, stored]), len(row.mixes)


def _ingredients(row: IsolationRow, numbers: Iterable[int]) -> list[Ingredient]:
    return [one for number in sorted(numbers) for one in row.units[number].ingredients]
