"""Measures suites by the clock, and says so when a night brings nothing new."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import dagster as dg

from benchmark_assets.assets import partitions
from benchmark_assets.assets.outlines import Outline
from benchmark_assets.assets.pools import limit_new_pools
from benchmark_assets.assets.under_way import unfinished_runs
from benchmark_assets.assets.undocumented import ASSET_JOB, is_preview, is_stopped_under_former_name
from benchmark_assets.builds.images import StableNotThere
from benchmark_assets.builds.keys import MISSED_SUFFIX
from benchmark_assets.builds.pinning import Pinner
from benchmark_assets.builds.trigger_log import TriggerLog
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.catalog.trigger_spec import TriggerSpec
from resources.model.records import Judgement, Origin, PinnedBuild, Trial, Trigger, now
from resources.registry.client import Registry
from resources.registry.snapshot import Snapshot
from resources.warehouse.base import Damaged, Warehouse
from resources.warehouse.caching import CachingWarehouse
from resources.warehouse.dry_run import DryRunWarehouse
from sensors import run_requests
from sensors.parallel import by_group
from sensors.previews import preview_text
from sensors.schedule_names import renamed_schedules, schedule_name
from sensors.ticks import tell

_WRITERS = 64
_LAUNCHED_WITHIN = timedelta(minutes=10)
"""The daemon may take this long from a tick's evaluation to its runs."""


@dataclass(frozen=True)
class Night:
    """Holds what a tick means for one suite: a build to measure, or else a note."""

    build: str | None = None
    note: str = ""
    is_missed: bool = False


def build_schedules(
    suites: list[Suite], started: bool, broken: Sequence[Outline] = ()
) -> list[dg.ScheduleDefinition]:
    """Return one schedule for all the suites with the same time.

    A broken suite keeps its schedule, as Dagster forgets the state of one that is gone.
    """
    triggers = {suite.name: suite.spec.trigger for suite in suites}
    triggers |= {outline.name: outline.trigger for outline in broken}
    loaded = {suite.name: suite for suite in suites}
    groups: dict[str, list[str]] = defaultdict(list)
    for suite, trigger in triggers.items():
        if trigger.cron:
            groups[schedule_name(trigger.cron, trigger.timezone)].append(suite)
    return [
        _build_schedule(
            name,
            triggers[group[0]],
            [loaded[suite] for suite in group if suite in loaded],
            [suite for suite in group if suite not in loaded],
            started,
        )
        for name, group in groups.items()
    ]


def _build_schedule(
    name: str, trigger: TriggerSpec, suites: list[Suite], broken: list[str], started: bool
) -> dg.ScheduleDefinition:
    def tick(
        context: dg.ScheduleEvaluationContext,
        warehouse: dg.ResourceParam[Warehouse],
        registry: dg.ResourceParam[Registry],
        project: dg.ResourceParam[Project],
    ) -> list[dg.RunRequest] | dg.SkipReason:
        if is_stopped_under_former_name(context.instance, renamed_schedules([trigger])):
            return dg.SkipReason("This schedule was stopped under its former name, and stays so.")
        due, snapshot = context.scheduled_execution_time, Snapshot(registry)
        missed = f"{due.date()}{MISSED_SUFFIX}"
        if is_preview(context):
            warehouse = DryRunWarehouse(warehouse)
        own = {s.name: CachingWarehouse(warehouse, PinnedBuild, Trigger) for s in suites}
        tasks = {s.name: partial(_newest_build, Pinner(s, own[s.name], snapshot)) for s in suites}
        found = by_group({name: {name: task} for name, task in tasks.items()})

        def decide(suite: Suite) -> Night:
            newest = found.get(suite.name, TimeoutError("its builds could not be resolved in time"))
            try:
                night = _decide_night(suite, own[suite.name], context.instance, newest, due)
            except Damaged as error:
                return Night(note=str(error))
            if night.is_missed:
                TriggerLog(suite.name, own[suite.name]).missed(missed, Origin.SCHEDULE, night.note)
            return night

        # These are waited for: a thread that ran out of time must not go on to claim a build.
        with ThreadPoolExecutor(_WRITERS) as pool:
            nights = list(pool.map(decide, suites))
        requests, actions = [], []
        notes = [f"{name} is not measured, as its suite file can't be loaded." for name in broken]
        for suite, night in zip(suites, nights, strict=True):
            if night.note:
                notes.append(f"{suite.name}: {night.note}")
            build = missed if night.is_missed else night.build
            if build is None:
                continue
            if is_preview(context):
                # Dagster takes no request for a partition that is not there, and this adds none.
                actions.append(
                    f"{'note' if night.is_missed else 'measure'} {build} of {suite.name}"
                )
                continue
            context.instance.add_dynamic_partitions(partitions.builds_name(suite.name), [build])
            if night.is_missed:
                requests.append(run_requests.compare(suite.name, build, due.isoformat()))
            else:
                requests += run_requests.measure(suite, build, Origin.SCHEDULE)
        if is_preview(context):
            return dg.SkipReason(preview_text(actions, notes))
        limit_new_pools(context.instance, project.site)
        return tell(context, requests, notes, "No suite has a build to measure.") or requests

    status, names = dg.DefaultScheduleStatus, [*(suite.name for suite in suites), *broken]
    return dg.schedule(
        str(trigger.cron),
        name=name,
        execution_timezone=trigger.timezone,
        job_name=ASSET_JOB,
        default_status=status.RUNNING if started else status.STOPPED,
        description=f"Measures the newest build of: {', '.join(names)}.",
    )(tick)


