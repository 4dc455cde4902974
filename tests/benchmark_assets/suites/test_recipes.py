import json
import os
import shutil
import statistics
import subprocess

import pytest
import yaml

from benchmark_assets.catalog.project import BUNDLED
from benchmark_assets.execution.trial_values import read_values
from resources.errors import PacecarError
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from tests.support.cluster import cluster  # noqa: F401
from tests.support.recipes import (
    CASES,
    HARDWARE,
    SUITE,
    default,  # noqa: F401
    helm_template,
    jobset_controller,
    use_charts,
    use_cluster,
)
from tests.support.storage import bucket  # noqa: F401
from tests.support.workbench import ROOT, SHARED

# ruff: noqa: F811
UPSTREAM = SHARED / "samples/upstream/recipes"
CONFIG = "per_device_batch_size: 2\nmax_target_length: 8192\n"
FP8 = "a3ultra_llama3.1-8b_16gpus_fp8_maxtext"
QUEUED = {"kind": "helm", "queue": "team", "outputs": "gs://results"}
# It refuses what would keep MaxText from reading the recipe, or its nodes from joining.
TRAINER = """
import os, sys, yaml
_, config, *flags = sys.argv
assert __name__ == "__main__" and config.endswith(".yml")
assert yaml.safe_load(open(config))["base_config"] == "base.yml"
assert dict(flag.split("=") for flag in flags) == {
    "hardware": "gpu",
    "steps": "20",
    "remat_policy": "full",
    "run_name": "trial-abcd",
    "base_output_directory": os.environ.get("PACECAR_PROFILE", "gs://results/maxtext"),
} | (
    {"profiler": "xplane", "skip_first_n_steps_for_profiler": "3", "profiler_steps": "5"}
    if "PACECAR_PROFILE" in os.environ else {}
)
joining = [os.environ[name] for name in ("JAX_COORDINATOR_IP", "JAX_COORDINATOR_PORT", "NODE_RANK")]
assert joining == ["first", "6002", "1"]
assert os.environ["LD_LIBRARY_PATH"].startswith("/plugin:")
print(f"completed step: {os.environ['last_step']}, seconds: 1.0", file=sys.stderr)
"""


def library(bench, configs):
    """A checkout of config files, which the site names."""
    shutil.copytree(BUNDLED / "recipe_library/values", bench.folder / "checkout/values")
    for name, text in configs.items():
        path = bench.folder / f"checkout/recipes/{name.partition('_')[0]}/{name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    bench.write("pacecar.yaml", f"vars: {{recipes_folder: {bench.folder}/checkout}}")


def test_the_full_matrix_gets_its_timeouts_hardware_and_nodes(bench):
    minutes = {}
    for hardware in ("a3mega", "a3ultra", "a4"):
        mega = hardware == "a3mega"
        sizes = {
            **{f"llama3.1-8b_{n}gpus_{p}": 15 for n in (8, 16) for p in ("bf16", "fp8")},
            **{f"mixtral-8x7b_{n}gpus_bf16": 15 for n in (8, 16)},
            "llama3.1-70b_256gpus_bf16": 25 if mega else 20,
            "llama3.1-70b_256gpus_fp8": 20 if mega else 15,
            f"llama3.1-405b_{512 if mega else 256}gpus_bf16": 50 if mega else 40,
            f"llama3.1-405b_{512 if mega else 256}gpus_fp8": 40 if mega else 30,
        }
        minutes |= {f"{hardware}_{size}_maxtext": limit for size, limit in sizes.items()}
    library(bench, dict.fromkeys([*minutes, "a3ultra_llama3.1-8b_8gpus_bf16_nemo"], CONFIG))
    cases = bench.project.suite("recipes").cases
    assert {name: case.settings.timeout / 60 for name, case in cases.items()} == minutes
    largest = cases["a3mega_llama3.1-405b_512gpus_fp8_maxtext"]
    assert largest.workers == 64
    assert largest.settings.params["model_id"] == "llama3-1-405b"
    peaks = [
        cases[f"a4_llama3.1-8b_8gpus_{p}_maxtext"].operands["peak_tflops"] for p in ("bf16", "fp8")
    ]
    assert peaks == [2250, 4500]


def test_the_release_is_the_public_charts(bench):
    a4 = "a4_mixtral-8x7b_16gpus_bf16_maxtext"
    library(bench, {FP8: CONFIG, a4: CONFIG})
    bench.write(f"checkout/values/{FP8}_values.yaml", "workload: {steps: 15}")
    planned = {
        c["name"]: c["requests"][1] for c in bench.cli("plan", "recipes", "--json").json["cases"]
    }
    ultra, other = (" ".join(planned[name]["command"]) for name in (FP8, a4))
    assert "src/helm-charts/a3ultra/jobset" in ultra
    assert f"values/{FP8}_values.yaml" in ultra
    assert "values/a4_maxtext_values.yaml" in other
    assert f"workload_config={bench.folder}/checkout/recipes/a3ultra/{FP8}.yaml" in ultra
    env = {entry["name"]: entry["value"] for entry in planned[FP8]["values"]["workload.envs"]}
    assert env["PACECAR_OUTPUT_URL"] == "gs://your-bucket/maxtext"


