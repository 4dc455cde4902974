"""Defines the plain records that all layers share. Each `Row` class is also a warehouse table."""

import hashlib
import json
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer
from pydantic_core import to_jsonable_python

Channel = Literal["stable", "nightly"]
RERUN_ROUND = 0
"""This round number marks the trial that runs newly failing tests again, after all others."""

OUTCOME = "outcome"
"""A verdict on whether a case ran at all has this as its metric."""


def now() -> datetime:
    return datetime.now(UTC)


def canonical_json(value: object) -> str:
    return json.dumps(to_jsonable_python(value), sort_keys=True, ensure_ascii=False)


def fingerprint(*parts: object) -> str:
    """Return a deterministic id for plain data."""
    return hashlib.sha256(canonical_json(parts).encode()).hexdigest()[:24]


def _from_json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


T = TypeVar("T")
# Stored as JSON text, which every back end can group by and compare.
AsJson = Annotated[T, BeforeValidator(_from_json), PlainSerializer(canonical_json)]


class Outcome(StrEnum):
    """An outcome says how a trial ended."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    NO_CAPACITY = "no_capacity"
    PREEMPTED = "preempted"
    LOST = "lost"
    CANCELLED = "cancelled"

    @property
    def blames_workload(self) -> bool:
        return self in (Outcome.FAILED, Outcome.TIMED_OUT)

    @property
    def is_evidence(self) -> bool:
        """Return whether it says something about the build rather than the infrastructure."""
        return self is Outcome.SUCCEEDED or self.blames_workload


class Verdict(StrEnum):
    """A verdict is a comparison's conclusion about a series. They are listed worst first."""

    BROKEN = "broken"
    FAILING = "failing"
    REGRESSED = "regressed"
    UNMEASURED = "unmeasured"
    INCONCLUSIVE = "inconclusive"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"

    @property
    def is_finding(self) -> bool:
        return self in (Verdict.BROKEN, Verdict.FAILING, Verdict.REGRESSED)

    @property
    def rank(self) -> int:
        return list(Verdict).index(self)


class Origin(StrEnum):
    """An origin says what started a run."""

    MANUAL = "manual"
    TEST = "test"
    BACKFILL = "backfill"
    SENSOR = "sensor"
    SCHEDULE = "schedule"
    IMPORT = "import"
    BISECT = "bisect"


class BuildKind(StrEnum):
    """Says what a build was pinned for. Only nights and imports make a suite's history."""

    NIGHT = "night"
    EXPERIMENT = "experiment"
    TEST = "test"
    BISECTION = "bisection"
    IMPORT = "import"
    VOID = "void"
    """No row stores this kind. A build has it for as long as a correction says so."""
    UNKNOWN = ""


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_inf_nan="constants", use_attribute_docstrings=True, defer_build=True
    )


class PipPins(Frozen):
    python: str
    asked: tuple[str, ...]
    """These are the requirements as they were written."""
    resolved: tuple[str, ...]
    """This lists every package of the environment, at an exact version."""
    index_flags: tuple[str, ...] = ()
    contents: dict[str, tuple[str, ...]] = {}
    """This holds, by name, the hashes of packages whose files could change under one version."""


class ImagePin(Frozen):
    repository: str
    """The repository's name includes its registry's host."""
    tag: str
    """The digest was found under this tag. It is empty if the image was given as a digest."""
    digest: str

    @property
    def reference(self) -> str:
        return f"{self.repository}@{self.digest}"


class GitPin(Frozen):
    name: str
    """This names the checkout's folder in `$PACECAR_GIT`."""
    repository: str
    ref: str
    commit: str


class Overlay(Frozen):
    """Holds the packages that a mixed build installs over its image, at the start of each trial."""

    packages: dict[str, str | None]
    """A package without a version is removed."""
    index_flags: tuple[str, ...] = ()


class Build(Frozen):
    """A build is the software under test, pinned to exact versions."""

    image: ImagePin | None = None
    pip: PipPins | None = None
    git: tuple[GitPin, ...] = ()
    env: dict[str, str] = {}
    overlay: Overlay | None = Field(None, exclude_if=lambda overlay: overlay is None)

    @property
    def id(self) -> str:
        # Without defaults, an id survives the arrival of new kinds of pin.
        names: dict[str, Any] = {"image": {"tag"}, "git": {"__all__": {"ref"}}}
        return fingerprint(self.model_dump(exclude_defaults=True, exclude=names))


