"""Asks for, adopts and watches the batch job that holds a case's nodes."""

import math
import os
import time
from collections.abc import Callable
from functools import cached_property

from resources.errors import PacecarError
from resources.launchers.base import Ended, Request, Running, Status, TargetUnreachable, Waiting
from resources.launchers.environments import CALLERS_VARIABLES
from resources.launchers.slurm import states
from resources.launchers.slurm.login import CommandFailed, LoginNode, source
from resources.launchers.slurm.settings import SlurmTarget
from resources.launchers.slurm.states import Job
from resources.model.records import Outcome
from resources.secrets import secrets_in
from resources.text import counted

ASK_EVERY_S = 30.0
"""Each question loads the controller, so files carry the news and this is only a safeguard."""
_SETTLING_S = 60.0


def _withheld(request: Request) -> list[str]:
    """Return the variables that the job must not inherit. The controller stores all others."""
    secrets = [name for name in secrets_in(os.environ) if name.isidentifier() and name.isascii()]
    return [*secrets, *(CALLERS_VARIABLES if request.build.image else ())]


class Allocation:
    def __init__(
        self,
        login: LoginNode,
        target: SlurmTarget,
        clock_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self.id = ""
        self.hosts: list[str] = []
        self._login, self._target, self._clock_s = login, target, clock_s
        self._ask_at_s, self._gap_s = 0.0, 1.0
        self._ends_at_s = math.inf
        self._waiting = Waiting("Slurm has not answered yet")

    @property
    def left_s(self) -> float:
        return self._ends_at_s - self._clock_s()

    def acquire(self, request: Request) -> Status:
        """Queue the job, or adopt the attempt's own, and say whether its nodes are ready."""
        try:
            if self.id and (hosts := self._login.ask("hosts", self.id).decode().split()):
                self.hosts = hosts
                return self.ending() or Running()
            if self._clock_s() >= self._ask_at_s:
                self._ask_at_s = self._clock_s() + self._gap_s
                self._gap_s = min(2 * self._gap_s, ASK_EVERY_S)
                return self._look() if self.id else self._adopt_or_submit(request)
        except TargetUnreachable as error:
            self._waiting = Waiting(str(error))
        except CommandFailed as error:
            if not states.is_outage(error.said):
                raise
            self._waiting = Waiting(error.said)
        return self._waiting

    def _adopt_or_submit(self, request: Request) -> Status:
        """Look first, as names are not unique and the answer to `sbatch` can get lost."""
        jobs = states.parse_jobs(self._login.ask("own_jobs").decode(errors="replace"))
        usable = [job for job in jobs if job.is_sound or job.is_waiting]
        if others := [job.id for job in usable[1:]]:
            self._login.ask("cancel", *others)
        if usable:
            self.id = usable[0].id
        else:
            script = f"idle_s={math.ceil(self._target.idle_timeout)}\n{source('allocation.sh')}"
            flags = [f"--comment={request.name}", *self._target.sbatch_flags(request)]
            try:
                printed = self._login.ask("submit", script, " ".join(_withheld(request)), *flags)
            except CommandFailed as error:
                if states.is_outage(error.said):
                    raise
                if states.has_no_room(error.said):
                    return Ended(Outcome.NO_CAPACITY, error.said)
                fix = "Check the target's settings in pacecar.yaml."
                raise PacecarError(
                    f"Slurm refused the job: {error.said.rstrip('.')}. {fix}"
                ) from None
            self.id = printed.decode().strip().rpartition("\n")[2].partition(";")[0]
        self._waiting = Waiting(f"job {self.id} is queued")
        return self._waiting

    def _look(self) -> Status:
        job = self._job()
        if ended := states.ending_of(self.id, job):
            return ended
        if job and job.is_waiting:
            state = f"job {self.id} is {job.state.lower()}: {job.reason}"
            self._waiting = Waiting(state + self._about_others)
        else:
            folder = self._target.folder
            self._waiting = Waiting(f"job {self.id} runs, but has yet to write to {folder}")
        return self._waiting

    @cached_property
    def _about_others(self) -> str:
        """Return a hint, in case the job waits behind the allocation of a run that was killed."""
        held = self._login.ask("attempts").count(b" -\n") - 1
        hint = "`pacecar sweep` frees any that a killed run left"
        return f". Pacecar has {counted(held, 'other job')}; {hint}" if held > 0 else ""

    def ending_if_due(self) -> Ended | None:
        """Ask whether the job has ended, unless that was asked lately or gets no answer."""
        if self._clock_s() < self._ask_at_s:
            return None
        self._ask_at_s = self._clock_s() + ASK_EVERY_S
        try:
            ended = states.ending_of(self.id, self._job())
        except (CommandFailed, TargetUnreachable):
            return None
        return ended and (self.ending() or ended)

    def ending(self, is_expected: bool = False) -> Ended | None:
        """Return how the job has ended, or None if Slurm says that it is sound.

        With `is_expected`, Slurm gets a few seconds to catch up with what the nodes have shown.
        """
        began_s, gap_s = self._clock_s(), 0.5
        while True:
            waited_s = self._clock_s() - began_s
            self._ask_at_s = self._clock_s() + ASK_EVERY_S
            try:
                job = self._job()
            except (CommandFailed, TargetUnreachable) as error:
                if waited_s > _SETTLING_S:
                    return Ended(Outcome.LOST, f"Slurm does not say how job {self.id} is: {error}")
            else:
                ended = states.ending_of(self.id, job)
                # COMPLETING hides the state that a job ends in.
                is_hidden = job and job.state == "COMPLETING" and not job.is_being_preempted
                patience_s = _SETTLING_S / 4 if is_hidden else 3 * (is_expected and not ended)
                if waited_s >= patience_s:
                    return ended
            time.sleep(gap_s)
            gap_s *= 2

    def _job(self) -> Job | None:
        jobs = states.parse_jobs(self._login.ask("job", self.id).decode(errors="replace"))
        if jobs:
            self._ends_at_s = self._clock_s() + jobs[0].left_s
        return next(iter(jobs), None)
