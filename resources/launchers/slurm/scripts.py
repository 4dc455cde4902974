"""Writes the files of one job step. Nothing here talks to a cluster."""

import math
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from resources.launchers.base import STRICT_SHELL, Request
from resources.launchers.host_scripts import launch_script
from resources.launchers.machine_readings import machine_script
from resources.launchers.slurm.login import source
from resources.launchers.slurm.settings import SlurmTarget
from resources.model.records import ImagePin

GRACE_S = 30
"""The lifecycle enforces the timeout. This much later each node does, in case we have died."""
_UNUSED_DAYS = 14
# An image is fetched once for all cases. `fetch` is a function that writes the file it is given.
_FETCH = f"""images=${{image%/*}}; mkdir -p "$images"
(
  flock 9
  if [ ! -e "$image" ]; then
    find "$images" -type f -mtime +{_UNUSED_DAYS} -delete
    rm -f "$image.partial" && fetch "$image.partial" && mv "$image.partial" "$image"
  fi && touch "$image"
) 9>"$image.lock" || exit"""
# A step inside a step would wait for its nodes until the timeout.
_NO_SRUN = """srun() { echo "Pacecar starts this script on each node. Remove srun." >&2; return 2; }
export -f srun"""


@dataclass(frozen=True)
class StepFiles:
    request: Request
    target: SlurmTarget
    job: str
    hosts: Sequence[str]

    @property
    def ranks(self) -> int:
        """Return how many nodes run it. All share the build's folder, so one prepares that."""
        request = self.request
        is_first_only = request.step in ("install", "setup") or (
            (request.step, request.run_on) == ("run", "first")
        )
        return 1 if is_first_only else request.nodes

    def by_name(self) -> dict[str, str]:
        files = {
            "step.sh": self._step(),
            "rank.sh": self._rank(),
            "launch": self._launch(),
            "script": STRICT_SHELL + self.request.run,
        }
        return files | ({"note_machine": machine_script()} if self.request.step == "run" else {})

    def _step(self) -> str:
        srun = [f"--nodes={self.ranks}", f"--ntasks={self.ranks}", "--ntasks-per-node=1"]
        srun += ["--export=ALL", "--cpu-bind=none", "--kill-on-bad-exit=0", "--wait=0"]
        srun += [f"--nodelist={self.hosts[0]}"] if self.ranks == 1 else []
        srun += [f"--job-name={self.request.name}.{self.request.step}"]
        lines, flags = [], shlex.join(srun)
        if image := self.request.build.image:
            lines += [f"image={shlex.quote(self._image_file(image))}", self._fetch(image), _FETCH]
            if self.target.containers == "pyxis":
                mounts = [m if ":" in m else f"{m}:{m}" for m in self._mounts]
                flags += ' --container-image="$image" --no-container-mount-home '
                flags += shlex.quote(f"--container-mounts={','.join(mounts)}")
        return "\n".join([*lines, f'exec srun {flags} bash "$1/rank.sh" "$1"'])

    def _fetch(self, image: ImagePin) -> str:
        if self.target.containers == "apptainer":
            return (
                f'fetch() {{ apptainer pull "$1" {shlex.quote(f"docker://{image.reference}")}; }}'
            )
        # Before version 4, enroot took `@` for the end of a user's name.
        name = shlex.quote("docker://" + image.repository.replace("/", "#", 1))
        return (
            "fetch() { case $(enroot version) in [0-3].*) mark=: ;; *) mark=@ ;; esac; "
            f'enroot import --output "$1" {name}"$mark"{shlex.quote(image.digest)}; }}'
        )

    def _image_file(self, image: ImagePin) -> str:
        suffix = "sif" if self.target.containers == "apptainer" else "sqsh"
        return f"{self.target.folder}/images/{image.digest.partition(':')[2]}.{suffix}"

    @property
    def _mounts(self) -> list[str]:
        return [self.target.folder, *self.target.mounts]

    def _rank(self) -> str:
        request, inside = self.request, []
        if (image := request.build.image) and self.target.containers == "apptainer":
            inside = ["apptainer", "exec", "--cleanenv", "--no-eval", "--no-home"]
            inside += ["--nv"] * bool(self.target.gpus(request.accelerator))
            inside += [f"--bind={','.join(self._mounts)}", self._image_file(image)]
        # `setup` may change an environment, which must not happen under another case's trial.
        root = "$attempt" if request.setup else shlex.quote(self.target.folder)
        lines = [
            "attempt=${1%/*/*/*}",
            f"root={root} files=$attempt/files/{request.channel}",
            f"limit_s={math.ceil(request.timeout_s + GRACE_S)} inside=({shlex.join(inside)})",
            '[ -z "${CUDA_VISIBLE_DEVICES:-}" ] || '
            "export APPTAINERENV_CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES",
        ]
        return "\n".join([*lines, source("rank.sh")])

    def _launch(self) -> str:
        by_rank = ["PACECAR_RANK", "NODE_RANK", "PET_NODE_RANK", *["RANK"] * (self.ranks > 1)]
        lines = [': >"$2/entered"', _NO_SRUN, *(f"export {name}=$4" for name in by_rank)]
        if self.request.step == "install" and not (self.target.login or self.request.build.image):
            # On a login node, Pacecar's own uv and Python are often shared with the others.
            own = ":".join(str(Path(tool).parent) for tool in (find_uv_bin(), sys.executable))
            lines.append(f"export PATH=$PATH:{shlex.quote(own)}")
        return "\n".join([*lines, launch_script(self.request, self.variables())])

    def variables(self) -> dict[str, str]:
        """Return what JAX, MaxText and `torchrun` need to find their peers, beside their rank."""
        # Two jobs can share a node, and ports above this range are handed out at random.
        host, port, nodes = self.hosts[0], str(20000 + int(self.job) % 10000), str(self.ranks)
        gpus = self.target.gpus(self.request.accelerator)
        of_torch = {"MASTER_ADDR": host, "MASTER_PORT": port, "NNODES": nodes}
        variables = of_torch | {f"PET_{name}": value for name, value in of_torch.items()}
        variables |= {"PACECAR_COORDINATOR": f"{host}:{port}"}
        variables |= {"JAX_COORDINATOR_IP": host, "JAX_COORDINATOR_PORT": port}
        if self.ranks > 1:
            variables |= {"JAX_COORDINATOR_ADDRESS": f"{host}:{port}", "WORLD_SIZE": nodes}
        if gpus:
            variables |= dict.fromkeys(("GPUS_PER_NODE", "PET_NPROC_PER_NODE"), str(gpus))
            # Under Slurm, JAX would otherwise take one GPU for each process.
            variables["JAX_LOCAL_DEVICE_IDS"] = ",".join(map(str, range(gpus)))
        return variables
