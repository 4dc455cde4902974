"""Packs a comparison's rows for its page, by column, so that every build can have them all."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from benchmark_assets.report.links import series_id
from benchmark_assets.verdicts.wording import for_display, series_name
from resources.model.records import Judgement, Verdict

Columns = dict[str, list[Any]]
Key = tuple[str, str, str]
"""These are a series' case, metric, and dimensions as JSON."""

_TEXTS = ("case_name", "metric", "dimensions", "verdict", "reason", "unit")
_LEVELS = ("stable", "nightly")
_CHANGES = ("change", "low", "high", "threshold", "accepted")
STORED = (*_TEXTS, *_LEVELS, *_CHANGES, "rounds", "confidence")
"""`columns_of` needs these columns of the verdicts."""
_MOST_PLAIN_BYTES = 20_000


def columns_of(rows: pa.Table) -> Columns:
    """Return the rows as lists, with one digit more of each number than a page shows."""
    columns = {name: _listed(rows[name]) for name in (*_TEXTS, "rounds", "confidence")}
    for name in (*_LEVELS, *_CHANGES):
        values = rows[name].to_numpy()
        with np.errstate(all="ignore"):
            size = np.floor(np.log10(np.abs(values)))
            scale = 10 ** (np.maximum(4 - size, 1) if name in _LEVELS else 4.0)
            # Cut off, as rounding twice could show another last digit than the terminal does.
            short = np.trunc(np.round(values * scale, 6)) / scale
        columns[name] = np.where(np.isfinite(short), short, values).tolist()
    return columns


def _listed(column: pa.ChunkedArray) -> list[Any]:
    """Return what `to_pylist` would, several times sooner where values repeat."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    values = np.array(encoded.dictionary.to_pylist(), object)
    listed: list[Any] = values[encoded.indices.to_numpy()].tolist()
    return listed


def keys_of(columns: Columns) -> list[Key]:
    return list(zip(columns["case_name"], columns["metric"], columns["dimensions"], strict=True))


@lru_cache(maxsize=2)  # Most builds have the same series as the one before.
def names_of(keys: frozenset[Key]) -> Mapping[Key, tuple[str, str]]:
    """Return each series' id, and the name that tells it from the others."""
    ordered = list(keys)
    whole = [
        Judgement.model_construct(verdict=Verdict.UNCHANGED, dimensions=json.loads(dimensions))  # type: ignore[call-arg]
        for _, _, dimensions in ordered
    ]
    return {
        key: (
            series_id(*key[:2], row.dimensions),
            f"{key[0]} · {series_name(key[1], short.dimensions)}",
        )
        for key, row, short in zip(ordered, whole, for_display(whole), strict=True)
    }


def packed(columns: Columns, more: Mapping[str, Sequence[Any]]) -> object:
    """Return the columns for `static/rows.js`. Many rows become gzip in base 64."""
    keys = keys_of(columns)
    names = names_of(frozenset(keys))
    ids, labels = zip(*map(names.__getitem__, keys), strict=True)
    shown = {name: columns[name] for name in STORED[3:]} | {"id": ids, "name": labels, **more}
    text = to_json(shown, inf_nan_mode="null")
    if len(text) <= _MOST_PLAIN_BYTES:
        return shown
    return base64.b64encode(gzip.compress(text, compresslevel=4, mtime=0)).decode()
