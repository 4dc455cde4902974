"""Plans the profiled trials that a regression earns, and compares their traces."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark_assets.builds.attempt import Attempt
from benchmark_assets.execution.recorder import PlannedTrial
from benchmark_assets.verdicts.attempts import last_launches, whole_rounds
from benchmark_assets.verdicts.judge import describe_ending
from resources.errors import PacecarError
from resources.launchers.logs import Watcher
from resources.model.profile_rows import ProfiledTrial, ProfileRow
from resources.model.records import Outcome, Trial, fingerprint, now
from resources.storage.artifacts import TrialFolder
from resources.storage.buckets import BucketFolder
from resources.warehouse.base import Warehouse

_NO_TRACE = "it wrote no trace to $PACECAR_PROFILE. Make the workload write one there."


def as_profiled(plan: PlannedTrial) -> PlannedTrial:
    """Ask for a trace and for no metrics, so that a workload may cut a profiled run short."""
    settings = plan.case.settings.model_copy(update={"read": [], "metrics": {}, "derive": {}})
    request = replace(plan.request, profile=True, lockstep=False)
    return replace(plan, case=replace(plan.case, settings=settings), request=request)


@dataclass(frozen=True)
class Profiler:
    attempt: Attempt
    warehouse: Warehouse
    watcher: Watcher

    @property
    def is_on(self) -> bool:
        """Say whether a regression would be profiled. A step of a search never is."""
        build = self.attempt.build
        return self.attempt.case.settings.profile and len(build.pins) == 2 and not build.charged_to

    @property
    def rounds(self) -> range:
        return range(-1, -1 - self.attempt.case.settings.profile_rounds * self.is_on, -1)

    def row_of(self, trial: Trial, plan: PlannedTrial) -> ProfiledTrial:
        """Return the row to store. A trial without a trace fails, so that no more are paid for."""
        from benchmark_assets.profiles.loading import find_traces

        folders = map(plan.folder.profile, range(trial.nodes))
        row = ProfiledTrial.model_validate(dict(trial))
        if row.outcome is Outcome.SUCCEEDED and not any(
            folder.is_dir() and find_traces(folder) for folder in folders
        ):
            return row.model_copy(update={"outcome": Outcome.FAILED, "reason": _NO_TRACE})
        return row

    def why_failed(self, trials: Sequence[Trial], number: int) -> str:
        counted = last_launches(trial for trial in trials if trial.round == number).values()
        failed = (trial for trial in counted if trial.outcome is not Outcome.SUCCEEDED)
        return "; ".join(f"{t.channel}'s profiled trial {describe_ending(t)}" for t in failed)

    def compare(self, trials: Sequence[Trial], metrics: set[str], cut_short: str) -> None:
        """Store how the traces differ, or why that is not known. A fault here fails no run."""
        attempt = self.attempt
        row = ProfileRow(
            id=fingerprint(attempt.id, attempt.build.build, attempt.case.name, len(trials)),
            suite=attempt.suite.name,
            build=attempt.build.build,
            case_name=attempt.case.name,
            attempt=attempt.id,
            noted_at=now(),
            metrics=sorted(metrics),
            fault=cut_short,
        )
        try:
            if rounds := whole_rounds(trials, attempt.build.pins):
                stable, nightly = ([pair[c] for pair in rounds] for c in ("stable", "nightly"))
                row = _with_comparison(row, stable, nightly)
        except Exception as error:  # The regression stands, whatever is wrong with a trace.
            row = row.model_copy(update={"fault": str(error) or type(error).__name__})
        if fault := row.fault or cut_short:
            self.watcher.warn(f"Profiling {'failed' if row.fault else 'stopped early'}: {fault}")
        try:
            self.warehouse.append(row.id, [row])
        except PacecarError as error:
            self.watcher.warn(f"The comparison of the profiles could not be stored: {error}")


def _with_comparison(
    row: ProfileRow, stable: Sequence[Trial], nightly: Sequence[Trial]
) -> ProfileRow:
    from benchmark_assets.profiles.comparison import compare_profiles
    from benchmark_assets.profiles.loading import load_profile
    from benchmark_assets.profiles.wording import causes_of

    with tempfile.TemporaryDirectory() as scratch:
        try:
            before, after = (
                load_profile([_traces_of(trial, Path(scratch, trial.id)) for trial in trials])
                for trials in (stable, nightly)
            )
        except PacecarError as error:  # The copy is about to go, so the original is named.
            kept = stable[0].artifacts.rpartition("/")[0]
            raise PacecarError(str(error).replace(scratch, kept)) from None
    comparison = compare_profiles(before, after)
    cause = causes_of(comparison, row.metrics)
    result = comparison.model_dump(mode="json")
    return row.model_copy(update={"cause": cause, "result": result, "fault": ""})


def _traces_of(trial: Trial, scratch: Path) -> Path:
    """Copy the workers' profile folders, and none of their other outputs, into one folder."""
    for rank in range(trial.nodes):
        part = TrialFolder(Path()).profile(rank)
        if trial.artifacts.startswith("gs://"):
            (BucketFolder.parse(trial.artifacts) / part.as_posix()).download(scratch / part)
        elif (folder := trial.artifacts / part).is_dir() and not folder.is_symlink():
            shutil.copytree(folder, scratch / part, symlinks=True)
    return scratch
