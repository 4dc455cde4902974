"""Retires old partitions and artifacts. The warehouse is only read."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import dagster as dg
from pydantic import BaseModel

from benchmark_assets.assets import partitions
from benchmark_assets.assets.under_way import unfinished_runs
from benchmark_assets.assets.undocumented import assets_being_backfilled, find_runs, is_preview
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.retention_spec import Retention
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.status.retention import Overdue, overdue
from resources.errors import PacecarError
from resources.model.profile_rows import ProfiledTrial
from resources.model.records import PinnedBuild, Trial, fingerprint, now
from resources.storage.artifacts import Artifacts
from resources.storage.retired_artifacts import retire_files, retired_builds
from resources.warehouse.base import Warehouse
from sensors.parallel import by_group, dealt
from sensors.previews import preview_result

_ROUND_EVERY = timedelta(hours=6)
_SUITES_PER_TICK = 10
_WORKERS = 4
_BUILDS_PER_TURN = 50
_WORK_BUDGET_S = 25.0
_BUSY_AFTER_RUN = timedelta(minutes=10)
"""For this long after a run, its retry, the next case or the comparison may be about to start."""


def retired_partitions(instance: dg.DagsterInstance, suite: str) -> set[str]:
    """Return the keys that no sensor may register or launch again, though a person may."""
    return set(instance.get_dynamic_partitions(_retired_name(suite)))


def _retired_name(suite: str) -> str:
    """Return the name of the partition set that holds a suite's retired keys.

    No asset uses it. It lasts just as long as the partitions would have.
    """
    return f"{suite}_retired"


@dataclass(frozen=True)
class Retirer:
    rules: Retention
    instance: dg.DagsterInstance
    warehouse: Warehouse
    artifacts: Artifacts

    def suites(self, defined: Iterable[str]) -> list[str]:
        """Return the names of all suites, including those removed from the project."""
        stored = self.warehouse.scan(PinnedBuild, ["suite"])["suite"].unique().to_pylist()
        return sorted({*defined, *stored})

    def plan(self, suite: str, moment: datetime) -> list[Overdue]:
        registered = set(self.instance.get_dynamic_partitions(partitions.builds_name(suite)))
        has_rule = self.rules.artifacts or self.rules.tests
        marks = retired_builds(self.artifacts, suite) if has_rule else {}
        found = overdue(suite, self.rules, self.warehouse, registered, marks, moment)
        if found and self._is_backfilling(suite):
            return [replace(one, kept_for="a backfill is under way") for one in found]
        busy = dict(self._busy(suite, moment)) if found else {}
        return [replace(one, kept_for=busy.get(one.build, one.kept_for)) for one in found]

    def retire(
        self, suite: str, due: Sequence[Overdue], moment: datetime, deadline_s: float = math.inf
    ) -> tuple[list[Overdue], list[str]]:
        """Retire builds. Return those done and the faults; the rest ran out of time."""
        # Partitions go while the plan is fresh. They are noted first, or a tag would pass for new.
        if keys := [one.build for one in due if one.partition]:
            self.instance.add_dynamic_partitions(_retired_name(suite), keys)
        for key in keys:
            self.instance.delete_dynamic_partition(partitions.builds_name(suite), key)
        done, faults = [], []
        for one in due:
            try:
                if not one.artifacts or self._retire_files(suite, one.build, moment, deadline_s):
                    done.append(one)
            except (PacecarError, OSError) as error:
                faults.append(f"{suite} {one.build}: {error}")
        return done, faults

    def _retire_files(self, suite: str, build: str, moment: datetime, deadline_s: float) -> bool:
        if time.monotonic() > deadline_s:
            return False
        names = ["case_name", "id", "ended_at"]
        trials = [
            (row["case_name"], row["id"])
            for table in (Trial, ProfiledTrial)
            for row in self.warehouse.scan(table, names, suite=suite, build=build).to_pylist()
            if row["ended_at"] <= moment
        ]
        return retire_files(self.artifacts, suite, build, trials, moment, deadline_s)

    def _busy(self, suite: str, moment: datetime) -> Iterator[tuple[str, str]]:
        recent = find_runs(self.instance, updated_after=moment - _BUSY_AFTER_RUN)
        for run in (*recent, *unfinished_runs(self.instance)):
            why = "it has just been run" if run.is_finished else "a run is queued or running"
            for asset in (partitions.RESULTS, partitions.COMPARISON):
                yield from ((b, why) for s, b in partitions.builds_in(run, asset) if s == suite)

    def _is_backfilling(self, suite: str) -> bool:
        """Return whether the suite has a backfill going. Its later partitions have no runs yet."""
        return any(key.path[0] == suite for key in assets_being_backfilled(self.instance))


class Cursor(BaseModel):
    rules: str = ""
    began_at: datetime | None = None
    waiting: list[str] = []
    """This round has yet to finish these suites."""


def build_retention_sensor(project: Project, suites: Sequence[Suite]) -> dg.SensorDefinition:
    rules = project.site.retention

    @dg.sensor(
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Retires old builds' partitions and artifacts. Their results stay.",
    )
    def retire_old_builds(
        context: dg.SensorEvaluationContext,
        warehouse: dg.ResourceParam[Warehouse],
        artifacts: dg.ResourceParam[Artifacts],
    ) -> dg.SensorResult:
        from resources.warehouse.renaming import as_stored

        cursor, moment = Cursor.model_validate_json(context.cursor or "{}"), now()
        # Files and partitions keep the names that they were made under.
        retirer = Retirer(rules, context.instance, as_stored(warehouse), artifacts)
        deadline_s = time.monotonic() + _WORK_BUDGET_S
        is_fresh = cursor.began_at and moment - cursor.began_at < _ROUND_EVERY
        if cursor.rules != fingerprint(rules) or not (is_fresh or cursor.waiting):
            names = retirer.suites(suite.name for suite in suites)
            cursor = Cursor(rules=fingerprint(rules), began_at=moment, waiting=names)
        share, later = cursor.waiting[:_SUITES_PER_TICK], cursor.waiting[_SUITES_PER_TICK:]
        if is_preview(context):
            return _preview(retirer, share, moment)
        turns = by_group(
            dealt(
                {s: partial(_retire_some, retirer, s, moment, deadline_s) for s in share}, _WORKERS
            )
        )
        notes = []
        for name in share:
            turn = turns.get(name, ([], True))
            said, has_more = ([f"{name}: {turn}"], False) if isinstance(turn, Exception) else turn
            notes += said
            later += [name] * has_more
        for note in notes:
            context.log.info(note)
        cursor.waiting = later
        skipped = " ".join(notes)[:4000] or "Nothing to retire."
        return dg.SensorResult(skip_reason=skipped, cursor=cursor.model_dump_json())

    return retire_old_builds


def _preview(retirer: Retirer, suites: Sequence[str], moment: datetime) -> dg.SensorResult:
    plans = by_group({"": {suite: partial(retirer.plan, suite, moment) for suite in suites}})
    actions, notes = [], []
    for suite, plan in plans.items():
        if isinstance(plan, Exception):
            notes.append(f"{suite}: {plan}")
        elif due := [one.build for one in plan if not one.kept_for][:_BUILDS_PER_TURN]:
            actions.append(f"retire {', '.join(due)} of {suite}")
    return preview_result(actions, notes)


def _retire_some(
    retirer: Retirer, suite: str, moment: datetime, deadline_s: float
) -> tuple[list[str], bool]:
    """Retire some builds. Return notes and whether more are due; failures wait for next round."""
    if time.monotonic() > deadline_s:
        return [], True
    due = [one for one in retirer.plan(suite, moment) if not one.kept_for]
    done, faults = retirer.retire(suite, due[:_BUILDS_PER_TURN], moment, deadline_s)
    notes = [f"{suite}: retired {', '.join(one.build for one in done)}."] if done else []
    is_stuck = bool(faults) and not done
    return [*faults, *notes], len(done) + len(faults) < len(due) and not is_stuck
