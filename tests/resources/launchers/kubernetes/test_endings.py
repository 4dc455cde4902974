"""Every way in which a trial ends on a real cluster. `launch` checks that nothing is left."""

import json

import pytest

from resources.errors import PacecarError
from resources.launchers.base import Running
from resources.launchers.machine_facts import machines_of
from tests.support import nvidia_smi
from tests.support.workbench import eventually

pytestmark = pytest.mark.cluster
LINGER = 'echo partial > "$PACECAR_OUTPUT/so-far"; echo ready; sleep 300'


def container(**fields):
    return {"containers": [{"name": "workload", **fields}]}


def pod_name(cluster):
    return cluster.get("pods")[0]["metadata"]["name"]


def test_a_trial_gets_its_values_and_files_and_the_next_asks_for_its_node(trials):
    tool = trials.path / "tools/deep/say.sh"
    tool.parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\nprintf "%s|" "$@"')
    tool.chmod(0o755)
    (trials.path / "blob").write_bytes(bytes(range(256)))
    # Each reading takes two seconds, which the wall time must leave out.
    nvidia_smi.write_program(tool.parent, "nvidia-smi", f"sleep 1; echo '{nvidia_smi.h200()}'")
    values = {"a": "a b; $(c)", "b": "$(HOME) $(a) $$ $$(a) $", "c": "'\"\n\\ é"}
    request = trials.request(
        """
        tools/deep/say.sh "$a" "$b" "$c" '$(a) $$' "$PACECAR_RANK" > "$PACECAR_OUTPUT/.said"
        mkdir "$PACECAR_OUTPUT/a b"; cp blob made "$PACECAR_OUTPUT/a b"
        sleep 0.3; echo out; printf unfinished >&2
        """,
        env=values | {"PATH": "/bin:tools/deep"},
        files=(trials.path / "tools", trials.path / "blob"),
        setup="touch made; sleep 2",
        before_trial="echo before",
    )
    launcher = trials.launcher()
    ended = trials.launch(request, launcher)
    assert ended.outcome == "succeeded"
    assert trials.onlooker.warnings == []
    assert trials.folder.log(0).read_text() == "before\nout\nunfinished\n"
    assert trials.outputs() == {
        ".said": "|".join([*values.values(), "$(a) $$", "0", ""]).encode(),
        "a b/blob": bytes(range(256)),
        "a b/made": b"",
    }
    assert 0.29 <= ended.wall_time_s < 2  # Without setup.
    [node] = launcher.placement.hosts
    [machine] = machines_of(request, launcher.placement, trials.folder)
    assert (machine["host"], machine["driver"]) == (node, "590.48.01")
    assert machine["throttling"] == "none"
    assert machine["cpu"]
    assert launcher.placement.hardware == "cpu"
    assert launcher.placement.lease == ""

    asked = []
    missing = trials.request("true", digest="sha256:" + "0" * 64, name="second")
    ended = trials.launch(missing, launcher, act=lambda: asked.extend(trials.cluster.get("jobs")))
    assert node in json.dumps(asked[0]["spec"]["template"]["spec"]["affinity"])
    assert ended.outcome == "lost"
    assert ended.wall_time_s is None
    assert launcher.placement.hosts == []
    assert "could not pull the image" in ended.reason
    assert "not found" in ended.reason


def test_one_failing_worker_of_two_ends_the_other_and_both_give_their_outputs(trials):
    script = """
        echo "$PACECAR_RANK of $PACECAR_NODES" | tee "$PACECAR_OUTPUT/me"
        if [ $PACECAR_RANK = 1 ]; then sleep 2; (exit 7) | cat; echo after; fi
        sleep 300
    """
    ended = trials.launch(trials.request(script, nodes=2))
    assert ended.outcome == "failed"
    assert ended.reason == "exit code 7 on worker 1"
    assert ended.log_tail == "1 of 2"
    assert [trials.outputs(rank) for rank in (0, 1)] == [{"me": b"0 of 2\n"}, {"me": b"1 of 2\n"}]


def test_running_out_of_memory_in_setup(trials):
    launcher = trials.launcher(pod=container(resources={"limits": {"memory": "32Mi"}}))
    request = trials.request("true", setup="dd if=/dev/zero of=/dev/null bs=300M count=1")
    ended = trials.launch(request, launcher)
    assert ended.outcome == "failed"
    assert ended.wall_time_s is None
    assert ended.reason == "setup: out of memory (OOMKilled), exit code 137 (SIGKILL)"


