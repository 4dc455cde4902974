"""Outputs and workloads that need more than the log, on a real cluster."""

import json
import sys
from importlib.metadata import version

import pytest

from resources.resolvers.installed_packages import installed_packages
from tests.support.storage import bucket  # noqa: F401 - a fixture
from tests.support.workbench import ROOT

pytestmark = pytest.mark.cluster
WRITE = 'cd "$PACECAR_OUTPUT"; mkdir sub; echo $PACECAR_RANK > sub/rank; ln -s /etc/hostname link'


def from_host(*paths):
    named = {f"host-{number}": path for number, path in enumerate(sorted(set(paths)))}
    mounts = [{"name": name, "mountPath": path, "readOnly": True} for name, path in named.items()]
    return {
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in named.items()],
        "containers": [{"name": "workload", "volumeMounts": mounts}],
    }


def test_with_a_distributions_shells_a_stopped_script_gets_to_write_its_last(trials):
    """The host's /bin stands in for an image whose sh is not BusyBox, and which has bash."""
    trials.need_host_paths()
    launcher = trials.launcher(pod=from_host("/bin", "/usr", "/lib", "/lib64", sys.prefix))
    script = """
        trap 'sleep 0.5; echo "${words[1]}" > "$PACECAR_OUTPUT/last"' TERM
        words=(in bash); sleep 300 & wait
    """
    request = trials.request(script, timeout_s=1, env={"VIRTUAL_ENV": sys.prefix})
    ended = trials.launch(request, launcher)
    assert ended.outcome == "timed_out"
    assert trials.outputs() == {"last": b"bash\n"}
    assert version("dagster") in installed_packages(trials.folder.packages)["dagster"]


def test_too_much_for_the_log_fails_with_the_fix(trials):
    script = 'cd "$PACECAR_OUTPUT"; head -c 2000000 /dev/urandom > a; cp a b; echo done'
    ended = trials.launch(trials.request(script))
    assert ended.outcome == "failed"
    assert ended.log_tail == "done"
    assert "3 MiB compressed" in ended.reason
    assert "give the target `outputs`" in ended.reason
    assert {name: len(data) for name, data in trials.outputs().items()} == {"a": 2000000}


def test_a_shared_volume_carries_large_outputs_of_a_failed_trial(trials):
    trials.need_host_paths()
    shared = trials.path / "shared"
    shared.mkdir()
    (trials.path / "site/jax-0.4.30.dist-info").mkdir(parents=True)
    site = str(trials.path / "site")
    launcher = trials.launcher(
        outputs={"volume": {"hostPath": {"path": str(shared)}}, "path": "shared"},
        pod=from_host(site) | {"securityContext": {"runAsUser": 1234}},
    )
    shared.chmod(0o777)
    script = f"{WRITE}; head -c 9000000 /dev/urandom > large; cp large $PACECAR_PROFILE; exit 3"
    ended = trials.launch(trials.request(script, env={"PYTHONPATH": site}, profile=True), launcher)
    assert (trials.folder.profile(0) / "large").stat().st_size == 9000000
    assert ended.reason == "exit code 3"
    assert ended.log_tail == ""
    assert installed_packages(trials.folder.packages) == {"jax": "0.4.30"}
    sizes = {name: len(data) for name, data in trials.outputs().items()}
    assert sizes == {"sub/rank": 2, "large": 9000000}
    assert list(shared.iterdir()) == []


def test_a_bucket_carries_each_workers_outputs(trials, bucket):  # noqa: F811
    """A host folder, copied to the emulator at the end, stands in for the FUSE mount."""
    trials.need_host_paths()
    mount = trials.path / "mount"
    mount.mkdir()
    volume = {"name": "pacecar-outputs", "hostPath": {"path": str(mount)}}
    launcher = trials.launcher(outputs=str(bucket / "runs"), pod={"volumes": [volume]})
    collect = launcher.collect
    launcher.collect = lambda *both: ((bucket / "runs").upload(mount), collect(*both))
    assert trials.launch(trials.request(WRITE, nodes=2), launcher).outcome == "succeeded"
    assert installed_packages(trials.folder.packages) == {}  # BusyBox has no Python.
    assert [trials.outputs(rank) for rank in (0, 1)] == [{"sub/rank": b"0\n"}, {"sub/rank": b"1\n"}]
    bucket.download(trials.path / "left")
    assert not (trials.path / "left").exists()


@pytest.mark.slow
def test_the_transformer_trains_across_two_pods(trials):
    trials.need_host_paths()
    pod = from_host("/usr", "/lib", "/lib64", sys.base_prefix, sys.prefix)
    sizes = {"layers": 1, "width": 32, "sequence": 16, "vocab": 32, "steps": 25, "batch": 2}
    request = trials.request(
        f"{sys.executable} transformer.py",
        nodes=2,
        timeout_s=240,
        files=(ROOT / "benchmark_assets/workloads/transformer.py",),
        env={"JAX_PLATFORMS": "cpu"} | {name: str(size) for name, size in sizes.items()},
    )
    ended = trials.launch(request, trials.launcher(pod=pod))
    assert ended.outcome == "succeeded", ended.log_tail
    lines = trials.outputs()["metrics.jsonl"].splitlines()
    losses = [m["loss"] for line in lines if "loss" in (m := json.loads(line)["metrics"])]
    assert losses[-1] < 0.8 * losses[0]
