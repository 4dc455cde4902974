"""Opens the Dagster instance that the command line and the UI share."""

import logging
import os
import shutil
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from filelock import FileLock

from benchmark_assets.catalog.project import Project
from benchmark_assets.status.unjudged import UnderWay
from resources.disk_space import DiskFull, full_disk_explained, is_full
from resources.errors import PacecarError

if TYPE_CHECKING:
    import dagster as dg


def dagster_home(project: Project) -> Path:
    """Return `$DAGSTER_HOME`, or else a folder of the project's state, set up on first use."""
    home = _place(project)
    home.mkdir(parents=True, exist_ok=True)
    if home == project.home / "dagster":
        _copy_once(Path(__file__).with_name("dagster.yaml"), home)
    return home


def _place(project: Project) -> Path:
    return Path(os.environ.get("DAGSTER_HOME") or project.home / "dagster").absolute()


def has_instance(project: Project) -> bool:
    """Say whether Dagster may have runs, without loading it."""
    return _place(project).exists()


def instance_settings(home: Path | None = None) -> dict[str, Any]:
    """Return the settings in `dagster.yaml`, if `home` (by default `$DAGSTER_HOME`) has one."""
    folder = home or os.environ.get("DAGSTER_HOME")
    if not folder or not (path := Path(folder, "dagster.yaml")).exists():
        return {}
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError:  # Its message quotes the file, which may hold a password.
        settings = None
    if not isinstance(settings, dict):
        raise PacecarError(f"{path} is not a YAML mapping. `dagster instance info` shows where.")
    return settings


def dagster_environment(project: Project) -> tuple[Path, dict[str, str]]:
    """Return the folder, with a `workspace.yaml`, and the environment for Dagster's tools.

    The project's folder won't do: Dagster would put it on `sys.path`, where it could hide a module.
    """
    folder = project.home / "workspace"
    folder.mkdir(parents=True, exist_ok=True)
    _copy_once(Path(__file__).with_name("starter") / "workspace.yaml", folder)
    _carry_over_schedules(project)
    return folder, os.environ | {
        "DAGSTER_HOME": str(dagster_home(project)),
        "PACECAR_PROJECT": str(project.folder),
        "PACECAR_HOME": str(project.home),
    }


def _carry_over_schedules(project: Project) -> None:
    """Move renamed schedules' states before a daemon starts, as it would drop old ones."""
    from sensors.schedule_names import renamed_schedules

    renamed = renamed_schedules(suite.spec.trigger for suite in project.catalog.suites.values())
    if renamed and _place(project).exists():
        from benchmark_assets.assets.undocumented import carry_over_schedules

        with open_instance(project) as instance:
            carry_over_schedules(instance, renamed)


def _copy_once(source: Path, folder: Path) -> None:
    if not (folder / source.name).exists():
        draft = folder / f"{source.name}.{os.getpid()}"
        shutil.copyfile(source, draft)
        draft.replace(folder / source.name)


def open_instance(project: Project) -> "dg.DagsterInstance":
    import dagster as dg

    from benchmark_assets.assets.undocumented import NO_COMPUTE_LOGS

    if project.is_temporary:
        return dg.DagsterInstance.ephemeral()
    if is_full(place := _place(project)):
        raise DiskFull(place)
    home = dagster_home(project)
    overrides = {
        # Capturing output would redirect the terminal. Workloads' output is in the event log.
        "compute_logs": NO_COMPUTE_LOGS,
        # Otherwise a full pool makes an in-process run spin, deaf to Ctrl-C.
        "concurrency": {"pools": {"granularity": "run"}},
    }
    # Two processes that create Dagster's SQLite tables at once trip over each other.
    with full_disk_explained(home), FileLock(home / "open.lock"):
        return dg.DagsterInstance.local_temp(str(home), overrides=overrides)


def ask_under_way(project: Project) -> UnderWay:
    """Return a function that tells whether a suite's build is under way.

    It is rarely called, so it loads Dagster only at its first call, and asks it only once.
    """

    @cache
    def builds() -> set[tuple[str, str]]:
        if not has_instance(project):
            return set()
        from benchmark_assets.assets.under_way import builds_under_way
        from benchmark_assets.assets.undocumented import daemon_is_running

        try:
            with open_instance(project) as instance:
                return builds_under_way(instance, daemon_is_running(instance))
        except Exception as error:  # A full disk can cause this. No run is then known of.
            logging.getLogger(__name__).warning("Dagster's runs can't be read: %s", error)
            return set()

    return lambda suite, build: (suite, build) in builds()
