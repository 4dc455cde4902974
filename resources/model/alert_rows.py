"""Defines the stored rows of alerts."""

from datetime import datetime
from enum import StrEnum

from resources.model.records import Row


class AlertEvent(StrEnum):
    OPENED = "opened"
    CULPRIT = "culprit"
    ISOLATED = "isolated"
    FIXED = "fixed"
    ACCEPTED = "accepted"
    REMOVED = "removed"

    @property
    def closes(self) -> bool:
        return self in (AlertEvent.FIXED, AlertEvent.ACCEPTED, AlertEvent.REMOVED)


class AlertRow(Row):
    """Records a delivered message. `build` is the newest build that had news of its topic."""

    table = "alerts"

    route: str
    route_kind: str
    topic: str
    """The topic is a finding's id, `no_nightly` or `unmeasured`."""
    episode: int
    """This counts the times that the topic was opened on this route."""
    event: AlertEvent
    """The event is `opened`, `culprit`, `isolated`, `fixed`, `accepted` or `removed`."""
    title: str
    culprit: str
    """This is empty unless the message named a culprit."""
    handle: str
    """This identifies the GitHub issue or the Slack thread, where the route has them."""
    sent_at: datetime
