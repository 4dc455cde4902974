"""Keeps the messages of a trial's failed tests among its artifacts, with secrets masked."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from pydantic import TypeAdapter, ValidationError

from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder, file_end
from resources.text import printable, storable

MOST_MESSAGES = 200
_FILE = "failures.json"
_LONGEST = 2000
_MOST_BYTES = 4 * 2**20
_MESSAGES = TypeAdapter(dict[str, str])


def write_messages(folder: TrialFolder, messages: Mapping[str, str], mask: Masker) -> None:
    """Write the first messages, by test. They only explain a result, so a failure is ignored."""
    kept = {
        storable(test): storable(mask(printable(text))[:_LONGEST])
        for test, text in islice(messages.items(), MOST_MESSAGES)
    }
    if kept:
        with suppress(OSError):
            (folder.path / _FILE).write_bytes(_MESSAGES.dump_json(kept))


def read_messages(place: str) -> dict[str, str]:
    """Return the messages by test, or none. `place` is what `Artifacts.keep` returned."""
    try:
        return _MESSAGES.validate_json(file_end(place, _FILE, _MOST_BYTES) or b"{}")
    except ValidationError:
        return {}