def software_id(pins: dict[Channel, Build]) -> str:
    """Return an id that is the same for the same software, under whatever tags."""
    return fingerprint({channel: build.id for channel, build in pins.items()})


class Row(Frozen):
    table: ClassVar[str]

    id: str
    """The id is deterministic, so storing the same thing twice gives one row."""
    suite: str
    build: str
    """This is the key of the build that the row belongs to."""


class PinnedBuild(Row):
    """Records what a build key stands for. The first row stored for a key holds for good."""

    table = "builds"

    pins: AsJson[dict[Channel, Build]]
    """This holds each channel's pins."""
    built_at: datetime
    """This is the build's date, which orders a series."""
    pinned_at: datetime
    is_test: bool
    """If true, the build is kept out of history, as a `--test` run or a bisection's step is."""
    charged_to: str = ""
    """For a step of a bisection, this is the build whose budget pays for it."""
    kind: BuildKind = BuildKind.UNKNOWN
    """This is `night`, `experiment`, `test`, `bisection` or `import`; empty in older rows."""

    @property
    def order(self) -> tuple[datetime, datetime, str]:
        """Return a key that sorts a suite's builds, oldest first."""
        return self.built_at, self.pinned_at, self.build

    @property
    def software(self) -> str:
        return software_id(self.pins)


class KindRow(Row):
    """Records whether a build whose row has no `kind` is a night or an experiment."""

    table = "build_kinds"

    kind: BuildKind


TriggerEvent = Literal["launched", "seen", "missed"]


class Trigger(Row):
    """Records what a sensor or schedule did about a build."""

    table = "triggers"

    event: TriggerEvent
    """The build was `launched` by just one trigger, `seen` by a schedule's tick, or `missed`."""
    origin: Origin
    occasion: str
    """This is the time of a schedule's tick, where the event belongs to one."""
    reason: str
    noted_at: datetime


class Trial(Row):
    """A trial is one launch of one case on one build."""

    table = "trials"

    case_name: str
    case_version: str
    """This changes when the case's definition is edited."""
    attempt: str
    """This identifies one materialization of the case, with its automatic retries."""
    attempt_started_at: datetime
    min_rounds: int
    """The attempt needs this many whole rounds to be judged."""
    round: int
    """Rounds count from 1. Round 0 is the trial that runs newly failing tests again."""
    channel: Channel
    launch: int
    """Launches count from 1, and go up when an infrastructure fault makes the trial run again."""
    outcome: Outcome
    reason: str
    log_tail: str
    pins: AsJson[Build]
    params: AsJson[dict[str, str]]
    target: str
    nodes: int
    hardware: str
    hosts: str
    """This lists the machines that ran the trial, separated by commas."""
    lease: str
    """This names the acquired hardware, where the target holds on to it between trials."""
    started_at: datetime
    ended_at: datetime
    gap: float | None
    """It began this many seconds after the round's other trial ended. The first has null here."""
    wall_time: float | None
    """The workload ran for this many seconds. It is null if the workload never started."""
    origin: Origin
    owner: str
    run_id: str
    """This is the id of the Dagster run."""
    artifacts: str
    """This folder holds the trial's logs and outputs."""
    chip_hours: float | None = None
    """This is null where the chip-hours are not known, as for an imported trial."""
    cost: float | None = None
    """This is null unless the target has a price."""
    max_rounds: int | None = None
    """The trial's attempt would have run at most this many rounds."""
    lockstep: bool = False
    """This is true if the trial took turns with the round's other trial."""
    packages: AsJson[dict[str, str]] = {}
    """These are the versions of the image's Python packages, noted in an attempt's first round."""
    files_digest: str = ""
    """This is a digest of the workload's own files, if it has any."""
    remarks: AsJson[list[str]] = []
    """These say what the attempt noticed about the builds, such as uncommitted changes."""
    machines: AsJson[list[dict[str, str]]] = []
    """These are facts about each worker's machine, such as its host, CPU, GPU and driver."""

    @property
    def is_rerun(self) -> bool:
        return self.round == RERUN_ROUND


