import subprocess

import dagster as dg
import pytest

from benchmark_assets.bisection.log import current_bisections
from benchmark_assets.findings.ledger import current_findings
from tests.support.dagster_driver import Driver

REPORT = """echo "{\\"metrics\\": {\\"rate\\": $rate}}" > "$PACECAR_OUTPUT/metrics.jsonl\""""
READ = "read: jsonl\nmetrics: {rate: {better: higher}}\nrounds: 2"


def versions(bench, script, more=""):
    """A suite with one channel, whose builds are `V=1`, `V=2` and so on."""
    run = f"rate=100; {script}; {REPORT}"
    bench.suite(f"builds: {{nightly: {{env: {{V: 9}}}}}}\nrun: |\n  {run}\n{READ}\n{more}")


def bisect(bench, count, *arguments):
    builds = ",".join(f"V={number}" for number in range(1, count + 1))
    return bench.cli("bisect", "bench", "--builds", builds, *arguments)


def commit(bench, *rates):
    """To the repository `trainer`, whose file `rate` is the workload's. Returns the commits."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-C", "trainer"]
    made = []
    for rate in rates:
        bench.write("trainer/rate", str(rate))
        for command in ("init -qb main", "add .", "commit -qm change --allow-empty"):
            subprocess.run([*git, *command.split()], check=True, capture_output=True)
        made.append(subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip())
    return made


def git_suite(bench, more=""):
    run = f'rate=$(cat "$PACECAR_GIT/trainer/rate"); [ $rate != crash ]; {REPORT}'
    builds = "{stable: {git: {repository: ../trainer, ref: v1}}, nightly: {git: ../trainer}}"
    subprocess.run(["git", "-C", "trainer", "tag", "v1"], check=True)
    bench.suite(f"builds: {builds}\nrun: |\n  {run}\n{READ}\n{more}")


def test_a_regression_is_found_past_a_broken_build_and_then_remembered(bench):
    versions(bench, "[ $V != 3 ]; [ $V -lt 5 ] || rate=90")
    found = bisect(bench, 5, "--json")
    assert found.code == 0
    assert found.json["first_bad"] == "V=5"
    assert found.json["last_good"] == "V=4"
    assert found.json["change"] == pytest.approx(-0.1)
    assert found.json["trials"] == len(bench.trials())
    assert {trial.origin for trial in bench.trials()} == {"bisect"}
    assert "failed" in {trial.outcome for trial in bench.trials()}

    again = bisect(bench, 5)
    assert "The first bad build is V=5." in again.out
    assert "env V: 4 → 5" in again.out
    assert len(bench.trials()) == found.json["trials"]
    assert bench.cli("query", "SELECT build FROM current_verdicts", "--json").json == []
    with bench.instance() as instance:
        assert instance.get_dynamic_partitions("bench_builds") == []


def test_a_newly_failing_test_is_followed_though_another_always_fails(bench):
    bench.suite("""
        builds: {nightly: {env: {V: 9}}}
        run: |
          [ $V -lt 2 ] || new='<failure/>'
          echo "<testsuite><testcase name='old'><failure/></testcase>
            <testcase name='new'>$new</testcase></testsuite>" > "$PACECAR_OUTPUT/tests.xml"
        read: {format: junit, path: tests.xml}
    """)
    found = bisect(bench, 3, "--json").json
    assert found["first_bad"] == "V=2"
    assert found["dimensions"] == {"test": "new"}


def test_ends_that_do_not_differ_name_nobody(bench):
    versions(bench, "true")
    result = bisect(bench, 8, "--json")
    assert result.code == 3
    assert result.json["first_bad"] is None
    assert result.json["trials"] == 4
    assert "no worse" in result.json["reason"]


def test_a_spent_budget_leaves_a_range(bench):
    versions(bench, "[ $V -lt 5 ] || rate=90", "budget: 0.000001 chip-hours")
    result = bisect(bench, 8, "--json")
    assert result.code == 3
    assert result.json["first_bad"] is None
    assert "budget" in result.json["reason"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--good V=1", "Give both"),
        ("--good V=1 --bad V=2", "--builds V=1,...,V=2"),
        ("--builds V=1", "at least two"),
        ("--builds V=1,V=2,V=1", "V=1 twice"),
        ("--builds V=1,2,V=3", "--builds 2: this build has only `env`"),
        ("--builds V=1,V=2 --good V=2 --bad V=1", "must come before"),
        ("--builds V=1,V=2 --bad V=3", "not among"),
    ],
)
def test_bad_input(bench, arguments, message):
    versions(bench, "true")
    result = bench.cli("bisect", "bench", *arguments.split())
    assert result.code == 2, result.err
    assert message in result.err, result.err


def test_the_commit_that_broke_it(bench):
    commits = commit(bench, 100)
    git_suite(bench)
    commits += commit(bench, 100, "crash", "crash")
    assert "no ancestor" in bench.cli("bisect", "bench", "--good", "main", "--bad", "v1").err
    found = bench.cli("bisect", "bench", "--good", "v1", "--bad", "main", "--json").json
    assert [found["last_good"], found["first_bad"]] == commits[1:3]


def test_the_sensor_bisects_a_finding_once_and_survives_losing_its_cursor(bench):
    commits = commit(bench, 100)
    git_suite(bench, "bisect: true")
    assert bench.cli("run", "bench", "--build", "monday").code == 0
    commits += commit(bench, 100, 80, 80)
    assert bench.cli("run", "bench", "--build", "tuesday").code == 1
    with Driver(bench) as driver:
        while requests := driver.tick("bisect_findings"):
            (request,) = requests
            assert "target_local" in driver.instance.event_log_storage.get_concurrency_keys()
            assert driver.tick("bisect_findings") == []
            driver.materialize("results", request.partition_key, tags=request.tags)
            driver.cursors.clear()
        shown = driver.instance.get_latest_materialization_event(
            dg.AssetKey(["bench", "bisection"])
        )
        assert shown.asset_materialization.metadata["first bad"].value == commits[2]
        assert driver.tick("bisect_findings") == []
        assert driver.tick("compare_finished_builds") == []
        driver.tick("keep_up")
        assert not [k for k in driver.instance.get_dynamic_partitions("bench_builds") if "+" in k]
    (row,) = current_bisections("bench", bench.warehouse)
    assert row.finding == current_findings("bench", bench.warehouse)[0].finding
    assert row.build == "tuesday"
    assert row.state == "found"
    assert row.last_good == commits[1]
    assert f"{commits[1][:12]} → {commits[2][:12]}" in row.what_changed
