"""Shows findings in the terminal, and as JSON."""

from rich.console import Console

from benchmark_assets.builds.differences import Changes
from benchmark_assets.explain.explanation import Explanation
from benchmark_assets.findings import wording
from benchmark_assets.findings.related import FindingDetails, RelatedFindings
from benchmark_assets.isolation import wording as isolation_wording
from pacecar.cli.output import say
from resources.model.finding_rows import FindingRow, FindingState

_STYLES = {
    FindingState.NEW: "bold red",
    FindingState.ONGOING: "red",
    FindingState.FIXED: "green",
    FindingState.ACCEPTED: "dim",
    FindingState.REMOVED: "yellow",
}
_MAX_DIFFERENCES = 8


def show_findings(related: RelatedFindings, out: Console) -> None:
    def say_changes(changes: Changes, indent: str) -> None:
        say(out, f"{indent}What changed from {changes.old} to {changes.new}:")
        for line in changes.lines(_MAX_DIFFERENCES):
            say(out, f"{indent}  {line}")

    for details in related.findings:
        row = details.finding
        say(out, f"Finding {row.finding}: {wording.state_of(row)}", _STYLES[row.state])
        say(out, f"  {wording.subject(row)}")
        if details.cause:
            say(out, f"  Why: {details.cause}")
        if details.culprit:
            say(out, f"  Culprit: {details.culprit}")
        if details.isolation:
            say(out, f"  Isolated: {details.isolated}")
        if details.isolation and (
            command := isolation_wording.reproduce_command(details.isolation)
        ):
            say(out, f"  Reproduce it: {command}")
        if details.changes:
            say_changes(details.changes, "  ")
        out.print()
    for case, facts in related.evidence():
        say(out, f"In {case}:")
        for label, lines in facts.items():
            for line in lines:
                say(out, f"  {label}: {line}")
        out.print()
    if related.changes:
        say_changes(related.changes, "")
    if related.note:
        say(out, related.note, "dim")
    if related.changes or related.note:
        out.print()


def finding_json(row: FindingRow) -> dict[str, object]:
    keys = ("finding", "kind", "state", "first_bad", "last_good", "build", "note")
    series = [wording.series_json(one, "ending") for one in row.series]
    return {key: getattr(row, key) or None for key in keys} | {"series": series}


def details_json(details: FindingDetails) -> dict[str, object]:
    culprit = details.bisection and details.bisection.first_bad
    changes = changes_json(details.changes)
    more = {"culprit": culprit or None, "cause": details.cause or None, "what_changed": changes}
    isolation = details.isolation and isolation_wording.as_json(details.isolation)
    return finding_json(details.finding) | more | {"isolation": isolation}


def explanation_json(one: Explanation) -> dict[str, object]:
    keys = ("metric", "dimensions", "reason", "change", "first_step")
    return {
        "case": one.case,
        "regressed": [{key: getattr(row, key) for key in keys} for row in one.verdicts],
        "cause": one.cause or None,
        "profile": one.profile,
        "no_profile": one.no_profile or None,
        "moved": one.moves.moved,
        "steady": one.moves.steady,
        "untold": one.moves.untold,
        "machine": one.machine,
    }


def changes_json(changes: Changes | None) -> dict[str, object] | None:
    if changes is None:
        return None
    differences = [difference._asdict() for difference in changes.differences]
    return {"old": changes.old, "new": changes.new, "differences": differences}
