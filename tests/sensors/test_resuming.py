"""An attempt whose last retry died is continued, a few times, unless somebody stopped it."""

from datetime import timedelta
from types import SimpleNamespace

import dagster as dg
import pytest
from dagster._core.execution.backfill import BulkActionStatus

from benchmark_assets.assets import failures
from benchmark_assets.assets.run_identity import PROCESS_TAG, RESUMES_TAG, first_run_of_attempt
from benchmark_assets.execution.measurer import Measurer
from resources.errors import Unavailable
from resources.model.records import now
from sensors import comparisons, resuming, runs
from tests.support.dagster_driver import Driver

Status = dg.DagsterRunStatus
SENSOR = "compare_finished_builds"
KEY = "b1|code=0"


@pytest.fixture
def driver(bench, monkeypatch):
    """Ticks come a quarter of an hour late, when every rest is over."""
    bench.suite("matrix: {code: [0, 1]}\nrun: exit $code\nrounds: 2")
    monkeypatch.setattr(resuming, "now", lambda: now() + timedelta(minutes=15))
    with Driver(bench) as driver:
        driver.instance.add_dynamic_partitions("bench_builds", ["b1"])
        yield driver


def kill(driver, run=None, **tags):
    """Fail a run, by default a new one, as one for which Dagster has no retry left."""
    run = run or driver.create_run(KEY, Status.STARTED, tags)
    driver.instance.report_run_failed(run)
    driver.instance.add_run_tags(run.run_id, {"dagster/will_retry": "false"})
    return run


def asked(driver):
    return [request.partition_key for request in driver.tick(SENSOR)]


def test_a_resumption_carries_on_after_the_stored_trials(driver, bench, monkeypatch):
    store = Measurer._store

    def store_and_die(*arguments):
        store(*arguments)
        raise Unavailable("The warehouse is away.")

    with monkeypatch.context() as patch:
        patch.setattr(Measurer, "_store", store_and_die)
        patch.setattr(failures, "_OUTAGE_RETRIES", 0)
        first = driver.materialize("results", KEY, tags={"dagster/priority": "10"})
    (request,) = driver.tick(SENSOR)
    assert request.tags["dagster/priority"] == "10"
    second = driver.materialize("results", request.partition_key, tags=request.tags)
    assert [(trial.round, trial.attempt, trial.run_id) for trial in bench.trials()] == [
        (1, first.run_id, first.run_id),
        (2, first.run_id, second.run_id),
    ]
    assert asked(driver) == ["b1"]


def test_a_resumption_before_keep_up_limits_its_pool_but_its_preview_does_not(driver):
    pools = driver.instance.event_log_storage
    kill(driver)
    driver.preview(SENSOR)
    assert pools.get_concurrency_keys() == set()
    assert asked(driver) == [KEY]
    assert pools.get_concurrency_info("target_local").slot_count == 1


def test_it_is_resumed_three_times_and_then_compared(driver):
    first = kill(driver)
    for _ in range(3):
        assert not runs.attempt_is_over(driver.instance, first.run_id)
        (request,) = driver.tick(SENSOR)
        run = driver.create_run(request.partition_key, Status.STARTED, request.tags)
        assert not runs.attempt_is_over(driver.instance, first.run_id)
        context = SimpleNamespace(instance=driver.instance, run=run, retry_number=8)
        is_left_for_another = failures.is_retried(context, Unavailable())
        kill(driver, run)
        assert is_left_for_another != runs.attempt_is_over(driver.instance, first.run_id)
    assert runs.attempt_is_over(driver.instance, first.run_id)
    assert asked(driver) == ["b1"]


def test_the_comparison_waits_out_the_rest_though_another_case_ended_later(driver, monkeypatch):
    monkeypatch.setattr(resuming, "now", now)
    kill(driver)
    driver.materialize("results", "b1|code=1")
    assert asked(driver) == []


def test_dagsters_own_retries_come_first(driver):
    driver.instance.report_run_failed(driver.create_run(KEY, Status.STARTED))
    assert asked(driver) == []


def test_a_failed_workload_is_a_result(driver):
    driver.materialize("results", "b1|code=1")
    assert asked(driver) == ["b1"]


def test_a_run_that_may_not_be_retried_is_not_resumed(driver):
    kill(driver, **{"dagster/max_retries": "0"})
    assert asked(driver) == ["b1"]


def test_nor_is_one_that_failed_while_it_was_being_cancelled(driver):
    run = driver.create_run(KEY, Status.STARTED)
    driver.instance.report_run_canceling(run)
    kill(driver, run)
    assert asked(driver) == ["b1"]


def test_one_that_died_while_it_was_being_cancelled_is_not_even_retried(driver, monkeypatch):
    run = driver.create_run(KEY, Status.CANCELING)
    monkeypatch.setattr(runs, "tagged_process_is_alive", lambda _, tag: tag != PROCESS_TAG)
    assert asked(driver) == ["b1"]
    assert driver.instance.get_run_by_id(run.run_id).status is Status.CANCELED


def test_nor_is_one_of_a_cancelled_backfill(driver, monkeypatch):
    cancelled = SimpleNamespace(status=BulkActionStatus.CANCELED)
    monkeypatch.setattr(dg.DagsterInstance, "get_backfill", lambda *_: cancelled)
    kill(driver, **{"dagster/backfill": "abc"})
    assert asked(driver) == ["b1"]


def test_nor_is_one_whose_case_somebody_ran_again(driver):
    kill(driver)
    driver.materialize("results", KEY)
    assert asked(driver) == ["b1"]


def test_nor_is_an_old_one(driver, monkeypatch):
    kill(driver)
    monkeypatch.setattr(runs, "now", lambda: now() + timedelta(hours=2))
    assert asked(driver) == ["b1"]


def test_a_preview_offers_no_resumption_and_committing_it_loses_none(driver):
    kill(driver)
    preview = driver.preview(SENSOR)
    assert preview.run_requests == []
    driver.cursors[SENSOR] = preview.cursor
    assert asked(driver) == [KEY]


def test_a_resumption_that_is_executed_again_by_hand_starts_afresh(driver):
    tags = {RESUMES_TAG: kill(driver).run_id}
    parent = driver.create_run(KEY, tags=tags).run_id
    by_hand = driver.create_run(KEY, tags=tags, parent_run_id=parent, root_run_id=parent)
    first = first_run_of_attempt(driver.instance, by_hand.run_id)
    assert first.run.run_id == by_hand.run_id


@pytest.mark.parametrize("asset", ["results", "comparison"])
def test_a_retry_that_dagster_never_launches_is_not_waited_for(driver, monkeypatch, asset):
    key = KEY if asset == "results" else "b1"
    run = driver.create_run(key, Status.STARTED, asset=asset)
    driver.instance.report_run_failed(run)
    driver.instance.add_run_tags(run.run_id, {"dagster/will_retry": "true"})
    assert asked(driver) == []
    assert asked(driver) == []
    for module in (runs, comparisons):
        monkeypatch.setattr(module, "now", lambda: now() + timedelta(minutes=6))
    assert asked(driver) + asked(driver) == [key]
