"""Reads what Slurm and the ranks report, and decides how a trial ended. It does no I/O."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from resources.launchers.base import Ended
from resources.model.records import Outcome

_WAITING = {"PENDING", "CONFIGURING"}
_PREEMPTED = {"PREEMPTED", "SUSPENDED"}
_ENDINGS = {
    "TIMEOUT": "reached its time limit. A round must fit in the target's `time_limit`",
    "NODE_FAIL": "lost a node",
    "BOOT_FAIL": "lost a node",
    "CANCELLED": "was cancelled from outside",
    "COMPLETED": "ended itself, as nobody had used it for its `idle_timeout`",
    "FAILED": "failed. Check that every node can write to the target's `folder`",
}
_NO_ROOM = re.compile(r"configuration is not available|policy|limit|Node count spec", re.IGNORECASE)
_NEVER_STARTS = {"PartitionTimeLimit": "`time_limit`", "PartitionConfig": "`partition` or size"}
_OUT_OF_MEMORY = re.compile(r"\boom[-_]kill|\bOut Of Memory\b")
_OUTAGE = re.compile(r"Unable to contact|timed out|temporarily|Zero Bytes", re.IGNORECASE)


class Job(NamedTuple):
    id: str
    state: str
    is_being_preempted: bool
    """In a grace time, the state is still `RUNNING`."""
    left_s: float
    reason: str

    @property
    def is_waiting(self) -> bool:
        return self.state in _WAITING

    @property
    def is_sound(self) -> bool:
        return self.state == "RUNNING" and not self.is_being_preempted


class Exit(NamedTuple):
    """Holds how one rank's script ended, by its node's clock."""

    rank: int
    code: int
    started_s: float
    ended_s: float
    cause: str
    """This is `stop` if Pacecar signalled it, `suspended` or `outside` if anything else did,
    `container` if its container did not start, and otherwise `none`."""

    @property
    def ran_s(self) -> float:
        return self.ended_s - self.started_s


def parse_jobs(printed: str) -> list[Job]:
    """Return the jobs that `squeue` listed, the oldest first."""
    rows = ([cell.strip() for cell in line.split("|")] for line in printed.splitlines())
    jobs = [
        Job(row[0], row[1], row[2] not in ("N/A", "None", ""), _seconds(row[3]), row[4])
        for row in rows
        if len(row) > 4 and row[0].isdecimal()
    ]
    return sorted(jobs, key=lambda job: int(job.id))


def parse_exits(line: str) -> list[Exit]:
    rows = (word.split(",") for word in line.split())
    return [Exit(int(r), int(code), float(a), float(b), cause) for r, code, a, b, cause in rows]


def first_failure(exits: Sequence[Exit]) -> Exit | None:
    """Return the rank that failed first. Those after it probably only lost their peer."""
    failed = (one for one in exits if one.code and one.cause != "stop")
    return min(failed, key=lambda one: one.ended_s, default=None)


def ending_of(job_id: str, job: Job | None) -> Ended | None:
    """Return what a job's state does to its trial, or None if the job is sound or yet to start."""
    if job is None:
        return Ended(Outcome.LOST, f"Slurm no longer knows job {job_id}")
    if job.is_being_preempted or job.state in _PREEMPTED:
        return Ended(Outcome.PREEMPTED, f"job {job_id} was preempted")
    if job.is_waiting and (key := _NEVER_STARTS.get(job.reason)):
        return Ended(
            Outcome.NO_CAPACITY, f"job {job_id} can't start: {job.reason}. Change its {key}"
        )
    if job.is_sound or job.is_waiting:
        return None
    if job.state == "DEADLINE":
        return Ended(Outcome.NO_CAPACITY, f"job {job_id} could not start before its deadline")
    what = _ENDINGS.get(job.state, f"is {job.state}")
    return Ended(Outcome.LOST, f"job {job_id} {what}")


def is_outage(said: str) -> bool:
    return bool(_OUTAGE.search(said))


def ran_out_of_memory(said: str) -> bool:
    return bool(_OUT_OF_MEMORY.search(said))


def has_no_room(said: str) -> bool:
    """Say whether `sbatch` refused a job for its size, and not for a mistake in the settings."""
    return bool(_NO_ROOM.search(said)) and "Invalid" not in said


def _seconds(left: str) -> float:
    """Parse `[DAYS-][HOURS:]MINUTES:SECONDS`. Anything else, such as `UNLIMITED`, has no end."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", left)):
        return math.inf
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return ((24 * days + hours) * 60 + minutes) * 60 + seconds
