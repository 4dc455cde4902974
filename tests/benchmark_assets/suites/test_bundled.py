"""What holds for every bundled suite."""

import pytest

import pacecar
from benchmark_assets.catalog.project import BUNDLED

NAMES = sorted(path.stem for path in BUNDLED.glob("*.yaml"))
REAL = ["maxtext_e2e", "dlrm", "recipes", "microbenchmarks", "microbenchmarks_gke", "jax_tests"]


@pytest.mark.parametrize("name", REAL)
def test_without_a_site_plan_shows_placeholders_and_run_says_what_is_missing(bench, name):
    planned = bench.cli("plan", name)
    assert planned.code == 0
    assert "your-" in planned.out
    assert "placeholders" in planned.err
    refused = bench.cli("run", name)
    assert refused.code == 2
    assert "needs these settings in pacecar.yaml: " in refused.err
    assert "targets." in refused.err


@pytest.mark.parametrize("name", NAMES)
def test_init_copies_all_that_a_suite_needs(bench, name):
    bundled = bench.project.suite(name)
    assert bench.cli("init", "--suite", name).code == 0
    copy = bench.project.suite(name)
    assert copy.path.parent == bench.folder / "suites"
    assert list(copy.cases) == list(bundled.cases)
    assert bool(copy.missing) == bool(bundled.missing)

    site = bench.folder / "pacecar.yaml"
    site.write_text(site.read_text().replace("your-", "our-").replace("0" * 40, "a" * 40))
    assert bench.project.suite(name).missing == []
    keys = {
        spec.key.to_user_string() for spec in pacecar.load_definitions().resolve_all_asset_specs()
    }
    assert keys == {f"{name}/results", f"{name}/comparison", f"{name}/history", "report"}


def test_init_beside_a_site_file_prints_the_settings(bench):
    bench.write("pacecar.yaml", "environment: mine")
    assert "your-bucket" in bench.cli("init", "--suite", "recipes").out
    assert (bench.folder / "pacecar.yaml").read_text() == "environment: mine"
    specs = pacecar.load_definitions().resolve_all_asset_specs()
    told = {spec.group_name for spec in specs if "vars.registry" in spec.description}
    assert told == {"invalid_suites", "recipes"}


def test_an_absent_tool_says_how_to_install_it(bench):
    bench.suite("needs: {programs: {nonesuch: Get it from the shop.}}\nrun: nonesuch")
    result = bench.cli("run", "bench")
    assert result.code == 2
    assert "not on the PATH. Get it from the shop." in result.err


def test_a_half_edited_placeholder_is_still_missing(bench):
    bench.write("pacecar.yaml", "vars: {registry: registry.example/your-project}")
    assert ("vars", "registry") in bench.project.suite("recipes").missing
