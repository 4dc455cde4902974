"""Works out what one build's verdicts say about one series of a finding."""

from enum import Enum, auto
from typing import NamedTuple

from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.findings.timeline import Night, key_of
from benchmark_assets.readers.outcomes import TEST
from resources.model.finding_rows import FindingSeries, Step
from resources.model.records import OUTCOME, Judgement, Verdict

BREAKAGES = (Verdict.BROKEN, Verdict.FAILING)
_LOWEST_LEVEL = 1e-9
"""This floor keeps levels above zero: they are divisors, and an interval can reach past it."""
_CLEAR = (Verdict.REGRESSED, Verdict.UNCHANGED, Verdict.IMPROVED)


class Sign(Enum):
    UNKNOWN = auto()
    BAD = auto()
    CALM = auto()
    """The series is within the threshold, though half of the regression may still be there."""
    FINE = auto()
    ACCEPTED = auto()
    GONE = auto()
    """The series is gone, or can no longer show the problem. That does not count as a fix."""


class Evidence(NamedTuple):
    sign: Sign
    note: str = ""


def series_from(row: Judgement, on_top_of: Step | None = None, worsens: str = "") -> FindingSeries:
    """Return the finding series for a bad verdict. A further step starts from `on_top_of`."""
    step = None
    if row.verdict is Verdict.REGRESSED and (levels := _levels(row)):
        usual = _scale(row) * (1 + (row.accepted or 0))
        good = on_top_of.bad if on_top_of else usual
        low, level, high = levels
        step = Step(good=good, bad=level, worst=high if level > good else low, build=row.build)
    shared = {name: value for name, value in row if name in FindingSeries.model_fields}
    return FindingSeries(**shared, step=step, worsens=worsens)


def weigh(series: FindingSeries, kind: Verdict, night: Night) -> Evidence:
    if not night.verdicts:
        return Evidence(Sign.UNKNOWN)
    if series.case_name not in night.cases:
        return Evidence(Sign.GONE, "its case was removed, or renamed without `renamed_from`")
    row = night.verdicts.get(key_of(series))
    if row is None:
        evidence = _weigh_absence(series, night)
    elif kind in BREAKAGES:
        evidence = _weigh_breakage(row)
    else:
        evidence = _weigh_regression(series, row)
    if evidence.sign is Sign.UNKNOWN or not is_edited(series, night):
        return evidence
    # Levels from before an edit mean nothing after it, so only the verdict counts.
    is_bad = row and row.verdict in (BREAKAGES if kind in BREAKAGES else (kind,))
    if is_bad and not series.worsens:
        return Evidence(Sign.BAD)
    if kind in BREAKAGES and evidence.sign is Sign.FINE:
        return Evidence(Sign.FINE, "its case was edited, so the build may not be the fix")
    return Evidence(Sign.GONE, "its case was edited, and no longer shows it")


def is_edited(series: FindingSeries, night: Night) -> bool:
    row = night.verdicts.get(key_of(series))
    if row and series.step and _levels(row) and _channels(row) != _channels(series):
        return True  # With one channel a level is a value, and with two it is a ratio.
    version = night.cases[series.case_name][0].case_version
    return bool(version and series.case_version and version != series.case_version)


def is_clearly_worse(series: FindingSeries, row: Judgement) -> bool:
    """Say whether the series is worse by another threshold, beyond both measurements' doubt."""
    if row.better == SAME and row.verdict is Verdict.REGRESSED:
        # A curve's widest gap is a rough measure, so it has to double.
        at_least = min(abs(row.low or 0), abs(row.high or 0))
        return series.change is not None and at_least > 2 * abs(series.change)
    step, levels = series.step, _levels(row)
    if not (step and levels) or row.verdict is not Verdict.REGRESSED:
        return False
    at_least = min(_worse_by(step, level, step.bad) for level in levels)
    return at_least > (row.threshold or 0) and _worse_by(step, levels[1], step.worst) > 0


def is_past_threshold(row: Judgement) -> bool:
    """Say whether the estimate is worse by more than the threshold, whatever the verdict."""
    if row.change is None:
        return False
    if row.better == SAME:
        return row.verdict is not Verdict.UNCHANGED and abs(row.change) > (row.threshold or 0)
    accepted = row.accepted or 0
    worse_by = (row.change - accepted) * (-1 if row.better == "higher" else 1)
    return worse_by > (row.threshold or 0) * abs(1 + accepted)


