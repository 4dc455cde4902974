"""Bisects and isolates the new findings of suites that ask for it, one step at a time."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import dagster as dg
from pydantic import BaseModel

from benchmark_assets.assets import partitions
from benchmark_assets.assets.pools import limit_new_pools
from benchmark_assets.assets.run_identity import ROUNDS_TAG, STEP_TAG, origin_tags
from benchmark_assets.assets.searches import headline, publish
from benchmark_assets.assets.undocumented import LastMaterialized, find_runs, is_preview
from benchmark_assets.bisection.bisector import Bisector
from benchmark_assets.bisection.log import current_bisections
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.findings.isolating import question_for
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.isolation.isolator import Isolator
from benchmark_assets.isolation.log import current_isolations
from resources.model.bisection_rows import BisectionRow
from resources.model.finding_rows import FindingRow
from resources.model.isolation_rows import IsolationRow, SearchRow
from resources.model.records import Origin, PinnedBuild, Verdict, now
from resources.registry.client import Registry
from resources.warehouse.base import Warehouse
from resources.warehouse.caching import CachingWarehouse
from resources.warehouse.dry_run import DryRunWarehouse
from sensors.parallel import Tasks
from sensors.previews import preview_result
from sensors.runs import attempt_is_over
from sensors.ticks import tell

_SUITES_PER_TICK = 10
_LOOK_ANYWAY_AFTER = timedelta(hours=1)
_RETRY_AFTER = timedelta(minutes=1)


class Watch(BaseModel):
    """Remembers a suite's state, only to spare the warehouse. Bisections go on without it."""

    compared: float = 0
    """This is the time of the last comparison that was seen."""
    step: str = ""
    """This is the build key of the step that is waited for."""
    bisection: str = ""
    """This is the id of the bisection or isolation that is under way."""
    look_at: datetime | None = None
    """The suite is looked at again at this time, even if nothing seems to have happened."""


class Cursor(BaseModel):
    watches: dict[str, Watch] = {}


def build_bisection_sensor(suites: Sequence[Suite], started: bool) -> dg.SensorDefinition:
    status, under_way = dg.DefaultSensorStatus, Tasks[SearchRow | None]()
    comparisons = LastMaterialized(
        partitions.asset_key(suite.name, partitions.COMPARISON) for suite in suites
    )

    @dg.sensor(
        asset_selection=dg.AssetSelection.assets(
            *(partitions.asset_key(suite.name, partitions.RESULTS) for suite in suites)
        ),
        minimum_interval_seconds=15,
        default_status=status.RUNNING if started else status.STOPPED,
        description="Searches for the build, and what in it, that caused each new finding.",
    )
    def bisect_findings(
        context: dg.SensorEvaluationContext,
        warehouse: dg.ResourceParam[Warehouse],
        registry: dg.ResourceParam[Registry],
        project: dg.ResourceParam[Project],
    ) -> dg.SensorResult:
        instance, moment = context.instance, now()
        if is_preview(context):
            warehouse = DryRunWarehouse(warehouse)
        known = Cursor.model_validate_json(context.cursor or "{}").watches
        watches = {suite.name: known.get(suite.name, Watch()) for suite in suites}
        compared = {key.path[0]: at for key, at in comparisons.times_s(instance).items()}
        due = [s for s in suites if _is_due(instance, watches[s.name], compared[s.name], moment)]
        due = sorted(due, key=lambda s: watches[s.name].look_at or moment)[:_SUITES_PER_TICK]
        quarantine = project.quarantine_or_fault() if due else Quarantine()
        small = (BisectionRow, PinnedBuild)
        tasks = {
            s.name: partial(
                _advance,
                Bisector(s, CachingWarehouse(warehouse, *small), registry),
                Isolator(s, project.site.targets, warehouse, registry),
                instance,
                watches[s.name],
                quarantine,
            )
            for s in due
        }
        runner = Tasks[SearchRow | None]() if is_preview(context) else under_way
        turns = runner.run({name: {name: task} for name, task in tasks.items()}, stamps=compared)
        if is_preview(context):
            news = [row for row in turns.values() if isinstance(row, SearchRow)]
            return preview_result(
                (f"carry on {_kind_of(row)} of {row.suite} ({headline(row)})" for row in news),
                (f"{name}: {turn}" for name, turn in turns.items() if isinstance(turn, Exception)),
            )
        requests, notes = [], [quarantine.fault] if quarantine.fault else []
        for name in tasks:
            row = turns.get(name, TimeoutError("it takes longer than a tick"))
            watch = Watch(compared=compared[name], look_at=moment + _LOOK_ANYWAY_AFTER)
            if isinstance(row, Exception):
                notes.append(f"{name} will be tried again: {row}")
                watch.bisection, watch.look_at = watches[name].bisection, moment + _RETRY_AFTER
            elif row:
                publish(instance, row)
                notes.append(f"{name}: {headline(row)}")
                if row.state == "running":
                    watch.step, watch.bisection = row.steps[-1].key, _id_of(row)
                    requests.append(_request(row))
                else:
                    watch.look_at = moment  # Another finding may be waiting.
            watches[name] = watch
        notes += [
            f"{name} is waiting for its step {watch.step}."
            for name, watch in watches.items()
            if watch.step and name not in tasks
        ]
        if requests:
            limit_new_pools(instance, project.site)
        skipped = tell(context, requests, notes, "No new finding calls for a search.")
        return dg.SensorResult(requests, skipped, Cursor(watches=watches).model_dump_json())

    return bisect_findings


