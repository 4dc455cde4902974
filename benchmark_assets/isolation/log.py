"""Reads and writes the rows of isolations."""

from collections.abc import Iterable

from resources.model.finding_rows import FindingRow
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


def about(finding: FindingRow, searches: Iterable[IsolationRow]) -> IsolationRow | None:
    """Return a finding's latest isolation, preferring one with causes, and then its worst case."""
    worst = [series.case_name for series in finding.series[:1]]
    own = [row for row in searches if row.finding == finding.finding]
    own.sort(key=lambda row: (row.state == "found", row.case_name in worst))
    return own[-1] if own else None


def record(row: IsolationRow, warehouse: Warehouse) -> IsolationRow:
    """Store a revision and return it. If two processes store the same one, the first wins."""
    row_id = fingerprint(IsolationRow.table, row.isolation, row.revision)
    return warehouse.first(row.model_copy(update={"id": row_id, "noted_at": now()}))
