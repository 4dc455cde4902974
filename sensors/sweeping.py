"""Finds and removes what this installation left on its targets, storing its results first."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import dagster as dg

from benchmark_assets.assets import partitions
from benchmark_assets.assets.orphans import OrphanCollector
from benchmark_assets.assets.undocumented import is_preview
from benchmark_assets.catalog.project import Project
from resources.errors import PacecarError, Unavailable
from resources.launchers.base import Launcher, Leftover
from resources.launchers.targets import Launchers
from resources.model.records import Trial, now
from resources.registry.client import Registry
from resources.storage.artifacts import Artifacts
from resources.warehouse.base import Warehouse
from sensors import run_requests
from sensors.parallel import by_group
from sensors.previews import preview_result
from sensors.runs import attempt_is_over, fail_orphans
from sensors.ticks import tell

_REMOVING_BUDGET_S = 25.0


@dataclass
class Found:
    target: str
    leftover: Leftover
    why: str | None
    """This says why the object may be removed, and is None while it is live."""
    stored: Trial | None = None
    """This is the trial's result, once that is collected."""
    note: str = ""
    """This says what became of the result, if there was or may have been one."""


def survey(
    launchers: Launchers, instance: dg.DagsterInstance, budget_s: float
) -> tuple[list[Found], list[str]]:
    """Return what is on the targets, and the errors of those that could not be asked."""

    def ask(target: str) -> list[Leftover]:
        return launchers.open(target).leftovers()

    asks = {name: {name: partial(ask, name)} for name in launchers.targets}
    answers = by_group(asks, budget_s)
    found, errors = [], []
    for target in launchers.targets:
        answer = answers.get(target, TimeoutError(f"no answer in {budget_s:g} s"))
        if isinstance(answer, Exception):
            errors.append(f"{target}: {answer}")
        else:
            found += [Found(target, left, _why(left, instance, now())) for left in answer]
    return found, errors


def _why(leftover: Leftover, instance: dg.DagsterInstance, moment: datetime) -> str | None:
    if attempt_is_over(instance, leftover.attempt):
        return "orphaned"
    return "expired" if _has_expired(leftover, moment) else None


def _has_expired(leftover: Leftover, moment: datetime) -> bool:
    return bool(leftover.expires_at and leftover.expires_at < moment)


def remove(collector: OrphanCollector, chosen: list[Found], budget_s: float) -> list[str | None]:
    """Remove the objects, and return for each None if it is gone, or else why it is not."""
    opened = {found.target: collector.launchers.open(found.target) for found in chosen}
    tasks = {
        target: {
            str(index): partial(_collect_and_remove, collector, launcher, found)
            for index, found in enumerate(chosen)
            if found.target == target
        }
        for target, launcher in opened.items()
    }
    answers = by_group(tasks, budget_s)
    outcomes = (
        answers.get(str(index), TimeoutError("out of time")) for index in range(len(chosen))
    )
    return [None if outcome is None else str(outcome) for outcome in outcomes]


def _collect_and_remove(collector: OrphanCollector, launcher: Launcher, found: Found) -> None:
    """Store a leftover's result, and then remove the leftover.

    After a temporary fault a workload is kept until it expires, as it may hold the only result.
    """
    try:
        # A live run reads its own trial.
        if found.why and (trial := collector.collect(found.leftover)):
            found.stored, found.note = trial, f"Stored {trial.id}, which had finished unread."
    except Exception as error:
        is_lasting = isinstance(error, PacecarError) and not isinstance(error, Unavailable)
        if not (is_lasting or _has_expired(found.leftover, now())):
            raise Unavailable(f"its result could not be read yet: {error}") from error
        found.note = f"Could not read the result of {found.leftover.name}: {error}"
    launcher.remove(found.leftover)


def _described(item: Found) -> str:
    return f"{item.why} {item.leftover.kind} {item.leftover.name} on {item.target}"


def build_sweep_sensor(suites: Collection[str]) -> dg.SensorDefinition:
    assets = (partitions.COMPARISON, partitions.HISTORY)
    keys = [partitions.asset_key(suite, asset) for suite in suites for asset in assets]

    @dg.sensor(
        asset_selection=dg.AssetSelection.assets(*keys) if keys else None,
        minimum_interval_seconds=120,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Removes this installation's expired and orphaned objects from its targets.",
    )
    def sweep_targets(
        context: dg.SensorEvaluationContext,
        *,
        project: dg.ResourceParam[Project],
        launchers: dg.ResourceParam[Launchers],
        warehouse: dg.ResourceParam[Warehouse],
        artifacts: dg.ResourceParam[Artifacts],
        registry: dg.ResourceParam[Registry],
    ) -> dg.SensorResult:
        if not is_preview(context):
            fail_orphans(context.instance)
        found, notes = survey(launchers, context.instance, budget_s=20)
        chosen = [item for item in found if item.why]
        if is_preview(context):
            return preview_result((f"remove {_described(item)}" for item in chosen), notes)
        collector = OrphanCollector(
            context.instance, project, launchers, warehouse, artifacts, registry
        )
        # The attempts, by trial, whose result may yet be stored after this tick has ended.
        unsettled: dict[str, str] = {}
        for item, error in zip(chosen, remove(collector, chosen, _REMOVING_BUDGET_S), strict=True):
            if error and item.leftover.trial:
                unsettled[item.leftover.trial] = item.leftover.attempt
            what = _described(item)
            notes += filter(None, [item.note])
            notes.append(f"Could not remove {what}: {error}." if error else f"Removed {what}.")
        for note in notes:
            context.log.warning(note)
        stored = {
            build: f"sweeping {trial}"
            for trial, attempt in json.loads(context.cursor or "{}").items()
            if trial not in unsettled and (run := context.instance.get_run_by_id(attempt))
            for build in partitions.builds_in(run, partitions.RESULTS)
        }
        stored |= {(t.suite, t.build): t.id for item in chosen if (t := item.stored)}
        requests = run_requests.compare_again(context.instance, suites, stored)
        skip = tell(context, requests, notes, "Nothing to remove.")
        return dg.SensorResult(requests, skip_reason=skip, cursor=json.dumps(unsettled))

    return sweep_targets
