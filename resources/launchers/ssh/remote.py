"""Holds the base class of launchers that run scripts over SSH, however they get their hosts."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from resources.launchers.base import Launcher, Request, Status
from resources.launchers.host_scripts import install_script, shown_scripts
from resources.launchers.logs import TrialLog
from resources.launchers.ssh.event_loop import run, together
from resources.launchers.ssh.link import Link, Login
from resources.launchers.ssh.settings import RemoteTarget
from resources.launchers.ssh.step import Step
from resources.storage.artifacts import TrialFolder

Target = TypeVar("Target", bound=RemoteTarget)
CLAIM_LAPSE_S = 120
"""A host is free again once its owner has been silent for this long, and has no script running."""


class RemoteLauncher(Launcher, Generic[Target]):
    """Runs scripts on hosts. `acquire` must add each worker to `_links` and `_variables`."""

    keeps_machines = True

    def __init__(
        self, name: str, target: Target, project: Path, installation: Callable[[], str]
    ) -> None:
        super().__init__()
        self.default_queue_timeout_s = target.queue_timeout
        self._name, self._target = name, target
        self._project, self._installation = project, installation
        self._links: list[Link] = []
        self._variables: list[dict[str, str]] = []
        self._step: Step | None = None
        self._changed = threading.Event()

    def _path(self, typed: str) -> Path:
        return self._project / Path(typed).expanduser()

    def _link(self, address: str, port: int | None, login: Login, attempt: str) -> Link:
        owner = f"{self._installation()}/{attempt or 'unnamed'}"
        return Link(address, port or self._target.port, login, self._target.folder, owner)

    def _placed(self, rank: int, first_address: str) -> dict[str, str]:
        host = f"[{first_address}]" if ":" in first_address else first_address
        coordinator = f"{host}:{self._target.coordinator_port}"
        return {"PACECAR_RANK": str(rank), "PACECAR_COORDINATOR": coordinator}

    def render(self, request: Request) -> dict[str, Any]:
        return shown_scripts(request)

    def install_script(self, request: Request) -> str:
        return install_script(request)

    def submit(self, request: Request, folder: TrialFolder, log: TrialLog) -> None:
        self._step = Step(
            request, self._links, self._variables, self._target, log, self._changed.set
        )
        run(self._step.begin())

    def poll(self, request: Request) -> Status:
        assert self._step
        return run(self._step.status())

    def pause(self) -> None:
        self._changed.wait(0.2 if self._step else 1)
        self._changed.clear()

    def collect(self, request: Request, folder: TrialFolder) -> None:
        if self._step:
            run(self._step.collect(folder))

    def delete(self, request: Request) -> None:
        step, self._step = self._step, None
        if step:
            run(step.discard())

    def _disconnect(self) -> None:
        step, links = self._step, self._links
        self._step, self._links = None, []
        if step:
            run(step.abandon())
        run(together(link.close() for link in links))
