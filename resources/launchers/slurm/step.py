"""Starts or adopts one script as a job step, then follows, collects and discards it."""

import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from resources.folders import remove_folder
from resources.launchers.archives import pack, unpack
from resources.launchers.base import (
    Ended,
    OutputsTooLarge,
    Running,
    Status,
    TargetUnreachable,
    Waiting,
)
from resources.launchers.deadlines import spell_duration
from resources.launchers.exit_codes import explain_exit
from resources.launchers.logs import LogCursor, TrialLog
from resources.launchers.slurm import states
from resources.launchers.slurm.allocation import Allocation
from resources.launchers.slurm.login import CommandFailed, LoginNode
from resources.launchers.slurm.scripts import GRACE_S, StepFiles
from resources.model.records import Outcome, now
from resources.storage.artifacts import TrialFolder

_ORDER = ("install", "setup", "before_trial", "run")
_QUIET_START_S = 5
_START_LIMIT_S = 3600
_CLEAN_UP_LIMIT_S = 15


class Step:
    def __init__(
        self, files: StepFiles, login: LoginNode, allocation: Allocation, log: TrialLog
    ) -> None:
        self._files, self._request, self._target = files, files.request, files.target
        self._login, self._allocation, self._log = login, allocation, log
        self._where = allocation.id, f"{self._request.name}.{self._request.step}"
        self._cursor = LogCursor(partial(log.write, 0))
        self._exits: list[states.Exit] = []
        self._started_at: datetime | None = None
        self._begun_s = time.monotonic()
        self._is_queued = self._is_unreachable = False

    def status(self) -> Status:
        try:
            if not self._is_queued and not self._queue():
                # An earlier run of this attempt got further. Preparing again would disturb it.
                return Ended(Outcome.SUCCEEDED)
            return self._watch()
        except TargetUnreachable as error:
            self._is_unreachable = True
            return Ended(Outcome.LOST, str(error), unreachable=True)
        except CommandFailed as error:
            return self._allocation.ending() or Ended(Outcome.LOST, str(error))

    def _ask(self, function: str, *arguments: object) -> bytes:
        limit_s = 0 if self._is_unreachable else self._target.connect_timeout
        return self._login.ask(function, *self._where, *arguments, retry_limit_s=limit_s)

    def _queue(self) -> bool:
        request, shipped = self._request, f"files/{self._request.channel}"
        later = [f"steps/{request.name}.{s}" for s in _ORDER[_ORDER.index(request.step) + 1 :]]
        later += [f"prepared.{request.channel}"] * (request.step == "setup")
        texts = [part for pair in self._files.by_name().items() for part in pair]
        start = partial(self._ask, "start", shipped, " ".join(later), *texts)
        if (answer := start().strip()) == b"no files":
            with tempfile.TemporaryDirectory() as scratch:
                pack(request.files, archive := Path(scratch, "files.tar.gz"))
                with self._login.stream("receive", shipped, upload=archive):
                    pass
            answer = start().strip()
        self._is_queued = answer != b"done"
        return self._is_queued

    def _watch(self) -> Status:
        head, exits, text = self._ask("watch", len(self._exits), self._cursor.offset).split(
            b"\n", 2
        )
        moment, started, srun_exit, has_ended = head.decode().split()
        self._cursor.feed(text)
        self._exits = states.parse_exits(exits.decode())
        if started != "-" and not self._started_at:
            self._started_at = now() - timedelta(seconds=max(0, float(moment) - float(started)))
        causes = {one.cause for one in self._exits}
        if "suspended" in causes:
            return self._lost(Ended(Outcome.PREEMPTED, f"job {self._where[0]} was suspended"))
        if "outside" in causes:
            # It may even have exited with 0, as one does that saves its state when it is told to.
            return self._interrupted("the trial was sent a signal from outside")
        if "container" in causes:
            return self._lost(Ended(Outcome.LOST, "its container did not start"))
        if failure := states.first_failure(self._exits):
            return self._failed(failure)
        if len(self._exits) == self._files.ranks:
            if "stop" in causes:
                return self._lost(Ended(Outcome.LOST, "an earlier run had stopped the trial"))
            slowest_s = max(one.ran_s for one in self._exits)
            return Ended(Outcome.SUCCEEDED, "", self._started_at, slowest_s)
        if srun_exit != "-" or has_ended != "-":
            return self._vanished()
        if ended := self._allocation.ending_if_due():
            return self._lost(ended)
        if self._started_at:
            return Running(self._started_at)
        waited_s = time.monotonic() - self._begun_s
        if waited_s > _START_LIMIT_S:  # The nodes are held meanwhile, unlike in a queue.
            limit = spell_duration(_START_LIMIT_S)
            return Ended(
                Outcome.LOST, f"the job step did not start in {limit}: {self._srun_said()}"
            )
        is_slow = waited_s > min(_QUIET_START_S, self._request.timeout_s / 2)
        return Waiting("starting the job step") if is_slow else Running(step="start")

    def _failed(self, failure: states.Exit) -> Ended:
        outcome, timeout_s = Outcome.FAILED, self._request.timeout_s
        reason = explain_exit(failure.code, failure.rank, self._files.ranks)
        if failure.ran_s >= timeout_s + GRACE_S:
            outcome = Outcome.TIMED_OUT
            reason = f"still running after its timeout of {spell_duration(timeout_s)}"
        return Ended(outcome, reason, self._started_at, failure.ran_s, failure.rank)

    def _srun_said(self) -> str:
        said = " ".join(self._ask("srun_log").decode(errors="replace").split())
        return said[-400:] or "no reason"

    def _vanished(self) -> Ended:
        said = self._srun_said()
        if self._started_at and states.ran_out_of_memory(said) and not self._allocation.ending():
            ran_s = (now() - self._started_at).total_seconds()
            return Ended(Outcome.FAILED, "it ran out of memory", self._started_at, ran_s)
        return self._interrupted(f"the job step ended before its scripts did: {said}")

    def _interrupted(self, otherwise: str) -> Ended:
        return self._lost(
            self._allocation.ending(is_expected=True) or Ended(Outcome.LOST, otherwise)
        )

    def _lost(self, ended: Ended) -> Ended:
        return replace(ended, started_at=self._started_at)

    def review(self, ended: Ended) -> Ended:
        """Let a workload be blamed only if every rank is still there and the job is sound.

        A rank fails or hangs as soon as its peer's node dies, long before Slurm notices.
        """
        try:
            answered = int(self._ask("stop", self._files.ranks))
        except (CommandFailed, TargetUnreachable) as error:
            return self._lost(Ended(Outcome.LOST, str(error)))
        if fault := self._allocation.ending():
            return self._lost(fault)
        # A step that was killed whole for its memory leaves no rank to answer.
        if answered < self._files.ranks and ended.reason != "it ran out of memory":
            silent = self._files.ranks - answered
            reason = f"{silent} of its {self._files.ranks} nodes did not answer ({ended.reason})"
            return self._lost(Ended(Outcome.LOST, reason))
        return ended

    def collect(self, folder: TrialFolder) -> None:
        if not self._is_queued:
            return
        limit_mib, arrived = self._target.max_output_mib, folder.path / "ranks"
        limit_s = 0 if self._is_unreachable else self._target.connect_timeout
        try:
            call = "send_ranks", *self._where, 1024 * limit_mib
            with self._login.stream(*call, retry_limit_s=limit_s) as archive:
                unpack(archive, arrived)
        except CommandFailed as error:
            if not error.said.startswith("too large: "):
                raise
            raise OutputsTooLarge(
                f"worker {error.said.rpartition(' ')[2]} left over {limit_mib} MiB in "
                "$PACECAR_OUTPUT. Write large files elsewhere, or raise `max_output_mib`."
            ) from None
        for rank in range(self._files.ranks):
            own = arrived / str(rank)
            if (own / "output").is_dir():
                remove_folder(folder.output(rank), ignore_errors=True)
                (own / "output").rename(folder.output(rank))
            if (own / "log").is_file():
                self._read_log(rank, own / "log")
        remove_folder(arrived)

    def _read_log(self, rank: int, path: Path) -> None:
        """Pass on what was not seen live, which is all but the first rank's log."""
        cursor = LogCursor(partial(self._log.write, rank)) if rank else self._cursor
        with path.open("rb") as file:
            file.seek(cursor.offset)
            while chunk := file.read(2**20):
                cursor.feed(chunk)
        cursor.flush()

    def discard(self) -> None:
        self._cursor.flush()
        if self._is_queued:
            limit_s = 0 if self._is_unreachable else _CLEAN_UP_LIMIT_S
            self._login.ask("discard", *self._where, self._files.ranks, retry_limit_s=limit_s)
