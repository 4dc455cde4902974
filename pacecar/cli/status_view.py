"""Shows the status of the suites, in the terminal and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from rich.console import Console
from rich.text import Text

from benchmark_assets.catalog.quarantine_review import EntryReview
from benchmark_assets.findings import wording
from benchmark_assets.status.overview import REACH
from benchmark_assets.status.slow_hosts import SlowHost
from benchmark_assets.status.suite_status import OpenFinding, SuiteStatus
from benchmark_assets.status.unjudged import Unjudged
from pacecar.cli.finding_view import details_json
from pacecar.cli.output import console, print_json, say, table
from pacecar.cli.verdict_view import STYLES
from pacecar.commands.current_runs import Activity, CurrentRun
from resources.model.records import Verdict
from resources.text import abridged, counted, printable

_MAX_LISTED = 20
_HOSTS_NAMED = 4


def show(
    statuses: Sequence[SuiteStatus],
    entries: Sequence[EntryReview],
    faults: Sequence[str],
    activity: Activity,
    as_json: bool,
) -> None:
    findings = sorted((f for one in statuses for f in one.findings), key=lambda f: f.place)
    problems = [*faults, *(str(entry) for entry in entries if entry.is_problem)]
    problems += [activity.fault] if activity.fault else []
    names = {one.suite.name for one in statuses}
    runs = [run for run in activity.runs if run.suite in names]
    running, queued = ([run for run in runs if run.state == s] for s in ("running", "queued"))
    if as_json:
        print_json(
            {
                "findings": list(map(_finding_json, findings)),
                "suites": list(map(_suite_json, statuses)),
                "quarantine": [{**e.entry.model_dump(), "state": e.state} for e in entries],
                "problems": problems,
                "running": list(map(asdict, running)),
                "queued": list(map(asdict, queued)),
            }
        )
        return
    out = console()
    if any(one.overview.build or one.overview.void_since for one in statuses):
        _show_findings(findings, out)
    elif statuses:
        say(out, f"Nothing is measured yet. `pacecar run {statuses[0].suite.name}` starts.")
    if statuses:
        out.print()
        headings = ("Suite", "Owner", "Newest build", "Date", "Verdicts", "Used")
        out.print(table(headings, map(_suite_cells, statuses)))
    _list("Running", list(map(_run_line, running)), "", out)
    heading = "Queued" if activity.has_daemon else "Queued, with no daemon to start them"
    _list(heading, list(map(_run_line, queued)), "", out)
    _list("Gaps", [gap for one in statuses for gap in _gaps(one)], "magenta", out)
    slow = [_slow_host(one.suite.name, host) for one in statuses for host in one.slow_hosts]
    _list("Slow hosts", slow, "yellow", out)
    notes = [f"{one.suite.name}: {remark}" for one in statuses for remark in one.remarks]
    _list("Notes", notes, "yellow", out)
    held = [f"{e.entry.glob} is {e.entry.note}" for e in entries if not e.is_problem]
    _list("Quarantine", held, "", out)
    _list("To fix", problems, "yellow", out)


def _show_findings(findings: Sequence[OpenFinding], out: Console) -> None:
    say(out, counted(len(findings), "open finding") if findings else "No open findings.", "bold")
    for finding in findings[:_MAX_LISTED]:
        row, is_held = finding.details.finding, finding.is_quarantined
        heading = f"{row.kind}{' (quarantined)' * is_held}: {row.suite}, {wording.subject(row)}"
        say(out, f"\n  {heading}", "dim" if is_held else STYLES[row.kind])
        good = f", last good in {row.last_good}" if row.last_good else ""
        whose = f"Owner: {finding.owner}" if finding.owner else "No owner"
        say(out, f"    Since {row.first_bad}{good}. {whose}. Finding {row.finding}, {row.state}.")
        if finding.details.cause:
            say(out, f"    Why: {finding.details.cause}")
        if finding.details.culprit:
            say(out, f"    Culprit: {finding.details.culprit}")
        if finding.details.isolated:
            say(out, f"    Isolated: {finding.details.isolated}")
    _say_the_rest(len(findings), out)


def _suite_cells(one: SuiteStatus) -> list[str | Text]:
    overview, who = one.overview, [one.suite.name, one.suite.spec.owner]
    if not (overview.build and overview.built_at):
        return [*who, "none", "", "", ""]
    parts = [
        Text(f"{count} {verdict}", STYLES[verdict]) for verdict, count in overview.tally.items()
    ]
    if newest := _newest_if_unjudged(one):
        verdict = Verdict.UNMEASURED
        again = " again" * bool(parts)
        cut_short = Text("a later attempt is not judged" if parts else verdict, STYLES[verdict])
        parts.append(cut_short if newest.reason else Text(f"being measured{again}"))
    tally = Text(", ").join(parts)
    tally.append(f"; {one.quarantined} quarantined" if one.quarantined else "")
    return [*who, overview.build, f"{overview.built_at:%Y-%m-%d}", tally, str(one.totals)]


def _newest_if_unjudged(one: SuiteStatus) -> Unjudged | None:
    return next((found for found in one.unjudged if found.build == one.overview.build), None)


def _run_line(run: CurrentRun) -> str:
    work = f"case {run.case}" if run.case else run.asset
    what = " ".join(filter(None, (run.suite, run.build)))
    return f"{what}, {work}, since {run.since:%Y-%m-%d %H:%M} UTC (run {run.run_id[:8]})"


def _gaps(one: SuiteStatus) -> Iterator[str]:
    name, overview = one.suite.name, one.overview
    for found in one.unjudged:
        if found.reason:
            yield f"{name} {found.build} is unmeasured: {found.reason}"
    for void in overview.void_since:
        why = f"by {void.by} ({void.reason})"
        yield f"{name} {void.build} is void, {why}, and no newer build has been measured."
    if one.untracked:
        yield (
            f"{name} {overview.build} has {counted(one.untracked, 'bad verdict')} with no finding, "
            "as its comparison did not finish. Materialize that again, or measure the build again."
        )
    if overview.missing_nights:
        why = overview.missing_reason or "no trigger noted why; is the daemon running?"
        yield f"{name} has had no new build for {counted(overview.missing_nights, 'night')}: {why}"
    if count := overview.unmeasured_builds:
        builds = f"{'at least ' * (count == REACH)}{counted(count, 'build')}"
        since = f"since {overview.unmeasured_since}"
        yield f"{name} has been unmeasured for {builds}, {since}: {overview.unmeasured_reason}"


def _slow_host(suite: str, slow: SlowHost) -> str:
    who = f"one of {abridged(slow.hosts, _HOSTS_NAMED)}" if len(slow.hosts) > 1 else slow.hosts[0]
    dimensions = ", ".join(f"{name}={value}" for name, value in slow.dimensions.items())
    series = f"{slow.case} {slow.metric}" + f" ({dimensions})" * bool(dimensions)
    more = len(slow.cases) - 1
    return printable(
        f"{suite}: {who} is slow. Against other hosts, {series} is {slow.stable_change:+.1%} for "
        f"stable and {slow.nightly_change:+.1%} for nightly, in {len(slow.builds)} builds up to "
        f"{slow.builds[-1]}." + f" It is slow on {counted(more, 'more case')}." * bool(more)
    )


def _list(heading: str, lines: Sequence[str], style: str, out: Console) -> None:
    if lines:
        say(out, f"\n{heading}", "bold")
    for line in lines[:_MAX_LISTED]:
        say(out, f"  {line}", style)
    _say_the_rest(len(lines), out)


def _say_the_rest(count: int, out: Console) -> None:
    if count > _MAX_LISTED:
        say(out, f"  ... and {count - _MAX_LISTED:,} more; --json has them all.")


def _finding_json(finding: OpenFinding) -> dict[str, object]:
    fields = details_json(finding.details)
    del fields["what_changed"]
    whose = {"suite": finding.details.finding.suite, "owner": finding.owner or None}
    return whose | fields | {"quarantined": finding.is_quarantined}


def _suite_json(one: SuiteStatus) -> dict[str, object]:
    overview, totals = one.overview, one.totals
    return {
        "suite": one.suite.name,
        "owner": one.suite.spec.owner or None,
        "build": overview.build,
        "built_at": overview.built_at,
        "verdicts": overview.tally,
        "quarantined": one.quarantined,
        "missing_nights": overview.missing_nights,
        "unmeasured_builds": overview.unmeasured_builds,
        "being_measured": [found.build for found in one.unjudged if not found.reason],
        "void_since": [void.build for void in overview.void_since],
        "gaps": list(_gaps(one)),
        "remarks": one.remarks,
        "slow_hosts": list(map(asdict, one.slow_hosts)),
        "trials": totals.trials,
        "chip_hours": totals.all_chip_hours if totals.trials else None,
        "cost": totals.all_cost,
    }
