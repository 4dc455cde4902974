"""Hosts that are slow for both channels across builds."""

import math
from datetime import timedelta

import pytest

from benchmark_assets.comparison.build_verdicts import judge_build, store_verdicts
from benchmark_assets.status.host_statistics import Sample, slow_hosts_in
from benchmarks.slow_hosts import Fleet, named_in_a_month
from resources.model.records import Build
from tests.support.rows import START, measurement, pinned, trial

SUITE = """
run: x
read: jsonl
metrics: {rate: {better: higher}}
builds: {stable: {env: {A: 1}}, nightly: {env: {A: 2}}}
"""


def named(placements, stable, nightly=None):
    """Each placement is a build's hosts. `stable` gives its slowdown from its night and hosts."""
    samples = {
        channel: [
            Sample(night, frozenset(hosts), math.log1p(slowdown(night, hosts)) + night % 5 / 1000)
            for night, hosts in enumerate(placements)
        ]
        for channel, slowdown in {"stable": stable, "nightly": nightly or stable}.items()
    }
    return [found.hosts for found in slow_hosts_in(samples, 0.05, series=1)]


def on_c(night, hosts):
    return 0.2 * ("c" in hosts)


def test_a_host_must_be_slow_for_both_channels_past_the_threshold_and_still():
    assert named("abc" * 6, on_c) == [("c",)]
    assert named("abc" * 6, on_c, nightly=lambda *_: 0) == []
    assert named("abc" * 6, lambda *where: on_c(*where) / 5) == []
    assert named("abc" * 6, lambda night, hosts: on_c(night, hosts) * (night < 17)) == []
    assert named("ab" * 6 + "cabc", on_c) == []


def test_a_slowdown_of_the_software_is_not_held_against_a_host():
    assert named("ab" * 5 + "c" * 6, lambda night, _: 0.2 * (night >= 10)) == []
    assert named("ab" * 5 + "cab" * 4, lambda night, _: 0.2 * (night >= 10)) == []


def test_fellow_workers_are_named_only_if_they_cannot_be_told_apart():
    assert named(["ab", "cd", "ef"] * 6, on_c) == [("c", "d")]
    assert named(["ab", "de", "ef", "ab"] * 3 + ["cd", "ab", "cd", "ce", "cd", "ef"], on_c) == [
        ("c",)
    ]


def test_simulated_months_have_few_false_alarms_and_find_a_slow_host():
    fleet = Fleet(4, 0.03)
    assert sum(bool(named_in_a_month(fleet, 0, seed)) for seed in range(100)) <= 3
    assert sum(named_in_a_month(fleet, 0.2, seed) == {"0"} for seed in range(50)) >= 42


def test_status_names_the_host(bench):
    suite = bench.suite(SUITE)
    version, pins = suite.cases["default"].version, {"stable": Build(), "nightly": Build()}
    for night, host in enumerate("abc" * 3):
        key = f"n{night}"
        rows = [pinned(key, pins=pins, built_at=START + timedelta(days=night))]
        for channel in pins:
            ran = trial(1, channel, build=key, case_version=version, machines=[{"host": host}])
            rows += [ran, measurement(ran, (80 if host == "c" else 100) + night / 100, "rate")]
        bench.warehouse.append(key, rows)
    store_verdicts(judge_build(suite, "n8", bench.warehouse).verdicts, bench.warehouse, [])
    [slow] = bench.cli("status", "--json").json["suites"][0]["slow_hosts"]
    assert (slow["hosts"], slow["builds"]) == (["c"], ["n2", "n5", "n8"])
    assert slow["stable_change"] == pytest.approx(-0.2, abs=0.001)
    said = " ".join(bench.cli("status").out.split())
    assert "bench: c is slow. Against other hosts, default rate is -20.0% for stable" in said
