"""Divides the compilation in JAX's traces into stages, as most of it comes before any step."""

import math
import re
from collections.abc import Mapping, Sequence
from statistics import fmean, variance
from typing import TYPE_CHECKING

import numpy as np

from benchmark_assets.profiles.result import REMAINDER, Cause, ProfileComparison

if TYPE_CHECKING:
    from benchmark_assets.profiles.xspace_plane import Line

Stages = Mapping[str, float]
"""This has the milliseconds of each stage that a trace shows, with the stages inside it."""

_FALSE_ALARM_RATE = 0.05
_LEAST_SHARE = 0.05
# Each of XLA's stages holds the next. The name is for the time that the next one leaves.
_NESTED = {
    "XLA's HLO passes": "backend_compile",
    "XLA's kernel emitters": r"Compiler::RunBackend$",
    "LLVM's code generation": "^Codegen$",
}
_BEFORE_XLA = {"tracing": "trace_to_jaxpr", "lowering": "lower_sharding_computation"}


def stages_of(lines: Sequence["Line"], event_names: Mapping[int, str]) -> Stages:
    """Return the time in each stage, whichever of the host's threads ran it."""
    stages = {}
    for stage, pattern in (_BEFORE_XLA | _NESTED).items():
        search = re.compile(pattern).search
        if keys := [key for key, name in event_names.items() if search(name.partition("#")[0])]:
            found = [line[np.isin(line.metadata_id, keys)] for line in lines]
            if spans := sorted(s for line in found for s in zip(line.start, line.end, strict=True)):
                stages[stage] = _covered(spans) / 1000
    return stages


def compare_stages(before: Sequence[Stages], after: Sequence[Stages]) -> ProfileComparison | None:
    """Compare the stages that every repeat shows, or return None if they show no compilation."""
    # Releases differ in the stages that they mark, and one that is not marked still took time.
    shared = [s for s in (*_BEFORE_XLA, *_NESTED) if all(s in one for one in (*before, *after))]
    if not shared:
        return None
    old, new = ([_own_times(one, shared) for one in side] for side in (before, after))
    before_ms, after_ms = (fmean(sum(one.values()) for one in side) for side in (old, new))
    causes = []
    for stage in old[0]:
        olds, news = ([one[stage] for one in side] for side in (old, new))
        is_large = abs(fmean(news) - fmean(olds)) > _LEAST_SHARE * before_ms
        clear = is_large and _differ(olds, news, len(shared))
        times = {"before_ms": fmean(olds), "after_ms": fmean(news)}
        causes.append(Cause(name=stage, kind="compile", clear=clear, **times))
    causes.sort(key=lambda cause: -cause.added_ms)
    causes.append(Cause(name=REMAINDER, kind="other", before_ms=0, after_ms=0, clear=False))
    return ProfileComparison(
        comparable=True, before_ms=before_ms, after_ms=after_ms, causes=tuple(causes)
    )


def _covered(spans: Sequence[tuple[float, float]]) -> float:
    total, until = 0.0, -math.inf
    for start, end in spans:
        total += max(0.0, end - max(start, until))
        until = max(until, end)
    return float(total)


def _own_times(stages: Stages, shared: Sequence[str]) -> dict[str, float]:
    own = {stage: stages[stage] for stage in shared if stage in _BEFORE_XLA}
    nested = [stage for stage in shared if stage in _NESTED]
    if len(nested) < len(_NESTED):
        return own | ({"XLA": stages[nested[0]]} if nested else {})
    inner = [*(stages[stage] for stage in nested[1:]), 0.0]
    return own | {s: max(0.0, stages[s] - ms) for s, ms in zip(nested, inner, strict=True)}


def _differ(old: Sequence[float], new: Sequence[float], tests: int) -> bool:
    """Apply Student's test to logarithms, as a busy machine slows a stage by a share of it."""
    from scipy.special import stdtrit  # It is slow to load, and reading a trace needs none of it.

    if min(len(old), len(new)) < 2:
        return False
    sides = [[math.log1p(ms) for ms in side] for side in (old, new)]
    error = math.sqrt(sum(variance(side) / len(side) for side in sides))
    critical = stdtrit(len(old) + len(new) - 2, 1 - _FALSE_ALARM_RATE / 2 / tests)
    return bool(abs(fmean(sides[1]) - fmean(sides[0])) > critical * error)
