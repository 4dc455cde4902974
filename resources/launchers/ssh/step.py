"""Starts or adopts one script on all its workers, then follows, collects and discards it."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from resources.errors import PacecarError
from resources.launchers.archives import pack, unpack
from resources.launchers.base import (
    STRICT_SHELL,
    Ended,
    OutputsTooLarge,
    Request,
    Running,
    Status,
    Waiting,
)
from resources.launchers.deadlines import spell_duration
from resources.launchers.exit_codes import explain_exit
from resources.launchers.host_scripts import launch_script
from resources.launchers.logs import LogCursor, TrialLog
from resources.launchers.machine_readings import found_gpus, machine_script
from resources.launchers.ssh.event_loop import together
from resources.launchers.ssh.link import Link
from resources.launchers.ssh.settings import RemoteTarget
from resources.model.records import Outcome, now
from resources.storage.artifacts import TrialFolder

_ORDER = ("install", "setup", "before_trial", "run")
# The lifecycle enforces the timeout. This much later the host does, in case we have died.
_GRACE_S = 30
_CLEAN_UP_LIMIT_S = 15


@dataclass(frozen=True)
class Report:
    """Holds a step's state as a host reports it, timed by the host's own clock."""

    started_at: datetime
    ran_s: float
    exit_code: int | None


def parse_report(answer: str, host: str) -> Report:
    match answer.split():
        case ["running", moment, started]:
            code, ended = None, moment
        case ["exited", moment, started, exit_code, ended]:
            code = int(exit_code)
        case _:
            raise PacecarError(f"The script on {host} is gone without an exit code. Did it reboot?")
    age = timedelta(seconds=float(moment) - float(started))
    return Report(now() - age, float(ended) - float(started), code)


class Step:
    """Runs one script on its workers. All methods run on the event loop, so no lock is needed."""

    def __init__(
        self,
        request: Request,
        links: Sequence[Link],
        variables: Sequence[Mapping[str, str]],
        target: RemoteTarget,
        log: TrialLog,
        changed: Callable[[], None],
    ) -> None:
        only_first = (request.step, request.run_on) == ("run", "first")
        self._request, self._target, self._log, self._changed = request, target, log, changed
        self._links, self._variables = links[:1] if only_first else links, variables
        self._name, self._files = f"{request.name}.{request.step}", f"files/{request.channel}"
        self._clean_up_limit_s = min(_CLEAN_UP_LIMIT_S, target.connect_timeout)
        self._reports: dict[int, Report] = {}
        self._with_gpus: list[int] = []
        self._begun_s = time.monotonic()
        self._ending: Ended | None = None
        self._task: asyncio.Task[None] | None = None

    async def begin(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def status(self) -> Status:
        if self._task and self._task.done():
            self._task.result()
        if self._ending:
            return self._ending
        if away := [link.name for link in self._links if link.down_since_s]:
            return Waiting(f"reconnecting to {', '.join(away)}")
        if len(self._reports) < len(self._links):
            # Shipping files never times the script out, and is reported only if it is slow.
            is_slow = time.monotonic() - self._begun_s > min(3, self._request.timeout_s / 2)
            return Waiting("starting the workers") if is_slow else Running(step="start")
        return Running(now() - timedelta(seconds=max(r.ran_s for r in self._reports.values())))

    def _end(self, ending: Ended) -> None:
        """Record the first ending only, as the other workers' failures follow from it."""
        self._ending = self._ending or ending
        self._changed()

    async def _run(self) -> None:
        later = [f"steps/{self._request.name}.{step}" for step in _ORDER]
        del later[: _ORDER.index(self._request.step) + 1]
        prepared = [f"{self._files}.prepared"] * (self._request.step == "setup")
        try:
            answers = await self._ask_all("existing", self._files, *later, *prepared)
        except PacecarError as error:
            return self._end(Ended(Outcome.LOST, str(error)))
        found = [answer.split() for answer in answers]
        is_set_up = prepared and all(prepared[0] in paths for paths in found)
        if is_set_up or any(path in later for paths in found for path in paths):
            # An earlier run of this attempt got further. Preparing again would disturb its trial.
            return self._end(Ended(Outcome.SUCCEEDED))
        if self._request.step == "run":
            # All are read before any starts, or a worker's wait for a slow reading would be timed.
            ranks = range(len(self._links))
            has_gpus = await together(self._note_machine(rank, "before") for rank in ranks)
            self._with_gpus = [rank for rank in ranks if has_gpus[rank]]
        with tempfile.TemporaryDirectory() as temporary:
            archive = Path(temporary, "files.tar.gz")
            if not all(found):
                await asyncio.to_thread(pack, self._request.files, archive)
            await together(
                self._work(rank, None if paths else archive) for rank, paths in enumerate(found)
            )
        if not self._ending:
            started_at = min(report.started_at for report in self._reports.values())
            slowest_s = max(report.ran_s for report in self._reports.values())
            self._end(Ended(Outcome.SUCCEEDED, "", started_at, slowest_s))
        return None

    async def _note_machine(self, rank: int, moment: str) -> bool:
        """Take a reading, and return whether it found GPUs."""
        printed = b""
        with suppress(PacecarError):  # The step finds out for itself if the host is gone.
            call = "note_machine", self._name, moment, machine_script()
            printed = (await self._links[rank].ask(*call)).encode()
        for line in printed.splitlines():
            self._log.write(rank, line)
        return found_gpus(printed)

    async def _work(self, rank: int, archive: Path | None) -> None:
        link, request, limit_s = self._links[rank], self._request, self._target.connect_timeout
        cursor = LogCursor(partial(self._log.write, rank))
        scripts = STRICT_SHELL + request.run, launch_script(request, self._variables[rank])

        async def report(*call: object) -> Report:
            answer = await link.ask(*call, retry_limit_s=limit_s)
            self._reports[rank] = parse_report(answer, link.name)
            return self._reports[rank]

        async def follow() -> None:
            call = ("follow", self._name, cursor.offset)
            await link.stream(call, cursor.feed)

        try:
            if archive:
                upload = partial(link.stream, ("receive", self._files), len, archive)
                await link.persist(upload, limit_s)
            if self._ending:
                return
            await report("start", self._name, self._files, request.timeout_s + _GRACE_S, *scripts)
            while True:
                await link.persist(follow, limit_s)
                if (last := await report("status", self._name)).exit_code is not None:
                    break
                await asyncio.sleep(0.5)  # The stream was cut short on the host.
            if last.ran_s < request.timeout_s + _GRACE_S:
                self._end_if_failed(rank, last)
            else:
                reason = f"still running after its timeout of {spell_duration(request.timeout_s)}"
                self._end(Ended(Outcome.TIMED_OUT, reason, last.started_at, last.ran_s, rank))
        except PacecarError as error:
            self._end(Ended(Outcome.LOST, str(error), failed_rank=rank))
        finally:
            cursor.flush()

    def _end_if_failed(self, rank: int, report: Report) -> None:
        if report.exit_code:
            reason = explain_exit(report.exit_code, rank, len(self._links))
            self._end(Ended(Outcome.FAILED, reason, report.started_at, report.ran_s, rank))

    async def _ask_all(self, *call: object) -> list[str]:
        limit_s = self._target.connect_timeout
        return await together(link.ask(*call, retry_limit_s=limit_s) for link in self._links)

    async def collect(self, folder: TrialFolder) -> None:
        """Stop the workers that still run, fetch their outputs, and read their logs to the end."""
        self._ending = self._ending or Ended(Outcome.CANCELLED)
        try:
            if self._ending.outcome is Outcome.SUCCEEDED:
                await together(self._note_machine(rank, "after") for rank in self._with_gpus)
            await together(self._fetch(rank, folder) for rank in list(self._reports))
        finally:
            if self._task:
                await asyncio.wait([self._task], timeout=5)

    async def _fetch(self, rank: int, folder: TrialFolder) -> None:
        link, limit_mib = self._links[rank], self._target.max_output_mib
        if self._reports[rank].exit_code is None:
            await link.ask("stop", self._name, retry_limit_s=self._clean_up_limit_s)

        async def download() -> None:
            with tempfile.TemporaryFile(dir=folder.path) as archive:

                def keep(chunk: bytes) -> None:
                    if archive.tell() + len(chunk) > limit_mib * 2**20:
                        raise OutputsTooLarge(
                            f"worker {rank} left over {limit_mib} MiB in $PACECAR_OUTPUT. "
                            "Write large files elsewhere, or raise the target's `max_output_mib`."
                        )
                    archive.write(chunk)

                await link.stream(("send_output", self._name), keep)
                archive.seek(0)
                await asyncio.to_thread(unpack, archive, folder.output(rank))

        await link.persist(download, self._target.connect_timeout)

    async def abandon(self) -> None:
        """Stop following it, and leave the hosts alone."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def discard(self) -> None:
        await self.abandon()
        limit_s = self._clean_up_limit_s
        await together(
            link.ask("discard", self._name, retry_limit_s=limit_s) for link in self._links
        )
