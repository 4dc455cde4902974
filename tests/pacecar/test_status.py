"""`pacecar status`."""

import subprocess
import sys

import dagster as dg

from benchmark_assets.assets.run_identity import PROCESS_TAG
from benchmark_assets.assets.undocumented import PARTITION_TAG
from resources.processes import this_process
from tests.support.finding_nights import SUITE, Nights, said
from tests.support.rows import pinned, trial


def test_an_empty_warehouse(bench):
    bench.suite(SUITE)
    result = bench.cli("status")
    assert result.code == 0
    assert "`pacecar run bench`" in result.out
    (suite,) = bench.cli("status", "--json").json["suites"]
    assert suite["build"] is None
    assert suite["chip_hours"] is None
    assert suite["cost"] is None


def test_open_findings_come_worst_first_and_quarantined_last(bench):
    nights = Nights(bench)
    bench.suite(f"{SUITE}owner: compilers\ncases: [{{name: a}}, {{name: b}}, {{name: c}}]")
    nights.compare(1, *(said(0.0, case) for case in "abc"))
    nights.compare(2, said(0.1, "a"), said(0.0, "b"), said(0.0, "c"))
    nights.compare(3, said(0.1, "a"), said(0.4, "b"), said("broken", "c", "outcome"))

    def listed():
        result = bench.cli("status", "--json")
        return result.code, [
            (f["series"][0]["case"], f["first_bad"]) for f in result.json["findings"]
        ]

    assert listed() == (1, [("c", "d3"), ("b", "d3"), ("a", "d2")])
    out = bench.cli("status").out
    assert "Since d2, last good in d1. Owner: compilers." in out
    assert "1 broken, 2 regressed" in out

    entry = "- {glob: %s, owner: infra, reason: bad host, expires: 2999-01-01}\n"
    bench.write("quarantine.yaml", entry % "bench/c")
    assert listed() == (1, [("b", "d3"), ("a", "d2"), ("c", "d3")])
    bench.write("quarantine.yaml", entry % "bench" + entry % "gone")
    result = bench.cli("status")
    assert result.code == 0
    assert all(t in result.out for t in ("broken (quarantined)", "bad host", "matches no suite"))
    assert bench.cli("status", "bench", "--json").json["problems"] == []


def test_gaps_exit_3(bench):
    nights = Nights(bench)
    nights.judge(1, said("unmeasured", reason="no capacity"))
    result = bench.cli("status")
    assert result.code == 3
    assert "for 1 build, since d1: no capacity" in result.out
    nights.judge(-1, 0.0, key="d1")
    assert bench.cli("status").code == 0
    bench.suite(f"{SUITE}trigger: {{cron: '@daily'}}")
    result = bench.cli("status")
    assert result.code == 3
    assert "no new build for" in result.out


def test_the_bill_has_bisections_and_removed_cases(bench):
    nights = Nights(bench)
    nights.judge(1, 0.0)
    nights.warehouse.first(pinned("s+bisect", is_test=True, charged_to="d1"))
    for build, case in (("d1", "default"), ("d1", "removed"), ("s+bisect", "default"), ("d0", "a")):
        nights.warehouse.first(trial(build=build, case_name=case, chip_hours=2, cost=5))
    (suite,) = bench.cli("status", "--json").json["suites"]
    assert suite["trials"] == 3
    assert suite["chip_hours"] == 6
    assert suite["cost"] == 15


def test_owners_and_files_that_do_not_load(bench):
    bench.suite(f"{SUITE}owner: compilers")
    bench.suite(SUITE.replace("bench", "other"), "other")
    mine = bench.cli("status", "--owner", "Compilers", "--json")
    assert [suite["suite"] for suite in mine.json["suites"]] == ["bench"]
    assert "Did you mean 'compilers'" in bench.cli("status", "--owner", "compiler").err
    bench.write("suites/bad.yaml", "run: [")
    result = bench.cli("status")
    assert result.code == 2
    assert "bad.yaml" in result.out
    assert "other" in result.out


def test_it_loads_no_dagster(bench):
    Nights(bench).compare(1, 0.2)
    command = [sys.executable, "-X", "importtime", "-m", "pacecar", "status"]
    done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True, check=False)
    assert "1 open finding" in done.stdout
    assert " dagster" not in done.stderr


def test_running_and_queued_runs_need_no_daemon(bench):
    bench.suite(SUITE)
    bench.suite(SUITE.replace("bench", "other"), "other")
    gone = subprocess.check_output(
        [sys.executable, "-c", "from resources.processes import *; print(this_process())"],
        text=True,
    ).strip()
    with bench.instance() as instance:
        for run_id, status, asset, key, process in [
            ("a", "STARTED", "results", "d1|default", this_process()),
            ("b", "NOT_STARTED", "comparison", "d2", ""),
            ("killed", "STARTED", "results", "d3|default", gone),
            ("done", "SUCCESS", "results", "d4|default", ""),
        ]:
            tags = {PARTITION_TAG: key} | ({PROCESS_TAG: f"{run_id} {process}"} if process else {})
            state, assets = dg.DagsterRunStatus[status], {dg.AssetKey(["bench", asset])}
            instance.add_run(
                dg.DagsterRun("job", run_id, status=state, tags=tags, asset_selection=assets)
            )
    found = bench.cli("status", "--json").json
    assert [(run["build"], run["case"]) for run in found["running"]] == [("d1", "default")]
    assert [(run["build"], run["asset"]) for run in found["queued"]] == [("d2", "comparison")]
    assert "Queued, with no daemon to start them\n  bench d2, comparison" in bench.cli("status").out
    assert bench.cli("status", "other", "--json").json["running"] == []
