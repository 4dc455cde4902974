"""Runs all of a case's trials as steps of one Slurm job."""

import math
import shlex
import time
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from resources.launchers.base import (
    Diagnosis,
    Ended,
    Launcher,
    Leftover,
    Placement,
    Request,
    Running,
    Status,
    diagnosed,
)
from resources.launchers.host_scripts import install_script, shown_scripts
from resources.launchers.logs import TrialLog
from resources.launchers.slurm.allocation import Allocation
from resources.launchers.slurm.login import LoginNode
from resources.launchers.slurm.scripts import StepFiles
from resources.launchers.slurm.settings import SlurmTarget
from resources.launchers.slurm.step import Step
from resources.launchers.target_settings import LaunchContext
from resources.storage.artifacts import TrialFolder

# A dead run's allocation ends itself much sooner. This is for its folder.
_KEPT_FOR = timedelta(days=1)
_RELEASE_LIMIT_S = 30


class SlurmLauncher(Launcher):
    keeps_machines = True

    def __init__(self, target: SlurmTarget, context: LaunchContext) -> None:
        super().__init__()
        self.default_queue_timeout_s = target.queue_timeout
        self._target, self._context = target, context
        self._held: tuple[LoginNode, Allocation] | None = None
        self._step: Step | None = None

    def _login(self, attempt: str = "") -> LoginNode:
        return LoginNode(self._target, self._context, attempt or "unnamed")

    def render(self, request: Request) -> dict[str, Any]:
        target, image = self._target, request.build.image
        return {
            **({"login": target.login} if target.login else {}),
            "sbatch": target.sbatch_flags(request),
            "folder": target.folder,
            **({"image": image.reference, "containers": target.containers} if image else {}),
            **shown_scripts(request),
        }

    def acquire(self, request: Request) -> Status:
        if not self._held:
            login = self._login(request.attempt)
            self._held, self.placement = (login, Allocation(login, self._target)), Placement()
        allocation = self._held[1]
        if isinstance(status := allocation.acquire(request), Running):
            hardware = request.accelerator.name if request.accelerator else ""
            self.placement = Placement(hardware, allocation.hosts, lease=f"job {allocation.id}")
        return status

    def time_left_s(self) -> float:
        return self._held[1].left_s if self._held else math.inf

    def install_script(self, request: Request) -> str:
        if not (script := install_script(request)):
            return ""
        # Cases in other allocations may be installing the same build.
        lock = 'mkdir -p "${PACECAR_ENVIRONMENT%/*}"; exec 9>"$PACECAR_ENVIRONMENT.lock"; flock 9'
        return f"{lock}\n{script}"

    def submit(self, request: Request, folder: TrialFolder, log: TrialLog) -> None:
        assert self._held
        login, allocation = self._held
        files = StepFiles(request, self._target, allocation.id, allocation.hosts)
        self._step = Step(files, login, allocation, log)

    def poll(self, request: Request) -> Status:
        assert self._step
        return self._step.status()

    def pause(self) -> None:
        """Wait only while there is no job. Otherwise the login node waits for news."""
        if not (self._held and self._held[1].id):
            time.sleep(0.5)

    def review(self, request: Request, ended: Ended) -> Ended:
        return self._step.review(ended) if self._step else ended

    def collect(self, request: Request, folder: TrialFolder) -> None:
        if self._step:
            self._step.collect(folder)

    def delete(self, request: Request) -> None:
        step, self._step = self._step, None
        if step:
            step.discard()

    def release(self) -> None:
        held, self._held, self._step = self._held, None, None
        if held:
            with closing(held[0]) as login:
                limit_s = min(_RELEASE_LIMIT_S, self._target.connect_timeout)
                login.ask("release", retry_limit_s=limit_s)

    def leftovers(self) -> list[Leftover]:
        with closing(self._login()) as login:
            lines = [line.split() for line in login.ask("attempts").decode().splitlines()]
        held = {attempt for attempt, seen in lines if seen == "-"}
        seen_at = {a: datetime.fromtimestamp(int(seen), UTC) for a, seen in lines if seen != "-"}
        return [
            Leftover(
                "allocation" if attempt in held else "work folder",
                attempt,
                attempt,
                seen_at[attempt] + _KEPT_FOR if attempt in seen_at else None,
            )
            for attempt in sorted(held | seen_at.keys())
        ]

    def remove(self, leftover: Leftover) -> None:
        with closing(self._login(leftover.attempt)) as login:
            login.ask("release")

    def check(self, requests: Sequence[Request]) -> list[Diagnosis]:
        tools = ["git"] if any(request.build.git for request in requests) else []
        with closing(self._login()) as login:
            what = f"{login.name} has Slurm's commands, and can write to the folder"
            found = [diagnosed(what, partial(login.ask, "check_tools", *tools))]
            if found[0].fix:
                return found
            if any(request.build.image for request in requests):
                runtime = self._target.containers
                found.append(diagnosed(f"{runtime} is there", partial(login.ask, f"has_{runtime}")))
            for flags in dict.fromkeys(tuple(self._target.sbatch_flags(r)) for r in requests):
                what = f"Slurm would run a job with {shlex.join(flags)}"
                found.append(diagnosed(what, partial(login.ask, "try_out", *flags)))
        return found
