"""Carries a workload's output to its log files and to whoever is watching."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, TextIO

from resources.launchers.machine_readings import MARK, MAX_READINGS_CHARS
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from resources.text import printable

MAX_LOG_CHARS = 256 * 2**20
MAX_LINE_BYTES = 2**20
_TAIL_LINES = 20
_TAIL_LINE_CHARS = 400


class Watcher:
    """Receives a trial's progress and output. This base class ignores it all."""

    def note(self, message: str) -> None:
        """Report something that Pacecar is doing or waiting for."""

    def warn(self, message: str) -> None:
        """Report a problem that does not decide the outcome."""

    def output(self, rank: int, line: str) -> None:
        """Report a line of a worker's output."""


class LogCursor:
    """Cuts a log into lines, and knows where to go on after a broken connection."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self.offset = 0
        self._write, self._rest = write, b""

    def feed(self, chunk: bytes) -> None:
        self.offset += len(chunk)
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            self._write(line + b"\n")
        if len(self._rest) > MAX_LINE_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._rest:
            self._write(self._rest)
        self._rest = b""


class TrialLog:
    """Writes the logs of one launch. Any thread may call it."""

    def __init__(
        self, folder: TrialFolder, mask: Masker, watcher: Watcher, label: str = ""
    ) -> None:
        """Put `label` before each line that the watcher gets, to tell it from another trial's."""
        self._folder, self._mask, self._watcher, self._label = folder, mask, watcher, label
        self._files: dict[int, TextIO] = {}
        self._chars: dict[int, int] = defaultdict(int)
        self._tails: dict[int, deque[str]] = defaultdict(lambda: deque(maxlen=_TAIL_LINES))
        self._readings_chars: dict[int, int] = defaultdict(int)
        self._lock = threading.Lock()
        self._closed = False
        self.fault: OSError | None = None
        """This is the error that kept some output from the files, if there was one."""

    @property
    def overflowed(self) -> bool:
        with self._lock:
            return any(chars > MAX_LOG_CHARS for chars in self._chars.values())

    def follow(self, rank: int, stream: IO[bytes]) -> None:
        """Copy a stream to its end."""
        while line := stream.readline(MAX_LINE_BYTES):
            self.write(rank, line)

    def write(self, rank: int, raw: bytes) -> None:
        # A script's last line may lack its newline, so the mark can come anywhere.
        text, mark, reading = self._mask(raw.decode(errors="replace")).partition(MARK)
        if mark:
            self._keep_reading(rank, reading)
            if not text:
                return
            text += "\n"
        # A progress bar redraws itself with carriage returns; show its last state.
        shown = printable(text.rstrip().rpartition("\r")[2][:_TAIL_LINE_CHARS])
        with self._lock:
            if self._closed or self._chars[rank] > MAX_LOG_CHARS:
                return
            # Reading must go on, or the workload would block on its pipe and seem to hang.
            with self._fault_noted():
                if rank not in self._files:
                    path = self._folder.log(rank)
                    self._files[rank] = path.open("w", encoding="utf-8", buffering=1)
                if not self.fault:
                    self._chars[rank] += self._files[rank].write(text)
            self._tails[rank].append(shown)
        self._watcher.output(rank, self._label + shown)

    def _keep_reading(self, rank: int, line: str) -> None:
        # A reading only explains a result, and must not lose one.
        with self._lock, suppress(OSError):
            kept = self._readings_chars[rank]
            if not self._closed and kept + len(line) <= MAX_READINGS_CHARS:
                self._readings_chars[rank] += len(line)
                with self._folder.readings(rank).open("a" if kept else "w", encoding="utf-8") as to:
                    to.write(line.rstrip() + "\n")

    def tail(self, rank: int) -> str:
        with self._lock:
            return "\n".join(self._tails[rank])

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for file in self._files.values():
                with self._fault_noted():
                    file.close()

    @contextmanager
    def _fault_noted(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.fault = self.fault or error
