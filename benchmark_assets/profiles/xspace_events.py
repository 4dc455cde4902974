"""Decodes XSpace's events into columns.

A trace holds millions of events, and asking the protobuf runtime for each one's fields takes
many times as long as parsing the file. So numpy reads the next field of many events at once.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmark_assets.profiles.timeline import Ints

MISSING = np.iinfo(np.int64).min
_BATCH = 2**14
"""This many events keep the arrays in the processor's cache."""
_MAX_FIELDS = 256
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_METADATA_ID, _OFFSET, _DURATION, _STAT = 1 << 3, 2 << 3, 3 << 3, 4 << 3 | _SIZED
_STRING = 5 << 3 | _SIZED
_HIGH_BITS = np.uint64(0x8080808080808080)

_Words = NDArray[np.uint64]


class Events(NamedTuple):
    metadata_id: Ints
    offset_ps: Ints
    duration_ps: Ints
    stats: dict[str, Ints]
    """Each column holds a number, a text's id, or `MISSING`. A stat that no event has is absent."""


def decode_events(
    encoded: Sequence[bytes], wanted: Mapping[int, str], text_id: Callable[[bytes], int]
) -> Events:
    """Return the events, with the stats whose ids are wanted. Raise ValueError on damage."""
    count = len(encoded)
    ids, offsets, durations = np.zeros((3, count), dtype=np.int64)
    events = Events(ids, offsets, durations, {})
    fixed = {_METADATA_ID: ids, _OFFSET: offsets, _DURATION: durations}
    for first in range(0, count, _BATCH):
        batch = encoded[first : first + _BATCH]
        sizes = np.fromiter(map(len, batch), np.int64, len(batch))
        data = b"".join(batch) + bytes(32)
        # Each word starts one byte after the last, so one look-up gets eight bytes from anywhere.
        words: _Words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
        ends = np.cumsum(sizes)
        rows = np.arange(first, first + len(batch))
        for tag, found, value, after in _fields(words, rows, ends - sizes, ends):
            if tag in fixed:
                fixed[tag][found] = value
            elif tag == _STAT and wanted:
                for key, having, values in _stats(data, words, after, value, wanted, text_id):
                    if key not in events.stats:
                        events.stats[key] = np.full(count, MISSING)
                    events.stats[key][found[having]] = values
    return events


def _stats(
    data: bytes,
    words: _Words,
    start: Ints,
    size: Ints,
    wanted: Mapping[int, str],
    text_id: Callable[[bytes], int],
) -> Iterator[tuple[str, Ints, Ints]]:
    """Yield each wanted stat's name, the places among `start` that hold it, and its values."""
    # Every writer puts a stat's id before its value, and leaves out an id of zero.
    tags, ids, after = _tags_and_varints(words, start)
    if not (has_id := tags == _METADATA_ID).all():
        ids, after = ids * has_id, np.where(has_id, after, start)
    lowest, highest = ids.min(), ids.max()
    for stat_id, name in wanted.items():
        if not lowest <= stat_id <= highest:
            continue
        rows = np.flatnonzero(ids == stat_id)
        for tag, found, value, at in _fields(words, rows, after[rows], (start + size)[rows]):
            if tag == _STRING:
                spans = zip(at.tolist(), (at + value).tolist(), strict=True)
                yield name, found, np.array([text_id(data[a:b]) for a, b in spans])
            elif tag & 7 == _VARINT:
                yield name, found, value


def _fields(
    words: _Words, rows: Ints, at: Ints, ends: Ints
) -> Iterator[tuple[int, Ints, Ints, Ints]]:
    """Yield a tag, the messages that have it next, their values or sizes, and where those end."""
    for _ in range(_MAX_FIELDS):
        if not (unfinished := at < ends).all():
            if (at > ends).any():
                raise ValueError("an event is cut short")
            rows, at, ends = rows[unfinished], at[unfinished], ends[unfinished]
        if not len(rows):
            return
        tags, value, after = _tags_and_varints(words, at)
        is_uniform = tags.min() == tags.max()
        following = after if is_uniform and tags[0] & 7 == _VARINT else after.copy()
        for tag in [int(tags[0])] if is_uniform else np.flatnonzero(np.bincount(tags)).tolist():
            chosen = slice(None) if is_uniform else np.flatnonzero(tags == tag)
            wire_type = tag & 7
            if tag > 127 or wire_type not in (_VARINT, _FIXED64, _SIZED, _FIXED32):
                raise ValueError("an event has a field of an unknown kind")
            if wire_type == _SIZED:
                sizes = value[chosen]
                if sizes.min() < 0 or (sizes > ends[chosen] - after[chosen]).any():
                    raise ValueError("an event is cut short")
                following[chosen] += sizes
            elif wire_type != _VARINT:
                following[chosen] = at[chosen] + (9 if wire_type == _FIXED64 else 5)
            yield tag, rows[chosen], value[chosen], after[chosen]
        at = following


def _tags_and_varints(words: _Words, at: Ints) -> tuple[NDArray[np.uint8], Ints, Ints]:
    """Return the byte at each place, the varint that follows it, and the place after that."""
    first = words[at].view(np.uint8)
    tags, second = first[::8].copy(), first[1::8]
    if second.max() < 0x80:
        return tags, second.astype(np.int64), at + 2
    return tags, *_varints(words, at + 1)


def _varints(words: _Words, at: Ints) -> tuple[Ints, Ints]:
    """Return the varint at each place, and the place after it."""
    word: NDArray[Any] = words[at]
    stops = ~word & _HIGH_BITS
    mask = stops ^ (stops - 1)  # This covers the bytes up to the first without its high bit.
    after = at + (np.bitwise_count(mask) >> 3)
    word &= mask
    word = word & 0x007F007F007F007F | (word & 0x7F007F007F007F00) >> 1
    word = word & 0x00003FFF00003FFF | (word & 0x3FFF00003FFF0000) >> 2
    word = word & 0x000000000FFFFFFF | (word & 0x0FFFFFFF00000000) >> 4
    if not stops.all():
        long = np.flatnonzero(stops == 0)
        rest = words[at[long] + 8]
        has_tenth = rest >> 7 & 1
        word[long] |= (rest & 0x7F) << 56 | (rest >> 8 & has_tenth) << 63
        after[long] += 1 + has_tenth.view(np.int64)
    return word.view(np.int64), after
