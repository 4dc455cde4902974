"""Each way in which a trial can end, on a real Slurm."""

import json
import os
import shutil
import sys
import time
from dataclasses import replace

import pytest

from resources.errors import PacecarError
from resources.launchers.lifecycle import Lifecycle
from resources.launchers.logs import TrialLog
from resources.model.records import Build, ImagePin
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from tests.support.slurm import slurm  # noqa: F401
from tests.support.sshd import USER, Heard, Sshd, request_for, run_trial, write_key
from tests.support.workbench import eventually, free_port

# ruff: noqa: F811
pytestmark = pytest.mark.slurm
AWKWARD = "a,b=c 100% %j 'one' \"two\" $HOME `id` \\n #x\nsecond line"
# Both ranks are under way when the first says so.
UNDER_WAY = """touch "$PACECAR_FILES/$PACECAR_RANK"
until [ -e "$PACECAR_FILES/1" ]; do sleep 0.1; done; echo going
"""
DUMP = (
    'import json, os; json.dump(dict(os.environ), open(os.environ["PACECAR_OUTPUT"] + "/env", "w"))'
)


def variables(request, rank):
    return json.loads((request.folder / request.name / f"worker-{rank}/env").read_text())


def test_each_rank_gets_its_variables_as_typed(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "not for Slurm")
    (tmp_path / "dump.py").write_text(DUMP)
    script = f'hostname; {sys.executable} dump.py; echo x > "$PACECAR_PROFILE/trace"'
    given = {"nodes": 2, "env": {"awkward": AWKWARD}, "files": (tmp_path / "dump.py",)}
    request, launcher = (
        request_for(script, tmp_path, profile=True, **given),
        slurm.launcher(gpus_per_node="2"),
    )

    assert run_trial(launcher, request).outcome == "succeeded"

    hosts, folder = launcher.placement.hosts, TrialFolder(tmp_path / "trial")
    for rank, host in enumerate(hosts):
        env = variables(request, rank)
        assert folder.log(rank).read_text() == f"{host}\n"
        assert env["awkward"] == AWKWARD
        assert "DB_PASSWORD" not in env
        assert env["PACECAR_RANK"] == env["PET_NODE_RANK"] == str(rank)
        assert env["PACECAR_COORDINATOR"] == f"{hosts[0]}:{env['MASTER_PORT']}"
        assert env["CUDA_VISIBLE_DEVICES"] == env["JAX_LOCAL_DEVICE_IDS"] == "0,1"
        assert (folder.profile(rank) / "trace").exists()
        assert "cpu_name" in folder.readings(rank).read_text()
    assert len(hosts) == 2
    slurm.assert_nothing_is_left()


@pytest.mark.parametrize(
    ("script", "outcome", "reason"),
    [
        (
            "[ $PACECAR_RANK = 0 ] && sleep 99; echo ouch; exit 3",
            "failed",
            "exit code 3 on worker 1",
        ),
        ("echo ouch; kill -TERM 0", "failed", "exit code 143"),
        ("echo ouch; srun true", "failed", "exit code 2"),
        ("echo ouch; sleep 99", "timed_out", "still running"),
    ],
)
def test_a_workloads_own_faults_are_its_own(slurm, tmp_path, script, outcome, reason):
    launch = run_trial(slurm.launcher(), request_for(script, tmp_path, nodes=2, timeout_s=2))
    assert (launch.outcome, launch.log_tail.splitlines()[0]) == (outcome, "ouch")
    assert reason in launch.reason
    slurm.assert_nothing_is_left()


@pytest.mark.parametrize(
    ("command", "outcome", "reason"),
    [
        ("scancel {job}", "lost", "cancelled from outside"),
        ("scancel {job}.0", "lost", "the job step ended"),
        ("scancel --signal=TERM {job}", "lost", "a signal from outside"),
        ("scancel --signal=QUIT {job}", "lost", "a signal from outside"),
        ("scontrol update JobId={job} EndTime=now+1", "lost", "time limit"),
    ],
)
def test_what_comes_from_outside_is_not_blamed(slurm, tmp_path, command, outcome, reason):
    heard = Heard(going=lambda: slurm.run(*command.format(job=slurm.own_job()).split()))
    request = request_for(UNDER_WAY + "sleep 200", tmp_path, nodes=2, timeout_s=200)
    launch = run_trial(slurm.launcher(), request, heard)
    assert launch.outcome == outcome
    assert reason in launch.reason
    slurm.assert_nothing_is_left()


