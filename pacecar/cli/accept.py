import getpass
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from pacecar.cli.options import CaseOption, JsonOption, SuiteArgument
from resources.errors import PacecarError
from resources.text import printable, storable


def accept(
    suite_name: SuiteArgument,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the new level is fine.")],
    finding: Annotated[
        str | None,
        typer.Argument(metavar="[FINDING]", help="Its id. By default the only open one."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who says so. By default your git or login name."),
    ] = None,
    case: CaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept a regression, so that later builds are judged from its level."""
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.findings import accepting, wording
    from benchmark_assets.findings.ledger import current_findings
    from benchmark_assets.verdicts.wording import percent
    from pacecar.cli.finding_view import finding_json
    from pacecar.cli.output import console, print_json, table
    from pacecar.commands.removed import defined_suite
    from pacecar.services import Services

    project = Project()
    reason, by = _one_line(reason, "--reason"), _one_line(by or _user(project.folder), "--by")
    warehouse, globs = Services(project).warehouse, case or []
    suite = defined_suite(project, suite_name, warehouse)
    chosen = accepting.choose(suite.name, current_findings(suite.name, warehouse), finding, globs)
    after, levels = accepting.accept(chosen, globs, by, reason, warehouse)
    if as_json:
        accepted = [wording.series_json(level, "stable", "nightly") for level in levels]
        print_json({**finding_json(after), "by": by, "reason": reason, "accepted": accepted})
        return
    out = console()
    out.print(
        table(("Series", "Accepted"), ((wording.name_of(s), percent(s.change)) for s in levels))
    )
    out.print(printable(f"\nFinding {wording.headline(after)}"), soft_wrap=True)
    out.print(
        f"From {after.first_bad} on, the accepted series are judged from that level or curve."
    )


def _one_line(text: str, flag: str) -> str:
    if not text.strip():
        raise PacecarError(f"{flag} is empty. An acceptance records who gave it, and why.")
    return storable(" ".join(text.split()))


def _user(folder: Path) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "config", "user.name"]
        found = subprocess.run(command, cwd=folder, capture_output=True, timeout=10, check=True)
        if name := found.stdout.decode(errors="replace").strip():
            return name
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return ""
