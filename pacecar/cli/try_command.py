import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pacecar.cli.options import (
    AgainstOption,
    JsonOption,
    JunitOption,
    MarkdownOption,
    RoundsOption,
    StrictOption,
    VerboseOption,
)
from resources.errors import PacecarError, suggest

if TYPE_CHECKING:
    from benchmark_assets.catalog.project import Project

_REF = "A pip requirement, a version, a git ref, NAME=value, or with --target an image."


def try_command(
    command: Annotated[
        list[str],
        typer.Argument(metavar="COMMAND", help="The benchmark, after `--`. A shell runs one word."),
    ],
    stable: Annotated[
        list[str] | None,
        typer.Option(metavar="REF", help=f"The old build. {_REF} Can be repeated."),
    ] = None,
    nightly: Annotated[
        list[str] | None, typer.Option(metavar="REF", help="The new build, in the same way.")
    ] = None,
    against: AgainstOption = None,
    extras: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="PACKAGE", help="Install this beside the builds' packages."),
    ] = None,
    setup: Annotated[
        str, typer.Option(metavar="SCRIPT", help="Run this once for each build, untimed.")
    ] = "",
    read: Annotated[str, typer.Option(metavar="FORMAT", help="The results' format.")] = "auto",
    metric: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME:lower|higher|same", help="Judge this, not the format's main metrics."
        ),
    ] = None,
    threshold: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="The smallest change that matters: 3%.")
    ] = None,
    target: Annotated[
        str, typer.Option(metavar="NAME", help="Run on this target of pacecar.yaml.")
    ] = "local",
    save: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also write the suite to suites/NAME.yaml.")
    ] = None,
    rounds: RoundsOption = None,
    strict: StrictOption = False,
    verbose: VerboseOption = False,
    markdown: MarkdownOption = None,
    junit: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare two builds of any command, with no suite file and no project.

    It judges what the command writes to $PACECAR_OUTPUT or prints, or else its wall time.

    The exit codes are those of `run`.
    """
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.catalog.site import Site
    from pacecar.cli.measure import Display, Selection, measure_and_show
    from pacecar.commands.ad_hoc.project import temporary_project
    from pacecar.commands.ad_hoc.suite import AdHocSuite
    from pacecar.exports.files import VerdictFiles

    display = Display(VerdictFiles(markdown, junit), strict, verbose, as_json)
    own = Project()
    site = Site() if target == "local" else own.site
    if target not in site.targets:
        raise PacecarError(
            f"pacecar.yaml has no target {target!r}. {suggest(target, site.targets)}"
        )
    if against and (stable or nightly):
        raise PacecarError("--against names both builds. Drop --stable and --nightly.")
    saved_as = _place_to_save(own, save) if save is not None else None
    ad_hoc = AdHocSuite(
        command,
        Path.cwd(),
        {"stable": stable or [], "nightly": nightly or []},
        against,
        extras or [],
        target,
        site.targets[target],
        read,
        metric or [],
        setup,
        threshold,
        rounds,
    )
    project, suite = temporary_project(ad_hoc.text(), None if target == "local" else own)
    code = measure_and_show(project, suite, Selection(is_test=True, against=against), display)
    if saved_as:  # Any sooner, and the new file would be part of a snapshot of the working tree.
        saved_as.parent.mkdir(exist_ok=True)
        saved_as.write_text(ad_hoc.text(beside=saved_as.parent), encoding="utf-8")
        again = shlex.join(
            ["pacecar", "run", saved_as.stem, *["--against", against or ""] * bool(against)]
        )
        print(f"Wrote {saved_as}. `{again}` repeats this comparison.", file=sys.stderr)
    raise typer.Exit(code)


def _place_to_save(project: "Project", name: str) -> Path:
    from benchmark_assets.catalog.suite_spec import check_suite_name

    try:
        path = project.suites_folder / f"{check_suite_name(name)}.yaml"
    except ValueError as error:
        raise PacecarError(f"--save: {error}") from None
    if path.exists():
        raise PacecarError(f"--save: {path} exists. Choose another name, or remove it.")
    return path
