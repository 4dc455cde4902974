"""Keeps the Dagster instance in step with the project. It launches nothing."""

from collections.abc import Mapping, Sequence
from functools import partial

import dagster as dg
from pydantic import BaseModel

from benchmark_assets.assets import partitions
from benchmark_assets.assets.outlines import BrokenSuite, keep_outlines
from benchmark_assets.assets.stand_ins import failed_checks
from benchmark_assets.assets.under_way import unfinished_runs
from benchmark_assets.assets.undocumented import (
    apply_limits,
    carry_over_schedules,
    is_preview,
    location_of,
)
from benchmark_assets.builds.keys import BISECT_SUFFIX
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Suite
from resources.model.records import PinnedBuild, fingerprint, now
from resources.text import abridged
from resources.warehouse.base import Damaged, Warehouse
from sensors.parallel import by_group, dealt
from sensors.previews import preview_result
from sensors.retiring import retired_partitions
from sensors.schedule_names import renamed_schedules
from sensors.ticks import tell

_SUITES_PER_TICK = 50
_SUITES_SHOWN = 10
_READERS = 8
_BUDGET_S = 30.0


class Cursor(BaseModel):
    days: dict[str, str] = {}
    """This holds the day on which each suite's partitions were last updated."""
    limits: dict[str, int] = {}
    """These limits were last applied. A change in the UI lasts until the site file changes."""
    faults: str = ""
    """This is a fingerprint of the broken suites whose checks were last failed."""


def build_upkeep_sensor(
    project: Project, suites: list[Suite], broken: Sequence[BrokenSuite], limits: Mapping[str, int]
) -> dg.SensorDefinition:
    @dg.sensor(
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Sets the pools' limits, offers today as a build, and marks broken suites.",
    )
    def keep_up(
        context: dg.SensorEvaluationContext, warehouse: dg.ResourceParam[Warehouse]
    ) -> dg.SensorResult:
        instance, today = context.instance, now().date().isoformat()
        cursor = Cursor.model_validate_json(context.cursor or "{}")
        changed = dict(limits.items() - cursor.limits.items())
        due = [s for s in suites if cursor.days.get(s.name) != today][:_SUITES_PER_TICK]
        dated = [suite.name for suite in due if not suite.builds[suite.candidate].has_tags]
        notes = [f"A suite can't be loaded: {suite.error}" for suite in broken]
        if is_preview(context):
            actions = [f"limit the pool {pool} to {runs}" for pool, runs in sorted(changed.items())]
            return preview_result(
                [*actions, *(f"offer {today} of {name}" for name in dated)], notes
            )
        triggers = [suite.spec.trigger for suite in suites]
        triggers += [suite.outline.trigger for suite in broken if suite.outline]
        carried = carry_over_schedules(instance, renamed_schedules(triggers), location_of(context))
        notes += [f"The schedule {name} took over its former name's state." for name in carried]
        cursor.faults = _mark_broken(instance, broken, cursor.faults)
        try:
            keep_outlines(project, suites, broken)
        except OSError as error:
            notes.append(f"The suites' outlines could not be stored: {error}")
        apply_limits(instance, changed)
        cursor.limits = dict(limits)
        notes += [f"Limited the pool {pool} to {runs}." for pool, runs in sorted(changed.items())]
        tasks = {name: partial(warehouse.rows, PinnedBuild, name) for name in dated}
        stored = by_group(dealt(tasks, _READERS), _BUDGET_S)
        for name in (suite.name for suite in due):
            if isinstance(builds := stored.get(name), Exception):
                context.log.warning(str(builds))
                notes.append(f"The builds of {name} could not be read: {builds}")
                instance.add_dynamic_partitions(partitions.builds_name(name), [today])
            elif builds is not None:
                _offer(instance, builds, name, today, cursor.days.get(name))
            # A suite whose builds were not read is left for the next tick, unless they can't be.
            if name not in dated or isinstance(builds, list | Damaged):
                cursor.days[name] = today
        if offered := [name for name in dated if name in stored]:
            notes.append(f"Offered {today} as a build of {abridged(offered, _SUITES_SHOWN)}.")
        if left := [suite.name for suite in suites if cursor.days.get(suite.name) != today]:
            notes.append(f"Left {abridged(left, _SUITES_SHOWN)} for the next tick.")
        skipped = tell(context, [], notes, "The pools' limits and today's builds are up to date.")
        return dg.SensorResult(skip_reason=skipped, cursor=cursor.model_dump_json())

    return keep_up


def _mark_broken(instance: dg.DagsterInstance, broken: Sequence[BrokenSuite], marked: str) -> str:
    """Fail the checks of the broken suites, unless that is done, and return their fingerprint."""
    checks = failed_checks(broken)
    faults = fingerprint([(check.asset_key.path, check.description) for check in checks])[:12]
    for check in checks if faults != marked else ():
        instance.report_runless_asset_event(check)
    return faults


def _offer(
    instance: dg.DagsterInstance,
    builds: Sequence[PinnedBuild],
    suite: str,
    today: str,
    last: str | None,
) -> None:
    name = partitions.builds_name(suite)
    stored = sorted(builds, key=lambda row: row.built_at)
    keys = [row.build for row in stored if row.pins and not row.build.endswith(BISECT_SUFFIX)]
    # A day on which nobody measured is no build, and would be a gap in the grid.
    if last and last not in keys and not _is_queued(instance, suite, last):
        instance.delete_dynamic_partition(name, last)
    # With the stored keys too, a fresh Dagster instance shows the warehouse's builds.
    retired = retired_partitions(instance, suite)
    kept = [key for key in keys if key not in retired]
    instance.add_dynamic_partitions(name, list(dict.fromkeys([*kept, today])))


def _is_queued(instance: dg.DagsterInstance, suite: str, build: str) -> bool:
    runs = unfinished_runs(instance)
    return any((suite, build) in partitions.builds_in(run, partitions.RESULTS) for run in runs)
