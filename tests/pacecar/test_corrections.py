"""`accept --undo`, `void` and `rejudge`, on trials written straight to the warehouse."""

from datetime import timedelta

import dagster as dg
import pytest

import pacecar
from benchmark_assets.builds.corrections import corrections_of
from benchmark_assets.comparison.build_verdicts import judge_build, store_verdicts
from benchmark_assets.comparison.earlier_builds import load_past
from benchmark_assets.findings.updating import update_findings
from pacecar.commands import run
from resources.model.records import Build
from tests.support import rows

SUITE = """
    run: 'false'
    builds: {stable: {env: {V: s}}, nightly: {env: {V: n}}}
    read: jsonl
    metrics: {step_time: {better: lower, threshold: %s}}
    rounds: 3
"""


class History:
    def __init__(self, bench):
        self.bench, self.warehouse, self.days = bench, bench.warehouse, 0
        self.suite = bench.suite(SUITE % "3%")

    def add(self, *levels):
        for level in levels:
            self.days += 1
            key, at = f"d{self.days}", rows.START + timedelta(self.days)
            pins = {"stable": Build(env={"V": "s"}), "nightly": Build(env={"V": key})}
            build = self.warehouse.first(rows.pinned(key, pins=pins, built_at=at))
            version = self.suite.cases["default"].version
            for number in (1, 2, 3):
                for channel, value in (("stable", 1), ("nightly", level * (1 + number / 1e4))):
                    trial = rows.trial(number, channel, build=key, case_version=version)
                    self.warehouse.store_trial(trial, [rows.measurement(trial, value)])
            compared = judge_build(self.suite, key, self.warehouse)
            store_verdicts(compared.verdicts, self.warehouse, [])
            update_findings(self.suite, build, compared.trials, self.warehouse)

    def do(self, command, *arguments):
        return self.bench.cli(command, "bench", *arguments, "--by", "ops", "--json")

    @property
    def verdicts(self):
        frame = pacecar.verdicts("bench", self.bench.folder)
        return dict(zip(frame["build"], frame["verdict"], strict=True))

    @property
    def states(self):
        return list(pacecar.findings("bench", self.bench.folder)["state"])

    @property
    def check_passed(self):
        key = dg.AssetCheckKey(dg.AssetKey(["bench", "comparison"]), "no_regression")
        with self.bench.instance() as instance:
            return instance.get_latest_asset_check_evaluation_record(key).evaluation.passed


@pytest.fixture
def history(bench):
    return History(bench)


def test_an_undo_that_was_killed_is_finished_by_repeating_it(bench, history, monkeypatch):
    history.add(1, 1.2)
    accepted = history.do("accept", "--reason", "worth it").json["finding"]
    history.add(1.2, 1.2)
    assert history.verdicts["d4"] == "unchanged"
    assert bench.cli("status").code == 0
    with monkeypatch.context() as patch:
        patch.setattr(run, "compare_again", None)
        with pytest.raises(TypeError):
            history.do("accept", "--undo")
    assert bench.cli("status").code == 1

    undone = history.do("accept", "--undo").json
    assert (undone["finding"], undone["state"], undone["build"]) == (accepted, "ongoing", "d4")
    assert [*history.verdicts.values()] == ["unchanged", *["regressed"] * 3]
    assert history.states == ["ongoing"]
    assert not history.check_passed
    (row,) = corrections_of("bench", history.warehouse)
    assert (row.kind, row.by, row.finding) == ("unaccept", "ops", accepted)

    assert history.do("accept", "--reason", "after all").json["state"] == "accepted"
    history.add(1.2)
    assert history.verdicts["d5"] == "unchanged"


def test_a_void_night_is_a_gap_until_a_newer_one_comes(bench, history):
    history.add(1, 1.2)
    (finding,) = history.do("void", "d2", "--reason", "bad fan").json["findings"]
    assert (finding["state"], finding["note"]) == ("removed", "d2 was made void by ops: bad fan")
    assert history.verdicts == {"d1": "unchanged"}
    assert set(pacecar.results("bench", bench.folder)["build"]) == {"d1"}
    status = bench.cli("status", "--json")
    (suite,) = status.json["suites"]
    assert (status.code, suite["build"], suite["void_since"]) == (3, "d1", ["d2"])
    assert "is void" in history.do("rejudge", "--build", "d2").err

    history.add(1)
    assert bench.cli("status").code == 0
    past = load_past(history.suite, history.warehouse.pinned("bench", "d3"), history.warehouse)
    assert len(past.of("default", "step_time", {}).nights) == 1
    assert history.do("void", "d2", "--undo").json["rejudged"] == ["d3"]
    assert history.verdicts["d2"] == "regressed"
    assert history.states == ["fixed"]


def test_rejudging_an_older_build_under_other_thresholds(bench, history):
    history.suite = bench.suite(SUITE % "30%")
    history.add(1, 1.2, 1.2)
    trials = bench.trials()
    bench.suite(SUITE % "3%")
    result = history.do("rejudge", "--build", "d2")
    assert (result.code, result.verdicts, result.json["trials"]) == (1, ["regressed"], 0)
    assert [(f["first_bad"], f["state"]) for f in result.json["findings"]] == [("d2", "ongoing")]
    assert not history.check_passed

    bench.suite(SUITE % "30%")
    result = history.do("rejudge")
    assert (result.code, result.json["build"]) == (0, "d3")
    assert history.states == ["removed"]
    assert history.check_passed
    assert bench.trials() == trials


def test_bad_input_stores_nothing(history):
    history.add(1)
    history.warehouse.first(rows.pinned("d1+test", is_test=True))
    for arguments, said in [
        (("void", "d1"), "Give --reason"),
        (("void", "d1", "--reason", " "), "--reason is empty"),
        (("void", "d7", "--reason", "r"), "no stored build 'd7'"),
        (("void", "d1+test", "--reason", "r"), "of the kind `test`"),
        (("void", "d1", "--undo"), "d1 is not void"),
        (("accept",), "Give --reason"),
        (("accept", "--undo"), "no accepted finding"),
        (("accept", "abc123", "--undo"), "no finding 'abc123'"),
        (("rejudge", "--build", "d1+test"), "no trials to judge"),
    ]:
        result = history.do(*arguments)
        assert (result.code, said in result.err) == (2, True), result
    assert corrections_of("bench", history.warehouse) == []
