"""Defines the settings of a `slurm` target in `pacecar.yaml`."""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from resources.config.hardware import Accelerator
from resources.config.sections import OneOrMany, Seconds, Section, Text, shaped
from resources.launchers.base import Launcher, Request
from resources.launchers.target_settings import LaunchContext, TargetBase

# Pacecar finds its job by name, decides its size, and can't follow one that is run again.
_OWN_FLAGS = {"-J", "-N", "-n", "-a", "-W", "-o", "-e", "-D", "-M"} | {
    f"--{name}"
    for name in (
        *("job-name", "nodes", "ntasks", "ntasks-per-node", "array", "requeue", "wait", "wrap"),
        *("output", "error", "chdir", "export", "clusters", "test-only"),
    )
}
_GPU_FLAGS = {"-G", "--gpus", "--gpus-per-node", "--gpus-per-task", "--gpus-per-socket"}
_GPU_GRES = re.compile(r"^--gres=(?:.*,)?gpu(?::[^,]*?)??(?::(\d+))?(?:,|$)")


def _extra_flag(flag: str) -> str:
    name = flag.partition("=")[0] if flag.startswith("--") else flag[:2]
    if not flag.startswith("-") or " " in flag.partition("=")[0]:
        raise ValueError(f"{flag!r} is not one flag. List each by itself, as in --mem=0.")
    if name in _OWN_FLAGS:
        raise ValueError(f"Pacecar sets {name} itself. Remove it; a suite's `nodes` sets the size.")
    if name in _GPU_FLAGS:
        raise ValueError(f"Replace {name} with `gpus_per_node`, so that Pacecar knows the number.")
    return flag


class _Login(Section):
    """Holds the keys that say how to reach the login node."""

    login: Annotated[str, shaped(r"([\w.][\w.@-]*@)?\w[\w.-]*", "a host, or user@host")] | None = (
        None
    )
    """Slurm's commands run there, through `ssh`. Without it, they run on this machine."""
    port: int | None = Field(None, ge=1, le=65535)
    key: Text | None = None
    known_hosts: Text | None = None
    """This and `key` are files, relative to the project. SSH's configuration has the defaults."""
    connect_timeout: Seconds = 300.0
    """A trial is lost once the login node has been unreachable for this long."""


class SlurmTarget(TargetBase, _Login):
    """Runs each case in one allocation, with a job step for each trial."""

    runs_images = installs_builds = True

    kind: Literal["slurm"]
    folder: Annotated[str, shaped(r"/[^\n]+", "an absolute path that all nodes share")]
    """The login node and all compute nodes share this folder, which holds builds and trials."""
    max_runs: int = Field(4, ge=1, le=1000)
    """The daemon holds at most this many allocations at once."""
    partition: Text | None = None
    account: Text | None = None
    qos: Text | None = None
    reservation: Text | None = None
    constraint: Text | None = None
    gpus_per_node: Annotated[Text, shaped(r"([\w.-]+:)?\d+", "a count, or TYPE:COUNT")] | None = (
        None
    )
    """By default, a case asks for the GPUs of its `accelerator`, or for none."""
    exclusive: bool = True
    """If true, no other job shares the nodes and disturbs the timing."""
    time_limit: Seconds | None = None
    """An allocation lasts at most this long. The default is the partition's."""
    idle_timeout: Seconds = 600.0
    """An allocation ends itself once nobody has used it for this long."""
    queue_timeout: Seconds = 6 * 3600.0
    """A case waits this long for its allocation, unless its suite sets another limit."""
    flags: OneOrMany[Annotated[str, AfterValidator(_extra_flag)]] = []
    """`sbatch` gets these flags too."""
    containers: Literal["pyxis", "apptainer"] = "pyxis"
    """This runs the builds that are images."""
    mounts: OneOrMany[Annotated[str, shaped(r"/[^,\n]*", "PATH or PATH:PATH, with no comma")]] = []
    """Containers get these folders, beside `folder`."""
    max_output_mib: int = Field(1024, ge=1)
    """One worker may leave at most this many MiB in `$PACECAR_OUTPUT`."""

    def gpus(self, accelerator: Accelerator | None) -> int:
        """Return how many GPUs a case has on each node."""
        if self.gpus_per_node:
            return int(self.gpus_per_node.rpartition(":")[2])
        if self._gres:
            return int(self._gres[1] or 1)
        return accelerator.chips_per_host if accelerator and accelerator.kind == "gpu" else 0

    @property
    def _gres(self) -> re.Match[str] | None:
        return next(filter(None, map(_GPU_GRES.match, self.flags)), None)

    def chips_per_node(self, accelerator: Accelerator | None) -> int:
        return self.gpus(accelerator) or super().chips_per_node(accelerator)

    def sbatch_flags(self, request: Request) -> list[str]:
        """Return the flags that ask for a case's hardware."""
        gpus = 0 if self._gres else self.gpus(request.accelerator)
        named = {
            "nodes": request.nodes,
            "partition": self.partition,
            "account": self.account,
            "qos": self.qos,
            "reservation": self.reservation,
            "constraint": self.constraint,
            "gpus-per-node": gpus and (self.gpus_per_node or gpus),
            "time": self.time_limit and math.ceil(self.time_limit / 60),
        }
        flags = [f"--{name}={value}" for name, value in named.items() if value]
        return [*flags, "--ntasks-per-node=1", *["--exclusive"] * self.exclusive, *self.flags]

    def open(self, context: LaunchContext) -> Launcher:
        from resources.launchers.slurm.launcher import SlurmLauncher

        return SlurmLauncher(self, context)
