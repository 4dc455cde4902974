"""A regression earns profiles, and its cause reaches every place that shows a verdict."""

from pathlib import Path

import dagster as dg
import pytest
from playwright.sync_api import expect

import pacecar
from benchmark_assets.alerting.planning import plan
from benchmark_assets.report import links
from resources.model.profile_rows import ProfiledTrial
from resources.model.records import now
from tests.support.browser import needs_chromium, offline_page
from tests.support.profiled_suite import profiled_suite
from tests.support.storage import bucket  # noqa: F401

HOSTILE = "<img src=x onerror=window.hit=1>[bold]|@channel"


def profiled(bench):
    return bench.warehouse.rows(ProfiledTrial, "bench")


def test_a_regression_is_explained_wherever_it_is_shown(bench):
    bench.write("pacecar.yaml", "alerts: {hook: {kind: webhook, url_env: WEBHOOK}}")
    suite = profiled_suite(bench)
    run = bench.cli("run", "bench", "--json", "--markdown", "pr.md")
    assert run.code == 1
    assert {row["rounds"] for row in run.json["verdicts"]} == {3}
    assert len(bench.trials()) == len(profiled(bench)) == 6
    assert run.json["trials"] == 12
    assert len(pacecar.results("bench").trial_id.unique()) == 6

    (case,) = bench.cli("explain", "bench", "--json").json["cases"]
    top = case["profile"]["causes"][0]
    assert "attention" in top["name"]
    assert top["clear"]
    assert top["after_ms"] - top["before_ms"] == pytest.approx(11, rel=0.05)
    moved = {move["metric"]: move["change"] for move in case["moved"]}
    assert moved["memory"] == pytest.approx(0.22)
    assert moved.keys() <= {"memory", "wall_time"}

    (finding,) = run.json["findings"]
    assert finding["cause"].startswith("step_time +1")
    assert "attention" in finding["cause"]
    assert "attention" in Path("pr.md").read_text()
    for command in ("explain", "bench"), ("status",):
        assert "attention" in bench.cli(*command).out
    project = bench.project
    (alert,) = plan(suite, project.site, project.quarantine(), bench.warehouse, now()).outgoing
    facts = alert.message.notice.facts
    assert facts["Why"] == [finding["cause"]]
    assert "memory +22.0% (from 1000 to 1220)" in facts["Also moved"]
    with bench.instance() as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(["bench", "comparison"]))
    assert "attention" in event.asset_materialization.metadata["why"].value


@pytest.mark.parametrize("nightly", [{"SLOW": 0.01}, {"LEAK": 1}])
def test_without_a_slowdown_nothing_is_profiled(bench, nightly):
    profiled_suite(bench, nightly=nightly)
    assert bench.cli("run", "bench").code == ("LEAK" in nightly)
    assert profiled(bench) == []
    (case,) = bench.cli("explain", "bench", "--json").json["cases"]
    assert case["profile"] is case["no_profile"] is None


@pytest.mark.parametrize(
    ("trace", "trials", "said"),
    [("none", 1, "wrote no trace"), ("crash", 1, "exit code 1"), ("damaged", 6, "worker.pt.trace")],
)
def test_a_fault_in_profiling_leaves_the_verdict_alone(bench, trace, trials, said):
    profiled_suite(bench, TRACE=trace)
    run = bench.cli("run", "bench", "--json")
    assert sorted(run.verdicts) == ["regressed", "unchanged"]
    assert len(profiled(bench)) == trials
    assert said in run.err
    assert said in bench.cli("explain", "bench").out


def test_profiled_trials_stop_at_the_budget(bench):
    profiled_suite(bench, "budget: 0.000001 chip-hours")
    assert bench.cli("run", "bench").code == 1
    assert profiled(bench) == []
    assert "No profile: the budget" in bench.cli("explain", "bench").out


def test_traces_are_compared_from_a_bucket(bench, bucket):  # noqa: F811
    bench.write("pacecar.yaml", f"artifacts: {bucket}")
    profiled_suite(bench, "profile_rounds: 2")
    assert "attention" in bench.cli("run", "bench", "--json").json["findings"][0]["cause"]
    assert {trial.artifacts[:5] for trial in profiled(bench)} == {"gs://"}


def test_explain_says_what_it_lacks(bench):
    profiled_suite(bench)
    assert "no verdicts yet" in bench.cli("explain", "bench").err
    assert "has no stored build 'x'" in bench.cli("explain", "bench", "--build", "x").err


@pytest.mark.slow
@needs_chromium
def test_the_report_shows_the_waterfall_and_the_curves(bench):
    profiled_suite(bench, nightly={"SLOW": 11, "LEAK": 1}, SCOPE=HOSTILE)
    run = bench.cli("run", "bench", "--json").json
    assert bench.cli("report").code == 0
    site = bench.project.home / "report"
    addresses = [links.comparison_page("bench", run["build"])]
    addresses += [links.finding_page("bench", finding["finding"]) for finding in run["findings"]]
    with offline_page() as page:
        for address in addresses[:2]:
            page.goto((site / address).as_uri())
            rows = page.locator(".waterfall tr")
            expect(rows.nth(1)).to_contain_text("Stable")
            expect(rows.nth(2)).to_contain_text(HOSTILE)
            expect(rows.last).to_contain_text("Nightly")
            expect(page.locator("#curve-0 svg")).to_contain_text("step 20")
            assert page.evaluate("window.hit") is None
