"""Reads and writes the rows of isolations."""

from collections.abc import Iterable

from resources.model.isolation_rows import IsolationRow
from resources.model.records import fingerprint, now
from resources.warehouse.base import Warehouse


def current_isolations(suite: str, warehouse: Warehouse) -> list[IsolationRow]:
    """Return the latest revision of each isolation, with the most recently updated one last."""
    heads = warehouse.scan(IsolationRow, ["id", "isolation", "revision"], suite=suite)
    latest = {head["isolation"]: head["id"] for head in heads.sort_by("revision").to_pylist()}
    if not latest:
        return []
    names = list(IsolationRow.model_fields)
    rows = warehouse.scan(IsolationRow, names, suite=suite, id=latest.values())
    return [*map(IsolationRow.model_validate, rows.sort_by("noted_at").to_pylist())]


def by_finding(searches: Iterable[IsolationRow]) -> dict[str, IsolationRow]:
    """Return each finding's latest isolation, preferring one that found the causes."""
    return {row.finding: row for row in sorted(searches, key=lambda row: row.state == "found")}


def record(row: IsolationRow, warehouse: Warehouse) -> IsolationRow:
    """Store a revision and return it. If two processes store the same one, the first wins."""
    row_id = fingerprint(IsolationRow.table, row.isolation, row.revision)
    return warehouse.first(row.model_copy(update={"id": row_id, "noted_at": now()}))
