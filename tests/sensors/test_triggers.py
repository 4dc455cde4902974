"""The image sensor and the schedules, on a real instance and a fake registry."""

from datetime import timedelta

import pytest

import pacecar
from resources.model.records import now
from sensors import image_tags
from tests.support.dagster_driver import Driver
from tests.support.fake_registry import FakeRegistry
from tests.support.image_project import day, image_suite, push_days, registry  # noqa: F401

# ruff: noqa: F811
SAME_TAG = "{image: $registry/base, same_tag: true, wait: 2h}"
CRON = 'cron: "0 7 * * *"'


def told(requests):
    return [
        f"{request.tags.get('pacecar/origin', 'compare')} {request.partition_key.split('|')[0]}"
        for request in requests
    ]


def tick(driver):
    return told(driver.tick("watch_image_tags"))


def night(driver, ahead=0):
    return told(
        driver.fire(now().replace(hour=7, minute=0, second=0, microsecond=0) + timedelta(ahead))
    )


def builds(driver):
    return driver.instance.get_dynamic_partitions("bench_builds")


def reason_for(driver, key):
    (check,) = driver.materialize("comparison", key).get_asset_check_evaluations()
    row = pacecar.verdicts("bench").set_index("build").loc[key]
    assert not check.passed
    assert row.verdict == "unmeasured"
    return row.reason


def test_each_new_image_runs_once(bench, registry):
    image_suite(bench)
    push_days(registry, 3, 200, 89, 5)
    with Driver(bench) as driver:
        assert tick(driver) == [f"sensor {day(3)}"]
        assert builds(driver) == [day(89), day(5), day(3)]

        registry.push("app", day(3), "app 3")
        registry.push("app", f"sha256-{'a' * 64}.sig", "signature")
        registry.push("app", day(2), "app 3")  # The same digest under a new tag.
        assert tick(driver) == tick(driver) == []
        assert f"has the digest of {day(3)}" in reason_for(driver, day(2))

        push_days(registry, 1, 0)
        assert tick(driver) == [f"sensor {day(1)}", f"sensor {day(0)}"]
        moved = registry.push("app", day(0), "rebuilt")
        assert tick(driver) == [f"sensor {day(0)}@{moved[7:19]}"]

        driver.cursors.clear()
        assert tick(driver) == []


def test_a_fixed_tag_is_a_new_build_each_time_it_moves(bench, registry):
    image_suite(bench, nightly="{image: $registry/app:nightly}")
    with Driver(bench) as driver:
        assert tick(driver) == []
        assert builds(driver) == []
        registry.push("app", "nightly", "one")
        assert tick(driver) == ["sensor nightly"]
        second = registry.push("app", "nightly", "two")
        assert tick(driver) == [f"sensor nightly@{second[7:19]}"]


def test_commit_tags_are_launched_as_they_appear(bench, registry):
    image_suite(bench, nightly="{image: $registry/app, tags: '[0-9a-f]{7}'}")
    for tag in ("ccccccc", "ddddddd", "eeeeeee", "fffffff"):
        registry.push("app", tag, tag)
    with Driver(bench) as driver:
        assert tick(driver) == []
        registry.push("app", "aaaaaaa", "new")
        assert tick(driver) == ["sensor aaaaaaa"]


def test_a_quiet_tick_makes_few_requests(bench, registry):
    registry.page_size = None
    for name in ("bench", "twin"):
        image_suite(bench, nightly="{image: $registry/app, tags: 'v.*'}", name=name)
    for number in range(1000):
        registry.push("app", f"v1.{number}", str(number))
    with Driver(bench) as driver:
        assert tick(driver) == ["sensor v1.999"] * 2
        registry.requests.clear()
        assert tick(driver) == []
        assert len(registry.requests) <= 6
        registry.delete("app", "v1.999")
        assert tick(driver) == []


def test_a_registry_in_trouble_holds_up_no_other_and_loses_no_tag(bench, registry):
    with FakeRegistry() as other:
        image_suite(bench)
        image_suite(bench, nightly=f"{{image: '{other.host}/app', tags: '.*'}}", name="away")
        with Driver(bench) as driver:
            tick(driver)
            other.push("app", "v1")
            other.down = True
            push_days(registry, 0)
            assert tick(driver) == [f"sensor {day(0)}"]
            assert tick(driver) == []
            assert other.host in driver.last_tick.skip_message
            other.down = False
            assert tick(driver) == ["sensor v1"]

            other.script = [(429, {"Retry-After": "3600"}, b"")]
            tick(driver)
            other.requests.clear()
            tick(driver)
            assert other.requests == []


