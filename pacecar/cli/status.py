from typing import Annotated

import typer

from pacecar.cli.options import JsonOption
from resources.errors import PacecarError, suggest


def status(
    suite_names: Annotated[
        list[str] | None, typer.Argument(metavar="[SUITE]...", help="By default, all of them.")
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this owner's suites.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what is broken or slow, since when, whose it is, and what is running now.

    Exits 1 on an open finding, 3 on a missing or void night or `unmeasured`, and 2 on a bad file.
    """
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.status.suite_status import status_of
    from pacecar.cli import status_view
    from pacecar.commands.current_runs import activity_of
    from pacecar.commands.removed import defined_suite
    from pacecar.instance import ask_under_way
    from pacecar.services import Services
    from resources.model.records import now
    from resources.warehouse.base import Damaged

    project = Project()
    warehouse, quarantine = Services(project).warehouse, project.quarantine_or_fault()
    asked = (defined_suite(project, typed, warehouse) for typed in suite_names or [])
    named = {suite.name: suite for suite in asked}
    suites = list((named or project.catalog.suites).values())
    if owner is not None:
        owners = [suite.spec.owner for suite in suites if suite.spec.owner]
        suites = [suite for suite in suites if suite.spec.owner.lower() == owner.lower()]
        if not suites:
            raise PacecarError(f"No suite has the owner {owner!r}. {suggest(owner, owners)}")
    faults = [] if named else [str(fault) for fault in project.catalog.faults.values()]
    faults += [quarantine.fault] if quarantine.fault else []

    statuses, is_under_way = [], ask_under_way(project)
    for suite in suites:
        try:
            statuses.append(status_of(suite, project, quarantine, warehouse, now(), is_under_way))
        except Damaged as error:
            faults.append(f"Nothing can be said of {suite.name}: {error}")
    entries = [
        found
        for found in quarantine.reviews((project.catalog.suites | named).values(), warehouse)
        if (not named and owner is None) or any(found.entry.fits_suite(s.name) for s in suites)
    ]
    status_view.show(statuses, entries, faults, activity_of(project), as_json)
    if faults:
        raise typer.Exit(2)
    if any(not finding.is_quarantined for one in statuses for finding in one.findings):
        raise typer.Exit(1)
    raise typer.Exit(3 if any(one.has_gaps for one in statuses) else 0)
