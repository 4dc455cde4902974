"""Takes a bisection from one step to the next. All that it knows is in the warehouse."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmark_assets.bisection.evidence import ComparedPair, gather, stored_pairs, worst
from benchmark_assets.bisection.log import current_bisections, record
from benchmark_assets.bisection.search import GLANCE_ROUNDS, NO_WORSE, Answer, Probe, Search
from benchmark_assets.bisection.steps import (
    ROUNDS_FOR_A_VERDICT,
    budget_obstacle,
    judge_step,
    size_of,
    step_build,
    threshold_of,
)
from benchmark_assets.bisection.suspects import SuspectFinder, budget_key, is_outage
from benchmark_assets.builds.differences import describe, what_changed
from benchmark_assets.builds.image_notes import note_images
from benchmark_assets.builds.pinning import Pinner
from benchmark_assets.catalog.suite import Suite
from resources.errors import PacecarError
from resources.model.bisection_rows import BisectionRow, Merge, Step, Suspect
from resources.model.finding_rows import FindingRow
from resources.model.isolation_rows import IsolationRow
from resources.model.records import Build, Judgement, PinnedBuild, Verdict, fingerprint, now
from resources.registry.client import Registry
from resources.registry.snapshot import Snapshot
from resources.warehouse.base import Warehouse

_MAX_CHANGES = 40


@dataclass(frozen=True)
class Bisector:
    """Runs bisections. Methods return the stored row; while it is `running`, run its last step."""

    suite: Suite
    warehouse: Warehouse
    registry: Registry
    finding_of: Callable[[BisectionRow], str] | None = None
    """This returns the id of the finding that a bisection started by hand turns out to explain."""
    finder: SuspectFinder | None = None
    """By default, suspects are pinned as the suite's own builds are."""

    @property
    def suspect_finder(self) -> SuspectFinder:
        return self.finder or SuspectFinder(
            Pinner(self.suite, self.warehouse, Snapshot(self.registry))
        )

    def start(self, suspects: list[Suspect], cases: Sequence[str]) -> BisectionRow:
        """Start a bisection of the first case that shows a difference, trying likely ones first."""
        payer = self._build_of(suspects[-1]) or budget_key(suspects[-1].ref)
        stored = self.warehouse.latest_verdicts(self.suite.name, payer)
        alarmed = {verdict.case_name for verdict in stored if verdict.verdict.is_finding}
        ordered = sorted(cases, key=lambda name: name not in alarmed)
        row = self._blank(payer, "", now())
        return self._move(_with(row, suspects=suspects, cases=ordered))

    def start_for(self, finding: FindingRow) -> BisectionRow:
        """Start a bisection of a finding's worst series."""
        series = finding.series[0]
        row = _with(
            self._blank(finding.first_bad, finding.finding),
            cases=[series.case_name],
            case_name=series.case_name,
            metric=series.metric,
            dimensions=series.dimensions,
            is_breakage=finding.kind is not Verdict.REGRESSED,
            expected_change=series.step.bad / series.step.good - 1
            if series.step
            else series.change,
        )
        try:
            suspects = self.suspect_finder.before(finding.first_bad, finding.last_good)
        except PacecarError as error:
            if is_outage(error):
                raise
            return self._store(_with(row, state="failed", reason=str(error)))
        return self._move(_with(row, suspects=suspects))

    def start_within(
        self, parent: IsolationRow, suspects: list[Suspect], expected_change: float | None
    ) -> BisectionRow:
        """Start a bisection of an isolation's series, unless a kill has left it started."""
        blank = self._blank(parent.build, "", parent.isolation, len(parent.narrowings))
        for row in current_bisections(self.suite.name, self.warehouse):
            if row.bisection == blank.bisection:
                return row
        series = parent.model_dump(include={"case_name", "metric", "is_breakage", "isolation"})
        row = _with(blank, **series, dimensions=parent.dimensions, cases=[parent.case_name])
        return self._move(_with(row, suspects=suspects, expected_change=expected_change))

    def advance(self, row: BisectionRow, stop_because: str = "") -> BisectionRow:
        """Judge the last step and choose the next. Call it once that step's run ends in any way."""
        launched = judge_step(self.suite, row.steps[-1], self.warehouse)
        row = _with(row, revision=row.revision + 1, trials=row.trials + launched)
        return self._move(row, stop_because)

    def _build_of(self, suspect: Suspect) -> str:
        """Return the key of the first stored build with the suspect's pins, or an empty string."""
        stored = sorted(self.warehouse.rows(PinnedBuild, self.suite.name), key=lambda b: b.order)
        return next((b.build for b in stored if not b.is_test and self._is(suspect, b)), "")

    def _is(self, suspect: Suspect, build: PinnedBuild | None) -> bool:
        pins = build and build.pins.get(self.suite.candidate)
        return bool(pins and suspect.pins and pins.id == suspect.pins.id)

    def _blank(self, build: str, finding: str, *occasion: object) -> BisectionRow:
        return BisectionRow(
            id="",
            suite=self.suite.name,
            build=build,
            bisection=fingerprint(self.suite.name, build, finding, *occasion)[:12],
            revision=0,
            noted_at=now(),
            finding=finding,
            state="running",
        )

    def _move(self, row: BisectionRow, obstacle: str = "") -> BisectionRow:
        if gone := sorted(set(row.cases) - self.suite.cases.keys()):
            return self._store(_with(row, state="failed", reason=f"the case {gone[0]} is gone"))
        obstacle = obstacle or budget_obstacle(self.suite, row.build, self.warehouse)
        pairs = stored_pairs(self.suite, row, self.warehouse)
        if not row.case_name:
            last = len(row.suspects) - 1
            of_ends = (
                v for pair in pairs if (pair.old, pair.new) == (0, last) for v in pair.verdicts
            )
            verdicts = list(
                {(v.case_name, v.metric, str(v.dimensions)): v for v in of_ends}.values()
            )
            probe_of_ends = None if obstacle else _next_probe_of_ends(row, verdicts)
            followed = worst(verdicts, or_doubtful=probe_of_ends is None)
            if probe_of_ends and not followed:
                return self._take(row, Probe(0, last, probe_of_ends[1]), probe_of_ends[0])
            if followed is None:
                reason = obstacle or _why_nothing(verdicts)
                return self._conclude(row, Answer(0, last, "failed", reason), pairs)
            row = _following(row, followed)
        suspect_finder = self.suspect_finder
        while True:
            evidence = gather(row, pairs)
            search = Search(
                len(row.suspects),
                threshold_of(self.suite, row),
                math.inf if row.is_breakage else size_of(row.expected_change),
                evidence.readings,
                evidence.skipped,
                len(row.current_steps),
            )
            move = search.next_move()
            if isinstance(move, Answer):
                return self._conclude(row, move, pairs, obstacle)
            left = search.give_up(obstacle or evidence.obstacle)
            if left.reason:
                return self._conclude(row, left, pairs)
            suspects = list(row.suspects)
            for place in (move.old, move.new):
                suspects[place] = suspect_finder.pinned(suspects[place], suspects[-1])
            row = _with(row, suspects=suspects)
            if suspects[move.old].pins and suspects[move.new].pins:
                return self._take(_within(row, left), move, row.case_name)

    def _take(self, row: BisectionRow, probe: Probe, case_name: str) -> BisectionRow:
        case = self.suite.cases[case_name]
        least, most = case.min_rounds, case.max_rounds
        if probe.rounds:
            most = min(probe.rounds, most)
            least = most if row.case_name else min(least, most)
        elif case.settings.judges_metrics and not row.is_breakage:
            most = max(most, ROUNDS_FOR_A_VERDICT)
        old, new = (row.suspects[place].pins or Build() for place in (probe.old, probe.new))
        step = Step(
            old=probe.old,
            new=probe.new,
            case_name=case_name,
            min_rounds=least,
            max_rounds=most,
            seeks_verdict=probe.rounds is None,
            key=self.warehouse.first(step_build(row, row.bisection, old, new)).build,
        )
        return self._store(_with(row, steps=[*row.steps, step]))

    def _conclude(
        self, row: BisectionRow, answer: Answer, pairs: Sequence[ComparedPair], obstacle: str = ""
    ) -> BisectionRow:
        old, new = row.suspects[answer.old], row.suspects[answer.new]
        if answer.state != "found" and row.merges:
            why = "its branch is no worse by itself" if answer.reason == NO_WORSE else answer.reason
            return self._end(_back_at_merge(row, why))
        if answer.state == "found" and new.is_fork:
            reason = f"{old.ref} branched off from {new.ref}, which is already worse. It has a fix"
            answer = answer._replace(state="failed", reason=f"{reason} that the bad build lacks")
        row = _with(_within(row, answer), state=answer.state, reason=answer.reason)
        if answer.state == "failed":
            return self._store(_with(row, last_good="", last_good_pins=None, remaining=[]))
        met = [pair for pair in pairs if (pair.old, pair.new) == answer[:2]]
        judged = [v for pair in met if (v := pair.on(row.metric, row.dimensions))]
        if confirmed := [verdict for verdict in judged if verdict.verdict.is_finding]:
            verdict = confirmed[-1]
            row = _with(row, change=verdict.change, what_changed=self._what_changed(verdict.build))
        if answer.state != "found":
            return self._end(row)
        if new.is_merge:
            return self._enter(row, old, new, obstacle)
        return self._end(_with(row, first_bad=new.ref, first_bad_pins=new.pins))

    def _enter(
        self, row: BisectionRow, before: Suspect, merge: Suspect, obstacle: str
    ) -> BisectionRow:
        """Search the branch of a merge, which stays the culprit unless one of its commits is."""
        found = Merge(
            before=before,
            merge=merge,
            change=row.change,
            what_changed=row.what_changed,
            steps=len(row.steps),
        )
        row = _with(row, merges=[*row.merges, found])
        try:
            suspects = self.suspect_finder.merged_by(before, merge)
        except PacecarError as error:
            return self._end(_back_at_merge(row, str(error)))
        unknown = {"state": "running", "change": None, "what_changed": ""}
        expected = row.expected_change if row.change is None else row.change
        row = _with(row, suspects=suspects, expected_change=expected, **unknown)
        return self._move(row, obstacle)

    def _end(self, row: BisectionRow) -> BisectionRow:
        if self.finding_of and not row.finding:
            row = _with(row, finding=self.finding_of(row))
        return self._store(row)

    def _what_changed(self, key: str) -> str:
        if not (build := self.warehouse.pinned(self.suite.name, key)):
            return ""
        note_images(build, self.warehouse, self.registry)
        old, new = build.pins["stable"], build.pins["nightly"]
        found = what_changed(self.suite.name, old, new, [key], self.warehouse)
        # The rest are not counted, as whatever shows this list may shorten it again.
        more = ["and others"] * (len(found) > _MAX_CHANGES)
        return "\n".join([*map(describe, found[:_MAX_CHANGES]), *more])

    def _store(self, row: BisectionRow) -> BisectionRow:
        return record(_with(row, noted_at=now()), self.warehouse)


