"""Runs trials through the one lifecycle that every backend shares.

    acquire ─► for each trial: [install, setup, before_trial] ─► submit ─► wait ─► collect ─► delete
            └► release

In lockstep, a round's two trials share that path: each waits until it pauses, then the other goes.
A run that is stopped or cut off from a cluster leaves its trial there, if a retry will adopt it.
The workload decides the outcome, unless a disk was full. A failure to clean up is reported, and
never hides it.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from resources.disk_space import DiskFull, is_full, mentions_full_disk
from resources.launchers.base import (
    Ended,
    Launcher,
    OutputsTooLarge,
    Paused,
    Request,
    Running,
    Status,
    TargetUnreachable,
    Waiting,
)
from resources.launchers.deadlines import Deadlines
from resources.launchers.environments import Setups, watched
from resources.launchers.logs import MAX_LOG_CHARS, TrialLog, Watcher
from resources.launchers.pace import Pace
from resources.launchers.profiles import move_profiles, with_profile_variable
from resources.model.records import Outcome, now
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from resources.text import printable

_INSTALL_TIMEOUT_S = 3600
_TOOK_NO_TURNS = (
    "took no turns. With `lockstep`, a workload must read the file $PACECAR_TURN every few steps."
)


@dataclass(frozen=True)
class Launch:
    """Records how one launch ended."""

    outcome: Outcome
    reason: str
    log_tail: str
    started_at: datetime
    ended_at: datetime
    wall_time_s: float | None


@dataclass
class _Execution:
    """Tracks a script from its submission until it is deleted."""

    request: Request
    folder: TrialFolder
    mask: Masker
    log: TrialLog
    deadlines: Deadlines
    submitted_at: datetime = field(default_factory=now)
    pauses: int = 0
    ended: Ended | None = None
    launch: Launch | None = None

    def as_launch(self, ended: Ended) -> Launch:
        queued = timedelta(seconds=self.deadlines.queued_s)  # Nobody pays for a queue.
        if ended.outcome.is_evidence and (fault := self._fault_of_disk(ended)):
            ended = replace(ended, outcome=Outcome.LOST, reason=fault)
        return Launch(
            outcome=ended.outcome,
            reason=printable(self.mask(ended.reason)),
            log_tail=self.log.tail(ended.failed_rank),
            started_at=ended.started_at or min(self.submitted_at + queued, now()),
            ended_at=ended.ended_at or now(),
            wall_time_s=ended.wall_time_s,
        )

    def _fault_of_disk(self, ended: Ended) -> str:
        """Describe a disk fault, if any. Even a clean exit may then have truncated output."""
        if is_full(self.folder.path) or mentions_full_disk(str(self.log.fault)):
            return str(DiskFull(self.folder.path))
        if self.log.fault:
            return f"its log could not be written: {self.log.fault}"
        # The disk may be another machine's, or have room again since the workload cleaned up.
        said = f"{ended.reason}\n{self.log.tail(ended.failed_rank)}"
        if ended.outcome.blames_workload and mentions_full_disk(said):
            return f"a disk was full, as its log says ({ended.reason}). Free some space."
        return ""


class Lifecycle:
    """Runs one case's trials on one launcher, never two at the same moment."""

    def __init__(
        self,
        launcher: Launcher,
        watcher: Watcher,
        clock_s: Callable[[], float] = time.monotonic,
        *,
        is_retried: Callable[[BaseException], bool] = lambda _: False,
        collected: Callable[[TrialFolder, Launch], None] = lambda *_: None,
    ) -> None:
        """Take `is_retried`, which says whether a run that ends with an exception is retried.

        `collected` is called once a result is in its folder, before the workload is deleted.
        """
        self.launcher = launcher
        self._is_retried, self._collected = is_retried, collected
        self._hands_over = False
        self._watcher = watcher
        self._clock_s = clock_s
        self._acquired = False
        self.acquired_at: datetime | None = None
        """This is when hardware was last obtained. It outlasts a release, for pricing trials."""
        self._prepared: set[str] = set()
        self._setups = Setups()
        self.interruption: BaseException | None = None
        """This is the cancel or Ctrl-C that ended a launch. It is raised once its row is stored."""

    @property
    def remarks(self) -> list[str]:
        """Return notes on what the builds' `setup` did that may have mixed the builds up."""
        return list(dict.fromkeys(self._setups.notes))

    def acquire(self, request: Request) -> Launch | None:
        """Get hardware. Return None, or how the launch ended if none could be had."""
        if self._acquired:
            return None
        try:
            status = self._wait(
                lambda: self.launcher.acquire(request), self._deadlines(request), until=Running
            )
        except Exception:
            raise
        except BaseException as interruption:
            status = self._cancelled(interruption)
        if isinstance(status, Ended):
            return Launch(status.outcome, status.reason, "", now(), now(), None)
        self._acquired, self.acquired_at = True, now()
        return None

    def release_unless_kept_for(self, seconds: float) -> None:
        """Give back hardware that would be taken away sooner, so that the next trial gets more."""
        if seconds and self._acquired and self.launcher.time_left_s() < seconds:
            self._watcher.note("Too little time is left for a round, so it waits for new hardware")
            self.release()

    def release(self) -> None:
        self._acquired = False
        self._prepared.clear()
        self._setups = Setups(self._setups.notes)
        with self._reported("release the hardware"):
            self.launcher.release()

    def launch(self, request: Request, folder: TrialFolder) -> Launch:
        """Run a trial to its end on the acquired hardware, and leave nothing of it behind."""
        return self.launch_in_turns([(request, folder)])[request.name]

    def launch_in_turns(
        self, trials: Sequence[tuple[Request, TrialFolder]], pace: Pace | None = None
    ) -> dict[str, Launch]:
        """Run trials in lockstep, and return launches by name. A fault or cancel may omit some."""
        unfit: dict[str, Launch] = {}
        for request, folder in trials:
            if launch := self._make_ready(request, folder):
                unfit[request.name] = launch
                if not launch.outcome.is_evidence:
                    return unfit
        if len(trials) > 1:
            self._setups.refuse_lockstep()
        fit = [(self._in_time(r, pace), folder) for r, folder in trials if r.name not in unfit]
        return unfit | self._execute(fit)

    def _in_time(self, request: Request, pace: Pace | None) -> Request:
        if pace is None:
            return request
        timeout_s = pace.timeout_within(self.launcher.time_left_s(), request.timeout_s)
        return replace(request, timeout_s=timeout_s)

    def collect_finished(self, request: Request, folder: TrialFolder) -> Launch | None:
        """Fetch the result of a workload that no run follows, if it has one. Delete nothing."""
        request = with_profile_variable(request)
        execution = self._begin(request, folder)
        try:
            self.launcher.submit(request, folder, execution.log)
            status = self.launcher.poll(request)
            if isinstance(status, Ended) and status.unreachable:
                raise TargetUnreachable(status.reason)
            if not (isinstance(status, Ended) and status.outcome.is_evidence):
                return None
            ended = self._collect(request, folder, status)
        finally:
            self.launcher.detach()
            execution.log.close()
        return execution.as_launch(ended)

    def _make_ready(self, request: Request, folder: TrialFolder) -> Launch | None:
        """Prepare the machines for a trial. Return how the launch ended if it can't go ahead."""
        if is_full(folder.path):
            return Launch(Outcome.LOST, str(DiskFull(folder.path)), "", now(), now(), None)
        if self.launcher.keeps_machines:
            for step, script in self._preparations(request):
                launch = self._prepare(step, script, request, folder)
                if self.interruption:
                    return replace(launch, outcome=Outcome.CANCELLED)
                if launch.outcome is not Outcome.SUCCEEDED:
                    return launch
            self._prepared.add(request.channel)
        return None

    def _preparations(self, request: Request) -> list[tuple[str, str]]:
        steps = [("before_trial", request.before_trial)]
        if request.channel not in self._prepared:
            install = self.launcher.install_script(request)
            steps = [("install", install), ("setup", request.setup), *steps]
        elif self._setups.is_overwritten(request.channel):
            self._watcher.note("The other's setup wrote outside $VIRTUAL_ENV, so it runs again")
            steps = [("setup", request.setup), *steps]
        return [(step, script) for step, script in steps if script]

    def _prepare(self, step: str, script: str, trial: Request, folder: TrialFolder) -> Launch:
        self._watcher.note(f"Running {step} for {trial.channel}")
        timeout_s = _INSTALL_TIMEOUT_S if step == "install" else trial.timeout_s
        script = watched(script) if step == "setup" else script
        request = replace(trial, run=script, step=step, timeout_s=timeout_s, lockstep=False)
        launch = self._execute([(request, TrialFolder(folder.path / step))])[request.name]
        outcome = launch.outcome
        if step == "setup":
            self._setups.ran(trial.channel, TrialFolder(folder.path / step))
        if step == "install" and outcome.blames_workload:
            # The pins resolved, so a failed install is the network's or the disk's doing.
            outcome = Outcome.LOST
        return replace(launch, outcome=outcome, reason=f"{step}: {launch.reason}", wall_time_s=None)

    def _execute(self, trials: Sequence[tuple[Request, TrialFolder]]) -> dict[str, Launch]:
        started: dict[str, _Execution] = {}
        trials = [(with_profile_variable(request), folder) for request, folder in trials]
        with ExitStack() as cleanup:
            try:
                while trials:
                    for request, folder in trials:
                        if execution := started.get(request.name):
                            self.launcher.resume(request)
                        else:
                            execution = started[request.name] = self._begin(request, folder)
                            cleanup.callback(self._finish, execution)
                            self.launcher.submit(request, folder, execution.log)
                        self._await_turn(execution)
                    # AB, BA, AB, ..., so that steady drift cancels within the round too.
                    trials = [t for t in reversed(trials) if not started[t[0].name].ended]
            except Exception:
                raise
            except BaseException as interruption:
                self._hand_over_if_retried(interruption)
                cancelled = self._cancelled(interruption)
                for execution in started.values():
                    execution.ended = execution.ended or cancelled
        self._warn_if_uneven(list(started.values()))
        launches = {name: each.launch for name, each in started.items() if each.launch}
        if self.interruption and not launches:
            raise self.interruption  # Nothing had begun, so there is no row to store first.
        return launches

    def _begin(self, request: Request, folder: TrialFolder) -> _Execution:
        folder.path.mkdir(parents=True, exist_ok=True)
        mask = Masker(os.environ, request.variables())
        label = f"{request.channel}: " if request.lockstep else ""
        log = TrialLog(folder, mask, self._watcher, label)
        return _Execution(request, folder, mask, log, self._deadlines(request))

    def _await_turn(self, execution: _Execution) -> None:
        """Wait until it pauses or ends. One that has ended is gone before the other goes on."""
        request = execution.request

        def poll() -> Status:
            status = self.launcher.poll(request)
            if execution.log.overflowed:
                limit = f"{MAX_LOG_CHARS // 2**20} MiB"
                return Ended(Outcome.FAILED, f"the log passed {limit}. Write to a file instead.")
            return status

        status = self._wait(poll, execution.deadlines, until=Paused)
        if not isinstance(status, Ended):
            execution.pauses += 1
            return
        if request.lockstep and not execution.pauses and status.outcome is Outcome.SUCCEEDED:
            status = replace(status, outcome=Outcome.FAILED, reason=_TOOK_NO_TURNS)
        if status.outcome.blames_workload:
            status = self.launcher.review(request, status)
        if status.unreachable:
            self._hand_over_if_retried(TargetUnreachable(status.reason))
        execution.ended = ended = self._collect(request, execution.folder, status)
        if request.step == "run" and ended.outcome.is_evidence:
            with self._reported(f"note the result of {request.name}"):
                self._collected(execution.folder, execution.as_launch(ended))
        self._finish(execution)

    def _hand_over_if_retried(self, ending: BaseException) -> None:
        """Raise, leaving the trial to a retry if one follows. Kept machines must be given back."""
        if not self.launcher.keeps_machines and self._is_retried(ending):
            self._hands_over = True
            raise ending

    def _finish(self, execution: _Execution) -> None:
        if execution.launch:
            return
        if self._hands_over:
            self._watcher.warn(f"{execution.request.name} is left for the retry to adopt.")
            self.launcher.detach()
        else:
            self.delete(execution.request)
        execution.log.close()
        if execution.ended:
            execution.launch = execution.as_launch(execution.ended)

    def delete(self, request: Request) -> None:
        with self._reported(f"delete {request.name}"):
            self.launcher.delete(request)

    def _warn_if_uneven(self, executions: Sequence[_Execution]) -> None:
        passed = [e for e in executions if e.ended and e.ended.outcome is Outcome.SUCCEEDED]
        if len({execution.pauses for execution in passed}) > 1:
            counts = " and ".join(f"{e.request.channel} took {e.pauses}" for e in passed)
            self._watcher.warn(f"Uneven turns: {counts}. The extra ones ran alone.")

    def _collect(self, request: Request, folder: TrialFolder, ended: Ended) -> Ended:
        try:
            self.launcher.collect(request, folder)
            move_profiles(request, folder)
        except Exception as error:
            if ended.outcome is Outcome.SUCCEEDED and isinstance(error, TargetUnreachable):
                self._hand_over_if_retried(error)
            if ended.outcome is Outcome.SUCCEEDED and isinstance(error, OutputsTooLarge):
                return replace(ended, outcome=Outcome.FAILED, reason=str(error))
            if ended.outcome is Outcome.SUCCEEDED:
                return replace(ended, outcome=Outcome.LOST, reason=f"outputs were lost: {error}")
            self._watcher.warn(f"Could not collect the outputs of {request.name}: {error}")
        return ended

    def _deadlines(self, request: Request) -> Deadlines:
        queue_limit_s = request.queue_timeout_s or self.launcher.default_queue_timeout_s
        return Deadlines(request.timeout_s, queue_limit_s, self.launcher.status_lag_s)

    def _wait(
        self, ask: Callable[[], Status], deadlines: Deadlines, until: type[Running]
    ) -> Running | Ended:
        """Poll until `until` or the end. Only this time counts, not the other trial's turns."""
        said = ""
        before_s = self._clock_s()
        while True:
            status = ask()
            now_s = self._clock_s()
            elapsed_s, before_s = now_s - before_s, now_s
            if isinstance(status, Ended):
                return status
            if isinstance(status, Waiting) and status.reason != said:
                self._watcher.note(f"Waiting: {status.reason}")
                said = status.reason
            if late := deadlines.spend(elapsed_s, status):
                return late
            if isinstance(status, until):
                return status
            self.launcher.pause()

    def _cancelled(self, interruption: BaseException) -> Ended:
        self.interruption = interruption
        return Ended(Outcome.CANCELLED, "the run was cancelled")

    @contextmanager
    def _reported(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._watcher.warn(f"Could not {action}: {error}")
