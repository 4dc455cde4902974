"""Decides the verdict on a series that must stay the same, from its trials' curves."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from benchmark_assets.verdicts.curve_values import TOO_FEW_BUILDS, TOO_NOISY, Curve
from benchmark_assets.verdicts.curves import (
    CLOSE,
    CurveComparison,
    Stretches,
    compare_curves,
    step_numbers,
)
from benchmark_assets.verdicts.decision import Decision
from benchmark_assets.verdicts.past import FEWEST_NIGHTS
from benchmark_assets.verdicts.rule import Design
from benchmark_assets.verdicts.series_values import Series
from benchmark_assets.verdicts.wording import percent, quantity
from resources.model.records import Verdict

_FEWEST_SHARED = 0.8
"""Where trials differ in length, at least this share of stable's shortest must be compared."""
_ROUNDS_ALONE = 3
"""A single channel's doubtful curve gets this many rounds. Only more builds narrow its band."""
_FROM_ZERO = 1e50
"""A gap of this many times stable's size is one from zero, which is no share of it."""


def judge_curve(series: Series, design: Design) -> Decision:
    """Return the decision on a series that every trial reported. It is never `improved`."""
    for channel in sorted(series.curves, reverse=True):
        if not all(np.isfinite(curve.values).all() for curve in series.curves[channel]):
            is_new = channel == "nightly" and "stable" in series.curves
            verdict = Verdict.BROKEN if is_new else Verdict.UNMEASURED
            return Decision(verdict, f"a step of {channel} is NaN or infinite")
    if len(series.curves) == 1:
        return _judge_alone(series)
    stable, nightly = series.curves["stable"], series.curves["nightly"]
    decision = _against(stable, nightly, series.threshold, "stable's")
    if decision.verdict is not Verdict.UNCHANGED and (accepted := series.past.accepted_curves):
        # Nightly may follow either curve, so the better verdict counts.
        other = _against(accepted, nightly, series.threshold, "the accepted")
        if other.verdict.rank >= decision.verdict.rank:
            decision = replace(other, accepted=series.past.accepted_gap())
    if decision.verdict is Verdict.REGRESSED:
        return _confirmed(decision, len(stable), len(nightly), design)
    if design.max_rounds == 1 and _is_repeat(decision, series):
        reason = f"{decision.reason.partition(';')[0]}, as in the previous build"
        return replace(decision, verdict=Verdict.REGRESSED, reason=reason)
    return decision


def _judge_alone(series: Series) -> Decision:
    """Hold a single channel's curve against one trial of each of its recent builds."""
    past, own = series.past, series.curves[series.candidate]
    earlier = [*past.accepted_curves, *past.recent_curves]
    # A bad build never becomes a reference, so waiting for more of them would never end.
    fewest = 1 if past.accepted_curves or past.has_regressed else FEWEST_NIGHTS
    if len(earlier) < fewest:
        return Decision(Verdict.INCONCLUSIVE, f"{TOO_FEW_BUILDS} {FEWEST_NIGHTS} earlier builds")
    # Tonight's trials share tonight's luck, so together they count as one.
    decision = _against(earlier, [_mean_curve(own)], series.threshold, "the earlier builds'")
    wants_rounds = decision.verdict is not Verdict.UNCHANGED and len(own) < _ROUNDS_ALONE
    return replace(decision, wants_rounds=wants_rounds)


def _mean_curve(curves: Sequence[Curve]) -> Curve:
    shared = compare_curves(curves, curves, threshold=1)
    if shared is None:
        return Curve([])
    means = shared.scales[0].stable.tolist()
    return curves[0]._replace(values=means, numbers=shared.steps.tolist())


def _against(
    reference: Sequence[Curve], nightly: Sequence[Curve], threshold: float, whose: str
) -> Decision:
    curves = compare_curves(reference, nightly, threshold)
    if curves is None:
        return Decision(Verdict.UNMEASURED, f"its curve has no step in common with {whose} curve")
    decision = _decide(curves, whose)
    numbers = step_numbers([*reference, *nightly])
    old, new = numbers[: len(reference)], numbers[len(reference) :]
    if all(len(own) == len(curves.steps) for own in numbers):
        return decision
    lacking = np.setdiff1d(reduce(np.intersect1d, old), reduce(np.union1d, new))
    remark = f"only the {len(curves.steps):,} steps that all trials logged are compared"
    if lacking.size:
        remark = f"it lacks {lacking.size:,} of {whose} steps, from step {lacking[0]:,.12g} on"
    is_partial = lacking.size or len(curves.steps) < _FEWEST_SHARED * min(map(len, old))
    if is_partial and (decision.verdict is Verdict.UNCHANGED or decision.reason == TOO_NOISY):
        wants_rounds = len(nightly) < _ROUNDS_ALONE
        return replace(
            decision, verdict=Verdict.INCONCLUSIVE, reason=remark, wants_rounds=wants_rounds
        )
    return decision.remarked(remark)


