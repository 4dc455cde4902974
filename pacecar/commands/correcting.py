"""Corrects a suite's record, and brings all that was derived from it up to date.

The correction is stored first, and each later step only stores what differs. So repeating a command
finishes one that was killed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmark_assets.builds.corrections import copy_to, corrections_of, record_correction, voided
from benchmark_assets.builds.keys import IMPORTED_SUFFIX
from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.findings.unaccepting import unaccept
from benchmark_assets.findings.updating import restate_findings
from pacecar.commands.chosen_build import judged_build, refuse_if_void, stored_build
from resources.errors import PacecarError
from resources.model.correction_rows import Correction
from resources.model.finding_rows import FindingRow
from resources.model.records import BuildKind, Judgement, PinnedBuild, Row, Trial
from resources.warehouse.base import Warehouse
from resources.warehouse.renaming import as_stored

_IN_HISTORY = (BuildKind.NIGHT, BuildKind.IMPORT, BuildKind.VOID)
_COMPARED = (BuildKind.NIGHT, BuildKind.EXPERIMENT, BuildKind.TEST)


@dataclass(frozen=True)
class Corrected:
    correction: Correction
    later: list[str]
    """These later nights were judged again, as each had learnt from the builds before it."""
    findings: list[FindingRow]
    """These findings were changed or opened."""
    former_names: Sequence[str] = ()
    """Under these names of the suite, SQL still shows the verdicts that were replaced."""


@dataclass(frozen=True)
class Corrector:
    """Makes one person's corrections to one suite."""

    project: Project
    suite: Suite
    warehouse: Warehouse
    by: str
    reason: str

    def __post_init__(self) -> None:
        self.suite.require_site()  # Judging needs it, so refuse before anything is stored.

    def void(self, key: str) -> Corrected:
        name, before = self.suite.name, self._findings()
        build = stored_build(self.suite, key, self.warehouse, _IN_HISTORY)
        if build.kind not in _IN_HISTORY:
            raise PacecarError(
                f"{build.build} is of the kind `{build.kind}`, so it is in no history or finding. "
                "Only a night or an imported build can be made void."
            )
        correction = voided(name, self.warehouse).get(build.build) or record_correction(
            name, build.build, "void", self.by, self.reason, self.warehouse
        )
        return self._follow_through(correction, before)

    def unvoid(self, key: str) -> Corrected:
        name, before = self.suite.name, self._findings()
        build = stored_build(self.suite, key, self.warehouse, _IN_HISTORY).build
        void = voided(name, self.warehouse)
        if build in void:
            record_correction(name, build, "unvoid", self.by, self.reason, self.warehouse)
        for row in reversed(corrections_of(name, self.warehouse)):
            if (row.kind, row.build) == ("unvoid", build):
                return self._follow_through(row, before)
        others = f"These are: {', '.join(void)}." if void else f"No build of {name} is."
        raise PacecarError(f"{build} is not void. {others}")

    def unaccept(self, finding: str | None, globs: Sequence[str]) -> Corrected:
        before = self._findings()
        correction = unaccept(self.suite.name, finding, globs, self.by, self.reason, self.warehouse)
        return self._follow_through(correction, before)

    def rejudge(self, key: str | None) -> Corrected:
        name, before = self.suite.name, self._findings()
        if key is None:
            judged = self._judged_nights()
            key = judged[-1] if judged else judged_build(self.suite, None, self.warehouse)[0].build
        build = stored_build(self.suite, key, self.warehouse, _COMPARED)
        refuse_if_void(build, self.warehouse)
        if build.kind in (BuildKind.BISECTION, BuildKind.IMPORT):
            raise PacecarError(
                f"{build.build} is of the kind `{build.kind}`, which no comparison judges. "
                "`pacecar compare` judges any two stored builds."
            )
        if build.build not in self._builds_with(Trial):
            raise PacecarError(
                f"{build.build} has no trials to judge. "
                f"Measure it with `pacecar run {name} --build {build.build}`."
            )
        correction = record_correction(
            name, build.build, "rejudge", self.by, self.reason, self.warehouse
        )
        return self._follow_through(correction, before)

    def _follow_through(self, correction: Correction, before: Sequence[FindingRow]) -> Corrected:
        # This imports Dagster, so the input is checked first.
        from pacecar.commands.run import compare_again, update_history

        if correction.kind in ("void", "unvoid"):
            holding = self._former_names([correction.build], PinnedBuild, Trial, Judgement)
            for name in (self.suite.name, *holding):
                copy_to(name, correction, self.warehouse)
        builds = builds_of(self.suite.name, self.warehouse, self.suite)
        keys, since = [row.build for row in builds if row.kind in _IN_HISTORY], correction.build
        is_in_history = since in keys
        following = set(keys[keys.index(since) + 1 :]) if is_in_history else set()
        later = [key for key in self._judged_nights() if key in following]
        # A void build is compared too, as that restates the check of the newest one that counts.
        has_own = since in self._builds_with(Trial) and not since.endswith(IMPORTED_SUFFIX)
        if due := [since] * has_own + later:
            compare_again(self.project, self.suite, due)
        if is_in_history:
            restate_findings(self.suite, since, self.warehouse)
            update_history(self.project, [self.suite.name], self.suite)
        changed = [row for row in self._findings() if row not in before]
        counted = later if correction.kind == "void" else due
        return Corrected(correction, later, changed, self._former_names(counted, Judgement))

    def _former_names(self, builds: Sequence[str], *tables: type[Row]) -> list[str]:
        """Return the suite's former names under which these builds have rows."""
        former, stored = self.project.former_names().get(self.suite.name), as_stored(self.warehouse)
        return [
            name
            for name in (former.suites if former and builds else ())
            if any(stored.scan(t, ["build"], suite=name, build=builds).num_rows for t in tables)
        ]

    def _judged_nights(self) -> list[str]:
        """Return the nights that have trials and verdicts, oldest first."""
        judged = self._builds_with(Trial) & self._builds_with(Judgement)
        builds = builds_of(self.suite.name, self.warehouse, self.suite)
        return [row.build for row in builds if row.kind is BuildKind.NIGHT and row.build in judged]

    def _builds_with(self, table: type[Row]) -> set[str]:
        found = self.warehouse.scan(table, ["build"], suite=self.suite.name)
        return set(found["build"].unique().to_pylist())

    def _findings(self) -> list[FindingRow]:
        return current_findings(self.suite.name, self.warehouse)
