"""Defines the settings of a `kubernetes` target in `pacecar.yaml`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from resources.config.sections import Label, Seconds, Section, Text, shaped
from resources.launchers.base import Launcher
from resources.launchers.kubernetes.pod_patch import check_patch, typed
from resources.launchers.target_settings import LaunchContext, TargetBase
from resources.secrets import URL_PASSWORD

AsInManifests = Annotated[dict[str, Any], BeforeValidator(lambda data: typed(data))]
_NAMESPACE = shaped(
    r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "up to 63 lower-case letters, digits and '-'", "must be"
)


def _no_password(url: str) -> str:
    if URL_PASSWORD.search(url):
        raise ValueError("holds a password. Give the `pod` a PIP_INDEX_URL from a Secret instead.")
    return url


class OutputStore(Section):
    """Says where workers write `$PACECAR_OUTPUT`: a bucket, or else a volume with its path."""

    shorthand = "bucket"

    bucket: str | None = None
    """Pods mount this bucket with Cloud Storage FUSE. Write it as gs://my-bucket/folder."""
    volume: AsInManifests | None = None
    """Pods mount this volume source, such as `{persistentVolumeClaim: {claimName: results}}`."""
    path: str | None = None
    """The machine that runs Pacecar has that volume mounted at this path."""

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        given = (bool(self.bucket), bool(self.volume), bool(self.path))
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError("give either `bucket`, or both `volume` and `path`.")
        if self.bucket and not re.fullmatch(r"gs://[a-z0-9][\w.-]+[a-z0-9](/[^,]*)?", self.bucket):
            raise ValueError(f"{self.bucket!r} is not a bucket. Write it as gs://my-bucket/folder.")
        return self

    def volume_source(self, on_host_network: bool = False) -> dict[str, Any]:
        """Return the volume source that a pod mounts to write here."""
        if not self.bucket:
            return self.volume or {}
        bucket, _, prefix = self.bucket.removeprefix("gs://").strip("/").partition("/")
        options = ["implicit-dirs", "file-mode=666", "dir-mode=777"]
        attributes = {
            "bucketName": bucket,
            "mountOptions": ",".join([*options, f"only-dir={prefix}"] if prefix else options),
        }
        if on_host_network:
            attributes["hostNetworkPodKSA"] = "true"  # Or it would act as the node.
        return {"csi": {"driver": "gcsfuse.csi.storage.gke.io", "volumeAttributes": attributes}}


class ClusterTarget(TargetBase):
    """Holds the settings of every target that is a namespace of a cluster."""

    runs_images = runs_all_workers = True

    max_runs: int = Field(4, ge=1, le=1000)
    """The daemon runs at most this many cases here at once."""
    kubeconfig: str | None = None
    """This path is relative to the project. The default is kubectl's, or else the pod's account."""
    context: str | None = None
    """This is the kubeconfig context to use. The default is its current one."""
    namespace: Annotated[str, _NAMESPACE] = "default"
    queue: Label | None = None
    """Trials wait in this Kueue LocalQueue of the namespace."""
    outputs: OutputStore | None = None
    """Workloads write their outputs here. If unset, a Job's small outputs come back in the log."""
    queue_timeout: Seconds = 3600.0
    """A trial waits this long for hardware, unless its suite sets another limit."""

    def kubeconfig_paths(self, project: Path) -> str:
        """Return the paths of the kubeconfig files, joined as in `$KUBECONFIG`."""
        if self.kubeconfig:
            return str(project / Path(self.kubeconfig).expanduser())
        return os.environ.get("KUBECONFIG") or str(Path("~/.kube/config").expanduser())


class KubernetesTarget(ClusterTarget):
    """Runs each trial as a Job or a JobSet in one namespace of a cluster."""

    installs_over_images = True

    kind: Literal["kubernetes"]
    index_url: Annotated[str, AfterValidator(_no_password)] | None = None
    """`isolate` installs packages over an image from here. By default, the image's pip decides."""
    priority: str | None = None
    """Pods get this PriorityClass, by which Kueue orders its queue too."""
    jobset: bool | None = None
    """Use JobSets always (true), for several slices (false), or for multi-host TPUs too (unset)."""
    networks: list[str] = []
    """These are the GKE networks of an A3 or A4 machine's extra interfaces, from eth1 on."""
    tcpxo_daemon: str = Field("v1.0.21", pattern=r"^v\d+\.\d+\.\d+[\w.-]*$")
    """This is the version of an A3+ machine's sidecar. It must match the cluster's NCCL plug-in."""
    pod: Annotated[AsInManifests, AfterValidator(check_patch)] = {}
    """This is merged into the pod's spec. The scripts run in the container named `workload`."""
    pod_labels: dict[str, Text] = {}
    pod_annotations: dict[str, Text] = {}

    def pip_flags(self) -> tuple[str, ...]:
        return (f"--index-url={self.index_url}",) if self.index_url else ()

    def open(self, context: LaunchContext) -> Launcher:
        from resources.launchers.kubernetes.launcher import KubernetesLauncher

        return KubernetesLauncher(context.name, self, context.project, context.installation)
