"""Judges one case from one attempt's trials."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from benchmark_assets.catalog.metric_spec import SAME, matches, spec_for
from benchmark_assets.catalog.suite import Case
from benchmark_assets.verdicts.attempts import last_launches, whole_rounds
from benchmark_assets.verdicts.curve_values import Curve
from benchmark_assets.verdicts.decision import PASSES, Decision
from benchmark_assets.verdicts.flop_counts import at_one_count, flops_per_step
from benchmark_assets.verdicts.past import Past
from benchmark_assets.verdicts.per_test import judge_tests
from benchmark_assets.verdicts.reports import Measurements, Reports, is_explained, runs_tests
from benchmark_assets.verdicts.rule import Design
from benchmark_assets.verdicts.series import judge_series
from benchmark_assets.verdicts.series_values import Series
from resources.model.records import Channel, Outcome, Trial, Verdict, canonical_json

_NO_PAST = Past()


def judge_case(
    case: Case,
    channels: Collection[Channel],
    trials: Sequence[Trial],
    measurements: Measurements,
    past: Past = _NO_PAST,
) -> list[Decision]:
    """Return a decision for each judged series or test, or else a single one on the outcome."""
    if not trials and case.settings.after:
        return [Decision(Verdict.UNMEASURED, f"not run; it comes after {case.settings.after}")]
    judge = _judge_test_case if runs_tests(case) else _judge_benchmark
    return judge(case, channels, trials, measurements, past)


def has_passed(
    case: Case, channels: Collection[Channel], trials: Sequence[Trial], measurements: Measurements
) -> bool:
    """Say whether a case's tests pass. A fixed or flaky test may still have failed a trial."""
    bad = (Verdict.BROKEN, Verdict.FAILING, Verdict.UNMEASURED)
    return all(r.verdict not in bad for r in judge_case(case, channels, trials, measurements))


def _judge_test_case(
    case: Case,
    channels: Collection[Channel],
    trials: Sequence[Trial],
    measurements: Measurements,
    past: Past,
) -> list[Decision]:
    regular = [trial for trial in trials if not trial.is_rerun]
    # Failing tests get their own decisions, so the one on the outcome is for any other failure.
    excused = [
        trial.model_copy(update={"outcome": Outcome.SUCCEEDED, "min_rounds": 1})
        if is_explained(trial, measurements)
        else trial
        for trial in regular
    ]
    rounds = len(whole_rounds(excused, channels))
    reports = Reports.of(channels, trials, measurements)
    decisions = judge_tests(reports) if reports else []
    outcome = _judge_outcome(channels, excused, rounds)
    if not outcome and reports and reports.rerun and not reports.rerun.is_whole:
        verdict = Verdict.BROKEN if reports.baseline else Verdict.FAILING
        outcome = Decision(verdict, f"the rerun {describe_ending(reports.rerun.trial)}")
    if outcome:
        return [replace(outcome, rounds=rounds), *decisions]
    if any(trial.outcome.blames_workload for trial in last_launches(regular).values()):
        reason = "not judged, as a failing test ended the rounds"
        return decisions + [
            Decision(Verdict.UNMEASURED, reason, metric=m) for m in case.settings.metrics
        ]
    if case.settings.judges_metrics:
        decisions += _judge_benchmark(case, channels, regular, measurements, past)
    return decisions


def _judge_benchmark(
    case: Case,
    channels: Collection[Channel],
    trials: Sequence[Trial],
    measurements: Measurements,
    past: Past,
) -> list[Decision]:
    rounds = whole_rounds(trials, channels)
    if decision := _judge_outcome(channels, trials, len(rounds)):
        return [replace(decision, rounds=len(rounds))]
    if not case.settings.judges_metrics:
        return [Decision(Verdict.UNCHANGED, PASSES, len(rounds))]
    series = series_in(case, rounds, measurements, past)
    gaps_s = (trial.gap or 0 for by_channel in rounds for trial in by_channel.values())
    paired = max(gaps_s) <= case.settings.max_gap
    design = Design(case.suite_size, trials[0].min_rounds, trials[0].max_rounds or case.max_rounds)
    decisions = judge_series(series, paired, past.stable_id, design)
    return (
        decisions
        + _vanished(case, series, past, len(channels), len(rounds))
        + unreported(case, series)
    )


