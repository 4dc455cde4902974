"""Schedules are named in words, and an instance with the former names loses nothing by it."""

import logging
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.scheduler.instigation import TickStatus
from dagster._core.test_utils import (
    InProcessTestWorkspaceLoadTarget,
    create_test_daemon_workspace_context,
    freeze_time,
)
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._scheduler.scheduler import launch_scheduled_runs

from benchmark_assets.assets.undocumented import carry_over_schedules
from benchmark_assets.catalog.project import Project
from pacecar.instance import dagster_environment
from resources.model.records import fingerprint
from sensors.schedule_names import schedule_name

CRON, NAME = "0 7 * * 1-5", "Mon_to_Fri_0700_UTC"
FORMER = f"cron_{fingerprint(CRON)[:6]}_UTC"
MONDAY = datetime(2026, 1, 5, 7, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "name"),
    [
        ("0 7 * * *", "daily_0700"),
        ("30 7,19 * * *", "daily_0730_and_1930"),
        ("0 7 * * 1-5", "Mon_to_Fri_0700"),
        ("0 0 * * SAT,SUN", "SAT_and_SUN_0000"),
        ("0 0 1 * *", "day_1_of_month_0000"),
        ("0 0 1 1-12/3 *", "in_Jan_to_Dec_every_3_day_1_0000"),
        ("15 * * * *", "hourly_at_minute_15"),
        ("*/15 * * * *", "every_15_minutes"),
        ("0 */6 * * *", "every_6_hours_at_minute_0"),
    ],
)
def test_a_name_says_when(cron, name):
    assert schedule_name(cron, "Europe/Zurich") == f"{name}_Europe_Zurich"


def test_schedules_that_had_states_of_their_own_are_not_merged():
    common = ["*", "*/2", "1", "01", "1,2", "1-2", "1-5/2", "*,1"]
    fields = product(common, common, common[:4], ["*", "1", "JAN"], [*common[1:], "0", "7", "SUN"])
    crons = [" ".join(one) for one in fields]
    assert len({schedule_name(cron, "UTC") for cron in crons}) == len(crons)


@contextmanager
def scheduler(bench, instance, version):
    """Dagster's own scheduler on the project. Each version is a file, as Dagster caches them."""
    file = bench.folder / f"{version}.py"
    file.write_text(f"import pacecar\ndefs = pacecar.load_definitions({str(bench.folder)!r})")
    code = LoadableTargetOrigin(python_file=str(file), attribute="defs")
    target = InProcessTestWorkspaceLoadTarget(InProcessCodeLocationOrigin(code, location_name="p"))
    with create_test_daemon_workspace_context(target, instance) as workspace:

        def iterate(at):
            with freeze_time(at):
                errors = launch_scheduled_runs(workspace, logging.getLogger(), at, {})
                assert not any(list(errors))

        location = workspace.create_request_context().get_code_location("p")
        (schedule,) = location.get_repository("__repository__").get_schedules()
        yield schedule, iterate


@pytest.mark.parametrize(
    ("environment", "switch", "is_before_daemon", "ticks"),
    [
        ("prod", "stop_schedule", True, 0),
        ("prod", "stop_schedule", False, 0),
        ("dev", "start_schedule", False, 2),
        ("prod", None, True, 2),
    ],
)
def test_an_old_instance_keeps_its_state_and_each_tick_runs_once(
    bench, monkeypatch, environment, switch, is_before_daemon, ticks
):
    bench.write("pacecar.yaml", f"environment: {environment}")
    bench.suite(f"run: 'true'\ntrigger: {{cron: '{CRON}'}}")
    minute, tuesday = timedelta(minutes=1), MONDAY + timedelta(days=1)
    with bench.instance() as instance:
        with monkeypatch.context() as old:
            old.setattr("sensors.schedules.schedule_name", lambda *_: FORMER)
            with scheduler(bench, instance, "old") as (schedule, iterate):
                iterate(MONDAY - minute)
                ids = schedule.get_remote_origin_id(), schedule.selector_id
                with freeze_time(MONDAY - minute):
                    if switch == "start_schedule":
                        instance.start_schedule(schedule)
                    elif switch:
                        instance.stop_schedule(*ids, schedule)
                iterate(MONDAY)
        if not switch:  # The daemon died after it had launched the run.
            instance.update_tick(instance.get_ticks(*ids)[0].with_status(TickStatus.STARTED))

        if is_before_daemon:
            dagster_environment(Project(bench.folder))
        with scheduler(bench, instance, "new") as (schedule, iterate):
            assert schedule.name == NAME
            iterate(MONDAY + minute)
            assert instance.get_runs_count() == min(ticks, 1)
            if not is_before_daemon:
                # A tick comes before `keep_up` does. It is a day away, so the state must last.
                with monkeypatch.context() as slow:
                    slow.setattr(
                        "dagster._scheduler.scheduler.RETAIN_ORPHANED_STATE_INTERVAL_SECONDS", 1e6
                    )
                    iterate(tuesday)
            for _ in range(2):
                carry_over_schedules(instance, {FORMER: NAME}, "p")
            iterate(tuesday + minute)
        (state,) = instance.all_instigator_state()
        assert (state.name, state.is_running) == (NAME, bool(ticks))
        assert instance.get_runs_count() == ticks
