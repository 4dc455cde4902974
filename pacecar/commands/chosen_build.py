"""Finds the judged build that a command is about."""

from benchmark_assets.builds.kinds import builds_of
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.isolation.log import current_isolations
from resources.errors import PacecarError, suggest
from resources.model.records import BuildKind, Judgement, PinnedBuild
from resources.warehouse.base import Warehouse


def judged_build(
    suite: Suite, key: str | None, warehouse: Warehouse
) -> tuple[PinnedBuild, list[Judgement]]:
    """Return the build with that key, or else the newest that has verdicts, and its verdicts."""
    builds = builds_of(suite.name, warehouse, suite)
    keys = [build.build for build in builds]
    if key is None:
        aside = {row.reproduce for row in current_isolations(suite.name, warehouse)}
        kinds = (BuildKind.BISECTION, BuildKind.IMPORT)
        builds = [one for one in builds if one.kind not in kinds and one.build not in aside]
    elif key.strip() in keys:
        builds = [builds[keys.index(key.strip())]]
    else:
        newest = f" The newest is {keys[-1]}." if keys else ""
        raise PacecarError(
            f"{suite.name} has no stored build {key!r}. {suggest(key, keys)}{newest}"
        )
    for build in reversed(builds):
        if verdicts := warehouse.latest_verdicts(suite.name, build.build):
            return build, verdicts
    which = f"{suite.name} {key}" if key else suite.name
    raise PacecarError(f"{which} has no verdicts yet. Measure it with `pacecar run {suite.name}`.")