def test_never_scheduled(trials):
    launcher = trials.launcher(pod={"nodeSelector": {"pool": "none"}})
    ended = trials.launch(trials.request("true", queue_timeout_s=3, timeout_s=0.1), launcher)
    assert ended.outcome == "no_capacity"
    assert "didn't match Pod's node affinity/selector" in ended.reason


def test_a_pod_that_cannot_be_created_says_why(trials):
    def give_up():
        raise KeyboardInterrupt

    launcher = trials.launcher(pod={"serviceAccountName": "nobody"})
    cue = 'serviceaccount "nobody" not found'
    assert trials.launch(trials.request("true"), launcher, cue, give_up).outcome == "cancelled"


def test_the_run_deadline_still_brings_outputs_back(trials):
    ended = trials.launch(trials.request(LINGER, timeout_s=1))
    assert ended.outcome == "timed_out"
    assert ended.reason == "still running after its timeout of 1 s"
    assert trials.outputs() == {"so-far": b"partial\n"}


def test_eviction_is_preemption(trials, cluster):
    def evict():
        name = pod_name(cluster)
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/{cluster.namespace}/pods/{name}/eviction"
        cluster.kubectl("create", "--raw", path, "--filename", "-", stdin=json.dumps(body))
        # The hard case: by the next look, the pod is gone.
        eventually(lambda: not cluster.get("pods"), every_s=0.5)

    ended = trials.launch(trials.request(LINGER), cue="ready", act=evict)
    assert ended.outcome == "preempted"
    assert ended.reason == "a pod was evicted"
    assert ended.log_tail.startswith("ready")


@pytest.mark.parametrize("kind", ["job", "pod"])
def test_deleted_from_outside(trials, cluster, kind):
    def delete():
        cluster.kubectl("delete", kind, "--all", "--wait=false")

    ended = trials.launch(trials.request(LINGER), cue="ready", act=delete)
    assert ended.outcome == "lost"
    assert "was deleted" in ended.reason


def test_a_second_run_adopts_the_trial_and_cancelling_deletes_it(trials, cluster):
    def cancel():
        assert pod_name(cluster) == pod
        status = second.poll(request)
        assert isinstance(status, Running)
        assert status.since
        raise KeyboardInterrupt

    request, second = trials.request(f"echo first; {LINGER}"), trials.launcher()
    first = trials.submit(request)
    eventually(lambda: isinstance(first.poll(request), Running))
    pod = pod_name(cluster)
    assert trials.launch(request, second, "ready", cancel).outcome == "cancelled"
    assert trials.folder.log(0).read_text().startswith("first\nready\n")


def test_a_trial_that_finished_unwatched_is_not_run_again(trials, cluster):
    request = trials.request('cat /proc/sys/kernel/random/uuid | tee "$PACECAR_OUTPUT/id"')
    trials.submit(request)
    cluster.kubectl("wait", "job/trial", "--for=condition=Complete", "--timeout=90s")
    printed = cluster.kubectl("logs", "job/trial")
    assert trials.launch(request).outcome == "succeeded"
    assert trials.outputs()["id"].decode() in printed


def test_a_rejected_manifest_is_one_line_and_leaves_nothing(trials, cluster):
    with pytest.raises(PacecarError, match=r"^target test: .*unknown field.*volums.*`pod`.*$"):
        trials.launch(trials.request("true"), trials.launcher(pod={"volums": []}))
    assert cluster.objects() == []


def test_leftovers_are_this_installations_only(trials, cluster):
    nowhere = {"nodeSelector": {"pool": "none"}}
    ours, theirs = trials.launcher(pod=nowhere), trials.launcher("theirs", pod=nowhere)
    (trials.path / "file").touch()
    trials.submit(trials.request("true", files=(trials.path / "file",)), ours)
    trials.submit(trials.request("true", name="other"), theirs)
    eventually(lambda: len(cluster.get("pods")) == 2)
    with pytest.raises(PacecarError, match="belongs to another installation"):
        trials.submit(trials.request("true", name="other"), ours)

    found = ours.leftovers()
    assert [(left.kind, left.name, left.attempt) for left in found] == [
        (kind, "trial", "attempt-1") for kind in ("Job", "Service", "ConfigMap")
    ]
    assert all(left.expires_at for left in found)
    for left in found * 2:
        ours.remove(left)
    assert [name.split("/")[1][:5] for name in cluster.objects()] == ["other"] * 3
