"""Starts a build's comparison once none of its cases is queued or running, however they ended.

Dagster's automation conditions can't do this: they miss cancelled cases and cases run alone.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Final

import dagster as dg
from pydantic import BaseModel

from benchmark_assets.assets import partitions
from benchmark_assets.assets.pools import limit_new_pools
from benchmark_assets.assets.run_identity import (
    CLI_TAG,
    FAILURES_TAG,
    HELD_TAG,
    origin_of,
    tagged_process_is_alive,
)
from benchmark_assets.assets.under_way import unfinished_runs
from benchmark_assets.assets.undocumented import (
    PARTITION_TAG,
    find_runs,
    is_preview,
    location_of,
    timed_runs,
)
from benchmark_assets.builds.keys import BISECT_SUFFIX
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.execution.prerequisites import is_held_back
from resources.errors import PacecarError
from resources.model.records import Origin, now
from resources.text import counted
from resources.warehouse.base import Damaged, Warehouse
from resources.warehouse.caching import CachingWarehouse
from sensors import run_requests
from sensors.parallel import TICK_BUDGET_S
from sensors.resuming import resume
from sensors.runs import attempt_is_over, awaits_retry, fail_orphans, withdraw_lost_retries
from sensors.ticks import tell

_ENDINGS: Final = (
    dg.DagsterEventType.RUN_SUCCESS,
    dg.DagsterEventType.RUN_FAILURE,
    dg.DagsterEventType.RUN_CANCELED,
)
_EVENTS_PER_TICK = 200
_REQUESTS_PER_TICK = 25
_GATHER_S = 45
"""A backfill's build waits this long for others that can share its comparison run."""
_BACKOFFS_S = (60, 600, 3600, 6 * 3600, 24 * 3600)
"""These are the waits before a build's comparison is tried again, one for each failure."""
_KEPT_S = 90 * 24 * 3600
"""A comparison waits this long for a suite that is broken or gone."""
_MENDING = "its suite file to load"


class Pending(BaseModel):
    """Records a comparison that is due, because a results run ended or a comparison failed."""

    suite: str
    build: str
    run_id: str
    ended_s: float
    held: dict[str, Origin] = {}
    """This maps each case that was held back for another to the origin that asked for it."""
    failures: int = 0
    """This many comparisons have failed since the last results."""
    is_parked: bool = False
    """This is true if it was found to be due while its suite could not be loaded."""

    @property
    def due_s(self) -> float:
        return self.ended_s + (_BACKOFFS_S[self.failures - 1] if self.failures else 0)


class Cursor(BaseModel):
    seen: dict[str, int] = {}
    """This holds the id of the last event read, for each way that a run can end."""
    owed: list[Pending] = []
    failed: list[str] = []
    """These runs may have to be resumed."""


