"""The Slurm cluster whose commands are on the PATH, if $PACECAR_TEST_SLURM allows its use."""

import os
import shlex
import subprocess

import pytest

from resources.launchers.slurm.settings import SlurmTarget
from resources.launchers.target_settings import LaunchContext
from tests.support.workbench import eventually


class Slurm:
    def __init__(self, control, folder):
        self._control, self.folder = control, folder
        self.target = {"kind": "slurm", "folder": str(folder)}

    def run(self, *command):
        return subprocess.check_output(list(map(str, command)), text=True, timeout=60).strip()

    def node(self, verb, name):
        """`crash` or `boot` a node."""
        self.run(*shlex.split(self._control.format(verb=verb, node=name)))

    def queue(self, columns="%i"):
        return self.run("squeue", "--noheader", f"--format={columns}").splitlines()

    def own_job(self):
        (line,) = (line for line in self.queue("%i %j") if " pacecar." in line)
        return line.split()[0]

    def occupy(self, partition="urgent"):
        """Take all nodes, and return the job."""
        flags = ["--nodes=3", "--exclusive", f"--partition={partition}", "--output=/dev/null"]
        return self.run("sbatch", "--parsable", *flags, "--wrap=sleep 600")

    def launcher(self, installation="ours", **settings):
        context = LaunchContext("dgx", self.folder.parent, self.folder.parent, lambda: installation)
        return SlurmTarget.model_validate(self.target | settings).open(context)

    def assert_nothing_is_left(self):
        eventually(lambda: not [name for name in self.queue("%j") if "pacecar." in name], 40)
        assert list(self.folder.glob("attempts/*/*")) == []


@pytest.fixture
def slurm(tmp_path):
    if not (control := os.environ.get("PACECAR_TEST_SLURM")):
        pytest.skip("needs $PACECAR_TEST_SLURM")
    cluster = Slurm(control, tmp_path / "shared 100% of it")
    eventually(lambda: set(cluster.run("sinfo", "-h", "-o", "%T").split()) == {"idle"}, 90)
    yield cluster
    if jobs := cluster.queue():
        cluster.run("scancel", *jobs)
