"""Reads JUnit XML, as pytest, Bazel, GoogleTest, Maven, Jest and others write it."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from benchmark_assets.readers.event_names import without_dates
from benchmark_assets.readers.outcomes import (
    MAX_REPEATED_RESULTS,
    Result,
    Status,
    add_failed_attempt,
    add_result,
    merged,
)
from benchmark_assets.readers.records import MAX_SERIES, Readings, to_number
from benchmark_assets.readers.registry import Format
from benchmark_assets.readers.spec import ReadSpec
from benchmark_assets.readers.xml_chunks import xml_chunks
from resources.errors import PacecarError

_ROOTS = ("testsuites", "testsuite")
_FAILURES = {"failure": Status.FAILED, "error": Status.ERROR}
_RETRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
_NOT_RUN = {"notrun", "skipped", "suppressed", "disabled"}
_MAX_DEPTH = 100
_MAX_CASES = MAX_SERIES + MAX_REPEATED_RESULTS
_MESSAGE_CHARS, _ALL_MESSAGES_CHARS = 10_000, 2_000_000
_UNNAMED = "(unnamed)"
# Only where it is surely an address: a test may be named after a hexadecimal constant.
_ADDRESS = re.compile(
    r"(?<= at 0x)[0-9a-fA-F]{6,16}(?=[>,;])"  # Python
    r"|(?<=\b0x)c00[0-9a-f]{7}\b"  # Go
    r"|(?P<type>(?:[.$][A-Z][\w$]{0,200};?|\[[A-Z]|/0x[0-9a-f]{8,16})@)[0-9a-f]{5,8}\b"  # Java
)


def read_junit(files: Mapping[str, Path], spec: ReadSpec, readings: Readings) -> None:
    places = Counter[str]()
    for name, path in files.items():
        # Bazel keeps a retried test's earlier reports there. They are read after its last.
        is_earlier_try = path.parent.name == "test_attempts" and bool(readings.records)
        _Report(name, readings, is_earlier_try, places).parse(path)


@dataclass
class _Suite:
    name: str
    counted: float | None
    """The suite says that it holds this many tests."""
    cases: list[tuple[str, Result, str]] = field(default_factory=list)
    """Each entry holds a test's name, its result and its line in the file."""

    def results(self) -> list[tuple[str, Result, str]]:
        """Return the cases, with the attempts of a test made into one.

        A repeated name is as often another test as a retry. A runner that lists more cases than
        it counts, as pytest does when it retries, has said that they are attempts.
        """
        if self.counted is None or self.counted >= len(self.cases):
            return self.cases
        tests: dict[str, tuple[str, Result, str]] = {}
        for test, result, where in self.cases:
            if test in tests:
                earlier = tests[test][1]
                # pytest gives a failed test a second case if its tear-down fails too.
                attempts = earlier.attempts + result.attempts - earlier.status.is_failure
                result = merged(earlier, result)
                result.attempts, result.flaky = attempts, result.status is Status.PASSED
            tests[test] = test, result, where
        return list(tests.values())


