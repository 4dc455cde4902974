"""Shows what was stored under a suite's or a case's former names as if it had today's.

No stored row ever changes, so this is the one place that knows of renames. New rows are written
under today's names. SQL bypasses it, and sees each row as it was stored.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from resources.model.bisection_rows import BisectionRow
from resources.model.finding_rows import FindingRow
from resources.model.former_names import FormerNames
from resources.model.isolation_rows import IsolationRow
from resources.model.records import Measurement, PinnedBuild, Row, Trial, canonical_json
from resources.warehouse.arrow import array, joined, matching
from resources.warehouse.base import Batch, R, Warehouse, choices

# Beside `case_name`, these columns name cases. Each is a JSON list.
_LISTS_OF_CASES = {
    FindingRow.table: ("series",),
    BisectionRow.table: ("cases", "steps"),
    IsolationRow.table: ("steps",),
}


class RenamingWarehouse(Warehouse):
    def __init__(self, backend: Warehouse, former: Callable[[], Mapping[str, FormerNames]]) -> None:
        """Wrap `backend`. `former` gives suites' former names, and is not called before a read."""
        self.backend, self._former = backend, former

    def rows(self, table: type[R], suite: str, build: str | None = None) -> list[R]:
        former = self._former().get(suite)
        if former is None:
            return self.backend.rows(table, suite, build)
        edits = _edits(table, suite, former)
        found: dict[str, R] = {}
        for name in (suite, *former.suites):
            for row in self.backend.rows(table, name, build):
                stored = row.model_dump()
                renamed = {column: edit(stored[column]) for column, edit in edits.items()}
                # A build key that was pinned under two names stands for the pins of today's.
                key = row.build if isinstance(row, PinnedBuild) else f"{name} {row.id}"
                found.setdefault(key, table.model_validate(stored | renamed))
        return list(found.values())

    def scan(
        self, table: type[Row], names: Sequence[str], **among: str | Collection[str]
    ) -> pa.Table:
        wanted = choices(among)
        renamed = {s: f for s, f in self._former().items() if s in wanted.get("suite", [s])}
        if not renamed:
            return self.backend.scan(table, names, **among)
        widened = dict(wanted)
        if "suite" in wanted:
            widened["suite"] = [*wanted["suite"], *(s for f in renamed.values() for s in f.suites)]
        by_case = {"case_name": wanted["case_name"]} if "case_name" in wanted else {}
        if by_case:
            cases = (pair for former in renamed.values() for pair in former.cases.items())
            olds = (old for old, new in cases if new in wanted["case_name"])
            widened["case_name"] = [*wanted["case_name"], *olds]
        needed = list(dict.fromkeys([*names, "suite", "build", *by_case]))
        found = self.backend.scan(table, needed, **widened)

        others = set(found["suite"].unique().to_pylist())
        others -= {name for suite, former in renamed.items() for name in (suite, *former.suites)}
        parts = [matching(found, {"suite": sorted(others)})]
        for suite, former in renamed.items():
            parts.append(_as_today(found, table, suite, former))
        return matching(pa.concat_tables(parts), by_case).select(names)

    def first(self, row: R) -> R:
        if isinstance(row, PinnedBuild) and row.suite in self._former():
            for stored in self.rows(type(row), row.suite, row.build):
                return stored  # Its id holds the suite's name, so the back end can't tell.
        return self.backend.first(row)

    def append(self, batch_id: str, rows: Sequence[Row]) -> None:
        self.backend.append(batch_id, rows)

    def append_all(self, batches: Iterable[Batch]) -> None:
        self.backend.append_all(batches)

    def store_trial(self, trial: Trial, measurements: Sequence[Measurement]) -> str | None:
        return self.backend.store_trial(trial, measurements)

    def query(self, sql: str) -> pa.Table:
        return self.backend.query(sql)

    def check(self) -> None:
        self.backend.check()

    def tidy(self, suite: str) -> None:
        self.backend.tidy(suite)


def as_stored(warehouse: Warehouse) -> Warehouse:
    """Return the warehouse that gives each row under the names that it was stored with."""
    return warehouse.backend if isinstance(warehouse, RenamingWarehouse) else warehouse


def _as_today(found: pa.Table, table: type[Row], suite: str, former: FormerNames) -> pa.Table:
    """Return the rows of one suite, whichever of its names they were stored under."""
    parts = []
    pinned: set[str] = set()
    for name in (suite, *former.suites):
        part = matching(found, {"suite": [name]})
        if table is PinnedBuild:
            keys = set(part["build"].to_pylist()) - pinned
            part, pinned = matching(part, {"build": sorted(keys)}), pinned | keys
        parts.append(part)
    rows = pa.concat_tables(parts)
    for column, edit in _edits(table, suite, former).items():
        if column in rows.column_names:
            encoded = joined(rows[column]).dictionary_encode()
            texts = array([*map(edit, encoded.dictionary.to_pylist())], pa.string())
            place = rows.column_names.index(column)
            rows = rows.set_column(place, rows.field(place), texts.take(encoded.indices))
    return rows


def _edits(table: type[Row], suite: str, former: FormerNames) -> dict[str, Callable[[str], str]]:
    """Return, for each column that holds a name, what turns its stored text into today's."""
    edits: dict[str, Callable[[str], str]] = {"suite": lambda _: suite}
    if former.cases and "case_name" in table.model_fields:
        edits["case_name"] = lambda name: former.cases.get(name, name)
    for column in _LISTS_OF_CASES.get(table.table, ()) if former.cases else ():
        edits[column] = partial(_renamed_list, former.cases)
    return edits


def _renamed_list(cases: Mapping[str, str], text: str) -> str:
    def renamed(item: Any) -> Any:
        if isinstance(item, str):
            return cases.get(item, item)
        return item | {"case_name": renamed(item["case_name"])}

    return canonical_json([*map(renamed, json.loads(text))])
