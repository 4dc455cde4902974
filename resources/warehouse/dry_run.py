"""Keeps a warehouse's writes in memory, to show what would happen."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from resources.model.records import Row
from resources.warehouse.base import R, Warehouse, choices

if TYPE_CHECKING:
    import pyarrow as pa


class DryRunWarehouse(Warehouse):
    """Stores nothing. `rows` and `scan` give the real rows and those that were appended here."""

    def __init__(self, real: Warehouse) -> None:
        self._real = real
        self._added: dict[tuple[type[Row], str], Row] = {}

    def append(self, batch_id: str, rows: Sequence[Row]) -> None:
        for table in {type(row) for row in rows}:
            stored = self._real.scan(table, ["id"], suite=rows[0].suite, build=rows[0].build)
            ids = set(stored["id"].to_pylist())
            for row in rows:
                if type(row) is table and row.id not in ids:
                    self._added.setdefault((table, row.id), row)

    def rows(self, table: type[R], suite: str, build: str | None = None) -> list[R]:
        added = [r for r in self._added_to(table) if r.suite == suite and build in (None, r.build)]
        return [*self._real.rows(table, suite, build), *added]

    def scan(
        self, table: type[Row], names: Sequence[str], **among: str | Collection[str]
    ) -> "pa.Table":
        import pyarrow as pa

        from resources.warehouse.arrow import matching, to_arrow

        added = matching(to_arrow(table, self._added_to(table)), choices(among)).select(names)
        return pa.concat_tables([self._real.scan(table, names, **among), added])

    def query(self, sql: str) -> "pa.Table":
        return self._real.query(sql)

    def check(self) -> None:
        self._real.check()

    def _added_to(self, table: type[R]) -> list[R]:
        added = list(self._added.values())
        return [row for row in added if isinstance(row, table) and row.table == table.table]
