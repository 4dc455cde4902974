"""Works out in which builds a finding holds a single channel's series, so that none is a reference.

A build's own verdict usually says that it was bad. It does not once a correction has left too few
builds before it to judge it by.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from benchmark_assets.comparison.finding_states import latest_states
from benchmark_assets.verdicts.past import SeriesKey
from resources.model.finding_rows import FindingSeries, FindingState
from resources.model.records import BuildKind, Judgement, PinnedBuild, Verdict, canonical_json
from resources.warehouse.base import Warehouse


class Hold(NamedTuple):
    """Says in which builds one series of a finding was not known to be fine."""

    series: FindingSeries
    builds: Collection[str]
    """These go from the first bad build up to the one that fixed it, which is left out."""
    doubtful: Collection[str]
    """These are all builds since the last good one, up to the same end."""

    @property
    def good_level(self) -> float | None:
        """Return the level from before the regression, if that is a single channel's value."""
        series = self.series
        values = [value for value in (series.stable, series.nightly) if value is not None]
        return series.step.good if series.step and len(values) == 1 and values[0] > 0 else None

    def covers_curve(self, row: Judgement) -> bool:
        """Say whether the build's curve may be the bad one."""
        is_nearer_good = row.change is not None and 2 * abs(row.change) < abs(
            self.series.change or 0
        )
        return row.build in self.builds and not is_nearer_good


def holds_before(
    build: PinnedBuild,
    builds: Sequence[PinnedBuild],
    versions: Mapping[str, str],
    warehouse: Warehouse,
) -> dict[SeriesKey, list[Hold]]:
    """Return the holds of the regressions that had begun by `build`, oldest first.

    `builds` come oldest first. An accepted or removed series holds nothing.
    """
    keys = [row.build for row in builds if row.order <= build.order]
    places = {key: place for place, key in enumerate(keys)}
    void = {row.build for row in builds if row.kind is BuildKind.VOID}
    findings = (row for row in latest_states(build.suite, warehouse) if row.first_bad in places)
    holds = defaultdict(list)
    for row in sorted(findings, key=lambda row: (places[row.first_bad], row.finding)):
        for series in row.series if row.kind is Verdict.REGRESSED else ():
            is_current = versions.get(series.case_name) == series.case_version
            if is_current and series.ending in (None, FindingState.FIXED):
                end = None if series.ended_in in void else places.get(series.ended_in)
                bad = {*keys[places[row.first_bad] : end]}
                doubtful = {*keys[places.get(row.last_good, -1) + 1 : end]}
                key = series.case_name, series.metric, canonical_json(series.dimensions)
                holds[key].append(Hold(series, bad, doubtful))
    return dict(holds)


def good_level_in(build: str, holds: Sequence[Hold]) -> float | None:
    """Return the level that a finding holds the build to, if one does."""
    return next((hold.good_level for hold in holds if build in hold.doubtful), None)
