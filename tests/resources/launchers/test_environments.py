"""Whatever `setup` installs, each build runs its own."""

import os
import subprocess
import sys

import pytest

from tests.support.wheels import ToyRepository, write_wheel

pytestmark = pytest.mark.slow
BUILDS = "builds: {stable: {git: {repository: ../toy, ref: old}}, nightly: {git: ../toy}}\n"
SAY = "python -c 'import toy; print(toy.VERSION)'"


@pytest.fixture(autouse=True)
def toy(bench, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    return ToyRepository(bench.folder / "toy")


@pytest.fixture
def own_python(bench, monkeypatch):
    """An environment of the user's that is first on the PATH. Returns its packages' folder."""
    home = bench.folder.parent / "mine"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    monkeypatch.setenv("PATH", f"{home}/bin{os.pathsep}{os.environ['PATH']}")
    packages = next(home.glob("lib/python*/site-packages"))
    (packages / "pip.py").touch()  # This spares each environment the seconds of ensurepip.
    return packages


def said(bench, setup, run=SAY, more=""):
    bench.suite(f"{BUILDS}setup: |\n  {setup}\nrun: |\n  {run}\nrounds: 2\n{more}")
    result = bench.cli("run", "bench", "--json")
    return result, [(trial.channel, trial.log_tail) for trial in bench.trials()]


APART = [("stable", "old"), ("nightly", "new"), ("nightly", "new"), ("stable", "old")]


@pytest.mark.parametrize("installer", ["pip", "uv pip"])
def test_each_build_installs_into_its_own_environment(bench, installer):
    result, trials = said(bench, f'{installer} install "$PACECAR_GIT/toy"')
    assert trials == APART
    assert result.json["remarks"] == []
    assert result.err.count("Running setup") == 2


def test_the_users_packages_and_programs_work_and_see_the_build(bench, own_python):
    (own_python / "pip.py").unlink()  # As in an environment that uv made.
    (own_python / "toy.py").write_text("VERSION = 'mine'")
    (own_python / "runner.py").write_text("def main():\n import toy; print(toy.VERSION)")
    bench.write(own_python / "runner-1.dist-info/METADATA", "Name: runner\nVersion: 1")
    entry = "[console_scripts]\nrun-bench = runner:main"
    bench.write(own_python / "runner-1.dist-info/entry_points.txt", entry)
    assert said(bench, 'uv pip install "$PACECAR_GIT/toy"', "run-bench")[1] == APART


def test_an_import_hook_that_hides_the_build_fails_setup(bench, own_python):
    mine = bench.write("work/toy.py", "VERSION = 'mine'").parent
    (own_python / "hook.pth").write_text(f"import sys; sys.path.insert(0, '{mine}')")
    result, trials = said(bench, 'uv pip install "$PACECAR_GIT/toy"')
    assert result.verdicts == ["failing"]
    assert f"setup installed toy, but Python imports it from {mine}" in trials[0][1]


def test_a_backport_of_a_standard_module_can_be_installed(bench):
    wheel = write_wheel(bench.folder / "wheels", "argparse", "1.4.0")
    assert said(bench, f'uv pip install {wheel} "$PACECAR_GIT/toy"')[1] == APART


def test_a_copy_in_the_working_folder_is_remarked(bench):
    bench.write("suites/toy/__init__.py", "VERSION = 'mine'")
    result, _ = said(bench, 'uv pip install "$PACECAR_GIT/toy"')
    assert "the working folder has a toy too" in result.json["remarks"][0]


def test_an_install_that_was_skipped_for_the_users_copy_is_remarked(bench, own_python):
    wheel = write_wheel(bench.folder / "wheels", "toy", "1.0")
    python = own_python.parents[2] / "bin/python"
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, wheel], check=True)
    result, _ = said(bench, f"{SAY} || exit 1")
    assert "`setup` did not install toy" in result.json["remarks"][0]


@pytest.mark.parametrize("place", ["shared", "$MINE"])
def test_a_setup_that_overwrites_the_other_builds_runs_again(bench, own_python, place, monkeypatch):
    monkeypatch.setenv("MINE", str(own_python))
    setup = f'mkdir -p {place}; cp "$PACECAR_GIT/toy/toy.py" {place}'
    run = f"PYTHONPATH={place} {SAY.replace('-c', '-B -c')}"
    assert said(bench, setup, run)[1] == APART


@pytest.mark.parametrize(
    ("setup", "place"),
    [
        ('ln -sfn "$PACECAR_GIT/toy" current', "current"),
        ('cp -p "$PACECAR_GIT/toy/toy.py" $(cat lib)', "$(cat lib)"),
        ('cp "$PACECAR_GIT/toy/toy.py" "${OTHER}"/lib', "$OTHER/lib"),
        ('cd .. && cp "$PACECAR_GIT/toy/toy.py" .', ".."),
        ('. ./activate; cp "$PACECAR_GIT/toy/toy.py" $(cat other)', "$OTHER/lib"),
        ('cmp "$PACECAR_GIT/toy/toy.py" toy.py || cp "$PACECAR_GIT/toy/toy.py" .', "."),
    ],
)
def test_other_ways_to_overwrite_the_other_build_are_seen(
    bench, own_python, setup, place, monkeypatch
):
    other = bench.folder.parent / "other"
    (other / "lib").mkdir(parents=True)
    monkeypatch.setenv("OTHER", str(other))
    bench.write("suites/lib", str(own_python))
    bench.write("suites/other", f"{other}/lib")
    bench.write("suites/activate", "PATH=$OTHER/bin:$PATH")
    (bench.folder / "suites/toy.py").write_text("VERSION = 'old'\n")
    result, trials = said(bench, setup, f"cut -d\\' -f2 {place}/toy.py")
    assert trials == APART
    assert result.json["remarks"] == []


def test_paths_that_a_setup_only_reads_do_not_make_it_run_again(bench, own_python):
    (own_python / "pip.py").touch()
    setup = 'set -u; x=1; ls .. /proc/self/ ~ "$HOME/" /tmp $x/bin/a >/dev/null 2>&1 || exit 0'
    result, _ = said(bench, setup, "true")
    assert result.err.count("Running setup") == 2


def test_a_setup_that_keeps_the_other_builds_files_is_remarked(bench):
    result, _ = said(bench, '[ -e toy.py ] || cp "$PACECAR_GIT/toy/toy.py" .')
    assert result.json["remarks"][0].startswith("stable's `setup` wrote toy.py outside")


def test_builds_that_overwrite_each_other_cannot_take_turns(bench):
    result, trials = said(bench, 'cp "$PACECAR_GIT/toy/toy.py" .', more="lockstep: true")
    assert result.code == 2
    assert "can't be alive together" in result.err
    assert trials == []


def test_a_setup_that_goes_by_the_channel_has_an_environment_for_each(bench):
    bench.suite("""
        builds: {stable: , nightly: }
        setup: echo $PACECAR_CHANNEL > $VIRTUAL_ENV/which
        run: cat $VIRTUAL_ENV/which
        rounds: 2
    """)
    bench.cli("run", "bench")
    assert [t.log_tail for t in bench.trials()] == ["stable", "nightly", "nightly", "stable"]
