"""From a suite file to helm's command, with neither helm nor a cluster."""

import json
from dataclasses import replace

import pytest

from benchmark_assets.execution.trial_requests import trial_request
from resources.errors import PacecarError
from resources.launchers.helm.launcher import HelmLauncher
from resources.launchers.helm.outputs import RunFolders
from resources.launchers.helm.release import Release
from resources.launchers.helm.settings import HelmTarget
from resources.launchers.kubernetes.api import GROUPS
from resources.launchers.kubernetes.outputs import VolumeFolder
from resources.launchers.logs import TrialLog, Watcher
from resources.launchers.targets import Launchers
from resources.model.records import Build, ImagePin
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder

IMAGE = ImagePin(repository="registry.example/ml", tag="new", digest="sha256:" + "a" * 64)
COMMIT = "c" * 40


@pytest.fixture
def request_for(bench):
    def load(helm, params="{}", **build):
        bench.write("pacecar.yaml", "targets: {gke: {kind: helm}}")
        bench.write("suites/chart/Chart.yaml", "name: chart")
        text = f"target: gke\nbuilds: {{nightly: {{image: {IMAGE.reference}}}}}\n"
        suite = bench.suite(f"{text}params: {params}\nhelm: {helm}")
        [case] = suite.cases.values()
        return trial_request(suite, case, "nightly", Build(image=IMAGE, **build), "trial", "run-1")

    return load


def launcher(request, **keys):
    target = HelmTarget.model_validate({"kind": "helm", **keys})
    return HelmLauncher("gke", target, request.folder, lambda: "ours", request.folder / "home")


def render(request, **keys):
    return launcher(request, **keys).render(request)


@pytest.mark.parametrize(
    ("typed", "argument"),
    [
        ("8", "--set=x=8"),
        ("'8'", "--set-string=x=8"),
        ("True", "--set=x=true"),
        ("'false'", "--set-string=x=false"),
        ("null", "--set=x=null"),
        ("3.10", "--set-string=x=3.10"),
        ("007", "--set-string=x=007"),
        ("$gpus", "--set=x=16"),
        ("$rate", "--set-json=x=0.5"),
        ("$python", "--set-string=x=3.10"),
        ("$word", "--set-string=x=null"),
        (r"'{a,b}\c'", r"--set-string=x=\{a\,b}\\c"),
    ],
)
def test_a_value_has_a_type_only_if_it_would_print_as_typed(request_for, typed, argument):
    params = "{gpus: 16, rate: 0.5, python: 3.10, word: 'null'}"
    request = request_for(f"{{chart: chart, set: {{x: {typed}}}}}", params)
    assert argument in render(request)["command"]


@pytest.mark.parametrize(
    ("mount", "store", "folder"),
    [
        ("''", "gs://results/ml", "gs://results/ml/runs/trial-profile"),
        ("/gcs/", "gs://results/ml", "/gcs/runs/trial-profile"),
        ("/out", {"volume": {"nfs": {}}, "path": "/mnt"}, "/out/runs/trial-profile"),
    ],
)
def test_only_a_profiled_release_is_told_its_profile_folder(request_for, mount, store, folder):
    outputs = f"{{files: x, folder: runs, mount: {mount}}}"
    request = request_for(f"{{chart: chart, keys: {{env: envs}}, outputs: {outputs}}}")
    assert "PACECAR_PROFILE" not in str(render(request, outputs=store))
    variables = render(replace(request, profile=True), outputs=store)["values"]["envs"]
    assert {"name": "PACECAR_PROFILE", "value": folder} in variables


def test_a_profile_folder_on_a_volume_is_open_to_any_pods_user(tmp_path):
    RunFolders(VolumeFolder(tmp_path), "runs", "trial").make("trial-profile")
    assert (tmp_path / "runs/trial-profile").stat().st_mode & 0o777 == 0o777


def test_a_profile_on_a_volume_needs_the_mount(request_for):
    request = request_for("{chart: chart, keys: {env: envs}, outputs: x}")
    with pytest.raises(PacecarError, match="with `mount`"):
        render(replace(request, profile=True), outputs={"volume": {"nfs": {}}, "path": "/mnt"})


def test_a_chart_in_git_renders_offline(request_for, bench, monkeypatch):
    monkeypatch.setenv("PATH", "")
    general = bench.write("suites/values/a3ultra_values.yaml", "queue: null")
    helm = f"""
      git: https://git.example/recipes
      commit: {COMMIT}
      chart: src/helm-charts/$hw/maxtext-training
      values: [values/$model.yaml, "values/${{hw}}_values.yaml"]
      set: {{workload.gpus: $gpus}}
      set_file: {{maxtext_config: "git:recipes/$model.yaml"}}
      keys:
        name: workload.run_name
        namespace: namespace
        bucket: ["volumes.gcsMounts[0].bucketName", workload.gcsBucketForDataCataPath]
      outputs: {{folder: maxtext, files: events*}}
    """
    request = request_for(helm, "{hw: a3ultra, model: llama, gpus: 16}")
    shown = render(request, context="a3", kubeconfig="/kube", queue="q", outputs="gs://results")
    assert shown["values"] == {
        "workload.gpus": 16,
        "workload.image": IMAGE.reference,
        "workload.run_name": "trial",
        "namespace": "default",
        "queue": "q",
        "volumes.gcsMounts[0].bucketName": "results",
        "workload.gcsBucketForDataCataPath": "results",
    }
    command = shown["command"]
    assert command[:4] == [
        "helm",
        "install",
        "trial",
        "git:src/helm-charts/a3ultra/maxtext-training",
    ]
    assert f"--values={general}" in command
    assert command[-3:] == ["--namespace=default", "--kubeconfig=/kube", "--kube-context=a3"]
    assert json.loads(json.dumps(shown))["commit"] == COMMIT


