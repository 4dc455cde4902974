"""Whole runs on a real Slurm."""

import json
import signal
import sys
from pathlib import Path

import pytest

from resources.launchers.slurm.launcher import SlurmLauncher
from resources.model.records import now
from tests.support.daemon import daemon
from tests.support.slurm import slurm  # noqa: F401
from tests.support.toy_packages import pip, write_releases
from tests.support.wheels import ToyRepository
from tests.support.workbench import eventually

# ruff: noqa: F811
pytestmark = pytest.mark.slurm
TRAIN = """
import json, os, time
import jax
from jax.experimental.multihost_utils import process_allgather

jax.distributed.initialize()
with open(os.environ["PACECAR_OUTPUT"] + "/metrics.jsonl", "w") as metrics:
    for step in range(4):
        began = time.perf_counter()
        time.sleep(float(os.environ["LOADING_S"]))
        total = process_allgather(jax.numpy.array(jax.process_index() + 1)).sum()
        print(json.dumps({"metrics": {"step_time": time.perf_counter() - began}}), file=metrics)
print("The ranks add up to", total)
"""


def suite(bench, slurm, text):
    bench.write("pacecar.yaml", json.dumps({"targets": {"dgx": slurm.target}}))
    return bench.suite(f"target: dgx\n{text}")


def test_the_daemon_finds_a_regression_of_a_two_node_jax_job_in_one_allocation(bench, slurm):
    bench.write("suites/train.py", TRAIN)
    suite(
        bench,
        slurm,
        f"""
nodes: 2
builds: {{stable: {{env: {{LOADING_S: 0.2}}}}, nightly: {{env: {{LOADING_S: 0.6}}}}}}
env: {{JAX_PLATFORMS: cpu}}
files: train.py
run: {sys.executable} train.py
read: {{format: jsonl, warmup: 1, reduce: min}}
metrics: {{step_time: {{unit: s, better: lower}}}}
threshold: 30%
rounds: {{min: 3, max: 8}}
""",
    )
    queued = bench.cli("backfill", "bench", "--from", today(), "--json")
    with daemon(bench):
        (verdict,) = eventually(lambda: bench.warehouse.latest_verdicts("bench", today()), 400, 0.5)
    trials = bench.trials()
    assert (queued.code, verdict.verdict) == (0, "regressed")
    assert len({(trial.lease, trial.hosts) for trial in trials}) == 1
    assert "The ranks add up to 3" in (Path(trials[0].artifacts) / "worker-1.log").read_text()
    assert [machine["host"] for machine in trials[0].machines] == trials[0].hosts.split(",")
    slurm.assert_nothing_is_left()


def today():
    return now().date().isoformat()


def test_a_crash_on_one_rank_of_a_pip_and_git_build_is_broken(bench, slurm, tmp_path):
    write_releases(tmp_path / "wheels", "lib", [0, 1])
    toy = {"git": str(ToyRepository(tmp_path / "toy").folder)}
    builds = {
        c: pip(tmp_path / "wheels", f"lib=={v}") | toy for c, v in (("stable", 1), ("nightly", 2))
    }
    crash = "import lib, os, sys; sys.exit(float(lib.VERSION) > 0 and os.environ['RANK'] == '1')"
    run = json.dumps(f'grep new "$PACECAR_GIT/toy/toy.py"; python -c "{crash}"')
    suite(bench, slurm, f"nodes: 2\nbuilds: {json.dumps(builds)}\nrun: {run}")
    (verdict,) = bench.cli("run", "bench", "--json").json["verdicts"]
    assert verdict["verdict"] == "broken"
    assert "exit code 1 on worker 1" in verdict["reason"]
    slurm.assert_nothing_is_left()


def test_try_needs_no_image_on_slurm(bench, slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    site = bench.write("pacecar.yaml", json.dumps({"targets": {"dgx": slurm.target}}))
    monkeypatch.chdir(site.parent)
    builds = "--stable", "T=1", "--nightly", "T=2", "--rounds", 3
    command = 'echo "{\\"latency\\": $T}"'
    result = bench.cli("try", "--target", "dgx", *builds, "--json", "--", command)
    assert [v["verdict"] for v in result.json["verdicts"]] == ["regressed"]
    slurm.assert_nothing_is_left()


def test_near_its_time_limit_a_case_goes_on_in_a_new_allocation(bench, slurm, monkeypatch):
    suite(bench, slurm, "builds: {stable: , nightly: }\nrun: 'true'\nsetup: 'true'\nrounds: 2")
    monkeypatch.setattr(SlurmLauncher, "time_left_s", lambda _: 0.0)
    assert bench.cli("run", "bench").code == 0
    leases = [trial.lease for trial in bench.trials()]
    assert leases[0] == leases[1] != leases[2] == leases[3]
    slurm.assert_nothing_is_left()


def test_a_build_that_hangs_is_broken_before_the_time_limit_can_hide_it(bench, slurm):
    slurm.target["time_limit"] = "1m"
    builds = "builds: {stable: {env: {S: 0}}, nightly: {env: {S: 999}}}"
    suite(bench, slurm, f"{builds}\nrun: sleep $S")
    (verdict,) = bench.cli("run", "bench", "--json").json["verdicts"]
    assert verdict["verdict"] == "broken"
    assert [trial.outcome for trial in bench.trials()] == ["succeeded", "timed_out"]


def test_ctrl_c_gives_the_allocation_back(bench, slurm, tmp_path):
    suite(bench, slurm, f"nodes: 2\nrun: touch {tmp_path}/going; sleep 99")
    command = bench.start("pacecar", "run", "bench")
    eventually((tmp_path / "going").exists)
    command.send_signal(signal.SIGINT)
    assert command.wait(60) == 3
    assert [trial.outcome for trial in bench.trials()] == ["cancelled"]
    slurm.assert_nothing_is_left()
