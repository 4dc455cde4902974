"""Runs the workers of one trial on this machine, and tracks how long they have run."""

import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial

from resources.launchers.base import Ended, Paused, Request, Running, Status
from resources.launchers.exit_codes import explain_exit
from resources.launchers.logs import TrialLog
from resources.launchers.machine_readings import found_gpus, machine_script
from resources.launchers.process_group import ProcessGroup
from resources.launchers.turn_gate import TURN_VARIABLE, TurnGate
from resources.model.records import Outcome, now


class LocalTrial:
    def __init__(self, request: Request, log: TrialLog, changed: threading.Event) -> None:
        self._request, self._log, self._changed = request, log, changed
        self._workers: list[ProcessGroup] = []
        self._gates: dict[int, TurnGate] = {}
        self._cleanup = ExitStack()
        self._has_gpus = request.step == "run" and self._note_machine()  # Before the clock starts.
        self._started_at = now()
        self._turn_began_s, self._earlier_turns_s = time.monotonic(), 0.0

    def start_worker(self, env: Mapping[str, str]) -> None:
        rank = len(self._workers)
        env = {name: value for name, value in env.items() if name != TURN_VARIABLE}
        if self._request.lockstep:
            gate = self._gates[rank] = TurnGate(self._changed)
            self._cleanup.callback(gate.remove)
            env[TURN_VARIABLE] = str(gate.path)
        worker = ProcessGroup(
            self._request.run,
            folder=self._request.folder,
            env=env,
            follow=partial(self._log.follow, rank),
            exited=self._changed,
        )
        self._cleanup.callback(worker.end)
        self._workers.append(worker)

    def status(self) -> Status:
        exits = sorted(
            (worker.exited_s, rank, worker.exit_code)
            for rank, worker in enumerate(self._workers)
            if worker.exit_code is not None
        )
        for exited_s, rank, code in exits:
            if code:
                reason = explain_exit(code, rank, len(self._workers))
                return Ended(Outcome.FAILED, reason, self._started_at, self._ran_s(exited_s), rank)
        if len(exits) == len(self._workers):
            return Ended(Outcome.SUCCEEDED, "", self._started_at, self._ran_s(exits[-1][0]))
        done = {rank for _, rank, _ in exits}
        resting = done | self._waiting().keys()
        return Paused() if len(resting) == len(self._workers) else Running()

    def resume(self) -> None:
        waiting = self._waiting()
        stops_s = [waiting.get(rank, worker.exited_s) for rank, worker in enumerate(self._workers)]
        self._earlier_turns_s, self._turn_began_s = self._ran_s(max(stops_s)), time.monotonic()
        for rank in waiting:
            self._gates[rank].let_through()

    def note_machine_again(self) -> None:
        """Take the second reading of the GPUs, once nothing of a successful trial is left."""
        if self._has_gpus and all(worker.exit_code == 0 for worker in self._workers):
            self.end()
            self._note_machine()

    def end(self) -> None:
        self._cleanup.close()

    def _note_machine(self) -> bool:
        """Take a reading for all workers, and return whether it found GPUs."""
        printed = b""
        with suppress(OSError):
            printed = subprocess.run(
                ["/bin/sh", "-c", machine_script()], stdin=subprocess.DEVNULL, capture_output=True
            ).stdout
        for rank in range(self._request.nodes):
            for line in printed.splitlines(keepends=True):
                self._log.write(rank, line)
        return found_gpus(printed)

    def _waiting(self) -> dict[int, float]:
        """Return when each waiting worker began to wait for its turn, by rank."""
        return {r: since_s for r, g in self._gates.items() if (since_s := g.reached_s) is not None}

    def _ran_s(self, until_s: float) -> float:
        # A worker can die while it waits, which is before this turn began.
        return self._earlier_turns_s + max(0.0, until_s - self._turn_began_s)
