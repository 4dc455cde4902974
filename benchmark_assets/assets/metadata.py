"""Builds the metadata that the Dagster UI shows for an asset and its materializations."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import dagster as dg

from benchmark_assets.builds.differences import Changes
from benchmark_assets.catalog.metric_spec import WALL_TIME
from benchmark_assets.catalog.quarantine import Entry, Quarantine
from benchmark_assets.catalog.suite import Case
from benchmark_assets.comparison.build_verdicts import Comparison
from benchmark_assets.cost.totals import Totals
from benchmark_assets.findings.related import RelatedFindings
from benchmark_assets.findings.wording import clearest_first, state_of, subject
from benchmark_assets.report.forest import forest_markdown
from benchmark_assets.verdicts import wording
from benchmark_assets.verdicts.judge import describe_ending
from resources import markdown
from resources.config.amounts import CHIP_HOURS, Amount
from resources.model.correction_rows import Correction
from resources.model.records import OUTCOME, Judgement, Measurement, PinnedBuild, Trial, Verdict
from resources.storage.buckets import BucketFolder
from resources.text import first_few

MAX_PLOTS = 40
_MAX_LOG_TAILS = 10
_MAX_DIFFERENCES = 30
_ROWS_AT_A_GLANCE = 5
_REMARKS_AT_A_GLANCE = _ALARMS_AT_A_GLANCE = 3
_TRUE_IF_VOID = ("report", "failures", "logs", "pins", "spent", "chip-hours", "cost")
_FOLDED_FROM = 1000
"""The UI puts Markdown of this many characters behind a link."""
_NEEDLESS_ESCAPE = re.compile(r"\\(?=: )|(?<=[A-Za-z0-9])\\(?=_[A-Za-z0-9])")
Metadata = dict[str, dg.MetadataValue[Any]]


def results_metadata(
    case: Case, build: PinnedBuild, trials: Sequence[Trial], measured: Sequence[Measurement]
) -> Metadata:
    rows = [
        (
            "rerun" if trial.is_rerun else str(trial.round),
            trial.channel,
            markdown.escape(describe_ending(trial)),
            wording.quantity(trial.wall_time, "s"),
            markdown.escape(trial.hosts),
            markdown.escape(trial.artifacts),
        )
        for trial in sorted(trials, key=lambda trial: trial.started_at)
    ]
    headings = ("Round", "Channel", "Outcome", "Wall time", "Hosts", "Logs and outputs")
    channels = {trial.id: trial.channel for trial in trials if not trial.is_rerun}
    series: dict[str, list[float]] = defaultdict(list)
    for found in measured:
        is_plotted = found.metric == WALL_TIME or case.settings.spec_of(found.metric, found.better)
        if is_plotted and found.trial_id in channels and math.isfinite(found.value):
            name = wording.series_name(found.metric, found.dimensions)
            series[f"{name}, {channels[found.trial_id]}"].append(found.value)
    return {
        "trials": dg.MetadataValue.md(markdown.table(headings, rows)),
        "logs": _link(trials[-1].artifacts.rpartition("/")[0]),
        "pins": _pins(build),
        "hardware": dg.MetadataValue.text(trials[-1].hardware),
        **{
            name: dg.MetadataValue.float(float(f"{statistics.median(series[name]):.6g}"))
            for name in sorted(series)[:MAX_PLOTS]
        },
        **failure_metadata([trial for trial in trials if trial.outcome.blames_workload]),
    }


def comparison_metadata(
    comparison: Comparison,
    build: PinnedBuild | None,
    related: RelatedFindings,
    totals: Totals,
    quarantine: Quarantine,
    page: dg.MetadataValue[Any] | None = None,
) -> Metadata:
    # These are keyed by id, as the rows that are shown have lost some of their dimensions.
    held = {row.id: entry for row in comparison.verdicts if (entry := quarantine.entry_of(row))}
    # Quarantined work must not push a real alarm off the top of the table.
    ranked = sorted(
        clearest_first(comparison.verdicts),
        key=lambda row: row.id in held or row.verdict.rank > Verdict.UNMEASURED.rank,
    )
    counted = [row.verdict for row in ranked if row.id not in held]
    rows = [
        (
            f"{row.verdict} (quarantined)" if row.id in held else f"**{row.verdict}**",
            *map(markdown.escape, (*wording.cells(row), row.reason)),
        )
        for row in ranked
    ]
    changes = {
        f"{row.case_name}: {wording.series_name(row.metric, row.dimensions)}, change %": row.change
        for row in comparison.verdicts
        if row.change is not None
    }
    runs = {trial.case_name: trial.run_id for trial in comparison.trials}
    links = [f"- [{markdown.escape(case)}](/runs/{run_id})" for case, run_id in runs.items()]
    plot = forest_markdown(comparison.verdicts)
    spent = {"chip-hours": (totals.all_chip_hours, CHIP_HOURS), "cost": (totals.all_cost, "")}
    return {
        **_verdict_tables(rows),
        **({"forest plot": dg.MetadataValue.md(plot)} if plot else {}),
        **({"report": page} if page else {}),
        "verdict": dg.MetadataValue.text(
            ranked[0].verdict + " (quarantined)" * (ranked[0].id in held)
        ),
        "summary": dg.MetadataValue.text(summary(comparison.verdicts, quarantine)),
        **quarantine_metadata(held.values(), quarantine.fault),
        **_findings_metadata(related, quarantine),
        **failure_metadata(comparison.failures()),
        **({"logs": dg.MetadataValue.md("\n".join(links))} if links else {}),
        **({"pins": _pins(build)} if build else {}),
        "spent": dg.MetadataValue.text(str(totals)),
        **{
            name: dg.MetadataValue.float(Amount(value, unit).rounded)
            for name, (value, unit) in spent.items()
            if value is not None
        },
        "open findings": dg.MetadataValue.int(
            sum(b.finding.state.is_open for b in related.findings)
        ),
        "bad verdicts": dg.MetadataValue.int(sum(verdict.is_finding for verdict in counted)),
        "unmeasured": dg.MetadataValue.int(counted.count(Verdict.UNMEASURED)),
        **{
            name: dg.MetadataValue.float(round(100 * changes[name], 3))
            for name in list(changes)[:MAX_PLOTS]
        },
    }


def void_metadata(correction: Correction, judged: Metadata) -> Metadata:
    """Return a void build's metadata, which has no verdict and adds no change to the plots."""
    return {
        "verdict": dg.MetadataValue.text("void"),
        "summary": dg.MetadataValue.text(why_void(correction)),
        **{name: judged[name] for name in _TRUE_IF_VOID if name in judged},
    }