def _newest_build(pinner: Pinner) -> PinnedBuild:
    candidate, today = pinner.suite.builds[pinner.suite.candidate], now().date()
    if not candidate.has_tags:
        return pinner.choose(None, {}, test=False, today=today)
    return pinner.for_image(
        pinner.images.pin(candidate, pinner.images.newest_tag(candidate)), today
    )


def _decide_night(
    suite: Suite,
    warehouse: Warehouse,
    instance: dg.DagsterInstance,
    newest: PinnedBuild | Exception,
    due: datetime,
) -> Night:
    log, occasion = TriggerLog(suite.name, warehouse), due.astimezone(UTC).isoformat()
    earlier = [row.build for row in log.events("seen") if row.occasion != occasion]
    if isinstance(newest, StableNotThere) and newest.tag not in earlier:
        log.saw(newest.tag, occasion)
        return Night(note=f"{newest} If it comes within `wait`, the image sensor launches it.")
    if isinstance(newest, Exception):
        return Night(note=str(newest), is_missed=True)

    # What is on the PATH can change while its pins stay the same, so that always runs.
    is_pinned = all(spec.has_history for spec in suite.builds.values())
    has_image = suite.builds[suite.candidate].image is not None
    build = log.first_with_image_of(newest, suite.candidate).build
    if earlier and (last := warehouse.pinned(suite.name, earlier[-1])):
        build = last.build if is_pinned and last.software == newest.software else build
    if is_pinned and _claim_came_to_nothing(log, build, instance):
        log.saw(build, occasion)
        return Night(build)
    if is_pinned and build in earlier and log.events("launched", build):
        what = "no new image" if has_image else "no new build"
        return Night(note=f"{what}: the pins are still those of {build}.", is_missed=True)
    log.saw(build, occasion)
    claim = log.claim(build, Origin.SCHEDULE, "" if is_pinned else occasion)
    if claim.origin is Origin.SCHEDULE:
        return Night(build)
    return Night(note=f"{build} was already launched, by the {claim.origin}.")


def _claim_came_to_nothing(log: TriggerLog, build: str, instance: dg.DagsterInstance) -> bool:
    """Return whether a build was claimed but never launched, as when a tick fails in between."""
    claims = log.events("launched", build)
    if not claims or now() - claims[-1].noted_at < _LAUNCHED_WITHIN:
        return False
    warehouse, suite = log.warehouse, log.suite
    if any(len(warehouse.scan(t, ["id"], suite=suite, build=build)) for t in (Judgement, Trial)):
        return False
    runs = unfinished_runs(instance)
    return not any((suite, build) in partitions.builds_in(r, partitions.RESULTS) for r in runs)
