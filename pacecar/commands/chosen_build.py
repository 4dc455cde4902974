"""Finds the stored build that a command is about."""

from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.isolation.log import current_isolations
from resources.errors import PacecarError, suggest
from resources.model.records import BuildKind, Judgement, PinnedBuild
from resources.warehouse.base import Warehouse


def stored_build(suite: Suite, key: str, warehouse: Warehouse) -> PinnedBuild:
    builds = {build.build: build for build in builds_of(suite.name, warehouse, suite)}
    if build := builds.get(key.strip()):
        return build
    keys = list(builds)
    newest = f" The newest is {keys[-1]}." if keys else ""
    raise PacecarError(f"{suite.name} has no stored build {key!r}. {suggest(key, keys)}{newest}")


def judged_build(
    suite: Suite, key: str | None, warehouse: Warehouse
) -> tuple[PinnedBuild, list[Judgement]]:
    """Return the build with that key, or else the newest that has verdicts, and its verdicts."""
    if key is None:
        aside = {row.reproduce for row in current_isolations(suite.name, warehouse)}
        kinds = (BuildKind.BISECTION, BuildKind.IMPORT, BuildKind.VOID)
        builds = builds_of(suite.name, warehouse, suite)
        builds = [one for one in builds if one.kind not in kinds and one.build not in aside]
    else:
        builds = [stored_build(suite, key, warehouse)]
    for build in reversed(builds):
        if verdicts := warehouse.latest_verdicts(suite.name, build.build):
            return build, verdicts
    which = f"{suite.name} {key}" if key else suite.name
    raise PacecarError(f"{which} has no verdicts yet. Measure it with `pacecar run {suite.name}`.")
