"""Says what changed below a row: its kernels, its shapes or how often it runs."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from benchmark_assets.profiles.names import RECOMPUTED
from benchmark_assets.profiles.rows import Row, op_of
from benchmark_assets.profiles.table import Table
from benchmark_assets.profiles.timeline import Floats, Label

_MAX_CHARS = 60
_MORE_CALLS = 1.2


def contents(row: Row, labels: Sequence[Label], table: Table) -> str:
    """Return a clause that names the op or kernel that takes most of a row's time."""
    ops = _totals(row, labels, table.mean_ms, op_of)
    parts = ops if len(ops) > 1 else _totals(row, labels, table.mean_ms, lambda x: x.kernel)
    if not parts or (largest := _largest(parts)) in row.name:
        return ""
    return f"{parts[largest] / table.total_ms(row.columns):.0%} of it in {_short(largest)}"


def difference(row: Row, labels: Sequence[Label], before: Table, after: Table) -> str:
    """Return a clause, to follow the row's name, for the change that best explains its time."""
    old_ms, new_ms = before.total_ms(row.columns), after.total_ms(row.columns)
    if not old_ms or not new_ms:
        return "which is new" if new_ms else "which is gone"
    if not labels[row.columns[0]].activity.is_on_device:
        return ""
    # A change explains the row only if it involves at least this much time.
    enough_ms = abs(new_ms - old_ms) / 2

    def exchange(key: Callable[[Label], str]) -> tuple[str, str]:
        """Return the main value that is gone and the main one that is new, where they matter."""
        old, new = (_totals(row, labels, side.mean_ms, key) for side in (before, after))
        gone = {name: ms for name, ms in old.items() if name not in new}
        come = {name: ms for name, ms in new.items() if name not in old}
        if not old or sum((come if new_ms > old_ms else gone).values()) < enough_ms:
            return "", ""
        matters = sum(gone.values()) >= 0.1 * min(old_ms, sum(come.values()))
        return _short(_largest(gone)) * matters, _short(_largest(come))

    if exchange(lambda label: str(label.op.endswith(RECOMPUTED)))[1] == "True":
        return "which is now recomputed in the backward pass"
    if all(types := exchange(_element_type)):
        return "whose type changed from {} to {}".format(*types)
    if types[1]:
        return f"which now computes in {types[1]}"
    if all(kernels := exchange(lambda label: label.kernel)):
        return "whose kernel changed from {} to {}".format(*kernels)
    if all(shapes := exchange(lambda label: label.shape)):
        return "whose shape changed from {} to {}".format(*shapes)
    if kernels[1]:
        return f"which now also runs {kernels[1]}"
    old_calls, new_calls = (float(side.calls[row.columns].sum()) for side in (before, after))
    fewer, more = sorted([old_calls, new_calls])
    if more > _MORE_CALLS * fewer and (new_calls > old_calls) == (new_ms > old_ms):
        return f"whose kernels a step went from {round(old_calls, 1):g} to {round(new_calls, 1):g}"
    sign = 1 if new_ms > old_ms else -1
    added = _totals(row, labels, sign * (after.mean_ms - before.mean_ms), op_of)
    if added and (op := _largest(added)) not in row.name and added[op] >= enough_ms:
        return f"mostly in {_short(op)}"
    return ""


def _element_type(label: Label) -> str:
    return label.shape.partition("[")[0]


def _totals(
    row: Row, labels: Sequence[Label], values: Floats, key: Callable[[Label], str]
) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for column in row.columns:
        if values[column] and (name := key(labels[column])):
            totals[name] += float(values[column])
    return totals


def _largest(totals: dict[str, float]) -> str:
    return max(totals, key=totals.__getitem__, default="")


def _short(name: str) -> str:
    return name if len(name) <= _MAX_CHARS else f"{name[: _MAX_CHARS - 3]}..."