def build_comparison_sensor(suites: Mapping[str, Suite]) -> dg.SensorDefinition:
    keys = [
        partitions.asset_key(s, a)
        for s in suites
        for a in (partitions.RESULTS, partitions.COMPARISON, partitions.HISTORY)
    ]

    @dg.sensor(
        asset_selection=dg.AssetSelection.assets(*keys),
        minimum_interval_seconds=15,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Resumes cases that were cut short, and compares a build once all have ended.",
    )
    def compare_finished_builds(
        context: dg.SensorEvaluationContext,
        warehouse: dg.ResourceParam[Warehouse],
        project: dg.ResourceParam[Project],
    ) -> dg.SensorResult:
        instance = context.instance
        cursor = Cursor.model_validate_json(context.cursor or "{}")
        orphans = [] if is_preview(context) else fail_orphans(instance, location_of(context))
        notes = [f"Ended the run {run_id[:8]}, whose process is gone." for run_id in orphans]
        seen_before = list(cursor.failed)
        _read_endings(instance, cursor)
        failed = find_runs(instance, run_ids=cursor.failed) if cursor.failed else []
        cut_short, resumptions = resume(instance, suites, failed)
        cursor.failed = [run.run_id for run in failed if run in cut_short or awaits_retry(run)]
        if not is_preview(context):
            # The next tick resumes them, by when a retry that was just being made can be seen.
            withdraw_lost_retries(instance, seen_before)
        now_s = now().timestamp()
        cursor.owed = [pending for pending in cursor.owed if now_s - pending.ended_s < _KEPT_S]
        eligible = [
            pending
            for pending in cursor.owed
            if (pending.suite in suites or not pending.is_parked)
            and not (pending.failures and now_s < pending.due_s)
        ]
        runs = [*cut_short, *unfinished_runs(instance)] if eligible else []
        busy = {build for run in runs for build in partitions.builds_in(run, partitions.RESULTS)}
        gathering = _gathering(runs, [o for o in eligible if (o.suite, o.build) not in busy], now_s)
        # A run launched from a preview has no run key, so the daemon would launch it again.
        requests = [] if is_preview(context) else resumptions
        batches: dict[tuple[str, str], list[Pending]] = defaultdict(list)
        deadline_s = time.monotonic() + TICK_BUDGET_S
        waits = {(pending.suite, pending.build): "the next tick" for pending in eligible}
        for pending in eligible:
            count = len(requests) + sum(map(len, batches.values()))
            if count >= _REQUESTS_PER_TICK or time.monotonic() > deadline_s:
                break
            if pending.suite in gathering and not pending.held:
                waits[pending.suite, pending.build] = "other builds of its backfill"
                continue
            if (pending.suite, pending.build) in busy or _more_to_come(instance, pending):
                waits[pending.suite, pending.build] = "its other runs to end"
                continue
            if not (pending.held or _is_due(instance, pending)):
                cursor.owed.remove(pending)
                notes.append(f"{pending.build} of {pending.suite} needs no further comparison.")
            elif pending.suite not in suites or not _still_loads(suites[pending.suite], project):
                pending.is_parked = True
                waits[pending.suite, pending.build] = _MENDING
            elif launches := _launch_held(
                suites[pending.suite], pending, CachingWarehouse(warehouse)
            ):
                requests += launches
                waits[pending.suite, pending.build] = "the cases that were held back"
            else:
                cursor.owed.remove(pending)
                if not pending.held or _is_due(instance, pending):
                    # One that has failed goes alone, so that it can't fail the others again.
                    batches[pending.suite, pending.build if pending.failures else ""].append(
                        pending
                    )
        requests += map(_request, batches.values())
        if requests and not is_preview(context):
            limit_new_pools(instance, project.site)
        if cut_short:
            notes.append(f"Resuming {counted(len(cut_short), 'run')} that got cut short.")
        notes += [_waiting(p, waits.get((p.suite, p.build)), suites) for p in cursor.owed]
        skipped = tell(context, requests, notes, "No build is waiting to be compared.")
        return dg.SensorResult(requests, skipped, cursor.model_dump_json())

    return compare_finished_builds


def _waiting(pending: Pending, cause: str | None, suites: Mapping[str, Suite]) -> str:
    if pending.suite not in suites:
        cause = _MENDING
    elif cause is None:
        again = datetime.fromtimestamp(pending.due_s, UTC)
        cause = f"another try at {again:%Y-%m-%d %H:%M} UTC, as its comparison failed"
    return f"{pending.build} of {pending.suite} is waiting for {cause}."


def _gathering(runs: Sequence[dg.DagsterRun], ready: Sequence[Pending], now_s: float) -> set[str]:
    """Return the suites whose backfill will soon have more builds for the same comparison run."""
    backfills = (run for run in runs if origin_of(run) is Origin.BACKFILL)
    suites = {s for run in backfills for s, _ in partitions.builds_in(run, partitions.RESULTS)}
    return suites - {pending.suite for pending in ready if now_s - pending.ended_s > _GATHER_S}


def _request(batch: Sequence[Pending]) -> dg.RunRequest:
    *others, last = batch
    return run_requests.compare(
        last.suite,
        last.build,
        last.run_id,
        with_history=True,
        failures=last.failures,
        also=[pending.build for pending in others],
    )


def _still_loads(suite: Suite, project: Project) -> bool:
    """Return whether a suite's file still loads. A run reads it afresh, with any later edits."""
    with suppress(PacecarError):
        return Project(project.folder).suite(str(suite.path)).name == suite.name
    return False


