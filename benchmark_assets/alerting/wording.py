"""Words alerts as plain text, which each notifier must keep from being read as markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from benchmark_assets.alerting.due import NO_NIGHTLY
from benchmark_assets.builds.differences import compare_link
from benchmark_assets.catalog.site import Site
from benchmark_assets.findings.related import FindingDetails
from benchmark_assets.findings.wording import name_of, series_json
from benchmark_assets.isolation import wording as isolation_wording
from benchmark_assets.report.links import finding_page, suite_page
from benchmark_assets.status.overview import Overview
from benchmark_assets.verdicts.wording import percent
from resources.model.alert_rows import AlertEvent
from resources.model.finding_rows import FindingSeries
from resources.notifiers.base import Notice
from resources.text import counted, first_few, printable

_MOST_SERIES = 3
_MOST_CHANGES = 6
_LONGEST_LINE = 250


@dataclass(frozen=True)
class Wording:
    suite: str
    owner: str
    site: Site

    def finding(
        self,
        event: AlertEvent,
        details: FindingDetails,
        series: Sequence[FindingSeries],
        culprit: str,
        evidence: Mapping[str, list[str]],
    ) -> Notice:
        """Word a finding's alert. It names `series`, worst first; `evidence` is the first one's."""
        row, name = details.finding, self.suite
        named = [f"{name_of(s)} {percent(s.change)}" for s in series]
        changes = details.changes.lines(_MOST_CHANGES) if details.changes else []
        if culprit and details.bisection and details.bisection.what_changed:
            changes = first_few(details.bisection.what_changed.splitlines(), _MOST_CHANGES)
        since = row.first_bad + (f", last good in {row.last_good}" if row.last_good else "")
        facts = {"Series": first_few(named, _MOST_SERIES), "Since": [since]}
        if event is AlertEvent.OPENED:
            title = f"{name} {row.kind} since {row.first_bad}: {named[0]}"
            facts |= {**evidence, "Culprit": [culprit], "What changed": changes}
        elif event is AlertEvent.CULPRIT:
            title = f"{name}: the culprit is {culprit}"
            facts = {"Series": facts["Series"], "What changed": changes}
        elif event is AlertEvent.ISOLATED and details.isolation:
            title = f"{name}: the cause is {details.isolated}"
            facts = {"Series": facts["Series"], **isolation_wording.facts(details.isolation)}
        else:
            title = f"{name} is fixed in {row.build}"
            if event is AlertEvent.ACCEPTED:
                title = f"{name}: the regression since {row.first_bad} is accepted"
            if event is AlertEvent.REMOVED:
                title = f"{name}: the finding since {row.first_bad} is closed without a fix"
            facts = {"Was": facts["Series"], "Since": [since], "Note": [row.note]}
        links = self._links(finding_page(name, row.finding), row.build)
        differences = details.changes.differences if details.changes else []
        if commits := next(filter(None, map(compare_link, differences)), None):
            links["Commits"] = commits
        data = {
            "finding": row.finding,
            "kind": row.kind,
            "first_bad": row.first_bad,
            "last_good": row.last_good or None,
            "culprit": culprit or None,
            "cause": details.cause or None,
            "isolated": [c.model_dump() for c in details.isolation.causes]
            if details.isolation
            else [],
            "series_count": len(series),
            "series": [series_json(one) for one in series[:_MOST_SERIES]],
        }
        facts["Finding"] = [row.finding]
        return self._notice(title, facts, links, "finding", row.build, data)

    def streak(self, event: AlertEvent, topic: str, overview: Overview) -> Notice:
        name, newest = self.suite, overview.build or ""
        facts = {"Newest build": [newest]}
        if topic == NO_NIGHTLY:
            nights = overview.missing_nights
            title = f"{name} has had no new build for {counted(nights, 'night')}"
            closing_title = f"{name} is no longer waiting for a build"
            facts["Reason"] = [overview.missing_reason]
        else:
            nights = overview.unmeasured_builds
            title = f"{name} has been unmeasured for {counted(nights, 'night')}"
            closing_title = f"{name} is measured again"
            since, reason = overview.unmeasured_since or "", overview.unmeasured_reason
            facts |= {"Since": [since], "Reason": [reason]}
        links = self._links(suite_page(name), newest)
        if event is AlertEvent.REMOVED:
            closing_title, facts = f"{name} was removed from the project", {}
        title = closing_title if event.closes else title
        return self._notice(title, facts, links, topic, newest, {"nights": nights})

    def _links(self, page: str, build: str) -> dict[str, str]:
        report = self.site.report
        asset = f"{report.dagster_url.rstrip('/')}/assets/{self.suite}/comparison"
        links = {}
        if url := report.url_of(page):
            links["Report"] = url
        view = f"?view=partitions&partition={quote(build, safe='')}" if build else ""
        links["Dagster"] = asset + view
        return {label: quote(url, safe="%/:?&=#+@[]") for label, url in links.items()}

    def _notice(
        self,
        title: str,
        facts: Mapping[str, list[str]],
        links: Mapping[str, str],
        about: str,
        build: str,
        data: Mapping[str, Any],
    ) -> Notice:
        site = self.site
        lines = {
            label: [line for line in map(_line, texts) if line]
            for label, texts in {**facts, "Owner": [self.owner]}.items()
        }
        common = {
            "about": about,
            "environment": site.environment,
            "suite": self.suite,
            "owner": self.owner or None,
            "build": build or None,
        }
        return Notice(
            _line(title if site.is_prod else f"[{site.environment}] {title}"),
            {label: texts for label, texts in lines.items() if texts},
            links,
            {**common, **data},
        )


def _line(text: str) -> str:
    line = " ".join(printable(" ".join(text.split())).split())
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"
