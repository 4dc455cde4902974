"""Asks Dagster's instance which runs are running or queued. It needs no daemon."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from benchmark_assets.catalog.project import Project
from pacecar.instance import has_instance, open_instance

if TYPE_CHECKING:
    import dagster as dg


@dataclass(frozen=True)
class CurrentRun:
    suite: str
    asset: str
    """This is `results`, `comparison` or another of the suite's assets. Of several, it is one."""
    build: str | None
    case: str | None
    state: str
    """This is `running` or `queued`."""
    since: datetime
    run_id: str


@dataclass(frozen=True)
class Activity:
    runs: list[CurrentRun]
    """Those that are running come first, and then the oldest."""
    has_daemon: bool = False
    fault: str = ""
    """This says why the runs can't be read."""


def activity_of(project: Project) -> Activity:
    if not has_instance(project):
        return Activity([])
    from benchmark_assets.assets.undocumented import daemon_is_running

    try:
        with open_instance(project) as instance:
            runs = sorted(_runs(instance), key=lambda run: (run.state != "running", run.since))
            return Activity(runs, daemon_is_running(instance))
    except Exception as error:  # A full disk can cause this, and the findings must still show.
        return Activity([], fault=f"Dagster's runs can't be read: {error}")


def _runs(instance: "dg.DagsterInstance") -> list[CurrentRun]:
    import dagster as dg

    from benchmark_assets.assets import partitions
    from benchmark_assets.assets.run_identity import PROCESS_TAG, tagged_process_is_alive
    from benchmark_assets.assets.under_way import unfinished_runs
    from benchmark_assets.assets.undocumented import PARTITION_TAG, assets_of, timed_runs

    waiting = (dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED)
    statuses = list({run.status for run in unfinished_runs(instance)})
    found = []
    for timed in timed_runs(instance, statuses=statuses) if statuses else []:
        run = timed.run
        if tagged_process_is_alive(run, PROCESS_TAG) is False:
            continue  # It was killed, and no daemon has noticed yet.
        key = run.tags.get(PARTITION_TAG, "")
        build, case = partitions.split_key(key)
        paths = sorted(tuple(one.path) for one in assets_of(run) if len(one.path) == 2)
        found += [
            CurrentRun(
                suite,
                asset,
                build or key or None,
                case if build else None,
                "queued" if run.status in waiting else "running",
                datetime.fromtimestamp(timed.start_s, UTC) if timed.start_s else timed.created_at,
                run.run_id,
            )
            for suite, asset in {path[0]: path[1] for path in reversed(paths)}.items()
        ]
    return found
