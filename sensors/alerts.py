"""Sends the alerts that are due.

The warehouse says what is due and what was sent. The cursor spares it work, and times retries.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

import dagster as dg
from pydantic import BaseModel

from benchmark_assets.alerting.planning import OutgoingAlert, Plan, plan, plan_removed
from benchmark_assets.assets import partitions
from benchmark_assets.assets.searches import BISECTION, ISOLATION
from benchmark_assets.assets.undocumented import LastMaterialized, is_preview
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.catalog.site import Site
from benchmark_assets.catalog.suite import Suite
from resources.model.alert_rows import AlertRow
from resources.model.correction_rows import Correction
from resources.model.finding_rows import FindingRow, FindingState
from resources.model.records import fingerprint, now
from resources.warehouse.base import Warehouse
from sensors.alert_delivery import Delivery, deliver
from sensors.parallel import Tasks, by_group, dealt
from sensors.previews import preview_result
from sensors.removed_suites import Removals

_SUITES_PER_TICK = 40
_READERS = 8
_READING_BUDGET_S = 15.0
_ACCEPTANCE_BUDGET_S = 5.0
# A nightly that fails to appear makes no event, and nor does an acceptance or a correction.
_LOOK_ANYWAY_AFTER = timedelta(hours=6)
_ASK_FOR_ACCEPTANCES_EVERY = timedelta(minutes=2)
_MIN_BACKOFF = timedelta(seconds=30)
_MAX_BACKOFF = timedelta(minutes=15)
_MAX_RETRY_AFTER = timedelta(days=1)


class Watch(BaseModel):
    stamp: str
    """This is a fingerprint of the suite's events and settings when it was last looked at."""
    look_at: datetime
    open_findings: dict[str, str] = {}


class Backoff(BaseModel):
    failures: int
    until: datetime
    cause: str


class Cursor(BaseModel):
    watches: dict[str, Watch] = {}
    rests: dict[str, Backoff] = {}
    """This holds the back-off of each route whose last try failed."""
    unstored: list[AlertRow] = []
    """These alerts were sent, but the warehouse has not taken them yet."""
    asked_at: datetime | None = None
    """The warehouse was last asked for acceptances and corrections at this time."""
    corrected: dict[str, int] = {}
    """For each suite with a correction, this counts its rows of corrections and of findings."""
    removals: Removals = Removals()


def build_alert_sensor(project: Project, suites: Sequence[Suite]) -> dg.SensorDefinition:
    site, status = project.site, dg.DefaultSensorStatus
    by_name = {suite.name: suite for suite in suites}
    planning, removal = Tasks[Plan](), Tasks[list[str]]()
    assets = (partitions.COMPARISON, BISECTION, ISOLATION)
    watched = LastMaterialized(partitions.asset_key(s.name, a) for s in suites for a in assets)

    @dg.sensor(
        minimum_interval_seconds=30,
        default_status=status.RUNNING if site.is_prod else status.STOPPED,
        description="Tells each suite's owner of findings, and of nights without a result.",
    )
    def send_alerts(
        context: dg.SensorEvaluationContext, warehouse: dg.ResourceParam[Warehouse]
    ) -> dg.SensorResult:
        cursor, moment = Cursor.model_validate_json(context.cursor or "{}"), now()
        quarantine = project.quarantine_or_fault()
        stamps = _stamps(watched.times_s(context.instance), suites, site, quarantine)
        faults = [quarantine.fault] if quarantine.fault else []
        try:
            cursor.removals.refresh(AlertRow, project, warehouse, moment, removal)
        except Exception as error:
            faults.append(f"Removed suites will be looked for again: {error}")
        stamps |= dict.fromkeys(cursor.removals.suites, fingerprint(site.alerts)[:12])
        cursor.watches = {name: watch for name, watch in cursor.watches.items() if name in stamps}
        cursor.rests = {name: rest for name, rest in cursor.rests.items() if name in site.alerts}
        if not cursor.asked_at or cursor.asked_at + _ASK_FOR_ACCEPTANCES_EVERY <= moment:
            _notice_changes_by_hand(cursor, warehouse, moment)
        tasks: dict[str, Callable[[], Plan]] = {
            name: partial(plan, by_name[name], site, quarantine, warehouse, moment, cursor.unstored)
            if name in by_name
            else partial(plan_removed, name, site, warehouse, moment, cursor.unstored)
            for name in _due(stamps, cursor, moment)
        }
        outgoing: list[OutgoingAlert] = []
        plans = planning.run(dealt(tasks, _READERS), _READING_BUDGET_S, stamps)
        faults += [f"{name} is left for the next tick." for name in tasks if name not in plans]
        for name, found in plans.items():
            watch = Watch(stamp=stamps[name], look_at=moment + _LOOK_ANYWAY_AFTER)
            if isinstance(found, Exception):
                faults.append(f"{name} will be looked at again: {found}")
                watch.look_at = moment + 2 * _MIN_BACKOFF
            else:
                outgoing += found.outgoing
                watch.open_findings = found.open_findings
            cursor.watches[name] = watch
        paused = {name for name, rest in cursor.rests.items() if rest.until > moment}
        ready = [alert for alert in outgoing if alert.row.route not in paused]
        if is_preview(context):
            return preview_result(
                (f"send to {one.row.route}: {one.row.title}" for one in ready), faults
            )
        delivery = deliver(ready, cursor.unstored, site.alerts, warehouse)
        faults += _plan_retries(cursor, outgoing, delivery, now())
        sent = [f"Sent to {row.route}: {row.title}." for row in delivery.sent]
        said = " ".join([*faults, *sent])[:4000] or "Nothing is due."
        return dg.SensorResult(skip_reason=said, cursor=cursor.model_dump_json())

    return send_alerts


