"""Turns stored verdicts, a bisection's own and others', into what the search can use."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmark_assets.bisection.search import Conclusion, Reading, stands_out
from benchmark_assets.bisection.suspects import names_of
from benchmark_assets.builds.corrections import voided
from benchmark_assets.builds.workload_files import with_files
from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.readers.outcomes import TEST
from benchmark_assets.verdicts.per_test import TESTS
from resources.model.bisection_rows import BisectionRow, Step
from resources.model.isolation_rows import SearchRow
from resources.model.records import OUTCOME, Build, Judgement, PinnedBuild, Verdict
from resources.warehouse.base import Warehouse

FAULTS_IN_A_ROW = 3
_CONCLUSIONS: dict[Verdict, Conclusion] = {
    Verdict.REGRESSED: "worse",
    Verdict.INCONCLUSIVE: "unsure",
}


@dataclass(frozen=True)
class ComparedPair:
    """A compared pair is a stored build in which a suspect was measured, with its verdicts."""

    old: int | None
    """This is None if `new` was compared with no earlier suspect, as on an ordinary night."""
    new: int
    verdicts: list[Judgement]
    step: Step | None = None
    """This is None unless the pair was measured as a step of this bisection."""
    stable: Build | None = None

    def on(self, metric: str, dimensions: dict[str, str]) -> Judgement | None:
        wanted = (metric, dimensions)
        return next((v for v in self.verdicts if (v.metric, v.dimensions) == wanted), None)


@dataclass
class Evidence:
    readings: list[Reading] = field(default_factory=list)
    skipped: set[int] = field(default_factory=set)
    obstacle: str = ""
    """This says why no further step would help. It is empty if one might."""


def stored_pairs(suite: Suite, row: BisectionRow, warehouse: Warehouse) -> list[ComparedPair]:
    """Return the pairs that other runs measured, then the bisection's own, each oldest first."""
    by_id = {s.pins.id: place for place, s in enumerate(row.suspects) if s.pins}
    by_ref = {s.ref: place for place, s in enumerate(row.suspects) if not s.pins}

    def place_of(pins: Build | None, key: str = "") -> int | None:
        if pins is None or pins.id in by_id:
            return by_id[pins.id] if pins else None
        return min((by_ref[name] for name in {key, *names_of(pins)} & by_ref.keys()), default=None)

    own = {step.key for step in row.current_steps}
    others: dict[str, ComparedPair] = {}
    for build in sorted(warehouse.rows(PinnedBuild, suite.name), key=lambda b: b.pinned_at):
        candidate = build.pins.get("nightly") or build.pins.get("stable")
        stable = build.pins["stable"] if len(build.pins) == 2 else None
        if build.build not in own and (new := place_of(candidate, build.build)) is not None:
            old = by_id.get(stable.id) if stable and not build.charged_to else place_of(stable)
            is_earlier = old is not None and old < new
            others[build.build] = ComparedPair(old if is_earlier else None, new, [], stable=stable)
    pairs = others | {
        step.key: ComparedPair(step.old, step.new, [], step) for step in row.current_steps
    }
    for verdict in verdicts_followed(suite, row, list(pairs), warehouse):
        pairs[verdict.build].verdicts.append(verdict)
    return [pair for pair in pairs.values() if pair.verdicts or pair.step]


def verdicts_followed(
    suite: Suite, row: SearchRow, builds: list[str], warehouse: Warehouse
) -> list[Judgement]:
    """Return the builds' verdicts on the series that a search follows, as its case is today.

    A void build has none.
    """
    if not builds:
        return []
    cases = row.cases if isinstance(row, BisectionRow) and not row.case_name else [row.case_name]
    among = (
        {"metric": [row.metric, OUTCOME, TEST, TESTS]} if row.metric not in ("", OUTCOME) else {}
    )
    void = voided(suite.name, warehouse)
    counted = [build for build in builds if build not in void]
    found = warehouse.latest_verdicts(suite.name, counted, case_name=cases, **among)
    versions = {name: with_files(suite, suite.cases[name], warehouse).version for name in cases}
    return [v for v in found if v.case_version in ("", versions[v.case_name])]


