"""Summarizes a suite: its newest build, and whether its nights still bring results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import pairwise, takewhile
from statistics import median_low
from zoneinfo import ZoneInfo

from cronsim import CronSim

from benchmark_assets.builds.corrections import voided
from benchmark_assets.builds.keys import IMPORTED_SUFFIX
from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.builds.trigger_log import TriggerLog
from benchmark_assets.catalog.suite import Suite
from resources.model.correction_rows import Correction
from resources.model.records import BuildKind, PinnedBuild, Verdict
from resources.warehouse.base import Warehouse

REACH = 30
"""The verdicts of at most this many builds are read."""
_DAY = timedelta(days=1)
_TICK_GRACE = timedelta(hours=1)
_TAG_GRACE = timedelta(hours=12)
"""An image comes when its own build ends, which is not at the same time each night."""
_GAPS_FOR_A_PERIOD = 3


@dataclass(frozen=True)
class Overview:
    build: str | None = None
    """This is the newest of the suite's own builds, or None if it has none."""
    built_at: datetime | None = None
    tally: dict[Verdict, int] = field(default_factory=dict)
    """This counts that build's verdicts, worst first. It is empty until the build is judged."""
    missing_nights: int = 0
    """The trigger expected another build on this many nights since that one."""
    missing_reason: str = ""
    """This is the reason that a trigger last noted. It is empty if none did, as with no daemon."""
    unmeasured_builds: int = 0
    """This many of the latest judged builds in a row, up to `REACH`, have only `unmeasured`."""
    unmeasured_since: str | None = None
    """This is the oldest of those unmeasured builds."""
    unmeasured_reason: str = ""
    """This is the commonest reason in the newest of those unmeasured builds."""
    void_since: list[Correction] = field(default_factory=list)
    """These made void the nights that are newer than `build`, of which nothing is known."""


def overview_of(suite: Suite, warehouse: Warehouse, now: datetime) -> Overview:
    """Return the suite's overview, reading verdicts only back to the last measured build."""
    builds = builds_of(suite.name, warehouse, suite)[::-1]
    own = [row for row in builds if row.kind is BuildKind.NIGHT]
    newer = takewhile(lambda row: row.kind is not BuildKind.NIGHT, builds)
    void = [r for r in newer if r.kind is BuildKind.VOID and not r.build.endswith(IMPORTED_SUFFIX)]
    corrections = voided(suite.name, warehouse) if void else {}
    void_since = [corrections[row.build] for row in void if row.build in corrections]
    log = TriggerLog(suite.name, warehouse)
    if not own:
        missed = log.events("missed")
        nights = len({row.noted_at.date() for row in missed})
        reason = missed[-1].reason if missed else ""
        return Overview(missing_nights=nights, missing_reason=reason, void_since=void_since)

    newest = own[0]
    # A tick that finds a build which the sensor launched the evening before has missed nothing.
    seen = [row.noted_at for row in log.events("seen", newest.build)[:1]]
    # A void night did bring a build, so the trigger is not at fault.
    arrived = max(*seen, *(at for row in (newest, *void) for at in (row.built_at, row.pinned_at)))
    missing = _missing_nights(suite, own[:REACH], arrived, now)
    notes = [row for row in log.events("missed") if row.noted_at > arrived] if missing else []

    tally: Counter[Verdict] = Counter()
    unmeasured: dict[str, str] = {}
    for build in own[:REACH]:
        said = _verdicts_and_reasons(build, warehouse)
        if build is newest:
            tally.update(verdict for verdict, _ in said)
        if any(verdict is not Verdict.UNMEASURED for verdict, _ in said):
            break
        if said:
            unmeasured[build.build] = Counter(reason for _, reason in said).most_common(1)[0][0]
    return Overview(
        build=newest.build,
        built_at=newest.built_at,
        tally={verdict: tally[verdict] for verdict in Verdict if tally[verdict]},
        missing_nights=missing,
        missing_reason=notes[-1].reason if notes else "",
        unmeasured_builds=len(unmeasured),
        unmeasured_since=next(reversed(unmeasured), None),
        unmeasured_reason=next(iter(unmeasured.values()), ""),
        void_since=void_since,
    )


def _verdicts_and_reasons(build: PinnedBuild, warehouse: Warehouse) -> list[tuple[Verdict, str]]:
    rows = warehouse.scan_latest_verdicts(build.suite, ["verdict", "reason"], build=build.build)
    return sorted((Verdict(row["verdict"]), row["reason"]) for row in rows.to_pylist())


def _missing_nights(
    suite: Suite, newest_first: Sequence[PinnedBuild], arrived: datetime, now: datetime
) -> int:
    trigger = suite.spec.trigger
    if trigger.cron:
        zone = ZoneInfo(trigger.timezone)
        return _days_with_a_tick(trigger.cron, arrived.astimezone(zone), now - _TICK_GRACE)
    if not trigger.new_tag:
        return 0
    # Without a schedule, only the images so far can tell that they come weekly.
    days = sorted({build.built_at.date() for build in newest_first})
    gaps = [after - before for before, after in pairwise(days)]
    usual = median_low(gaps) if len(gaps) >= _GAPS_FOR_A_PERIOD else _DAY
    return max(0, (now - _TAG_GRACE - arrived) // usual)


def _days_with_a_tick(cron: str, after: datetime, until: datetime) -> int:
    """Count the days after that of `after`, in its time zone, on which the schedule ticks."""
    days = 0
    while True:
        end_of_day = datetime.combine(after.date(), time(23, 59, 59), after.tzinfo)
        tick = next(CronSim(cron, end_of_day), None)
        if tick is None or tick > until:
            return days
        days, after = days + 1, tick
