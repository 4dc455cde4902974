from datetime import timedelta

import dagster as dg
import pytest

from benchmark_assets.assets.report import REPORT
from benchmark_assets.builds.corrections import record_correction
from tests.support.dagster_driver import Driver
from tests.support.finding_nights import Nights
from tests.support.rows import START


@pytest.fixture
def driver(bench, monkeypatch):
    Nights(bench).compare(0, 0.2)
    with Driver(bench) as driver:

        def asks_at(minute):
            monkeypatch.setattr("sensors.reporting.now", lambda: START + timedelta(minutes=minute))
            return len(driver.tick("refresh_report"))

        def compare():
            event = dg.AssetMaterialization(["bench", "comparison"])
            driver.instance.report_runless_asset_event(event)

        driver.asks_at, driver.compare = asks_at, compare
        yield driver


def test_a_burst_of_news_makes_one_report_and_silence_makes_one_too(driver, bench):
    asked = [driver.asks_at(0)]
    for minute in (10, 11, 12):
        driver.compare()
        asked.append(driver.asks_at(minute))
    assert asked == [0, 0, 0, 0]
    due = f"{START + timedelta(minutes=14):%H:%M:%S}"
    assert driver.last_tick.skip_message.endswith(f"The report is next written at {due} UTC.")
    assert [driver.asks_at(minute) for minute in (14, 20, 190, 200)] == [1, 0, 0, 1]

    assert bench.cli("accept", "bench", "--reason", "fine", "--by", "me").code == 0
    assert [driver.asks_at(minute) for minute in (210, 213, 220)] == [0, 1, 0]
    record_correction("bench", "d0", "void", "me", "a bad night", bench.warehouse)
    assert [driver.asks_at(minute) for minute in (230, 233, 240)] == [0, 1, 0]


def test_endless_news_is_not_waited_out_but_a_running_report_is(driver):
    run = dg.DagsterRun("__ASSET_JOB", asset_selection=frozenset([REPORT]))
    driver.instance.add_run(run)
    asked = []
    for minute in (0, 10, 20, 30):
        driver.compare()
        if minute == 30:
            driver.instance.report_run_failed(run)
        asked.append(driver.asks_at(minute))
    assert asked == [0, 0, 0, 1]


def test_the_asset_writes_where_the_site_file_says(bench):
    Nights(bench).compare(0, 0.2)
    bench.write("pacecar.yaml", "report: {path: public}")
    with Driver(bench) as driver:
        job = driver.definitions.resolve_implicit_global_asset_job_def()
        job.execute_in_process(instance=driver.instance, asset_selection=[REPORT])
    assert "1 open finding, 1 new" in (bench.folder / "public/index.html").read_text()
