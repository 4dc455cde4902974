"""Records a person's decision that a regression's new level is acceptable."""

from collections.abc import Collection, Sequence

from benchmark_assets.catalog.case_names import fits
from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.findings.ledger import current_findings, recent_states, store, successor
from benchmark_assets.findings.timeline import SeriesKey, key_of
from benchmark_assets.findings.tracking import with_series
from benchmark_assets.findings.wording import headline, name_of
from resources.errors import PacecarError, suggest
from resources.model.finding_rows import FindingRow, FindingSeries, FindingState
from resources.model.records import Acceptance, Verdict, fingerprint, now
from resources.warehouse.base import Warehouse

_NIGHTS = 5
"""The accepted level is that of the median among this many of the finding's latest builds."""


def choose(
    suite: str, findings: Sequence[FindingRow], typed: str | None, globs: Sequence[str]
) -> FindingRow:
    """Return the finding that a person means: the one they name, or else the only open one."""
    still_open = [row for row in findings if row.state.is_open]
    listing = "".join(f"\n  {headline(row)}" for row in still_open)
    if typed is not None:
        for row in findings:
            if row.finding == typed.strip().lower():
                return row
        others = f"These are open:{listing}" if still_open else "None is open."
        raise PacecarError(f"{suite} has no finding {typed!r}. {others}")
    if not still_open:
        raise PacecarError(
            f"{suite} has no open finding. A run with --test opens none, and nor does one with "
            "--stable or --nightly if the suite has a trigger."
        )
    fitting = [row for row in still_open if _selected(row, globs)] or still_open
    if len(fitting) > 1:
        raise PacecarError(
            f"Name the finding: `pacecar accept {suite} FINDING`. Open now:{listing}"
        )
    return fitting[0]


def accept(
    finding: FindingRow, globs: Sequence[str], by: str, reason: str, warehouse: Warehouse
) -> tuple[FindingRow, list[FindingSeries]]:
    """Accept a finding's open series in the matching cases. Return it and the accepted levels."""
    states = recent_states(finding, _NIGHTS, warehouse)
    curve_builds = _curve_builds(finding, states, warehouse)
    chosen = _acceptable(finding, globs, curve_builds)
    nights: dict[SeriesKey, list[FindingSeries]] = {key_of(series): [] for series in chosen}
    for state in states:
        for series in state.series:
            nights.get(key_of(series), []).append(series)
    levels = [_typical(series, nights[key_of(series)]) for series in chosen]
    accepted_at = now()
    rows = [
        Acceptance(
            id=fingerprint(finding.id, level.case_name, level.metric, level.dimensions),
            suite=finding.suite,
            build=finding.first_bad,
            finding=finding.finding,
            accepted_by=by,
            reason=reason,
            accepted_at=accepted_at,
            curve_build=curve_builds.get(key_of(level), ""),
            **level.model_dump(include=set(Acceptance.model_fields)),
        )
        for level in levels
    ]
    # Levels first: should the rest fail, the finding is still open, and can be accepted again.
    warehouse.append(fingerprint([row.id for row in rows]), rows)
    changed = _marked(finding, set(nights), f"by {by}: {reason}", warehouse)
    store(changed, warehouse)
    return changed[0], levels


def _selected(finding: FindingRow, globs: Sequence[str]) -> list[FindingSeries]:
    return [
        series
        for series in finding.series
        if not series.ending and (not globs or any(fits(series.case_name, g) for g in globs))
    ]


def _curve_builds(
    finding: FindingRow, states: Sequence[FindingRow], warehouse: Warehouse
) -> dict[SeriesKey, str]:
    """Return, for each series that must stay the same, the last build in which it regressed.

    If a correction has left no such verdict, it is the last of the finding's unclear builds.
    """
    builds = sorted({finding.first_bad, finding.build, *(state.build for state in states)})
    rows = warehouse.latest_verdicts(finding.suite, builds, better=SAME)
    rows = [row for row in rows if row.verdict in (Verdict.REGRESSED, Verdict.INCONCLUSIVE)]
    rows.sort(key=lambda row: (row.verdict.is_finding, row.build == finding.build, row.judged_at))
    return {key_of(row): row.build for row in rows}


def _acceptable(
    finding: FindingRow, globs: Sequence[str], curves: Collection[SeriesKey]
) -> list[FindingSeries]:
    name = f"Finding {finding.finding}"
    if not finding.state.is_open:
        raise PacecarError(f"There is nothing to accept: {headline(finding)}")
    if finding.kind is not Verdict.REGRESSED:
        raise PacecarError(
            f"{name} is `{finding.kind}`, so it has no level to accept. It closes when a build "
            "passes, or when its case is taken out of the suite. To silence it until then, add it "
            "to quarantine.yaml; `pacecar quarantine` checks that file."
        )
    for glob in globs:
        if not _selected(finding, [glob]):
            cases = {series.case_name for series in _selected(finding, [])}
            raise PacecarError(
                f"{name} is open in no case that fits {glob!r}. {suggest(glob, cases)}"
            )
    chosen = _selected(finding, globs)
    for series in chosen:
        if series.step is None and key_of(series) not in curves:
            raise PacecarError(
                f"{name}: {name_of(series)} rose from zero, so it has no ratio to accept. "
                "Take it out of the suite's `metrics`, or pick other cases with --case."
            )
    return chosen


def _typical(latest: FindingSeries, nights: Sequence[FindingSeries]) -> FindingSeries:
    """Return the night with the median change, or the latest if the level has moved since."""
    alike = [night for night in nights if night.case_version == latest.case_version] or [latest]
    median = sorted(alike, key=lambda night: abs(night.change or 0))[len(alike) // 2]
    if latest.stable is None or latest.nightly is None:
        return latest  # A single channel has no ratio in which drift would cancel.
    distance = abs((1 + (latest.change or 0)) / (1 + (median.change or 0)) - 1)
    night = latest if distance > (latest.threshold or 0) else median
    # The change is estimated round by round, so it is not quite the ratio of the two levels.
    return night.model_copy(update={"nightly": (night.stable or 0) * (1 + (night.change or 0))})


def _marked(
    finding: FindingRow, keys: Collection[SeriesKey], note: str, warehouse: Warehouse
) -> list[FindingRow]:
    """Mark the finding as accepted, with those that it made worse: its level includes theirs."""
    findings = {row.finding: row for row in current_findings(finding.suite, warehouse)}
    ending = {"ending": FindingState.ACCEPTED, "ended_in": finding.build, "note": note}
    pending, changed = [(finding.finding, keys)], {}
    while pending:
        name, keys = pending.pop()
        row = findings[name]
        taken = {key_of(s): s for s in row.series if key_of(s) in keys and not s.ending}
        series = (s.model_copy(update=ending) if key_of(s) in taken else s for s in row.series)
        findings[name] = changed[name] = with_series(row, series)
        for under in {s.worsens for s in taken.values()} & findings.keys():
            pending.append((under, {key for key, s in taken.items() if s.worsens == under}))
    return [successor(row) for row in changed.values()]
