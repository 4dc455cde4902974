"""The search, against an oracle with no noise."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmark_assets.isolation.flags import changed_flags, flags_in, mixed_flags
from benchmark_assets.isolation.readings import Mix, Reading
from benchmark_assets.isolation.search import NOT_REPRODUCED, OUTSIDE, Answer, Search

THRESHOLD = 0.03


def solve(count, cost, is_fit=lambda mix: True, as_nightly=0.0, whole=0.12, **settings):
    search = Search(count, THRESHOLD, whole, **settings)
    for _ in range(300):
        if isinstance(move := search.next_move(), Answer):
            return move
        if unfit := {mix for mix in move[:2] if not is_fit(mix)}:
            search = replace(search, unfit={*search.unfit, *unfit})
            continue
        shift = cost(move.new) - cost(move.old) + as_nightly
        said = None if move.rounds else "worse" if shift > THRESHOLD else "same"
        reading = Reading(move.old, move.new, [shift] * (move.rounds or 3), said)
        search = replace(search, readings=[*search.readings, reading])
    pytest.fail("The search does not end.")


@pytest.mark.parametrize("combine", [all, any, lambda hits: sum(hits) / len(hits)])
@given(
    st.integers(3, 60).flatmap(
        lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1, max_size=3))
    )
)
def test_the_causes_are_found_however_they_combine(combine, setting):
    count, guilty = setting
    answer = solve(count, lambda mix: 0.12 * combine([one in mix.applied for one in guilty]))
    assert (answer.state, answer.causes, answer.reason) == ("found", guilty, "")
    assert (answer.with_causes, answer.without_causes) == (pytest.approx(0.12), 0)


def test_a_breakage_is_found():
    def cost(mix):
        return 1.0 * (7 in mix.applied)

    assert solve(20, cost, whole=math.inf).causes == {7}


@pytest.mark.parametrize(("outside", "reason"), [(0.12, OUTSIDE), (0, NOT_REPRODUCED)])
def test_a_cause_that_is_not_listed_is_said_to_be_so(outside, reason):
    answer = solve(20, lambda mix: outside * mix.on_bad, is_complete=False)
    assert (answer.state, answer.reason, answer.causes) == ("failed", reason, set())


def test_a_part_that_lies_outside_is_left_unexplained():
    answer = solve(20, lambda mix: 0.06 * (mix.on_bad + (3 in mix.applied)), is_complete=False)
    assert answer.causes == {3}
    assert (answer.with_causes, answer.without_causes) == pytest.approx((0.06, 0.06))
    assert "still worse" in answer.reason


def test_a_workload_that_is_slow_as_nightly_gets_no_cause():
    answer = solve(20, lambda mix: 0, as_nightly=0.12)
    assert (answer.causes, answer.state) == (set(), "failed")
    assert "$PACECAR_CHANNEL" in answer.reason


@pytest.mark.parametrize(("slow", "causes"), [(2, {2}), (9, {2, 9})])
def test_what_a_cause_forces_comes_with_it_and_no_more(slow, causes):
    def is_fit(mix):
        assert 9 not in mix.applied or 2 in mix.applied
        return True

    answer = solve(12, lambda mix: 0.12 * (slow in mix.applied), is_fit, forces={9: frozenset({2})})
    assert answer.causes == causes


@given(st.integers(0, 19), st.integers(0, 19))
def test_a_difference_that_never_runs_is_never_blamed(slow, unfit):
    answer = solve(
        20,
        lambda mix: 0.12 * (slow in mix.applied),
        lambda mix: unfit not in mix.applied or mix.on_bad,
        is_complete=False,
    )
    if slow == unfit:
        assert (answer.state, answer.causes, answer.suspects) == ("narrowed", set(), {slow})
    else:
        assert answer.causes == {slow}


def test_two_that_only_run_together_are_named_together():
    def is_fit(mix):
        return (4 in mix.applied) == (11 in mix.applied)

    assert solve(16, lambda mix: 0.12 * (4 in mix.applied), is_fit).causes == {4, 11}


@pytest.mark.parametrize(("rounds", "state"), [(2, "narrowed"), (12, "found")])
def test_earlier_rounds_of_a_pair_can_settle_an_unsure_verdict(rounds, state):
    pair = Mix(frozenset()), Mix(frozenset({0}))
    readings = [Reading(*pair, [0.0, 0.24] * rounds), Reading(*pair, [0.0, 0.24], "unsure")]
    answer = Search(1, THRESHOLD, 0.12, readings).give_up("why")
    assert answer.state == state


def test_a_search_that_is_stopped_names_what_is_left():
    half = Reading(Mix(frozenset()), Mix(frozenset(range(4))), [0.12])
    assert Search(8, THRESHOLD, 0.12, [half]).give_up("why").suspects == {0, 1, 2, 3}


def test_flags_keep_their_values_and_quotes():
    old, new = "--a=1 --b 'x y' --gone", "--b 'x z' --a=1 -O3 --n -1 --r=1 --r=2"
    assert changed_flags(old, new) == {
        "--b": ("'x y'", "'x z'"),
        "--gone": ("--gone", None),
        "-O3": (None, "-O3"),
        "--n": (None, "-1"),
        "--r": (None, "--r=1 --r=2"),
    }
    assert mixed_flags(old, new, ["--b", "--gone", "--r"]) == "--a=1 --b 'x z' --r=1 --r=2"
    assert mixed_flags(None, "--a --b", ["--b"]) == "--b"


@pytest.mark.parametrize("value", ["3", "-3", "a --b", "--a 'open"])
def test_other_values_are_not_flags(value):
    assert flags_in(value) is None
