"""Judges a case's series from their values in each whole round, and from their past."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from benchmark_assets.verdicts.decision import Decision
from benchmark_assets.verdicts.noise import Noise
from benchmark_assets.verdicts.past import FEWEST_NIGHTS
from benchmark_assets.verdicts.plausibility import checked
from benchmark_assets.verdicts.rule import Design
from benchmark_assets.verdicts.scale import Scale
from benchmark_assets.verdicts.sequential import Evidence, shift_from_level, weigh
from benchmark_assets.verdicts.series_values import Series
from resources.model.records import Verdict
from resources.text import counted

_ONE_LOOK = Design(max_rounds=1)
_NOT_IN_EVERY_TRIAL = (
    "not every trial reports this series. If a dimension differs from run to run, "
    "list the ones that identify a series in `read.dimensions`"
)


def judge_series(
    series: Sequence[Series], paired: bool, stable_id: str, design: Design
) -> list[Decision]:
    """Return a decision for each series. `stable_id` is tonight's, and tells why stable moved."""
    shared = design._replace(series=len(series))
    findings = [evidence_of(one, paired, shared) for one in series]
    weighed = iter(weigh([found for found in findings if isinstance(found, Evidence)], design))
    shifts = [_stable_shift(one, shared) for one in series]
    is_any_followed = any(one.past.is_followed and one.curves for one in series) or any(
        isinstance(found, Evidence) and found.is_followed for found in findings
    )
    decisions = []
    for one, found, shift in zip(series, findings, shifts, strict=True):
        level = found.level if isinstance(found, Evidence) else None
        decision = replace(
            one.describe(next(weighed) if isinstance(found, Evidence) else found),
            paired=paired,
            baseline=level.value if level else None,
        )
        weighed_as, decision = decision.verdict, checked(one, decision)
        if shift is not None:
            is_same = one.past.nights[-1].stable_id == stable_id
            cause = "the hardware changed" if is_same else "stable changed"
            decision = replace(decision, stable_change=shift, stable_cause=cause)
        if is_any_followed and not one.past.is_followed:
            decision = replace(decision, wants_rounds=False)
        remarks = _remarks(decision, is_doubted=decision.verdict is not weighed_as)
        decisions.append(decision.remarked(*remarks))
    return decisions


def evidence_of(series: Series, paired: bool, design: Design = _ONE_LOOK) -> Evidence | Decision:
    """Return what to weigh, or else the decision on a curve or on what can't be weighed."""
    stable, nightly, rounds = series.found("stable"), series.found("nightly"), series.rounds
    better, threshold, past = series.better, series.threshold, series.past
    if not (series.curves or all(map(math.isfinite, stable + nightly))):
        return Decision(Verdict.UNMEASURED, "a stored value is not finite")
    if len(series.values) == 1:
        return _evidence_alone(series, design)
    of_stable, of_nightly = len(series.values["stable"]), len(series.values["nightly"])
    if not stable and len(nightly) == of_nightly:
        return Decision(Verdict.INCONCLUSIVE, "new in nightly, so there is nothing to compare with")
    if len(stable) < of_stable:
        return Decision(Verdict.UNMEASURED, _NOT_IN_EVERY_TRIAL)
    if len(nightly) < of_nightly:
        reason = f"missing from {of_nightly - len(nightly)} of nightly's {of_nightly} trials"
        return Decision(Verdict.BROKEN, reason)
    if series.curves:
        return _judge_curve(series, design)
    if min(stable) > 0 and max(nightly) <= 0 and better == "higher":
        return Decision(Verdict.BROKEN, "fell to zero or below")
    evidence = Evidence(stable, nightly, better, threshold)
    scale = evidence.scale
    usual = past.stable_level() if rounds == 1 and past.is_next and not scale.unit else None
    return replace(
        evidence,
        # A count of errors that is zero on both sides needs no second round.
        noise=past.noise(scale) or (None if any(stable + nightly) else Noise(0, 1)),
        paired=paired,
        accepted=past.accepted_change(better, threshold),
        is_confirmed=past.was_suspect(better, threshold),
        stable_is_slow=bool(usual and usual.is_passed_by(stable[0], better, threshold)),
        slow_trials=past.slow_trials(scale),
        resolution=series.rounding,
        is_followed=past.is_followed,
    )


def _evidence_alone(series: Series, design: Design) -> Evidence | Decision:
    (channel,) = series.values
    values, better, threshold = series.found(channel), series.better, series.threshold
    past = series.past
    if len(values) < series.rounds:
        return Decision(Verdict.UNMEASURED, _NOT_IN_EVERY_TRIAL)
    if series.curves:
        return _judge_curve(series, design)
    recent = past.baseline(channel, better, threshold)
    scale = Scale.of(better, median(recent or values), values)
    level = past.level(channel, recent, scale)
    if level is None:
        reason = f"passes; with one channel, judging it takes {FEWEST_NIGHTS} earlier builds"
        return Decision(Verdict.INCONCLUSIVE, reason)
    if max(values) <= 0 < level.value and better == "higher":
        return Decision(Verdict.FAILING, "fell to zero or below")
    return Evidence(
        (),
        values,
        better,
        threshold,
        level=level,
        is_confirmed=past.was_suspect(better, threshold),
        slow_trials=past.slow_trials(scale),
        resolution=series.rounding,
    )


def _judge_curve(series: Series, design: Design) -> Decision:
    from benchmark_assets.verdicts.curve_rule import judge_curve  # NumPy is slow to load.

    return judge_curve(series, design)


def _stable_shift(series: Series, design: Design) -> float | None:
    """Return how far stable is from its recent level, if that is clearly past the threshold."""
    values, past = series.found("stable"), series.past
    is_positive = values and all(0 < value < math.inf for value in values)
    if len(series.values) == 2 and past.is_next and is_positive and (level := past.stable_level()):
        alone = Evidence((), values, series.better, series.threshold, level=level)
        return shift_from_level(alone, design)
    return None


def _remarks(decision: Decision, is_doubted: bool) -> list[str]:
    remarks = []
    is_open = (
        decision.verdict is Verdict.INCONCLUSIVE and decision.low is not None and not is_doubted
    )
    if decision.more_rounds:
        remarks.append(f"about {counted(decision.more_rounds, 'more round')} would settle it")
    elif is_open and not (decision.slow_rounds or decision.gaps):
        remarks.append("more rounds are unlikely to settle it")
    if decision.baseline:
        remarks.append(
            f"against {decision.baseline:.4g} {decision.unit}".strip() + " in recent builds"
        )
    if decision.accepted is not None:
        remarks.append(f"judged from the accepted {decision.accepted:+.1%}")
    if decision.stable_change is not None:
        remarks.append(f"stable moved by {decision.stable_change:+.1%}: {decision.stable_cause}")
    if decision.stragglers:
        remarks.append(f"a straggler spoilt round {' and '.join(map(str, decision.stragglers))}")
    if not decision.paired:
        remarks.append("unpaired: trials were over `max_gap` apart")
    return remarks
