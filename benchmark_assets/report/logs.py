"""Copies the ends of the logs that pages link to, so that they can be read offline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from benchmark_assets.report.links import log_page
from benchmark_assets.report.pages import Pages
from resources.errors import PacecarError
from resources.model.records import Origin, Outcome, Trial
from resources.storage.artifacts import log_end
from resources.storage.failure_messages import read_messages
from resources.storage.retired_artifacts import is_retired
from resources.text import printable

MOST_BYTES = 100_000
_MOST_WORKERS = 4
T = TypeVar("T")


@dataclass
class Logs:
    pages: Pages
    _written: set[str] = field(default_factory=set)
    _bucket_fault: str = ""

    def page_of(self, trial: Trial) -> str:
        """Write the page of a trial's log, and return its address."""
        address = log_page(trial.suite, trial.id)
        if address in self._written:
            return address
        self._written.add(address)
        ends = self._ends(trial)
        if not ends and not is_retired(trial) and self.pages.keep(address):
            return address  # An earlier report could reach the log, perhaps.
        self.pages.render(
            "log.html",
            address,
            suite=trial.suite,
            trial=trial,
            logs=[
                (rank, printable(end.decode(errors="replace")), len(end) == MOST_BYTES)
                for rank, end in ends.items()
            ],
            messages=self.messages(trial),
            fault=self._why_missing(trial),
        )
        return address

    def messages(self, trial: Trial) -> dict[str, str]:
        """Return the message of each test that failed in the trial, where one was kept."""
        if trial.outcome is Outcome.SUCCEEDED:
            return {}
        return self._read(trial, read_messages) or {}

    def _ends(self, trial: Trial) -> dict[int, bytes]:
        """Return the end of each worker's log. A worker that printed nothing has no file."""
        ranks = range(min(trial.nodes, _MOST_WORKERS))
        found = self._read(trial, lambda place: [log_end(place, r, MOST_BYTES) for r in ranks])
        ends = {rank: end for rank, end in enumerate(found or ()) if end is not None}
        has_run = trial.wall_time is not None and trial.origin is not Origin.IMPORT
        # The warehouse has the last lines of one worker only.
        is_whole = trial.nodes == 1 or (trial.artifacts and Path(trial.artifacts).is_dir())
        if has_run and not ends and not trial.log_tail and is_whole:
            return dict.fromkeys(ranks, b"")
        return ends

    def _why_missing(self, trial: Trial) -> str:
        if is_retired(trial):
            return f"The whole log and the outputs were {trial.artifacts}. The results stay."
        if trial.wall_time is None and not trial.log_tail and trial.origin is not Origin.IMPORT:
            return "The workload never started, so it has no log."
        return self._bucket_fault if trial.artifacts.startswith("gs://") else ""

    def _read(self, trial: Trial, read: Callable[[str], T]) -> T | None:
        if self._bucket_fault and trial.artifacts.startswith("gs://"):
            return None  # Each further try would only wait as long.
        try:
            return read(trial.artifacts)
        except PacecarError as error:
            self._bucket_fault = str(error)
            return None
