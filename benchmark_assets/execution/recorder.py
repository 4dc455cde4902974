"""Builds a trial's request before it runs, and builds and stores its rows afterwards."""

import os
from dataclasses import dataclass, replace

from benchmark_assets.builds.attempt import Attempt
from benchmark_assets.catalog.metric_spec import WALL_TIME
from benchmark_assets.catalog.suite import Case
from benchmark_assets.execution.exit_code import reconcile, tests_alone
from benchmark_assets.execution.receipts import discard_receipt
from benchmark_assets.execution.trial_requests import (
    as_rerun,
    trial_name,
    trial_request,
    with_gcs_output,
)
from benchmark_assets.execution.trial_values import TrialValues, read_values
from benchmark_assets.readers.bazel_scrubbing import scrub_event_files
from benchmark_assets.readers.formats import might_read
from benchmark_assets.readers.registry import READERS
from benchmark_assets.verdicts.reports import runs_tests
from resources.errors import PacecarError
from resources.launchers.base import Placement, Request
from resources.launchers.lifecycle import Launch
from resources.launchers.logs import Watcher
from resources.launchers.machine_facts import machines_of
from resources.model.records import Channel, Measurement, Outcome, Trial, fingerprint
from resources.resolvers.installed_packages import installed_packages
from resources.secrets import Masker, masked
from resources.storage.artifacts import Artifacts, TrialFolder
from resources.storage.failure_messages import write_messages
from resources.text import printable
from resources.warehouse.base import Warehouse


@dataclass(frozen=True)
class PlannedTrial:
    round: int
    launch: int
    case: Case
    request: Request
    folder: TrialFolder

    def rerunning(self, tests: list[str]) -> "PlannedTrial":
        return replace(self, case=tests_alone(self.case), request=as_rerun(self.request, tests))


