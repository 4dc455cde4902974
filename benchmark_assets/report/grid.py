"""Builds a suite's row of the front page's grid: its recent builds, and nights without one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median_low

from benchmark_assets.builds.keys import MISSED_SUFFIX, date_in, stem_of
from benchmark_assets.cost.totals import Totals
from benchmark_assets.report.judged import Tally
from benchmark_assets.report.links import comparison_page
from benchmark_assets.report.source import RECENT, Source
from benchmark_assets.status.overview import Overview, overview_of
from benchmark_assets.status.unjudged import unjudged_builds
from resources.config.amounts import CHIP_HOURS, Amount
from resources.text import counted

_DAY = timedelta(days=1)
_LONGEST_LABEL = 9
_NOT_LOADED = "Its suite file can't be loaded, so it does not run"
_MOST_SEARCH_CHARS = 2000


@dataclass(frozen=True)
class Cell:
    state: str
    """This is a verdict, `accepted`, `quarantined`, `void`, `missing` or `pending`."""
    label: str
    title: str
    build: str = ""
    page: str = ""
    count: int = 0
    """This many series are in that state."""
    quarantined: int = 0


@dataclass(frozen=True)
class GridRow:
    name: str
    owner: str
    is_retired: bool
    cells: list[Cell]
    """The oldest cell comes first."""
    alarms: list[str]
    remarks: Sequence[str]
    """These are the remarks on the verdicts of the newest build that has any."""
    is_quarantined: bool
    chip_hours: str
    """This is the total for the builds in the cells, or empty if it is not known."""
    totals: Totals
    facets: dict[str, list[str]]
    search: str
    fault: str = ""
    """This says why the suite's file can't be loaded or run."""

    @property
    def state(self) -> str:
        return self.cells[-1].state if self.cells else "pending"


def grid_row(source: Source, tallies: Mapping[str, Tally], now: datetime) -> GridRow:
    suite = source.suite
    overview = overview_of(suite, source.warehouse, now) if suite else Overview()
    unjudged = unjudged_builds(suite, source.warehouse, source.is_under_way, now) if suite else []
    reasons = {one.build: one.reason for one in unjudged}
    cells = [_with_reason(c, reasons, source) for c in _cells(source, tallies, overview)]
    cells += [Cell("unmeasured", "now", _NOT_LOADED)] if source.fault else []
    cells = cells[-RECENT:]
    totals = source.totals(source.trials([cell.build for cell in cells if cell.build]))
    hours = Amount(sum(totals.chip_hours), CHIP_HOURS)
    cases = dict.fromkeys(
        [*(suite.cases if suite else ()), *(t.case_name for t in source.recent_trials)]
    )
    is_quarantined = any(source.quarantine.entries_in(source.name, case) for case in cases)
    counting = (c.build for c in reversed(cells) if c.state != "void")
    newest = next((tallies[key] for key in counting if key in tallies), None)
    states = [*(newest.parts if newest else ()), *(cell.state for cell in cells[-1:])]
    at_least = "≥ " * (totals.all_chip_hours is None)
    return GridRow(
        name=source.name,
        owner=source.owner,
        is_retired=suite is None and not source.fault,
        cells=cells,
        alarms=[
            *(
                f"{one.build} is unmeasured: {one.reason}"
                for one in unjudged[:RECENT]
                if one.reason
            ),
            *_alarms(overview),
            *(cell.title for cell in cells[-1:] if source.fault or cell.state == "void"),
        ],
        remarks=newest.remarks if newest else (),
        is_quarantined=is_quarantined,
        chip_hours=at_least + hours.digits(hours.value) if totals.chip_hours else "",
        totals=totals,
        facets=source.facets() | {"verdict": sorted({*states, *["quarantined"] * is_quarantined})},
        search=" ".join([*(cell.build for cell in cells), *cases])[:_MOST_SEARCH_CHARS],
        fault=source.fault,
    )


def unreadable_row(source: Source, reason: str) -> GridRow:
    """Return the row of a suite whose rows can't be read, without reading any."""
    spec = source.suite.spec if source.suite else None
    owners, tags = ([spec.owner] if spec and spec.owner else []), (spec.tags if spec else [])
    return GridRow(
        name=source.name,
        owner="".join(owners),
        is_retired=spec is None and not source.fault,
        cells=[Cell("unmeasured", "?", reason)],
        alarms=["A file of its warehouse is damaged. `pacecar compact --repair` sets it aside."],
        remarks=(),
        is_quarantined=False,
        chip_hours="",
        totals=Totals(0, [], {}),
        facets={"owner": owners, "tag": list(tags), "hardware": [], "verdict": ["unmeasured"]},
        search="",
    )


