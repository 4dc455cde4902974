from typing import TYPE_CHECKING, Annotated

import typer

from pacecar.cli.options import CaseOption, JsonOption, SuiteArgument, VerboseOption
from resources.errors import Unavailable

if TYPE_CHECKING:
    from benchmark_assets.cost.forecast import Forecast
    from resources.model.isolation_rows import IsolationRow


def isolate(
    suite_name: SuiteArgument,
    build: Annotated[
        str | None, typer.Option(metavar="KEY", help="By default the newest judged build.")
    ] = None,
    case: CaseOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the differences and the cost, and run nothing.")
    ] = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the packages, variables, flags or revisions that carry a regression or a breakage.

    Exits 0 if it names the cause, 3 if it can't, and 2 on bad input.
    """
    from benchmark_assets.bisection.evidence import worst
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.findings.isolating import question_about
    from benchmark_assets.isolation.cost import cost_of, trial_bounds
    from benchmark_assets.isolation.isolator import Isolator
    from pacecar.cli.hang_up import cancel_on_hang_up
    from pacecar.cli.live_progress import LiveProgress
    from pacecar.commands.chosen_build import judged_build
    from pacecar.services import Services

    project = Project()
    suite = project.suite(suite_name)
    suite.require_site()
    suite.require_programs()
    names = [one.name for one in suite.select(case or [])]
    services = Services(project)
    pinned, verdicts = judged_build(suite, build, services.warehouse)
    verdicts = [row for row in verdicts if row.case_name in names]
    # With one channel, a failure is that channel's own.
    alone = [row for row in verdicts if row.verdict == "failing" and len(pinned.pins) == 1]
    if not (verdict := next(iter(alone), None) or worst(verdicts, or_doubtful=True)):
        reason = f"nothing in {pinned.build} is regressed or broken"
        if any(row.verdict == "failing" for row in verdicts):
            reason = f"stable fails in {pinned.build} too, so there is no good build to start from"
        _show_nothing(reason, as_json)
        raise typer.Exit(Unavailable.exit_code)
    question = question_about(suite, pinned, verdict, services.warehouse, is_manual=True)
    isolator = Isolator(suite, project.site.targets, services.warehouse, services.registry)
    if dry_run:
        row = isolator.prepared(*question)
        cost = cost_of(suite, row, project.site.targets, services.warehouse)
        _show_plan(row, trial_bounds(suite, row), cost, as_json)
        return

    from pacecar.commands.search import run_steps  # Imports Dagster, so check the input first.

    cancel_on_hang_up()
    with LiveProgress([suite.cases[verdict.case_name]], 2, verbose) as progress:
        row = isolator.start(*question)
        if row.state != "running" and row.noted_at < question.row.noted_at:
            progress.note(f"This answer was stored on {row.noted_at:%Y-%m-%d}, and nothing runs.")
        row = run_steps(project, isolator, row, progress)
    _show(row, as_json)
    raise typer.Exit(0 if row.state == "found" and not row.is_cut_short else Unavailable.exit_code)


def _show_nothing(reason: str, as_json: bool) -> None:
    from pacecar.cli.output import console, print_json, say

    if as_json:
        print_json({"causes": [], "trials": 0, "state": "failed", "reason": reason})
    else:
        say(console(), f"There is nothing to isolate: {reason}. Name another build with --build.")


def _show_plan(
    row: "IsolationRow", trials: tuple[int, int], cost: "Forecast", as_json: bool
) -> None:
    from benchmark_assets.isolation.wording import describe_ingredient, subject
    from pacecar.cli.output import console, print_json, say

    if as_json:
        print_json(
            {
                "good": row.good,
                "bad": row.bad,
                "differences": [unit.ingredients for unit in row.units],
                "outside": row.outside,
                "trials": dict(zip(("least", "most"), trials, strict=True)),
                "cost": cost.as_json(),
            }
        )
        return
    out = console()
    say(out, f"It would follow {subject(row)}, and mix these:", "bold")
    for unit in row.units:
        say(out, f"  {', with '.join(map(describe_ingredient, unit.ingredients))}")
    for line in ["It could not mix:", *(f"  {one}" for one in row.outside)] if row.outside else ():
        say(out, line)
    for line in (f"Trials: {trials[0]} to {trials[1]}.", *cost.as_lines()):
        say(out, line)


def _show(row: "IsolationRow", as_json: bool) -> None:
    from benchmark_assets.isolation.wording import as_json as isolation_json
    from benchmark_assets.isolation.wording import facts, headline
    from pacecar.cli.output import console, print_json, say
    from resources.text import counted

    if as_json:
        print_json(isolation_json(row))
        return
    out = console()
    say(out, headline(row), "bold")
    for label, lines in facts(row).items():
        say(out, f"{label}:")
        for line in lines:
            say(out, f"  {line}")
    say(out, f"It took {counted(row.trials, 'trial')} in {counted(len(row.steps), 'step')}.")
    if row.is_cut_short:
        say(out, "The same command goes on from here.")
