"""Slow trials, two levels, rounding and values that are not above zero, over several nights."""

import random
from dataclasses import replace
from datetime import timedelta
from itertools import cycle

import pytest
import scipy.stats

from benchmark_assets.verdicts.exceedance import fisher
from benchmark_assets.verdicts.past import Night, SeriesPast
from benchmark_assets.verdicts.rule import Design
from benchmark_assets.verdicts.sequential import Evidence, is_settled, weigh
from benchmark_assets.verdicts.series import judge_series
from benchmark_assets.verdicts.series_values import Series
from benchmark_assets.verdicts.wording import interval
from tests.support.nights import judgement
from tests.support.rows import START


class Nights:
    """One series of a suite of 20. A channel is the values that its trials go through."""

    def __init__(self, better="lower", noise=0.005, most=10, resolution=0):
        self.better, self.noise, self.resolution = better, noise, resolution
        self.design, self.rng, self.nights = Design(20, 1, most), random.Random(1), []

    def quiet(self, count=20, stable=(1,)):
        for _ in range(count):
            self.run(stable, stable)
        return self

    def run(self, stable, nightly):
        levels = {"stable": stable and cycle(stable), "nightly": cycle(nightly)}
        values = {channel: [] for channel in levels if levels[channel]}
        past, resolution = SeriesPast(tuple(self.nights)), [self.resolution]
        series = Series("score", {}, "", self.better, 0.03, past, values, resolution=resolution)
        for _ in range(self.design.max_rounds):
            for channel, own in values.items():
                own.append(next(levels[channel]) * self.rng.gauss(1, self.noise))
            (decision,) = judge_series([series], True, "", self.design)
            if is_settled([decision]):
                break
        day = START + timedelta(len(self.nights))
        known = {name: getattr(decision, name) for name in Night._fields[3:-1]}
        self.nights.append(Night(day, day, "", **known))
        return decision


def test_the_test_on_counts_is_fishers():
    expected = scipy.stats.fisher_exact([[4, 6], [2, 70]], "greater").pvalue
    assert fisher(4, 10, 2, 72) == pytest.approx(expected)


@pytest.mark.parametrize(("better", "slow"), [("lower", 1.5), ("higher", 1 / 1.5)])
@pytest.mark.parametrize("pattern", ["SF", "SFFSS", "SSSSF"])
def test_an_intermittent_regression_says_so(better, slow, pattern):
    nightly = [slow if trial == "S" else 1 for trial in pattern]
    decision = Nights(better).quiet(30).run([1], nightly)
    count = len(decision.slow_rounds)
    assert decision.verdict == "regressed"
    assert decision.low * decision.high > 0
    assert decision.change == pytest.approx(decision.nightly / decision.stable - 1)
    if pattern != "SSSSF":
        assert f"× slower in {count} of {decision.rounds} trials" in decision.reason


def test_one_slow_trial_buys_rounds_and_is_remarked():
    decision = Nights().quiet().run([1], [1.5] + [1] * 9)
    assert decision.verdict == "unchanged"
    assert decision.rounds >= 6
    assert f"slower in 1 of {decision.rounds} trials" in decision.reason


def test_an_interval_clear_of_zero_that_is_no_verdict_says_why():
    decision = Nights().run([1], [20, 1, 1])
    assert decision.verdict == "inconclusive"
    assert decision.low > 0
    assert "more certainty than the 90% interval shows" in decision.reason


def test_a_trial_that_stable_often_matches_buys_few():
    nights = Nights()
    for _ in range(10):
        nights.run([1, 1], [1])
        nights.run([1.5] + [1] * 9, [1])
    assert nights.run([1], [1.5] + [1] * 9).rounds <= 3


def test_suspicion_carries_over_and_then_clears():
    nights = Nights().quiet()
    assert nights.run([1], [1.5, 1, 1]).verdict == "inconclusive"
    assert nights.run([1], [1.5, 1, 1]).verdict == "regressed"
    assert nights.run([1], [1]).rounds == 5
    assert nights.run([1], [1]).rounds == 1


def test_a_lucky_night_of_few_rounds_does_not_clear_an_intermittent_regression():
    nights = Nights(most=2).quiet()
    nights.run([1], [1.5, 1])
    assert [nights.run([1], [1]).verdict for _ in range(3)] == [*["inconclusive"] * 2, "unchanged"]


def test_an_only_channel_can_be_slow_in_some_trials():
    nights = Nights()
    for _ in range(30):
        nights.run(None, [1])
    assert "slower in" in nights.run(None, [1.5, 1]).reason
    assert nights.run(None, [1, 1.5]).verdict == "regressed"


