"""Builds the report from the warehouse, and publishes it."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from benchmark_assets.bisection import wording as bisection_wording
from benchmark_assets.bisection.log import current_bisections
from benchmark_assets.catalog.project import Project
from benchmark_assets.findings.removal import findings_of
from benchmark_assets.findings.searches import Searches
from benchmark_assets.history import wording as trend_wording
from benchmark_assets.report import links
from benchmark_assets.report.commits import Commits
from benchmark_assets.report.comparisons import write_comparison
from benchmark_assets.report.earlier_pages import forward_the_rest, keep_logs
from benchmark_assets.report.finding_pages import Card, FindingPages
from benchmark_assets.report.grid import GridRow, grid_row, unreadable_row
from benchmark_assets.report.histories import Histories
from benchmark_assets.report.judged import judged_builds
from benchmark_assets.report.load_faults import faults_by_suite
from benchmark_assets.report.logs import Logs
from benchmark_assets.report.pages import Pages, as_json
from benchmark_assets.report.publishing import LocalFolder, Place, inventory, place_of, publish
from benchmark_assets.report.source import RECENT, Source
from benchmark_assets.report.states import States
from benchmark_assets.status.unjudged import UnderWay, nothing_under_way
from resources.errors import PacecarError
from resources.model.records import PinnedBuild, now
from resources.storage.retired_artifacts import RetiredFiles
from resources.warehouse.base import Damaged, Warehouse

_MOST_CARDS = 300
_MOST_CLOSED = 5
_MOST_BISECTIONS = 10
_MOST_CHANGE_POINTS = 100
_OTHERS_IN_DETAIL = 3
_URGENCY = (
    *("broken", "failing", "regressed", "unmeasured", "missing", "void"),
    *("inconclusive", "quarantined", "improved", "accepted", "unchanged", "pending"),
)


@dataclass(frozen=True)
class Report:
    front_page: str
    """This is a path, or a gs:// URL."""
    suites: int
    open_findings: int


def write_report(
    project: Project,
    warehouse: Warehouse,
    place: Place | None = None,
    at: datetime | None = None,
    is_under_way: UnderWay = nothing_under_way,
) -> Report:
    """Write the report, by default where the site file says. On any failure the last one stays."""
    if place is None:
        path = project.site.report.path
        place = place_of(path, project.folder) if path else LocalFolder(project.home / "report")
    try:
        project.home.mkdir(parents=True, exist_ok=True)
        with FileLock(project.home / "report.lock"), tempfile.TemporaryDirectory() as scratch:
            earlier, _ = inventory(place)
            pages = Pages(Path(scratch), project.site.report.dagster_url, earlier)
            suites, findings = _build(project, warehouse, pages, at or now(), is_under_way)
            publish(Path(scratch), place, pages.kept)
    except OSError as error:
        raise PacecarError(f"Could not write the report to {place}: {error}") from None
    return Report(f"{place}/{links.FRONT_PAGE}", suites, findings)


