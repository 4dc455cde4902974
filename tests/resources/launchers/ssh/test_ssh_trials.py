import io
import os
import subprocess
import sys
import tarfile
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from resources.errors import PacecarError
from resources.launchers.archives import unpack
from resources.launchers.base import Running, Waiting
from resources.launchers.lifecycle import Lifecycle
from resources.launchers.logs import TrialLog, Watcher
from resources.launchers.machine_readings import facts_in
from resources.launchers.ssh import launcher as ssh_launcher
from resources.launchers.ssh.settings import SshTarget
from resources.model.records import Build, GitPin, Outcome, PipPins
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from tests.support import nvidia_smi
from tests.support.sshd import Heard, request_for, run_trial, write_key
from tests.support.wheels import write_wheel
from tests.support.workbench import eventually

UNTIL_GO = "until [ -e ~/go ]; do sleep 0.05; done; "


def assert_clean(hosts):
    assert [path for host in hosts for path in host.work_left()] == []
    eventually(lambda: not any(host.scripts() for host in hosts), timeout_s=10)


def start_and_die(launcher, request):
    """Leave a trial running, as a killed run would."""
    folder = TrialFolder(request.folder / "dead")
    folder.path.mkdir(exist_ok=True)
    assert launcher.acquire(request) == Running()
    launcher.submit(request, folder, log := TrialLog(folder, Masker(), Watcher()))
    eventually(lambda: getattr(launcher.poll(request), "step", "run") == "run", timeout_s=20)
    launcher._renewing.cancel()
    launcher._disconnect()
    log.close()


def test_workers_get_values_and_files_and_send_outputs_back(open_launcher, hosts, tmp_path):
    value = 'it\'s "$HOME" `id` \\n é\n*\n'
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "big").write_bytes(big := os.urandom(3_000_000))
    (hosts[0].home / ".bashrc").write_text("echo Welcome")
    script = """
        printf %s "$root" > "$PACECAR_OUTPUT/value"; cp data/big "$PACECAR_OUTPUT"
        ln -s ~/.bashrc "$PACECAR_OUTPUT/link"; sleep 600 &
        echo $PACECAR_RANK > "$PACECAR_PROFILE/trace"
        printf '%s' "$(cat made) $PACECAR_RANK/$PACECAR_NODES $PACECAR_COORDINATOR"
    """
    request = request_for(script, tmp_path, nodes=2, env={"root": value}, setup="echo set > made")
    launch = run_trial(open_launcher(), replace(request, files=(tmp_path / "data",), profile=True))
    assert launch.outcome == Outcome.SUCCEEDED
    assert launch.reason == ""
    folder = TrialFolder(tmp_path / "trial")
    for rank in range(2):
        outputs = {path.name: path.read_bytes() for path in folder.output(rank).iterdir()}
        assert outputs == {"value": value.encode(), "big": big}
        assert facts_in(folder.readings(rank))["cpu"]
        assert (folder.profile(rank) / "trace").read_text() == f"{rank}\n"
        assert folder.log(rank).read_text() == f"set {rank}/2 127.0.0.1:8476"
    assert_clean(hosts)


def test_gpus_are_read_before_and_after_even_by_a_run_that_adopts(open_launcher, hosts, tmp_path):
    tools = hosts[0].home / "tools"
    nvidia_smi.install(tools, nvidia_smi.h200())
    script = f"""
        echo '1, python' > ~/tools/processes; echo on; {UNTIL_GO}
        : > ~/tools/processes; echo '{nvidia_smi.h200(thermal=10**10)}' > ~/tools/gpus
    """
    request = request_for(script, tmp_path)
    start_and_die(open_launcher(), request)
    eventually((tools / "processes").read_text)
    go = Heard(on=(hosts[0].home / "go").touch)
    assert run_trial(open_launcher(), request, go).outcome == Outcome.SUCCEEDED
    facts = facts_in(TrialFolder(tmp_path / "trial").readings(0))
    assert (facts["throttling"], facts["other_processes"]) == ("thermal 100%", "none")


