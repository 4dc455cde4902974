import os
import subprocess
import sys
from datetime import timedelta

import dagster as dg
import pytest

import pacecar
from benchmark_assets.assets import partitions
from benchmark_assets.assets.run_identity import PROCESS_TAG, first_run_of_attempt
from benchmark_assets.builds.corrections import record_correction
from pacecar.services import Services
from resources.model.records import Judgement, Trigger, now
from sensors import comparisons, upkeep
from sensors.runs import fail_orphans
from tests.support.dagster_driver import Driver


@pytest.fixture
def driver(bench):
    bench.suite("matrix: {code: [0, 1]}\nrun: exit $code")
    with Driver(bench) as driver:
        driver.instance.add_dynamic_partitions("bench_builds", ["b1"])
        yield driver


def compared(driver):
    return [request.partition_key for request in driver.tick("compare_finished_builds")]


def test_waits_for_every_case_however_it_ends(driver):
    queued = driver.create_run("b1|code=0")
    assert not driver.materialize("results", "b1|code=1").success
    assert compared(driver) == []
    driver.instance.report_run_canceled(queued)
    assert compared(driver) == ["b1"]
    assert compared(driver) == []


def test_a_case_alone_is_compared_and_comparing_twice_stores_once(driver, bench):
    driver.materialize("results", "b1|code=0")
    assert compared(driver) == ["b1"]
    for _ in range(2):
        (check,) = driver.materialize("comparison", "b1").get_asset_check_evaluations()
    assert not check.passed
    assert check.severity.value == "WARN"
    assert sorted(r.verdict for r in bench.warehouse.rows(Judgement, "bench")) == [
        "unchanged",
        "unmeasured",
    ]


def test_the_builds_of_a_backfill_share_a_comparison_run(driver, bench, monkeypatch):
    pinner = Services(bench.project).pinner(bench.project.suite("bench"))
    dates = [now().date() - timedelta(ago) for ago in (3, 2, 1)]
    days = [pinner.choose(None, {}, test=False, today=day).build for day in dates][::-1]
    driver.instance.add_dynamic_partitions("bench_builds", days)
    driver.create_run("b1|code=0", tags={"dagster/backfill": "x"})
    for day, code in zip(days, (1, 0, 0), strict=True):
        driver.materialize("results", f"{day}|code={code}")
    assert compared(driver) == []

    monkeypatch.setattr(comparisons, "now", lambda: now() + timedelta(minutes=1))
    (request,) = driver.tick("compare_finished_builds")
    result = driver.materialize("comparison", request.partition_key, tags=request.tags)
    assert result.success
    key = dg.AssetKey(["bench", "comparison"])
    assert driver.instance.get_materialized_partitions(key) == set(days)
    assert all(bench.warehouse.latest_verdicts("bench", day) for day in days)
    checks = driver.instance.event_log_storage.get_asset_check_execution_history(
        dg.AssetCheckKey(key, "no_regression"), limit=10
    )
    newest, *others = (check.evaluation for check in checks)
    assert newest.description.startswith(f"The newest build is {days[0]}: code=1 is failing")
    assert {evaluation.partition for evaluation in others} == set(days)
    assert compared(driver) == []


def test_a_later_comparison_settles_it(driver):
    driver.materialize("results", "b1|code=0")
    driver.materialize("comparison", "b1")
    assert compared(driver) == []


def test_a_run_whose_process_died_does_not_block_for_ever(driver):
    script = "from resources.processes import this_process; print(this_process())"
    gone = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    run = driver.create_run("b1|code=0", dg.DagsterRunStatus.STARTED)
    driver.instance.add_run_tags(
        run.run_id, {PROCESS_TAG: f"{run.run_id} {gone}", "dagster/max_retries": "0"}
    )
    assert compared(driver) == ["b1"]
    assert driver.instance.get_run_by_id(run.run_id).status.value == "FAILURE"


def test_nor_does_one_that_died_before_it_could_tag_its_process(driver):
    gone = subprocess.Popen(["true"])
    gone.wait()

    def started(location, pid):
        run = driver.create_run("b1", tags={"dagster/code_location": location})
        start = dg.DagsterEvent("PIPELINE_START", run.job_name, pid=pid)
        driver.instance.report_dagster_event(start, run.run_id)
        return run.run_id

    runs = [started("ours", gone.pid), started("ours", os.getpid()), started("theirs", gone.pid)]
    fail_orphans(driver.instance, "ours")
    states = [driver.instance.get_run_by_id(run).status.value for run in runs]
    assert states == ["FAILURE", "STARTED", "STARTED"]


def test_only_automatic_retries_continue_an_attempt(driver):
    def child(parent, number):
        tags = {"dagster/retry_number": number}
        return driver.create_run(
            "b1|code=0", tags=tags, parent_run_id=parent.run_id, root_run_id=first.run_id
        )

    first = driver.create_run("b1|code=0")
    retry = child(first, "1")
    by_hand = child(retry, "1")
    attempts = [first_run_of_attempt(driver.instance, r.run_id).run for r in (retry, by_hand)]
    assert [run.run_id for run in attempts] == [first.run_id, by_hand.run_id]


