"""Finds the stored build that a command is about."""

from collections.abc import Container

from benchmark_assets.builds.corrections import voided
from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.isolation.log import current_isolations
from resources.errors import PacecarError, suggest
from resources.model.records import BuildKind, Judgement, PinnedBuild
from resources.warehouse.base import Warehouse

_NOT_JUDGED = (BuildKind.BISECTION, BuildKind.IMPORT, BuildKind.VOID)


def stored_build(
    suite: Suite, key: str, warehouse: Warehouse, offered: Container[BuildKind]
) -> PinnedBuild:
    """Return the build with that key. For an unknown key, builds of these kinds are suggested."""
    builds = {build.build: build for build in builds_of(suite.name, warehouse, suite)}
    if build := builds.get(key.strip()):
        return build
    keys = [key for key, build in builds.items() if build.kind in offered]
    newest = f" The newest is {keys[-1]}." if keys else ""
    raise PacecarError(f"{suite.name} has no stored build {key!r}. {suggest(key, keys)}{newest}")


def refuse_if_void(build: PinnedBuild, warehouse: Warehouse) -> None:
    if given := voided(build.suite, warehouse).get(build.build):
        raise PacecarError(
            f"{build.build} is void, by {given.by} ({given.reason}). "
            f"`pacecar void {build.suite} {build.build} --undo` brings it back, "
            "and judges it again."
        )


def judged_build(
    suite: Suite, key: str | None, warehouse: Warehouse, *, or_void: bool = False
) -> tuple[PinnedBuild, list[Judgement]]:
    """Return the build with that key, or else the newest that has verdicts, and its verdicts."""
    if key is None:
        aside = {row.reproduce for row in current_isolations(suite.name, warehouse)}
        builds = builds_of(suite.name, warehouse, suite)
        builds = [one for one in builds if one.kind not in _NOT_JUDGED and one.build not in aside]
    else:
        builds = [stored_build(suite, key, warehouse, {*BuildKind} - {*_NOT_JUDGED})]
        if not or_void:
            refuse_if_void(builds[0], warehouse)
    for build in reversed(builds):
        if verdicts := warehouse.latest_verdicts(suite.name, build.build):
            return build, verdicts
    which = f"{suite.name} {key}" if key else suite.name
    raise PacecarError(f"{which} has no verdicts yet. Measure it with `pacecar run {suite.name}`.")
