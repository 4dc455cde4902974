from typing import Annotated

import typer

from pacecar.cli.options import CaseOption, JsonOption, SuiteArgument


def explain(
    suite_name: SuiteArgument,
    build: Annotated[
        str | None, typer.Option(metavar="KEY", help="By default the newest judged build.")
    ] = None,
    case: CaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show all that is known of why a build regressed. It runs nothing and stores nothing."""
    from benchmark_assets.builds.corrections import voided
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.explain.explanation import Explainer
    from benchmark_assets.findings.related import changes_from_stable, related_findings
    from pacecar.cli import explain_view
    from pacecar.commands.chosen_build import judged_build
    from pacecar.commands.removed import defined_suite
    from pacecar.services import Services

    project = Project()
    warehouse = Services(project).warehouse
    suite = defined_suite(project, suite_name, warehouse)
    chosen = [one.name for one in suite.select(case or [])]
    pinned, verdicts = judged_build(suite, build, warehouse, or_void=True)
    verdicts = [row for row in verdicts if row.case_name in chosen]
    explainer = Explainer(suite, pinned, verdicts, warehouse)
    measured = {row.case_name for row in verdicts if row.attempt}
    names = [*explainer.regressed] or [name for name in chosen if name in measured]
    shown = explain_view.Explained(
        pinned,
        verdicts,
        explainer.cases(names),
        related_findings(suite, pinned, verdicts, warehouse).findings,
        changes_from_stable(pinned, warehouse),
        voided(suite.name, warehouse).get(pinned.build),
    )
    explain_view.show(shown, as_json)