@pytest.mark.parametrize(
    ("more", "ending", "code", "said"),
    [
        ({}, "sys.exit()", 0, "It trained on 16 devices"),
        ({"PACECAR_PROFILE": "gs://results/profile"}, "sys.exit()", 0, "It trained on 16 devices"),
        ({"JAX_NUM_CPU_DEVICES": "8"}, "sys.exit()", 1, "is for 16 devices, but it trained on 8."),
        ({"EXPECTED_JAX_VERSION": ".*dev.*"}, "", 1, "The image holds jax "),
        ({"last_step": "7"}, "sys.exit()", 1, "stopped before the last of its 20 steps"),
        ({}, "sys.exit('It crashed.')", 1, "It crashed."),
    ],
)
def test_the_launcher_fails_unless_the_whole_recipe_ran(bench, more, ending, code, said):
    bench.write("maxtext/trainers/pre_train/train.py", f"{TRAINER}\n{ending}")
    env = {
        **{name: str(value) for name, value in SUITE["params"].items()},
        "RECIPE": str(bench.write("recipe", CONFIG)),
        "gpus": "16",
        "PACECAR_OUTPUT_URL": "gs://results/maxtext",
        "JOB_IDENTIFIER": "trial-abcd",
        "JOB_COMPLETION_INDEX": "1",
        "MASTER_ADDR": "first",
        "MASTER_PORT": "6002",
        "NCCL_PLUGIN_PATH": "/plugin",
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "16",
        "last_step": "19",
        "TMPDIR": str(bench.folder),
    }
    command = ["bash", BUNDLED / "recipe_launcher/launch.sh", "remat_policy=full"]
    done = subprocess.run(command, env=os.environ | env | more, capture_output=True, text=True)
    assert said in done.stdout + done.stderr
    assert done.returncode == code


@pytest.mark.cluster
@pytest.mark.parametrize("name", CASES)
def test_each_recipe_renders_with_a_queue(bench, cluster, name):
    use_charts(bench)
    bench.write("pacecar.yaml", yaml.dump({"targets": dict.fromkeys(HARDWARE, QUEUED)}))
    rendered = helm_template(bench, name)
    assert rendered.stderr == ""
    assert ("tcpgpudmarxd-dev:v1.0.21" in rendered.stdout) == name.startswith("a3mega")


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("target", "values", "said"),
    [
        ({}, "workload: {steps: 20}\nvolumes: {}", "the values have no map network"),
        ({"namespace": "kube-public"}, "", "Give the target `namespace: default`"),
        (
            {},
            "{volumes: {}, network: {}, workload: {envs: [{name: ''}]}}",
            "name: Required value. Check the chart and its values.",
        ),
    ],
)
def test_a_release_that_could_not_run_is_refused(bench, default, bucket, target, values, said):
    use_charts(bench)
    use_cluster(bench, default, **target)
    if values:
        bench.write(f"library/values/{FP8}_values.yaml", values)
    result = bench.cli("run", "recipes", "--case", FP8)
    assert said in result.err
    assert default.get("jobsets,secrets") == []


@pytest.mark.cluster
def test_a_jobset_with_a_random_name_and_a_sidecar_is_followed(bench, default, bucket):
    def pod(spec):
        image = spec["containers"][0]["image"]
        script = "echo rank $JOB_COMPLETION_INDEX; sleep 2; exit $((3 * JOB_COMPLETION_INDEX))"
        return {
            "initContainers": [
                {"name": "tcpxo-daemon", "image": image, "command": ["sleep", "600"]}
            ],
            "containers": [
                {"name": "workload", "resources": None, "command": ["sh", "-c", script]}
            ],
        }

    use_charts(bench)
    use_cluster(bench, default)
    name = "a3mega_tiny_16gpus_bf16_maxtext"
    bench.write(f"library/recipes/{name}.yaml", CONFIG)
    with jobset_controller(default, pod):
        bench.cli("run", "recipes", "--case", name, "--rounds", 1)
    assert {trial.reason for trial in bench.trials("recipes")} == {"exit code 3 on worker 1"}
    assert default.objects() == ["service/kubernetes"]


