import json
import os
import shutil
import subprocess
import sys

import pytest

from benchmark_assets.catalog.project import BUNDLED
from benchmark_assets.execution.trial_values import read_values
from benchmark_assets.xlml.names import benchmark_id
from resources.launchers.base import STRICT_SHELL
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from tests.support.workbench import SAMPLES

STEP_TIME = "perf/step_time_seconds"
LOSS = "learning/loss"
IMAGES = {
    "stable": "maxtext_gpu_jax_stable_stack",
    "nightly": "maxtext_gpu_stable_stack_nightly_jax",
}
# Stands for `python3` in a MaxText image, with the habits of the commit that the suite pins.
MAXTEXT = """
import os, sys
env = os.environ.get
if sys.argv[1:4] != ["-m", "maxtext.trainers.pre_train.train", "src/maxtext/configs/base.yml"]:
    sys.exit("No such module or config")
config = {"hardware": "tpu"} | dict(setting.split("=", 1) for setting in sys.argv[4:])
known = "hardware base_output_directory dataset_path steps enable_checkpointing attention run_name"
if config.keys() - set(known.split()):
    sys.exit("No such key")
joins = config["hardware"] == "gpu" and env("JAX_COORDINATOR_IP")
devices = int(env("VISIBLE_GPUS", 8)) * (int(env("NNODES")) if joins else 1)
print(*sys.argv[4:], env("NCCL_PLUGIN"), sep="\\n", flush=True)
log = [
    f"System Information: Jax Version: {env('JAX', '0.12.3.dev20261226')}",
    f"System Information: Jaxlib Version: {env('JAXLIB', '0.12.3.dev20261226')}",
    f"Num_devices: {devices}, shape (1, {devices})",
    *(f"completed step: {n}, seconds: 1.0" for n in range(int(env("BATCHES", config["steps"])))),
]
print(*log, sep="\\n", file=sys.stderr)
sys.exit(int(env("EXIT", 0)))
"""


def planned_jobs(bench):
    return {
        (case["name"], request["channel"]): manifest["spec"]
        for case in bench.cli("plan", "maxtext_e2e", "--json").json["cases"]
        for request in case["requests"]
        for manifest in request["manifests"]
        if manifest["kind"] == "Job"
    }


def workload(job):
    (container,) = job["template"]["spec"]["containers"]
    return container, {v["name"]: v["value"] for v in container["env"] if "value" in v}


def test_one_and_two_a3plus_nodes_on_both_images(bench):
    jobs = planned_jobs(bench)
    assert list(jobs) == [(f"nodes={n}", channel) for n in (1, 2) for channel in IMAGES]
    for (case, channel), job in jobs.items():
        container, env = workload(job)
        assert f"nodes={job['completions']}" == f"nodes={env['NNODES']}" == case
        assert f"/{IMAGES[channel]}@sha256:" in container["image"]
        assert container["resources"]["limits"] == {"nvidia.com/gpu": "8"}
        assert "nvidia-h100-mega-80gb" in json.dumps(job["template"]["spec"]["nodeSelector"])
        assert job["template"]["spec"]["priorityClassName"] == "medium"
        assert env["XLA_PYTHON_CLIENT_MEM_FRACTION"] == "0.65"
        assert env["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


def train(bench, job, **more):
    """Run a planned job's script as its first pod would."""
    bench.write("bin/python3", f"#!{sys.executable} -S\n{MAXTEXT}").chmod(0o755)
    container, env = workload(job)
    env |= {"PATH": f"{bench.folder / 'bin'}{os.pathsep}{os.defpath}", "TMPDIR": str(bench.folder)}
    # Kubernetes reads `$$` as one dollar sign.
    command = ["bash", "-c", STRICT_SHELL + container["command"][-1].replace("$$", "$")]
    return subprocess.run(command, env=env | more, capture_output=True, text=True)


def test_each_trial_trains_under_its_own_name(bench):
    run_names = set()
    for job in planned_jobs(bench).values():
        done = train(bench, job)
        *arguments, run_name = done.stdout.splitlines()[:7]
        assert done.returncode == 0
        assert run_name == f"run_name={workload(job)[1]['PACECAR_TRIAL']}"
        assert arguments == [
            "hardware=gpu",
            "base_output_directory=gs://your-bucket/maxtext-logs",
            "dataset_path=gs://your-bucket/c4",
            *("steps=2", "enable_checkpointing=false", "attention=dot_product"),
        ]
        run_names.add(run_name)
    assert len(run_names) == 4


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        ({"EXIT": "7"}, 7, ""),
        ({"settings": "hardware=tpu"}, 1, "did not span all 16 GPUs"),
        ({"VISIBLE_GPUS": "1"}, 1, "did not span all 16 GPUs"),
        ({"BATCHES": "1"}, 1, "did not reach its last step"),
        ({"JAX": "0.12.2"}, 1, "holds another Jax."),
        ({"JAXLIB": "0.12.2"}, 1, "holds another Jaxlib."),
    ],
)
def test_a_training_that_is_not_the_one_claimed_fails(bench, fault, code, message):
    done = train(bench, planned_jobs(bench)["nodes=2", "nightly"], **fault)
    assert done.returncode == code
    assert message in done.stderr


