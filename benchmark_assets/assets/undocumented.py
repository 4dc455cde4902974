"""Holds all use of what Dagster does not document, and so may change in any release.

Two tests go with it. One runs each piece against Dagster, and one looks for such use elsewhere.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg
from dagster._core.launcher import CheckRunHealthResult as CheckRunHealthResult
from dagster._core.launcher import WorkerStatus as WorkerStatus
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, TickStatus

ASSET_JOB = "__ASSET_JOB"
"""This is Dagster's implicit job, the only one whose assets may be partitioned differently."""
OWN_TAG_PREFIXES = ("dagster/", ".dagster/")
PARTITION_TAG = "dagster/partition"
BACKFILL_TAG = "dagster/backfill"
SCHEDULE_TAG = "dagster/schedule_name"
LOCATION_TAG = "dagster/code_location"
FAILURE_REASON_TAG = "dagster/failure_reason"
RETRY_NUMBER_TAG = "dagster/retry_number"
RETRY_RUN_TAG = "dagster/auto_retry_run_id"
WILL_RETRY_TAG = "dagster/will_retry"
NO_COMPUTE_LOGS = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
GRAPHQL_TOOL = "import json, sys; from dagster_graphql.cli import cli; cli(json.load(sys.stdin))"
NO_SUCH_JOB = "could not be found"
"""The Kubernetes run launcher's health message ends in this if the run has no Job."""
Materialized = dg.MaterializeResult[None]
_OUTPUT = "result"
_MADE_UP_TICK_ID = re.compile(r"\d{8}_\d{6}")
_HEARTBEAT_AGE_S = 120
_BACKFILLS_SEEN = 100
_TICKS_CARRIED = 100


class TimedRun(NamedTuple):
    run: dg.DagsterRun
    created_at: datetime
    start_s: float
    end_s: float


class StepFailure(NamedTuple):
    kind: str
    message: str
    raised: dg.Failure | None
    """This is set if the step raised a `Failure`."""


def find_runs(
    instance: dg.DagsterInstance, limit: int | None = None, **among: Any
) -> Sequence[dg.DagsterRun]:
    """Return the runs that pass a `RunsFilter` with these arguments, newest first."""
    return instance.get_runs(dg.RunsFilter(**among), limit=limit)


def timed_runs(instance: dg.DagsterInstance, **among: Any) -> list[TimedRun]:
    """Return runs as `find_runs` does, with their times. One that is still to come is zero."""
    return [
        TimedRun(
            r.dagster_run,
            r.create_timestamp.replace(tzinfo=UTC),
            r.start_time or 0,
            r.end_time or 0,
        )
        for r in instance.get_run_records(dg.RunsFilter(**among))
    ]


def assets_of(run: dg.DagsterRun) -> Collection[dg.AssetKey]:
    return run.asset_selection or ()


def parent_of(run: dg.DagsterRun) -> str | None:
    return run.parent_run_id


def add_tag(context: dg.AssetExecutionContext, name: str, value: str) -> None:
    context.instance.add_run_tags(context.run.run_id, {name: value})


def withdraw_retry(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.add_run_tags(run.run_id, {WILL_RETRY_TAG: "false"})


def end_run(instance: dg.DagsterInstance, run: dg.DagsterRun, why: str) -> None:
    """Mark a run as cancelled if that was asked for, and otherwise as failed."""
    if run.status is dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run, why)
    elif not run.is_finished:
        instance.report_run_failed(run, why)


def launched_process(instance: dg.DagsterInstance, run: dg.DagsterRun) -> tuple[int, float] | None:
    """Return the pid of a run that the default launcher started, and when the run began."""
    if not isinstance(instance.run_launcher, dg.DefaultRunLauncher):
        return None
    starts = instance.all_logs(run.run_id, dg.DagsterEventType.RUN_START)
    pid = starts[-1].dagster_event.pid if starts and starts[-1].dagster_event else None
    return (pid, starts[-1].timestamp) if pid else None


def was_cancelled(instance: dg.DagsterInstance, run: dg.DagsterRun, first: dg.DagsterRun) -> bool:
    """Return whether somebody cancelled a run, or the backfill of its attempt's first run."""
    backfill_id = first.tags.get(BACKFILL_TAG)
    backfill = instance.get_backfill(backfill_id) if backfill_id else None
    if backfill and backfill.status.name in ("CANCELING", "CANCELED"):
        return True
    return bool(instance.all_logs(run.run_id, dg.DagsterEventType.RUN_CANCELING))


