"""Gives access to one plane of an XSpace, which is one device or the host."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark_assets.profiles.timeline import Floats, Ints
from benchmark_assets.profiles.xspace_events import MISSING, decode_events
from benchmark_assets.profiles.xspace_messages import decode, text

_NUMBERS = {"program_id"}


@dataclass(frozen=True)
class Line:
    """Holds the events of one thread or stream. Times are in microseconds."""

    name: str
    start: Floats
    end: Floats
    metadata_id: Ints
    stats: dict[str, Ints]

    @classmethod
    def joined(cls, lines: Sequence["Line"]) -> "Line":
        if len(lines) == 1:
            return lines[0]
        present = {name for line in lines for name in line.stats}
        return cls(
            "",
            np.concatenate([line.start for line in lines]),
            np.concatenate([line.end for line in lines]),
            np.concatenate([line.metadata_id for line in lines]),
            {name: np.concatenate([line.stat(name) for line in lines]) for name in present},
        )

    def stat(self, name: str) -> Ints:
        return self.stats[name] if name in self.stats else np.full(len(self.start), MISSING)

    def __getitem__(self, chosen: Ints | NDArray[np.bool_]) -> "Line":
        if chosen.dtype == bool:  # A mask would be searched again for each column.
            chosen = np.flatnonzero(chosen)
        stats = {name: column[chosen] for name, column in self.stats.items()}
        return Line(
            self.name, self.start[chosen], self.end[chosen], self.metadata_id[chosen], stats
        )


class Plane:
    def __init__(self, message: Any) -> None:
        self.name = text(message.name)
        self._message = message
        self._texts = {entry.key: text(entry.value.name) for entry in message.stat_metadata}
        self._stat_names = dict(self._texts)
        self._inline: dict[bytes, int] = {}
        self.stats = self._values(message.stats)

    @cached_property
    def metadata(self) -> dict[int, Any]:
        return {entry.key: entry.value for entry in self._message.event_metadata}

    @cached_property
    def event_names(self) -> dict[int, str]:
        return {key: text(value.name) for key, value in self.metadata.items()}

    def lines(
        self, stats: Iterable[str], is_wanted: Callable[[str], object] = lambda name: True
    ) -> Iterator[Line]:
        """Yield the wanted lines that have events, with those of the stats that they have."""
        names = set(stats)
        wanted = {key: name for key, name in self._stat_names.items() if name in names}
        for encoded in self._message.lines:
            line = decode("Line", encoded)
            del encoded
            if line.events and is_wanted(name := text(line.name)):
                events = decode_events(line.events, wanted, self._text_id)
                start = line.timestamp_ns / 1e3 + events.offset_ps / 1e6
                end = start + np.maximum(events.duration_ps, 0) / 1e6
                yield Line(name, start, end, events.metadata_id, events.stats)

    def kinds(self, line: Line, stats: Sequence[str]) -> tuple[list[dict[str, str]], Ints]:
        """Return the distinct kinds of event in a line, and which of them each event is.

        A kind holds its metadata's stats, those of `stats` that it has, and its names under the
        keys `event` and `display`.
        """
        columns = {name: line.stats[name] for name in stats if name in line.stats}
        example, which = distinct(line.metadata_id)
        for column in columns.values():
            # As a rule an event's name settles its stats, which is cheap to check.
            if not (column[example][which] == column).all():
                values, which_value = distinct(column)
                example, which = distinct(which * len(values) + which_value)
        kinds = []
        for row in example.tolist():
            kind = {"event": "", "display": ""}
            if (metadata := self.metadata.get(int(line.metadata_id[row]))) is not None:
                kind = self._values(metadata.stats)
                kind |= {"event": text(metadata.name), "display": text(metadata.display_name)}
            for name, column in columns.items():
                if (value := int(column[row])) != MISSING:
                    is_number = name in _NUMBERS
                    kind[name] = str(value % 2**64) if is_number else self._texts.get(value, "")
            kinds.append(kind)
        return kinds, which

    def _text_id(self, encoded: bytes) -> int:
        """Give a text that is written out in an event an id, like one that is referred to."""
        if (number := self._inline.get(encoded)) is None:
            number = self._inline[encoded] = -1 - len(self._inline)
            self._texts[number] = text(encoded)
        return number

    def _values(self, stats: Iterable[Any]) -> dict[str, str]:
        values = {}
        for stat in stats:
            if stat.HasField("ref_value"):
                value = self._texts.get(stat.ref_value, "")
            elif stat.HasField("str_value"):
                value = text(stat.str_value)
            else:
                value = str(stat.uint64_value or stat.int64_value % 2**64)
            values[self._stat_names.get(stat.metadata_id, "")] = value
        return values


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """Return a place at which each distinct key occurs, and which of them each key is."""
    if len(keys) and keys.min() >= 0 and keys.max() < 4 * len(keys):
        which = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    else:
        which = np.searchsorted(np.unique(keys), keys)
    example = np.zeros(which.max(initial=-1) + 1, dtype=np.int64)
    example[which] = np.arange(len(keys))
    return example, which


def groups(which: Ints) -> list[Ints]:
    """Return the places of each value that occurs, in the order of the values."""
    # numpy sorts 16-bit numbers by radix, which takes linear time.
    is_small = len(which) and which.min() >= 0 and which.max() < 2**16
    order = np.argsort(which.astype(np.uint16) if is_small else which, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(which[order])) + 1) if len(order) else []
