"""Keeps the state of one submitted trial from one poll to the next."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from resources.launchers.base import Ended, Running, Status
from resources.launchers.kubernetes.api import Unreachable
from resources.launchers.kubernetes.following import Following
from resources.model.machines import HOST, Machine
from resources.model.records import Outcome, now

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 3.0


@dataclass
class Watch:
    following: Following
    submitted_at: datetime = field(default_factory=now)
    adopted: bool = False
    ended: Ended | None = None

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(w.node for w in self.following.workers if w.started_at))

    @property
    def machines(self) -> list[Machine]:
        """Return each worker's node as its host, by rank."""
        nodes = {w.rank: w.node for w in self.following.workers if w.started_at}
        return [{HOST: nodes.get(rank, "")} for rank in range(max(nodes, default=-1) + 1)]

    def status(self) -> Status:
        """Return the trial's status. Only an adopted trial is timed by the cluster's clock."""
        if self.ended:
            return self.ended
        try:
            status = self.following.status()
        except Unreachable as error:
            status = Ended(Outcome.LOST, str(error), unreachable=True)
        if isinstance(status, Running) and not self.adopted:
            return replace(status, since=None)
        if isinstance(status, Ended):
            if status.started_at and not self.adopted:
                # The cluster rounds down to a second, which could come before the trial.
                status = replace(status, started_at=max(status.started_at, self.submitted_at))
            ends = [worker.finished_at for worker in self.following.workers]
            if self.adopted and status.started_at and all(ends):
                # Nobody pays for the time in which it waited to be read.
                status = replace(status, ended_at=max([status.started_at, *filter(None, ends)]))
            self.ended = status
        return status

    def pause(self) -> None:
        age_s = (now() - self.submitted_at).total_seconds()
        time.sleep(min(max(age_s / 40, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S))

    def finish(self, stop: Callable[[], object]) -> None:
        """Read the logs to their ends. Stop workers that still run, and read their last lines."""
        self.following.drain(only_ended=True)
        if any(worker.started_at and not worker.is_over for worker in self.following.workers):
            stop()
            self.following.drain()
