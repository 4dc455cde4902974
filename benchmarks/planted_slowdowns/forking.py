"""Runs each capture in a process of its own, as a trial is, without importing everything anew."""

import multiprocessing
import sys
from collections.abc import Callable


def serve(capture: Callable[[str, str], None]) -> None:
    for line in sys.stdin.read().splitlines():
        process = multiprocessing.get_context("fork").Process(
            target=capture, args=line.split(maxsplit=1)
        )
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"The capture of {line} failed.")