def _decide(curves: CurveComparison, whose: str) -> Decision:
    scale = curves.deciding
    is_single = len(curves.steps) == 1
    past_limit = scale.outside if scale.outside.size else scale.doubtful
    if curves.is_repeated or not past_limit.size:
        return _with_figures(_without_gap(curves), curves, int(np.abs(scale.gap).argmax()))
    first, furthest = past_limit[0], int(past_limit[np.abs(scale.gap[past_limit]).argmax()])
    where = "" if is_single else f" {_place(scale, first)}"
    if scale.outside.size and curves.freedom:
        how_far = _how_far(scale, furthest)
        if len(past_limit) > 1:
            how_far = f"furthest {_place(scale, furthest)}, with {how_far}"
        decision = Decision(Verdict.REGRESSED, f"leaves {whose} band{where}; {how_far}")
    else:
        why = "the trials vary too much to be sure yet"
        if not curves.freedom:
            why = "one round can't tell a change from noise"
        reason = f"differs from {whose} {'value' if is_single else 'curve'}{where}; {why}"
        decision = Decision(Verdict.INCONCLUSIVE, reason, wants_rounds=True)
    first_step = None if is_single else math.floor(scale.first_steps[first])
    return _with_figures(replace(decision, first_step=first_step), curves, furthest)


def _without_gap(curves: CurveComparison) -> Decision:
    """Decide on curves that show no gap, which is `unchanged` only if one would have shown."""
    scale, decision = curves.deciding, Decision(Verdict.UNCHANGED)
    if curves.last_digit > curves.threshold * curves.usual_size:
        decision = decision.remarked("its last digit is over the threshold: print more digits")
    if curves.is_repeated:
        return decision
    if not curves.freedom:
        return replace(decision, wants_rounds=True)
    if not scale.is_within_threshold:
        return Decision(Verdict.INCONCLUSIVE, TOO_NOISY, wants_rounds=True)
    if scale.width > 1:
        return decision.remarked(f"as means of {scale.width:,} steps, since single steps vary more")
    return decision


def _with_figures(decision: Decision, curves: CurveComparison, place: int) -> Decision:
    """Return the decision with the gap in one stretch as its change."""
    scale = curves.deciding
    gap, margin = float(scale.gap[place]), float(scale.margin[place])
    decision = replace(decision, gaps=scale.new[:, place].tolist())
    if abs(gap) > _FROM_ZERO:
        return decision
    if not curves.freedom:
        return replace(decision, change=gap)
    return replace(decision, change=gap, low=gap - margin, high=gap + margin)


def _place(scale: Stretches, place: int | np.intp) -> str:
    first, last = scale.first_steps[place], scale.last_steps[place]
    return f"at step {first:.12g}" if first == last else f"from step {first:.12g} to {last:.12g}"


def _how_far(scale: Stretches, place: int) -> str:
    new, old = (quantity(float(line[place]), "") for line in (scale.nightly, scale.stable))
    gap = float(scale.gap[place])
    return f"{new} against {old}" + (f" ({percent(gap)})" if abs(gap) < _FROM_ZERO else "")


def _confirmed(decision: Decision, of_stable: int, of_nightly: int, design: Design) -> Decision:
    """Ask for more rounds while each channel may only have drawn one of two usual curves.

    That happens where a compiler's autotuner picks one of two kernels in each process.
    """
    by_chance = 2 * 0.5 ** (of_stable + of_nightly)
    if by_chance <= design.alarms / 2:
        return decision
    remark = "too few rounds to rule out that both builds flip between two curves"
    return replace(decision.remarked(remark), wants_rounds=True)


def _is_repeat(decision: Decision, series: Series) -> bool:
    """Say whether this build and the last differ, after builds whose trials were all but equal."""
    nights = list(series.past.nights) if series.past.is_next else []
    if not nights or not all(
        one.verdict != Verdict.UNCHANGED and abs(one.change or 0) > series.threshold
        for one in (decision, nights[-1])
    ):
        return False
    if nights[-1].verdict == Verdict.REGRESSED:
        return True
    calm = [night.change for night in nights[-1 - FEWEST_NIGHTS : -1]]
    close = CLOSE * series.threshold
    return len(calm) == FEWEST_NIGHTS and all(c is not None and abs(c) <= close for c in calm)