def test_a_short_suspension_is_a_preemption(slurm, tmp_path):
    def suspend():
        slurm.run("scontrol", "suspend", job := slurm.own_job())
        time.sleep(3)
        slurm.run("scontrol", "resume", job)

    launch = run_trial(
        slurm.launcher(), request_for("echo going; sleep 4", tmp_path), Heard(going=suspend)
    )
    assert launch.outcome == "preempted"
    slurm.assert_nothing_is_left()


@pytest.mark.parametrize(("grace_s", "at_sigterm"), [(0, "exit 1"), (60, "exit 1"), (60, "exit 0")])
def test_a_preemption_is_neither_a_failure_nor_a_result(slurm, tmp_path, grace_s, at_sigterm):
    script = f"trap '{at_sigterm}' TERM; {UNDER_WAY} sleep 99 & wait"
    slurm.run("scontrol", "update", "PartitionName=main", f"GraceTime={grace_s}")
    try:
        launch = run_trial(
            slurm.launcher(), request_for(script, tmp_path, nodes=2), Heard(going=slurm.occupy)
        )
    finally:
        slurm.run("scontrol", "update", "PartitionName=main", "GraceTime=0")
    assert launch.outcome == "preempted"
    slurm.assert_nothing_is_left()


def test_a_rank_that_loses_its_peers_node_is_not_blamed(slurm, tmp_path):
    launcher, gone = slurm.launcher(), tmp_path / "gone"

    def crash():
        slurm.node("crash", launcher.placement.hosts[1])
        gone.touch()

    script = f"{UNDER_WAY} until [ -e {gone} ]; do sleep 0.1; done; exit 1"
    try:
        launch = run_trial(launcher, request_for(script, tmp_path, nodes=2), Heard(going=crash))
    finally:
        slurm.node("boot", launcher.placement.hosts[1])
    assert launch.outcome == "lost"
    assert "node" in launch.reason
    slurm.assert_nothing_is_left()


def test_a_job_that_never_starts_gives_slurms_reason(slurm, tmp_path):
    def reason(launcher, **changes):
        launch = run_trial(launcher, request_for("true", tmp_path, queue_timeout_s=2, **changes))
        assert launch.outcome == "no_capacity"
        return launch.reason

    assert "PartitionNodeLimit" in reason(slurm.launcher(), nodes=4)
    slurm.run("scontrol", "update", "PartitionName=requeue", "MaxTime=5")
    too_long = slurm.launcher(partition="requeue", time_limit="1h")
    assert "Change its `time_limit`" in run_trial(too_long, request_for("true", tmp_path)).reason
    assert "configuration is not available" in reason(slurm.launcher(gpus_per_node="9"))
    with pytest.raises(PacecarError, match="nvalid partition"):
        reason(slurm.launcher(partition="absent"))
    slurm.assert_nothing_is_left()


def test_a_retry_adopts_the_allocation_and_its_running_trial(slurm, tmp_path):
    count = tmp_path / "count"
    script = f"echo run >> {count}; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo finished"
    request = request_for(script, tmp_path, before_trial=f"echo before >> {count}")
    killed, folder = slurm.launcher(), TrialFolder(tmp_path / "first")
    assert Lifecycle(killed, Heard()).acquire(request) is None
    folder.path.mkdir()
    killed.submit(request, folder, TrialLog(folder, Masker({}), Heard()))
    eventually(lambda: killed.poll(request) and count.exists())

    retry = slurm.launcher()
    launch = run_trial(retry, request, Heard(before_trial=(tmp_path / "go").touch))

    assert (launch.outcome, launch.log_tail) == ("succeeded", "finished")
    assert retry.placement.lease == killed.placement.lease
    assert count.read_text() == "run\n"
    slurm.assert_nothing_is_left()


def test_what_is_abandoned_ends_itself_or_is_swept(slurm, tmp_path):
    request = request_for("true", tmp_path)
    for attempt, launcher in {
        "idle": slurm.launcher(idle_timeout="2s"),
        "held": slurm.launcher(),
        "theirs": slurm.launcher("ours.too"),
    }.items():
        assert Lifecycle(launcher, Heard()).acquire(replace(request, attempt=attempt)) is None
    eventually(lambda: len(slurm.queue()) == 2, 20)
    sweeper = slurm.launcher()
    found = sweeper.leftovers()
    assert [(one.attempt, one.kind) for one in found] == [
        ("held", "allocation"),
        ("idle", "work folder"),
    ]
    for one in found:
        sweeper.remove(one)
    eventually(lambda: slurm.queue("%j") == ["pacecar.ours.too.theirs"], 20)
    assert sweeper.leftovers() == []