def test_two_builds_that_flip_alike_raise_no_alarm_for_a_few_unlucky_rounds():
    decision = Nights(noise=1e-4).run([1, 1, 1, 1.2, 1.2], [1.2, 1.2, 1.2, 1, 1])
    assert decision.verdict == "unchanged"


def test_a_small_slowdown_is_found_between_builds_that_flip():
    decision = Nights().run([1, 1.2, 1.2], [1.26, 1.05, 1.26, 1.05])
    assert decision.verdict == "regressed"
    assert decision.change == pytest.approx(0.05, abs=0.01)
    assert "flip between two levels" in decision.reason


@pytest.mark.parametrize(
    ("better", "stable", "nightly", "verdict", "change"),
    [
        ("higher", [-2], [-2.6], "regressed", -0.3),
        ("lower", [-2], [-2.6], "improved", -0.3),
        ("higher", [-2], [-2], "unchanged", 0),
        ("higher", [-2], [1], "improved", 1.5),
        ("lower", [-2], [1], "regressed", 1.5),
        ("higher", [100], [50, 0, *[50] * 8], "regressed", -0.5),
        ("lower", [4], [0], "improved", -1),
        ("lower", [0], [3], "regressed", None),
        ("lower", [0], [0], "unchanged", 0),
    ],
)
def test_values_that_are_not_above_zero(better, stable, nightly, verdict, change):
    decision = Nights(better).run(stable, nightly)
    assert decision.verdict == verdict
    assert decision.change == (change if change is None else pytest.approx(change, abs=0.02))


@pytest.mark.parametrize(("level", "worse"), [(-2, -1.5), (0, 2)])
def test_an_only_channel_that_is_not_above_zero(level, worse):
    nights = Nights()
    verdicts = [nights.run(None, [level]).verdict for _ in range(10)]
    assert verdicts[-1] == "unchanged"
    assert {nights.run(None, [worse]).verdict for _ in range(8)} == {"regressed"}


@pytest.mark.parametrize(
    ("nightly", "resolution", "verdict", "words"),
    [
        (20, 0.05, "inconclusive", "print more digits"),
        (20, 0.01, "unchanged", ""),
        (20, 0.5, "unchanged", "a change of up to 50% can't show"),
        (22, 0.05, "regressed", ""),
    ],
)
def test_rounding_that_hides_the_threshold_is_not_unchanged(nightly, resolution, verdict, words):
    decision = Nights(noise=0, resolution=resolution).run([20], [nightly])
    assert decision.verdict == verdict
    assert words in decision.reason


def test_rounding_is_followed_through_a_formula(bench):
    bench.suite("""
        run: echo took 0.021 and 20
        read: {format: regex, pattern: 'took (?P<step_time>\\S+) and (?P<kernels>\\d+)'}
        derive: {rate: 8192 / step_time, per_hour: rate * 3600, launches: kernels * 2}
        metrics: {per_hour: {better: higher}, launches: {better: lower}}
        rounds: 1
    """)
    bench.cli("run", "bench")
    rows = bench.cli("query", "SELECT metric, resolution FROM measurements", "--json").json
    found = {row["metric"]: row["resolution"] for row in rows}
    assert found["per_hour"] == pytest.approx(1 / 22)
    assert found["launches"] == 0


@pytest.mark.parametrize(
    ("low", "high", "confidence", "text"),
    [
        (-0.01, 0.05, 0.9, "-1.0% to +5.0%"),
        (-0.996, 12200, 0.9, "too wide to tell"),
        (0.4, 50, 0.9, "+40.0% or beyond"),
        (-0.99, -0.6, 0.9, "-99.0% to -60.0%"),
        (-0.01, 0.05, 0.8, "-1.0% to +5.0% (at 80%)"),
    ],
)
def test_an_interval_in_words(low, high, confidence, text):
    assert interval(judgement("b", 1, 1, low=low, high=high, confidence=confidence)) == text


def test_only_the_followed_series_buys_rounds():
    steady = Evidence([1, 1.001, 0.999], [1, 1.001, 1], "lower", 0.03)
    noisy = Evidence([1, 1.05, 0.95], [1.04, 0.97, 1.03], "lower", 0.03)
    assert not is_settled(weigh([steady, noisy]))
    assert is_settled(weigh([replace(steady, is_followed=True), noisy]))
    assert not is_settled(weigh([steady, replace(noisy, is_followed=True)]))
