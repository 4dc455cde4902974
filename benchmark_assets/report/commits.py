"""Describes the commits that searches blame. Each is looked up once, and remembered."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from resources.model.bisection_rows import BisectionRow
from resources.model.isolation_rows import IsolationRow
from resources.model.records import GitPin
from resources.resolvers.git_commits import CommitDetails, commit_details, commit_url

_ONE_LOOK_UP_S, _ALL_LOOK_UPS_S = 10.0, 30.0
_KNOWN = TypeAdapter(dict[str, CommitDetails])


class Commit(NamedTuple):
    pin: GitPin
    details: CommitDetails
    """Its subject and author are empty if the repository could not be read."""


class Commits:
    def __init__(self, cache: Path) -> None:
        self._cache, self._left_s = cache, _ALL_LOOK_UPS_S
        self._known: dict[str, CommitDetails] = {}
        self._failed: set[str] = set()
        with suppress(OSError, ValidationError):
            self._known = _KNOWN.validate_json(cache.read_bytes())

    def of_bisection(self, row: BisectionRow | None) -> list[Commit]:
        """Return the commits that the culprit has in place of the last good build's."""
        if not (row and row.state == "found" and row.first_bad_pins and row.last_good_pins):
            return []
        good = {pin.commit for pin in row.last_good_pins.git}
        return [self._commit(pin) for pin in row.first_bad_pins.git if pin.commit not in good]

    def of_isolation(self, row: IsolationRow | None) -> list[Commit]:
        return [*map(self._commit, _blamed(row))] if row and row.state == "found" else []

    def _commit(self, pin: GitPin) -> Commit:
        if pin.commit not in self._known and pin.commit not in self._failed and self._left_s > 0:
            started_s = time.monotonic()
            details = commit_details(pin.repository, pin.commit, min(_ONE_LOOK_UP_S, self._left_s))
            self._left_s -= time.monotonic() - started_s
            if details:
                self._known[pin.commit] = details
                with suppress(OSError):
                    self._cache.write_bytes(_KNOWN.dump_json(self._known))
            else:
                self._failed.add(pin.commit)
        bare = CommitDetails(url=commit_url(pin.repository, pin.commit))
        return Commit(pin, self._known.get(pin.commit, bare))


def _blamed(row: IsolationRow) -> Iterator[GitPin]:
    """Yield the revisions that were narrowed to one commit. The end of a range is no culprit."""
    searched = [row.units[one.unit].ingredients[0].name for one in row.narrowings]
    for cause in row.causes:
        if cause.kind == "revision" and cause.name in searched and not cause.note:
            pins = (pin for pin in row.bad_pins.git if pin.name == cause.name)
            yield from (pin.model_copy(update={"commit": cause.nightly}) for pin in pins)