def _with_reason(cell: Cell, reasons: Mapping[str, str], source: Source) -> Cell:
    """Return the cell as `unmeasured` if no verdict is on its way, unless it shows a bad one."""
    key, reason = cell.build, reasons.get(cell.build)
    if reason is None and cell.state == "pending" and not source.is_under_way(source.name, key):
        reason = "it was never judged"
    if reason and cell.state not in ("broken", "failing", "regressed"):
        return replace(cell, state="unmeasured", title=f"{key}: {reason}", count=0)
    return cell


def _cells(source: Source, tallies: Mapping[str, Tally], overview: Overview) -> Iterator[Cell]:
    builds = [source.builds[key] for key in source.nights[-2 * RECENT :]]
    days = [build.built_at.date() for build in builds]
    is_triggered = source.suite and source.suite.has_trigger
    # A night is missing only on a day of the week on which the suite usually runs.
    weekdays = {day.weekday() for day in days} if is_triggered else set()
    gaps = [after - before for before, after in pairwise(sorted(set(days)))]
    is_nightly = bool(gaps) and median_low(gaps) == _DAY
    is_young = bool(days) and days[-1] - days[0] < 7 * _DAY

    for place, build in enumerate(builds):
        for day in _days_between(days[place - 1], days[place]) if place and is_nightly else ():
            if day.weekday() in weekdays or (is_triggered and is_young and day.weekday() < 5):
                yield Cell("missing", f"{day:%m-%d}", f"{day}: no build")
        key = build.build
        if not (key.endswith(MISSED_SUFFIX) and _came_late(key, source)):
            yield _cell(source, key, tallies.get(key))
    # Those that a trigger noted have their cells already.
    noted = sum(
        not b.pins and (not overview.built_at or b.built_at > overview.built_at) for b in builds
    )
    for _ in range(min(overview.missing_nights - noted, RECENT // 2)):
        yield Cell("missing", "none", overview.missing_reason or "No build came")


def _came_late(key: str, source: Source) -> bool:
    return stem_of(key) in source.builds


def _days_between(before: date, after: date) -> list[date]:
    return [after - n * _DAY for n in range(min((after - before).days - 1, RECENT), 0, -1)]


def _cell(source: Source, key: str, tally: Tally | None) -> Cell:
    day, stem = date_in(key), stem_of(key)
    short = stem if len(stem) <= _LONGEST_LABEL else f"…{stem[1 - _LONGEST_LABEL :]}"
    label = f"{day:%m-%d}" if day else short
    page = comparison_page(source.name, key) if tally else ""
    if voiding := source.voided.get(key):
        why = f": {voiding.reason}" if voiding.reason else ""
        return Cell("void", label, f"{key} was voided by {voiding.by}{why}", key, page)
    if key.endswith(MISSED_SUFFIX):
        return Cell("missing", label, f"{stem}: no build", key, page)
    if tally is None:
        return Cell("pending", label, f"{key}: being measured", key)
    title = f"{key}: {tally}. {source.totals(source.trials([key]))}"
    title += "".join(f". Note: {remark}" for remark in tally.remarks[:1])
    count = 0 if tally.worst == "unchanged" else tally.parts[tally.worst]
    return Cell(tally.worst, label, title, key, page, count, tally.quarantined)


def _alarms(overview: Overview) -> Iterator[str]:
    if nights := overview.missing_nights:
        reason = f": {overview.missing_reason}" if overview.missing_reason else ""
        yield f"No build for {counted(nights, 'night')}{reason}"
    if overview.unmeasured_builds:
        yield f"Unmeasured since {overview.unmeasured_since}: {overview.unmeasured_reason}"
