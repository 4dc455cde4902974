"""Finds which of the metrics that are stored but not judged have moved past their own noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from benchmark_assets.verdicts.estimate import Round, against_stable
from benchmark_assets.verdicts.noise import between_neighbours
from benchmark_assets.verdicts.scale import Scale
from benchmark_assets.verdicts.wording import percent, quantity, series_name

FALSE_LISTINGS = 0.05
"""At most this share of the lists of a case's moved metrics holds one that has not moved."""
SMALLEST_CHANGE = 0.01
_LEAST_NIGHTS = 4

Values = Mapping[str, float]
"""This maps each channel that reported a metric in one round to its value."""


@dataclass(frozen=True)
class StoredMetric:
    metric: str
    dimensions: dict[str, str]
    unit: str
    rounds: Sequence[Values]
    earlier: Sequence[Sequence[Values]] = ()
    """These are the rounds of each earlier night, oldest first."""
    resolution: float = 0.0


@dataclass(frozen=True)
class Move:
    metric: str
    dimensions: dict[str, str]
    unit: str
    stable: float | None
    """In a suite with one channel, this is the level of earlier nights."""
    nightly: float | None
    change: float | None
    """This is None if one side has no finite value, or the old level is zero."""

    def __str__(self) -> str:
        name = series_name(self.metric, self.dimensions)
        old, new = (
            quantity(level, self.unit) or "nothing" for level in (self.stable, self.nightly)
        )
        return " ".join(filter(None, [name, percent(self.change), f"(from {old} to {new})"]))


@dataclass(frozen=True)
class Moves:
    moved: list[Move]
    """The largest come first."""
    steady: int = 0
    untold: int = 0
    """This many metrics have too few values to show their noise, so they may have moved."""


def find_moves(metrics: Sequence[StoredMetric], channels: Sequence[str]) -> Moves:
    tail = FALSE_LISTINGS / 2 / max(1, len(metrics))
    judge = _against_stable if len(channels) == 2 else _against_earlier_nights
    found = [judge(metric, tail) for metric in metrics]
    moved = [move for move in found if isinstance(move, Move)]
    moved.sort(key=lambda move: -math.inf if move.change is None else -abs(move.change))
    return Moves(moved, found.count(False), found.count(None))


def _against_stable(one: StoredMetric, tail: float) -> Move | bool | None:
    """Return the move, False if there is none, or None if the noise is not known."""
    pairs = _pairs(one.rounds)
    if not pairs:
        old, new = (_level(one.rounds, channel) for channel in ("stable", "nightly"))
        is_lopsided = _is_finite(old) != _is_finite(new)
        return Move(one.metric, one.dimensions, one.unit, old, new, None) if is_lopsided else None
    past = [pair for night in one.earlier for pair in _pairs(night)]
    values = [value for _, *both in (*pairs, *past) for value in both]
    scale = Scale.of("lower", median(old for _, old, _ in pairs), values)
    history = between_neighbours([scale.cost(new) - scale.cost(old) for _, old, new in past])
    rounds = [Round(number, scale.cost(old), scale.cost(new)) for number, old, new in pairs]
    # No round is left out as a straggler: among so few, that would understate the noise.
    estimate = against_stable(rounds, history, True, math.inf)
    if not estimate.noises:
        return False if pairs[0][1] == pairs[0][2] else None
    if abs(estimate.worse_by) <= max(
        _least_change(one), estimate.margin(tail / len(estimate.noises))
    ):
        return False
    return _move(one, scale, estimate.old, estimate.worse_by)


def _against_earlier_nights(one: StoredMetric, tail: float) -> Move | bool | None:
    tonight = _finite_values(one.rounds)
    nights = [values for night in one.earlier if (values := _finite_values(night))]
    if not tonight or len(nights) < _LEAST_NIGHTS:
        return None
    scale = Scale.of("lower", median(nights[-1]), [*tonight, *(v for n in nights for v in n)])
    levels = [fmean(map(scale.cost, night)) for night in nights]
    if (noise := between_neighbours(levels)) is None:
        return None
    usual = median(levels)
    change = fmean(map(scale.cost, tonight)) - usual
    margin = noise.margin(tail, 1 + math.pi / 2 / len(levels))  # The usual level is a median.
    return abs(change) > max(_least_change(one), margin) and _move(one, scale, usual, change)


def _move(one: StoredMetric, scale: Scale, old_cost: float, by: float) -> Move:
    old, new = scale.value(old_cost), scale.value(old_cost + by)
    return Move(
        one.metric, one.dimensions, one.unit, old, new, (new - old) / abs(old) if old else None
    )


def _least_change(one: StoredMetric) -> float:
    """A value that is printed with few digits can step by its last one without having moved."""
    return max(SMALLEST_CHANGE, 1.5 * one.resolution)


def _pairs(rounds: Sequence[Values]) -> list[tuple[int, float, float]]:
    return [
        (number, values["stable"], values["nightly"])
        for number, values in enumerate(rounds)
        if _is_finite(values.get("stable")) and _is_finite(values.get("nightly"))
    ]


def _level(rounds: Sequence[Values], channel: str) -> float | None:
    values = [found[channel] for found in rounds if channel in found]
    finite = list(filter(math.isfinite, values))
    return median(finite) if finite else next(iter(values), None)


def _finite_values(rounds: Sequence[Values]) -> list[float]:
    return [value for values in rounds for value in values.values() if math.isfinite(value)]


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)