def _stamps(
    times_s: Mapping[dg.AssetKey, float],
    suites: Sequence[Suite],
    site: Site,
    quarantine: Quarantine,
) -> dict[str, str]:
    """Return for each suite a fingerprint that changes when an alert may have become due."""
    in_force = [entry for entry in quarantine.entries if entry.expires >= quarantine.today]
    settings = fingerprint(site.alerts, in_force)
    times = defaultdict(list)
    for key, time_s in times_s.items():
        if time_s:
            times[key.path[0]].append(time_s)
    return {s.name: fingerprint(settings, s.spec.owner, sorted(times[s.name]))[:12] for s in suites}


def _notice_changes_by_hand(cursor: Cursor, warehouse: Warehouse, moment: datetime) -> None:
    """Mark suites with a new acceptance or correction as due. A failure is retried later."""
    if not cursor.watches:
        return
    cursor.asked_at, watches = moment, dict(cursor.watches)
    questions = {
        "accepted": partial(_accepted, watches, warehouse),
        "corrected": partial(_corrected, list(watches), warehouse),
    }
    found = by_group({name: {name: ask} for name, ask in questions.items()}, _ACCEPTANCE_BUDGET_S)
    due: set[str] = set()
    if isinstance(accepted := found.get("accepted"), Counter):
        due |= accepted.keys()
    if isinstance(corrected := found.get("corrected"), Counter):
        due |= {name for name, rows in corrected.items() if rows != cursor.corrected.get(name)}
        cursor.corrected = dict(corrected)
    for name in due:
        watches[name].look_at = moment


def _accepted(watches: Mapping[str, Watch], warehouse: Warehouse) -> Counter[str]:
    """Count, for each suite, the acceptances of findings that were open when it was last seen."""
    if not (suites := [name for name, watch in watches.items() if watch.open_findings]):
        return Counter()
    rows = warehouse.scan(
        FindingRow,
        ["suite", "finding"],
        suite=suites,
        build={build for watch in watches.values() for build in watch.open_findings.values()},
        state=FindingState.ACCEPTED.value,
    ).to_pylist()
    return Counter(r["suite"] for r in rows if r["finding"] in watches[r["suite"]].open_findings)


def _corrected(suites: Sequence[str], warehouse: Warehouse) -> Counter[str]:
    """Count the rows of each corrected suite. Its findings change a while after the correction."""
    rows = Counter(warehouse.scan(Correction, ["suite"], suite=suites)["suite"].to_pylist())
    if rows:
        rows.update(warehouse.scan(FindingRow, ["suite"], suite=list(rows))["suite"].to_pylist())
    return rows


def _due(stamps: Mapping[str, str], cursor: Cursor, moment: datetime) -> list[str]:
    """Return the suites to look at, those with news first, so that retries can't crowd them out."""
    seen = {name: w for name, w in cursor.watches.items() if w.stamp == stamps[name]}
    waiting = [name for name in stamps if name in seen and seen[name].look_at <= moment]
    waiting.sort(key=lambda name: seen[name].look_at)
    return [*(name for name in stamps if name not in seen), *waiting][:_SUITES_PER_TICK]


def _plan_retries(
    cursor: Cursor, outgoing: Sequence[OutgoingAlert], delivery: Delivery, moment: datetime
) -> list[str]:
    """Note when to try again what is still due, and return a sentence for each fault."""
    sent = {row.id: row for row in delivery.sent}
    cursor.unstored = [r for r in (*cursor.unstored, *sent.values()) if r.id not in delivery.stored]
    for row in (*sent.values(), *(row for row, _ in delivery.refused)):
        cursor.rests.pop(row.route, None)
    for name, error in delivery.route_faults.items():
        failures = cursor.rests[name].failures + 1 if name in cursor.rests else 1
        backed_off = min(_MIN_BACKOFF * 2 ** min(failures - 1, 10), _MAX_BACKOFF)
        asked = timedelta(seconds=min(error.wait_s, _MAX_RETRY_AFTER.total_seconds()))
        until = moment + max(backed_off, asked)
        cursor.rests[name] = Backoff(failures=failures, until=until, cause=str(error))
    refused = {row.id for row, _ in delivery.refused}
    for row in (alert.row for alert in outgoing if alert.row.id not in sent):
        again_at = cursor.rests[row.route].until if row.route in cursor.rests else moment
        watch = cursor.watches[row.suite]
        watch.look_at = min(watch.look_at, moment + _MAX_BACKOFF if row.id in refused else again_at)
    # A route that nothing has waited for in so long is no longer known to be failing.
    cursor.rests = {n: r for n, r in cursor.rests.items() if r.until > moment - _MAX_BACKOFF}
    faults = [
        f"{name} is paused until {rest.until:%H:%M:%S} UTC: {rest.cause}"
        for name, rest in cursor.rests.items()
    ]
    faults += [f"{row.route} refused {row.title!r}: {error}" for row, error in delivery.refused]
    if cursor.unstored:
        faults.append(f"Sent alerts are waiting to be stored. {delivery.warehouse_fault}")
    return faults
