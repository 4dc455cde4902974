"""What a trivial trial costs beside a bare `srun` step, and how soon its allocation ends.

Run it on a login node, with a folder that the nodes share. Exits 1 if a target is missed.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from resources.launchers.base import Request
from resources.launchers.lifecycle import Lifecycle
from resources.launchers.logs import Watcher
from resources.launchers.slurm.settings import SlurmTarget
from resources.launchers.target_settings import LaunchContext
from resources.model.records import Build, Outcome
from resources.storage.artifacts import TrialFolder

NODES, TRIALS = 2, 15


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with tempfile.TemporaryDirectory(dir=parser.parse_args().folder) as scratch:
        folder = Path(scratch).absolute()
        target = SlurmTarget(kind="slurm", folder=str(folder / "shared"))
        launcher = target.open(LaunchContext("slurm", folder, folder, lambda: "benchmark"))
        request = Request("trial", "nightly", Build(), {}, "true", folder, 60, nodes=NODES)
        cycle, ours, bare = Lifecycle(launcher, Watcher()), [], []

        def trial(name):
            launch = cycle.launch(replace(request, name=name), TrialFolder(folder / name))
            assert launch.outcome is Outcome.SUCCEEDED, launch.reason

        try:
            assert cycle.acquire(request) is None
            job = launcher.placement.lease.split()[-1]
            srun = ["srun", f"--jobid={job}", f"-N{NODES}", f"-n{NODES}", "--overlap", "true"]
            for number in range(TRIALS):
                bare.append(timed(lambda: subprocess.run(srun, check=True)))
                ours.append(timed(lambda number=number: trial(f"trial-{number}")))
            ended = time.perf_counter()
        finally:
            cycle.release()
        while subprocess.check_output(["squeue", "--noheader", f"--jobs={job}"]):
            time.sleep(0.05)
        ending_s = time.perf_counter() - ended
    trial_s, step_s = statistics.median(ours), statistics.median(bare)
    print(
        f"A trial takes {trial_s:.2f} s, and a bare step {step_s:.2f} s: {trial_s / step_s:.2f}x."
    )
    print(f"The allocation has left the queue {ending_s:.2f} s after the last trial.")
    raise SystemExit(trial_s - step_s > 1 or ending_s > 5)


if __name__ == "__main__":
    main()