class _Report:
    """Parses one report as a stream, since captured output can make it very large."""

    def __init__(
        self, name: str, readings: Readings, is_earlier_try: bool, places: Counter[str]
    ) -> None:
        self._name, self._readings, self._is_earlier_try = name, readings, is_earlier_try
        self._open: list[str] = []
        self._places = places
        self._suites: list[_Suite] = []
        self._outside = _Suite("", None)  # For the cases that are in no suite.
        self._test, self._result, self._has_name = "", Result(), True
        self._message_room = _ALL_MESSAGES_CHARS
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.EntityDeclHandler = self._refuse_entity

    @property
    def _where(self) -> str:
        return f"{self._name}:{self._parser.CurrentLineNumber}"

    def parse(self, path: Path) -> None:
        try:
            for chunk in xml_chunks(path):
                self._parser.Parse(chunk, False)
            self._parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:  # The last two: encodings.
            fix = "Check that the test runner finished writing it."
            raise PacecarError(f"{self._where}: not well-formed XML ({error}). {fix}") from None
        self._add(self._outside)

    def _refuse_entity(self, entity: str, *_: object) -> None:
        raise PacecarError(
            f"{self._where}: declares the entity {entity!r:.60}, which could expand without "
            "bound. A JUnit report needs none: remove its DOCTYPE."
        )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self._open[-1] if self._open else None
        if parent is None and tag not in _ROOTS:
            fix = "Narrow `read.path` to the JUnit reports."
            raise PacecarError(f"{self._where}: starts with <{tag:.60}>, not <testsuite>. {fix}")
        if len(self._open) == _MAX_DEPTH or (tag == "testcase" and tag in self._open):
            raise PacecarError(f"{self._where}: <{tag:.60}> is nested too deep. Check its writer.")
        self._open.append(tag)
        if tag == "testsuite":
            self._suites.append(
                _Suite(attributes.get("name", ""), to_number(attributes.get("tests")))
            )
        elif tag == "testcase":
            self._begin_case(attributes)
        elif parent == "testcase":
            self._note(tag)
            if tag in _FAILURES and not self._result.message:
                self._begin_message(attributes.get("message", ""))
        elif parent == "testsuite" and tag in _FAILURES:
            # The suite's own set-up failed, so no case of it may be there to say so.
            names = (suite.name for suite in self._suites if suite.name)
            self._result = Result(_FAILURES[tag])
            self._hold("::".join(names) or self._name, self._result)
            self._begin_message(attributes.get("message", ""))

    def _begin_case(self, attributes: dict[str, str]) -> None:
        self._has_name = "name" in attributes or "classname" in attributes
        name = attributes.get("name") or _UNNAMED
        suites = [suite.name for suite in self._suites]
        # The innermost suite's name can hold a timestamp, so the class stands in for it.
        group = attributes.get("classname") or "".join(suites[-1:])
        parts = [*suites[:-1], group if group != name else "", name]
        self._test = _ADDRESS.sub(r"\g<type>...", "::".join(filter(None, parts)))
        # Some writers follow their locale: 1,234.5 or 0,512.
        time = attributes.get("time", "")
        seconds = to_number(time.replace(",", "" if "." in time else ".")) or 0.0
        was_skipped = _NOT_RUN & {attributes.get("status"), attributes.get("result")}
        status = Status.SKIPPED if was_skipped else Status.PASSED
        self._result = Result(status, seconds if math.isfinite(seconds) else 0.0)

    def _note(self, tag: str) -> None:
        result = self._result
        if tag in _FAILURES:
            result.status = max(result.status, _FAILURES[tag])
        elif tag == "skipped" and not result.status.is_failure:
            result.status = Status.SKIPPED
        elif tag in _RETRIES:
            result.attempts += 1

    def _begin_message(self, summary: str) -> None:
        """Take the failure's summary or, from a writer that gives none, the element's text."""
        if self._message_room < _MESSAGE_CHARS:
            return
        if summary.strip():
            self._extend_message(summary)
        else:
            self._parser.CharacterDataHandler = self._extend_message

    def _extend_message(self, text: str) -> None:
        text = text[: _MESSAGE_CHARS - len(self._result.message)]
        self._result.message += text
        self._message_room -= len(text)

    def _end(self, tag: str) -> None:
        self._open.pop()
        if tag in _FAILURES:
            self._parser.CharacterDataHandler = None
        if tag == "testsuite":
            self._add(self._suites.pop())
        elif tag == "testcase":
            self._result.flaky = self._result.attempts > 1 and self._result.status is Status.PASSED
            if self._has_name or self._result.status.is_failure:
                self._hold(self._test, self._result)
            else:
                # pytest leaves one for a test that was interrupted, or whose worker crashed.
                note = f"{self._name}: a <testcase> without a name or a failure was passed over."
                self._readings.notes += [note] * (note not in self._readings.notes[-1:])

    def _hold(self, test: str, result: Result) -> None:
        cases = (self._suites[-1] if self._suites else self._outside).cases
        if len(cases) == _MAX_CASES:
            fix = "Split them over several cases."
            raise PacecarError(f"{self._where}: over the limit of {MAX_SERIES:,} tests. {fix}")
        cases.append((test, result, self._where))

    def _add(self, suite: _Suite) -> None:
        if not suite.cases:
            return
        place = without_dates(f"{suite.name} of {self._name}" if suite.name else self._name)
        self._places[place] += 1
        if (count := self._places[place]) > 1:
            place += f" #{count}"
        for test, result, where in suite.results():
            if not self._is_earlier_try:
                add_result(self._readings, test, result, where, place)
            elif result.status.is_failure:
                add_failed_attempt(self._readings, test, result.duration_s)


FORMAT = Format(read_junit, ("*.xml",), reads_tests=True, marks=(r"<testsuites?[\s>/]",))
