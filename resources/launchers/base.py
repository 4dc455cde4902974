"""Defines the interface between the lifecycle and a backend."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Literal

from resources.config.hardware import Accelerator
from resources.errors import PacecarError, Unavailable
from resources.launchers.helm.spec import HelmSpec
from resources.launchers.logs import TrialLog
from resources.launchers.overlay import INSTALL_STEP, overlay_script
from resources.model.records import Build, Channel, Outcome, fingerprint
from resources.storage.artifacts import TrialFolder

# Each script stops at its first failing command, as far as the shell at hand can see one.
STRICT_SHELL = (
    "set -e; if (set -o pipefail) 2>/dev/null; then set -o pipefail; fi; "
    "shopt -s inherit_errexit 2>/dev/null || :; "
)


@dataclass(frozen=True)
class Request:
    """Holds everything that a backend needs to run one trial."""

    name: str
    """The name is unique, stays the same on a retry of the run, and is a valid DNS label."""
    channel: Channel
    build: Build
    env: dict[str, str]
    """This holds site variables, parameters and the suite's `env`. The build's `env` wins."""
    run: str
    folder: Path
    """This is the folder that holds the suite file."""
    timeout_s: float
    setup: str = ""
    before_trial: str = ""
    files: tuple[Path, ...] = ()
    nodes: int = 1
    """This counts all workers, over all slices."""
    accelerator: Accelerator | None = None
    slices: int = 1
    attempt: str = ""
    """This is the id of the Dagster run that began the attempt. Label what you create with it."""
    queue_timeout_s: float | None = None
    run_on: Literal["all", "first"] = "all"
    """This says which workers get `run`. All of them get the other scripts."""
    helm: HelmSpec | None = None
    lockstep: bool = False
    """If this is set, the workload may pause to take turns with another."""
    step: str = "run"
    """This names the script that `run` holds, on backends that submit scripts one by one."""
    profile: bool = False
    """If this is set, `run` gets `$PACECAR_PROFILE`, whose files reach `TrialFolder.profile`."""

    @property
    def environment_id(self) -> str:
        """Name the build's folder on a kept machine. `setup` may change it, so that counts too."""
        if self.setup:  # The script can read its channel, and install by that.
            return fingerprint(self.build.id, self.setup, self.channel)
        return fingerprint(self.build.model_copy(update={"env": {}}).id, "")

    @property
    def has_environment(self) -> bool:
        """Return whether the build gets a virtual environment on a kept machine."""
        return bool(self.build.pip or self.setup)

    @property
    def scripts(self) -> dict[str, str]:
        """Return `run` and those of the scripts before it that are given, in order, by name."""
        install = overlay_script(self.build.overlay) if self.build.overlay else ""
        steps = {INSTALL_STEP: install, "setup": self.setup, "before_trial": self.before_trial}
        return {step: script for step, script in steps.items() if script} | {"run": self.run}

    def variables(self) -> dict[str, str]:
        """Return the environment variables that are the same on every backend and worker."""
        return {
            **self.env,
            **self.build.env,
            "PACECAR_CHANNEL": self.channel,
            "PACECAR_TRIAL": self.name,
            "PACECAR_NODES": str(self.nodes),
        }


@dataclass(frozen=True)
class Waiting:
    reason: str


@dataclass(frozen=True)
class Running:
    since: datetime | None = None
    """This is when it started, which is known for a trial that was adopted while it ran."""
    step: str = "run"
    """This names the current script, if one submission runs several. Each has the full timeout."""
    has_stopped: bool = False
    """This is set once its processes are gone, while the target has yet to say how it ended."""


@dataclass(frozen=True)
class Paused(Running):
    """A workload in lockstep has finished its turn, and does nothing until it is resumed."""


@dataclass(frozen=True)
class Ended:
    outcome: Outcome
    reason: str = ""
    started_at: datetime | None = None
    wall_time_s: float | None = None
    failed_rank: int = 0
    """This is the rank of the worker whose log explains a failure."""
    unreachable: bool = False
    """This is set if it is lost only because the target does not answer. It may still run."""
    ended_at: datetime | None = None
    """This is known for a trial that was adopted, which may have ended long before."""


Status = Waiting | Running | Ended


class TargetUnreachable(Unavailable):
    """The target does not answer. What it runs may be unharmed."""


