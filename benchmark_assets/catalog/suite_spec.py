"""Defines the suite file, as it is written."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from benchmark_assets.catalog.build_spec import Builds, BuildSpec
from benchmark_assets.catalog.case_files import CasesFrom
from benchmark_assets.catalog.formulas import Formula
from benchmark_assets.catalog.metric_spec import (
    READERS_CHOICE,
    MetricSpec,
    Rounds,
    Threshold,
    spec_for,
)
from benchmark_assets.catalog.needs import Needs
from benchmark_assets.catalog.trigger_spec import TriggerSpec
from benchmark_assets.readers.spec import ReadSpec
from resources.config.amounts import Limit
from resources.config.sections import (
    Label,
    OneOrMany,
    Seconds,
    Section,
    Text,
    VariableName,
    Variables,
    at_key,
)
from resources.launchers.helm.spec import HelmSpec


def check_suite_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,62}", name):
        raise ValueError(
            f"{name!r} can't name a suite. Start with a letter, "
            "and use up to 63 letters, digits, '_' and '-'."
        )
    return name


def _owner(owner: str) -> str:
    if owner == "team:":
        raise ValueError("'team:' names no team. Write a name after it, or drop the key.")
    return owner


class Settings(Section):
    """Holds the keys that can differ from case to case."""

    target: Text = "local"
    """This names the target in `pacecar.yaml` on which the case runs."""
    nodes: int = Field(1, ge=1, le=4096)
    """This many workers run the script."""
    accelerator: Text = ""
    """This is a name from the hardware table, such as v5p-128. A TPU's name decides `nodes`."""
    slices: int = Field(1, ge=1, le=256)
    """The case runs on this many TPU slices of the size that `accelerator` names."""
    timeout: Seconds = 3600.0
    """Each script of a trial may take this long, once it has started."""
    queue_timeout: Seconds | None = None
    """A trial waits this long for hardware."""
    params: Variables = {}
    """The workload gets these parameters as environment variables, exactly as typed."""
    computed: dict[VariableName, Formula] = {}
    """These parameters are worked out from the others, in order."""
    env: Variables = {}
    """The workload also gets these environment variables, with each `$name` filled in."""
    files: OneOrMany[str] = []
    """The scripts find these files or folders in `$PACECAR_FILES`."""
    setup: Text = ""
    """This script runs once for each build, before its first trial."""
    before_trial: Text = ""
    """This script runs before each trial, and is not timed."""
    run: Text = ""
    """This script runs the workload."""
    run_on: Literal["all", "first"] = "all"
    """This says which workers get `run`. All of them get the other scripts."""
    helm: HelmSpec | None = None
    """On a `helm` target, this release takes the place of `run`."""
    test_name: Text = ""
    """This is the start of the benchmark id in XLML's tables. It can hold `$channel`."""
    read: OneOrMany[ReadSpec] = []
    """This says where the metrics are, and how to read them."""
    derive: dict[VariableName, Formula] = {}
    """These metrics are worked out from the others and the parameters, in order."""
    metrics: dict[str, MetricSpec] = {}
    """These metrics are judged, by name or glob. All else that is read is stored too.

    Without this key, a format that knows its main metrics has those judged.
    """
    threshold: Threshold = 0.03
    """This is the smallest change that matters."""
    rounds: Rounds = Rounds()
    after: Text = ""
    """This names a case that must pass on the same build before this one runs."""
    max_gap: Seconds = 1800.0
    """A longer gap between a round's two trials makes the comparison unpaired."""
    lockstep: bool = False
    """If true, both builds stay alive and take turns every few steps. It needs a local target."""
    profile: bool = False
    """If true, a regression earns extra trials of both builds, with `$PACECAR_PROFILE` set."""
    profile_rounds: int = Field(3, ge=1, le=20)
    """Each build then gets this many profiled trials."""

    @property
    def judges_metrics(self) -> bool:
        return bool(self.metrics) or any(read.reader.knows_metrics for read in self.read)

    def spec_of(self, metric: str, better: str) -> MetricSpec | None:
        """Return how a metric is judged, if it is. `better` is what its reader says of it."""
        return spec_for(metric, self.metrics) if self.metrics else READERS_CHOICE.get(better)


class Cell(Settings):
    """Holds settings for one or more cases. Any other key is a parameter."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": True})

    renamed_from: OneOrMany[Text] = []
    """These are the case's former names, whose history and findings it takes over."""

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        known = {key: value for key, value in data.items() if cls.key_for(key)}
        loose = {key: value for key, value in data.items() if key not in known}
        if fixed := [key for key in loose if key.lower() == "builds"]:
            raise at_key(
                fixed[0], "can't vary by case: a build key pins one pair. Split the suite."
            )
        key = next((key for key in known if key.lower() == "params"), "params")
        listed = known.get(key) or {}
        # A setting is a parameter too, so that `nodes: 2` names the case and reaches the script.
        typed = {k: v for k, v in known.items() if cls.key_for(k) in PARAMETER_SETTINGS}
        typed = {str(cls.key_for(k)): v for k, v in typed.items() if isinstance(v, str)}
        return known | {key: {**typed, **loose, **listed} if isinstance(listed, dict) else listed}


LIMITS = ("timeout", "queue_timeout", "threshold", "rounds", "max_gap")
"""These settings have no bearing on the numbers that a trial gives."""
PARAMETER_SETTINGS = ("target", "nodes", "accelerator", "slices", *LIMITS)
"""A parameter with one of these names sets that key."""


class CaseSpec(Cell):
    """Describes one case outside the matrix. Unknown keys are its parameters."""

    name: Text | None = None
    """By default, the name is made from the case's parameters."""


class SuiteSpec(Settings):
    """A suite is one benchmark: what to run, where, on which builds, and what to measure."""

    name: Annotated[str, AfterValidator(check_suite_name)] | None = None
    """By default, the suite is named after its file."""
    renamed_from: OneOrMany[Annotated[str, AfterValidator(check_suite_name)]] = []
    """These are the suite's former names, whose history and findings it takes over."""
    description: Text = ""
    owner: Annotated[Text, AfterValidator(_owner)] = ""
    """The owner is a team or an email address."""
    tags: OneOrMany[Label] = []
    needs: Needs = Needs()
    builds: Builds = Builds(nightly=BuildSpec())
    trigger: TriggerSpec = TriggerSpec()
    budget: Limit | None = None
    """This is the most that a build may cost, extra rounds and bisection included."""
    bisect: bool = False
    """If true, Pacecar searches for the culprit of each new regression or breakage."""
    isolate: bool = False
    """If true, Pacecar finds the packages, flags or revisions to blame, after any bisection."""
    matrix: dict[VariableName, Annotated[list[Text], Field(min_length=1)]] = {}
    """Each combination of these parameters is a case."""
    cases: list[CaseSpec] = []
    cases_from: CasesFrom | None = None
    overrides: dict[str, Cell] = {}
    """These settings and parameters apply to the cases whose names fit a glob. Later ones win."""
