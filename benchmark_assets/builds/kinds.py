"""Lists a suite's builds with their kinds, which are worked out for rows that store none."""

from collections.abc import Sequence

from benchmark_assets.builds.corrections import voided
from benchmark_assets.builds.keys import BISECT_SUFFIX, IMPORTED_SUFFIX, moved_key, stem_of
from benchmark_assets.builds.pinning import unresolved
from benchmark_assets.catalog.suite import Suite
from resources.model.records import Build, BuildKind, KindRow, PinnedBuild, fingerprint
from resources.warehouse.base import Warehouse


def builds_of(name: str, warehouse: Warehouse, suite: Suite | None) -> list[PinnedBuild]:
    """Return a suite's builds, oldest first. `suite` is None if the project no longer has it."""
    stored = sorted(warehouse.rows(PinnedBuild, name), key=lambda row: row.order)
    return _with_kinds(stored, warehouse, suite)


def nights_of(suite: Suite, warehouse: Warehouse) -> list[PinnedBuild]:
    """Return the suite's own builds, oldest first."""
    return [row for row in builds_of(suite.name, warehouse, suite) if row.kind is BuildKind.NIGHT]


def is_night(suite: Suite, build: PinnedBuild, warehouse: Warehouse) -> bool:
    return _with_kinds([build], warehouse, suite)[0].kind is BuildKind.NIGHT


def store_kinds(suite: Suite, builds: Sequence[PinnedBuild], warehouse: Warehouse) -> None:
    """Store the kinds that only the suite file can tell, so that editing it can't change them."""
    if doubtful := [row for row in builds if not _evident_kind(row)]:
        known = {row.build for row in warehouse.rows(KindRow, suite.name)}
        for row in (row for row in doubtful if row.build not in known):
            row_id, kind = fingerprint(suite.name, row.build, "kind"), _kind_today(suite, row)
            warehouse.append(
                row_id, [KindRow(id=row_id, suite=suite.name, build=row.build, kind=kind)]
            )


def _with_kinds(
    builds: Sequence[PinnedBuild], warehouse: Warehouse, suite: Suite | None
) -> list[PinnedBuild]:
    kinds = {row.build: _evident_kind(row) for row in builds}
    if not all(kinds.values()):
        kinds |= {row.build: row.kind for row in warehouse.rows(KindRow, builds[0].suite)}
    if builds:
        kinds |= dict.fromkeys(voided(builds[0].suite, warehouse), BuildKind.VOID)
    return [
        row.model_copy(update={"kind": kinds[row.build] or _kind_today(suite, row)})
        for row in builds
    ]


def _evident_kind(build: PinnedBuild) -> BuildKind:
    if build.kind:
        return build.kind
    if build.is_test:
        return BuildKind.BISECTION if build.build.endswith(BISECT_SUFFIX) else BuildKind.TEST
    if build.build.endswith(IMPORTED_SUFFIX):
        return BuildKind.IMPORT
    # Such a key comes from `--stable` or `--nightly`, but also from editing the suite's builds.
    stem = stem_of(build.build)
    is_doubtful = build.build != stem and build.build == moved_key(stem, build.software)
    return BuildKind.UNKNOWN if is_doubtful else BuildKind.NIGHT


def _kind_today(suite: Suite | None, build: PinnedBuild) -> BuildKind:
    if suite is None or not suite.has_trigger:
        return BuildKind.NIGHT
    asked = {channel: _as_asked(unresolved(suite, channel)) for channel in suite.builds}
    is_own = asked == {channel: _as_asked(pins) for channel, pins in build.pins.items()}
    return BuildKind.NIGHT if is_own else BuildKind.EXPERIMENT


def _as_asked(build: Build) -> object:
    return (
        build.env,
        build.pip and build.pip.asked,
        [(pin.repository, pin.ref) for pin in build.git],
        build.image and (build.image.repository, build.image.tag or build.image.digest),
    )
