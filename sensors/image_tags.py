"""Turns new and moved image tags into build partitions and their runs."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial

import dagster as dg
from pydantic import BaseModel

from benchmark_assets.assets import partitions
from benchmark_assets.assets.pools import limit_new_pools
from benchmark_assets.assets.undocumented import is_preview
from benchmark_assets.builds.pinning import Pinner
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Suite
from resources.model.records import PinnedBuild, Trigger, now
from resources.registry.client import Registry, RegistryError
from resources.registry.references import host_of
from resources.registry.snapshot import Snapshot
from resources.text import counted
from resources.warehouse.base import Warehouse
from resources.warehouse.caching import CachingWarehouse
from resources.warehouse.dry_run import DryRunWarehouse
from sensors import run_requests
from sensors.parallel import Tasks, dealt
from sensors.previews import preview_result
from sensors.retiring import retired_partitions
from sensors.tag_watch import Decision, Memory, TagWatch
from sensors.ticks import tell

# Leaves time, within the tick's, to check the run requests.
_REGISTRY_BUDGET_S = 25.0
_RUNS_PER_TICK = 500
_READERS_PER_HOST = 8


class Cursor(BaseModel):
    memories: dict[str, Memory] = {}
    first: list[str] = []
    """The last tick did not get to these suites, so they go first."""
    not_before: dict[str, datetime] = {}
    """This holds the time at which each suite's registry said to come back."""


def build_image_sensor(suites: list[Suite], started: bool, every_s: float) -> dg.SensorDefinition:
    assets = (partitions.RESULTS, partitions.COMPARISON)
    keys = [partitions.asset_key(suite.name, asset) for suite in suites for asset in assets]
    under_way = Tasks[Decision]()

    @dg.sensor(
        asset_selection=dg.AssetSelection.assets(*keys),
        minimum_interval_seconds=int(every_s),
        default_status=dg.DefaultSensorStatus.RUNNING
        if started
        else dg.DefaultSensorStatus.STOPPED,
        description="Registers image tags as builds, and measures new ones where a suite says so.",
    )
    def watch_image_tags(
        context: dg.SensorEvaluationContext,
        warehouse: dg.ResourceParam[Warehouse],
        registry: dg.ResourceParam[Registry],
        project: dg.ResourceParam[Project],
    ) -> dg.SensorResult:
        cursor = Cursor.model_validate_json(context.cursor or "{}")
        if is_preview(context):
            warehouse = DryRunWarehouse(warehouse)
        snapshot, moment = Snapshot(registry), now()
        hosts: dict[str, dict[str, Callable[[], Decision]]] = defaultdict(dict)
        cursor.not_before = {name: at for name, at in cursor.not_before.items() if at > moment}
        due = [suite for suite in suites if suite.name not in cursor.not_before]
        for suite in sorted(due, key=lambda suite: suite.name not in cursor.first):
            known = context.instance.get_dynamic_partitions(partitions.builds_name(suite.name))
            retired = partial(retired_partitions, context.instance, suite.name)
            memory = cursor.memories.get(suite.name, Memory())
            pinner = Pinner(suite, CachingWarehouse(warehouse, PinnedBuild, Trigger), snapshot)
            watch = TagWatch(pinner, memory, known, moment, retired)
            used = {host_of(spec.repository) for spec in suite.builds.values()}
            hosts[" ".join(sorted(used))][suite.name] = watch.decide
        groups = ChainMap(
            *(dict(dealt(own, _READERS_PER_HOST, host)) for host, own in hosts.items())
        )
        runner = Tasks[Decision]() if is_preview(context) else under_way
        decisions = runner.run(groups, _REGISTRY_BUDGET_S)

        requests: list[dg.RunRequest] = []
        additions, notes, registered, cursor.first = [], [], [], []
        for suite in due:
            decision = decisions.get(suite.name)
            if isinstance(decision, RegistryError) and decision.retry_after_s:
                cursor.not_before[suite.name] = moment + timedelta(seconds=decision.retry_after_s)
            if isinstance(decision, Exception):
                notes.append(f"{suite.name}: {decision}")
                continue
            if decision is None or len(requests) >= _RUNS_PER_TICK:
                notes.append(f"{suite.name}: left for the next tick.")
                cursor.first.append(suite.name)
                continue
            cursor.memories[suite.name] = decision.memory
            notes += [f"{suite.name}: {note}" for note in decision.notes]
            if keys := list(dict.fromkeys(decision.register)):
                additions.append(partitions.build_partitions(suite).build_add_request(keys))
                registered.append(f"Registered {counted(len(keys), 'build')} of {suite.name}.")
            for build, origin in decision.measure:
                requests += run_requests.measure(suite, build, origin)
            requests += [
                run_requests.compare(suite.name, b, "waiting") for b in decision.report_missed
            ]
        if is_preview(context):
            return preview_result(_actions(decisions), notes)
        if requests:
            limit_new_pools(context.instance, project.site)
        for note in notes:
            context.log.warning(note)
        notes += [
            f"{name}: its registry asked for a pause until {at:%H:%M:%S} UTC."
            for name, at in cursor.not_before.items()
        ]
        return dg.SensorResult(
            requests,
            skip_reason=tell(context, requests, [*notes, *registered], "No new image."),
            cursor=cursor.model_dump_json(exclude_defaults=True),
            dynamic_partitions_requests=additions,
        )

    return watch_image_tags


def _actions(decisions: Mapping[str, Decision | Exception]) -> Iterator[str]:
    for suite, decision in sorted(decisions.items()):
        if isinstance(decision, Decision):
            yield from (f"measure {build} of {suite}" for build, _ in decision.measure)
            if decision.register:
                yield f"register {counted(len(set(decision.register)), 'build')} of {suite}"
