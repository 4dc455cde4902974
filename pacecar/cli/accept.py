from typing import Annotated

import typer

from pacecar.cli.options import ByOption, CaseOption, JsonOption, SuiteArgument
from pacecar.cli.signature import author, reason_given
from resources.text import printable


def accept(
    suite_name: SuiteArgument,
    reason: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Why the level is fine. Required, except with --undo."),
    ] = None,
    finding: Annotated[
        str | None,
        typer.Argument(metavar="[FINDING]", help="Its id. By default the only one that fits."),
    ] = None,
    by: ByOption = None,
    case: CaseOption = None,
    undo: Annotated[bool, typer.Option("--undo", help="Reopen an accepted regression.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Accept a regression, so that later builds are judged from its level."""
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.findings import accepting, wording
    from benchmark_assets.findings.ledger import current_findings
    from benchmark_assets.verdicts.wording import percent
    from pacecar.cli.correction_view import corrected_json, show_effects
    from pacecar.cli.finding_view import finding_json
    from pacecar.cli.output import console, print_json, say, table
    from pacecar.commands.correcting import Corrector
    from pacecar.commands.removed import defined_suite
    from pacecar.services import Services

    project = Project()
    reason, by = reason_given(reason, is_required=not undo), author(by, project.folder)
    warehouse, globs = Services(project).warehouse, case or []
    suite = defined_suite(project, suite_name, warehouse)
    out = console()
    if undo:
        done = Corrector(project, suite, warehouse, by, reason).unaccept(finding, globs)
        findings = {row.finding: row for row in current_findings(suite.name, warehouse)}
        given = done.correction
        if as_json:
            print_json(finding_json(findings[given.finding]) | corrected_json(done))
        else:
            say(out, f"The acceptance of {given.finding} is undone, by {given.by}.")
            show_effects(done, out)
        return
    chosen = accepting.choose(suite.name, current_findings(suite.name, warehouse), finding, globs)
    after, levels = accepting.accept(chosen, globs, by, reason, warehouse)
    if as_json:
        accepted = [wording.series_json(level, "stable", "nightly") for level in levels]
        print_json({**finding_json(after), "by": by, "reason": reason, "accepted": accepted})
        return
    out.print(
        table(("Series", "Accepted"), ((wording.name_of(s), percent(s.change)) for s in levels))
    )
    out.print(printable(f"\nFinding {wording.headline(after)}"), soft_wrap=True)
    out.print(
        f"From {after.first_bad} on, the accepted series are judged from that level or curve."
    )
