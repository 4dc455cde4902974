"""Shows why a build regressed in the terminal, and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console

from benchmark_assets.builds.differences import Changes
from benchmark_assets.explain.explanation import Explanation
from benchmark_assets.findings.related import FindingDetails, RelatedFindings
from benchmark_assets.verdicts import wording
from pacecar.cli.finding_view import changes_json, details_json, explanation_json, show_findings
from pacecar.cli.output import console, print_json, say
from pacecar.cli.profile_view import print_profile_comparison
from resources.model.correction_rows import Correction
from resources.model.records import Judgement, PinnedBuild
from resources.text import counted, first_few

_MOST_LINES = 15


@dataclass(frozen=True)
class Explained:
    build: PinnedBuild
    verdicts: Sequence[Judgement]
    cases: Sequence[Explanation]
    findings: list[FindingDetails]
    changes: Changes | None
    void: Correction | None = None
    """This correction made the build void."""


def show(shown: Explained, as_json: bool) -> None:
    tally = wording.tally(shown.verdicts) or "no verdict on these cases"
    if as_json:
        print_json(
            {
                "build": shown.build.build,
                "summary": tally,
                "void": shown.void and {"by": shown.void.by, "reason": shown.void.reason},
                "cases": [*map(explanation_json, shown.cases)],
                "findings": [*map(details_json, shown.findings)],
                "what_changed": changes_json(shown.changes),
            }
        )
        return
    out = console()
    say(out, f"{shown.build.suite} {shown.build.build}: {tally}", "bold")
    if given := shown.void:
        note = f"{given.build} is void, by {given.by} ({given.reason}), so none of this counts."
        say(out, note, "yellow")
    for one in shown.cases:
        out.print()
        _show_case(one, out)
    out.print()
    is_stated = any(details.changes == shown.changes for details in shown.findings)
    show_findings(RelatedFindings(shown.findings, None if is_stated else shown.changes), out)


def _show_case(one: Explanation, out: Console) -> None:
    say(out, one.case + ("" if one.verdicts else ": nothing regressed"), "bold")
    regressed = [
        f"{wording.series_name(row.metric, row.dimensions)} {wording.percent(row.change)}".rstrip()
        + (f": {row.reason}" if row.reason else "")
        for row in one.verdicts
    ]
    _say_list(out, "Regressed:", regressed)
    if one.profile:
        say(out, "Where the time went:")
        print_profile_comparison(one.profile, {row.metric for row in one.verdicts})
    elif one.no_profile:
        say(out, f"No profile: {one.no_profile.rstrip('.')}.")
    _say_list(out, "Also moved:", [*map(str, one.moves.moved)])
    if one.moves.steady:
        say(out, f"Within noise: {counted(one.moves.steady, 'other metric')}.")
    if one.moves.untold:
        say(out, f"Too few values to tell: {counted(one.moves.untold, 'other metric')}.")
    _say_list(out, "Machine:", one.machine)


def _say_list(out: Console, heading: str, lines: Sequence[str]) -> None:
    for line in (
        [heading, *(f"  {line}" for line in first_few(lines, _MOST_LINES))] if lines else ()
    ):
        say(out, line)
