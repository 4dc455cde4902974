"""The real helm, on a real cluster."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from resources.errors import PacecarError
from resources.launchers.base import Ended, Leftover
from resources.model.records import now
from tests.support.storage import bucket  # noqa: F401 - a fixture
from tests.support.workbench import eventually, free_port

pytestmark = pytest.mark.cluster
AWKWARD = [
    "a,b=c",
    "gs://bucket/x:y",
    "C:\\dir\\",
    "{a,b}",
    "3.10",
    "007",
    "null",
    "",
    'é "q"\n$(x)',
]
PLAIN_JOB = """
apiVersion: batch/v1
kind: Job
metadata: {name: {{ .Release.Name }}-NAME}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: {{ .Values.workload.image }}
          command: [sh, -c, {{ .Values.NAME | toJson }}]
"""
JOBSET = """
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: {{ .Release.Name }}}
spec:
  replicatedJobs:
    - name: w
      template:
        spec:
          template:
            spec:
              restartPolicy: Never
              containers: [{name: w, image: {{ quote .Values.workload.image }}}]
"""


def make_pending(cluster):
    """As helm leaves a release when it is killed while installing."""
    cluster.kubectl("label", "secret", "--all", "--overwrite", "status=pending-install")


def test_a_suite_compares_two_builds_through_the_command_line(releases, bench):
    cluster = releases.cluster
    target = cluster.target | {"kind": "helm", "outputs": releases.volume()}
    bench.write("pacecar.yaml", json.dumps({"targets": {"gke": target}}))
    bench.write("suites/general.yaml", """
        workload:
          command: |
            echo "$PACECAR_NOTE_MACHINE" | base64 -d | sh
            grep -q 'gs://data/c4' "$TRAINER_CONFIG"
            printf '{"metrics": {"step_time": %s}}' $STEP > "$PACECAR_OUTPUT/metrics.jsonl"
    """)  # fmt: skip
    bench.write("suites/recipe.yaml", "dataset_path: gs://data/c4")
    image = f"{cluster.registry}/busybox@{cluster.base_digest}"
    bench.suite(f"""
        target: gke
        nodes: 2
        builds:
          stable: {{image: {image}, env: {{STEP: 2}}}}
          nightly: {{image: {image}, env: {{STEP: 3}}}}
        helm:
          chart: {releases.chart}
          values: [special.yaml, general.yaml]
          set_file: {{config: recipe.yaml}}
          keys: {{env: workload.envs, nodes: workload.nodes, volume: outputs.volume}}
          outputs: metrics.jsonl
          note_machines: true
        read: {{format: jsonl, path: metrics.jsonl}}
        metrics: {{step_time: {{unit: s, better: lower}}}}
    """)
    result = bench.cli("run", "bench", "--rounds", 1, "--json")
    assert [trial.outcome for trial in bench.trials()] == ["succeeded"] * 2, result.err
    assert result.json["verdicts"][0]["change"] == pytest.approx(0.5)
    machines = bench.trials()[0].machines
    assert [(one["host"], bool(one["cpu"])) for one in machines] == [("local-node", True)] * 2
    assert cluster.objects() + cluster.get("secrets") == []


def test_a_crash_ends_the_trial_and_its_outputs_come_from_the_bucket(releases, bucket):  # noqa: F811
    """A host folder, copied to the emulator at the end, stands in for the FUSE mount."""
    mount = releases.volume()["path"]
    script = """
        mkdir -p $PACECAR_PROFILE; echo $NODE_RANK > $PACECAR_PROFILE/trace.$NODE_RANK
        if [ $NODE_RANK = 0 ]; then cd $PACECAR_OUTPUT; touch events.1 checkpoint; sleep 600; fi
        until [ -e $PACECAR_OUTPUT/../checkpoint ]; do sleep 0.1; done
        echo crashing; (exit 3); echo done
    """
    values = {"workload.nodes": "2", "outputs.volume.hostPath.path": mount}
    outputs = {"folder": "runs", "files": "events*", "mount": "/outputs"}
    helm = {"set": values, "outputs": outputs, "keys": {"env": "workload.envs"}}
    launcher = releases.launcher(outputs=str(bucket))
    collect = launcher.collect

    def upload_and_collect(*both):
        # The chart writes at the top of its mount, and $PACECAR_PROFILE is in `folder`.
        (bucket / "runs").upload(releases.path / "shared")
        (bucket / "runs").upload(releases.path / "shared/runs")
        collect(*both)

    launcher.collect = upload_and_collect
    ended = releases.launch(releases.request(script, helm, profile=True), launcher)
    assert sorted(path.name for path in releases.folder.profile(0).iterdir()) == [
        "trace.0",
        "trace.1",
    ]
    assert ended.outcome == "failed"
    assert ended.log_tail == "crashing"
    assert "exit code 3" in ended.reason
    assert releases.outputs() == {"events.1": b""}


def test_a_chart_from_git_gets_awkward_values_intact_and_ends_with_its_first_failure(releases):
    repository = releases.path / "repository"
    for name, text in {
        "chart/Chart.yaml": "{apiVersion: v2, name: plain, version: 1.0.0}",
        "chart/templates/a.yaml": PLAIN_JOB.replace("NAME", "a"),
        "chart/templates/b.yaml": PLAIN_JOB.replace("NAME", "b").replace(
            ".Values.b", '(printf "echo %s | base64 -d; exit 4" (toJson .Values.b | b64enc))'
        ),
        "odd,name.yaml": "{a: sleep 600, b: {mounts: [{path: /gcs}]}}",
    }.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    commit = "git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm c"
    said = subprocess.check_output(f"{commit}; git rev-parse HEAD", shell=True, cwd=repository)
    (repository / "odd,name.yaml").write_text("not: committed")
    texts = {f"b.texts[{index}]": text for index, text in enumerate(AWKWARD)}
    helm = {
        "git": "repository",
        "commit": said.decode().strip(),
        "chart": "chart",
        "values": ["git:missing.yaml", "git:odd,name.yaml"],
        "set_string": texts | {"b.mounts[0].bucket": "results", r"b.a\.b/c": "dotted"},
        "set_file": {"b.file": "git:odd,name.yaml"},
    }
    request = releases.request("", helm)
    typed = {"b.steps": "1000000", "b.rate": "0.5", "b.fast": "false"}
    request = replace(request, helm=request.helm.model_copy(update={"set": typed}))
    ended = releases.launch(request)
    assert ended.outcome == "failed"
    assert json.loads(releases.folder.log(1).read_text()) == {
        "texts": AWKWARD,
        "mounts": [{"path": "/gcs", "bucket": "results"}],
        "a.b/c": "dotted",
        "file": "{a: sleep 600, b: {mounts: [{path: /gcs}]}}",
        "steps": 1000000,
        "rate": 0.5,
        "fast": False,
    }
    with pytest.raises(PacecarError, match="Can't check out cccc"):
        releases.launch(releases.request("", helm | {"commit": "c" * 40}))
    shutil.rmtree(repository)
    assert [row.fix for row in releases.launcher().check([request]) if row.fix] == []


@pytest.mark.parametrize(
    ("values", "keys", "said"),
    [
        ("workload: [unclosed", {}, "failed to parse .*bad.yaml"),
        ("workload: {gpus: 3, nodes: 2}", {}, "does not divide among 2 nodes"),
        ("serviceAccountName: Not_A_Name", {}, "Not_A_Name"),
        ("workload: {image: other}", {"image": "image"}, "does not take the image from image"),
    ],
)
def test_bad_values_give_one_line_and_leave_nothing(releases, values, keys, said):
    (releases.path / "bad.yaml").write_text(values)
    with pytest.raises(PacecarError, match=said) as refused:
        releases.launch(releases.request("true", {"values": "bad.yaml", "keys": keys}))
    assert refused.value.exit_code == 2
    assert str(refused.value).count("\n") == 0
    assert releases.cluster.objects() + releases.cluster.get("secrets") == []


def test_a_cluster_that_helm_cannot_reach_loses_the_trial(releases):
    kubeconfig = shutil.copy(releases.cluster.kubeconfig, releases.path / "kubeconfig")
    launcher = releases.launcher(kubeconfig="kubeconfig")
    launcher.remove(Leftover("release", "gone", "", None))  # Our own client has connected by now.
    nowhere = f"https://127.0.0.1:{free_port()}"
    kubeconfig.write_text(re.sub(r"https://[\w.:-]+", nowhere, kubeconfig.read_text()))
    ended = releases.launch(releases.request("true"), launcher)
    assert ended.outcome == "lost"
    assert "connection refused" in ended.reason


def test_a_cancel_uninstalls(releases):
    def cancel():
        raise KeyboardInterrupt

    request = releases.request("echo training; sleep 600")
    assert releases.launch(request, cue="training", act=cancel).outcome == "cancelled"


def test_the_charts_own_deadline_is_a_timeout(releases):
    request = releases.request("echo training; sleep 600")
    patch = ("patch", "job/trial", "--patch", '{"spec": {"activeDeadlineSeconds": 1}}')
    ended = releases.launch(request, cue="training", act=lambda: releases.cluster.kubectl(*patch))
    assert ended.outcome == "timed_out"


def test_a_queued_release_says_where_it_waits(releases):
    request = releases.request("true", queue_timeout_s=0.1)
    ended = releases.launch(request, releases.launcher(queue="a3"))
    assert ended.outcome == "no_capacity"
    assert "in queue a3" in ended.reason


def test_a_jobset_is_followed_and_removed(releases):
    """No controller runs here, so the test fails the JobSet itself."""
    cluster, chart = releases.cluster, shutil.copytree(releases.chart, releases.path / "chart")
    cluster.install_jobset_crd()
    (chart / "templates/job.yaml").write_text(JOBSET)
    failed = {"type": "Failed", "status": "True", "reason": "FailedJobs", "message": "w failed"}
    status = {"conditions": [failed | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
    patch = ("--subresource=status", "--type=merge", "--patch", json.dumps({"status": status}))
    ended = releases.launch(
        releases.request("true", {"chart": "chart"}),
        cue="Waiting",
        act=lambda: cluster.kubectl("patch", "jobset", "trial", *patch),
    )
    assert "FailedJobs: w failed" in ended.reason


def test_doctor_asks_for_jobsets_if_the_chart_makes_one(releases):
    cluster, chart = releases.cluster, shutil.copytree(releases.chart, releases.path / "chart")
    cluster.install_jobset_crd()
    (chart / "templates/job.yaml").write_text(JOBSET)
    rules = [
        {"apiGroups": ["", "batch"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["jobset.x-k8s.io"], "resources": ["*"], "verbs": ["create", "get", "list"]},
    ]
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}
    cluster.apply(head | {"metadata": {"name": "some"}, "rules": rules})
    account = f"--serviceaccount={cluster.namespace}:default"
    cluster.kubectl("create", "rolebinding", "some", "--role=some", account)
    token = cluster.kubectl("create", "token", "default").strip()
    limited = cluster.kubeconfig_with({"token": token}, releases.path / "limited")
    request = releases.request("true", {"chart": "chart"})
    [fix] = (r.fix for r in releases.launcher(kubeconfig=limited).check([request]) if r.fix)
    assert "with: patch, delete on jobsets.jobset.x-k8s.io." in fix


@pytest.mark.parametrize(("is_pending", "heard"), [(False, "first"), (True, "second")])
def test_a_retry_adopts_a_release_unless_it_is_pending(releases, is_pending, heard):
    first = releases.request("echo first")
    abandoned = releases.submit(first)
    if is_pending:
        make_pending(releases.cluster)
    else:
        eventually(lambda: isinstance(abandoned.poll(first), Ended))
    ended = releases.launch(releases.request("echo second"))
    assert ended.outcome == "succeeded"
    assert ended.log_tail == heard


def test_a_sweep_removes_our_pending_release_and_nobody_elses(releases):
    cluster, ours, theirs = releases.cluster, releases.launcher(), releases.launcher("theirs")
    request = releases.request("sleep 600")
    # A hook that can't end keeps the install pending, until helm is killed.
    chart = shutil.copytree(releases.chart, releases.path / "chart")
    hook = PLAIN_JOB.replace("-NAME}", "-hook, annotations: {helm.sh/hook: post-install}}")
    (chart / "templates/hook.yaml").write_text(hook.replace(".Values.NAME", '"sleep 600"'))
    hooked = replace(request, helm=request.helm.model_copy(update={"chart": "chart"}))
    with subprocess.Popen(ours.render(hooked)["command"]) as helm:
        try:
            eventually(lambda: "job.batch/trial-hook" in cluster.objects())
        finally:
            helm.kill()
    assert cluster.get("secrets")[0]["metadata"]["labels"]["status"] == "pending-install"
    [leftover] = ours.leftovers()
    assert leftover.name == "trial"
    assert leftover.attempt == "attempt-1"
    assert theirs.leftovers() == []
    assert leftover.expires_at > now()
    theirs.remove(leftover)
    with pytest.raises(PacecarError, match="belongs to another installation"):
        releases.launch(request, theirs)
    assert ours.leftovers() == [leftover]
    ours.remove(leftover)
    ours.remove(leftover)
    assert cluster.objects() + cluster.get("secrets") == []
