"""The plug-ins of the manual work once installed, and broken ones spoil only their users."""

import json
import subprocess
import sys
import tomllib
import zipfile

import dagster as dg
import jsonschema
import pytest
from uv import find_uv_bin

import pacecar
from resources.config.plugins import installed
from tests.support import manual
from tests.support.dagster_driver import Driver
from tests.support.finding_nights import Nights

PAGE = manual.DOCS / "how-to/plugins.md"
SUITE = """
target: background
builds:
  stable: {env: {COST: 1}}
  nightly: {env: {COST: 2}}
rounds: 3
run: |
  echo "niceness $(nice)"
  echo step_time=$COST > $PACECAR_OUTPUT/out.pairs
read: pairs
metrics: {step_time: {better: lower, threshold: 5%}}
"""
MODULES = ("acme_reader", "acme_launcher", "acme_notifier")


def install(folder, modules, entry_points):
    """Build a wheel, and let a real installer put it in a folder of its own."""
    wheel, info = folder / "acme_pacecar-1.0-py3-none-any.whl", "acme_pacecar-1.0.dist-info"
    sections = (
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in entry_points.items()
    )
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in modules.items():
            archive.writestr(name, text)
        metadata = "Metadata-Version: 2.1\nName: acme-pacecar\nVersion: 1.0\n"
        archive.writestr(f"{info}/METADATA", metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/entry_points.txt", "".join(sections))
        archive.writestr(f"{info}/RECORD", "")
    options = ["--offline", "--no-index", "--no-cache", "--python", sys.executable]
    command = [find_uv_bin(), "pip", "install", *options, "--target", folder / "site", wheel]
    subprocess.run(command, check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def acme(tmp_path, monkeypatch):
    """Return a function that installs the manual's package, with any changes to it."""

    def with_changes(modules=None, entry_points=None):
        shown = {manual.file_named(text): text for text in manual.blocks(PAGE, "python")}
        declared = tomllib.loads(manual.blocks(PAGE, "toml")[0])["project"]["entry-points"]
        site = install(tmp_path, shown | (modules or {}), declared | (entry_points or {}))
        monkeypatch.syspath_prepend(site)
        installed.cache_clear()

    yield with_changes
    installed.cache_clear()
    for name in MODULES:
        sys.modules.pop(name, None)


def write_site(bench, **alerts):
    journal = {"kind": "file", "path": str(bench.folder / "alerts.txt")}
    site = {
        "environment": "prod",
        "targets": {"background": {"kind": "nice", "niceness": 19}},
        "alerts": {"journal": journal, **alerts},
    }
    bench.write("pacecar.yaml", json.dumps(site))
    return site


def tick_alerts(bench):
    driver = Driver(bench)
    try:
        driver.instance.report_runless_asset_event(dg.AssetMaterialization(["bench", "comparison"]))
        driver.tick("send_alerts")
        return driver.last_tick.skip_message
    finally:
        driver.instance.dispose()


def test_a_regression_is_launched_read_and_told_by_an_installed_package(bench, acme):
    acme()
    write_site(bench)
    bench.suite(SUITE)

    result = bench.cli("run", "bench", "--json")
    assert result.code == 1, result.err
    assert "regressed" in result.verdicts
    logs = list(bench.project.home.rglob("worker-0.log"))
    assert len(logs) == 6
    assert {log.read_text() for log in logs} == {"niceness 19\n"}

    assert "Sent to journal" in tick_alerts(bench)
    (alert,) = (bench.folder / "alerts.txt").read_text().splitlines()
    assert alert.startswith("opened bench regressed")
    assert "step_time +100" in alert


def test_read_doctor_and_schema_know_the_plug_ins(bench, acme):
    acme()
    site = write_site(bench)
    path = bench.write("out.pairs", "loss=2\nloss=1\n")
    records = bench.cli("read", "Pairs", path, "--json").json["records"]
    assert records == [{"dimensions": {}, "metrics": {"loss": [2, 1]}}]
    doctor = bench.cli("doctor")
    assert doctor.code == 0, doctor.out
    assert "has nice" in doctor.out
    jsonschema.validate(site, bench.cli("schema", "site").json)
    jsonschema.validate({"read": "pairs"}, bench.cli("schema", "suite").json)


@pytest.mark.parametrize(
    ("file", "text", "known"),
    [
        ("pacecar.yaml", "targets: {a: {kind: locall}}", "kubernetes, local, nice, slurm, ssh"),
        ("pacecar.yaml", "alerts: {a: {kind: pager}}", "file, github, slack"),
        ("suites/bench.yaml", "{run: 'true', read: jsonn}", "nvbench, pairs, pyperf"),
    ],
)
def test_an_unknown_kind_lists_the_known_ones(bench, acme, file, text, known):
    acme()
    bench.write(file, text)
    result = bench.cli("plan", "bench")
    assert result.code == 2
    assert f"{file}:1" in result.err
    assert known in result.err


@pytest.mark.parametrize(
    ("build", "words"),
    [("{pip: jax}", "installs nothing"), ("{image: registry.example/app}", "can't run")],
)
def test_a_build_that_the_launcher_would_ignore_is_refused(bench, acme, build, words):
    acme()
    write_site(bench)
    bench.write("suites/bench.yaml", SUITE.replace("{env: {COST: 2}}", build))
    assert words in bench.cli("plan", "bench").err


@pytest.mark.parametrize(
    ("module", "text", "words"),
    [
        ("acme_reader", "import absent_client", "No module named 'absent_client'"),
        ("acme_reader", "FORMAT = print", "must be a Format"),
        ("acme_launcher", "raise SystemExit(0)", "SystemExit"),
        ("acme_launcher", "", "no attribute 'NiceTarget'"),
        ("acme_launcher", "from pacecar.plugins import TargetBase as NiceTarget", "`open`"),
        (
            "acme_launcher",
            "from resources.launchers.settings import LocalTarget as NiceTarget",
            'Literal["nice"]',
        ),
    ],
)
def test_a_broken_plug_in_spoils_only_the_suites_that_use_it(bench, acme, module, text, words):
    acme({f"{module}.py": text})
    write_site(bench)
    bench.write("suites/bench.yaml", SUITE)
    bench.write("suites/other.yaml", "{run: 'true', read: jsonl}")
    result = bench.cli("run", "bench")
    assert result.code == 2
    assert "bench.yaml:" in result.err
    assert "acme-pacecar" in result.err
    assert words in result.err
    assert list(bench.project.catalog.suites) == ["other"]


def test_a_broken_launcher_shows_in_the_ui_doctor_and_sweep(bench, acme):
    acme({"acme_launcher.py": "import absent_client"})
    write_site(bench)
    bench.write("suites/bench.yaml", SUITE)
    keys = pacecar.load_definitions().resolve_asset_graph().get_all_asset_keys()
    assert dg.AssetKey(["invalid_suites", "bench_yaml"]) in keys
    for command in (["doctor"], ["sweep", "--yes"]):
        result = bench.cli(*command)
        assert result.code != 0
        assert "absent_client" in result.out + result.err


def test_a_plug_ins_units_are_converted(bench, acme):
    acme()
    bench.suite("""
        run: echo 'step_time=50 ns' > $PACECAR_OUTPUT/out.pairs
        read: pairs
        metrics: {step_time: {better: lower, unit: us}}
        rounds: 1
    """)
    bench.cli("run", "bench")
    values = bench.warehouse.query("SELECT value FROM results WHERE metric = 'step_time'")
    assert values["value"].to_pylist() == [0.05]


def test_a_reader_that_crashes_is_named(bench, acme):
    crashing = "from pacecar.plugins import Format\nFORMAT = Format(lambda: 0, ('*',))"
    acme({"acme_reader.py": crashing})
    result = bench.cli("read", "pairs", bench.write("out.pairs", "loss=1"))
    assert result.code == 2
    assert "'pairs' (acme_reader:FORMAT) failed with TypeError" in result.err


@pytest.mark.parametrize(
    ("group", "name", "spoilt"),
    [("pacecar.readers", "jsonl", "read: jsonl"), ("pacecar.launchers", "ssh", "target: lab")],
)
def test_a_built_in_name_is_never_taken_silently(bench, acme, group, name, spoilt):
    acme(entry_points={group: {name: "acme_reader:FORMAT"}})
    bench.write("pacecar.yaml", "targets: {lab: {kind: ssh, hosts: lab-1}}")
    bench.write("suites/bench.yaml", f"run: 'true'\n{spoilt}")
    bench.write("suites/other.yaml", "{run: 'true', read: maxtext}")
    assert f"Pacecar and acme-pacecar both define {name!r}" in bench.cli("plan", "bench").err
    assert list(bench.project.catalog.suites) == ["other"]


def test_a_broken_notifier_spoils_only_its_route(bench, acme):
    notifiers = {"file": "acme_notifier:FileRoute", "pager": "absent_client:Route"}
    acme(entry_points={"pacecar.notifiers": notifiers})
    write_site(bench, on_call={"kind": "pager", "rota": "ml", "owners": "*"})
    nights = Nights(bench)
    nights.compare(0, 0.0)
    nights.compare(1, 0.2)
    said = tick_alerts(bench)
    assert "Sent to journal" in said
    assert "on_call is paused until" in said
    assert "absent_client" in said
    assert bench.project.site.alerts["on_call"].owners == ["*"]
    assert bench.cli("doctor").code != 0


def test_a_plug_in_that_nothing_uses_is_not_imported(bench, acme):
    acme()
    bench.suite("{run: 'true', read: jsonl}")
    pacecar.load_definitions()
    assert sys.modules.keys() & MODULES == set()
