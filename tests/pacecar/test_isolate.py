"""From a regression to the packages, flags and commits that carry it."""

import shlex
from pathlib import Path
from unittest import mock

import pytest

from benchmark_assets.isolation.isolator import Isolator
from resources.model.isolation_rows import IsolationRow
from tests.support.toy_packages import flags, pip, toy_suite, write_releases
from tests.support.wheels import ToyRepository

pytestmark = pytest.mark.slow


def isolate(bench, *arguments):
    assert bench.cli("run", "bench").code == 1
    return bench.cli("isolate", "bench", "--json", *arguments)


def named(result):
    return [(c["kind"], c["name"], c["stable"], c["nightly"]) for c in result.json["causes"]]


def test_two_flags_that_are_only_slow_together_are_found_after_a_kill(bench):
    toy_suite(
        bench, flags("--fuse=on", "--kept", A="1"), flags("--kept", "--fuse=off", "--small", A="2")
    )
    advance = Isolator.advance

    def die_at_the_third(self, row, *rest):
        if len(row.steps) == 3:
            raise SystemExit(9)
        return advance(self, row, *rest)

    with mock.patch.object(Isolator, "advance", die_at_the_third):
        assert isolate(bench).code == 9
    before = len(bench.trials())
    result = bench.cli("isolate", "bench", "--json")

    assert result.code == 0
    assert named(result) == [("flag", "--fuse", "on", "off"), ("flag", "--small", None, "--small")]
    assert result.json["share"] == pytest.approx(1, abs=0.03)
    assert result.json["without_causes"] == pytest.approx(0, abs=0.01)
    assert len(bench.trials()) - before < result.json["trials"]
    assert bench.cli(*shlex.split(result.json["reproduce"])[1:]).code == 1
    stored = len(bench.trials())
    assert "flag TOY_FLAGS --fuse: on → off" in bench.cli("isolate", "bench").out
    assert len(bench.trials()) == stored
    assert "Isolated: flag TOY_FLAGS --fuse" in bench.cli("status").out
    site = Path(bench.cli("report", "--json").json["front_page"]).parent
    (page,) = site.glob("suites/bench/findings/*.html")
    assert result.json["reproduce"] in page.read_text()


def test_a_mix_that_fails_in_another_way_is_not_blamed_for_a_breakage(bench):
    toy_suite(bench, flags(), flags("--needs-both", "--both", "--crash"))
    assert named(isolate(bench)) == [("flag", "--crash", None, "--crash")]


def test_a_dry_run_lists_the_differences_and_the_cost(bench):
    toy_suite(bench, flags(DELAY="0"), flags("--a", "--b", DELAY="0.2"))
    plan = isolate(bench, "--dry-run").json
    assert [unit[0]["name"] for unit in plan["differences"]] == ["DELAY", "--a", "--b"]
    assert 0 < plan["cost"]["chip_hours"]["least"] < plan["cost"]["chip_hours"]["most"]
    assert bench.warehouse.rows(IsolationRow, "bench") == []


def test_it_stops_at_the_budget_and_goes_on_when_that_is_raised(bench):
    builds = flags(DELAY="0"), flags("--a", DELAY="0.2")
    toy_suite(bench, *builds, "rounds: 3\nbudget: 0.0000001 chip-hours")
    stopped = isolate(bench)
    assert (stopped.code, stopped.json["causes"], stopped.json["trials"]) == (3, [], 0)
    assert "budget" in stopped.json["reason"]
    toy_suite(bench, *builds, "rounds: 3")
    assert named(bench.cli("isolate", "bench", "--json")) == [("env", "DELAY", "0", "0.2")]


def test_a_quiet_build_has_nothing_to_isolate(bench):
    toy_suite(bench, flags(), flags("--a"))
    assert bench.cli("run", "bench").code == 0
    result = bench.cli("isolate", "bench", "--json")
    assert (result.code, result.json["causes"]) == (3, [])


def test_a_package_is_narrowed_to_its_release_with_the_one_that_it_pins(bench, tmp_path):
    wheels = tmp_path / "wheels"
    write_releases(wheels, "toy", [0, 0, 0.2, 0.2, 0.2], lambda v: f"Requires-Dist: toylib=={v}\n")
    write_releases(wheels, "toylib", [0] * 5)
    write_releases(wheels, "other", [0, 0])
    builds = (pip(wheels, f"other=={o}", f"toy=={t}") for o, t in (("1.0", "1.0"), ("2.0", "5.0")))
    toy_suite(bench, *builds, packages="toy other")

    assert named(isolate(bench)) == [("package", n, "2.0", "3.0") for n in ("toy", "toylib")]

    found = bench.cli("bisect", "bench", "--good", "toy==2.0", "--bad", "toy==4.0", "--json").json
    assert (found["last_good"], found["first_bad"]) == ("toy==2.0", "toy==3.0")


def test_each_release_that_adds_a_part_is_named(bench, tmp_path):
    write_releases(tmp_path / "wheels", "toy", [0, 0.1, 0.1, 0.25])
    builds = (pip(tmp_path / "wheels", f"toy=={version}") for version in ("1.0", "4.0"))
    toy_suite(bench, *builds, packages="toy")
    assert [cause[2:] for cause in named(isolate(bench))] == [("1.0", "2.0"), ("3.0", "4.0")]


def test_a_repository_is_narrowed_to_its_commit_even_after_ctrl_c(bench, tmp_path):
    toy = ToyRepository(tmp_path / "toy")
    good, bad, _ = (toy.commit(says) for says in ("fine", "slow", "still slow"))
    builds = (
        {"git": {"repository": str(toy.folder), "ref": ref}} | flags(flag)
        for ref, flag in (("old", "--a"), ("main", "--b"))
    )
    toy_suite(bench, *builds)
    advance = Isolator.advance

    def cancel_the_narrowing(self, row, stop_because=""):
        return advance(self, row, "cancelled" if row.narrowings else stop_because)

    with mock.patch.object(Isolator, "advance", cancel_the_narrowing):
        stopped = isolate(bench)
    assert stopped.code == 3
    assert "not narrowed further" in stopped.json["causes"][0]["note"]
    result = bench.cli("isolate", "bench", "--json")
    assert (result.code, named(result)) == (0, [("revision", "toy", good, bad)])


def test_a_search_without_an_answer_starts_afresh_and_names_its_case(bench, tmp_path):
    level = tmp_path / "level"
    bench.suite(f"""
builds: {{stable: {{env: {{A: 0}}}}, nightly: {{env: {{A: 1}}}}}}
matrix: {{part: [1, 2]}}
run: |
  t=$((100000 + A * $(cat {level}) + RANDOM % 50))
  echo '{{"metrics": {{"t": '$t'}}}}' > $PACECAR_OUTPUT/metrics.jsonl
read: jsonl
metrics: {{t: {{better: lower}}}}
rounds: 3
""")
    level.write_text("20000")
    assert bench.cli("run", "bench", "--build", "n1").code == 1
    level.write_text("0")
    asked = "isolate", "bench", "--case", "part=2"
    assert bench.cli(*asked).code == 3
    assert "This answer was stored on" in bench.cli(*asked).err
    level.write_text("20000")
    assert bench.cli("run", "bench", "--build", "n2").code == 1
    assert bench.cli(*asked).code == 0
    assert "Isolated: env A: 0 → 1 (in the case part=2)" in bench.cli("status").out
