import socket

import pytest

from tests.support.image_project import day, image_suite, push_days, registry  # noqa: F401
from tests.support.rows import trial

# ruff: noqa: F811


def dry_run(bench, *options):
    result = bench.cli("backfill", "bench", "--dry-run", "--json", *options)
    return [entry["build"] for entry in result.json["partitions"]]


def test_ranges_by_tag_or_date(bench, registry):
    image_suite(bench)
    push_days(registry, 9, 7, 5, 3)
    assert dry_run(bench, "--from", day(7), "--to", day(5)) == [day(7), day(5)]
    assert dry_run(bench, "--from", day(8).replace("-", "/")) == [day(7), day(5), day(3)]

    rows = [
        trial(build=day(7)),
        trial(1, "nightly", build=day(7)),
        trial(1, outcome="lost", build=day(5)),
    ]
    for row in rows:
        bench.warehouse.store_trial(row, [])
    assert dry_run(bench, "--from", day(7), "--missing") == [day(5), day(3)]


@pytest.mark.parametrize(
    ("start", "words"), [("01/02/2026", "year first"), (day(1), "has no build")]
)
def test_bad_ranges(bench, registry, start, words):
    image_suite(bench)
    push_days(registry, 3)
    result = bench.cli("backfill", "bench", "--from", start)
    assert result.code == 2
    assert words in result.err


def test_a_backfill_limits_its_pool_before_any_daemon_has_run(bench, registry):
    image_suite(bench)
    push_days(registry, 3)
    assert bench.cli("backfill", "bench", "--from", day(3)).code == 0
    with bench.instance() as instance:
        assert instance.event_log_storage.get_concurrency_info("target_far").slot_count == 3


def test_doctor_says_what_to_fix(bench, registry):
    image_suite(bench)
    bench.write("suites/bad.yaml", "rnu: x")
    result = bench.cli("doctor", "--json")
    fixes = {row["part"]: row["cure"] for row in result.json if not row["ok"]}
    assert result.code == 2
    assert set(fixes) == {"suites", "target far", f"registry {registry.host}"}
    assert "absent" in fixes["target far"]
    assert "no tag that fits" in fixes[f"registry {registry.host}"]


def test_doctor_is_content_with_a_fresh_project(bench):
    bench.cli("init")
    result = bench.cli("doctor")
    assert result.code == 0
    assert "FIX" not in result.out


@pytest.mark.parametrize(
    ("module", "name", "code"),
    [
        ("dagster", "QueuedRunCoordinator", 0),
        ("dagster.core.run_coordinator", "QueuedRunCoordinator", 0),
        ("dagster._core.run_coordinator", "DefaultRunCoordinator", 2),
        (
            "dagster._core.run_coordinator.sync_in_memory_run_coordinator",
            "SyncInMemoryRunCoordinator",
            2,
        ),
        ("dagster", "QueuedCoordinator", 2),
    ],
)
def test_doctor_fails_on_an_instance_with_no_run_queue(bench, monkeypatch, module, name, code):
    bench.cli("init")
    pools = "concurrency: {pools: {granularity: run}}"
    path = bench.write(
        "home/dagster.yaml", f"{pools}\nrun_coordinator: {{module: {module}, class: {name}}}"
    )
    monkeypatch.setenv("DAGSTER_HOME", str(path.parent))

    result = bench.cli("doctor", "--json")

    assert result.code == code
    failed = [row["check"] for row in result.json if not row["ok"]]
    assert failed == (["has a run queue"] if code else [])


@pytest.mark.parametrize(
    ("environment", "warned"),
    [("production", True), ("live", True), ("prod", False), ("dev", False)],
)
def test_doctor_and_ui_warn_of_an_environment_that_stops_triggers(bench, environment, warned):
    bench.cli("init")
    bench.write("pacecar.yaml", f"environment: {environment}")
    words = f"start stopped, because `environment` in pacecar.yaml is {environment!r}"

    doctor = bench.cli("doctor")
    with socket.create_server(("127.0.0.1", 0)) as taken:  # So that the UI stops before Dagster.
        ui = bench.cli("ui", "--port", str(taken.getsockname()[1]))

    assert doctor.code == 0
    assert (words in doctor.out) == warned
    assert (words in ui.err) == warned
