"""Shows a comparison in the terminal, and as JSON."""

import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from benchmark_assets.catalog.quarantine import Entry
from benchmark_assets.verdicts import wording
from pacecar.cli.finding_view import changes_json, details_json, explanation_json, show_findings
from pacecar.cli.output import console, print_json, say, table
from pacecar.commands.judged import Judged
from pacecar.exports.files import VerdictFiles
from resources.model.records import Judgement, Verdict

STYLES = {
    Verdict.BROKEN: "bold red",
    Verdict.FAILING: "bold red",
    Verdict.REGRESSED: "bold red",
    Verdict.UNMEASURED: "magenta",
    Verdict.INCONCLUSIVE: "yellow",
    Verdict.IMPROVED: "bold green",
    Verdict.UNCHANGED: "green",
}
_MAX_ROWS = 60


def deliver(judged: Judged, files: VerdictFiles, as_json: bool) -> None:
    """Write the files and print the verdicts, doing each even if the other fails."""
    try:
        files.write(judged)
    finally:
        _show(judged, as_json)


def _show(judged: Judged, as_json: bool) -> None:
    out = console(stderr=as_json)
    for trial in judged.failures():
        say(out, f"\n{judged.ending(trial)}", "red")
        if trial.log_tail:
            say(out, textwrap.indent(trial.log_tail, "  | ", lambda _: True))
            say(out, f"  Logs and outputs: {trial.artifacts}", "dim")
    if as_json:
        _warn(judged, out)
        print_json(_as_json(judged))
        return
    ranked = judged.ranked()
    shown = ranked[:_MAX_ROWS]
    headings = ("Verdict", *judged.headings)
    rows: list[list[str | Text]] = [[_verdict(*pair), *judged.cells(pair[0])] for pair in shown]
    # A suite without metrics, or with one case, leaves some columns with nothing to say.
    kept = [i for i in range(len(headings)) if any(row[i] not in ("", "default") for row in rows)]
    out.print()
    out.print(table([headings[i] for i in kept], ([row[i] for i in kept] for row in rows)))
    if len(ranked) > len(shown):
        out.print(f"... and {len(ranked) - len(shown)} more; --json has them all.")
    out.print()
    remarks = _remarks(judged, shown)
    for remark in remarks:
        say(out, remark)
    if remarks and (judged.related.findings or judged.related.changes):
        out.print()
    show_findings(judged.related, out)
    _warn(judged, out)
    summary = Text(f"{judged.title}: {judged.tally}", _verdict(*ranked[0]).style)
    out.print(summary, f"({judged.totals})")


def _verdict(row: Judgement, entry: Entry | None) -> Text:
    if entry:
        return Text(f"{row.verdict} (quarantined)", "dim")
    return Text(row.verdict, STYLES[row.verdict])


def _remarks(judged: Judged, shown: Sequence[tuple[Judgement, Entry | None]]) -> list[str]:
    reasons = [
        f"{row.case_name}, {wording.series_name(row.metric, row.dimensions)}: {row.reason}"
        for row, _ in shown
        if judged.needs_remark(row)
    ]
    return [*reasons, *dict.fromkeys(f"{e.glob} is {e.note}" for _, e in shown if e)]


def _warn(judged: Judged, out: Console) -> None:
    for warning in judged.warnings:
        say(out, warning, "yellow")


def _as_json(judged: Judged) -> dict[str, object]:
    figures = ("stable", "nightly", "change", "low", "high", "confidence", "rounds", "more_rounds")
    keys = ("metric", "verdict", *figures, "dimensions", "reason", "paired", "first_step")
    verdicts = [
        {"case": row.case_name}
        | {key: getattr(row, key) for key in keys}
        | {"quarantined": judged.quarantine.entry_of(row)}
        for row in judged.comparison.verdicts
    ]
    return {
        "build": judged.build,
        **({"against": judged.sides[0], "paired": False} if judged.sides else {}),
        "trials": judged.totals.trials,
        "chip_hours": judged.totals.all_chip_hours,
        "cost": judged.totals.all_cost,
        "verdicts": verdicts,
        "remarks": judged.remarks,
        "findings": [details_json(details) for details in judged.related.findings],
        "explanations": [*map(explanation_json, judged.related.explanations)],
        "what_changed": changes_json(judged.related.changes),
        "quarantine_problems": judged.expired,
    }
