"""Decides which of a suite's builds are past their retention time, and which are still needed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from benchmark_assets.bisection.log import current_bisections
from benchmark_assets.builds.keys import (
    BISECT_SUFFIX,
    IMPORTED_SUFFIX,
    TEST_SUFFIX,
    date_in,
    stem_of,
)
from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.retention_spec import Retention
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.isolation.log import current_isolations
from resources.model.isolation_rows import SearchRow
from resources.model.records import BuildKind, Trial
from resources.warehouse.base import Warehouse

_TESTS = (TEST_SUFFIX, BISECT_SUFFIX)


@dataclass(frozen=True)
class Overdue:
    build: str
    partition: bool
    artifacts: bool
    """`partition` and `artifacts` each say whether that part is past its retention time."""
    kept_for: str
    """This says why they are kept all the same. It is empty if they can be deleted."""


def overdue(
    suite: str,
    rules: Retention,
    warehouse: Warehouse,
    registered: Collection[str],
    files_retired: Mapping[str, datetime],
    now: datetime,
) -> list[Overdue]:
    """List overdue builds, longest unused first. An undated key that never ran is never overdue."""
    builds = builds_of(suite, warehouse, None)
    trials = warehouse.scan(Trial, ["build", "ended_at"], suite=suite)
    ends = trials.group_by("build").aggregate([("ended_at", "max")]).to_pylist()
    ended = {row["build"]: row["ended_at_max"] for row in ends}
    dated = {k: datetime.combine(day, time.max, UTC) for k in registered if (day := date_in(k))}
    used = dated | {row.build: row.pinned_at for row in builds} | ended

    def is_past(key: str, limit_s: float | None) -> bool:
        limit_s = (rules.tests if key.endswith(_TESTS) else None) or limit_s
        return limit_s is not None and now - used[key] > timedelta(seconds=limit_s)

    def has_files(key: str) -> bool:
        if key not in ended or key.endswith(IMPORTED_SUFFIX):
            return False
        return key not in files_retired or files_retired[key] < ended[key]

    due = {
        key: (
            key in registered and is_past(key, rules.partitions),
            has_files(key) and is_past(key, rules.artifacts),
        )
        for key in sorted(used, key=lambda key: (used[key], key))
    }
    due = {key: parts for key, parts in due.items() if any(parts)}
    if not due:
        return []
    # A schedule measures the newest tag, and people look into the newest result.
    nights = {row.build: row.built_at for row in builds if row.kind is BuildKind.NIGHT}
    unpinned = {key: at for key, at in dated.items() if key == stem_of(key)}
    newest = (*_newest(nights), *_newest(unpinned | nights))
    needs = dict.fromkeys(newest, "it is the newest build")
    needs.update(_needs(suite, warehouse))
    return [Overdue(key, *parts, needs.get(key, "")) for key, parts in due.items()]


def _newest(built: Mapping[str, datetime]) -> list[str]:
    return sorted(built, key=lambda key: (built[key], key))[-1:]


def _needs(suite: str, warehouse: Warehouse) -> Iterator[tuple[str, str]]:
    findings = {row.finding: row for row in current_findings(suite, warehouse) if row.state.is_open}
    for row in findings.values():
        steps = (series.step.build for series in row.series if series.step)
        for key in (row.last_good, row.first_bad, row.build, *steps):
            yield key, f"finding {row.finding} is open"
    searches: list[SearchRow] = [*current_bisections(suite, warehouse)]
    for search in [*searches, *current_isolations(suite, warehouse)]:
        keys = (search.build, *(step.key for step in search.steps))
        if search.state == "running":
            yield from ((key, "a bisection is running") for key in keys)
        elif search.finding in findings:
            yield from ((key, f"finding {search.finding} is open") for key in keys)
