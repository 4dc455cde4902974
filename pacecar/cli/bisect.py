import re
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from pacecar.cli.options import CaseOption, JsonOption, SuiteArgument, VerboseOption
from resources.errors import PacecarError, Unavailable

if TYPE_CHECKING:
    from resources.model.bisection_rows import BisectionRow

_END = "A tag, a git ref, a date, a build key, a version or PACKAGE==VERSION."
_JSON_KEYS = {
    *("first_bad", "last_good", "trials", "state", "reason", "remaining"),
    *("metric", "dimensions", "change"),
}


def bisect(
    suite_name: SuiteArgument,
    good: Annotated[str | None, typer.Option(metavar="REF", help=f"A good build. {_END}")] = None,
    bad: Annotated[str | None, typer.Option(metavar="REF", help="A later, bad build.")] = None,
    builds: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C",
            help="The builds to search, oldest first: versions, or anything that --nightly takes.",
        ),
    ] = None,
    case: CaseOption = None,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the build that caused a regression or a breakage.

    Exits 0 if it names the culprit, 3 if it can't, and 2 on bad input.
    """
    from benchmark_assets.bisection.bisector import Bisector
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.findings.attribution import finding_explained
    from pacecar.cli.hang_up import cancel_on_hang_up
    from pacecar.cli.live_progress import LiveProgress
    from pacecar.services import Services

    project = Project()
    suite = project.suite(suite_name)
    suite.require_site()
    suite.require_programs()
    cases = suite.select(case or [])
    services = Services(project)
    finding_of = partial(finding_explained, warehouse=services.warehouse, as_it_ends=True)
    bisector = Bisector(suite, services.warehouse, services.registry, finding_of)
    if builds is not None:
        suspects = bisector.suspect_finder.listed(_listed(builds, good, bad))
    elif good and bad:
        suspects = bisector.suspect_finder.between(good.strip(), bad.strip())
    else:
        raise PacecarError("Give both --good and --bad, or list the builds with --builds A,B,C.")

    from pacecar.commands.search import run_steps  # Imports Dagster, so check the input first.

    cancel_on_hang_up()
    with LiveProgress(cases, 2, verbose) as progress:
        row = bisector.start(suspects, [chosen.name for chosen in cases])
        row = run_steps(project, bisector, row, progress)
    _show(row, as_json)
    raise typer.Exit(0 if row.state == "found" else Unavailable.exit_code)


def _listed(builds: str, good: str | None, bad: str | None) -> list[str]:
    """Return the builds from `good` to `bad`, which are by default the first and the last."""
    refs = [ref.strip() for ref in re.split(r"[,\n]", builds) if ref.strip()]
    for flag, ref in (("good", good), ("bad", bad)):
        if ref and ref not in refs:
            raise PacecarError(f"--{flag} {ref} is not among --builds. Add it, or drop --{flag}.")
    if good and bad and refs.index(good) >= refs.index(bad):
        raise PacecarError(f"--good {good} must come before --bad {bad} in --builds.")
    return refs[refs.index(good) if good else 0 : refs.index(bad) + 1 if bad else None]


def _show(row: "BisectionRow", as_json: bool) -> None:
    from benchmark_assets.bisection.wording import headline, subject
    from pacecar.cli.output import console, print_json
    from resources.text import counted, printable

    changes = row.what_changed.splitlines()
    if as_json:
        facts = {key: None if value == "" else value for key, value in row if key in _JSON_KEYS}
        merge = row.merges[0].merge.ref if row.merges else None
        print_json(facts | {"case": row.case_name or None, "what_changed": changes, "merge": merge})
        return
    lines = [f"Followed: {subject(row)}"] if row.case_name else []
    lines += ["What changed:", *(f"  {change}" for change in changes)] if changes else []
    faults = {suspect.ref: " ".join(suspect.fault.split()) for suspect in row.suspects}
    lines += [f"Stepped over {ref}: {fault}" for ref, fault in faults.items() if fault]
    lines.append(f"It took {counted(row.trials, 'trial')} in {counted(len(row.steps), 'step')}.")
    out = console()
    out.print(printable(headline(row)), style="bold", soft_wrap=True)
    for line in lines:
        out.print(printable(line), soft_wrap=True)
