"""Series that must stay the same, from trials' rows to a decision."""

import math
import random
import statistics

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from benchmark_assets.catalog.metric_spec import MetricSpec, disagreement
from benchmark_assets.verdicts.curves import curve_band
from benchmark_assets.verdicts.judge import judge_case
from benchmark_assets.verdicts.reports import by_trial
from benchmark_assets.verdicts.unpaired import Side, judge_unpaired
from tests.support.rows import measurement, trial

BOTH = ["stable", "nightly"]
LOSS = [2 + 4 * math.exp(-step / 40) for step in range(200)]


@pytest.fixture
def case(bench):
    text = "run: x\nread: jsonl\nmetrics: {loss: {better: same, threshold: 1%}}"
    return bench.suite(text).cases["default"]


def moved(factor, start=0, end=None, curve=LOSS):
    return [v * (factor if start <= i < (end or len(curve)) else 1) for i, v in enumerate(curve)]


def noisy(curve, spread, rng, shared=0.0):
    luck = rng.gauss(1, shared)
    return [value * luck * rng.gauss(1, spread) for value in curve]


def rows_of(channel, curves, every=0, **fields):
    trials = [trial(number, channel) for number in range(1, len(curves) + 1)]
    return trials, [
        measurement(
            one,
            statistics.median_low(curve),
            "loss",
            steps=curve,
            unit="",
            step_numbers=[every * (i + 1) for i in range(len(curve))] if every else [],
            **fields,
        )
        for one, curve in zip(trials, curves, strict=True)
    ]


def judge(case, stable, nightly, **fields):
    (old, of_old), (new, of_new) = (
        rows_of(channel, curves, **fields)
        for channel, curves in zip(BOTH, (stable, nightly), strict=True)
    )
    (decision,) = judge_case(case, BOTH, old + new, by_trial(of_old + of_new))
    return decision


def until_settled(case, draw_stable, draw_nightly):
    stable, nightly = [], []
    for _ in range(case.max_rounds):
        stable.append(draw_stable())
        nightly.append(draw_nightly())
        if not (decision := judge(case, stable, nightly)).wants_rounds:
            break
    return decision


@pytest.mark.parametrize(
    ("nightly", "verdict", "first_step"),
    [
        (LOSS, "unchanged", None),
        (moved(1.009), "unchanged", None),
        (moved(1.011), "regressed", 0),
        (moved(0.1), "regressed", 0),
        (moved(0.001), "regressed", 0),
        (moved(1.2, 60, 70), "regressed", 60),
        (moved(1.05, 77, 78), "regressed", 77),
        (moved(0.97, 199), "regressed", 199),
        ([v * (1 + max(0, i - 150) * 0.0007) for i, v in enumerate(LOSS)], "regressed", 165),
    ],
)
def test_a_deterministic_curve(case, nightly, verdict, first_step):
    decision = judge(case, [LOSS] * 2, [nightly] * 2)
    assert (decision.verdict, decision.first_step) == (verdict, first_step)


def test_the_reason_names_the_workloads_own_step(case):
    decision = judge(case, [LOSS] * 6, [moved(1.2, 60, 70)] * 6, every=10)
    assert decision.reason.startswith("leaves stable's band at step 610; ")
    assert (decision.first_step, decision.wants_rounds) == (610, False)
    assert decision.change == pytest.approx(0.2)


def test_warm_up_is_left_out_but_keeps_its_numbers(case):
    nightly = moved(2, 0, 5, moved(2, 9, 10))
    assert judge(case, [LOSS] * 2, [nightly] * 2, warmup=5).first_step == 9


@pytest.mark.parametrize(
    ("factor", "verdict", "wants_rounds"),
    [(1.0005, "unchanged", False), (1.008, "unchanged", True), (0.1, "inconclusive", True)],
)
def test_one_round_settles_only_curves_that_all_but_agree(case, factor, verdict, wants_rounds):
    decision = judge(case, [LOSS], [moved(factor)])
    assert (decision.verdict, decision.wants_rounds) == (verdict, wants_rounds)


def test_a_single_value_that_is_close_may_be_so_by_chance(case):
    assert judge(case, [[0.76]], [[0.7604]]).wants_rounds
    assert not judge(case, [[0.76]], [[0.76]]).wants_rounds


@pytest.mark.parametrize(("spread", "shared"), [(0.002, 0), (0.02, 0), (0.002, 0.02)])
def test_noise_raises_no_alarm(case, spread, shared):
    rng = random.Random(1)

    def draw():
        return noisy(LOSS, spread, rng, shared)

    verdicts = {until_settled(case, draw, draw).verdict for _ in range(8)}
    assert verdicts == {"inconclusive" if shared else "unchanged"}


