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
from pacecar.services import Services
from resources.model.records import Build
from tests.support import rows

pytestmark = pytest.mark.slow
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


def test_commands_say_that_a_build_is_void_and_offer_only_builds_that_they_take(bench, history):
    history.add(1, 1.2)
    history.warehouse.first(rows.pinned("d2@a+bisect", is_test=True))
    assert "Choose from: d1, d2. The newest" in history.do("void", "nope", "--reason", "r").err
    explained = bench.cli("explain", "bench", "--json").json
    assert (explained["void"], explained["cases"][0]["regressed"][0]["dimensions"]) == (None, {})

    history.do("void", "d2", "--reason", "bad fan")
    explained = bench.cli("explain", "bench", "--build", "d2", "--json").json
    assert explained["void"] == {"by": "ops", "reason": "bad fan"}
    assert "d2 is void, by ops (bad fan)" in bench.cli("explain", "bench", "--build", "d2").out
    refused = bench.cli("isolate", "bench", "--build", "d2", "--dry-run")
    assert (refused.code, "d2 is void, by ops (bad fan)" in refused.err) == (2, True)


def test_a_void_reaches_the_rows_under_a_former_name_in_sql(bench, history):
    def builds_in(view):
        found = bench.cli("query", f"SELECT DISTINCT suite, build FROM {view}", "--json").json
        return {f"{row['suite']} {row['build']}" for row in found}

    history.add(1, 1.2)
    history.suite.path.unlink()
    bench.suite(SUITE % "3%" + "    renamed_from: bench\n", "later")
    assert bench.cli("void", "later", "d2", "--reason", "bad fan").code == 0
    assert builds_in("current_verdicts") == builds_in("results") == {"bench d1"}
    assert len(corrections_of("later", Services(bench.project).warehouse)) == 1
    undone = bench.cli("void", "later", "d2", "--undo")
    assert "under the former name bench" in undone.out
    assert builds_in("results") == {"bench d1", "bench d2"}