class Recorder:
    def __init__(
        self, attempt: Attempt, warehouse: Warehouse, artifacts: Artifacts, watcher: Watcher
    ) -> None:
        self._attempt = attempt
        self._warehouse, self._artifacts, self._watcher = warehouse, artifacts, watcher
        self._recognised = ""

    def plan(self, number: int, channel: Channel, launch: int) -> PlannedTrial:
        attempt, suite, case = self._attempt, self._attempt.suite, self._attempt.case
        key = attempt.build.build
        name = trial_name(suite.name, channel, attempt.id, key, case.name, number, launch)
        request = trial_request(suite, case, channel, attempt.build.pins[channel], name, attempt.id)
        folder = self._artifacts.folder(suite.name, key, case.name, name)
        request = with_gcs_output(request, self._artifacts.gcs_output(folder))
        return PlannedTrial(number, launch, case, request, folder)

    def read(
        self, planned: PlannedTrial, launch: Launch, placement: Placement, other: Trial | None
    ) -> tuple[Trial, list[Measurement]]:
        """Return an ended trial's rows. `other` is the round's earlier trial, if any."""
        attempt, suite, case = self._attempt, self._attempt.suite, self._attempt.case
        request, folder = planned.request, planned.folder
        launch, trial_values = self._read_output(planned.case, request, folder, launch)
        self.scrub(planned)
        gap_s = None
        if other:
            gap_s = (launch.started_at - other.ended_at).total_seconds()
            gap_s = 0.0 if request.lockstep else gap_s
        trial = Trial(
            id=request.name,
            suite=suite.name,
            build=attempt.build.build,
            case_name=case.name,
            case_version=case.version,
            attempt=attempt.id,
            attempt_started_at=attempt.started_at,
            min_rounds=case.min_rounds,
            max_rounds=case.max_rounds,
            round=planned.round,
            channel=request.channel,
            launch=planned.launch,
            outcome=launch.outcome,
            reason=launch.reason,
            log_tail=launch.log_tail,
            pins=request.build,
            params=masked(case.settings.params),
            target=case.settings.target,
            nodes=request.nodes,
            hardware=placement.hardware,
            hosts=",".join(placement.hosts),
            lease=placement.lease,
            machines=machines_of(request, placement, folder),
            started_at=launch.started_at,
            ended_at=launch.ended_at,
            gap=gap_s,
            wall_time=launch.wall_time_s,
            origin=attempt.origin,
            owner=suite.spec.owner,
            run_id=attempt.run_id,
            lockstep=request.lockstep,
            packages=installed_packages(folder.packages) if planned.round == 1 else {},
            files_digest=case.files_digest,
            artifacts=str(folder.path),
        )
        return trial, [
            Measurement(
                id=fingerprint(trial.id, value.metric, value.dimensions),
                suite=suite.name,
                build=trial.build,
                trial_id=trial.id,
                **value._asdict(),
            )
            for value in trial_values.values
            # A few tests' time does not belong in the series of the whole suite's.
            if not (trial.is_rerun and value.metric == WALL_TIME)
        ]

    def store(self, planned: PlannedTrial, trial: Trial, measured: list[Measurement]) -> Trial:
        """Store the trial and its files, and return its row, which says where they went."""
        trial = trial.model_copy(update={"artifacts": self._keep(planned.folder)})
        if fault := self._warehouse.store_trial(trial, measured):
            self._watcher.warn(f"{trial.id} is kept, and will be stored later. {fault}")
        discard_receipt(planned.folder)
        return trial

    def scrub(self, planned: PlannedTrial) -> None:
        if runs_tests(self._attempt.case):
            for rank in range(planned.case.workers):
                scrub_event_files(planned.folder.output(rank))

    def _keep(self, folder: TrialFolder) -> str:
        try:
            return self._artifacts.keep(folder)
        except PacecarError as error:
            self._watcher.warn(f"{error} The files stay in {folder.path}.")
            return str(folder.path)

    def _report_format(self, recognised: str, launch: Launch) -> None:
        if launch.outcome is not Outcome.SUCCEEDED or recognised in ("", self._recognised):
            return
        self._recognised = recognised
        if recognised == WALL_TIME:
            self._watcher.note("No results were written or printed, so the wall time is judged.")
        else:
            self._watcher.note(f"The output is read as {recognised}.")

    def _lost_variables(self, case: Case, recognised: str) -> list[str]:
        """Return a warning from each harness that hides what sets the builds apart."""
        each = [set(build.env.items()) for build in self._attempt.build.pins.values()]
        names = sorted({name for name, _ in each[0] ^ each[-1]})
        formats = [read.reader for read in case.settings.read]
        formats += [READERS.load(recognised)] if recognised not in ("", WALL_TIME) else []
        checks = dict.fromkeys(f.check_variables for f in formats if f.check_variables)
        return list(filter(None, (check(case.settings.run, names) for check in checks)))

    def _read_output(
        self, case: Case, request: Request, folder: TrialFolder, launch: Launch
    ) -> tuple[Launch, TrialValues]:
        """Read the output. A clean exit with missing or bad metrics is a failure."""
        if launch.wall_time_s is None:
            return launch, TrialValues()
        reads, unfetched = case.settings.read, ""
        try:
            self._artifacts.fetch_gcs_output(folder, lambda f: any(might_read(r, f) for r in reads))
        except PacecarError as error:
            unfetched = str(error)
        mask = Masker(os.environ, request.variables())
        trial_values = read_values(case, folder, launch.wall_time_s, mask)
        write_messages(folder, trial_values.messages, mask)
        self._report_format(trial_values.recognised, launch)
        if request.channel == "nightly":
            trial_values.notes[:0] = self._lost_variables(case, trial_values.recognised)
        if unfetched and trial_values.faults and launch.outcome is Outcome.SUCCEEDED:
            # What is missing may be in the bucket, so it is not held against the build.
            return replace(launch, outcome=Outcome.LOST, reason=unfetched), TrialValues()
        if runs_tests(case):
            launch, trial_values = reconcile(launch, trial_values)
            launch = replace(launch, reason=printable(mask(launch.reason)))
        elif launch.outcome is Outcome.SUCCEEDED and trial_values.faults:
            reason = printable(mask(trial_values.faults[0]))
            launch = replace(launch, outcome=Outcome.FAILED, reason=reason)
        elif launch.outcome is Outcome.SUCCEEDED and trial_values.notes:
            launch = replace(launch, reason=printable(mask(trial_values.remark)))
        return launch, trial_values
