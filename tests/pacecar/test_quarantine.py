import pytest

from benchmark_assets.assets.partitions import build_partitions
from benchmark_assets.bisection.log import current_bisections
from tests.benchmark_assets.bisection.test_bisector import TAGS, Site
from tests.support import rows
from tests.support.dagster_driver import Driver
from tests.support.image_project import registry  # noqa: F401

# ruff: noqa: F811


def entry(glob, expires="2999-01-01"):
    return f"- glob: '{glob}'\n  owner: ml\n  reason: Noisy | <b>\n  expires: {expires}\n"


def test_the_listing_fails_ci_for_a_stale_entry(bench):
    bench.cli("init")
    assert (result := bench.cli("quarantine")).code == 0
    assert "Nothing is quarantined" in result.out
    bench.write("quarantine.yaml", entry("example"))
    assert bench.cli("quarantine").code == 0
    for stale, state in ((entry("exampel"), "unmatched"), (entry("*", "2020-01-01"), "expired")):
        bench.write("quarantine.yaml", entry("example") + stale)
        result = bench.cli("quarantine", "--json")
        assert result.code == 1
        assert [e["state"] for e in result.json["entries"]] == ["active", state]
    assert "* (ml) expired on 2020-01-01" in bench.cli("quarantine").out


@pytest.fixture
def xlml_list(bench):
    bench.suite("{run: x, test_name: Maxtext-Profiling-$n, matrix: {n: [1, 2]}}", name="profile")
    bench.suite("{run: x, matrix: {dim: [32, 64]}}", name="dlrm")
    path = bench.folder / "list.txt"
    path.write_bytes("\ufeff  MAXTEXT-profiling-* \r\n\r\ndlrm-dim=3[0-9]\r\ngone-*\r\n".encode())
    return path


@pytest.mark.parametrize(
    "before",
    [
        "# Only a comment",
        "# Ours\n" + entry("dlrm/dim=64").replace("\n", "  # Keep\r\n"),
        "  - {glob: dlrm/dim=64, owner: a, reason: b, expires: 2999-01-01}",
    ],
)
def test_importing_follows_benchmark_ids_and_keeps_the_file(bench, xlml_list, before):
    path = bench.folder / "quarantine.yaml"
    path.write_bytes(before.encode())
    kept = bench.project.quarantine().entries
    arguments = ("quarantine", "--import", xlml_list, "--owner", "@a: b", "--json")
    result = bench.cli(*arguments)
    assert result.code == 1
    assert result.json["unmatched"] == ["gone-*"]
    assert (after := path.read_bytes()).startswith(before.encode())
    *old, first, second = bench.project.quarantine().entries
    assert old == kept
    assert first.glob == "profile"
    assert second.glob == "dlrm/dim=32"
    assert second.owner == "@a: b"
    assert bench.cli("quarantine").code == 0
    assert bench.cli(*arguments).json["added"] == []
    assert path.read_bytes() == after


@pytest.mark.parametrize(
    ("before", "options", "message"),
    [
        ("", [], "needs --owner"),
        ("", ["--owner", "a", "--expires", "2020-01-01"], "has passed"),
        ("", ["--owner", "a", "--expires", "1/2/2999"], "YYYY-MM-DD"),
        ("- glob: x", ["--owner", "a"], "owner: is missing"),
        ("[]", ["--owner", "a"], "Add these by hand:\n\n- glob: profile"),
    ],
)
def test_a_refused_import_changes_nothing(bench, xlml_list, before, options, message):
    path = bench.write("quarantine.yaml", before)
    result = bench.cli("quarantine", "--import", xlml_list, *options)
    assert result.code == 2
    assert path.read_text() == before
    assert message in result.err
    assert list(bench.folder.glob("*quarantine*")) == [path]


def test_the_check_leaves_out_what_is_quarantined_and_nothing_else(bench):
    suite = bench.suite("{run: x, matrix: {n: [1, 2]}, builds: {stable: {}, nightly: {}}}")
    bench.warehouse.first(rows.pinned())
    for name, case in suite.cases.items():
        for channel, outcome in (("stable", "succeeded"), ("nightly", "failed")):
            trial = rows.trial(1, channel, outcome, case_name=name, case_version=case.version)
            bench.warehouse.store_trial(trial, [])

    def compare(text):
        bench.write("quarantine.yaml", text)
        result = driver.materialize("comparison", "b1")
        (check,) = result.get_asset_check_evaluations()
        (shown,) = result.asset_materializations_for_node("bench__comparison")
        return check, {name: value.value for name, value in shown.metadata.items()}

    with Driver(bench) as driver:
        driver.instance.add_dynamic_partitions(build_partitions(suite).name, ["b1"])
        check, shown = compare(entry("bench") + "- glob: half-written")
        assert not check.passed
        assert "owner: is missing" in shown["quarantine"]
        assert [row.verdict for row in bench.warehouse.latest_verdicts("bench", "b1")] == [
            "broken"
        ] * 2

        check, shown = compare(entry("bench/n=1") + entry("bench/n=2", "2020-01-01"))
        assert not check.passed
        assert check.description.startswith("b1: n=2 is broken. In all: 1 broken; quarantined: 1")
        _, _, first, second = shown["verdicts"].splitlines()
        assert first.startswith("| **broken** | n=2")
        assert second.startswith("| broken (quarantined) | n=1")

        check, shown = compare(entry("bench"))
        assert check.passed
        assert shown["verdict"] == "broken (quarantined)"
        assert shown["bad verdicts"] == 0
        assert r"| bench | ml | 2999-01-01 | Noisy \| \<b\> |" in shown["quarantine"]


@pytest.mark.parametrize(("glob", "status"), [("c::a[1]", "SUCCESS"), ("c::b", "FAILURE")])
def test_a_quarantined_test_runs_but_does_not_fail_its_partition(bench, glob, status):
    bench.write(
        "suites/junit.xml",
        '<testsuite><testcase classname="c" name="a[1]"><failure/></testcase>'
        '<testcase classname="c" name="b"/></testsuite>',
    )
    bench.suite("run: cp junit.xml $PACECAR_OUTPUT; exit 1\nread: junit")
    bench.write("quarantine.yaml", entry(f"bench/*/{glob}"))
    assert "failing" in bench.cli("run", "bench", "--json").verdicts
    with bench.instance() as instance:
        assert instance.get_run_by_id(bench.trials()[0].run_id).status.value == status
    assert bench.cli("quarantine", "--json").json["entries"][0]["state"] == "active"


def test_a_quarantined_finding_is_bisected_only_once_its_entry_has_expired(bench, registry):
    site = Site(bench, registry)
    site.night(TAGS[-1])
    bench.write("quarantine.yaml", entry("bench/*/step_time"))
    with Driver(bench) as driver:
        assert driver.tick("bisect_findings") == []
        assert current_bisections("bench", site.warehouse) == []
        bench.write("quarantine.yaml", entry("bench/*/step_time", "2020-01-01"))
        driver.cursors.clear()  # As an hour later, when it looks again.
        assert len(driver.tick("bisect_findings")) == 1
