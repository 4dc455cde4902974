"""Reads and writes the rows of findings."""

from collections.abc import Iterable

from benchmark_assets.builds.corrections import voided
from benchmark_assets.comparison.finding_states import full_rows, heads_of, latest_states
from resources.model.finding_rows import FindingRow
from resources.model.records import fingerprint, now
from resources.warehouse.base import Warehouse


def current_findings(suite: str, warehouse: Warehouse) -> list[FindingRow]:
    """Return the latest state of each of a suite's findings: open ones first, then the worst."""
    rows = latest_states(suite, warehouse)
    return sorted(rows, key=lambda row: (not row.state.is_open, row.kind.rank, row.finding))


def recent_states(finding: FindingRow, builds: int, warehouse: Warehouse) -> list[FindingRow]:
    """Return the finding's state after each of its last few builds that count, oldest first."""
    heads = heads_of(warehouse, suite=finding.suite, finding=finding.finding)
    void = voided(finding.suite, warehouse)
    latest = {head["build"]: head for head in heads if head["build"] not in void}
    rows = full_rows(finding.suite, list(latest.values())[-builds:], warehouse)
    return sorted(rows, key=lambda row: row.revision)


def successor(row: FindingRow) -> FindingRow:
    """Return the row as a new revision, to be stored after the one that it was copied from."""
    said = row.model_dump(exclude={"id", "noted_at"})
    stamp = {"id": fingerprint(said), "revision": row.revision + 1, "noted_at": now()}
    return row.model_copy(update=stamp)


def restatement(row: FindingRow) -> FindingRow:
    """Return the row as a revision that overrules all earlier ones, even an acceptance."""
    return successor(row.model_copy(update={"restatements": row.restatements + 1}))


def store(rows: Iterable[FindingRow], warehouse: Warehouse) -> None:
    for row in rows:
        warehouse.append(row.id, [row])
