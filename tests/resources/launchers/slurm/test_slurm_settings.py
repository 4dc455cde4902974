"""What needs no Slurm: the target's keys, its plan, and how reports are read."""

import math

import pytest

from resources.launchers.slurm.states import ending_of, parse_jobs

TARGET = "targets: {dgx: {kind: slurm, folder: /shared/pacecar, %s}}"


def test_the_plan_has_the_flags_of_sbatch(bench):
    keys = "partition: p, account: a, qos: q, reservation: r, constraint: c, time_limit: 90s"
    bench.write("pacecar.yaml", TARGET % f"{keys}, flags: [--mem=0]")
    bench.suite(
        "target: dgx\nnodes: 2\naccelerator: h100-mega-80gb-8\nrun: x\nenv: {A_TOKEN: hidden1}"
    )
    plan = bench.cli("plan", "bench", "--json")
    assert plan.json["cases"][0]["requests"][0]["sbatch"] == [
        *("--nodes=2", "--partition=p", "--account=a", "--qos=q", "--reservation=r"),
        *("--constraint=c", "--gpus-per-node=8", "--time=2", "--ntasks-per-node=1"),
        *("--exclusive", "--mem=0"),
    ]
    assert "hidden1" not in plan.out


@pytest.mark.parametrize(
    ("keys", "gpus"),
    [
        ("gpus_per_node: 'h100:4'", 4),
        ("flags: ['--gres=gpu:a100:2']", 2),
        ("flags: ['--gres=tmp:9,gpu:3']", 3),
        ("flags: ['--gres=gpu:a100']", 1),
        ("flags: ['--gres=tmp:9']", 1),
    ],
)
def test_a_case_pays_for_the_targets_gpus(bench, keys, gpus):
    bench.write("pacecar.yaml", TARGET % keys)
    bench.suite("target: dgx\nnodes: 5\nrun: x\nrounds: 1")
    assert f"# Cost: {5 * gpus} chip-hours" in bench.cli("plan", "bench").out


@pytest.mark.parametrize(
    ("keys", "builds", "said"),
    [
        ("flags: [--requeue]", "", "Pacecar sets --requeue itself"),
        ("flags: [--gpus=16]", "", "Replace --gpus with `gpus_per_node`"),
        ("flags: [-N2]", "", "Pacecar sets -N itself"),
        ("flags: ['--mem 0']", "", "is not one flag"),
        ("login: -oProxyCommand=x", "", "a host, or user@host"),
        ("", "builds: {nightly: {image: r.example/a:1, pip: jax}}", "Put them in the image"),
    ],
)
def test_mistakes_are_named(bench, keys, builds, said):
    bench.write("pacecar.yaml", TARGET % keys)
    bench.write("suites/bench.yaml", f"target: dgx\nrun: x\n{builds}")
    result = bench.cli("plan", "bench")
    assert result.code == 2
    assert said in result.err


@pytest.mark.parametrize(
    ("printed", "outcome", "left_s"),
    [
        ("7|RUNNING|N/A|1-02:03:04|None|", None, 93784),
        ("7|PENDING|N/A|UNLIMITED|Resources|", None, math.inf),
        ("7|RUNNING|2026-01-01T00:00:00|0:30|None|", "preempted", 30),
        ("7|SUSPENDED|N/A|0:30|None|", "preempted", 30),
        ("7|BOOT_FAIL|N/A|INVALID|None|", "lost", math.inf),
        ("7|DEADLINE|N/A|5:00|DeadLine|", "no_capacity", 300),
    ],
)
def test_a_jobs_state_decides_its_trial(printed, outcome, left_s):
    (job,) = parse_jobs(f"squeue: a warning\n{printed}\n")
    ended = ending_of("7", job)
    assert (ended and ended.outcome, job.left_s) == (outcome, left_s)