def series_in(
    case: Case,
    rounds: Sequence[Mapping[Channel, Trial]],
    measurements: Measurements,
    past: Past = _NO_PAST,
) -> list[Series]:
    """Return the series that the case judges. A channel may be absent from the last rounds."""
    trials = Counter(c for by_channel in rounds for c in by_channel)
    series: dict[tuple[str, str], Series] = {}
    for index, by_channel in enumerate(rounds):
        for channel, trial in by_channel.items():
            reported = measurements.get(trial.id, ())
            most_steps = max(
                (len(found.steps) for found in reported if not found.is_sampled), default=0
            )
            for found in reported:
                if spec := case.settings.spec_of(found.metric, found.better):
                    key = (found.metric, canonical_json(found.dimensions))
                    if key not in series:
                        series[key] = Series(
                            found.metric,
                            found.dimensions,
                            spec.unit or found.unit,
                            spec.better,
                            spec.threshold or case.settings.threshold,
                            past.of(case.name, found.metric, found.dimensions),
                            {c: [None] * count for c, count in trials.items()},
                            is_sampled=found.is_sampled,
                        )
                    series[key].values[channel][index] = found.value
                    series[key].units.add(found.unit)
                    series[key].resolution.append(found.resolution)
                    if spec.better == SAME:
                        series[key].curves.setdefault(channel, []).append(Curve.of(found))
                    # A lone value, such as the wall time, sums up all the steps of its trial.
                    steps = len(found.steps) if len(found.steps) > 1 else most_steps
                    series[key].steps.setdefault(channel, []).append(steps)
                    if channel not in series[key].work:
                        series[key].work[channel] = flops_per_step(found, reported)
    return [one if one.curves else at_one_count(one) for one in series.values()]


def _vanished(
    case: Case, series: Sequence[Series], past: Past, channels: int, rounds: int
) -> list[Decision]:
    """Return a decision for each series that earlier builds reported, and this one does not."""
    reported = {(one.metric, canonical_json(one.dimensions)) for one in series}
    verdict, who = (Verdict.FAILING, "this one") if channels == 1 else (Verdict.UNMEASURED, "both")
    reason = f"earlier builds reported it, and it is missing from {who}"
    return [
        Decision(verdict, reason + " channels" * (channels > 1), rounds, metric, dimensions)
        for metric, dimensions in past.expected(case.name, is_alone=channels == 1)
        if (metric, canonical_json(dimensions)) not in reported
        and (not case.settings.metrics or spec_for(metric, case.settings.metrics))
    ]


def unreported(case: Case, series: Sequence[Series]) -> list[Decision]:
    reason = "not in the stored trials; measure the build again"
    if not (series or case.settings.metrics):
        return [Decision(Verdict.UNMEASURED, f"its main metrics are {reason}")]
    return [
        Decision(Verdict.UNMEASURED, reason, metric=pattern)
        for pattern in case.settings.metrics
        if not any(matches(pattern, one.metric) for one in series)
    ]


def _judge_outcome(
    channels: Collection[Channel], trials: Sequence[Trial], rounds: int
) -> Decision | None:
    if not trials:
        return Decision(Verdict.UNMEASURED, "not run")
    counted = list(last_launches(trials).values())
    failed = {trial.channel: trial for trial in counted if trial.outcome.blames_workload}
    why = "; ".join(f"{c} {describe_ending(failed[c])}" for c in channels if c in failed)
    if failed and ("stable" in failed or len(channels) == 1):
        return Decision(Verdict.FAILING, why)
    if failed and any(t.channel == "stable" and t.outcome is Outcome.SUCCEEDED for t in counted):
        return Decision(Verdict.BROKEN, why)
    if failed:
        return Decision(Verdict.UNMEASURED, f"{why}, but stable has no result to compare with")
    last = max(counted, key=lambda trial: trial.ended_at)
    if last.outcome is Outcome.CANCELLED:
        return Decision(Verdict.UNMEASURED, "cancelled")
    if rounds >= last.min_rounds:
        return None
    if last.outcome is Outcome.SUCCEEDED:
        return Decision(Verdict.UNMEASURED, f"its run stopped after {rounds} whole rounds")
    return Decision(Verdict.UNMEASURED, f"{last.channel} {describe_ending(last)}")


def describe_ending(trial: Trial) -> str:
    return trial.outcome.replace("_", " ") + (f": {trial.reason}" if trial.reason else "")