@pytest.mark.parametrize("profiler", ["", "profiler: xplane\nprofiler_steps: 3\n"])
def test_derived_metrics_of_real_events(bench, profiler):
    library(bench, {FP8: CONFIG + profiler})
    folder = TrialFolder(bench.folder / "trial")
    shutil.copytree(ROOT / "tests/samples/maxtext/tiny/out", folder.output(0))
    result = read_values(bench.project.suite("recipes").cases[FP8], folder, 77.0, Masker())
    found = {value.metric: value.value for value in result.values}

    lines = (ROOT / "tests/samples/maxtext/tiny/metrics.txt").read_text().splitlines()
    window = [json.loads(line) for line in lines][5 if profiler else 2 : -2]
    step_time = statistics.median(row["perf/step_time_seconds"] for row in window)
    tflops = statistics.median(row["perf/per_device_tflops_per_sec"] for row in window)
    assert result.faults == []
    assert [found[n] for n in ("step_time", "tokens_per_second", "mfu")] == pytest.approx(
        [step_time, 2 * 16 * 8192 / step_time, tflops / 1978]
    )
    assert [found[n] for n in ("peak_tflops", "num_steps", "wall_time")] == [1978, 12, 77]


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode("utf-8-sig"),
        f"# Title\n\n{CONFIG}".replace("\n", "\r\n"),
        CONFIG.replace(" 2\n", ' "2.0"\n'),
    ],
)
def test_configs_as_people_save_them(bench, saved):
    library(bench, {FP8: saved})
    assert bench.project.suite("recipes").cases[FP8].settings.params["global_batch"] == "32"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (FP8, CONFIG.replace("size", "sise"), "per_device_batch_size: is missing"),
        (
            FP8,
            CONFIG + "Profiler: xplane",
            ".yaml:3: Profiler: the workload knows this key only as",
        ),
        (FP8, CONFIG.replace("2\n", "two\n", 1), "per_device_batch_size is 'two', not a number"),
        ("a3ultra_llama_maxtext", CONFIG, "its name does not fit"),
    ],
)
def test_bad_configs(bench, name, text, words):
    library(bench, {name: text})
    with pytest.raises(PacecarError, match=words):
        bench.project.suite("recipes")


@pytest.mark.cluster
@pytest.mark.outside_data
@pytest.mark.slow
def test_the_twin_runs_the_sample_configs(bench, cluster, tmp_path):
    if not cluster.get("nodes", "--field-selector=metadata.name=local-node"):
        pytest.skip("needs a node that shares this machine's folders")
    library(bench, {path.stem: path.read_text() for path in UPSTREAM.glob("*.yaml")})
    outputs = tmp_path / "outputs"
    outputs.mkdir()
    volume = {"volume": {"hostPath": {"path": str(outputs)}}, "path": str(outputs)}
    site = yaml.safe_load((bench.folder / "pacecar.yaml").read_text())
    site["vars"]["cpu_image"] = f"{cluster.registry}/busybox:local"
    site["targets"] = {"cpu_cluster": cluster.target | {"kind": "helm", "outputs": volume}}
    bench.write("pacecar.yaml", yaml.dump(site))
    assert len(bench.project.suite("recipes_cpu").cases) == 4

    result = bench.cli("run", "recipes_cpu", "--case", "*-8b_*", "--rounds", "1", "--json")
    assert result.code == 0
    assert result.verdicts == ["inconclusive"] * 2
    rows = bench.cli(
        "query", "SELECT * FROM run_summary ORDER BY hardware_num_chips", "--json"
    ).json
    assert [
        (r["model_id"], r["hardware_num_nodes"], r["workload_precision"], r["metrics_num_steps"])
        for r in rows
    ] == [("llama3-1-8b", 1, "bf16", 12)] * 2 + [("llama3-1-8b", 2, "fp8", 12)] * 2
    for row in rows:
        assert row["result_success"]
        assert 0 < row["metrics_step_time"] < row["metrics_e2e_time"]
        assert 0 < row["metrics_mfu"] < 1 < row["metrics_tokens_per_second"]
    assert cluster.objects() == []


def test_a_failed_recipe_has_a_row_in_run_summary_and_other_suites_have_none(bench):
    bench.suite("params: {software_id: jax_maxtext, gpus: 8, global_batch: 0.5}\nrun: 'false'")
    bench.suite("run: 'true'", name="other")
    for suite in ("bench", "other"):
        bench.cli("run", suite)
    (row,) = bench.cli("query", "SELECT * FROM run_summary", "--json").json
    assert not row["result_success"]
    assert row["hardware_num_chips"] == 8
    assert row["workload_gbs"] is None
    assert row["metrics_step_time"] is None


def test_the_config_can_overrule_its_name(bench):
    name = "a3ultra_x_8gpus_bf16_maxtext"
    library(bench, {name: CONFIG + "quantization: fp8\ngradient_accumulation_steps: 4"})
    operands = bench.project.suite("recipes").cases[name].operands
    assert operands["peak_tflops"] == 1978
    assert operands["global_batch"] == 64