def _with(row: BisectionRow, **changes: object) -> BisectionRow:
    return row.model_copy(update=changes)


def _within(row: BisectionRow, left: Answer) -> BisectionRow:
    good = row.suspects[left.old]
    remaining = [suspect.ref for suspect in row.suspects[left.old + 1 : left.new + 1]]
    return _with(row, last_good=good.ref, last_good_pins=good.pins, remaining=remaining)


def _back_at_merge(row: BisectionRow, why: str) -> BisectionRow:
    """Return the search with the last merge that it went into as its culprit."""
    *outer, last = row.merges
    row = _within(_with(row, suspects=[last.before, last.merge]), Answer(0, 1, "found"))
    return _with(
        row,
        state="found",
        reason=f"it is a merge, and no one commit of it is to blame: {why}",
        first_bad=last.merge.ref,
        first_bad_pins=last.merge.pins,
        change=last.change,
        what_changed=last.what_changed,
        merges=outer,
    )


def _next_probe_of_ends(
    row: BisectionRow, verdicts: Sequence[Judgement]
) -> tuple[str, int | None] | None:
    """Return the next case and rounds for comparing the ends: each briefly, then unclear ones."""
    if untried := row.cases[len(row.steps) :]:
        return untried[0], GLANCE_ROUNDS
    unsure = {v.case_name for v in verdicts if v.verdict is Verdict.INCONCLUSIVE and v.change}
    unsure -= {step.case_name for step in row.steps if step.seeks_verdict}
    return (min(unsure), None) if unsure else None


def _following(row: BisectionRow, verdict: Judgement) -> BisectionRow:
    return _with(
        row,
        case_name=verdict.case_name,
        metric=verdict.metric,
        dimensions=verdict.dimensions,
        is_breakage=verdict.verdict is Verdict.BROKEN,
        expected_change=verdict.change,
    )


def _why_nothing(verdicts: Sequence[Judgement]) -> str:
    for verdict in sorted(verdicts, key=lambda verdict: verdict.verdict.rank):
        if verdict.verdict is Verdict.FAILING:
            return f"the good build fails {verdict.case_name} too: {verdict.reason}"
        if verdict.verdict is Verdict.UNMEASURED:
            return f"{verdict.case_name} is unmeasured: {verdict.reason}"
    return NO_WORSE