def may_show(series: FindingSeries, row: Judgement) -> bool:
    """Say whether a build that had nothing to be compared with may have the regression."""
    if row.verdict is not Verdict.INCONCLUSIVE or row.change is not None:
        return False
    value = row.stable if row.nightly is None else row.nightly
    if series.step and _channels(series) == 1 and value and value > 0:
        return _worse_by(series.step, value, series.step.good) > (row.threshold or 0)
    return True


def is_nearer_bad(series: FindingSeries, night: Night) -> bool:
    """Say whether a night was past the middle of the step, which is how a finding is dated."""
    step, row = series.step, night.verdicts.get(key_of(series))
    if row and row.better == SAME:
        return _has_half_the_gap(series, row)
    if not (step and row and (levels := _levels(row))):
        return True
    return _worse_by(step, levels[1], step.good) > size(series) / 2


def size(series: FindingSeries) -> float:
    return abs(series.step.bad / series.step.good - 1) if series.step else float("inf")


def _channels(figures: Judgement | FindingSeries) -> int:
    return (figures.stable is not None) + (figures.nightly is not None)


def _weigh_absence(series: FindingSeries, night: Night) -> Evidence:
    """Weigh a series with no verdict, as is normal for the outcome or a test if it passed."""
    for row in night.cases[series.case_name]:
        did_not_run = row.metric == OUTCOME and row.verdict is not Verdict.UNCHANGED
        if did_not_run or (row.verdict is Verdict.UNMEASURED and not row.rounds):
            return Evidence(Sign.UNKNOWN)
    if series.metric in (OUTCOME, TEST):
        return Evidence(Sign.FINE)
    return Evidence(Sign.GONE, "its metric is no longer reported, or no longer judged")


def _weigh_breakage(row: Judgement) -> Evidence:
    if row.verdict in BREAKAGES:  # Whether stable fails too may change from night to night.
        return Evidence(Sign.BAD)
    return Evidence(Sign.FINE if row.verdict in _CLEAR or row.change is not None else Sign.UNKNOWN)


def _weigh_regression(series: FindingSeries, row: Judgement) -> Evidence:
    if row.verdict not in _CLEAR:
        return Evidence(Sign.UNKNOWN)
    if row.better == SAME:
        return _weigh_curve(series, row)
    step, levels = series.step, _levels(row)
    is_regressed = row.verdict is Verdict.REGRESSED
    if not (step and levels):
        return Evidence(Sign.BAD if is_regressed else Sign.FINE)
    # By levels, not verdicts: a single channel is compared with recent builds, which soon share
    # its regression.
    worse_by = _worse_by(step, levels[1], step.good)
    if worse_by > (row.threshold or 0):
        return Evidence(Sign.BAD if is_regressed or row.accepted is None else Sign.ACCEPTED)
    if series.threshold is not None and worse_by > series.threshold:
        return Evidence(Sign.GONE, "its threshold was raised above it")
    at_most = max(_worse_by(step, level, step.good) for level in levels)
    note = ""
    if row.stable_cause and _worse_by(step, 1 + (row.stable_change or 0), 1) > size(series) / 2:
        if row.stable_cause == "stable changed":
            return Evidence(Sign.GONE, "stable changed, and has the regression too")
        note = f"stable got worse too ({row.stable_cause})"
    return Evidence(Sign.FINE if at_most < size(series) / 2 else Sign.CALM, note)


def _weigh_curve(series: FindingSeries, row: Judgement) -> Evidence:
    """Weigh a curve by its verdict, since it has no one level that could come back."""
    if row.verdict is Verdict.REGRESSED:
        is_undone = series.worsens and not _has_half_the_gap(series, row)
        return Evidence(Sign.FINE if is_undone else Sign.BAD)
    if series.threshold and series.threshold < abs(row.change or 0) <= (row.threshold or 0):
        return Evidence(Sign.GONE, "its threshold was raised above it")
    if row.stable_cause == "stable changed":
        return Evidence(Sign.GONE, "stable changed, and has the same curve")
    return Evidence(Sign.FINE)


def _has_half_the_gap(series: FindingSeries, row: Judgement) -> bool:
    return row.change is None or abs(row.change) > abs(series.change or 0) / 2


def _levels(row: Judgement) -> tuple[float, float, float] | None:
    """Return the interval's low end, the estimate and the high end, as levels. A curve has none."""
    if row.better == SAME:
        return None
    if row.change is None or row.low is None or row.high is None or row.change <= -1:
        return None
    scale = _scale(row)
    return scale * max(1 + row.low, _LOWEST_LEVEL), scale * (1 + row.change), scale * (1 + row.high)


def _scale(row: Judgement) -> float:
    return abs(row.baseline or 1.0)


def _worse_by(step: Step, level: float, than: float) -> float:
    return (level / than - 1) * (1 if step.bad > step.good else -1)