def assets_being_backfilled(instance: dg.DagsterInstance) -> set[dg.AssetKey]:
    going = (
        b for b in instance.get_backfills(limit=_BACKFILLS_SEEN) if b.status.name == "REQUESTED"
    )
    return {key for backfill in going for key in backfill.asset_selection or ()}


def max_retries(instance: dg.DagsterInstance, run: dg.DagsterRun) -> int:
    allowed = run.tags.get("dagster/max_retries", str(instance.run_retries_max_retries))
    return int(allowed) if instance.run_retries_enabled and allowed.isdecimal() else 0


def folder_of(instance: dg.DagsterInstance) -> Path:
    return Path(instance.root_directory)


def daemon_is_running(instance: dg.DagsterInstance) -> bool:
    beats = instance.get_daemon_heartbeats().values()
    return any(time.time() - beat.timestamp < _HEARTBEAT_AGE_S for beat in beats)


def apply_limits(instance: dg.DagsterInstance, limits: Mapping[str, int]) -> None:
    """Set the limits as `dagster instance concurrency` does, since definitions can't hold them."""
    for pool, limit in limits.items():
        instance.event_log_storage.set_concurrency_slots(pool, limit)


def stored_pools(instance: dg.DagsterInstance) -> set[str]:
    return instance.event_log_storage.get_concurrency_keys()


def carry_over_schedules(
    instance: dg.DagsterInstance, renamed: Mapping[str, str], location: str | None = None
) -> list[str]:
    """Give renamed schedules their former state and ticks, and return the names of those changed.

    Dagster keys both by code location, repository and name. A running scheduler may write over a
    new state, so the former one stays until a later call, from its `location`, finds it in force.
    """
    changed = []
    for old, new, stored in _renamed_states(instance, renamed):
        _carry_over_ticks(instance, old, new)
        if stored is None:
            instance.add_instigator_state(new)
        elif stored.status is InstigatorStatus.DECLARED_IN_CODE and old.status is not stored.status:
            instance.update_instigator_state(new)
        else:
            if old.repository_selector.location_name == location:
                instance.delete_instigator_state(old.instigator_origin_id, old.selector_id)
            continue
        changed.append(new.name)
    return changed


def is_stopped_under_former_name(instance: dg.DagsterInstance, renamed: Mapping[str, str]) -> bool:
    """Return whether a schedule runs only by default, though somebody had stopped it."""
    return any(
        not old.is_running and stored and stored.status is InstigatorStatus.DECLARED_IN_CODE
        for old, _, stored in _renamed_states(instance, renamed)
    )


def _renamed_states(
    instance: dg.DagsterInstance, renamed: Mapping[str, str]
) -> Iterator[tuple[InstigatorState, InstigatorState, InstigatorState | None]]:
    """Yield each former state, the same under its new name, and what that name has stored."""
    states = {s.selector_id: s for s in instance.all_instigator_state()} if renamed else {}
    for old in states.values():
        if old.name in renamed:
            origin = old.origin.repository_origin.get_instigator_origin(renamed[old.name])
            new = old._replace(origin=origin)
            yield old, new, states.get(new.selector_id)


def _carry_over_ticks(
    instance: dg.DagsterInstance, old: InstigatorState, new: InstigatorState
) -> None:
    """Copy the newest ticks, as the scheduler goes on from the last one."""
    if instance.get_ticks(new.instigator_origin_id, new.selector_id, limit=1):
        return
    ticks = instance.get_ticks(old.instigator_origin_id, old.selector_id, limit=_TICKS_CARRIED)
    if ticks and ticks[0].status in (TickStatus.STARTED, TickStatus.FAILURE):
        # Such a tick may be made again, and knows the runs that it has launched by this tag.
        since = datetime.fromtimestamp(ticks[0].timestamp - 1, UTC)
        for run in find_runs(instance, tags={SCHEDULE_TAG: old.name}, created_after=since):
            instance.add_run_tags(run.run_id, {SCHEDULE_TAG: new.name})
    for tick in ticks:  # The newest goes first, so that it is there if this is cut short.
        instance.create_tick(
            tick.tick_data._replace(
                instigator_origin_id=new.instigator_origin_id,
                instigator_name=new.name,
                selector_id=new.selector_id,
            )
        )


