import math
import random

import pytest

from benchmark_assets.explain.moved import StoredMetric, find_moves

BOTH = ["stable", "nightly"]


def metric(*pairs, name="m", **fields):
    rounds = [{c: v for c, v in zip(BOTH, pair, strict=True) if v is not None} for pair in pairs]
    return StoredMetric(name, {}, "", rounds, **fields)


def noisy(rng, rounds, by=1.0, noise=0.02):
    return [(rng.gauss(1, noise), by * rng.gauss(1, noise)) for _ in range(rounds)]


def nights(rng, noise):
    return [metric(*noisy(rng, 2, noise=noise)).rounds for _ in range(10)]


def test_each_metric_is_held_against_its_own_noise():
    rng = random.Random(1)
    quiet = metric((1, 1.1), name="quiet", earlier=nights(rng, 0.005))
    loud = metric((1, 1.3), name="loud", earlier=nights(rng, 0.2))
    found = find_moves([quiet, loud], BOTH)
    assert [(move.metric, move.change) for move in found.moved] == [("quiet", pytest.approx(0.1))]
    assert found.steady == 1


@pytest.mark.parametrize("has_history", [False, True])
def test_few_lists_of_many_steady_metrics_hold_any(has_history):
    rng = random.Random(2)

    def listed():
        metrics = [
            metric(*noisy(rng, 3), earlier=nights(rng, 0.02) if has_history else ())
            for _ in range(10)
        ]
        return bool(find_moves(metrics, BOTH).moved)

    assert sum(listed() for _ in range(300)) <= 24


def test_one_round_without_history_is_not_called_steady():
    found = find_moves([metric((1, 2))], BOTH)
    assert (found.moved, found.steady, found.untold) == ([], 0, 1)


@pytest.mark.parametrize(
    ("pair", "said"),
    [
        ((1, None), "m (from 1 to nothing)"),
        ((None, 2), "m (from nothing to 2)"),
        ((1, math.nan), "m (from 1 to nan)"),
        ((0, 3), "m (from 0 to 3)"),
        ((-2, -3), "m -50.0% (from -2 to -3)"),
    ],
)
def test_awkward_values_are_listed(pair, said):
    assert [*map(str, find_moves([metric(pair, pair, pair)], BOTH).moved)] == [said]


def test_a_step_of_the_last_printed_digit_is_no_move():
    assert find_moves([metric(*[(0.2, 0.21)] * 3, resolution=0.05)], BOTH).steady == 1


def test_a_lone_channel_is_held_against_earlier_nights():
    earlier = [[{"nightly": level}] for level in (10, 10.1, 9.9, 10, 10.05)]
    moved, steady = (metric((None, value), earlier=earlier) for value in (13, 10.1))
    found = find_moves([moved, steady], ["nightly"])
    assert [move.change for move in found.moved] == [pytest.approx(0.3)]
    assert found.steady == 1
