"""Works out which alert is due, from how things stand and what a route was told.

opened ──► [culprit] ──► [isolated] ──► fixed | accepted | removed
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.findings.searches import Searches
from benchmark_assets.findings.wording import culprit
from resources.model.alert_rows import AlertEvent, AlertRow
from resources.model.finding_rows import FindingRow
from resources.model.records import Origin

NO_NIGHTLY = "no_nightly"
UNMEASURED = "unmeasured"
_FRESH_FOR = timedelta(days=7)
_OF_THE_PAST = {Origin.BACKFILL, Origin.IMPORT}


@dataclass(frozen=True)
class Concern:
    """A concern is the current state of a topic that may need an alert, such as a finding."""

    topic: str
    build: str
    is_news: bool
    """This is true if it may be announced now. Either way, an open thread gets its ending."""
    ending: AlertEvent | None = None
    culprit: str = ""
    is_isolated: bool = False


@dataclass(frozen=True)
class DueAlert:
    event: AlertEvent
    episode: int
    handle: str = ""


def next_alert(concern: Concern, told: Sequence[AlertRow]) -> DueAlert | None:
    """Return the alert that is due, if any, given all that one route was `told` on the topic."""
    episode = max((row.episode for row in told), default=0)
    thread = [row for row in told if row.episode == episode]
    if not thread or any(row.event.closes for row in thread):
        is_due = concern.is_news and not concern.ending
        return DueAlert(AlertEvent.OPENED, episode + 1) if is_due else None
    if concern.ending:
        return DueAlert(concern.ending, episode, thread[0].handle)
    if concern.is_news and concern.culprit and not any(row.culprit for row in thread):
        return DueAlert(AlertEvent.CULPRIT, episode, thread[0].handle)
    is_untold = all(row.event is not AlertEvent.ISOLATED for row in thread)
    if concern.is_news and concern.is_isolated and is_untold:
        return DueAlert(AlertEvent.ISOLATED, episode, thread[0].handle)
    return None


def is_recent(origins: Collection[Origin], heard_at: datetime, now: datetime) -> bool:
    """Return whether it is news, unlike a backfill, an import or a long-abandoned suite's build."""
    return now - heard_at < _FRESH_FOR and not (origins and set(origins) <= _OF_THE_PAST)


def of_finding(
    row: FindingRow, searches: Searches, quarantine: Quarantine, now: datetime
) -> Concern:
    bisection, isolation = searches.of(row) if row.state.is_open else (None, None)
    # A later night confirms what a backfill saw only if a series is still past the threshold.
    is_seen_again = any(not (s.ending or s.calm_in) for s in row.series)
    origins = [row.origin, row.latest_origin] if is_seen_again else [row.origin]
    is_placed = bisection and (
        bisection.state == "found" or (bisection.state == "narrowed" and bisection.remaining)
    )
    return Concern(
        topic=row.finding,
        build=row.build,
        is_news=row.state.is_open
        and is_recent(origins, row.noted_at, now)
        and not quarantine.holds(row),
        ending=None if row.state.is_open else AlertEvent(row.state),
        culprit=culprit(bisection) if bisection and is_placed else "",
        is_isolated=bool(isolation and isolation.state == "found"),
    )


def of_streak(topic: str, build: str, nights: int, limit: int, is_news: bool) -> Concern:
    """Return the concern about consecutive nights with no build or result. Limit 0 turns it off."""
    return Concern(
        topic, build, is_news and 0 < limit <= nights, None if nights else AlertEvent.FIXED
    )
