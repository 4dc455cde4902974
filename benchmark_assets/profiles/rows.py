"""Groups labels into the rows that a person reads: one for each scope, with its layers folded."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from benchmark_assets.profiles.names import BACKWARD, RECOMPUTED
from benchmark_assets.profiles.noise import Noise
from benchmark_assets.profiles.result import Kind
from benchmark_assets.profiles.table import Table
from benchmark_assets.profiles.timeline import KINDS, Label

_INDEX = re.compile(r"(\d+)(?=$|[/._\]])")
_ALONE = 4
"""A layer moved alone if it moved this many times as much as any other."""
_MOST_OF_IT = 0.75


class Row(NamedTuple):
    name: str
    kind: Kind
    columns: list[int]


def by_scope(labels: Sequence[Label]) -> list[list[int]]:
    """Return the columns of each scope before folding. An op without a scope stands alone."""
    return _grouped(range(len(labels)), lambda c: _key(labels[c], labels[c].scope))


def folded_rows(labels: Sequence[Label]) -> list[Row]:
    groups = _grouped(range(len(labels)), lambda c: _key(labels[c], _parts(labels[c].scope)[::2]))
    return [_row(labels, columns) for columns in groups]


def opened(row: Row, labels: Sequence[Label]) -> list[Row]:
    """Return a row for each op of a scope, unless the scope is a repeated layer."""
    if "*" in row.name:
        return [row]
    return [_row(labels, op) for op in _grouped(row.columns, lambda c: op_of(labels[c]))]


def narrowed(row: Row, labels: Sequence[Label], old: Table, new: Table, noise: Noise) -> list[Row]:
    """Split off the one layer or op that holds a row's difference, if there is one."""

    def size(columns: list[int]) -> float:
        return abs(new.total_ms(columns) - old.total_ms(columns))

    columns = row.columns
    for place in range(1, len(_parts(labels[columns[0]].scope)), 2):
        indexes = {column: _parts(labels[column].scope)[place] for column in columns}
        if len(layers := _grouped(columns, indexes.__getitem__)) > 1:
            columns = _moved_alone(layers, old, new, noise) or columns
    op = max(_grouped(columns, lambda column: op_of(labels[column])), key=size)
    # An op that took another's place gains more than its scope does, and is not the whole story.
    is_most = _MOST_OF_IT * size(columns) <= size(op) <= size(columns) / _MOST_OF_IT
    # A CPU's ops overlap differently in each process, which moves time among a scope's ops.
    if is_most and noise.is_clear(op) and (not noise.is_cpu or noise.is_clear(columns)):
        columns = op
    if len(columns) == len(row.columns):
        return [row]
    rest = sorted(set(row.columns) - set(columns))
    return [_row(labels, columns), Row(f"{row.name} (the rest)", row.kind, rest)]


def _moved_alone(layers: list[list[int]], old: Table, new: Table, noise: Noise) -> list[int] | None:
    """Return the layer that moved unlike the others, if there is one."""
    means = np.abs([new.total_ms(layer) - old.total_ms(layer) for layer in layers])
    second, first = np.argsort(means)[-2:]
    if means[first] >= _ALONE * means[second] and noise.is_clear(layers[first]):
        return layers[int(first)]
    changed = [layer for layer in layers if noise.has_new_work(layer)]
    # One layer alone does other work, and the others have not moved beyond the noise.
    if len(changed) == 1 and not noise.is_clear(
        [column for layer in layers if layer is not changed[0] for column in layer]
    ):
        return changed[0]
    # On a busy machine all layers move, so look for one that grew beyond the common change.
    before, after = (np.array(list(map(side.undisturbed_ms, layers))) for side in (old, new))
    if len(layers) < 3 or not before.all():
        return None
    excess = after - before * np.median(after / before)
    second, first = np.argsort(np.abs(excess))[-2:]
    grown = after[first] - before[first]
    is_alone = (
        grown > 0
        and excess[first] >= max(_ALONE * abs(excess[second]), grown / 2)
        and not noise.is_slight(layers[first], min(grown, excess[first]))
    )
    return layers[int(first)] if is_alone else None


def op_of(label: Label) -> str:
    """Return a label's op, whichever pass it ran in."""
    return label.op.removesuffix(BACKWARD).removesuffix(RECOMPUTED)


def _key(label: Label, scope: object) -> object:
    return KINDS[label.activity], scope, "" if label.scope else label.op


@lru_cache(maxsize=2**14)
def _parts(scope: str) -> tuple[str, ...]:
    """Split a scope so that its indexes are at the odd places."""
    return tuple(_INDEX.split(scope))


def _grouped(columns: Iterable[int], key: Callable[[int], object]) -> list[list[int]]:
    groups = defaultdict(list)
    for column in columns:
        groups[key(column)].append(column)
    return list(groups.values())


def _row(labels: Sequence[Label], columns: list[int]) -> Row:
    """Name a row for what its labels have in common."""
    members = [labels[column] for column in columns]
    places = zip(*{_parts(label.scope) for label in members}, strict=True)
    scope = "".join(values[0] if len(set(values)) == 1 else "*" for values in places)
    ops = {label.op for label in members}
    ops = ops if len(ops) == 1 else set(map(op_of, members))
    name = "/".join(filter(None, [scope, ops.pop() if len(ops) == 1 else ""]))
    return Row(name or "unnamed", KINDS[members[0].activity], columns)
