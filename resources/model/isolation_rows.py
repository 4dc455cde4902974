"""Defines the stored rows of isolations."""

from datetime import datetime
from typing import Literal

from resources.model.bisection_rows import BisectionRow, BisectionState, Step
from resources.model.records import AsJson, Build, Frozen, Row


class Ingredient(Frozen):
    """Names one thing in which two builds differ. A side is None where that build lacks it."""

    kind: Literal["package", "env", "flag", "revision"]
    name: str
    stable: str | None
    nightly: str | None
    """This is the value in the bad build, and `stable` that in the good one."""
    variable: str = ""
    """For a flag, this variable holds it."""
    change: float | None = None
    """For one release or commit that was compared with the one before, this is the change."""
    note: str = ""


class Unit(Frozen):
    """Holds ingredients that can only move together. The first gives the unit its name."""

    ingredients: tuple[Ingredient, ...]
    forces: tuple[int, ...] = ()
    """These earlier units must move whenever this one does."""


class Variable(Frozen):
    """Holds the whole values of a variable that differs, whether a build or its image sets it."""

    stable: str | None
    nightly: str | None
    is_in_image: bool = False


class MixedBuild(Frozen):
    """Names the good build with some units applied. The steps' builds have its pins."""

    applied: tuple[int, ...]
    on_bad: bool = False
    """If true, all that can't be mixed, such as the image, is as in the bad build."""
    fault: str = ""
    """This says why it can't be pinned, and is otherwise empty."""


class Narrowing(Frozen):
    """Links a unit to a bisection of its releases or commits."""

    unit: int
    """This is -1 once the bisection has been cut short."""
    bisection: str


class IsolationRow(Row):
    """Records an isolation at one moment. `build` is the bad build, whose budget pays for it."""

    table = "isolations"

    isolation: str
    revision: int = 0
    """This counts an isolation's rows from 0. The highest is current."""
    noted_at: datetime
    finding: str = ""
    is_manual: bool = False
    """If true, a command runs its steps, and the daemon does not."""
    state: BisectionState = "running"
    """It is `running`, has `found` the causes, has `narrowed` them down, or has `failed`."""
    reason: str = ""
    doing: str = ""
    """This describes the last step."""
    is_cut_short: bool = False
    """If true, it was stopped from outside, as by its budget, and can go on."""
    case_name: str
    metric: str
    dimensions: AsJson[dict[str, str]] = {}
    is_breakage: bool = False
    expected: float | None = None
    """This is the regression's size as a log ratio. It is null if it has none."""
    first_seen: list[float] = []
    """These are the log ratios of the rounds that found the regression."""
    failure: str = ""
    """For a workload that crashes, this is how. A mix that fails otherwise is stepped over."""
    good: str
    bad: str
    """This names the bad build as a person would, and `good` the good one."""
    good_pins: AsJson[Build]
    bad_pins: AsJson[Build]
    causes: AsJson[list[Ingredient]] = []
    """These carry the regression. Each is narrowed to a release or commit, where one was found."""
    suspects: AsJson[list[Ingredient]] = []
    """These are neither blamed nor ruled out."""
    outside: AsJson[list[str]] = []
    """These differences can't be mixed, such as the image's system libraries."""
    share: float | None = None
    """The causes explain this share of the regression."""
    with_causes: float | None = None
    without_causes: float | None = None
    """The bad build minus the causes is this much worse than the good one; see `with_causes`."""
    reproduce: str = ""
    """This build key compares the good build with it plus the causes."""
    trials: int = 0
    most_trials: int = 0
    """No step begins once this many trials have run."""
    units: AsJson[list[Unit]] = []
    variables: AsJson[dict[str, Variable]] = {}
    mixes: AsJson[list[MixedBuild]] = []
    steps: AsJson[list[Step]] = []
    """A step's `old` and `new` index `mixes`, or are -1 if it is a step of a narrowing."""
    slow_mix: AsJson[list[int]] = []
    """The good build with these units was confirmed to be slow."""
    to_narrow: AsJson[list[int]] = []
    narrowings: AsJson[list[Narrowing]] = []


SearchRow = BisectionRow | IsolationRow
"""Both kinds of search take the same steps, and are run and resumed in the same way."""
