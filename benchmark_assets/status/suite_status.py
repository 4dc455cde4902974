"""Gathers what `pacecar status` tells of a suite."""

from dataclasses import dataclass
from datetime import datetime

from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.cost.totals import Totals, totals_of
from benchmark_assets.explain.profiles import with_profiled
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.findings.related import FindingDetails, cause_of
from benchmark_assets.findings.searches import Searches
from benchmark_assets.findings.timeline import key_of
from benchmark_assets.status.overview import Overview, overview_of
from benchmark_assets.status.slow_hosts import SlowHost, slow_hosts
from benchmark_assets.status.unjudged import UnderWay, Unjudged, nothing_under_way, unjudged_builds
from benchmark_assets.verdicts.wording import remarks_of
from resources.model.finding_rows import FindingState
from resources.model.records import Judgement, PinnedBuild, Trial, Verdict
from resources.warehouse.base import Warehouse


@dataclass(frozen=True)
class OpenFinding:
    details: FindingDetails
    owner: str
    is_quarantined: bool

    @property
    def place(self) -> tuple[bool, int, float]:
        """Return a key that sorts the worst finding first."""
        return self.is_quarantined, *self.details.finding.severity


@dataclass(frozen=True)
class SuiteStatus:
    suite: Suite
    overview: Overview
    findings: list[OpenFinding]
    quarantined: int
    """This many of the newest build's verdicts are quarantined."""
    totals: Totals
    """These cover all the newest build's trials, and the bisections that are charged to it."""
    remarks: list[str]
    """These are the remarks on the newest build's verdicts."""
    has_gaps: bool
    """This is true if work that is not quarantined has missing or void nights, or is unmeasured."""
    unjudged: list[Unjudged]
    untracked: int
    """This many of the newest build's bad verdicts lack a finding, as after a killed comparison."""
    slow_hosts: list[SlowHost]


def status_of(
    suite: Suite,
    project: Project,
    quarantine: Quarantine,
    warehouse: Warehouse,
    now: datetime,
    is_under_way: UnderWay = nothing_under_way,
) -> SuiteStatus:
    overview = overview_of(suite, warehouse, now)
    verdicts = warehouse.latest_verdicts(suite.name, overview.build) if overview.build else []
    watched = [row for row in verdicts if not quarantine.entry_of(row)]
    is_watched = not quarantine.holds_suite(suite)
    trials = _trials_paid_by(suite, overview.build, warehouse) if overview.build else []
    unjudged = unjudged_builds(suite, warehouse, is_under_way, now)
    is_abandoned = any(one.reason for one in unjudged)
    untracked = _untracked(suite, watched, warehouse)
    lacks_nights = overview.missing_nights or overview.unmeasured_builds or overview.void_since
    return SuiteStatus(
        suite,
        overview,
        _open_findings(suite, quarantine, warehouse),
        quarantined=len(verdicts) - len(watched),
        totals=totals_of(trials, suite, project.site.targets),
        remarks=remarks_of(verdicts),
        has_gaps=any(row.verdict is Verdict.UNMEASURED for row in watched)
        or bool(untracked)
        or (is_watched and bool(lacks_nights or is_abandoned)),
        unjudged=unjudged,
        untracked=untracked,
        slow_hosts=slow_hosts(suite, warehouse),
    )


def _untracked(suite: Suite, verdicts: list[Judgement], warehouse: Warehouse) -> int:
    bad = {
        key_of(row) for row in verdicts if row.verdict.is_finding and row.case_name in suite.cases
    }
    findings = current_findings(suite.name, warehouse) if bad else []
    # A series that no build ended was withdrawn, as by a void that has since been undone.
    series = (s for finding in findings for s in finding.series if s.ended_in or not s.ending)
    return len(bad - {key_of(one) for one in series if one.ending is not FindingState.FIXED})


def _open_findings(suite: Suite, quarantine: Quarantine, warehouse: Warehouse) -> list[OpenFinding]:
    rows = [row for row in current_findings(suite.name, warehouse) if row.state.is_open]
    searches, owner, found = Searches(suite.name, warehouse), suite.spec.owner, []
    for row in rows:
        bisection, isolation = searches.of(row)
        found.append(FindingDetails(row, bisection, None, cause_of(row, warehouse), isolation))
    return [OpenFinding(one, owner, quarantine.holds(one.finding)) for one in found]


def _trials_paid_by(suite: Suite, build: str, warehouse: Warehouse) -> list[Trial]:
    steps = warehouse.scan(PinnedBuild, ["build"], suite=suite.name, charged_to=build)
    keys = [build, *steps["build"].to_pylist()]
    trials = [trial for key in keys for trial in warehouse.rows(Trial, suite.name, key)]
    return with_profiled(trials, warehouse)
