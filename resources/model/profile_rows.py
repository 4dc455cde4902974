"""Defines the stored rows of profiled trials, and of what their traces showed."""

from datetime import datetime
from typing import Any

from resources.model.records import AsJson, Row, Trial


def is_profiled(round_number: int) -> bool:
    return round_number < 0


class ProfiledTrial(Trial):
    """A profiled trial has its own table, so no verdict can count it. Rounds go down from -1."""

    table = "profiled_trials"


class ProfileRow(Row):
    """Records how the traces of an attempt's profiled trials differ. It outlasts the traces."""

    table = "profiles"

    case_name: str
    attempt: str
    noted_at: datetime
    metrics: AsJson[list[str]] = []
    """The regression of these metrics earned the profile."""
    cause: str = ""
    """This is the top cause in words. It is empty if there is a `fault`."""
    result: AsJson[dict[str, Any] | None] = None
    """This is the comparison, as `pacecar profile --json` prints it."""
    fault: str = ""
    """This says why there is no comparison."""
