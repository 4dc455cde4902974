"""The script that reads a machine, with a stand-in for nvidia-smi, and the facts that it gives."""

import os
import socket
from dataclasses import replace

import pytest

from resources.launchers.base import Placement, Request
from resources.launchers.lifecycle import Lifecycle
from resources.launchers.local import LocalLauncher
from resources.launchers.logs import TrialLog, Watcher
from resources.launchers.machine_facts import machines_of
from resources.launchers.machine_readings import MARK, MAX_READINGS_CHARS
from resources.model.records import Build
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from tests.support import nvidia_smi
from tests.support.nvidia_smi import h200
from tests.support.workbench import eventually, is_running


@pytest.fixture
def tools(bench, monkeypatch):
    monkeypatch.setenv("PATH", f"{bench.folder / 'tools'}{os.pathsep}{os.environ['PATH']}")
    return bench.folder / "tools"


def request_in(folder, run="", **fields):
    return replace(Request("trial", "nightly", Build(), {}, run, folder, 30), **fields)


def launch(bench, run):
    request, folder = request_in(bench.folder, run), TrialFolder(bench.folder / "trial")
    cycle = Lifecycle(LocalLauncher(bench.folder), Watcher())
    try:
        ended = cycle.acquire(request) or cycle.launch(request, folder)
    finally:
        cycle.release()
    [machine] = machines_of(request, cycle.launcher.placement, folder)
    return ended, machine


def facts_of(tmp_path, *lines, **fields):
    folder = TrialFolder(tmp_path)
    log = TrialLog(folder, Masker(), Watcher())
    for line in lines:
        log.write(0, f"{MARK}{line}\n".encode())
    log.close()
    return machines_of(request_in(tmp_path, **fields), Placement(), folder)[0]


def test_a_trial_notes_its_gpus_what_throttled_them_and_only_the_names_of_others(bench, tools):
    others = "10291, /root/tools/memhog\n10309, ./serve --api-key=/x/hunter2\n7, [Not Found]\n"
    nvidia_smi.install(tools, f"{h200()}\n1{h200()[1:]}", others)
    ended, machine = launch(bench, f"sleep 0.02; echo '{h200(thermal=10**10)}' > tools/gpus")
    assert (ended.outcome, ended.log_tail) == ("succeeded", "")
    assert machine.pop("cpu")
    assert machine == {
        "host": socket.gethostname(),
        "accelerator": "2 x NVIDIA H200",
        "driver": "590.48.01",
        "power_limit": "700 W",
        "throttling": "thermal 100%",
        "other_processes": "memhog, serve, unnamed",
    }
    assert "hunter2" not in TrialFolder(bench.folder / "trial").readings(0).read_text()


def test_a_driver_without_counters_does_not_claim_that_nothing_was_throttled(bench, tools):
    line = "0, Tesla T4, 465.27, [N/A], 0, 0x0000000000000001"
    nvidia_smi.install(tools, line, is_old=True)
    _, machine = launch(bench, "sleep 0.02")
    assert (machine["driver"], machine["other_processes"]) == ("465.27", "none")
    assert not {"throttling", "power_limit"} & machine.keys()


def test_an_nvidia_smi_that_hangs_is_killed_and_not_waited_for(bench, tools):
    # Its child keeps its output open, as it would itself if it could not be killed.
    hang = "(until [ -e go ]; do /bin/sleep 0.05; done) & echo $$ > pid; wait"
    nvidia_smi.write_program(tools, "nvidia-smi", f"cd {tools}; {hang}")
    nvidia_smi.write_program(tools, "sleep", f"until [ -s {tools}/pid ]; do /bin/sleep 0.01; done")
    try:
        ended, machine = launch(bench, "true")
        eventually(lambda: not is_running(int((tools / "pid").read_text())))
    finally:
        (tools / "go").touch()
    assert (ended.outcome, machine["gpu_fault"]) == ("succeeded", "nvidia-smi did not answer")


def test_an_nvidia_smi_that_fails_fails_no_trial(bench, tools):
    nvidia_smi.write_program(tools, "nvidia-smi", "echo NVIDIA-SMI has failed; exit 9")
    ended, machine = launch(bench, "true")
    assert (ended.outcome, ended.log_tail) == ("succeeded", "")
    assert machine["gpu_fault"] == "nvidia-smi failed with exit code 9"


@pytest.mark.parametrize(
    ("after", "throttling"),
    [
        (h200(), "none"),
        (h200(flags=0x4), "none"),
        (h200(power=200740215 + 35_000_000, thermal=2_000_000), "power 35%, thermal 2%"),
        (h200(thermal=100_000), "none"),
        (h200(power=5), "none"),
        (h200(flags=0x48), "thermal"),
        (h200(flags=0x8), "hardware slowdown"),
        ("0, NVIDIA H200, 590.48.01, 700.00, 0, [N/A], [N/A], [N/A], [N/A], [N/A]", None),
    ],
)
def test_throttling_is_the_growth_of_counters_and_never_idleness(tmp_path, after, throttling):
    facts = facts_of(tmp_path, "reading 50.00", f"gpu {h200()}", "reading 150.00", f"gpu {after}")
    assert facts.get("throttling") == throttling


def test_memory_in_use_shows_a_process_that_a_container_hides(tmp_path):
    lines = "reading 1", f"gpu {h200(used=28234)}", "processes"
    assert facts_of(tmp_path, *lines)["other_processes"] == "unnamed"
    assert "other_processes" not in facts_of(tmp_path, *lines, lockstep=True)


def test_facts_are_short_and_printable(tmp_path):
    flood = [f"process {'p' * 99}{number}" for number in range(1000)]
    facts = facts_of(tmp_path, "reading 1", "cpu_name \x1b[31mred\x07" + "x" * 999, *flood)
    assert facts == {"cpu": "red" + "x" * 197, "other_processes": "p" * 32}
    assert TrialFolder(tmp_path).readings(0).stat().st_size <= MAX_READINGS_CHARS


@pytest.mark.parametrize(
    ("hosts", "machines"),
    [([], []), (["a"], [{"host": "a"}] * 2), (["a", "b"], [{"host": "a"}, {"host": "b"}])],
)
def test_a_launcher_that_takes_no_readings_still_has_its_hosts_noted(tmp_path, hosts, machines):
    request = request_in(tmp_path, nodes=2)
    assert machines_of(request, Placement(hosts=hosts), TrialFolder(tmp_path)) == machines
