"""Gathers the findings that involve one build, with their bisections and other evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmark_assets.builds.corrections import voided
from benchmark_assets.builds.differences import Changes, what_changed
from benchmark_assets.builds.kinds import is_night
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.explain.explanation import WHY, Explainer, Explanation
from benchmark_assets.explain.profiles import profiles_of
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.findings.searches import Searches
from benchmark_assets.findings.timeline import key_of
from benchmark_assets.findings.wording import culprit
from benchmark_assets.isolation.wording import causes_in_brief
from benchmark_assets.verdicts.wording import percent, series_name
from resources.model.bisection_rows import BisectionRow
from resources.model.finding_rows import FindingRow
from resources.model.isolation_rows import IsolationRow
from resources.model.records import Build, Judgement, PinnedBuild, Verdict
from resources.warehouse.base import Warehouse

_WHY_NONE = "A test, or an override of a suite with a trigger, neither opens nor closes a finding."


@dataclass(frozen=True)
class FindingDetails:
    finding: FindingRow
    bisection: BisectionRow | None
    changes: Changes | None
    cause: str = ""
    """This names the worst series that was profiled, and where its time went."""
    isolation: IsolationRow | None = None

    @property
    def isolated(self) -> str:
        """Return what in the build is to blame, or an empty text if nothing has searched for it."""
        if not (row := self.isolation):
            return ""
        has_others = any(series.case_name != row.case_name for series in self.finding.series)
        return causes_in_brief(row) + f" (in the case {row.case_name})" * has_others

    @property
    def culprit(self) -> str:
        """Return the culprit in words, or an empty text if nothing has searched for it."""
        return culprit(self.bisection) if self.bisection else ""


@dataclass(frozen=True)
class RelatedFindings:
    findings: list[FindingDetails]
    changes: Changes | None = None
    """These lead from stable to nightly, and are set if a regression or breakage has no finding."""
    note: str = ""
    """This says why the build has opened no finding."""
    explanations: Sequence[Explanation] = ()
    """These are about the worst of the build's regressed cases."""

    def evidence(self) -> list[tuple[str, dict[str, list[str]]]]:
        """Return each explained case's facts, without a cause that a finding states already."""
        listed = []
        for one in self.explanations:
            is_stated = one.cause and any(d.cause.endswith(one.cause) for d in self.findings)
            facts = {k: lines for k, lines in one.facts.items() if k != WHY or not is_stated}
            listed += [(one.case, facts)] if facts else []
        return listed


def related_findings(
    suite: Suite, build: PinnedBuild, verdicts: Sequence[Judgement], warehouse: Warehouse
) -> RelatedFindings:
    """Return the open findings in the verdicts' cases, and those the build closed or is in."""
    cases = {row.case_name for row in verdicts}
    accepted = {key_of(row) for row in verdicts if row.accepted is not None}
    findings = [
        row
        for row in current_findings(build.suite, warehouse)
        if build.build in (row.build, row.first_bad)
        or (row.state.is_open and any(series.case_name in cases for series in row.series))
        or any(s.ending == "accepted" and key_of(s) in accepted for s in row.series)
    ]
    searches = Searches(build.suite, warehouse)
    found = [details(row, searches, warehouse) for row in findings]
    held = {key_of(s) for row in findings if row.build == build.build for s in row.series}
    blamed = {key_of(row) for row in verdicts if row.verdict in (Verdict.REGRESSED, Verdict.BROKEN)}
    explanations = Explainer(suite, build, verdicts, warehouse).worst_cases()
    if void := voided(build.suite, warehouse).get(build.build):
        note = (
            f"{void.build} is void, by {void.by} ({void.reason}), so its verdicts count for "
            f"nothing. `pacecar void {suite.name} {void.build} --undo` brings it back."
        )
        return RelatedFindings(found, note=note, explanations=explanations)
    if blamed <= held:
        return RelatedFindings(found, explanations=explanations)
    return RelatedFindings(
        found,
        changes_from_stable(build, warehouse),
        "" if is_night(suite, build, warehouse) else _WHY_NONE,
        explanations,
    )


def details(finding: FindingRow, searches: Searches, warehouse: Warehouse) -> FindingDetails:
    """Return the finding with what changed since the last good build, or else since stable."""
    bisection, isolation = searches.of(finding)
    if not finding.state.is_open:
        return FindingDetails(finding, bisection, None, "", isolation)
    changes, cause = _changes(finding, warehouse), cause_of(finding, warehouse)
    return FindingDetails(finding, bisection, changes, cause, isolation)


def cause_of(finding: FindingRow, warehouse: Warehouse) -> str:
    """Return the top cause in the finding's newest profile, after the series that it explains."""
    if finding.kind is not Verdict.REGRESSED:
        return ""
    profiles = profiles_of(finding.suite, [finding.first_bad, finding.build], warehouse)
    for series in finding.current_series if profiles else ():
        for row in reversed(profiles):
            if row.cause and row.case_name == series.case_name and series.metric in row.metrics:
                name = series_name(series.metric, series.dimensions)
                return f"{name} {percent(series.change)}: {row.cause}"
    return ""


def _changes(finding: FindingRow, warehouse: Warehouse) -> Changes | None:
    if (bad := warehouse.pinned(finding.suite, finding.first_bad)) is None:
        return None
    good = warehouse.pinned(finding.suite, finding.last_good) if finding.last_good else None
    is_stable_bad = finding.kind is Verdict.FAILING
    if good is None:
        return None if is_stable_bad else changes_from_stable(bad, warehouse)
    old, new = _blamed(good, is_stable_bad), _blamed(bad, is_stable_bad)
    differences = what_changed(finding.suite, old, new, [good.build, bad.build], warehouse)
    return Changes(good.build, bad.build, differences)


def _blamed(build: PinnedBuild, is_stable_bad: bool) -> Build:
    channel = "stable" if is_stable_bad else "nightly"
    return next((p for c, p in build.pins.items() if c == channel), next(iter(build.pins.values())))


def changes_from_stable(build: PinnedBuild, warehouse: Warehouse) -> Changes | None:
    if len(build.pins) < 2:
        return None
    old, new = build.pins["stable"], build.pins["nightly"]
    return Changes(
        "stable", "nightly", what_changed(build.suite, old, new, [build.build], warehouse)
    )
