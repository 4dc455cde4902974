"""Pacecar tells whether tonight's build is slower than stable, and how sure that is.

Each function takes a project's folder, and by default uses the one that the command line would.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

# Dagster, and `python script.py`, put the user's folder first on the path, where a `resources.py`
# of theirs would hide our package. Once these empty packages are loaded, nothing can.
sys.path.insert(0, str(Path(__file__).parents[1]))
try:
    import benchmark_assets  # noqa: F401
    import sensors  # noqa: F401
    from resources.errors import PacecarError
finally:
    del sys.path[0]

if TYPE_CHECKING:
    import dagster as dg
    import pandas as pd

    from resources.warehouse.base import Warehouse

__all__ = ["PacecarError", "findings", "load_definitions", "query", "results", "verdicts"]


def load_definitions(folder: Path | str | None = None) -> "dg.Definitions":
    """Return the project's assets, checks, sensors and resources, without using the network."""
    from benchmark_assets.catalog.project import Project
    from pacecar.across_pods import refuse_if_unfit
    from pacecar.assembly import assemble

    project = Project(folder)
    refuse_if_unfit(project)
    return assemble(project, project.catalog.ready())


def query(sql: str, folder: Path | str | None = None) -> "pd.DataFrame":
    """Run one SELECT statement on the warehouse, and return its result."""
    frame: pd.DataFrame = _warehouse(folder).query(sql).to_pandas()
    return frame


def results(suite: str, folder: Path | str | None = None) -> "pd.DataFrame":
    """Return a row for each value of each of a suite's current trials, oldest build first."""
    return _select("results", suite, "built_at, case_name, round, channel, metric", folder)


def verdicts(suite: str, folder: Path | str | None = None) -> "pd.DataFrame":
    """Return a suite's current verdicts, oldest build first."""
    return _select("current_verdicts", suite, "built_at, case_name, metric", folder)


def findings(suite: str, folder: Path | str | None = None) -> "pd.DataFrame":
    """Return the latest state of each of a suite's findings, open ones first."""
    from benchmark_assets.catalog.project import Project
    from benchmark_assets.findings.removal import findings_of
    from resources.model.finding_rows import FindingRow
    from resources.model.records import now
    from resources.warehouse.arrow import to_arrow

    rows = findings_of(_checked(suite), Project(folder), _warehouse(folder), now())
    if not rows:
        Project(folder).suite(suite)
    frame: pd.DataFrame = to_arrow(FindingRow, rows).to_pandas()
    return frame


def _select(view: str, suite: str, order: str, folder: Path | str | None) -> "pd.DataFrame":
    from benchmark_assets.builds.corrections import voided
    from benchmark_assets.catalog.project import Project

    project = Project(folder)
    former = project.former_names().get(_checked(suite))
    names = [suite, *former.suites] if former else [suite]
    stored = " UNION ALL ".join(f"SELECT * FROM {view} WHERE suite = '{name}'" for name in names)
    frame = query(f"{stored} ORDER BY {order}", folder)
    if frame.empty:
        project.suite(suite)  # A misspelt name must not look like a suite without data.
    if former is None:
        return frame
    # The views hide a void build only under the name that the suite had when it was made void.
    frame = frame[~frame["build"].isin(list(voided(suite, _warehouse(folder))))]
    # Of a build that was measured under two of the suite's names, the later name's rows hold.
    place = frame["suite"].map(names.index)
    frame = frame[place == place.groupby(frame["build"]).transform("min")]
    frame = frame.assign(suite=suite, case_name=frame["case_name"].replace(dict(former.cases)))
    return frame.sort_values(order.split(", "), ignore_index=True)


def _checked(suite: str) -> str:
    from benchmark_assets.catalog.suite_spec import check_suite_name

    try:
        check_suite_name(suite)
    except ValueError as error:
        raise PacecarError(str(error)) from None
    return suite


def _warehouse(folder: Path | str | None) -> "Warehouse":
    from benchmark_assets.catalog.project import Project
    from pacecar.services import Services

    return Services(Project(folder)).warehouse
