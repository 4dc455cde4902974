"""Defines the `pacecar` command, and turns errors into exit codes."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from pacecar.cli import (
    accept,
    backfill,
    bisect,
    changes,
    compact,
    compare,
    doctor,
    explain,
    imports,
    init,
    isolate,
    plan,
    profile,
    quarantine,
    query,
    read,
    rejudge,
    report,
    retire,
    run,
    schema,
    status,
    sweep,
    try_command,
    ui,
    void,
)
from resources.errors import PacecarError

app = typer.Typer(
    help="Is tonight's build slower than stable, and how sure are we?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, secrets included.
    context_settings={"help_option_names": ["-h", "--help"]},
)
_BY_JOB: dict[str, dict[str, Callable[..., None]]] = {
    "Measure": {
        "try": try_command.try_command,
        "run": run.run,
        "plan": plan.plan,
        "backfill": backfill.backfill,
        "bisect": bisect.bisect,
    },
    "See results": {
        "status": status.status,
        "report": report.report,
        "ui": ui.ui,
        "compare": compare.compare,
        "changes": changes.changes,
        "query": query.query,
    },
    "Find out why": {
        "explain": explain.explain,
        "isolate": isolate.isolate,
        "profile": profile.profile,
    },
    "Act on a finding": {"accept": accept.accept, "quarantine": quarantine.quarantine},
    "Correct the record": {"void": void.void, "rejudge": rejudge.rejudge},
    "Set up": {
        "init": init.init,
        "read": read.read,
        "doctor": doctor.doctor,
        "schema": schema.schema,
        "import": imports.import_history,
    },
    "Clean up": {"sweep": sweep.sweep, "retire": retire.retire, "compact": compact.compact},
}
for job, commands in _BY_JOB.items():
    for name, command in commands.items():
        # The flags of the command that `try` runs are that command's own, even without `--`.
        settings = {"allow_interspersed_args": name != "try"}
        app.command(name, rich_help_panel=job, context_settings=settings)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pacecar {version('pacecar')}")
        raise typer.Exit


@app.callback()
def options(
    project: Annotated[
        Path | None,
        typer.Option(help="The project's folder. By default, the nearest with a pacecar.yaml."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    if project:
        os.environ["PACECAR_PROJECT"] = str(project.absolute())


def main() -> None:
    try:
        app()
    except PacecarError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}.", file=sys.stderr)
        sys.exit(2)


def entry_point() -> None:
    """Run the command, and exit 2 on a crash. Python's own 1 would pass for a regression."""
    # Imports make a great many objects that stay, which the default of 700 scans again and again.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results hold signs that few locales can encode.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        main()
    except Exception:
        traceback.print_exc()
        sys.exit(2)