def test_a_secret_is_in_no_command_line_file_or_plan(open_launcher, hosts, tmp_path):
    secret, seen = "hunter2-hunter2", []

    def look():
        for process in hosts[0].scripts():
            with suppress(psutil.Error):
                seen.append(" ".join(process.cmdline()))
        seen.extend(path.read_text() for path in hosts[0].home.rglob("*") if path.is_file())
        (hosts[0].home / "go").touch()

    request = request_for(
        f'echo up; {UNTIL_GO} echo "$HF_TOKEN"', tmp_path, env={"HF_TOKEN": secret}
    )
    launcher = open_launcher()
    assert run_trial(launcher, request, Heard(up=look)).log_tail == "up\n***"
    assert any("timeout" in text for text in seen)
    assert secret not in str([seen, launcher.render(request)])


def test_only_the_first_worker_runs_but_all_prepare(open_launcher, hosts, tmp_path):
    request = request_for("touch ~/ran", tmp_path, nodes=2, before_trial="touch ~/prepared")
    assert run_trial(open_launcher(), replace(request, run_on="first")).outcome is Outcome.SUCCEEDED
    marks = [[(host.home / name).exists() for name in ("prepared", "ran")] for host in hosts]
    assert marks == [[True, True], [True, False]]


@pytest.mark.parametrize(
    ("script", "timeout_s", "outcome", "reason"),
    [
        ("false | cat; sleep 600", 60, Outcome.FAILED, "exit code 1"),
        ("sleep 600", 0.3, Outcome.TIMED_OUT, "timeout of 0.3 s"),
        ('head -c 2M /dev/zero > "$PACECAR_OUTPUT/x"', 60, Outcome.FAILED, "max_output_mib"),
        ("sleep 0.2; kill -9 $(ps -o sid= $$); sleep 600", 60, Outcome.LOST, "without an exit"),
    ],
)
def test_endings(open_launcher, hosts, tmp_path, script, timeout_s, outcome, reason):
    request = request_for(script, tmp_path, timeout_s=timeout_s)
    launch = run_trial(open_launcher(max_output_mib=1), request)
    assert launch.outcome == outcome, launch.reason
    assert reason in launch.reason, launch.reason
    assert_clean(hosts)


def test_a_host_that_stays_away_loses_the_trial(open_launcher, hosts, tmp_path):
    request, watcher = request_for("echo up; sleep 600", tmp_path), Heard(up=hosts[0].power_off)
    launch = run_trial(open_launcher(connect_timeout="0.3s"), request, watcher)
    assert launch.outcome == Outcome.LOST
    assert "Can't reach 127.0.0.1" in launch.reason


@pytest.mark.parametrize("finished", [False, True])
def test_a_retry_adopts_the_trial_without_preparing_again(open_launcher, hosts, tmp_path, finished):
    home = hosts[0].home
    script = f"echo run >> ~/history; echo up; {UNTIL_GO} echo done"
    request = request_for(script, tmp_path, setup="echo setup >> ~/history")
    start_and_die(open_launcher(), request)
    if finished:
        (home / "go").touch()
        eventually(lambda: not hosts[0].scripts())
    launch = run_trial(open_launcher(), request, Heard(up=(home / "go").touch))
    assert launch.outcome == Outcome.SUCCEEDED
    assert launch.log_tail == "up\ndone"
    assert (home / "history").read_text() == "run\n"
    assert_clean(hosts)


def test_runs_take_turns_and_a_dead_owner_lapses(open_launcher, hosts, tmp_path, monkeypatch):
    first, second = request_for(UNTIL_GO, tmp_path), request_for("true", tmp_path, attempt="b")
    start_and_die(open_launcher(), first)
    other = open_launcher("theirs")
    taken = Waiting(f"127.0.0.1:{hosts[0].port} is taken by run attempt-1")
    with monkeypatch.context() as patch:
        patch.setattr(ssh_launcher, "CLAIM_LAPSE_S", 0)
        assert other.acquire(second) == taken  # Its script still runs.
    (hosts[0].home / "go").touch()
    eventually(lambda: not hosts[0].scripts())
    assert other.acquire(second) == taken  # It may be between two trials.
    os.utime(next(hosts[0].home.glob("*/*/owner")), (0, 0))
    assert run_trial(other, second).outcome is Outcome.SUCCEEDED