def _launch_held(suite: Suite, pending: Pending, warehouse: Warehouse) -> list[dg.RunRequest]:
    """Launch the held cases whose turn has come. Waiting here, not in a run, takes no pool slot."""
    try:
        due = [
            name
            for name in pending.held.keys() & suite.cases.keys()
            if not is_held_back(suite, suite.cases[name], pending.build, warehouse)
        ]
    except Damaged:
        return []  # The comparison will say so, and other suites must not wait.
    return [
        run_requests.measure_case(
            suite.name, pending.build, name, pending.held.pop(name), pending.run_id
        )
        for name in due
    ]


def _held(run: dg.DagsterRun) -> dict[str, Origin]:
    if HELD_TAG not in run.tags or CLI_TAG in run.tags or run.is_success:
        return {}
    return {partitions.split_key(run.tags[PARTITION_TAG])[1]: Origin(run.tags[HELD_TAG])}


def _read_endings(instance: dg.DagsterInstance, cursor: Cursor) -> None:
    ended_s: dict[str, float] = {}
    for ending in _ENDINGS:
        after = dg.RunStatusChangeRecordsFilter(ending, after_storage_id=cursor.seen.get(ending, 0))
        found = instance.fetch_run_status_changes(after, _EVENTS_PER_TICK, ascending=True)
        for record in found.records:
            ended_s[record.event_log_entry.run_id] = record.event_log_entry.timestamp
            cursor.seen[ending] = record.storage_id
    runs = find_runs(instance, run_ids=list(ended_s)) if ended_s else []
    cursor.failed += [run.run_id for run in runs if run.status is dg.DagsterRunStatus.FAILURE]
    news = [pending for run in runs for pending in _pending_after(run, ended_s[run.run_id])]
    latest: dict[tuple[str, str], Pending] = {}
    for pending in sorted([*cursor.owed, *news], key=lambda pending: pending.ended_s):
        if earlier := latest.get((pending.suite, pending.build)):
            pending.held = earlier.held | pending.held
            if pending.failures and not earlier.failures:
                continue  # The results still have their first comparison to come.
        latest[pending.suite, pending.build] = pending
    cursor.owed = list(latest.values())


def _pending_after(run: dg.DagsterRun, ended_s: float) -> Iterator[Pending]:
    measured = partitions.builds_in(run, partitions.RESULTS)
    for suite, build in measured:
        yield Pending(suite=suite, build=build, run_id=run.run_id, ended_s=ended_s, held=_held(run))
    failures = int(run.tags.get(FAILURES_TAG, 0)) + 1
    if run.status is dg.DagsterRunStatus.FAILURE and not measured and failures <= len(_BACKOFFS_S):
        for suite, build in partitions.builds_in(run, partitions.COMPARISON):
            yield Pending(
                suite=suite, build=build, run_id=run.run_id, ended_s=ended_s, failures=failures
            )


def _more_to_come(instance: dg.DagsterInstance, pending: Pending) -> bool:
    """Return whether a retry or another case of `pacecar run` is to come, though none runs now."""
    run = instance.get_run_by_id(pending.run_id)
    if run is None:
        return False
    # Its retry may have been made since the unfinished runs were listed.
    return not attempt_is_over(instance, run.run_id) or bool(tagged_process_is_alive(run, CLI_TAG))


def _is_due(instance: dg.DagsterInstance, pending: Pending) -> bool:
    """Return whether to compare: not if its partition is gone, or a later comparison covers it."""
    if pending.build.endswith(BISECT_SUFFIX):
        return False  # The bisection judges its own steps.
    if not instance.has_dynamic_partition(partitions.builds_name(pending.suite), pending.build):
        return False
    same_build = timed_runs(
        instance,
        tags={PARTITION_TAG: pending.build},
        updated_after=datetime.fromtimestamp(pending.ended_s - 1, UTC),
    )
    return not any(
        record.start_s > pending.ended_s
        and not record.run.is_failure_or_canceled
        and (pending.suite, pending.build)
        in partitions.builds_in(record.run, partitions.COMPARISON)
        for record in same_build
    )
