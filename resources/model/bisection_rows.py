"""Defines the stored rows of bisections."""

from datetime import datetime
from typing import Literal

from resources.model.records import AsJson, Build, Frozen, Row

BisectionState = Literal["running", "found", "narrowed", "failed"]


class Suspect(Frozen):
    """A suspect is one of the builds that a bisection chooses among."""

    ref: str
    """This names it as a person would: by a tag, a commit, a version or `NAME=value`."""
    pins: Build | None = None
    """The pins are null until they are needed."""
    fault: str = ""
    """This says why the build can't be pinned, and is otherwise empty."""
    is_merge: bool = False
    is_fork: bool = False
    """This marks the commit that the good build branched off, so it is older than that build."""


class Merge(Frozen):
    """Records a merge that was found to be the culprit, and whose branch was searched next."""

    before: Suspect
    merge: Suspect
    change: float | None
    what_changed: str
    steps: int
    """This many steps had been taken by then. They index the suspects of that time."""


class Step(Frozen):
    """A step is one run of a bisection, which compares one suspect with an earlier one."""

    old: int
    new: int
    """`old` and `new` are the indexes of the two suspects."""
    case_name: str
    min_rounds: int
    max_rounds: int
    seeks_verdict: bool
    """If this is false, the step is a quick look that only steers the search."""
    key: str
    """This is the build key of the step's trials."""


class BisectionRow(Row):
    """Records a bisection at one moment. `build` is the bad build, whose budget pays for it."""

    table = "bisections"

    bisection: str
    revision: int
    """This counts a bisection's rows from 0. The highest is current."""
    noted_at: datetime
    finding: str
    """This is the finding's id. A manual bisection has none until its culprit explains one."""
    state: BisectionState
    """It is `running`, has `found` the culprit, has `narrowed` it to a range, or has `failed`."""
    reason: str = ""
    case_name: str = ""
    metric: str = ""
    dimensions: AsJson[dict[str, str]] = {}
    """With the case and metric, these name the series followed. All are empty until it is known."""
    is_breakage: bool = False
    expected_change: float | None = None
    """This is the size of the regression that is looked for."""
    first_bad: str = ""
    """This names the culprit, and is empty unless the state is `found`."""
    last_good: str = ""
    """This is the newest build that is known to be good."""
    first_bad_pins: AsJson[Build | None] = None
    last_good_pins: AsJson[Build | None] = None
    remaining: AsJson[list[str]] = []
    """Any of these builds may be the first bad one. The oldest comes first."""
    change: float | None = None
    """This is first_bad / last_good - 1, from a direct comparison of the two."""
    what_changed: str = ""
    """This lists the differences between the last good build and the first bad one."""
    trials: int = 0
    cases: AsJson[list[str]] = []
    """The regression is looked for in these cases."""
    suspects: AsJson[list[Suspect]] = []
    """The search chooses among these builds. The oldest comes first."""
    steps: AsJson[list[Step]] = []
    merges: AsJson[list[Merge]] = []
    """These merges brought the suspects in. The outermost comes first."""
    isolation: str = ""
    """If this is set, it searches the releases or commits of a cause that this isolation found."""

    @property
    def current_steps(self) -> list[Step]:
        """Return the steps that were taken among the present suspects."""
        return self.steps[self.merges[-1].steps if self.merges else 0 :]
