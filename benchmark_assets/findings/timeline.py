"""Lists a suite's builds in order, and reads their verdicts only when they are needed."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache, partial

from benchmark_assets.builds.corrections import standing_acceptances
from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.readers.outcomes import STATUS, Status
from resources.grouping import grouped
from resources.model.finding_rows import FindingSeries
from resources.model.records import (
    Acceptance,
    BuildKind,
    Judgement,
    Measurement,
    Trial,
    canonical_json,
)
from resources.warehouse.base import Warehouse

REACH = 30
"""At most this many builds before or after a given one are read."""
SeriesKey = tuple[str, str, frozenset[tuple[str, str]]]
Passes = set[tuple[str, str]]
"""This holds the tests that passed, each as its case and its dimensions in JSON."""


def key_of(series: Judgement | FindingSeries | Acceptance) -> SeriesKey:
    return series.case_name, series.metric, frozenset(series.dimensions.items())


class Night:
    """Holds one build's current verdicts, by series and by case."""

    def __init__(self, build: str, verdicts: Sequence[Judgement]) -> None:
        self.build = build
        self.verdicts = {key_of(row): row for row in verdicts}
        self.cases = grouped(verdicts, lambda row: row.case_name)


class Timeline:
    def __init__(
        self,
        builds: Sequence[str],
        verdicts_of: Callable[[str], Sequence[Judgement]],
        passes_in: Callable[[Night], Passes],
    ) -> None:
        """Make a timeline of `builds`, which come oldest first."""
        self._builds = builds
        self._places = {build: place for place, build in enumerate(builds)}
        self._verdicts_of, self._passes_in = verdicts_of, cache(passes_in)
        self._nights: dict[str, Night] = {}

    @classmethod
    def of(cls, suite: Suite, warehouse: Warehouse) -> "Timeline":
        builds = builds_of(suite.name, warehouse, suite)
        nights = {row.build for row in builds if row.kind is BuildKind.NIGHT}

        unaccepted = cache(partial(_unaccepted, suite.name, warehouse))

        def verdicts_of(key: str) -> list[Judgement]:
            # A verdict from a level that is no longer accepted must not close a finding.
            return [
                row.model_copy(update={"accepted": None})
                if row.accepted is not None and key_of(row) in unaccepted()
                else row
                for row in (warehouse.latest_verdicts(suite.name, key) if key in nights else [])
            ]

        own = [row.build for row in builds if not row.is_test]
        return cls(own, verdicts_of, partial(_passes_in, suite, warehouse))

    def __contains__(self, build: str) -> bool:
        return build in self._places

    def until(self, build: str) -> "Timeline":
        """Return the timeline as it was when `build` was the newest. It shares what was read."""
        earlier = copy(self)
        earlier._builds = self._builds[: self._places[build] + 1]
        return earlier

    def keys_from(self, build: str) -> Sequence[str]:
        return self._builds[self._places[build] :]

    def night(self, build: str) -> Night:
        if build not in self._nights:
            self._nights[build] = Night(build, self._verdicts_of(build))
        return self._nights[build]

    def has_passed(self, test: FindingSeries, night: Night) -> bool:
        """Say whether a test passed. It then has no verdict, but nor has one that didn't run."""
        return (test.case_name, canonical_json(test.dimensions)) in self._passes_in(night)

    def is_before(self, build: str, other: str) -> bool:
        """Say whether `build` precedes `other`. An unknown or empty key precedes all others."""
        return self._places.get(build, -1) < self._places.get(other, -1)

    def before(self, build: str) -> Iterator[Night]:
        """Return up to `REACH` nights before the build, nearest first."""
        place = self._places.get(build, 0)
        return map(self.night, reversed(self._builds[max(0, place - REACH) : place]))

    def after(self, build: str) -> Iterator[Night]:
        """Return up to `REACH` nights after the build, nearest first."""
        return map(self.night, self._builds[self._places[build] + 1 :][:REACH])


def _unaccepted(suite: str, warehouse: Warehouse) -> set[SeriesKey]:
    """Return the series whose acceptances have all been undone."""
    standing = standing_acceptances(suite, warehouse)
    return {*map(key_of, warehouse.rows(Acceptance, suite))} - {*map(key_of, standing)}


def _passes_in(suite: Suite, warehouse: Warehouse, night: Night) -> Passes:
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    where = {"suite": suite.name, "build": night.build}
    attempts = {row.attempt for row in night.verdicts.values()}
    trials = warehouse.scan(Trial, ["id", "case_name"], attempt=attempts, **where)
    cases = {row["id"]: row["case_name"] for row in to_dicts(trials)}
    statuses = warehouse.scan(
        Measurement, ["trial_id", "dimensions", "value"], metric=STATUS, trial_id=[*cases], **where
    )
    passed = (row for row in to_dicts(statuses) if row["value"] == Status.PASSED)
    return {(cases[row["trial_id"]], row["dimensions"]) for row in passed}