def why_void(correction: Correction) -> str:
    return f"void, by {correction.by}: {correction.reason}"


def _verdict_tables(rows: Sequence[Sequence[str]]) -> Metadata:
    """Return a table of the worst rows that shows without a click, and a full one if it is cut."""
    headings = ("Verdict", *wording.HEADINGS, "Note")
    whole = dg.MetadataValue.md(text := markdown.table(headings, rows))
    if len(text) < _FOLDED_FROM:
        return {"verdicts": whole}
    for count in range(min(len(rows) - 1, _ROWS_AT_A_GLANCE), 0, -1):
        cut = f"\n\nThe worst {count} of {len(rows):,}."
        if len(worst := markdown.table(headings, rows[:count]) + cut) < _FOLDED_FROM:
            return {"verdicts": dg.MetadataValue.md(worst), "all verdicts": whole}
    return {"verdicts": whole}


def check_line(text: str) -> str:
    """Escape a check's description sparingly: it is Markdown on one page, and text on others."""
    return _NEEDLESS_ESCAPE.sub("", markdown.escape(text))


def summary(rows: Sequence[Judgement], quarantine: Quarantine) -> str:
    """Say in one line what is worst and by how much, and then count the verdicts."""
    held = [row for row in rows if quarantine.entry_of(row)]
    counted = [row for row in rows if not quarantine.entry_of(row)]
    alarms = [row for row in counted if row.verdict.is_finding or row.verdict is Verdict.UNMEASURED]
    alarms = wording.for_display(sorted(alarms, key=lambda row: -abs(row.change or 0)))
    worst = "; ".join(first_few([_alarm(row) for row in alarms], _ALARMS_AT_A_GLANCE))
    parts = (
        f"{worst}. In all: {wording.tally(counted)}" if worst else wording.tally(counted),
        held and f"quarantined: {wording.tally(held)}",
        quarantine.fault and "the quarantine file is invalid",
        *first_few(wording.remarks_of(rows), _REMARKS_AT_A_GLANCE),
    )
    return "; ".join(part for part in parts if part)


