"""Checks that values are plausible, so that a faulty measurement gets no good verdict."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from statistics import median_low

from benchmark_assets.verdicts.decision import Decision
from benchmark_assets.verdicts.metric_kinds import SECONDS, is_time
from benchmark_assets.verdicts.series_values import COARSEST_ROUNDING, Series
from resources.model.records import Channel, Verdict

_NO_TIME_S = 1e-12
_TOO_BRIEF_S = 1e-7
_UNIT_STEPS = (1e3, 1e6, 1e9)
_SUSPECT_SPEED_UP, _IMPOSSIBLE_SPEED_UP = 10, 100
_FEWER_STEPS, _FAR_FEWER_STEPS = 0.8, 0.25

Doubt = tuple[Verdict, str]
"""A doubt holds the best verdict that the series can still have, and the reason."""


def checked(series: Series, decision: Decision) -> Decision:
    """Return the decision with any doubts. A doubt can make a verdict worse, but never better."""
    # A curve's own rule sees to its steps and digits, and no jump of a curve is good news.
    checks = (_mixed_units,) if series.curves else (_mixed_units, _jump, _few_steps, _coarse)
    doubts = (check(series, decision) for check in checks)
    for at_best, why in list(chain(_zero_time(series), *doubts)):
        if at_best.rank < decision.verdict.rank:
            decision = replace(decision, verdict=at_best, reason="", more_rounds=None)
            decision = replace(decision, wants_rounds=False)
        decision = decision.remarked(why)
    return decision


def _is_time(series: Series) -> bool:
    return series.better == "lower" and is_time(series.metric, series.unit)


def _zero_time(series: Series) -> Iterator[Doubt]:
    if not _is_time(series):
        return
    unit_s = SECONDS.get(series.unit.lower(), 1)
    least = {c: min(series.found(c), default=math.inf) * unit_s for c in series.values}
    if timeless := [channel for channel, seconds in least.items() if seconds < _NO_TIME_S]:
        why = f"a time of zero or less on {' and '.join(timeless)}: check the workload's timer"
        yield Verdict.UNMEASURED, why
    elif not series.is_sampled and unit_s >= SECONDS["ms"] and max(least.values()) < _TOO_BRIEF_S:
        yield Verdict.UNCHANGED, "under 100 ns: check that the timer waits for the work"


def _coarse(series: Series, decision: Decision) -> Iterator[Doubt]:
    finest = min(series.resolution, default=0)
    if decision.verdict is Verdict.UNCHANGED and finest > max(COARSEST_ROUNDING, series.threshold):
        why = f"if it is rounded as it is printed, a change of up to {finest:.0%} can't show"
        yield Verdict.UNCHANGED, why


def _mixed_units(series: Series, decision: Decision) -> Iterator[Doubt]:
    if len(units := sorted(series.units - {""})) > 1:
        yield Verdict.UNMEASURED, f"its trials give the units {' and '.join(units)}: set its `unit`"


def _jump(series: Series, decision: Decision) -> Iterator[Doubt]:
    factor = _worse_factor(series, decision)
    size = max(factor, 1 / factor)
    # The bounds take in 1,024 and its powers, and a real change on top of the unit's.
    if any(step / 1.5 < size < step * 1.5 for step in _UNIT_STEPS):
        yield Verdict.UNMEASURED, f"a factor of {size:,.0f} suggests that its unit has changed"
    elif factor < 1 / _SUSPECT_SPEED_UP and (_is_time(series) or series.better == "higher"):
        why = f"{size:,.0f} times better is too large to believe: check that the work is still done"
        yield (Verdict.UNMEASURED if size >= _IMPOSSIBLE_SPEED_UP else Verdict.INCONCLUSIVE), why


def _worse_factor(series: Series, decision: Decision) -> float:
    """Return how many times worse the candidate channel is; 1 if that is not known."""
    old = decision.baseline or decision.stable
    new = decision.stable if decision.nightly is None else decision.nightly
    if not (old and new and 0 < new / old < math.inf):
        return 1
    return new / old if series.better == "lower" else old / new


def _few_steps(series: Series, decision: Decision) -> Iterator[Doubt]:
    steps = {
        channel: counts
        for channel, counts in series.steps.items()
        if counts and not series.is_sampled
    }
    usual = series.past.usual_steps()
    for channel, counts in steps.items():
        other: Channel = "stable" if channel == "nightly" else "nightly"
        fewest, full = min(counts), median_low(steps[other]) if other in steps else usual
        # A benchmark that runs for a fixed time does fewer steps when it is slower.
        factor = _worse_factor(series, decision) ** (1 if channel == series.candidate else -1)
        if full and fewest * max(factor, 1) < _FEWER_STEPS * full:
            where = f"{other} did" if other in steps else "earlier builds did"
            why = f"{channel} did {fewest:,} steps where {where} {full:,}"
            if fewest * max(factor, 1) < _FAR_FEWER_STEPS * full:
                yield Verdict.UNMEASURED, why
            else:
                is_faster = decision.verdict is Verdict.IMPROVED
                yield (Verdict.INCONCLUSIVE if is_faster else Verdict.UNCHANGED), why
    if usual and len(steps) == 2 and max(map(max, steps.values())) < _FAR_FEWER_STEPS * usual:
        yield Verdict.UNCHANGED, f"both did far fewer steps than the {usual:,} of earlier builds"
