import subprocess
import sys

import dagster as dg
import pytest

import pacecar
from pacecar.cli import main


def test_init_writes_a_project_that_works_and_overwrites_nothing(bench):
    bench.write("pacecar.yaml", "environment: mine")
    assert "kept   pacecar.yaml" in bench.cli("init").out
    assert bench.project.site.environment == "mine"
    planned = bench.cli("plan", "example", "--json").json["cases"]
    assert [(case["name"], case["params"], len(case["requests"])) for case in planned] == [
        ("kilobytes=100", {"kilobytes": "100"}, 2),
        ("kilobytes=400", {"kilobytes": "400"}, 2),
    ]
    assert not bench.project.home.exists()
    result = bench.cli("run", "example", "--case", "*=100", "--rounds", "1", "--json")
    assert result.code == 0
    assert result.json["trials"] == 2


def test_definitions_show_good_suites_and_the_errors_of_bad_ones(bench):
    bench.write("suites/my-good.yaml", "run: x\nowner: me@example.org\ntags: [gpu]")
    bench.write("suites/bad.yaml", "rnu: x")
    definitions = pacecar.load_definitions(bench.folder)
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    own = {f"my-good/{asset}" for asset in ("results", "comparison", "history")}
    assert set(specs) == {
        *own,
        *(key.replace("my-good", "bad") for key in own),
        "report",
        "invalid_suites/bad_yaml",
    }
    assert "bad.yaml:1: rnu: unknown key" in specs["invalid_suites/bad_yaml"].description
    results = specs["my-good/results"]
    assert results.owners == ["me@example.org"]
    assert results.tags == {"gpu": ""}
    assert "value" in [c.name for c in results.metadata["dagster/column_schema"].columns]


def test_loading_is_light_and_survives_a_users_own_resources_module(bench):
    for name in ("resources", "sensors"):
        bench.write(f"{name}.py", "raise SystemExit('shadowed')")
    script = """
import sys, pacecar.cli.main
assert not {"dagster", "pydantic"} & sys.modules.keys()
import pacecar.definitions
heavy = "jax numpy pyarrow pandas scipy duckdb kubernetes dagster_gcp google.cloud asyncssh"
heavy += " requests"
print(set(heavy.split()) & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "set()\n"
    assert done.stderr == ""


def test_a_crash_of_our_own_does_not_look_like_a_regression(monkeypatch, capsys):
    monkeypatch.setattr(main, "app", lambda: 1 / 0)
    with pytest.raises(SystemExit) as stopped:
        main.entry_point()
    assert stopped.value.code == 2
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_output_is_utf_8_in_any_locale(bench, monkeypatch):
    bench.suite("run: echo café → 日本")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = bench.start("pacecar", "plan", "bench")
    assert command.wait() == 0
    assert "echo café → 日本" in command.log.read_text(encoding="utf-8")
