"""Keeps the report up to date, with one run for a burst of news."""

from collections.abc import Sequence
from datetime import UTC, datetime

import dagster as dg
from pydantic import BaseModel

from benchmark_assets.assets import partitions
from benchmark_assets.assets.report import REPORT
from benchmark_assets.assets.under_way import unfinished_runs
from benchmark_assets.assets.undocumented import LastMaterialized, assets_of
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Suite
from resources.model.bisection_rows import BisectionRow
from resources.model.correction_rows import Correction
from resources.model.isolation_rows import IsolationRow
from resources.model.records import Acceptance, now
from resources.warehouse.base import Warehouse
from sensors.parallel import by_group
from sensors.ticks import tell

_QUIET_S = 120
"""The report is refreshed once there has been no more news for this long."""
_MAX_DELAY_S = 15 * 60
"""News waits at most this long in all, even if more keeps coming, as during a backfill."""
_OLDEST_S = 3 * 3600
"""A report this old is refreshed, as missing nights and expired quarantines make no news."""
_LOOK_EVERY_S = 300


class Cursor(BaseModel):
    asked_s: float
    """A report was last asked for at this time."""
    seen: dict[str, float] = {}
    """This holds, for each kind of news, a number that changes with it."""
    looked_s: float = 0
    """The warehouse was last checked at this time."""
    first_news_s: float | None = None
    last_news_s: float = 0


def build_report_sensor(project: Project, suites: Sequence[Suite]) -> dg.SensorDefinition:
    assets = (partitions.COMPARISON, partitions.HISTORY)
    watched = LastMaterialized(
        partitions.asset_key(suite.name, asset) for suite in suites for asset in assets
    )

    @dg.sensor(
        asset_selection=dg.AssetSelection.assets(REPORT),
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Refreshes the report after comparisons, searches and corrections.",
    )
    def refresh_report(
        context: dg.SensorEvaluationContext, warehouse: dg.ResourceParam[Warehouse]
    ) -> dg.SensorResult:
        instance, now_s = context.instance, now().timestamp()
        cursor = Cursor.model_validate_json(context.cursor or f'{{"asked_s": {now_s}}}')
        marks = {
            "comparisons": max(watched.times_s(instance).values(), default=0),
            "quarantine": sum(
                path.lstat().st_mtime for path in project.folder.glob("quarantine.*")
            ),
            "broken suites": len(project.catalog.faults),
        }
        if now_s - cursor.looked_s >= _LOOK_EVERY_S:
            cursor.looked_s = now_s
            marks |= _stored_by_hand(warehouse)
        if any(mark != cursor.seen.get(kind, 0) for kind, mark in marks.items()):
            cursor.seen |= marks
            cursor.first_news_s, cursor.last_news_s = cursor.first_news_s or now_s, now_s

        requests, has_news = [], cursor.first_news_s is not None
        if now_s < (due_s := _due_s(cursor)):
            state = "There is news, and more may follow" if has_news else "There is no news"
            at = datetime.fromtimestamp(due_s, UTC)
            note = f"{state}. The report is next written at {at:%H:%M:%S} UTC."
        elif _is_being_written(instance):
            note = "A report is due, and waits for the one that is being written."
        else:
            why = "there is news" if has_news else f"it is {_OLDEST_S // 3600} hours old"
            note = f"Writing the report, as {why}."
            cursor.asked_s, cursor.first_news_s = now_s, None
            # Above measurements in the queue: it takes seconds and no hardware.
            requests.append(dg.RunRequest(f"report at {now_s}", tags={"dagster/priority": "10"}))
        return dg.SensorResult(requests, tell(context, requests, [note]), cursor.model_dump_json())

    return refresh_report


def _stored_by_hand(warehouse: Warehouse) -> dict[str, float]:
    """Count the acceptances, corrections and steps of searches. An outage is no news."""

    def count() -> int:
        tables = (Acceptance, Correction, BisectionRow, IsolationRow)
        return sum(len(warehouse.scan(table, ["id"])) for table in tables)

    rows = by_group({"warehouse": {"rows": count}}).get("rows")
    return {"rows": rows} if isinstance(rows, int) else {}


def _due_s(cursor: Cursor) -> float:
    if cursor.first_news_s is None:
        return cursor.asked_s + _OLDEST_S
    return min(cursor.last_news_s + _QUIET_S, cursor.first_news_s + _MAX_DELAY_S)


def _is_being_written(instance: dg.DagsterInstance) -> bool:
    return any(REPORT in assets_of(run) for run in unfinished_runs(instance))
