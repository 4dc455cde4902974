"""Calls the functions of `login.sh`, on this machine or through SSH.

It uses OpenSSH's own `ssh`, as clusters often need a jump host, Kerberos or a shared connection.
"""

import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

from resources.errors import PacecarError
from resources.launchers.base import TargetUnreachable
from resources.launchers.slurm.settings import SlurmTarget
from resources.launchers.target_settings import LaunchContext
from resources.retries import backoff, retry

# Start-up files may print a greeting, so the answer begins after this.
_MARK = b"pacecar-answer-follows\n"
_CALL_S = 120
_TRANSFER_S = 3600
_SSH_FAILED = 255
_REFUSED = ("Permission denied", "Host key verification failed", "Bad configuration", "Bad owner")


class CommandFailed(PacecarError):
    """The login node was reached, and what it ran there failed."""

    def __init__(self, where: str, said: str) -> None:
        super().__init__(f"On {where}: {said}")
        self.said = said


@cache
def source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


class LoginNode:
    def __init__(self, target: SlurmTarget, context: LaunchContext, attempt: str) -> None:
        self.name = target.login or "this machine"
        self._target, self._context, self._attempt = target, context, attempt
        self._sockets: tempfile.TemporaryDirectory[str] | None = None
        self._ssh: list[str] = []

    def ask(self, *call: object, retry_limit_s: float = 0) -> bytes:
        """Make a call that is safe to repeat, and return what it printed."""
        with self.stream(*call, retry_limit_s=retry_limit_s, timeout_s=_CALL_S) as answer:
            return answer.read()

    @contextmanager
    def stream(
        self,
        *call: object,
        upload: Path | None = None,
        retry_limit_s: float = 0,
        timeout_s: float = _TRANSFER_S,
    ) -> Iterator[IO[bytes]]:
        """Make a call, and yield a file that is positioned at the start of what it printed."""
        until_s = time.monotonic() + retry_limit_s
        with tempfile.TemporaryFile() as answer:
            retry(
                lambda: self._call(call, upload, answer, timeout_s),
                TargetUnreachable,
                backoff(0.2, 5),
                lambda _: time.monotonic() >= until_s,
            )
            answer.seek(0)
            while (line := answer.readline()) and not line.endswith(_MARK):
                pass
            yield answer

    def _call(
        self, call: tuple[object, ...], upload: Path | None, answer: IO[bytes], timeout_s: float
    ) -> None:
        """Send the call by standard input, where no process list shows it."""
        enter = ["enter", self._target.folder, self._context.installation(), self._attempt]
        line = f"{shlex.join(enter)}; echo {_MARK.decode().strip()}; {shlex.join(map(str, call))}"
        script = f"{source('login.sh')}\n{line}; exit\n".encode(errors="surrogateescape")
        answer.seek(0)
        answer.truncate()
        with tempfile.TemporaryFile() as sent, tempfile.TemporaryFile() as errors:
            sent.write(script)
            if upload:
                with upload.open("rb") as data:
                    shutil.copyfileobj(data, sent)
            sent.seek(0)
            try:
                # In a session of its own, Ctrl-C can't end it half-way, as between two commands.
                code = subprocess.run(
                    [*self._through_ssh(), "bash", "-s"],
                    stdin=sent,
                    stdout=answer,
                    stderr=errors,
                    timeout=timeout_s,
                    start_new_session=True,
                ).returncode
            except subprocess.TimeoutExpired:
                raise TargetUnreachable(f"{self.name} did not answer in {timeout_s:g} s.") from None
            errors.seek(0)
            said = " ".join(errors.read().decode(errors="replace").split())[-600:]
        if code == _SSH_FAILED and self._target.login:
            if any(words in said for words in _REFUSED):
                fix = f"Check that `ssh {self.name}` works without a prompt, or the target's `key`."
                raise PacecarError(f"Can't log in to {self.name}: {said} {fix}")
            raise TargetUnreachable(f"Can't reach {self.name} over SSH: {said or 'it hung up.'}")
        if code:
            raise CommandFailed(self.name, said or f"exit code {code}")

    def _through_ssh(self) -> list[str]:
        target = self._target
        if not target.login or self._ssh:
            return self._ssh
        if not shutil.which("ssh"):
            raise PacecarError(
                f"Target {self._context.name} needs `ssh`. Install OpenSSH's client."
            )
        options = ["BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=10"]
        if target.known_hosts:
            options.append(f'UserKnownHostsFile="{self._path(target.known_hosts)}"')
        ssh = ["ssh", "-T", *(word for option in options for word in ("-o", option))]
        ssh += ["-p", str(target.port)] if target.port else []
        ssh += ["-i", self._path(target.key), "-o", "IdentitiesOnly=yes"] if target.key else []
        # A connection that the user already shares may be the only one past a second factor.
        settings = subprocess.run(
            [*ssh, "-G", target.login], capture_output=True, text=True, input=""
        )
        if "\ncontrolpath " not in settings.stdout:
            self._sockets = tempfile.TemporaryDirectory(prefix="pacecar-ssh-")
            ssh += ["-S", f"{self._sockets.name}/s", "-o", "ControlMaster=auto"]
            ssh += ["-o", "ControlPersist=60"]
        self._ssh = [*ssh, target.login]
        return self._ssh

    def _path(self, typed: str) -> str:
        return str(self._context.project / Path(typed).expanduser())

    def close(self) -> None:
        if self._sockets:
            with suppress(OSError, subprocess.TimeoutExpired):
                command = [*self._ssh[:-1], "-O", "exit", self._ssh[-1]]
                subprocess.run(command, capture_output=True, timeout=10, input=b"")
            self._sockets.cleanup()
        self._sockets, self._ssh = None, []
