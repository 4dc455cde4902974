"""No one suite stops the code location."""

import dagster as dg
import pytest

import pacecar
from benchmark_assets.assets import suite_asset
from tests.support.dagster_driver import Driver


def loaded(bench):
    """The names of the schedules, and the descriptions of the assets by key."""
    repository = pacecar.load_definitions(bench.folder).get_repository_def()
    repository.load_all_definitions()
    nodes = repository.asset_graph.asset_nodes
    assets = {node.key.to_user_string(): node.description for node in nodes}
    return [schedule.name for schedule in repository.schedule_defs], assets


def test_one_time_in_two_spellings_is_one_schedule(bench):
    bench.suite('run: x\ntrigger: {cron: "12 9 * * *"}', "one")
    bench.suite('run: x\ntrigger: {cron: "12 09 * * *"}', "two")
    (schedule,) = pacecar.load_definitions(bench.folder).get_repository_def().schedule_defs
    assert schedule.name == "daily_0912_UTC"
    assert "one, two" in schedule.description


@pytest.mark.parametrize("owner", [".a@example.com", "a@under_score.example", "a b"])
def test_an_owner_that_is_no_address_to_dagster_loads(bench, owner):
    bench.suite(f"run: x\nowner: '{owner}'")
    assert "bench/results" in loaded(bench)[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("owner: 'team:'", "names no team"),
        ("trigger: {cron: '0 0 30 2 1'}", "no cron schedule"),
        ("trigger: {cron: '0 0 31 4 MON'}", "no cron schedule"),
    ],
)
def test_what_dagster_would_refuse_is_a_fault_of_its_file(bench, line, cause):
    bench.suite("run: x", "good")
    bench.write("suites/bad.yaml", f"run: x\n{line}")
    _, assets = loaded(bench)
    assert "good/results" in assets
    assert cause in assets["invalid_suites/bad_yaml"]
    assert "bad.yaml:2" in bench.cli("status").out


def test_so_is_what_only_dagster_refuses(bench, monkeypatch):
    monkeypatch.setattr(suite_asset, "_ADDRESS", suite_asset.re.compile(".*"))
    bench.suite("run: x", "good")
    bench.suite("run: x\nowner: nobody\nbisect: true\ntrigger: {cron: '@daily'}", "bad")
    schedules, assets = loaded(bench)
    assert schedules == []
    assert "good/results" in assets
    assert "Invalid owner" in assets["invalid_suites/bad_yaml"]
    assert "Dagster refuses" in bench.cli("run", "bad").err


def test_a_broken_suite_keeps_its_place_and_fails_with_its_error(bench):
    good = "name: bench\nrun: 'true'\nmatrix: {n: [1, 2]}\nbisect: true\ntrigger: {cron: '@daily'}"

    def graph(driver):
        repository = driver.definitions.get_repository_def()
        nodes = (n for n in repository.asset_graph.asset_nodes if n.group_name != "invalid_suites")
        places = {n.key: (n.group_name, n.parent_keys, n.partitions_def) for n in nodes}
        return places, [schedule.name for schedule in repository.schedule_defs]

    def checks(driver):
        keys = list(driver.definitions.get_repository_def().asset_graph.asset_check_keys)
        found = driver.instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        return {k.asset_key.to_user_string(): k in found and found[k].evaluation for k in keys}

    bench.write("suites/other.yaml", good)
    assert bench.cli("run", "bench", "--build", "b1", "--rounds", "1").code == 0
    with Driver(bench) as driver:
        driver.tick("keep_up")
        before, passed = graph(driver), checks(driver)
        assert passed["bench/comparison"].passed

    bench.write("suites/other.yaml", "\0")
    with Driver(bench) as driver:
        assert graph(driver) == before
        assert not any(checks(driver).values())
        driver.tick("keep_up")
        assert "other.yaml" in driver.last_tick.skip_message
        assert {"bench/comparison", "invalid_suites/other_yaml"} < set(checks(driver))
        assert all(not c.passed and "other.yaml" in c.description for c in checks(driver).values())
        (failure,) = driver.materialize("results", "b1|n=1").get_step_failure_events()
        assert "other.yaml" in failure.step_failure_data.user_failure_data.description
        assert not checks(driver)["bench/results"].passed

    bench.write("suites/other.yaml", good)
    with Driver(bench) as driver:
        assert checks(driver) == passed
        assert driver.instance.has_dynamic_partition("bench_builds", "b1")


def test_broken_files_that_were_never_seen_get_the_names_that_are_free(bench):
    bench.suite("run: x", "good")
    bench.write("suites/twin.yaml", "name: good\nrun: x")
    bench.write("suites/a-b.yaml", "name: 'told'\nrun: [")
    bench.write("suites/a_b.yaml", "name: Told\nrnu: x")
    bench.write("suites/stem.yaml", "name: [no, name]")
    bench.write("suites/1 2.yaml", "[")
    dg.Definitions.validate_loadable(pacecar.load_definitions(bench.folder))
    _, assets = loaded(bench)
    assert {key for key in assets if "results" in key} == {
        f"{name}/results" for name in ("good", "told", "stem")
    }
    assert "can't be loaded" not in assets["good/results"]
    assert sum(key.startswith("invalid_suites/") for key in assets) == 5
