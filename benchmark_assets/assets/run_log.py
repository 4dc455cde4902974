"""Streams an attempt's progress and output to the Dagster log."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from benchmark_assets.builds.attempt import Attempt
from benchmark_assets.execution.progress import Progress
from benchmark_assets.verdicts.judge import describe_ending
from resources.model.profile_rows import is_profiled
from resources.model.records import Channel, Measurement, Trial

_FLUSH_EVERY_S = 1.0
MAX_LINES_PER_TRIAL = 5000


class RunLog(Progress):
    """Logs lines in batches, off the measuring thread, as each event is a database write."""

    def __init__(self, log: logging.Logger, also: Progress) -> None:
        self._log, self._also = log, also
        self._pending: list[tuple[int, str]] = []
        self._lock = threading.Lock()
        self._lines = 0
        self._several_workers = False

    @contextmanager
    def streaming(self) -> Iterator[None]:
        done = threading.Event()

        def stream() -> None:
            while not done.wait(_FLUSH_EVERY_S):
                self._flush()

        thread = threading.Thread(target=stream, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self._flush()

    def note(self, message: str) -> None:
        self._add(logging.INFO, message)
        self._also.note(message)

    def warn(self, message: str) -> None:
        self._add(logging.WARNING, message)
        self._also.warn(message)

    def output(self, rank: int, line: str) -> None:
        self._lines += 1
        if self._lines <= MAX_LINES_PER_TRIAL:
            self._add(logging.INFO, f"[{rank}] {line}" if self._several_workers else line)
        elif self._lines == MAX_LINES_PER_TRIAL + 1:
            self._add(logging.INFO, "... the rest of this trial's output is in its log file.")
        self._also.output(rank, line)

    def trial_started(self, attempt: Attempt, round_number: int, channel: Channel) -> None:
        self._lines, self._several_workers = 0, attempt.case.workers > 1
        which = f"Round {round_number} of up to {attempt.case.max_rounds}"
        if is_profiled(round_number):
            which = f"Profiled round {-round_number} of {attempt.case.settings.profile_rounds}"
        self._add(logging.INFO, f"--- {which}: {channel}")
        self._also.trial_started(attempt, round_number, channel)

    def trial_ended(self, attempt: Attempt, trial: Trial, measured: list[Measurement]) -> None:
        self._add(logging.INFO, f"--- {trial.id} {describe_ending(trial)}")
        self._also.trial_ended(attempt, trial, measured)

    def _add(self, level: int, text: str) -> None:
        with self._lock:
            self._pending.append((level, text))

    def _flush(self) -> None:
        with self._lock:
            pending, self._pending = self._pending, []
        for level, entries in groupby(pending, key=lambda entry: entry[0]):
            self._log.log(level, "%s", "\n".join(text for _, text in entries))
