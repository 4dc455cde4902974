"""A namespace of its own on the cluster in $PACECAR_TEST_KUBECONFIG, and on no other."""

import json
import os
import subprocess
import uuid
from functools import cache

import pytest

from tests.support.workbench import SHARED, eventually

JOBSET_CRD = SHARED / "samples/upstream/kubernetes/jobset.x-k8s.io_jobsets.yaml"
_JOBSETS = "jobsets.jobset.x-k8s.io"
KUEUE = "kueue.x-k8s.io"
_KUEUE_KINDS = {
    "workloads": ("Workload", "Namespaced"),
    "localqueues": ("LocalQueue", "Namespaced"),
    "clusterqueues": ("ClusterQueue", "Cluster"),
    "workloadpriorityclasses": ("WorkloadPriorityClass", "Cluster"),
}


def _run(*command, stdin=None):
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, f"{' '.join(map(str, command))}: {done.stderr}"
    return done.stdout


@cache
def _digest(reference):
    return _run("crane", "digest", reference).strip()


class Cluster:
    def __init__(self, kubeconfig):
        self.kubeconfig = os.path.abspath(kubeconfig)  # noqa: PTH100 - text, for YAML
        self.registry = os.environ.get("PACECAR_TEST_REGISTRY", "localhost:5000")
        self.namespace = f"pacecar-test-{uuid.uuid4().hex[:8]}"

    def __enter__(self):
        # Pods are refused until the account exists, and its controller may be slow to make it.
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
        )
        return self

    def __exit__(self, *_):
        self.kubectl("delete", "namespace", self.namespace, "--wait=false")

    @property
    def target(self):
        """For `targets` in pacecar.yaml."""
        return {"kind": "kubernetes", "kubeconfig": self.kubeconfig, "namespace": self.namespace}

    @property
    def base_digest(self):
        """Of `busybox:local`."""
        return _digest(f"{self.registry}/busybox:local")

    def kubectl(self, *arguments, stdin=None):
        where = ("--kubeconfig", self.kubeconfig, "--namespace", self.namespace)
        return _run("kubectl", *where, *arguments, stdin=stdin)

    def apply(self, *manifests):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        self.kubectl("apply", "--server-side", "--filename", "-", stdin=listed)

    def get(self, *arguments):
        """The items of a list, or one object."""
        found = json.loads(self.kubectl("get", *arguments, "--output", "json"))
        return found.get("items", found)

    def objects(self):
        """The workloads and their parts that are left, as `kind/name`."""
        kinds = "jobs,pods,services,configmaps"
        if self.kubectl("get", "crd", _JOBSETS, "--ignore-not-found", "--output", "name"):
            kinds += f",{_JOBSETS}"
        names = self.kubectl("get", kinds, "--output", "name").split()
        return [name for name in names if name != "configmap/kube-root-ca.crt"]

    def push(self, repo, tag, env=None, labels=None, layer=None):
        """Push a variant of busybox, with the tar file `layer` on top, and return its digest."""
        flags = [f"--env={name}={value}" for name, value in (env or {}).items()]
        flags += [f"--label={name}={value}" for name, value in (labels or {}).items()]
        flags += [f"--append={layer}"] if layer else []
        base, tagged = f"{self.registry}/busybox:local", f"{self.registry}/{repo}:{tag}"
        return _run("crane", "mutate", base, *flags, "--tag", tagged).strip().rpartition("@")[2]

    def install_jobset_crd(self):
        """The schema alone: with no controller, a JobSet makes no Jobs."""
        if not JOBSET_CRD.exists():
            pytest.skip("needs the JobSet CRD")
        if not self.kubectl("get", "crd", _JOBSETS, "--ignore-not-found", "--output", "name"):
            self.kubectl("apply", "--server-side", "--filename", JOBSET_CRD)
        self.await_api("jobset.x-k8s.io", "jobsets")

    def install_kueue_kinds(self):
        """Kinds that take any content. A cluster with the real Kueue is left alone."""
        for found in self.get("crd"):
            marks = found["metadata"].get("labels", {})
            if found["spec"]["group"] == KUEUE and "stand-in" not in marks:
                pytest.skip("the cluster has Kueue")
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1beta1", "served": True, "storage": True}
        version |= {"schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}}
        self.apply(
            *(
                {
                    "apiVersion": "apiextensions.k8s.io/v1",
                    "kind": "CustomResourceDefinition",
                    "metadata": {"name": f"{plural}.{KUEUE}", "labels": {"stand-in": "true"}},
                    "spec": {
                        "group": KUEUE,
                        "scope": scope,
                        "names": {"kind": kind, "plural": plural},
                        "versions": [version],
                    },
                }
                for plural, (kind, scope) in _KUEUE_KINDS.items()
            )
        )
        self.await_api(KUEUE, *_KUEUE_KINDS)

    def kubeconfig_with(self, user, path):
        """Write a kubeconfig for this cluster that logs in another way, and return its path."""
        config = json.loads(self.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
        config["users"][0]["user"] = user
        path.write_text(json.dumps(config))
        return str(path)

    def await_api(self, group, *plurals):
        """A new kind is served a moment after its definition is stored."""
        listing = ("api-resources", f"--api-group={group}", "--output=name")
        wanted = {f"{plural}.{group}" for plural in plurals}
        eventually(lambda: wanted <= set(self.kubectl(*listing).split()), 30)


@pytest.fixture
def cluster():
    if not (kubeconfig := os.environ.get("PACECAR_TEST_KUBECONFIG")):
        pytest.skip("needs $PACECAR_TEST_KUBECONFIG")
    with Cluster(kubeconfig) as fresh:
        yield fresh