def test_stable_may_hold_a_release_of_jax(bench):
    done = train(bench, planned_jobs(bench)["nodes=2", "stable"], JAX="0.12.2", JAXLIB="0.12.2")
    assert done.returncode == 0


def test_the_trainer_gets_the_nccl_settings_of_the_node(bench):
    profile = bench.write("lib64/profile.sh", 'export NCCL_PLUGIN="$NCCL_LIB_DIR/net.so"')
    done = train(bench, planned_jobs(bench)["nodes=2", "nightly"], nccl_profile=str(profile))
    assert f"{profile.parent}/net.so" in done.stdout.splitlines()


def test_it_judges_the_loss_each_day_under_the_ids_of_xlml(bench):
    suite = bench.project.suite("maxtext_e2e")
    trigger = suite.spec.trigger
    assert trigger.cron == "0 7 * * *"
    assert trigger.timezone == "UTC"
    assert trigger.new_tag
    assert suite.builds["nightly"].tags == r"\d{4}-\d{2}-\d{2}"
    assert suite.builds["stable"].same_tag
    for nodes, case in enumerate(suite.cases.values(), 1):
        assert case.settings.timeout == 300 * 60
        assert {n: m.better for n, m in case.settings.metrics.items()} == {LOSS: "same"}
        assert (case.min_rounds, case.max_rounds) == (1, 4)
        for channel in IMAGES:
            expected = f"maxtext-stable-stack-{channel}-train-c4-data-{nodes}node-h100-mega-80gb-8"
            assert benchmark_id(suite, case, channel) == expected


@pytest.mark.parametrize(("sample", "is_sound"), [("tiny", True), ("diverged", False)])
def test_the_twin_reads_what_maxtext_writes(bench, sample, is_sound):
    (case,) = bench.project.suite("maxtext_e2e_cpu").cases.values()
    folder = TrialFolder(bench.folder / "trial")
    folder.output(0).mkdir(parents=True)
    shutil.copy(SAMPLES / "maxtext" / sample / "metrics.txt", folder.output(0))
    trial_values = read_values(case, folder, 1.0, Masker({}))
    if is_sound:
        (step_time,) = (value.value for value in trial_values.values if value.metric == STEP_TIME)
        assert trial_values.faults == []
        assert step_time == pytest.approx(0.020141)
        (loss,) = (value for value in trial_values.values if value.metric == LOSS)
        assert (loss.warmup, loss.step_numbers) == (0, list(range(len(loss.steps))))
    else:
        assert any("learning/loss is NaN" in fault for fault in trial_values.faults)


@pytest.mark.workload
def test_the_twin_trains_on_both_channels_and_is_judged(bench):
    before = {path for path in BUNDLED.rglob("*") if "__pycache__" not in path.parts}
    result = bench.cli("run", "maxtext_e2e_cpu", "--rounds", 1, "--json")
    trials = bench.trials("maxtext_e2e_cpu")
    assert [trial.outcome for trial in trials] == ["succeeded"] * 2, result.err
    assert len({trial.pins.pip.resolved for trial in trials}) == 2
    verdicts = {verdict["metric"]: verdict for verdict in result.json["verdicts"]}
    assert verdicts.keys() == {STEP_TIME, LOSS}
    verdict = verdicts[STEP_TIME]
    assert verdict["rounds"] == 1
    assert verdict["verdict"] in ("regressed", "improved", "unchanged", "inconclusive")
    assert {path for path in BUNDLED.rglob("*") if "__pycache__" not in path.parts} == before