def _build(
    project: Project, warehouse: Warehouse, pages: Pages, at: datetime, is_under_way: UnderWay
) -> tuple[int, int]:
    logs, quarantine, catalog = Logs(pages), project.quarantine_or_fault(), project.catalog
    stored = warehouse.scan(PinnedBuild, ["suite"])["suite"].unique().to_pylist()
    names = sorted({*catalog.suites, *stored})
    retired, commits = RetiredFiles(), Commits(project.home / "commits.json")
    faults = faults_by_suite(project, names, warehouse)
    former = {name: suite.spec.renamed_from for name, suite in catalog.suites.items()}
    searchable: dict[str, list[tuple[str, ...]]] = {}
    rows: list[GridRow] = []
    cards: list[Card] = []
    damaged: dict[str, str] = {}
    for name in names:
        suite, fault = catalog.suites.get(name), faults.get(name, "")
        source = Source(
            name, suite, project.site, quarantine, warehouse, retired, is_under_way, fault
        )
        try:
            row, its_cards, searchable[name] = _write_suite(
                source, project, pages, logs, commits, at
            )
            keep_logs(source, former.get(name, ()), pages, logs)
        except Damaged as error:
            damaged[name] = f"Nothing can be said of {name}: {error}"
            rows.append(_write_unreadable(source, str(error), pages))
            continue
        rows.append(row)
        cards += its_cards if catalog.may_have(name) or not source.is_abandoned(at) else []

    opened = sorted((c for c in cards if c.finding.state.is_open), key=lambda card: card.rank)
    shown = {(row.name, cell.build) for row in rows for cell in row.cells}
    closed = [
        card
        for card in sorted(cards, key=lambda card: card.finding.noted_at, reverse=True)
        if not card.finding.state.is_open and (card.finding.suite, card.finding.build) in shown
    ]
    pages.write(links.SEARCH_INDEX, f"showFoundSeries({as_json(searchable)});")
    unloaded = catalog.ready().faults
    pages.render(
        "front.html",
        links.FRONT_PAGE,
        project=project.folder.name,
        at=at,
        opened=opened,
        most_cards=_MOST_CARDS,
        closed=closed[:_MOST_CLOSED],
        rows=sorted(rows, key=lambda row: (row.is_retired, _URGENCY.index(row.state))),
        entries=[entry for entry in quarantine.entries if entry.expires >= quarantine.today],
        unreadable=len(damaged),
        unloaded=len(unloaded),
        problems=[
            *damaged.values(),
            *_fault_lines(unloaded.values()),
            *quarantine.problems(catalog.suites.values(), warehouse),
        ],
    )
    renamed = {old: name for name, olds in former.items() for old in olds}
    unnamed = {path.stem: str(fault) for path, fault in unloaded.items()}
    forward_the_rest(pages, renamed, unnamed | damaged)
    return len(rows), len(opened)


def _fault_lines(faults: Iterable[PacecarError]) -> list[str]:
    return [f"A suite file can't be loaded, so it does not run. {fault}" for fault in faults]


def _write_unreadable(source: Source, reason: str, pages: Pages) -> GridRow:
    row, name = unreadable_row(source, reason), source.name
    empty: dict[str, list[object]] = {
        key: []
        for key in ("cards", "builds", "series", "change_points", "bisections", "corrections")
    }
    page = links.suite_page(name)
    pages.render("suite.html", page, suite=name, description=reason, row=row, page_of={}, **empty)
    return row


def _write_suite(
    source: Source, project: Project, pages: Pages, logs: Logs, commits: Commits, at: datetime
) -> tuple[GridRow, list[Card], list[tuple[str, ...]]]:
    """Return the suite's row and cards for the front page, and its series for the search."""
    name, own = source.name, set(source.own)
    findings = findings_of(name, project, source.warehouse, at)
    bisections = current_bisections(name, source.warehouse)
    others = [key for key in source.builds if key not in own and key not in source.voided]
    in_detail = {*source.own[-RECENT:], *source.nights[-RECENT:], *others[-_OTHERS_IN_DETAIL:]}
    source.trials(sorted(in_detail))  # In one query.

    tallies, newest = {}, None
    for judged in judged_builds(source, in_detail):
        write_comparison(source, judged, findings, judged.build in in_detail, pages, logs)
        tallies[judged.build] = judged.tally
        newest = judged if judged.build in own else newest
    row = grid_row(source, tallies, at)
    page_of = {key: links.comparison_page(name, key) for key in tallies}
    histories = Histories(source, page_of, States(newest, findings, row))
    histories.write(pages)
    finding_pages = FindingPages(
        source, Searches(name, source.warehouse), histories, page_of, pages, logs, commits
    )
    cards, listing = finding_pages.write(findings), histories.listing()
    pages.render(
        "suite.html",
        links.suite_page(name),
        suite=name,
        description=source.suite.spec.description if source.suite else "",
        row=row,
        cards=cards,
        builds=[
            (key, tallies[key], key in own, source.voided.get(key)) for key in reversed(tallies)
        ],
        corrections=source.corrections,
        series=listing,
        change_points=[
            (point, trend_wording.cells(point))
            for point in histories.change_points[:_MOST_CHANGE_POINTS]
        ],
        bisections=[
            (
                bisection,
                bisection_wording.headline(bisection),
                bisection_wording.subject(bisection),
                finding_pages.culprit_log(bisection),
                commits.of_bisection(bisection),
            )
            for bisection in reversed(bisections[-_MOST_BISECTIONS:])
        ],
        page_of=page_of,
    )
    return row, cards, [(s["id"], s["name"], s["state"], s["cells"][2]) for s in listing]
