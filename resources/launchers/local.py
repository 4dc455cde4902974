"""Runs trials as processes on this machine, one case at a time."""

import os
import platform
import shlex
import shutil
import socket
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from uv import find_uv_bin

from resources.folders import remove_folder
from resources.launchers.base import (
    Diagnosis,
    Launcher,
    Placement,
    Request,
    Running,
    Status,
    Waiting,
)
from resources.launchers.environments import CALLERS_VARIABLES, inherit_script
from resources.launchers.local_trial import LocalTrial
from resources.launchers.logs import TrialLog
from resources.model.records import PipPins
from resources.resolvers.git import checkout_script
from resources.resolvers.pip_resolver import install_flags, interpreter_for, requirement_lines
from resources.resolvers.uv_compile import as_uv_flags
from resources.secrets import masked
from resources.storage.artifacts import TrialFolder

# The lock covers the machine, not the project: anybody's trial would disturb the timing.
_MACHINE_LOCK = "/tmp/pacecar-local.lock"


class LocalLauncher(Launcher):
    keeps_machines = True

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home = home
        self._lock = FileLock(os.environ.get("PACECAR_LOCK", _MACHINE_LOCK), mode=0o666)
        self._trials: dict[str, LocalTrial] = {}
        self._changed = threading.Event()

    def render(self, request: Request) -> dict[str, Any]:
        git = [f"{pin.repository} {pin.ref}" for pin in request.build.git]
        return {
            "folder": str(request.folder),
            "processes": request.nodes,
            "timeout_s": request.timeout_s,
            **({"lockstep": True} if request.lockstep else {}),
            **({"pip": list(request.build.pip.asked)} if request.build.pip else {}),
            **({"git": git} if git else {}),
            "env": masked(request.variables()),
            **request.scripts,
        }

    def acquire(self, request: Request) -> Status:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return Waiting("another benchmark is running on this machine")
        host = socket.gethostname()
        self.placement = Placement(_describe_processor(), [host], lease=host)
        return Running()

    def release(self) -> None:
        self._lock.release(force=True)

    def install_script(self, request: Request) -> str:
        build, folder = request.build, self._environment(request)
        venv, lines = str(folder / "venv"), []
        if (build.pip or build.git) and not (folder / "complete").exists():
            lines.append(shlex.join(["rm", "-rf", str(folder)]))
            lines += _install_packages(build.pip, venv, bool(request.setup)) if build.pip else []
            lines.append(checkout_script(build.git, shlex.quote(str(folder / "git"))))
            lines.append(shlex.join(["touch", str(folder / "complete")]))
        if request.setup and not build.pip:
            lines.append(inherit_script(shlex.quote(venv)))
        return "\n".join(lines)

    def _environment(self, request: Request) -> Path:
        return self._home / "environments" / request.environment_id

    def submit(self, request: Request, folder: TrialFolder, log: TrialLog) -> None:
        env = {"PYTHONUNBUFFERED": "1", **os.environ, **request.variables()}
        if request.has_environment and (request.build.pip or request.step != "install"):
            environment = self._environment(request) / "venv"
            for name in set(CALLERS_VARIABLES) - request.variables().keys():
                env.pop(name, None)
            env["VIRTUAL_ENV"] = str(environment)
            env["PATH"] = f"{environment / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}"
        if request.build.git:
            env["PACECAR_GIT"] = str(self._environment(request) / "git")
        env["PACECAR_FILES"] = str(_link_files(request.files, folder.path / "files"))
        env["PACECAR_COORDINATOR"] = f"127.0.0.1:{_free_port()}"
        if request.nodes > 1:
            env["JAX_COORDINATOR_ADDRESS"] = env["PACECAR_COORDINATOR"]
        # All workers share this machine, so it is prepared once.
        ranks = range(request.nodes if (request.step, request.run_on) == ("run", "all") else 1)
        for rank in ranks:
            remove_folder(folder.output(rank), ignore_errors=True)
            folder.output(rank).mkdir()
        trial = self._trials[request.name] = LocalTrial(request, log, self._changed)
        for rank in ranks:
            own = {"PACECAR_RANK": str(rank), "PACECAR_OUTPUT": str(folder.output(rank))}
            trial.start_worker(env | own)

    def poll(self, request: Request) -> Status:
        return self._trials[request.name].status()

    def resume(self, request: Request) -> None:
        self._trials[request.name].resume()

    def pause(self) -> None:
        self._changed.wait(0.1)
        self._changed.clear()

    def collect(self, request: Request, folder: TrialFolder) -> None:
        """Fetch nothing, as workers write straight into the folder."""
        if trial := self._trials.get(request.name):
            trial.note_machine_again()

    def check(self, requests: Sequence[Request]) -> list[Diagnosis]:
        existing = next(up for up in (self._home, *self._home.parents) if up.exists())
        fix = f"{existing} is not writable. Set $PACECAR_HOME to a folder that is."
        return [Diagnosis("the state folder is writable", fix * (not os.access(existing, os.W_OK)))]

    def delete(self, request: Request) -> None:
        if trial := self._trials.pop(request.name, None):
            trial.end()


def _install_packages(pins: PipPins, venv: str, with_pip: bool) -> list[str]:
    uv, python = find_uv_bin(), interpreter_for(pins.python)
    # Without its own pip, a `pip install` in `setup` would find the caller's, and its packages.
    seed = ["--seed"] if with_pip else []
    listed = shlex.join(["printf", r"%s\n", *requirement_lines(pins)])
    flags = [*install_flags(pins), *as_uv_flags(pins.index_flags)]
    install = shlex.join([uv, "pip", "install", "--python", venv, *flags, "-r", "-"])
    return [
        shlex.join([uv, "venv", "--no-project", *seed, "--python", python, venv]),
        f"{listed} | {install}",
    ]


def _link_files(files: tuple[Path, ...], folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    for file in files:
        folder.mkdir(exist_ok=True)
        (folder / file.name).symlink_to(file)
    return folder


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@cache
def _describe_processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{os.cpu_count()} x {next(models, platform.machine())}"
