import subprocess
import sys

import pytest

from tests.benchmark_assets.profiles.trace_writer import Kineto


def write(path, us, scope="attention"):
    trace = Kineto()
    for _ in range(4):
        with trace.step(), trace.within(scope):
            trace.launch("aten::mm", "gemm", us)
    return trace.write(path)


def test_two_profiles_give_the_difference(bench, tmp_path):
    paths = write(tmp_path / "a.json", 10_000), write(tmp_path / "b.json.gz", 12_000)

    shown, result = bench.cli("profile", *paths), bench.cli("profile", *paths, "--json")

    assert (shown.code, result.code, result.json["comparable"]) == (0, 0, True)
    assert "from 10.0 to 12.0 ms: 2.0 ms of the 2.0 ms is in attention/aten::mm." in shown.out
    assert result.json["after_ms"] - result.json["before_ms"] == pytest.approx(2)
    top = result.json["causes"][0]
    assert [top[key] for key in ("name", "kind", "before_ms", "after_ms", "clear")] == (
        pytest.approx(["attention/aten::mm", "op", 10, 12, True])
    )


def test_one_profile_has_only_before_ms(bench, tmp_path):
    path = write(tmp_path / "a.json", 10_000)

    result = bench.cli("profile", path, "--json").json

    assert result["causes"][0]["before_ms"] == pytest.approx(10)
    assert "after_ms" not in result | result["causes"][0]
    assert "A step takes 10.0 ms." in bench.cli("profile", path).out


def test_names_stay_text(bench, tmp_path):
    scope = "[bold]a[/red]\x1b[2J\nb\ud800"
    paths = write(tmp_path / "a.json", 1000, scope), write(tmp_path / "b.json", 2000, scope)

    for arguments in (paths, paths[:1], (*paths, "--json")):
        assert "[bold]a[/red] b?/aten::mm" in bench.cli("profile", *arguments).out


def test_a_folder_without_a_trace_is_bad_input(bench, tmp_path):
    result = bench.cli("profile", tmp_path)

    assert result.code == 2
    assert f"{tmp_path} holds no trace" in result.err


def test_a_stored_comparison_is_shown_without_the_readers():
    check = (
        "import sys, pacecar.cli.profile_view;"
        "sys.exit(any(name in sys.modules for name in ('numpy', 'google.protobuf')))"
    )

    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
