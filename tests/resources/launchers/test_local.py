import os
import signal
import subprocess
from dataclasses import replace

import pytest

from resources.launchers import lifecycle, logs
from resources.launchers.base import Request
from resources.launchers.lifecycle import Lifecycle
from resources.launchers.local import LocalLauncher
from resources.launchers.logs import Watcher
from resources.model.records import Build
from resources.storage.artifacts import TrialFolder
from tests.support.workbench import eventually, is_running

STUBBORN = "(trap '' TERM INT; sleep 300) & echo $! > child; echo ready; wait"


def launch(bench, run, **fields):
    request = Request("trial", "nightly", Build(), {}, run, bench.folder, timeout_s=30)
    request = replace(request, **fields)
    cycle = Lifecycle(LocalLauncher(bench.folder), Watcher())
    try:
        return cycle.acquire(request) or cycle.launch(request, TrialFolder(bench.folder / "trial"))
    finally:
        cycle.release()


def child_pid(bench):
    path = bench.folder / "suites/child"
    return int(eventually(lambda: path.exists() and path.read_text().strip()))


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("false\necho after", "exit code 1"),
        ("false | cat\necho after", "exit code 1"),
        ("x=$(false; echo y)\necho after", "exit code 1"),
        ("nonesuch\necho after", "exit code 127 (command not found)"),
        ("kill -SEGV $$", "exit code 139 (SIGSEGV)"),
    ],
)
def test_a_script_stops_at_its_first_failure(bench, script, reason):
    ended = launch(bench, script)
    assert ended.outcome == "failed"
    assert ended.reason == reason
    assert "after" not in ended.log_tail


def test_each_worker_of_a_profiled_trial_gets_a_folder_that_no_reader_sees(bench):
    script = 'ls -A "$PACECAR_PROFILE"; echo $PACECAR_RANK > "$PACECAR_PROFILE/trace.json"'
    before = 'echo "${PACECAR_PROFILE-unset}" > before'
    ended = launch(bench, script, nodes=2, profile=True, before_trial=before)
    assert (ended.outcome, ended.log_tail) == ("succeeded", "")
    assert (bench.folder / "before").read_text() == "unset\n"
    folder = TrialFolder(bench.folder / "trial")
    for rank in range(2):
        assert (folder.profile(rank) / "trace.json").read_text() == f"{rank}\n"
        assert list(folder.output(rank).iterdir()) == []


def test_the_callers_profile_folder_does_not_reach_a_trial(bench, monkeypatch):
    monkeypatch.setenv("PACECAR_PROFILE", str(bench.folder))
    assert launch(bench, 'echo "${PACECAR_PROFILE-unset}"').log_tail == "unset"


def test_one_failing_worker_ends_the_others(bench):
    script = (
        'echo "I am $PACECAR_RANK of $PACECAR_NODES"; [ $PACECAR_RANK = 0 ] || exit 7; sleep 300'
    )
    ended = launch(bench, script, nodes=2)
    assert ended.reason == "exit code 7 on worker 1"
    assert ended.log_tail == "I am 1 of 2"


@pytest.mark.parametrize(("tail", "outcome"), [("wait", "timed_out"), ("true", "succeeded")])
def test_nothing_of_the_group_survives(bench, tail, outcome):
    ended = launch(bench, STUBBORN.replace("wait", tail), timeout_s=1)
    assert ended.outcome == outcome
    assert ended.log_tail == "ready"
    eventually(lambda: not is_running(int((bench.folder / "child").read_text())), 5)


def test_setup_failure_fails_the_trial(bench):
    ended = launch(bench, "touch ran", setup="echo no disk; exit 3")
    assert ended.outcome == "failed"
    assert ended.reason == "setup: exit code 3"
    assert ended.log_tail == "no disk"
    assert not (bench.folder / "ran").exists()


def test_an_endless_log_is_cut_off(bench, monkeypatch):
    for module in (logs, lifecycle):
        monkeypatch.setattr(module, "MAX_LOG_CHARS", 2**16)
    assert "the log passed" in launch(bench, "yes").reason
    assert (bench.folder / "trial/worker-0.log").stat().st_size < 2**17


def test_a_busy_machine_is_no_capacity(bench):
    holder = LocalLauncher(bench.folder)
    holder.acquire(None)
    ended = launch(bench, "true", queue_timeout_s=0.2)
    assert ended.outcome == "no_capacity"
    assert "another benchmark is running" in ended.reason


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "hang-up"])
def test_an_interrupt_ends_the_group_and_skips_the_other_cases(bench, number):
    bench.suite(f"matrix: {{n: [1, 2]}}\nrun: |\n  {STUBBORN}")
    command = bench.start(
        "pacecar",
        "run",
        "bench",
        "--json",
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    child = child_pid(bench)
    command.send_signal(number)
    out, _ = command.communicate(timeout=60)
    assert command.returncode == 3
    assert out.count('"unmeasured"') == 2
    assert not is_running(child)
    assert [trial.outcome for trial in bench.trials()] == ["cancelled"]


def test_two_commands_take_turns_and_each_gets_its_own_verdict(bench):
    bench.suite("""
        builds: {stable: , nightly: }
        rounds: 2
        run: mkdir busy; sleep 0.4; rmdir busy
    """)
    commands = [bench.start("pacecar", "run", "bench") for _ in range(2)]
    assert [command.wait(90) for command in commands] == [0, 0]
    assert [trial.outcome for trial in bench.trials()] == ["succeeded"] * 8


def test_the_group_dies_with_a_killed_orchestrator(bench):
    bench.suite(f"run: |\n  {STUBBORN}")
    command = bench.start("pacecar", "run", "bench")
    child = child_pid(bench)
    os.kill(command.pid, signal.SIGKILL)
    eventually(lambda: not is_running(child), 5)