def test_a_drift_smaller_than_the_noise_of_a_step_shows_in_stretches(case):
    rng = random.Random(2)
    drifted = moved(1.035, 128)
    decision = until_settled(
        case, lambda: noisy(LOSS, 0.04, rng), lambda: noisy(drifted, 0.04, rng)
    )
    assert decision.verdict == "regressed"
    assert "from step 128 to" in decision.reason


def test_a_spike_in_one_trial_is_neither_an_alarm_nor_a_pass(case):
    decision = judge(case, [LOSS] * 4, [LOSS] * 3 + [moved(1.5, 90, 93)])
    assert (decision.verdict, decision.first_step) == ("inconclusive", 90)


def test_an_erratic_nightly_does_not_widen_its_own_band(case):
    assert judge(case, [LOSS] * 3, [moved(f, 50) for f in (1.1, 9, 2)]).verdict == "regressed"


def test_builds_that_flip_between_two_curves_get_rounds_until_it_shows(case):
    other = moved(1.1, 100)
    stable, nightly = iter([LOSS, LOSS, other] * 4), iter([other, other, other, LOSS] * 3)
    assert until_settled(case, stable.__next__, nightly.__next__).verdict != "regressed"


@pytest.mark.parametrize(
    ("stable", "nightly", "verdict", "said"),
    [
        (LOSS, LOSS[:190], "inconclusive", "lacks 10 of stable's steps, from step 190"),
        (LOSS, moved(2)[:20], "regressed", "lacks 180"),
        (LOSS[:190], LOSS, "unchanged", "only the 190 steps"),
        (LOSS, [*LOSS[:-1], math.nan], "broken", "NaN"),
        ([math.inf, *LOSS[1:]], LOSS, "unmeasured", "infinite"),
        ([0.76], [0.755], "unchanged", ""),
        ([0.76], [0.9], "regressed", "0.9 against 0.76"),
        ([0.0] * 9, [0.0] * 9, "unchanged", ""),
        ([0.0] * 9, [0.0] * 8 + [1e-6], "regressed", "1e-06 against 0;"),
        ([1, 0.5, 1e-9, -0.5, -1], [1, 0.5, -1e-6, -0.5, -1], "unchanged", ""),
        ([1, 0.5, 1e-9, -0.5, -1], [1, 0.5, 0.01, -0.5, -1], "regressed", "step 2"),
        ([5e4, 30, 20, 20], [5e4, 30, 20, 21], "regressed", "step 3"),
    ],
)
def test_awkward_curves(case, stable, nightly, verdict, said):
    decision = judge(case, [stable] * 2, [nightly] * 2)
    assert decision.verdict == verdict
    assert said in decision.reason


@pytest.mark.parametrize(("last", "verdict"), [(0.051, "unchanged"), (0.052, "regressed")])
def test_one_unit_of_the_last_digit_is_no_change(case, last, verdict):
    stable = [round(0.3 * 0.8**step, 3) for step in range(8)] + [0.05]
    resolution = 0.001 / statistics.median_low(stable)
    nightly = [*stable[:-1], last]
    assert judge(case, [stable] * 2, [nightly] * 2, resolution=resolution).verdict == verdict


def test_two_stored_builds_are_compared_by_their_curves(case):
    (old, of_old), (new, of_new) = (
        rows_of("stable", [LOSS] * 3),
        rows_of("nightly", [moved(0.5, 20, 30)]),
    )
    sides = Side("monday", old), Side("friday", new)
    (decision,) = judge_unpaired(case, *sides, by_trial(of_old + of_new), lambda *_: None)
    assert decision.verdict == "regressed"
    assert decision.reason.startswith("leaves monday's band at step 20")


def test_the_band_is_the_one_that_the_verdict_rests_on(case):
    numbers = st.floats(-1e300, 1e300) | st.floats(1, 1.03)

    @seed(1)
    @settings(max_examples=60, deadline=None, database=None)
    @given(st.lists(numbers, min_size=1, max_size=20), numbers, st.integers(2, 4), st.randoms())
    def check(curve, last, rounds, rng):
        stable = [noisy(curve, 1e-5, random.Random(n)) for n in range(rounds)]
        nightly = [[*own[:-1], last] for own in rng.sample(stable, rounds)]
        band = curve_band(rows_of("stable", stable)[1], rows_of("nightly", nightly)[1], 0.01)
        points = zip(band.steps, band.low, band.nightly, band.high, strict=True)
        outside = [step for step, low, value, high in points if not low <= value <= high]
        decision = judge(case, stable, nightly)
        assert (decision.verdict == "regressed") == bool(outside)
        assert not outside or len(curve) == 1 or decision.first_step == outside[0]

    check()


def test_globs_that_disagree_are_named():
    specs = {"train_*": MetricSpec(better="same"), "*_loss": MetricSpec(better="lower")}
    assert disagreement("train_loss", specs).startswith(
        "train_loss fits both '*_loss', where lower is better, and 'train_*', where it must stay"
    )
