"""Reads and writes the rows of findings."""

from collections.abc import Collection, Iterable
from typing import Any

from benchmark_assets.builds.corrections import voided
from resources.model.finding_rows import FindingRow, FindingState
from resources.model.records import fingerprint, now
from resources.warehouse.base import Warehouse

_HEAD = ("id", "build", "finding", "state", "revision", "restatements", "noted_at")
Head = dict[str, Any]


def current_findings(suite: str, warehouse: Warehouse) -> list[FindingRow]:
    """Return the latest state of each of a suite's findings: open ones first, then the worst."""
    latest = {head["finding"]: head for head in _heads(warehouse, suite=suite)}
    rows = _full_rows(suite, latest.values(), warehouse)
    return sorted(rows, key=lambda row: (not row.state.is_open, row.kind.rank, row.finding))


def recent_states(finding: FindingRow, builds: int, warehouse: Warehouse) -> list[FindingRow]:
    """Return the finding's state after each of its last few builds that count, oldest first."""
    heads = _heads(warehouse, suite=finding.suite, finding=finding.finding)
    void = voided(finding.suite, warehouse)
    latest = {head["build"]: head for head in heads if head["build"] not in void}
    rows = _full_rows(finding.suite, list(latest.values())[-builds:], warehouse)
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


def _heads(warehouse: Warehouse, **among: str) -> list[Head]:
    """List the rows' key columns, latest last as in `current_findings`.

    An acceptance wins over a comparison that had not seen it, and a correction wins over both.
    """
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    heads = to_dicts(warehouse.scan(FindingRow, _HEAD, **among))
    return sorted(heads, key=_precedence)


def _precedence(head: Head) -> tuple[Any, ...]:
    is_accepted = head["state"] == FindingState.ACCEPTED
    return head["restatements"], is_accepted, head["revision"], head["noted_at"], head["id"]


def _full_rows(suite: str, heads: Collection[Head], warehouse: Warehouse) -> list[FindingRow]:
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    if not heads:
        return []
    builds, ids = {head["build"] for head in heads}, {head["id"] for head in heads}
    found = warehouse.scan(
        FindingRow, list(FindingRow.model_fields), suite=suite, build=builds, id=ids
    )
    return [FindingRow.model_validate(row) for row in to_dicts(found)]
