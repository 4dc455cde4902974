"""Reads what the warehouse knows of a suite's earlier builds."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchmark_assets.builds.against import is_of_working_tree
from benchmark_assets.builds.corrections import standing_acceptances
from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.comparison.earlier_curves import accepted_curves, recent_curves
from benchmark_assets.comparison.held_builds import Hold, good_level_in, holds_before
from benchmark_assets.verdicts.past import NIGHTS, Night, Past, SeriesKey, SeriesPast
from resources.model.bisection_rows import BisectionRow
from resources.model.isolation_rows import IsolationRow, SearchRow
from resources.model.records import BuildKind, Judgement, PinnedBuild, canonical_json
from resources.warehouse.base import Warehouse

_FROM_VERDICTS = [name for name in Night._fields if name in Judgement.model_fields]
_IDENTITY = ["build", "case_name", "case_version", "metric", "dimensions"]


def load_past(
    suite: Suite,
    build: PinnedBuild,
    warehouse: Warehouse,
    measured_as: Mapping[str, str] | None = None,
) -> Past:
    """Return the history of each case as it is now, or in the version that it was `measured_as`.

    A backfill never learns from later builds.
    """
    judged = {name: case for name, case in suite.cases.items() if case.settings.judges_metrics}
    versions = {
        name: (measured_as or {}).get(name) or case.version for name, case in judged.items()
    }
    # The nights compared other builds, and a slowdown accepted there must not excuse a branch's.
    if not versions or is_of_working_tree(build):
        return Past()
    builds = {row.build: row for row in builds_of(suite.name, warehouse, suite)}
    earlier = [r for r in builds.values() if r.kind is BuildKind.NIGHT and r.order < build.order]
    is_alone = len(build.pins) == 1
    holds = holds_before(build, [*builds.values()], versions, warehouse) if is_alone else {}
    nights = _nights(suite.name, versions, earlier[-NIGHTS:], holds, warehouse)
    is_next = builds.get(build.build, build).kind is not BuildKind.BISECTION
    accepted = {
        (row.case_name, row.metric, canonical_json(row.dimensions)): row
        for row in (standing_acceptances(suite.name, warehouse) if is_next else ())
        if versions.get(row.case_name) == row.case_version
        and row.build in builds  # The build is unknown if the suite dropped its `renamed_from`.
        and builds[row.build].built_at <= build.built_at
    }
    series = {key: SeriesPast(of_series, is_next=is_next) for key, of_series in nights.items()}
    for key, row in accepted.items():
        past = SeriesPast(nights.get(key, ()), row, builds[row.build].built_at)
        series[key] = replace(past, accepted_curves=accepted_curves(row, warehouse))
    if is_alone:
        with_curves = {
            name: versions[name]
            for name, case in judged.items()
            if any(spec.better == SAME for spec in case.settings.metrics.values())
        }
        for key, curves in recent_curves(earlier, with_curves, accepted, holds, warehouse).items():
            series[key] = replace(series.get(key, SeriesPast()), recent_curves=curves)
        for key, own in holds.items():
            level = good_level_in(build.build, own)
            series[key] = replace(
                series.get(key, SeriesPast()), has_regressed=True, good_level=level
            )
    if not is_next and (followed := _followed_in(build, warehouse)):
        series[followed] = SeriesPast(nights.get(followed, ()), is_next=False, is_followed=True)
    return Past(series, _stable_id(build))


def _followed_in(step: PinnedBuild, warehouse: Warehouse) -> SeriesKey | None:
    """Return the series that a step of a search is about, once the search has chosen one."""
    where = step.suite, step.charged_to
    searches: list[SearchRow] = [*warehouse.rows(BisectionRow, *where)]
    for row in [*searches, *warehouse.rows(IsolationRow, *where)]:
        if row.metric and any(taken.key == step.build for taken in row.steps):
            return row.case_name, row.metric, canonical_json(row.dimensions)
    return None


def _stable_id(build: PinnedBuild) -> str:
    return build.pins["stable"].id if "stable" in build.pins else ""


def _nights(
    suite: str,
    versions: Mapping[str, str],
    builds: list[PinnedBuild],
    holds: Mapping[SeriesKey, Sequence[Hold]],
    warehouse: Warehouse,
) -> dict[SeriesKey, list[Night]]:
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    found = warehouse.scan_latest_verdicts(
        suite,
        [*_IDENTITY, *_FROM_VERDICTS],
        build=[row.build for row in builds],
        case_name=list(versions),
    )
    by_build = defaultdict(list)
    for row in to_dicts(found):
        by_build[row["build"]].append(row)
    nights: dict[SeriesKey, list[Night]] = defaultdict(list)
    for build in builds:
        stable_id = _stable_id(build)
        for row in by_build[build.build]:
            if row["case_version"] == versions[row["case_name"]]:
                fields = {name: row[name] for name in _FROM_VERDICTS}
                fields |= {name: json.loads(row[name]) for name in ("stragglers", "slow_rounds")}
                key = row["case_name"], row["metric"], row["dimensions"]
                if key in holds:
                    fields["good_level"] = good_level_in(build.build, holds[key])
                nights[key].append(Night(build.built_at, stable_id=stable_id, **fields))
    return nights
