from typing import Annotated

import typer

from pacecar.cli.options import ByOption, JsonOption, SuiteArgument
from pacecar.cli.signature import author, reason_given


def void(
    suite_name: SuiteArgument,
    build: Annotated[str, typer.Argument(metavar="BUILD", help="The build's key.")],
    reason: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Why it can't be trusted. Required, except with --undo."),
    ] = None,
    by: ByOption = None,
    undo: Annotated[bool, typer.Option("--undo", help="Make a void build count again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Take a bad night out of verdicts, noise, history and findings. Its rows stay."""
    from benchmark_assets.builds.corrections import standing_acceptances
    from benchmark_assets.catalog.project import Project
    from pacecar.cli.correction_view import corrected_json, show_effects
    from pacecar.cli.output import console, print_json, say
    from pacecar.commands.correcting import Corrector
    from pacecar.commands.removed import defined_suite
    from pacecar.services import Services

    project = Project()
    reason, by = reason_given(reason, is_required=not undo), author(by, project.folder)
    warehouse = Services(project).warehouse
    suite = defined_suite(project, suite_name, warehouse)
    corrector = Corrector(project, suite, warehouse, by, reason)
    done = corrector.unvoid(build) if undo else corrector.void(build)
    given, out = done.correction, console(stderr=as_json)
    if as_json:
        print_json({"suite": suite.name, "build": given.build, **corrected_json(done)})
    else:
        state = "counts again" if undo else "is void"
        why = f": {given.reason}" if given.reason else "."
        say(out, f"{suite.name} {given.build} {state}, by {given.by}{why}")
        show_effects(done, out)
    standing = [] if undo else standing_acceptances(suite.name, warehouse)
    for finding in sorted({r.finding for r in standing if given.build in (r.build, r.curve_build)}):
        warning = (
            f"The acceptance of {finding} still holds, though its level may come from this build. "
            f"`pacecar accept {suite.name} {finding} --undo` takes it back."
        )
        say(out, warning, "yellow")
