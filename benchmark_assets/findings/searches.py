"""Looks up the bisection and the isolation of each of a suite's findings."""

from dataclasses import dataclass
from functools import cached_property

from benchmark_assets.bisection import log as bisection_log
from benchmark_assets.isolation import log as isolation_log
from resources.model.bisection_rows import BisectionRow
from resources.model.finding_rows import FindingRow
from resources.model.isolation_rows import IsolationRow
from resources.warehouse.base import Warehouse


@dataclass(frozen=True)
class Searches:
    """Reads each table once, and only when a finding is looked up."""

    suite: str
    warehouse: Warehouse

    def of(self, finding: FindingRow) -> tuple[BisectionRow | None, IsolationRow | None]:
        return self._bisections.get(finding.finding), isolation_log.about(finding, self._isolations)

    @cached_property
    def _bisections(self) -> dict[str, BisectionRow]:
        rows = bisection_log.current_bisections(self.suite, self.warehouse)
        return bisection_log.by_finding(rows)

    @cached_property
    def _isolations(self) -> list[IsolationRow]:
        return isolation_log.current_isolations(self.suite, self.warehouse)
