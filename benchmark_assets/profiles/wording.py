"""Puts a comparison of profiles into words."""

from collections.abc import Collection

from benchmark_assets.profiles.result import Cause, ProfileComparison

_LEAST_SHARE = 0.1
"""A clear cause that is this much smaller than an unclear one would pass for an explanation."""
_PLACES = {
    "op": "in {}",
    "communication": "exposed communication in {}",
    "copy": "copying in {}",
    "compile": "compilation in {}",
    "input": "waiting for input in {}",
    "sync": "idle time at the sync in {}",
    "idle": "idle time ({})",
    "other": "in {}",
}


def milliseconds(value: float, signed: bool = False) -> str:
    """Return a number of milliseconds without its unit, to the precision that its size merits."""
    size = round(abs(value), 3)
    decimals = 1 if size >= 1 or size == 0 else 2 if size >= 0.1 else 3
    return f"{value:{'+' * signed}z,.{decimals}f}"


def _is_of_compilation(metric: str) -> bool:
    return "compil" in metric.lower()


def concerned(
    comparison: ProfileComparison, metrics: Collection[str]
) -> dict[str, ProfileComparison]:
    """Return, by their names, the parts of a comparison that these regressed metrics are about."""
    of_compilation = [*filter(_is_of_compilation, metrics)]
    parts = (
        {"compilation": comparison.compilation} if of_compilation and comparison.compilation else {}
    )
    return parts if parts and len(of_compilation) == len(metrics) else {"step": comparison} | parts


def causes_of(comparison: ProfileComparison, metrics: Collection[str]) -> str:
    """Word the top causes of regressed metrics. The totals show if a metric is no part of them."""
    if not comparison.comparable:
        return top_cause(comparison)
    if metrics and not comparison.compilation and all(map(_is_of_compilation, metrics)):
        return "the traces do not hold the compilation. Start the profiler before it"
    return "; ".join(
        f"{top_cause(part)} (a profiled {name} went from {milliseconds(part.before_ms)} to "
        f"{milliseconds(part.after_ms)} ms)"
        for name, part in concerned(comparison, metrics).items()
    )


def top_cause(comparison: ProfileComparison) -> str:
    """Return one clause that names the largest clear cause, or says why there is none."""
    if not comparison.comparable:
        reason = comparison.notes[0].removesuffix(".") if comparison.notes else ""
        why = f": {reason[0].lower()}{reason[1:]}" if reason else ""
        return f"the profiles are not comparable{why}"
    total = comparison.added_ms
    sign = 1 if total >= 0 else -1
    clear = [cause for cause in comparison.causes if cause.clear]
    if not clear:
        return "no difference between the profiles is past the noise"
    largest = max(comparison.causes, key=lambda cause: sign * cause.added_ms)
    clear = [one for one in clear if abs(one.added_ms) >= _LEAST_SHARE * abs(largest.added_ms)]
    if not clear:
        return (
            f"the largest difference, {milliseconds(largest.added_ms, signed=True)} ms in "
            f"{largest.name}, is not past the noise"
        )
    cause = max(clear, key=lambda cause: (sign * cause.added_ms > 0, abs(cause.added_ms)))
    rank = f"{comparison.slow_rank} is slow: " if comparison.slow_rank else ""
    detail = f", {cause.detail}" if cause.detail else ""
    return f"{rank}{_amount(cause, total)} is {_PLACES[cause.kind].format(cause.name)}{detail}"


def _amount(cause: Cause, total_ms: float) -> str:
    part, whole = milliseconds(abs(cause.added_ms)), milliseconds(abs(total_ms))
    if cause.added_ms * total_ms > 0 and abs(cause.added_ms) <= abs(total_ms):
        return f"{part} ms of the {whole} ms{' saved' * (total_ms < 0)}"
    change = "more" if cause.added_ms > 0 else "less"
    return f"{part} ms {change}, against {milliseconds(total_ms, signed=True)} ms in all,"
