"""Real OpenSSH servers on loopback, each with a home of its own, and a way to run trials there."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from resources.launchers.base import Request
from resources.launchers.lifecycle import Lifecycle
from resources.launchers.logs import Watcher
from resources.launchers.ssh.link import new_key
from resources.model.records import Build
from resources.storage.artifacts import TrialFolder
from tests.support.workbench import eventually

SSHD = shutil.which("sshd", path=f"/usr/sbin:/usr/local/sbin:{os.defpath}")
USER = getpass.getuser()


def write_key(path):
    """Returns its public half."""
    key = new_key()
    path.touch(mode=0o600)
    key.write_private_key(path)
    return key.export_public_key().decode()


class Sshd:
    def __init__(self, folder, address, port):
        self.folder, self.address, self.port = folder, address, port
        self.home = folder / "home"
        self._server = None
        self.home.mkdir(parents=True)

    def start(self, authorized_keys):
        """Each start is a new machine, with a new host key."""
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # As its init script would.
        self.home.mkdir(exist_ok=True)
        self.known_host = f"[{self.address}]:{self.port} {write_key(self.folder / 'host_key')}"
        (self.folder / "authorized_keys").write_text(authorized_keys + "\n")
        path = f"{self.home}/tools:{Path(sys.executable).parent}:/usr/bin:/bin"
        options = {
            "ListenAddress": f"{self.address}:{self.port}",
            "HostKey": self.folder / "host_key",
            "AuthorizedKeysFile": self.folder / "authorized_keys",
            "SetEnv": f"HOME={self.home} PATH={path} UV_OFFLINE=1",
            "PidFile": "none",
            **dict.fromkeys(["StrictModes", "UsePAM", "PermitUserRC"], "no"),
            **dict.fromkeys(["PasswordAuthentication", "KbdInteractiveAuthentication"], "no"),
        }
        config = self.folder / "sshd_config"
        config.write_text("".join(f"{name} {value}\n" for name, value in options.items()))
        self._server = subprocess.Popen([SSHD, "-D", "-f", config, "-E", self.folder / "sshd.log"])
        eventually(self._listens, timeout_s=20, every_s=0.01)

    def _listens(self):
        assert self._server.poll() is None, (self.folder / "sshd.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex((self.address, self.port)) == 0

    def drop_connections(self):
        """Detached scripts are no longer below the server, so they go on."""
        _kill(psutil.Process(self._server.pid).children(recursive=True))

    def scripts(self):
        """The processes that were started through this server and are still there."""
        below = psutil.Process(self._server.pid).children(recursive=True) if self._server else []
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home) and process not in below:
                    found.append(process)
        return found

    def work_left(self):
        return [*self.home.glob(".pacecar-work/*/attempts/*/*"), *self.home.glob("*/*/owner")]

    def power_off(self):
        if self._server:
            sessions = psutil.Process(self._server.pid).children(recursive=True)
            self._server.kill()
            self._server.wait()
            self._server = None
            _kill(sessions)
        _kill(self.scripts())


def _kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class Heard(Watcher):
    """Keeps what it hears, and acts on a line when it first comes."""

    def __init__(self, **cues):
        self.notes, self.warnings, self._cues = [], [], cues

    def note(self, message):
        self.notes.append(message)
        for cue in [cue for cue in self._cues if cue in message.split()]:
            self._cues.pop(cue)()

    def warn(self, message):
        self.warnings.append(message)

    def output(self, rank, line):
        if action := self._cues.pop(line, None):
            action()


def request_for(run, folder, **changes):
    given = {"name": "trial", "channel": "nightly", "build": Build(), "env": {}, "timeout_s": 60}
    return Request(run=run, folder=folder, **given | {"attempt": "attempt-1"} | changes)


def run_trial(launcher, request, watcher=None):
    """Acquire, launch and release. The trial's files are in `request.folder / request.name`."""
    cycle = Lifecycle(launcher, watcher or Watcher())
    try:
        folder = TrialFolder(request.folder / request.name)
        return cycle.acquire(request) or cycle.launch(request, folder)
    finally:
        cycle.release()