class LastMaterialized:
    """Caches the times until the event log grows, as a read parses hundreds of large events."""

    def __init__(self, keys: Iterable[dg.AssetKey]) -> None:
        self._keys = list(keys)
        self._times_s = dict.fromkeys(self._keys, 0.0)
        self._as_of: int | None = None

    def times_s(self, instance: dg.DagsterInstance) -> Mapping[dg.AssetKey, float]:
        """Return when each asset was last materialized, or zero if it never was."""
        # SQLite has a log for each run. This asks its index, which has all materializations.
        newest = instance.event_log_storage.get_maximum_record_id()
        if newest != self._as_of:
            events = instance.get_latest_materialization_events(self._keys)
            times_s = {key: e.timestamp if (e := events.get(key)) else 0 for key in self._keys}
            self._times_s, self._as_of = times_s, newest
        return self._times_s


def last_check_run(instance: dg.DagsterInstance, key: dg.AssetCheckKey) -> str | None:
    """Return the id of the run whose result of a check the UI takes for the last."""
    last = instance.event_log_storage.get_latest_asset_check_execution_by_key([key]).get(key)
    return last.run_id if last else None


def report_check(
    context: dg.AssetExecutionContext,
    result: dg.AssetCheckResult,
    build: str | None,
    prefix: str = "",
) -> None:
    """Report a check other than the one on this run's own partition."""
    evaluation = dg.AssetCheckEvaluation(
        context.asset_key,
        str(result.check_name),
        result.passed,
        result.metadata,
        severity=result.severity,
        description=f"{prefix}{result.description}",
        partition=build,
    )
    kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION.value
    event = dg.DagsterEvent(kind, context.run.job_name, event_specific_data=evaluation)
    context.instance.report_dagster_event(event, context.run.run_id)


def is_preview(context: dg.SensorEvaluationContext | dg.ScheduleEvaluationContext) -> bool:
    """Return whether nothing may be stored, sent or removed in this evaluation.

    The daemon passes a log key that ends in its stored tick's id. A preview has no tick and passes
    none, so the context makes one up from the time. Dagster offers no other sign.
    """
    return bool(context.log_key and _MADE_UP_TICK_ID.fullmatch(context.log_key[-1]))


def location_of(context: dg.SensorEvaluationContext) -> str | None:
    return origin.location_name if (origin := context.code_location_origin) else None


def class_path(named: Mapping[str, str]) -> str:
    """Return the `module:class` of an entry in dagster.yaml, where Helm writes `dagster.core`."""
    return "{module}:{class}".format(**named).replace("dagster.core.", "dagster._core.")


def asset_job(definitions: dg.Definitions) -> dg.JobDefinition:
    return definitions.resolve_implicit_global_asset_job_def()


def step_name(key: dg.AssetKey) -> str:
    return key.to_python_identifier()


def step_failures(result: dg.ExecuteInProcessResult) -> Iterator[StepFailure]:
    for failure in (event.step_failure_data for event in result.get_step_failure_events()):
        own, error = failure.user_failure_data, failure.error
        kind, message = (error.cls_name, (error.cause or error).message) if error else ("", "")
        yield StepFailure(
            kind or "", message, dg.Failure(own.description, own.metadata) if own else None
        )


def with_code(
    spec: dg.AssetSpec,
    compute: Callable[..., Materialized],
    resources: set[str],
    *,
    pool: str | None = None,
    check: dg.AssetCheckSpec | None = None,
    config: dg.Field | None = None,
) -> dg.AssetsDefinition:
    """Return an asset that calls `compute` with the context, and with the resources by name.

    `@dg.asset` makes the same definition at three times the cost, as it inspects the function's
    signature again for each suite. Every run's process would pay that for all suites.
    """

    def step(context: dg.AssetExecutionContext, _: object) -> Iterator[Materialized]:
        yield compute(context, **{name: getattr(context.resources, name) for name in resources})

    inputs = {"_".join(dep.asset_key.path).replace("-", "_"): dep.asset_key for dep in spec.deps}
    checks = {check.get_python_identifier(): check} if check else {}
    op = dg.OpDefinition(
        step,
        step_name(spec.key),
        ins={name: dg.In(dg.Nothing) for name in inputs},
        outs={name: dg.Out(dg.Nothing) for name in (_OUTPUT, *checks)},
        description=spec.description,
        config_schema=config,
        required_resource_keys=resources,
        pool=pool,
    )
    return dg.AssetsDefinition(
        node_def=op,
        specs=[spec],
        keys_by_input_name=inputs,
        keys_by_output_name={_OUTPUT: spec.key},
        check_specs_by_output_name=checks,
    )