def test_sweep_removes_what_this_installation_left(open_launcher, hosts, tmp_path):
    start_and_die(open_launcher(), request_for("sleep 600", tmp_path, nodes=2))
    assert open_launcher("theirs").leftovers() == []
    (leftover,) = open_launcher().leftovers()
    assert leftover.attempt == "attempt-1"
    open_launcher().remove(leftover)
    assert_clean(hosts)


def test_each_build_has_its_own_packages_and_checkout(open_launcher, hosts, tmp_path):
    wheels, repository = tmp_path / "the wheels", tmp_path / "repository"
    git = ["git", "-C", repository, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", "init", "-q", repository], check=True)
    write_wheel(wheels, "pip", "99")
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    requests = []
    for version in ("1.0", "2.0"):
        write_wheel(wheels, "toy", version)
        (repository / "version").write_text(version)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", version], check=True)
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
        flags = (f"--find-links={wheels}",)
        build = Build(
            pip=PipPins(python=python, asked=(), resolved=(f"toy=={version}",), index_flags=flags),
            git=(GitPin(name="code", repository=str(repository), ref="main", commit=commit),),
        )
        script = "python -c 'import toy; print(toy.VERSION)'; cat $PACECAR_GIT/code/version"
        setup = "python -c 'import pip; assert pip.VERSION == \"99\"'"
        requests.append(request_for(script, tmp_path, build=build, setup=setup))
    tails = [run_trial(open_launcher(), request).log_tail for request in requests]
    assert tails == ["1.0\n1.0", "2.0\n2.0"]
    wheels.rename(tmp_path / "gone")
    assert run_trial(open_launcher(), requests[0]).log_tail == "1.0\n1.0"


def test_refusals_are_one_line(open_launcher, hosts, tmp_path):
    stranger = write_key(tmp_path / "other")
    (tmp_path / "wrong").write_text(f"[127.0.0.1]:{hosts[0].port} {stranger}")
    assert not any(found.fix for found in open_launcher().check([]))
    for changes, nodes, words in [
        ({"known_hosts": "wrong"}, 1, "host key"),
        ({"known_hosts": "absent"}, 1, "can't be verified"),
        ({"key": "other"}, 1, "refused the SSH login"),
        ({"key": "absent"}, 1, "Can't read the SSH key"),
        ({}, 3, "needs 3 hosts"),
    ]:
        request = request_for("true", tmp_path, nodes=nodes)
        with pytest.raises(PacecarError, match=words):
            run_trial(open_launcher(**changes), request)
        assert any(words in found.fix for found in open_launcher(**changes).check([request]))
    assert_clean(hosts)


@pytest.mark.parametrize("hosts_typed", [[], "me@gpu", "gpu:22", ["a", "a"]])
def test_bad_hosts(hosts_typed):
    with pytest.raises(ValueError, match="host"):
        SshTarget.model_validate({"kind": "ssh", "hosts": hosts_typed})


def test_outputs_stay_inside_their_folder(tmp_path):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name in ("../escaped", str(tmp_path / "absolute"), "./kept"):
            archive.addfile(tarfile.TarInfo(name))
    stream.seek(0)
    unpack(stream, tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "out"]


def test_a_retry_does_not_set_up_again_for_its_later_trials(open_launcher, hosts, tmp_path):
    request = request_for("true", tmp_path, setup="mkdir ~/only-once")
    killed = Lifecycle(open_launcher(), Watcher())
    killed.acquire(request)
    assert killed.launch(request, TrialFolder(tmp_path / "first")).outcome is Outcome.SUCCEEDED
    killed.launcher._renewing.cancel()
    killed.launcher._disconnect()
    assert run_trial(open_launcher(), replace(request, name="later")).outcome is Outcome.SUCCEEDED
