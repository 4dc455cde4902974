"""Reads a suite's findings, nights and past alerts, and writes the messages that are due."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from benchmark_assets.alerting import due
from benchmark_assets.alerting.due import NO_NIGHTLY, UNMEASURED, Concern, DueAlert
from benchmark_assets.alerting.wording import Wording
from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.catalog.site import Site
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.explain.explanation import WHY, Explainer
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.findings.related import FindingDetails, details
from benchmark_assets.findings.searches import Searches
from benchmark_assets.findings.timeline import key_of
from benchmark_assets.findings.tracking import without_suite
from benchmark_assets.status.overview import Overview, overview_of
from resources.grouping import grouped
from resources.model.alert_rows import AlertEvent, AlertRow
from resources.model.bisection_rows import BisectionRow
from resources.model.correction_rows import Correction
from resources.model.finding_rows import FindingSeries
from resources.model.records import Judgement, PinnedBuild, Trial, Trigger, fingerprint
from resources.notifiers.base import Message, Notice
from resources.notifiers.settings import Route, routes_for
from resources.warehouse.base import Warehouse
from resources.warehouse.caching import CachingWarehouse


@dataclass(frozen=True)
class OutgoingAlert:
    message: Message
    row: AlertRow
    """This is stored once the message is sent, with the handle and the time filled in."""


@dataclass(frozen=True)
class Plan:
    outgoing: list[OutgoingAlert]
    open_findings: dict[str, str]
    """This maps the id of each open finding to its latest build."""


def plan(
    suite: Suite,
    site: Site,
    quarantine: Quarantine,
    warehouse: Warehouse,
    now: datetime,
    unstored: Collection[AlertRow] = (),
) -> Plan:
    """Return the alerts that are due. `unstored` were sent, but may not be in the warehouse yet."""
    return _plan(_Planner(suite.name, suite, site, quarantine, warehouse, now), unstored)


def plan_removed(
    suite: str, site: Site, warehouse: Warehouse, now: datetime, unstored: Collection[AlertRow] = ()
) -> Plan:
    """Return the alerts that close the open threads of a suite that has left the project."""
    return _plan(_Planner(suite, None, site, Quarantine(), warehouse, now), unstored)


def _plan(planner: "_Planner", unstored: Collection[AlertRow]) -> Plan:
    site = planner.site
    own = (row for row in (*planner.told, *unstored) if row.suite == planner.name)
    told = grouped(own, lambda row: (row.route, row.route_kind, row.topic))
    listening = routes_for(planner.suite.spec.owner, site.alerts) if planner.suite else ()
    outgoing = []
    for name, route in site.alerts.items():
        for concern in planner.concerns(route):
            thread = told[name, route.kind, concern.topic]
            alert = due.next_alert(concern, thread)
            # A route that has lost the suite to another still finishes what it began.
            if alert and (name in listening or alert.event is not AlertEvent.OPENED):
                outgoing.append(planner.write(name, concern, alert, thread))
    return Plan(
        outgoing, {i: row.build for i, row in planner.findings.items() if row.state.is_open}
    )


class _Planner:
    """Reads each thing once for all routes, and only if it is needed."""

    def __init__(
        self,
        name: str,
        suite: Suite | None,
        site: Site,
        quarantine: Quarantine,
        warehouse: Warehouse,
        now: datetime,
    ) -> None:
        """Read the suite's findings and past alerts. `suite` is None if it was removed."""
        self.name, self.suite, self.site, self.quarantine = name, suite, site, quarantine
        small = (AlertRow, BisectionRow, Correction, PinnedBuild, Trigger)
        self.warehouse = warehouse = CachingWarehouse(warehouse, *small)
        self.now, self.told = now, warehouse.rows(AlertRow, name)
        findings = current_findings(name, warehouse)
        self.findings = {row.finding: row if suite else without_suite(row) for row in findings}
        self.overview = overview_of(suite, warehouse, now) if suite else Overview()
        self._searches = Searches(name, warehouse)
        self._notices: dict[tuple[str, AlertEvent], Notice] = {}

    def concerns(self, route: Route) -> Iterator[Concern]:
        for row in self.findings.values():
            yield due.of_finding(row, self._searches, self.quarantine, self.now)
        if self.suite is None:
            for topic in (NO_NIGHTLY, UNMEASURED):
                yield Concern(topic, "", is_news=False, ending=AlertEvent.REMOVED)
            return
        build, may_alert = self.overview.build or "", not self.quarantine.holds_suite(self.suite)
        missing, unmeasured = self.overview.missing_nights, self.overview.unmeasured_builds
        yield due.of_streak(NO_NIGHTLY, build, missing, route.missing_nights, may_alert)
        is_news = may_alert and unmeasured > 0 and self._is_newest_tonights
        yield due.of_streak(UNMEASURED, build, unmeasured, route.unmeasured_nights, is_news)

    def write(
        self, route: str, concern: Concern, alert: DueAlert, told: list[AlertRow]
    ) -> OutgoingAlert:
        if (concern.topic, alert.event) not in self._notices:
            self._notices[concern.topic, alert.event] = self._notice(concern, alert.event)
        notice, kind = self._notices[concern.topic, alert.event], self.site.alerts[route].kind
        # A thread's id omits the route's name, so a renamed route finds its GitHub issues again.
        threads = [
            fingerprint(self.site.environment, name, concern.topic, alert.episode)
            for name in (self.name, *(self.suite.spec.renamed_from if self.suite else ()))
        ]
        # A thread that was opened under a former name of the suite is continued.
        sent = {row.id for row in told}
        opened = (t for t in threads if fingerprint(route, kind, t, AlertEvent.OPENED) in sent)
        thread = next(opened, threads[0])
        row = AlertRow(
            id=fingerprint(route, kind, thread, alert.event),
            suite=self.name,
            build=concern.build,
            route=route,
            route_kind=kind,
            topic=concern.topic,
            episode=alert.episode,
            event=alert.event,
            title=notice.title,
            culprit=concern.culprit,
            handle=alert.handle,
            sent_at=self.now,
        )
        return OutgoingAlert(Message(thread, alert.event, notice), row)

    def _notice(self, concern: Concern, event: AlertEvent) -> Notice:
        wording, row = Wording(self.name, self._owner, self.site), self.findings.get(concern.topic)
        if row is None:
            return wording.streak(event, concern.topic, self.overview)
        series = self.quarantine.outside(row.suite, row.current_series) or row.current_series
        found = details(row, self._searches, self.warehouse)
        evidence = self._evidence(found, series[0]) if event is AlertEvent.OPENED else {}
        return wording.finding(event, found, series, concern.culprit, evidence)

    def _evidence(self, found: FindingDetails, worst: FindingSeries) -> dict[str, list[str]]:
        """Return the lines, by label, that say why the worst series is bad."""
        row = found.finding
        verdicts = self.warehouse.latest_verdicts(row.suite, row.build)
        own = [verdict for verdict in verdicts if key_of(verdict) == key_of(worst)]
        evidence = {
            WHY: [found.cause],
            "Reason": ["; ".join(filter(None, [*v.remarks, v.reason])) for v in own],
        }
        if self.suite and (build := self.warehouse.pinned(row.suite, row.build)):
            for one in Explainer(self.suite, build, own, self.warehouse).worst_cases():
                evidence |= {label: lines for label, lines in one.facts.items() if label != WHY}
        return evidence

    @cached_property
    def _owner(self) -> str:
        if self.suite:
            return self.suite.spec.owner
        trials = self.warehouse.scan(Trial, ["ended_at", "owner"], suite=self.name)
        return "".join(trials.sort_by("ended_at")["owner"][-1:].to_pylist())

    @cached_property
    def _is_newest_tonights(self) -> bool:
        newest = {"suite": self.name, "build": self.overview.build or ""}
        times = self.warehouse.scan(Judgement, ["judged_at"], **newest)["judged_at"].to_pylist()
        origins = self.warehouse.scan(Trial, ["origin"], **newest)["origin"].to_pylist()
        return bool(times) and due.is_recent(origins, max(times), self.now)
