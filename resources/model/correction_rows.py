"""Defines the stored rows of the corrections that people make to the record."""

from datetime import datetime
from typing import Literal

from resources.model.records import AsJson, Row

CorrectionKind = Literal["void", "unvoid", "unaccept", "rejudge"]


class Correction(Row):
    """Records that a person corrected the record of `build`. No earlier row is changed."""

    table = "corrections"

    kind: CorrectionKind
    """The kind is `void`, `unvoid`, `unaccept` or `rejudge`."""
    by: str
    """This person made the correction."""
    reason: str
    """This is empty if none was given."""
    noted_at: datetime
    finding: str = ""
    """For `unaccept`, this is the finding's id, and `build` is its first bad build."""
    acceptances: AsJson[list[str]] = []
    """For `unaccept`, these are the ids of the rows of `acceptances` that no longer hold."""
    revision: int = 1
    """This counts the suite's corrections from 1, so that their order depends on no clock."""