@pytest.mark.parametrize(
    ("helm", "said"),
    [
        ("nowhere", "the chart nowhere has no Chart.yaml"),
        ("{chart: chart, values: [a.yaml, b.yaml]}", "none of the values files exists: a.yaml, b"),
        ("{chart: chart, set_file: {config: a.yaml}}", "a.yaml, the file for config, does not"),
        ("{chart: chart, values: 'git:a.yaml'}", "names no repository"),
        ("{chart: chart, git: repo, commit: main}", "must be a full hash"),
        (f"{{chart: ../x, git: repo, commit: {COMMIT}}}", "outside the repository"),
        ("{chart: chart, git: 'https://me:hunter22@git.example/r'}", "holds a password"),
        ("{chart: chart, set: {'a,b': c}}", "not a key of a chart's values"),
        ("{chart: chart, set: {workload.image: c}}", "workload.image is given by"),
        ("{chart: chart, outputs: {files: a, folder: ../up}}", "inside the target's"),
    ],
)
def test_a_bad_helm_key_is_refused_on_loading(request_for, helm, said):
    with pytest.raises(PacecarError, match=said):
        request_for(helm)


@pytest.mark.parametrize(
    ("helm", "said"),
    [
        ("{chart: chart, outputs: metrics.jsonl}", "its target has none"),
        ("{chart: chart, keys: {bucket: b}}", "outputs: gs://"),
        ("{chart: chart, set: {hf.token: hunter22}}", "hf.token holds a secret"),
        ("{chart: chart, set: {db: 'x://me:hunter22@db'}}", "db holds a secret"),
        ("{chart: chart, set_file: {config: config.yaml}}", "config.yaml holds a secret"),
    ],
)
def test_what_would_be_lost_or_leak_is_refused(request_for, bench, monkeypatch, helm, said):
    monkeypatch.setenv("HF_TOKEN", "hunter33")
    bench.write("suites/config.yaml", "access: hunter33")
    with pytest.raises(PacecarError, match=said) as refused:
        render(request_for(helm))
    assert "hunter" not in str(refused.value)


def test_a_builds_env_needs_a_key_and_keeps_the_variables_that_are_there(request_for, bench):
    with pytest.raises(PacecarError, match="`env` would not reach the pods"):
        render(request_for("chart", env={"FLAGS": "fast"}))
    own = "envs: [{name: FLAGS, value: slow}, {name: NCCL, value: tuned}]\nmap: {A: b}"
    bench.write("suites/chart/values.yaml", own)
    request = request_for("{chart: chart, keys: {env: [envs, map]}}", env={"FLAGS": "fast"})
    values = render(request)["values"]
    assert values["envs"][:2] == [
        {"name": "NCCL", "value": "tuned"},
        {"name": "FLAGS", "value": "fast"},
    ]
    assert values["map"]["FLAGS"] == "fast"
    bench.write("suites/own.yaml", "map: {NCCL: tuned, FLAGS: slow}")
    mapped = request_for("{chart: chart, values: own.yaml, keys: {env: map}}", env={"FLAGS": "f"})
    assert render(mapped)["values"]["map"].items() >= {"NCCL": "tuned", "FLAGS": "f"}.items()
    with pytest.raises(PacecarError, match="HF_TOKEN holds a secret"):
        render(replace(request, env={"HF_TOKEN": "hunter22"}))


@pytest.mark.parametrize("kind", ["Job", "JobSet"])
@pytest.mark.parametrize("policy", [{}, {"restartPolicy": "OnFailure"}])
def test_pods_that_would_restart_are_refused(request_for, kind, policy):
    request = request_for("chart")

    def check(pod):
        job = {"template": {"spec": {"containers": [{"image": IMAGE.reference}], **pod}}}
        spec = job if kind == "Job" else {"replicatedJobs": [{"template": {"spec": job}}]}
        workload = {"apiVersion": GROUPS[kind], "kind": kind, "metadata": {"name": "w"}}
        release = Release("trial", [workload | {"spec": spec}], [])
        release.check(request, request.helm, HelmTarget(kind="helm"))

    check({"restartPolicy": "Never"})
    with pytest.raises(PacecarError, match="Give their spec `restartPolicy: Never`"):
        check(policy)


def test_checkouts_are_kept_in_the_state_folder_that_it_is_given(request_for, bench, tmp_path):
    request = request_for(f"{{chart: chart, git: absent, commit: {COMMIT}}}")
    targets = {"gke": HelmTarget(kind="helm")}
    helm = Launchers(targets, bench.folder, tmp_path / "state", lambda: "ours").open("gke")
    with pytest.raises(PacecarError, match="Can't check out"):
        helm._dry_run(request)
    assert (tmp_path / "state/charts").is_dir()


def test_long_names_are_shortened_and_stay_apart(request_for):
    request = request_for("chart")
    names = {render(replace(request, name="n" * 60 + end))["release"] for end in "ab"}
    assert [len(name) for name in names] == [37, 37]


@pytest.mark.parametrize(("version", "said"), [("", "no `helm` on PATH"), ("v3.9.4", "too old")])
def test_a_missing_or_old_helm_comes_with_the_fix(request_for, bench, monkeypatch, version, said):
    if version:
        bench.write("bin/helm", f"#!/bin/sh\necho {version}").chmod(0o755)
    monkeypatch.setenv("PATH", str(bench.folder / "bin"))
    request, folder = request_for("chart"), TrialFolder(bench.folder / "trial")
    with pytest.raises(PacecarError, match=f"{said}.*Install Helm 3.13"):
        launcher(request).submit(request, folder, TrialLog(folder, Masker(), Watcher()))
