"""Fits a round into hardware that has a time limit.

A trial that the limit cuts is `lost` and runs again, which would hide a build that hangs. So
a trial is given a timeout that passes first, and a round starts only where there is room for that.
"""

from dataclasses import dataclass

_MARGIN = 1.1
_HUNG_TIMES, _HUNG_AFTER_S = 3, 20
_ENDING_S = 15


@dataclass(frozen=True)
class Pace:
    longest_s: float = 0.0
    """The case's longest trial so far took this long. Before the first, it is 0."""
    trials: int = 1
    """The round has this many trials still to run."""

    @property
    def _hung_s(self) -> float:
        return _HUNG_TIMES * self.longest_s + _HUNG_AFTER_S

    @property
    def _rest_s(self) -> float:
        return (self.trials - 1) * _MARGIN * self.longest_s + _ENDING_S

    def needs_s(self, timeout_s: float) -> float:
        """Return the time in which the round ends, even if one of its trials hangs."""
        return min(timeout_s, self._hung_s) + self._rest_s if self.longest_s else 0.0

    def timeout_within(self, left_s: float, timeout_s: float) -> float:
        """Return the next trial's timeout. It is never so short as to cut a sound trial."""
        room_s = left_s - self._rest_s
        return room_s if self.longest_s and self._hung_s <= room_s < timeout_s else timeout_s