def test_today_is_on_offer_and_an_unused_day_is_withdrawn(driver, monkeypatch):
    days = [now() + timedelta(n) for n in range(3)]
    keys = [day.date().isoformat() for day in days]
    for day in days:
        monkeypatch.setattr(upkeep, "now", lambda day=day: day)
        driver.tick("keep_up")
        if day == days[0]:
            driver.materialize("results", partitions.result_key(keys[0], "code=0"))
    assert driver.instance.get_dynamic_partitions("bench_builds") == ["b1", keys[0], keys[2]]
    assert len(pacecar.results("bench")) == 1


def test_a_case_waits_for_the_one_that_it_comes_after(bench):
    cases = (
        "[{name: large, after: small}, {name: small}, {name: bad, code: 1}, {name: x, after: bad}]"
    )
    bench.suite(f"cases: {cases}\nrun: exit ${{code:-0}}")
    with Driver(bench) as driver:
        driver.instance.add_dynamic_partitions("bench_builds", ["b1"])
        for case in ("large", "x", "small", "bad"):
            driver.materialize("results", f"b1|{case}")
        assert [trial.case_name for trial in bench.trials()] == ["small", "bad"]
        assert compared(driver) == ["b1|large"]
        assert driver.materialize("results", "b1|large").success
        assert compared(driver) == ["b1"]
    verdicts = bench.cli("run", "bench", "--build", "b2", "--json").json["verdicts"]
    assert [(row["case"], row["verdict"]) for row in verdicts] == [
        ("small", "unchanged"),
        ("large", "unchanged"),
        ("bad", "failing"),
        ("x", "unmeasured"),
    ]


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_a_run_that_ends_while_its_file_is_broken_is_compared_later(driver, bench, is_reloaded):
    bench.suite("run: x", "other")
    path = bench.folder / "suites/bench.yaml"
    text, mended = path.read_text(), driver.definitions
    driver.materialize("results", "b1|code=0")
    path.write_text("run: [")
    if is_reloaded:
        driver.definitions = pacecar.load_definitions(bench.folder)
    assert compared(driver) == []
    assert compared(driver) == []
    path.write_text(text)
    driver.definitions = mended
    assert compared(driver) == ["b1"]
    assert compared(driver) == []


def test_a_comparison_that_failed_is_tried_again_a_few_times(driver, monkeypatch):
    def fail(tags):
        selection = frozenset([dg.AssetKey(["bench", "comparison"])])
        run = dg.DagsterRun("__ASSET_JOB", tags=tags, asset_selection=selection)
        driver.instance.report_run_failed(driver.instance.add_run(run))

    fail({"dagster/partition": "b1", "dagster/max_retries": "0"})
    assert compared(driver) == []
    monkeypatch.setattr(comparisons, "now", lambda: now() + timedelta(2))
    tries = 0
    while requests := driver.tick("compare_finished_builds"):
        fail({**requests[0].tags, "dagster/max_retries": "0"})
        tries += 1
    assert tries == 5


@pytest.mark.parametrize("key", ["2099-01-01", "2020-01-01", "20200101", "b1+missed", "b 1"])
def test_a_refused_key_leaves_no_rows(driver, bench, key):
    driver.instance.add_dynamic_partitions("bench_builds", [key])
    assert not driver.materialize("results", f"{key}|code=0").success
    (check,) = driver.materialize("comparison", key).get_asset_check_evaluations()
    assert not check.passed
    assert bench.warehouse.rows(Trigger, "bench") == []
    assert bench.warehouse.rows(Judgement, "bench") == []


def test_comparing_an_older_build_leaves_the_check_as_the_newest_has_it(bench):
    bench.suite("run: test ! -e broken")
    key = dg.AssetCheckKey(dg.AssetKey(["bench", "comparison"]), "no_regression")
    bench.cli("run", "bench", "--build", "old")
    bench.write("suites/broken", "")
    assert bench.cli("run", "bench", "--build", "new").code == 1
    with Driver(bench) as driver:
        storage = driver.instance.event_log_storage
        for _ in range(2):
            (own,) = driver.materialize("comparison", "old").get_asset_check_evaluations()
            shown = storage.get_latest_asset_check_execution_by_key([key])[key].evaluation
            assert own.passed
            assert not shown.passed
            assert shown.severity.value == "ERROR"
            assert "newest build is new" in shown.description

        def shown_after_voiding(build):
            record_correction("bench", build, "void", "ann", "a *hot* room_2", bench.warehouse)
            result = driver.materialize("comparison", build)
            (own,) = result.get_asset_check_evaluations()
            (event,) = result.asset_materializations_for_node("bench__comparison")
            assert own.description == rf"{build} is void, by ann: a \*hot\* room_2"
            assert (own.passed, own.severity.value) == (False, "WARN")
            assert event.metadata["verdict"].value == "void"
            page = bench.project.home / f"report/suites/bench/builds/{build}.html"
            assert event.metadata["report"].value == str(page)
            return storage.get_latest_asset_check_execution_by_key([key])[key].evaluation

        shown = shown_after_voiding("new")
        assert shown.passed
        assert "newest build is old" in shown.description
        assert shown.metadata["report"].value.endswith("/old.html")
        assert not shown_after_voiding("old").passed
