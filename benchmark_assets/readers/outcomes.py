"""Holds a test's result as a record, in the same way whichever runner reported it."""

from array import array
from dataclasses import dataclass
from enum import IntEnum

from benchmark_assets.readers.records import MAX_SERIES, Points, Readings, Record
from resources.errors import PacecarError

TEST = "test"
"""This dimension names a test."""
STATUS, FLAKY = "test_status", "test_flaky"
DURATION, SHARDS, ATTEMPTS = "test_duration", "test_shards", "test_attempts"
RESULT = "test_result"
"""This metric is the status of each result of a test that has several. `STATUS` is the worst."""
PLACE, REPEAT = "place", "repeat"
"""These dimensions of `RESULT` give its suite and file, and its number among the test's there."""
MAX_REPEATED_RESULTS = 200_000
RUNNER_ERRORS = "runner_errors"
"""This metric counts faults of the whole run, such as build errors. Its `fault` is the first."""


class Status(IntEnum):
    """Says how a test ended. The numbers are stored, so never change. Of two, the higher wins."""

    SKIPPED = -1
    PASSED = 0
    FAILED = 1
    ERROR = 2
    TIMED_OUT = 3
    NOT_BUILT = 4

    @property
    def is_failure(self) -> bool:
        return self > Status.PASSED


@dataclass
class Result:
    status: Status = Status.PASSED
    duration_s: float = 0.0
    shards: int = 1
    attempts: int = 1
    flaky: bool = False
    """A flaky test passed, but not at its first attempt."""
    message: str = ""
    """This is what its failure said, if the runner's report has it."""


def add_result(readings: Readings, test: str, result: Result, where: str, place: str) -> None:
    """Add a result, which `place` tells from others of its name. A place's results come in a row.

    A test has one record under its bare name however often it is reported, so that its identity
    never depends on what else a trial holds.
    """
    record = _record_of(readings, test)
    record.message = record.message or result.message
    _add_occurrence(readings, record, place, result.status, where)
    if STATUS in record.metrics:
        result = merged(_result_in(record), result)
    else:
        try:
            # Only the status counts towards the limit on series, which is thus one on tests.
            readings.add(record, STATUS, int(result.status), None, where)
        except PacecarError:
            fix = "Split them over several cases."
            raise PacecarError(f"{where}: over the limit of {MAX_SERIES:,} tests. {fix}") from None
    _write(record, result)


def add_failed_attempt(readings: Readings, test: str, duration_s: float) -> None:
    """Count an earlier try of a test whose last result has been added."""
    record = _record_of(readings, test)
    if STATUS in record.metrics:
        result = _result_in(record)
        result.attempts += 1
        result.duration_s += duration_s
        result.flaky = result.status is Status.PASSED
        _write(record, result)


def add_runner_error(readings: Readings, cause: str) -> None:
    """Fail the trial, but keep the results of the tests that did run."""
    record = readings.record({})
    points = record.metrics.setdefault(RUNNER_ERRORS, Points(array("d", [0]), fault=cause))
    points.values[0] += 1
    record.notes.append(cause)


def _add_occurrence(
    readings: Readings, record: Record, place: str, status: Status, where: str
) -> None:
    found = record.occurrences
    repeat = found[-1][1] + 1 if found and found[-1][0] == place else 1
    found.append((place, repeat, status))
    if len(found) == 1:
        return
    for label, number, value in found if len(found) == 2 else found[-1:]:
        readings.repeated_results += 1
        if readings.repeated_results > MAX_REPEATED_RESULTS:
            raise PacecarError(
                f"{where}: over the limit of {MAX_REPEATED_RESULTS:,} results under repeated "
                "names. Split the tests over several cases."
            )
        dimensions = record.dimensions | {PLACE: label, REPEAT: str(number)}
        readings.record(dimensions, keep_all=True).metrics[RESULT] = Points(array("d", [value]))


def _record_of(readings: Readings, test: str) -> Record:
    record = readings.record({TEST: test})
    if TEST not in record.dimensions:
        raise PacecarError(f"`read.dimensions` leaves out {TEST!r}, which names a test. Remove it.")
    return record


def merged(first: Result, second: Result) -> Result:
    status = max(first.status, second.status)
    return Result(
        status,
        first.duration_s + second.duration_s,
        max(first.shards, second.shards),
        max(first.attempts, second.attempts),
        flaky=status is Status.PASSED and (first.flaky or second.flaky),
        message=first.message or second.message,
    )


def _result_in(record: Record) -> Result:
    value = {metric: points.values[0] for metric, points in record.metrics.items()}
    counts = int(value[SHARDS]), int(value[ATTEMPTS])
    return Result(Status(int(value[STATUS])), value[DURATION], *counts, bool(value[FLAKY]))


def _write(record: Record, result: Result) -> None:
    values = {STATUS: result.status, DURATION: result.duration_s, SHARDS: result.shards}
    for metric, value in (values | {ATTEMPTS: result.attempts, FLAKY: result.flaky}).items():
        record.metrics[metric] = Points(array("d", [value]))