def _is_due(instance: dg.DagsterInstance, watch: Watch, compared: float, moment: datetime) -> bool:
    if watch.step:
        run = _last_run(instance, watch.step)
        return run is None or attempt_is_over(instance, run.run_id)
    return compared != watch.compared or watch.look_at is None or watch.look_at <= moment


def _advance(
    bisector: Bisector,
    isolator: Isolator,
    instance: dg.DagsterInstance,
    watch: Watch,
    quarantine: Quarantine,
) -> SearchRow | None:
    """Advance or start a suite's search, and return it if it has a step to run or a result."""
    suite, warehouse = bisector.suite, bisector.warehouse
    bisections = [row for row in current_bisections(suite.name, warehouse) if row.finding]
    isolations = current_isolations(suite.name, warehouse) if suite.spec.isolate else []
    own: list[SearchRow] = [*bisections, *(row for row in isolations if not row.is_manual)]
    for row in own:
        if row.state == "running":
            run = _last_run(instance, row.steps[-1].key)
            is_over = run and attempt_is_over(instance, run.run_id)
            if row.steps[-1].case_name in suite.cases and not is_over:
                return row
            why = "cancelled" if run and run.status is dg.DagsterRunStatus.CANCELED else ""
            if isinstance(row, IsolationRow):
                return isolator.advance(row, why)
            return bisector.advance(row, why)
        if _id_of(row) == watch.bisection:
            return row  # It ended in a tick that had run out of time.
    bisected = {row.finding for row in bisections}
    isolated = {row.finding for row in isolations if not row.is_manual or row.state == "found"}
    for finding in current_findings(suite.name, warehouse):
        if not _calls_for_search(suite, finding) or quarantine.holds(finding):
            continue
        # It follows the worst series, which must not be a quarantined one.
        series = quarantine.outside(suite.name, (s for s in finding.series if not s.ending))
        finding = finding.model_copy(update={"series": series})
        if suite.spec.bisect and finding.finding not in bisected:
            return bisector.start_for(finding)
        is_due = suite.spec.isolate and finding.finding not in isolated
        if is_due and (question := question_for(suite, finding, warehouse)):
            return isolator.start(*question)
    return None


def _kind_of(row: SearchRow) -> str:
    return "an isolation" if isinstance(row, IsolationRow) else "a bisection"


def _id_of(row: SearchRow) -> str:
    return row.isolation if isinstance(row, IsolationRow) else row.bisection


def _calls_for_search(suite: Suite, finding: FindingRow) -> bool:
    """Return whether to search for its cause. With two channels, `failing` is stable's fault."""
    blames_candidate = finding.kind is not Verdict.FAILING or len(suite.builds) == 1
    is_news = finding.origin not in (Origin.BACKFILL, Origin.IMPORT)
    return finding.state.is_open and blames_candidate and is_news


def _last_run(instance: dg.DagsterInstance, step: str) -> dg.DagsterRun | None:
    return next(iter(find_runs(instance, 1, tags={STEP_TAG: step})), None)


def _request(row: SearchRow) -> dg.RunRequest:
    step = row.steps[-1]
    rounds = f"{step.min_rounds}-{step.max_rounds}"
    return dg.RunRequest(
        run_key=f"{row.suite} {step.key}",
        asset_selection=[partitions.asset_key(row.suite, partitions.RESULTS)],
        partition_key=partitions.result_key(step.key, step.case_name),
        tags=origin_tags(Origin.BISECT) | {STEP_TAG: step.key, ROUNDS_TAG: rounds},
    )
