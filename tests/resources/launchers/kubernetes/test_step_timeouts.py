"""One pod runs several scripts, and each has the whole timeout."""

from itertools import count
from unittest import mock

import pytest

from resources.launchers.base import Ended, Launcher, Running, Waiting
from resources.launchers.lifecycle import Lifecycle
from resources.launchers.logs import Watcher
from resources.model.records import Outcome
from resources.storage.artifacts import TrialFolder

QUEUED, SETUP, RUN = Waiting("in a queue"), Running(step="setup"), Running()


@pytest.mark.parametrize(
    ("statuses", "outcome", "reason"),
    [
        ([QUEUED] * 9 + [SETUP] * 5 + [RUN] * 5, "succeeded", ""),
        ([SETUP] * 9, "timed_out", "setup: still running after its timeout of 60 s"),
        ([SETUP] + [RUN] * 9, "timed_out", "still running after its timeout of 60 s"),
    ],
)
def test_with_a_look_every_ten_seconds(offline_request, tmp_path, statuses, outcome, reason):
    launcher = mock.Mock(Launcher, keeps_machines=False, default_queue_timeout_s=3600)
    launcher.status_lag_s = 0
    launcher.review.side_effect = lambda _, ended: ended
    launcher.poll.side_effect = [*statuses, Ended(Outcome.SUCCEEDED)]
    cycle = Lifecycle(launcher, Watcher(), count(step=10).__next__)
    ended = cycle.launch(offline_request, TrialFolder(tmp_path))
    assert ended.outcome == outcome
    assert ended.reason == reason
