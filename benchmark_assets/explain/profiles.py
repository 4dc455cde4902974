"""Reads the stored profiled trials of a build, and what their traces showed."""

from collections.abc import Collection, Sequence

from resources.model.profile_rows import ProfiledTrial, ProfileRow
from resources.model.records import Trial
from resources.warehouse.base import Warehouse


def profiles_of(suite: str, builds: Collection[str], warehouse: Warehouse) -> list[ProfileRow]:
    """Return the builds' comparisons of profiles, oldest first."""
    rows = (row for build in set(builds) for row in warehouse.rows(ProfileRow, suite, build))
    return sorted(rows, key=lambda row: row.noted_at)


def with_profiled(trials: Sequence[Trial], warehouse: Warehouse) -> list[Trial]:
    """Return the trials, and the profiled ones that their attempts ran. Both are paid for."""
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    if not trials:
        return []
    found = warehouse.scan(
        ProfiledTrial,
        list(ProfiledTrial.model_fields),
        suite=trials[0].suite,
        build={trial.build for trial in trials},
        attempt={trial.attempt for trial in trials},
    )
    return [*trials, *map(ProfiledTrial.model_validate, to_dicts(found))]
