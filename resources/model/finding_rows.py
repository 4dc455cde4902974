"""Defines the stored rows of findings."""

from datetime import datetime
from enum import StrEnum

from resources.model.records import AsJson, Frozen, Origin, Row, Verdict


class FindingState(StrEnum):
    NEW = "new"
    ONGOING = "ongoing"
    FIXED = "fixed"
    ACCEPTED = "accepted"
    REMOVED = "removed"

    @property
    def is_open(self) -> bool:
        return self in (FindingState.NEW, FindingState.ONGOING)


class Step(Frozen):
    """Records how far a series moved. A level is nightly / stable, or a lone channel's value."""

    good: float
    bad: float
    worst: float
    """This is the far end of the interval around `bad`."""
    build: str
    """The step was measured in this build."""


class FindingSeries(Frozen):
    """Holds one of a finding's series, with the figures of the last build in which it was bad."""

    case_name: str
    metric: str
    dimensions: dict[str, str] = {}
    change: float | None = None
    stable: float | None = None
    nightly: float | None = None
    threshold: float | None = None
    case_version: str = ""
    step: Step | None = None
    """This is None for a breakage, and for a regression that has no ratio."""
    worsens: str = ""
    """This is the finding that the series was already part of when it got worse."""
    calm_in: tuple[str, ...] = ()
    """In these builds since it was last bad, it was within the threshold but not clearly back."""
    ending: FindingState | None = None
    """This is None while the series is open, and then `fixed`, `accepted` or `removed`."""
    ended_in: str = ""
    note: str = ""
    """This says why the series was closed, unless a build simply fixed it."""


class FindingRow(Row):
    """Records a finding at one moment. `build` is the newest build with news of it."""

    table = "findings"

    finding: str
    """This is the finding's short id, which never changes."""
    kind: Verdict
    """The kind is `regressed`, `broken` or `failing`."""
    state: FindingState
    """The state is `new`, `ongoing`, `fixed`, `accepted` or `removed`."""
    first_bad: str
    """This is the oldest build in which the finding was seen."""
    last_good: str
    """This is the newest build before `first_bad` with its series fine, or empty if unknown."""
    series: AsJson[list[FindingSeries]]
    """These are the affected series, worst first."""
    origin: Origin
    """This says what started the trials that opened the finding."""
    latest_origin: Origin = Origin.MANUAL
    """This says what started the trials of `build`."""
    note: str = ""
    """This says who accepted it and why, or why it closed if no build simply fixed it."""
    revision: int = 1
    """This counts the finding's rows from 1."""
    noted_at: datetime
    suite_file: str = ""
    """This file defined the suite when `build` was compared."""
    restatements: int = 0
    """This counts the corrections that changed it. A row with more overrules all with fewer."""

    @property
    def current_series(self) -> list[FindingSeries]:
        """Return the series that are still open or, once none is, all of them."""
        return [series for series in self.series if not series.ending] or self.series

    @property
    def severity(self) -> tuple[int, float]:
        """Return a key that sorts the worst findings first."""
        return self.kind.rank, -abs(self.current_series[0].change or 0)