def test_through_ssh_a_trial_outlasts_its_connection(slurm, tmp_path):
    server = Sshd(tmp_path / "sshd", "127.0.0.1", free_port())
    server.start(write_key(tmp_path / "key"))
    (tmp_path / "known").write_text(server.known_host)
    (server.home / ".bashrc").write_text("echo Welcome")
    login = {
        "login": f"{USER}@127.0.0.1",
        "port": server.port,
        "key": "key",
        "known_hosts": "known",
    }
    (tmp_path / "data").write_bytes(os.urandom(2**20))
    script = 'echo going; sleep 2; cp data "$PACECAR_OUTPUT"; echo "$awkward"'
    request = request_for(script, tmp_path, env={"awkward": AWKWARD}, files=(tmp_path / "data",))
    try:
        launcher = slurm.launcher(**login)
        assert [one.fix for one in launcher.check([request])] == ["", ""]
        assert launcher.check([replace(request, nodes=4)])[1].fix
        launch = run_trial(launcher, request, Heard(going=server.drop_connections))
        with pytest.raises(PacecarError, match="Can't log in"):
            run_trial(slurm.launcher(**login | {"known_hosts": "absent"}), request)
    finally:
        server.power_off()
    assert (launch.outcome, launch.log_tail) == ("succeeded", f"going\n{AWKWARD}")
    assert (tmp_path / "trial/worker-0/data").read_bytes() == (tmp_path / "data").read_bytes()
    slurm.assert_nothing_is_left()


# Each stands in for a container runtime: it logs its arguments, and runs the command outside one.
STAND_INS = {
    "enroot": '[ $1 = version ] && echo 3.5.0 && exit; echo "enroot ${@:4}" >> LOG; touch "$3"',
    "apptainer": """if [ $1 = pull ]; then echo "pull $3" >> LOG; touch "$2"; exit; fi
        echo "$*" >> LOG; until [ "$1" = bash ]; do shift; done; exec env -i PATH="$PATH" "$@" """,
    "srun": """for word; do shift; [[ $word = --*container* ]] && echo "$word" >> LOG ||
        set -- "$@" "$word"; done; exec SRUN "$@" """,
}


@pytest.mark.parametrize(
    ("runtime", "fetched", "mounted"),
    [
        ("pyxis", "enroot docker://r.example#a/b:sha256:12ab", "--container-mounts={0}:{0},/d:/d"),
        ("apptainer", "pull docker://r.example/a/b@sha256:12ab", "--bind={0},/d"),
    ],
)
def test_an_image_is_fetched_once_by_its_digest(
    slurm, tmp_path, monkeypatch, runtime, fetched, mounted
):
    log = tmp_path / "calls"
    for name, script in STAND_INS.items():
        script = script.replace("LOG", str(log)).replace("SRUN", shutil.which("srun"))
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    build = Build(image=ImagePin(repository="r.example/a/b", tag="t", digest="sha256:12ab"))
    request = request_for("echo $PACECAR_RANK", tmp_path, build=build, nodes=2, before_trial="true")

    assert (
        run_trial(slurm.launcher(containers=runtime, mounts="/d"), request).outcome == "succeeded"
    )

    assert TrialFolder(tmp_path / "trial").log(1).read_text() == "1\n"
    assert log.read_text().count(fetched) == 1
    assert mounted.format(slurm.folder) in log.read_text()


def with_apptainer(script, tmp_path, monkeypatch):
    (tmp_path / "apptainer").write_text(f"#!/bin/bash\n{script}\n")
    (tmp_path / "apptainer").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    image = ImagePin(repository="r.example/bloom", tag="t", digest="sha256:12ab")
    return request_for("true", tmp_path, build=Build(image=image))


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ('echo "503 for $3" >&2; exit 1', "503 for docker://r.example/bloom"),
        ('[ $1 = pull ] && touch "$2" || exit 255', "its container did not start"),
    ],
)
def test_a_container_runtimes_fault_is_not_blamed(slurm, tmp_path, monkeypatch, script, reason):
    request = with_apptainer(script, tmp_path, monkeypatch)
    launch = run_trial(slurm.launcher(containers="apptainer"), request)
    assert launch.outcome == "lost"
    assert reason in launch.reason


def test_a_stalled_fetch_does_not_keep_an_abandoned_allocation(slurm, tmp_path, monkeypatch):
    request = with_apptainer(f"touch {tmp_path}/fetching; sleep 999", tmp_path, monkeypatch)
    killed, folder = (
        slurm.launcher(containers="apptainer", idle_timeout="3s"),
        TrialFolder(tmp_path),
    )
    assert Lifecycle(killed, Heard()).acquire(request) is None
    killed.submit(request, folder, TrialLog(folder, Masker({}), Heard()))
    eventually(lambda: killed.poll(request) and (tmp_path / "fetching").exists())
    eventually(lambda: not slurm.queue(), 30)