class Measurement(Row):
    """A measurement is one series' value in one trial."""

    table = "measurements"

    trial_id: str
    metric: str
    dimensions: AsJson[dict[str, str]]
    unit: str
    value: float
    """The value reduces the steps after warm-up to one number."""
    steps: list[float]
    """This lists every value that was read, in step order."""
    warmup: int
    """This many of the first steps were left out."""
    cooldown: int = 0
    """This many of the last steps were left out."""
    resolution: float = 0.0
    """This is one unit of the last printed digit, relative to the value; 0 if exact or unknown."""
    better: str = ""
    """If the suite has no `metrics`, this is `lower` or `higher` for those its reader chose."""
    is_sampled: bool = False
    """If true, `steps` holds a harness's samples, whose number the harness may choose."""
    step_numbers: list[float] = []
    """For a metric that must stay the `same`, these are the workload's numbers for `steps`."""


class Judgement(Row):
    """A judgement is the verdict on one series, or on a case's outcome."""

    table = "verdicts"

    comparison_id: str
    judged_at: datetime
    attempt: str
    case_name: str
    metric: str
    """The metric is `outcome` for a verdict on the case as a whole."""
    dimensions: AsJson[dict[str, str]]
    unit: str
    verdict: Verdict
    reason: str
    stable: float | None
    """This is stable's level over the rounds that count, so that it and `nightly` give `change`."""
    nightly: float | None
    change: float | None
    """This is (nightly - stable) / |stable|. For a curve, it is taken where they are furthest."""
    low: float | None
    high: float | None
    threshold: float | None
    rounds: int
    paired: bool
    """This is false if a round's trials were too far apart to be taken as a pair."""
    case_version: str = ""
    better: str = ""
    """This says whether `lower` or `higher` values are better, or they must stay the `same`."""
    stable_values: list[float] = []
    """This lists stable's value in each whole round."""
    nightly_values: list[float] = []
    stragglers: AsJson[list[int]] = []
    """These rounds were left out, because one trial was far slower than others of its channel."""
    baseline: float | None = None
    """A suite's only channel is compared with this value, which is its level in recent builds."""
    accepted: float | None = None
    """This is the change that was accepted. The verdict is on the distance from there."""
    more_rounds: int | None = None
    """This many more rounds would probably settle an `inconclusive` verdict."""
    stable_change: float | None = None
    """This is how far stable has moved from its recent level, if it clearly has."""
    stable_cause: str = ""
    """If stable moved, this is `stable changed` if its pins did, or else `the hardware changed`."""
    remarks: AsJson[list[str]] = []
    """These cast doubt on all of the case's verdicts, as when the two builds are the same."""
    steps: int | None = None
    """A trial logged this many steps. It serves to recognise a later one that ends early."""
    work: float | None = None
    """For a rate of FLOPs, the values are stated for this count of FLOPs in each step."""
    slow_rounds: AsJson[list[int]] = []
    """In these rounds nightly was far slower than stable, though in others it was not."""
    suspicion: float = 0.0
    """This is above zero if only some trials may be slow. The next build then gets more rounds."""
    confidence: float = 0.8
    """This is the interval's confidence level. The default is that of rows that state none."""
    first_step: int | None = None
    """A curve that must stay the `same` first differs from stable's at this step."""
    gaps: list[float] = []
    """For a curve, this lists each round's own `change`."""


class XlmlRow(Row):
    """Holds a row of one of XLML's three history tables, which are views of this table."""

    table = "xlml_rows"

    scope: str
    """Of the rows that share a scope, those written last are current."""
    written_at: datetime
    job_uuid: str
    ran_at: datetime
    kind: str
    """The kind is `job`, `metric` or `metadata`."""
    name: str
    """This is the job's name, or the key of the metric or metadata."""
    text: str
    """This is the job's owner, or the metadata's value."""
    number: float
    """This is the job's status, or the metric's value."""


class Acceptance(Row):
    """Records that a person accepted a series' new level. `build` is where it was measured."""

    table = "acceptances"

    finding: str
    case_name: str
    case_version: str
    metric: str
    dimensions: AsJson[dict[str, str]]
    stable: float | None
    """This and `nightly` are the levels that were accepted."""
    nightly: float | None
    accepted_by: str
    reason: str
    accepted_at: datetime
    curve_build: str = ""
    """For a series that must stay the `same`, this is the build whose curve was accepted."""