def _alarm(row: Judgement) -> str:
    series = "" if row.metric == OUTCOME else f", {wording.series_name(row.metric, row.dimensions)}"
    if row.verdict is not Verdict.REGRESSED or row.change is None:
        return f"{row.case_name}{series} is {row.verdict}"
    text = f"{row.case_name}{series} regressed by {wording.percent(row.change)}"
    ends = [wording.quantity(value, row.unit) for value in (row.stable, row.nightly)]
    return f"{text} ({' to '.join(ends)})" if all(ends) else text


def quarantine_metadata(entries: Iterable[Entry], fault: str) -> Metadata:
    if fault:
        return {"quarantine": dg.MetadataValue.md(markdown.code_block(fault))}
    rows = [
        [markdown.escape(text) for text in (e.glob, e.owner, str(e.expires), e.reason)]
        for e in dict.fromkeys(entries)
    ]
    table = markdown.table(("Glob", "Owner", "Expires", "Reason"), rows)
    return {"quarantine": dg.MetadataValue.md(table)} if rows else {}


def _findings_metadata(related: RelatedFindings, quarantine: Quarantine) -> Metadata:
    parts = []
    for details in related.findings:
        row = details.finding
        mark = " (quarantined)" if row.state.is_open and quarantine.holds(row) else ""
        parts.append(f"**Finding {row.finding}**{mark}: {markdown.escape(state_of(row))}")
        parts.append(markdown.escape(subject(row)))
        parts += [f"Why: {markdown.escape(details.cause)}"] if details.cause else []
        parts += [f"Culprit: **{markdown.escape(details.culprit)}**"] if details.culprit else []
        parts += [f"Isolated: {markdown.escape(details.isolated)}"] if details.isolated else []
        parts += [_changes(details.changes)] if details.changes else []
    why = [
        f"- {markdown.escape(one.case)}, {label.lower()}: {markdown.escape(line)}"
        for one in related.explanations
        for label, lines in one.facts.items()
        for line in lines
    ]
    shown = {
        "why": "\n".join(why),
        "findings": "\n\n".join(parts),
        "what changed": related.changes
        and f"{_changes(related.changes)}\n\n{markdown.escape(related.note)}".strip(),
    }
    return {name: dg.MetadataValue.md(text) for name, text in shown.items() if text}


def _changes(changes: Changes) -> str:
    heading = markdown.escape(f"What changed from {changes.old} to {changes.new}:")
    lines = (f"- {markdown.escape(line)}" for line in changes.lines(_MAX_DIFFERENCES))
    return "\n".join([heading, "", *lines])


def failure_metadata(trials: Sequence[Trial]) -> Metadata:
    sections = [
        f"**{markdown.escape(f'{trial.case_name}, {trial.channel} {describe_ending(trial)}')}**"
        f"\n\n{markdown.code_block(trial.log_tail)}\n\n{markdown.escape(trial.artifacts)}"
        for trial in trials[:_MAX_LOG_TAILS]
    ]
    return {"failures": dg.MetadataValue.md("\n\n".join(sections))} if sections else {}


def _pins(build: PinnedBuild) -> dg.MetadataValue[Any]:
    return dg.MetadataValue.json(
        {c: pins.model_dump(mode="json", exclude_defaults=True) for c, pins in build.pins.items()}
    )


def _link(place: str) -> dg.MetadataValue[Any]:
    if place.startswith("gs://"):
        return dg.MetadataValue.url(BucketFolder.parse(place).console_url)
    return dg.MetadataValue.path(place)
