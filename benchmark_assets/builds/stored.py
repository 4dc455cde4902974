"""Reads a suite's builds and their trials once, for work that comes back to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.suite import Suite
from resources.grouping import grouped
from resources.model.records import PinnedBuild, Trial
from resources.warehouse.base import Warehouse


@dataclass(frozen=True)
class StoredBuilds:
    name: str
    suite: Suite | None
    """This is None for a suite that is in the warehouse but not in the project."""
    warehouse: Warehouse
    _trials: dict[str, list[Trial]] = field(default_factory=dict)

    @cached_property
    def rows(self) -> list[PinnedBuild]:
        """Return the builds, oldest first."""
        return builds_of(self.name, self.warehouse, self.suite)

    def trials(self, builds: Sequence[str]) -> list[Trial]:
        """Return each build's trials, in the order in which they ran."""
        from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

        if unread := set(builds) - self._trials.keys():
            rows = self.warehouse.scan(
                Trial, list(Trial.model_fields), suite=self.name, build=unread
            )
            rows = rows.sort_by([("started_at", "ascending"), ("id", "ascending")])
            found = grouped(map(Trial.model_validate, to_dicts(rows)), lambda trial: trial.build)
            self._trials.update({build: found.get(build, []) for build in unread})
        return [trial for build in builds for trial in self._trials[build]]
