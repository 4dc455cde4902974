"""Answers sensors' questions about Dagster's runs."""

from collections.abc import Sequence

import dagster as dg
import psutil

from benchmark_assets.assets import partitions, run_identity
from benchmark_assets.assets.run_identity import PROCESS_TAG, tagged_process_is_alive
from benchmark_assets.assets.undocumented import (
    FAILURE_REASON_TAG,
    LOCATION_TAG,
    PARTITION_TAG,
    RETRY_RUN_TAG,
    WILL_RETRY_TAG,
    end_run,
    find_runs,
    launched_process,
    parent_of,
    timed_runs,
    was_cancelled,
    withdraw_retry,
)
from resources.model.records import now

_CLOCK_SLACK_S = 30
_RETRY_COMES_WITHIN_S = 300
_RESUMABLE_FOR_S = 3600
"""A run is not resumed after this long, since no daemon is coming or the suite is gone."""
_Status = dg.DagsterRunStatus


def fail_orphans(instance: dg.DagsterInstance, location: str | None = None) -> list[str]:
    """End the runs whose process is gone, and return their ids.

    Dagster never notices the death of a run that it did not launch, or after a reboot. A sensor
    names its code `location`, which also finds runs that have not tagged their process.
    """
    ended = []
    for run in find_runs(instance, statuses=[_Status.STARTED, _Status.CANCELING]):
        is_alive = tagged_process_is_alive(run, PROCESS_TAG)
        if is_alive is None and location and run.tags.get(LOCATION_TAG) == location:
            is_alive = _launched_process_is_alive(instance, run)
        # It may have ended properly since it was listed.
        if is_alive is False and (current := instance.get_run_by_id(run.run_id)):
            end_run(instance, current, "The run's process is gone.")
            ended += [] if current.is_finished else [run.run_id]
    return ended


def _launched_process_is_alive(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool | None:
    """Return whether a run's process is alive, or None if that can't be known.

    The default launcher starts runs on the machine that evaluates their location's sensors.
    """
    if not (launched := launched_process(instance, run)):
        return None
    pid, started_s = launched
    try:
        process = psutil.Process(pid)
        is_reused = process.create_time() > started_s + _CLOCK_SLACK_S
        return not is_reused and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def awaits_retry(run: dg.DagsterRun) -> bool:
    return run.tags.get(WILL_RETRY_TAG) == "true" and RETRY_RUN_TAG not in run.tags


def withdraw_lost_retries(instance: dg.DagsterInstance, run_ids: Sequence[str]) -> None:
    """Stop waiting for a retry that Dagster has announced, and not launched in time.

    Its daemon looks at each failure once, and skips one that is still being written.
    """
    for timed in timed_runs(instance, run_ids=run_ids) if run_ids else []:
        if awaits_retry(timed.run) and now().timestamp() - timed.end_s > _RETRY_COMES_WITHIN_S:
            withdraw_retry(instance, timed.run)


def resumption_due_s(instance: dg.DagsterInstance, run: dg.DagsterRun) -> float | None:
    """Return when a run that was cut short is resumed, unless retried first. None means never."""
    if not (_was_cut_short(run) and (timed := timed_runs(instance, run_ids=[run.run_id]))):
        return None
    ended_s, rest_s = timed[0].end_s, run_identity.wait_before_resuming_s(instance, run)
    if rest_s is None or now().timestamp() - ended_s > _RESUMABLE_FOR_S:
        return None
    first = run_identity.first_run_of_attempt(instance, run.run_id).run
    is_dropped = was_cancelled(instance, run, first) or _is_superseded(instance, run)
    return None if is_dropped else ended_s + rest_s


def _was_cut_short(run: dg.DagsterRun) -> bool:
    """Return whether a results run met an outage, or failed without its step failing.

    Any other step that fails has a result or a fault of the suite to show.
    """
    if run.status is not _Status.FAILURE or not partitions.builds_in(run, partitions.RESULTS):
        return False
    is_outage = run.tags.get(run_identity.OUTAGE_TAG) == run.run_id
    return is_outage or run.tags.get(FAILURE_REASON_TAG) != "STEP_FAILURE"


def _is_superseded(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Return whether the case has a newer run: a retry, a resumption or somebody's own."""
    alike = {PARTITION_TAG: run.tags[PARTITION_TAG]}
    builds = set(partitions.builds_in(run, partitions.RESULTS))
    return run.run_id != next(
        other.run_id
        for other in find_runs(instance, tags=alike)
        if builds.intersection(partitions.builds_in(other, partitions.RESULTS))
    )


def attempt_is_over(instance: dg.DagsterInstance, attempt: str) -> bool:
    """Return whether an attempt has ended. An unknown one has not: another instance may own it."""
    run = instance.get_run_by_id(attempt)
    if run and RETRY_RUN_TAG in run.tags:
        return attempt_is_over(instance, run.tags[RETRY_RUN_TAG])
    if not (run and run.is_finished) or awaits_retry(run) or resumption_due_s(instance, run):
        return False
    if not _was_cut_short(run):
        return True
    resumptions = find_runs(instance, tags={run_identity.RESUMES_TAG: attempt})
    return all(attempt_is_over(instance, r.run_id) for r in resumptions if not parent_of(r))
