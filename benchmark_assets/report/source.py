"""Loads the data that the pages of one suite are made from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from benchmark_assets.builds.corrections import corrections_of, voided
from benchmark_assets.builds.keys import IMPORTED_SUFFIX
from benchmark_assets.builds.stored import StoredBuilds
from benchmark_assets.builds.trigger_log import TriggerLog
from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.catalog.site import Site
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.cost.totals import Totals, totals_of
from benchmark_assets.findings.removal import ABANDONED_AFTER
from benchmark_assets.status.unjudged import UnderWay, nothing_under_way
from resources.model.correction_rows import Correction
from resources.model.records import BuildKind, PinnedBuild, Trial
from resources.storage.retired_artifacts import RetiredFiles
from resources.warehouse.base import Warehouse

RECENT = 14
"""The grid shows this many builds. Only these, and a few others, have their trials read."""


@dataclass
class Source:
    name: str
    suite: Suite | None
    """This is None for a suite that is in the warehouse but not in the project."""
    site: Site
    quarantine: Quarantine
    warehouse: Warehouse
    retired: RetiredFiles
    is_under_way: UnderWay = nothing_under_way
    fault: str = ""
    """This says why the suite's file can't be loaded or run."""

    @cached_property
    def stored(self) -> StoredBuilds:
        return StoredBuilds(self.name, self.suite, self.warehouse)

    @cached_property
    def builds(self) -> dict[str, PinnedBuild]:
        """Return the builds, oldest first. One that a trigger could not pin has no pins."""
        found = {row.build: row for row in self.stored.rows}
        for row in TriggerLog(self.name, self.warehouse).events("missed"):
            dates = {"built_at": row.noted_at, "pinned_at": row.noted_at}
            unpinned = {"suite": self.name, "build": row.build, "pins": {}, "is_test": False}
            found.setdefault(
                row.build,
                PinnedBuild.model_validate({"id": "", "kind": BuildKind.NIGHT} | unpinned | dates),
            )
        ordered = sorted(found.values(), key=lambda row: row.order)
        return {
            row.build: row
            for row in ordered
            if row.kind is not BuildKind.IMPORT and not row.build.endswith(IMPORTED_SUFFIX)
        }

    @cached_property
    def corrections(self) -> list[Correction]:
        """Return the corrections, newest first."""
        return corrections_of(self.name, self.warehouse)[::-1]

    @cached_property
    def voided(self) -> dict[str, Correction]:
        return voided(self.name, self.warehouse) if self.corrections else {}

    @cached_property
    def own(self) -> list[str]:
        """Return the builds that are not tests, experiments or bisection steps, oldest first."""
        return [key for key, row in self.builds.items() if row.kind is BuildKind.NIGHT]

    @cached_property
    def nights(self) -> list[str]:
        """Return the suite's own builds and the void ones among them, oldest first."""
        kinds = (BuildKind.NIGHT, BuildKind.VOID)
        return [key for key, row in self.builds.items() if row.kind in kinds and not row.is_test]

    @cached_property
    def recent_trials(self) -> list[Trial]:
        return self.trials(self.own[-RECENT:])

    @cached_property
    def owner(self) -> str:
        if self.suite:
            return self.suite.spec.owner
        return self.recent_trials[-1].owner if self.recent_trials else ""

    def is_abandoned(self, now: datetime) -> bool:
        """Say whether the suite is outside the project, and nobody runs it by path any more."""
        last = max((row.pinned_at for row in self.builds.values()), default=now)
        return self.suite is None and now - last > ABANDONED_AFTER

    def trials(self, builds: Sequence[str]) -> list[Trial]:
        return self.retired.shown(self.stored.trials(builds))

    def trials_by_id(self, ids: Collection[str]) -> list[Trial]:
        rows = self.warehouse.scan(Trial, list(Trial.model_fields), suite=self.name, id=ids)
        return self.retired.shown(map(Trial.model_validate, rows.to_pylist()))

    def totals(self, trials: Sequence[Trial]) -> Totals:
        return totals_of(trials, self.suite, self.site.targets)

    def facets(self, cases: Collection[str] | None = None) -> dict[str, list[str]]:
        """Return the values that the suite, or some of its cases, can be filtered by."""
        hardware = {t.hardware for t in self.recent_trials if cases is None or t.case_name in cases}
        return {
            "owner": [self.owner] if self.owner else [],
            "tag": list(self.suite.spec.tags) if self.suite else [],
            "hardware": sorted(hardware - {""}),
        }