class OutputsTooLarge(PacecarError):
    """The workload wrote more than can be collected, and would do so again."""


@dataclass
class Placement:
    """Says where trials run, as far as the backend knows so far."""

    hardware: str = ""
    hosts: list[str] = field(default_factory=list)
    lease: str = ""
    """This id changes with the hardware, on backends that hold on to it between trials."""
    machines: list[dict[str, str]] = field(default_factory=list)
    """These are facts about each worker, such as its `host`. Without them, `hosts` stands in."""


@dataclass(frozen=True)
class Leftover:
    """A leftover is something that this installation made on a target, and that is still there."""

    kind: str
    name: str
    attempt: str
    expires_at: datetime | None
    """By this time its deadlines have passed, whatever became of its run."""
    trial: str = ""
    """This names the trial, if the leftover is its workload and `submit` would adopt it."""


def expiry(label: str) -> datetime | None:
    """Parse a leftover's expiry, which is in seconds since 1970 as a label can't hold a colon."""
    try:
        return datetime.fromtimestamp(int(label), UTC)
    except (ValueError, OverflowError, OSError):
        return None


@dataclass(frozen=True)
class Diagnosis:
    """Holds the result of one check, which is one line of `pacecar doctor`."""

    what: str
    fix: str = ""
    """This says what is wrong and how to fix it. It is empty if all is well."""
    warning: str = ""
    """This says what may be a mistake. It does not fail the command."""


def diagnosed(
    what: str, probe: Callable[[], object], also: type[Exception] = PacecarError
) -> Diagnosis:
    """Run a check. Its fix is the message of a `PacecarError`, or of an error of type `also`."""
    try:
        probe()
    except (PacecarError, also) as error:
        return Diagnosis(what, str(error))
    return Diagnosis(what)


class Launcher(ABC):
    """Runs one case's trials on a target. Only `pause` and `review` may wait for long."""

    keeps_machines: ClassVar[bool]
    """This says whether files outlast a trial. If so, each script is submitted on its own."""
    default_queue_timeout_s: float | None = None
    status_lag_s: float = 0
    """For this long after an outage, the target may still report a finished trial as running."""

    def __init__(self) -> None:
        self.placement = Placement()

    @abstractmethod
    def render(self, request: Request) -> dict[str, Any]:
        """Show what would be submitted, without any I/O and without secrets."""

    def acquire(self, request: Request) -> Status:
        """Ask for hardware. This is called repeatedly until it returns `Running` or `Ended`."""
        return Running()

    def time_left_s(self) -> float:
        """Return how long the acquired hardware can still be kept."""
        return math.inf

    def install_script(self, request: Request) -> str:
        """Return the script that installs a build on machines that are kept."""
        return ""

    @abstractmethod
    def submit(self, request: Request, folder: TrialFolder, log: TrialLog) -> None:
        """Start the workload, or adopt it if it already exists."""

    @abstractmethod
    def poll(self, request: Request) -> Status:
        """Report the current state."""

    def resume(self, request: Request) -> None:  # noqa: B027 - only for lockstep
        """Give a `Paused` workload its next turn."""

    def pause(self) -> None:
        """Wait until it is worth asking again."""
        time.sleep(0.2)

    def review(self, request: Request, ended: Ended) -> Ended:
        """Return what to store for a failure or a timeout, which may be the target's fault."""
        return ended

    @abstractmethod
    def collect(self, request: Request, folder: TrialFolder) -> None:
        """Bring logs and outputs into the folder, whether or not the workload has ended."""

    @abstractmethod
    def delete(self, request: Request) -> None:
        """Remove all that `submit` made. Already gone counts as success."""

    def detach(self) -> None:  # noqa: B027 - only where no machines are kept
        """Stop following what `submit` made, and leave it to be adopted."""

    def release(self) -> None:  # noqa: B027 - optional, like `acquire`
        """Give back what `acquire` asked for. Nothing held counts as success."""

    def leftovers(self) -> list[Leftover]:
        """List all that this installation has on the target, live or not, and nobody else's."""
        return []

    def remove(self, leftover: Leftover) -> None:  # noqa: B027 - optional, like `leftovers`
        """Delete a leftover. One that is already gone counts as success."""

    @abstractmethod
    def check(self, requests: Sequence[Request]) -> list[Diagnosis]:
        """Check whether the target could run these requests, without launching anything."""