def test_stable_with_the_same_tag_is_waited_for_within_a_limit(bench, registry, monkeypatch):
    image_suite(bench, stable=SAME_TAG)
    push_days(registry, 1)
    with Driver(bench) as driver:
        assert tick(driver) == []
        assert "is waiting" in driver.last_tick.skip_message
        push_days(registry, 1, repo="base")
        assert tick(driver) == [f"sensor {day(1)}"]

        push_days(registry, 0)
        assert tick(driver) == []
        monkeypatch.setattr(image_tags, "now", lambda: now() + timedelta(hours=3))
        assert tick(driver) == [f"compare {day(0)}"]
        assert f"has no tag {day(0)}. Waited 2 h." in reason_for(driver, day(0))


def test_catch_up_backfills_its_window_behind_tonight(bench, registry):
    image_suite(bench, "{new_tag: true, catch_up: 3d}")
    push_days(registry, 9, 3, 1, 0)
    with Driver(bench) as driver:
        requests = driver.tick("watch_image_tags")
        assert told(requests) == [f"sensor {day(0)}", f"backfill {day(1)}", f"backfill {day(3)}"]
        assert [int(request.tags["dagster/priority"]) for request in requests] == [10, -1, -1]


def test_a_schedule_and_the_sensor_share_each_image_and_a_stale_night_is_reported(bench, registry):
    image_suite(bench, f"{{new_tag: true, {CRON}}}")
    push_days(registry, 1)
    with Driver(bench) as driver:
        assert tick(driver) == [f"sensor {day(1)}"]
        assert night(driver) == []
        push_days(registry, 0)
        assert night(driver, 1) == [f"schedule {day(0)}"]
        assert tick(driver) == []
        assert night(driver, 2) == [f"compare {day(-2)}+missed"]
        assert f"no new image: the pins are still those of {day(0)}" in reason_for(
            driver, f"{day(-2)}+missed"
        )
        registry.down = True
        assert night(driver, 3) == [f"compare {day(-3)}+missed"]


def test_a_cron_only_suite_registers_tags_and_its_schedule_can_wait_for_stable(bench, registry):
    image_suite(bench, f"{{{CRON}}}", stable=SAME_TAG)
    push_days(registry, 1, 0)
    with Driver(bench) as driver:
        assert tick(driver) == []
        assert builds(driver) == [day(1), day(0)]
        assert night(driver) == []
        push_days(registry, 0, repo="base")
        assert tick(driver) == [f"schedule {day(0)}"]
        assert tick(driver) == []


def test_a_build_from_the_path_runs_every_night(bench):
    bench.suite(f"run: 'true'\ntrigger: {{{CRON}, timezone: asia/tokyo}}")
    with Driver(bench) as driver:
        assert night(driver) == night(driver, 1) == [f"schedule {day(0)}"]
        assert driver.definitions.schedules[0].execution_timezone == "Asia/Tokyo"


@pytest.mark.parametrize(("environment", "status"), [("prod", "RUNNING"), ("staging", "STOPPED")])
def test_triggers_start_only_in_prod(bench, registry, environment, status):
    site = bench.folder / "pacecar.yaml"
    site.write_text(site.read_text().replace("prod", environment))
    image_suite(bench, f"{{new_tag: true, {CRON}}}")
    repository = pacecar.load_definitions().get_repository_def()
    triggers = [repository.get_sensor_def("watch_image_tags"), *repository.schedule_defs]
    assert [trigger.default_status.value for trigger in triggers] == [status] * 2
    assert registry.requests == []


def test_pools_get_their_targets_limits(bench, registry):
    image_suite(bench)
    with Driver(bench) as driver:
        driver.tick("keep_up")
        pool = driver.definitions.resolve_assets_def(["bench", "results"]).op.pool
        assert driver.instance.event_log_storage.get_concurrency_info(pool).slot_count == 3


@pytest.mark.parametrize("launch", [tick, night])
def test_a_trigger_that_ticks_before_keep_up_limits_its_pool(bench, registry, launch):
    image_suite(bench, f"{{new_tag: true, {CRON}}}")
    push_days(registry, 0)
    with Driver(bench) as driver:
        pools = driver.instance.event_log_storage
        pools.set_concurrency_slots("comparisons", 7)  # As a person may do in the UI.
        assert launch(driver)
        assert pools.get_concurrency_info("target_far").slot_count == 3
        assert pools.get_concurrency_info("comparisons").slot_count == 7


def test_a_schedule_launches_a_late_pair_and_never_an_old_image_again(bench, registry):
    image_suite(bench, f"{{{CRON}}}", stable=SAME_TAG)
    push_days(registry, 3)
    with Driver(bench) as driver:
        assert night(driver) == []
        push_days(registry, 3, 2, 1, repo="base")
        assert night(driver, 1) == [f"schedule {day(3)}"]
        push_days(registry, 2)
        assert night(driver, 2) == [f"schedule {day(2)}"]
        registry.push("app", day(1), "app 3")
        assert night(driver, 3) == [f"compare {day(-3)}+missed"]
