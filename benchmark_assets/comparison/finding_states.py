"""Reads the stored states of findings, which a comparison needs as well as the findings do."""

from collections.abc import Collection
from typing import Any

from resources.model.finding_rows import FindingRow, FindingState
from resources.warehouse.base import Warehouse

_HEAD = ("id", "build", "finding", "state", "revision", "restatements", "noted_at")
Head = dict[str, Any]


def latest_states(suite: str, warehouse: Warehouse) -> list[FindingRow]:
    """Return the latest state of each of a suite's findings, in no particular order."""
    latest = {head["finding"]: head for head in heads_of(warehouse, suite=suite)}
    return full_rows(suite, latest.values(), warehouse)


def heads_of(warehouse: Warehouse, **among: str) -> list[Head]:
    """List the rows' key columns, latest last as in `current_findings`.

    An acceptance wins over a comparison that had not seen it, and a correction wins over both.
    """
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    heads = to_dicts(warehouse.scan(FindingRow, _HEAD, **among))
    return sorted(heads, key=_precedence)


def _precedence(head: Head) -> tuple[Any, ...]:
    is_accepted = head["state"] == FindingState.ACCEPTED
    return head["restatements"], is_accepted, head["revision"], head["noted_at"], head["id"]


def full_rows(suite: str, heads: Collection[Head], warehouse: Warehouse) -> list[FindingRow]:
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    if not heads:
        return []
    builds, ids = {head["build"] for head in heads}, {head["id"] for head in heads}
    found = warehouse.scan(
        FindingRow, list(FindingRow.model_fields), suite=suite, build=builds, id=ids
    )
    return [FindingRow.model_validate(row) for row in to_dicts(found)]
