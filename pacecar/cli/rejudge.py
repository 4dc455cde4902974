from typing import Annotated

import typer

from pacecar.cli.options import (
    ByOption,
    JsonOption,
    JunitOption,
    MarkdownOption,
    StrictOption,
    SuiteArgument,
)
from pacecar.cli.signature import author, reason_given


def rejudge(
    suite_name: SuiteArgument,
    build: Annotated[
        str | None, typer.Option(metavar="KEY", help="By default the newest judged night.")
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")] = None,
    by: ByOption = None,
    strict: StrictOption = False,
    markdown: MarkdownOption = None,
    junit: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Judge a build's stored trials, and later builds', under today's thresholds. It runs nothing.

    Exits as `run` does, by the verdicts of that build.
    """
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.comparison.build_verdicts import stored_comparison
    from benchmark_assets.cost.totals import Totals
    from benchmark_assets.findings.related import related_findings
    from pacecar.cli import verdict_view
    from pacecar.cli.correction_view import show_later
    from pacecar.cli.output import console
    from pacecar.commands.chosen_build import judged_build
    from pacecar.commands.correcting import Corrector
    from pacecar.commands.judged import Judged
    from pacecar.commands.removed import defined_suite
    from pacecar.exports.files import VerdictFiles
    from pacecar.services import Services

    project, files = Project(), VerdictFiles(markdown, junit)
    reason, by = reason_given(reason, is_required=False), author(by, project.folder)
    warehouse, quarantine = Services(project).warehouse, project.quarantine()
    suite = defined_suite(project, suite_name, warehouse)
    done = Corrector(project, suite, warehouse, by, reason).rejudge(build)
    pinned, verdicts = judged_build(suite, done.correction.build, warehouse)
    attempts = {row.attempt for row in verdicts if row.case_name in suite.cases}
    comparison = stored_comparison(suite, pinned.build, attempts, warehouse)
    related = related_findings(suite, pinned, comparison.verdicts, warehouse)
    nothing = Totals(0, [], {})
    judged = Judged(suite.name, pinned.build, comparison, related, nothing, quarantine, strict)
    verdict_view.deliver(judged, files, as_json)
    show_later(done, console(stderr=as_json))
    raise typer.Exit(judged.exit_code)
