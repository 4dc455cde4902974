import math

import pytest

from resources.launchers.pace import Pace


@pytest.mark.parametrize(
    ("pace", "left_s", "timeout_s"),
    [
        (Pace(100, 1), math.inf, 3600),
        (Pace(100, 1), 1000, 985),
        (Pace(100, 2), 1000, 875),
        (Pace(100, 1), 200, 3600),  # A trial that is merely slow must not be cut and blamed.
        (Pace(), 1000, 3600),
    ],
)
def test_a_timeout_passes_before_the_time_limit(pace, left_s, timeout_s):
    assert pace.timeout_within(left_s, 3600) == pytest.approx(timeout_s)


def test_a_round_needs_room_for_one_trial_that_hangs():
    pace = Pace(100, 2)
    assert pace.timeout_within(pace.needs_s(3600) + 1, 3600) == pytest.approx(321)
    assert pace.needs_s(150) == pytest.approx(275)
