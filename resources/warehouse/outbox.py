"""Keeps trials on disk until a remote warehouse has them, so that an outage costs no hardware."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from resources.errors import PacecarError, Unavailable
from resources.model.records import Measurement, Row, Trial
from resources.warehouse.base import Batch, R, Warehouse
from resources.warehouse.embedded import EmbeddedWarehouse

if TYPE_CHECKING:
    import pyarrow as pa

# Each try at a warehouse that is down keeps acquired hardware idle.
_BACKOFF_S = 300.0


class OutboxWarehouse(Warehouse):
    """Queues only trials: pins and claims need an answer at once, and verdicts can be redone."""

    def __init__(
        self,
        remote: Warehouse,
        outbox: EmbeddedWarehouse,
        clock_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self.remote, self.outbox, self._clock_s = remote, outbox, clock_s
        self._retry_at_s = 0.0
        self._fault: str | None = None

    def store_trial(self, trial: Trial, measurements: Sequence[Measurement]) -> str | None:
        self.outbox.store_trial(trial, measurements)
        if self._clock_s() >= self._retry_at_s:
            self._fault = self.deliver(trial.suite, trial.build)
            self._retry_at_s = self._clock_s() + (_BACKOFF_S if self._fault else 0)
        return self._fault

    def deliver(
        self,
        suite: str | None = None,
        build: str | None = None,
        delivered: Callable[[Batch], None] = lambda _: None,
    ) -> str | None:
        """Store waiting batches, and return why some still wait. A refused one blocks no other."""
        fault = None
        for batch in self.outbox.batches(suite, build):
            try:
                self.remote.append(*batch)
            except Unavailable as error:
                return str(error)
            except PacecarError as error:
                fault = fault or str(error)
            else:
                self.outbox.discard(batch)
                delivered(batch)
        return fault

    def append(self, batch_id: str, rows: Sequence[Row]) -> None:
        self.remote.append(batch_id, rows)

    def first(self, row: R) -> R:
        return self.remote.first(row)

    def append_all(self, batches: Iterable[Batch]) -> None:
        self.remote.append_all(batches)

    def rows(self, table: type[R], suite: str, build: str | None = None) -> list[R]:
        # The outbox first: a row that is being delivered is then in one or both, never neither.
        waiting = [row for batch in self.outbox.batches(suite, build) for row in batch.rows]
        found = [
            *(r for r in waiting if isinstance(r, table) and r.table == table.table),
            *self.remote.rows(table, suite, build),
        ]
        return list({row.id: row for row in found}.values())

    def scan(
        self, table: type[Row], names: Sequence[str], **among: str | Collection[str]
    ) -> "pa.Table":
        import pyarrow as pa
        import pyarrow.compute as pc

        with_id = list({"id", *names})
        waiting = self.outbox.scan(table, with_id, **among)
        stored = self.remote.scan(table, with_id, **among)
        waiting = waiting.filter(pc.invert(pc.is_in(waiting["id"], stored["id"])))
        return pa.concat_tables([stored, waiting]).select(names)

    def query(self, sql: str) -> "pa.Table":
        self.deliver()  # If it fails, someone who may only read still gets an answer.
        return self.remote.query(sql)

    def check(self) -> None:
        self.outbox.check()
        self.remote.check()
