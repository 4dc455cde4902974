"""Chooses the two builds and the series that an isolation is about."""

import math
import statistics
from typing import NamedTuple

from benchmark_assets.bisection.evidence import shifts_of
from benchmark_assets.bisection.log import by_finding, current_bisections
from benchmark_assets.bisection.steps import size_of
from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.findings.timeline import key_of
from benchmark_assets.isolation.evidence import failure_of
from resources.errors import PacecarError
from resources.model.finding_rows import FindingRow
from resources.model.isolation_rows import IsolationRow
from resources.model.records import (
    OUTCOME,
    Build,
    Judgement,
    PinnedBuild,
    Trial,
    Verdict,
    fingerprint,
    now,
)
from resources.warehouse.base import Warehouse


class Question(NamedTuple):
    row: IsolationRow
    """This has the builds and the series, and no differences yet."""
    builds: list[str]
    """What is known of the two builds' images was stored under these keys."""


class _Ends(NamedTuple):
    good: str
    good_pins: Build
    bad: str
    bad_pins: Build
    builds: list[str]
    change: float | None = None


def question_about(
    suite: Suite, build: PinnedBuild, verdict: Judgement, warehouse: Warehouse, is_manual: bool
) -> Question:
    """Ask about a bad verdict: of the bisected pair if there is one, or else of its two sides."""
    findings = [
        row
        for row in current_findings(suite.name, warehouse)
        if key_of(verdict) in map(key_of, row.series) and _covers(row, build, warehouse)
    ]
    finding = findings[0] if findings else None
    ends = _bisected(finding, warehouse) or _sides(build, finding, warehouse)
    is_breakage = verdict.verdict in (Verdict.BROKEN, Verdict.FAILING)
    is_paired = not is_breakage and len(verdict.stable_values) == len(verdict.nightly_values)
    shifts = shifts_of(verdict, verdict.stable_values) if is_paired else []
    size = statistics.median(shifts) if shifts else size_of(verdict.change)
    if ends.change is not None and verdict.better != SAME:
        size = size_of(ends.change)
    series = verdict.case_name, verdict.case_version, verdict.metric, verdict.dimensions
    finding_id = finding.finding if finding else ""
    pins = ends.good_pins.id, ends.bad_pins.id
    row = IsolationRow(
        id="",
        suite=suite.name,
        build=build.build,
        isolation=fingerprint(suite.name, finding_id, pins, series, is_manual)[:12],
        noted_at=now(),
        finding=finding_id,
        is_manual=is_manual,
        case_name=verdict.case_name,
        metric=verdict.metric,
        dimensions=verdict.dimensions,
        is_breakage=is_breakage,
        expected=size if math.isfinite(size) and not is_breakage else None,
        first_seen=[*filter(math.isfinite, shifts)],
        failure=_failure(verdict, warehouse) if verdict.metric == OUTCOME else "",
        good=ends.good,
        bad=ends.bad,
        good_pins=ends.good_pins,
        bad_pins=ends.bad_pins,
    )
    return Question(row, [build.build, *ends.builds])


def question_for(suite: Suite, finding: FindingRow, warehouse: Warehouse) -> Question | None:
    """Ask about a finding's first series, in the first build in which that was bad, if any."""
    for key in (finding.first_bad, finding.build):
        for verdict in warehouse.latest_verdicts(suite.name, key):
            is_bad = key_of(verdict) == key_of(finding.series[0]) and verdict.verdict.is_finding
            if is_bad and (build := warehouse.pinned(suite.name, key)):
                if len(build.pins) < 2 and not finding.last_good:
                    return None
                row, builds = question_about(suite, build, verdict, warehouse, is_manual=False)
                return Question(row.model_copy(update={"finding": finding.finding}), builds)
    return None


def _covers(finding: FindingRow, build: PinnedBuild, warehouse: Warehouse) -> bool:
    first, last = (warehouse.pinned(build.suite, key) for key in (finding.first_bad, finding.build))
    return bool(first and last and not build.is_test and first.order <= build.order <= last.order)


def _bisected(finding: FindingRow | None, warehouse: Warehouse) -> _Ends | None:
    if finding is None:
        return None
    row = by_finding(current_bisections(finding.suite, warehouse)).get(finding.finding)
    if not (row and row.state == "found" and row.last_good_pins and row.first_bad_pins):
        return None
    builds = [finding.last_good, finding.first_bad, *(step.key for step in row.steps)]
    good, bad = (row.last_good, row.last_good_pins), (row.first_bad, row.first_bad_pins)
    return _Ends(*good, *bad, builds, row.change)


def _sides(build: PinnedBuild, finding: FindingRow | None, warehouse: Warehouse) -> _Ends:
    if len(build.pins) == 2:
        return _Ends("stable", build.pins["stable"], "nightly", build.pins["nightly"], [])
    good = (
        warehouse.pinned(build.suite, finding.last_good) if finding and finding.last_good else None
    )
    if not (good and good.pins and build.pins):
        raise PacecarError(
            f"{build.suite} has one channel, and no good build before {build.build} is known. "
            "Find one with `pacecar bisect` first."
        )
    (old, *_), (new,) = good.pins.values(), build.pins.values()
    return _Ends(good.build, old, build.build, new, [good.build])


def _failure(verdict: Judgement, warehouse: Warehouse) -> str:
    trials = warehouse.rows(Trial, verdict.suite, verdict.build)
    own = (t for t in trials if (t.attempt, t.case_name) == (verdict.attempt, verdict.case_name))
    return next((failure_of(trial) for trial in own if trial.outcome.blames_workload), "")
