"""Lists the kinds of target that `pacecar.yaml` can hold, and so the launchers."""

from typing import Annotated, Literal

from resources.config.plugins import Plugins, by_plugin, section_of
from resources.errors import PacecarError
from resources.launchers.base import Launcher
from resources.launchers.target_settings import LaunchContext, TargetBase

LAUNCHERS = Plugins[type[TargetBase]](
    "pacecar.launchers",
    section_of(TargetBase),
    {
        "local": "resources.launchers.settings:LocalTarget",
        "kubernetes": "resources.launchers.kubernetes.settings:KubernetesTarget",
        "helm": "resources.launchers.helm.settings:HelmTarget",
        "tpu_vm": "resources.launchers.tpu_vm.settings:TpuVmTarget",
        "ssh": "resources.launchers.ssh.settings:SshTarget",
        "slurm": "resources.launchers.slurm.settings:SlurmTarget",
    },
)


class LocalTarget(TargetBase):
    """Runs trials on this machine."""

    is_local = installs_builds = True

    kind: Literal["local"]

    def open(self, context: LaunchContext) -> Launcher:
        from resources.launchers.local import LocalLauncher

        return LocalLauncher(context.home)


class BrokenTarget(TargetBase):
    """Stands for a target whose plug-in can't be used, so that the other targets still work."""

    fault: str

    def open(self, context: LaunchContext) -> Launcher:
        raise PacecarError(self.fault)


Target = Annotated[TargetBase, by_plugin(LAUNCHERS, BrokenTarget)]