def gather(row: BisectionRow, pairs: Sequence[ComparedPair]) -> Evidence:
    """Return what the pairs show about the series that the bisection has chosen to follow."""
    evidence = Evidence(skipped={i for i, suspect in enumerate(row.suspects) if suspect.fault})
    failures: Counter[int] = Counter()
    faults = 0
    nights: dict[str, list[tuple[int, list[float]]]] = defaultdict(list)
    for pair in pairs:
        if pair.step and pair.step.case_name != row.case_name:
            continue
        outcome = pair.on(OUTCOME, {})
        if not pair.verdicts or (outcome and outcome.verdict is Verdict.UNMEASURED):
            if pair.step:
                failures[pair.new] += 1
                faults += 1
                reason = outcome.reason if outcome else "the case was edited"
                if faults >= FAULTS_IN_A_ROW or reason == "cancelled":
                    evidence.obstacle = reason
            continue
        faults = 0
        shifts, unfit = read_pair(row, pair)
        if unfit is not None and row.is_breakage and _old_has_it_too(row, pair):
            if not any(place not in evidence.skipped for place in range(unfit)):
                failures[unfit] += bool(pair.step)
                if failures[unfit] > 1:
                    evidence.obstacle = f"the good build, {row.suspects[unfit].ref}, fails too"
                    failures[unfit] = 0
            evidence.readings.append(Reading(0, unfit, [math.inf]))
        elif unfit is not None:
            # Without either end the search is lost, so those get a second chance.
            failures[unfit] += 2 if 0 < unfit < len(row.suspects) - 1 else bool(pair.step)
        elif shifts and pair.old is not None:
            evidence.readings.append(Reading(pair.old, pair.new, shifts, conclusion_of(row, pair)))
        elif shifts and row.is_breakage:
            evidence.readings.append(Reading(0, pair.new, shifts, is_indirect=True))
        elif shifts and all(map(math.isfinite, shifts)):
            nights[pair.stable.id if pair.stable else ""].append((pair.new, shifts))
    for against_one_stable in nights.values():
        evidence.readings += _indirect_readings(against_one_stable, len(row.suspects) - 1)
    evidence.skipped |= {place for place, count in failures.items() if count > 1}
    return evidence


def _indirect_readings(nights: list[tuple[int, list[float]]], bad: int) -> list[Reading]:
    """Compare nights that shared a stable with the good build's night, or else the bad one's."""
    levels = {place: statistics.median(shifts) for place, shifts in nights}
    if 0 in levels:
        return [Reading(0, new, [s - levels[0] for s in seen], None, True) for new, seen in nights]
    if bad in levels:
        return [
            Reading(old, bad, [levels[bad] - s for s in seen], None, True) for old, seen in nights
        ]
    return []


def read_pair(row: SearchRow, pair: ComparedPair) -> tuple[list[float], int | None]:
    """Return each round's log ratio, or else the index of the build that can't be judged."""
    return (_read_breakage if row.is_breakage else _read_regression)(row, pair)


def _read_regression(row: SearchRow, pair: ComparedPair) -> tuple[list[float], int | None]:
    series = pair.on(row.metric, row.dimensions)
    if series is None or not series.nightly_values or series.verdict is Verdict.BROKEN:
        return [], _unfit(pair)
    if series.better == SAME and not series.gaps:
        return [], _unfit(pair)
    olds = series.stable_values if pair.step or pair.stable else [1.0] * len(series.nightly_values)
    if len(olds) != len(series.nightly_values):
        return [], pair.old
    return shifts_of(series, olds), None


def _sign(verdict: Judgement) -> int:
    if verdict.better == SAME:
        return -1 if math.fsum(verdict.gaps) < 0 else 1
    return -1 if verdict.better == "higher" else 1


