"""What is said of the machines of one attempt."""

import pytest

from benchmark_assets.comparison.machines import machine_notes, what_changed
from tests.support.rows import trial

USUAL = {"host": "a", "driver": "550", "throttling": "power 30%", "other_processes": "none"}
CALM = USUAL | {"throttling": "none"}


def attempt(stable, nightly=None, rounds=2):
    by_channel = {"stable": stable, "nightly": nightly or stable}
    return [
        trial(number, channel, machines=[machine] if machine else [])
        for number in range(1, rounds + 1)
        for channel, machine in by_channel.items()
    ]


def test_there_is_nothing_to_say_of_the_same_calm_machines():
    lost = trial(outcome="preempted", machines=[CALM | {"other_processes": "miner"}])
    assert machine_notes([*attempt(CALM), lost], attempt(CALM)) == []


def test_notes_name_what_differs_what_disturbed_and_what_changed():
    stable = CALM | {"driver": "570"}
    nightly = stable | {"host": "b", "throttling": "thermal 12%", "other_processes": "gpu_burn"}
    notes = machine_notes(attempt(stable, nightly), attempt(CALM))
    assert {
        "The channels differ in host: a for stable, and b for nightly.",
        "A GPU was throttled in 2 of nightly's 2 trials, on b: at worst, thermal 12%.",
        "Other processes were on a GPU in 2 of nightly's 2 trials, on b: gpu_burn.",
        "Since the earlier builds, the driver went from 550 to 570.",
    } <= set(notes)
    assert not any("differ in driver" in note for note in notes)


def test_rows_without_facts_are_not_taken_for_unchanged():
    assert machine_notes(attempt({}), []) == ["The machines of these trials were not recorded."]
    assert machine_notes(attempt(CALM), attempt({})) == [
        "The machines of the earlier builds were not recorded."
    ]
    assert what_changed([[]], [[USUAL]]) == "the machines of the earlier builds were not recorded"
    assert what_changed([[{"host": "a"}]], [[USUAL]]) == "nothing known did: no change in host"


@pytest.mark.parametrize(
    ("before", "now", "said"),
    [
        ([{}] * 4, {"throttling": "power 35%"}, "nothing known did"),
        ([{}] * 4, {"throttling": "power 80%"}, "the throttling went from power 30% to power 80%"),
        ([{}] * 4, {"throttling": "power 30%, thermal 3%"}, "the throttling went"),
        ([{}] * 3 + [{"driver": "570"}], {"driver": "570"}, "the driver went from 550 to 570"),
        ([{}] * 3 + [{"host": "b"}], {}, "nothing known did"),
    ],
)
def test_a_change_is_from_what_was_usual(before, now, said):
    assert what_changed([[USUAL | one] for one in before], [[USUAL | now]]).startswith(said)


def test_of_many_hosts_only_the_swapped_ones_are_named():
    before, now = ([[{"host": host} for host in hosts]] for hosts in ("abcdef", "abcdeg"))
    assert what_changed(before, now) == "the host went from f to g"