def shifts_of(verdict: Judgement, olds: Sequence[float]) -> list[float]:
    if verdict.better == SAME:
        # A bump that heals leaves the trials' values alike, so the gaps between curves count.
        gaps = (gap * _sign(verdict) for gap in verdict.gaps)
        return [math.copysign(math.log1p(abs(gap)), gap) for gap in gaps]
    return [
        _shift(*pair, _sign(verdict)) for pair in zip(olds, verdict.nightly_values, strict=True)
    ]


def _shift(old: float, new: float, sign: int) -> float:
    if old > 0 and new > 0:
        return sign * math.log(new / old)
    if old < 0 and new < 0:
        return sign * math.log(old / new)
    return math.inf if sign * (new - old) > 0 else -math.inf


def _read_breakage(row: SearchRow, pair: ComparedPair) -> tuple[list[float], int | None]:
    followed = pair.on(row.metric, row.dimensions)
    if _old_has_it_too(row, pair):
        return [], pair.old
    if followed and _fails(pair, followed):
        return [math.inf], None
    outcome = pair.on(OUTCOME, {})
    is_flaky = followed and row.metric == TEST and followed.verdict is Verdict.INCONCLUSIVE
    if is_flaky or any(v and v.verdict.rank < Verdict.REGRESSED.rank for v in (outcome, followed)):
        return [], _unfit(pair)
    if followed and followed.verdict is Verdict.UNMEASURED:
        return [], pair.new
    return [-math.inf] * max(1, *(verdict.rounds for verdict in pair.verdicts)), None


def _fails(pair: ComparedPair, verdict: Judgement) -> bool:
    """Return whether the newer build is at fault. A lone channel is `failing`, not `broken`."""
    is_alone = not (pair.step or pair.stable)
    return verdict.verdict is (Verdict.FAILING if is_alone else Verdict.BROKEN)


def _old_has_it_too(row: SearchRow, pair: ComparedPair) -> bool:
    followed = pair.on(row.metric, row.dimensions)
    if followed is None or pair.old is None:
        return False
    is_fixed = row.metric == TEST and followed.verdict is Verdict.IMPROVED
    return is_fixed or followed.verdict is Verdict.FAILING


def _unfit(pair: ComparedPair) -> int | None:
    blames_old = any(v.verdict is Verdict.FAILING and not _fails(pair, v) for v in pair.verdicts)
    return pair.old if blames_old else pair.new


def conclusion_of(row: SearchRow, pair: ComparedPair) -> Conclusion | None:
    """Return what the pair's verdict concludes. Other runs can confirm a culprit, not clear one."""
    followed = pair.on(row.metric, row.dimensions)
    if row.is_breakage:
        said: Conclusion = "worse" if followed and _fails(pair, followed) else "same"
        return said if pair.step and pair.step.seeks_verdict else None
    # If another run could clear a build, measuring it again in a step would change nothing.
    said = _CONCLUSIONS.get(followed.verdict, "same") if followed else "unsure"
    return said if said == "worse" or (pair.step and pair.step.seeks_verdict) else None


def worst(verdicts: Sequence[Judgement], or_doubtful: bool) -> Judgement | None:
    """Return the verdict to follow: a breakage, else the largest regression, else a likely one."""

    def slowdown(verdict: Judgement) -> float:
        return (verdict.change or 0) * _sign(verdict)

    def is_suspicious(verdict: Judgement) -> bool:
        if verdict.verdict is not Verdict.INCONCLUSIVE or verdict.change is None:
            return verdict.verdict in (Verdict.BROKEN, Verdict.REGRESSED)
        threshold = verdict.threshold or 0
        is_doubtful = slowdown(verdict) > threshold / 2
        shifts = shifts_of(verdict, verdict.stable_values)
        return stands_out(shifts, math.log1p(threshold)) or (or_doubtful and is_doubtful)

    suspicious = filter(is_suspicious, verdicts)
    return min(suspicious, key=lambda v: (v.verdict.rank, -slowdown(v)), default=None)
