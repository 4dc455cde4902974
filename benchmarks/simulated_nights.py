"""A case's nights on a simulated machine, through the code that judges real builds."""

from collections import deque
from datetime import UTC, datetime

import numpy as np
from noise_models import as_printed

from benchmark_assets.verdicts.past import NIGHTS, Night, SeriesPast
from benchmark_assets.verdicts.rule import Design
from benchmark_assets.verdicts.sequential import is_settled, weigh
from benchmark_assets.verdicts.series import evidence_of
from benchmark_assets.verdicts.series_values import Series

CASES, SERIES, THRESHOLD, MAX_ROUNDS = 5, 4, 0.03, 10
SOME_DAY = datetime(2026, 1, 1, tzinfo=UTC)
_UNDECIDED = ("built_at", "judged_at", "stable_id", "good_level")
_REMEMBERED = [name for name in Night._fields if name not in _UNDECIDED]


class SimulatedCase:
    """Its history is what the same code made of the 30 nights before."""

    def __init__(self, model, rng, number, has_history, series=SERIES):
        self.model, self.rng, self.number = model, rng, number
        self.nights = [deque(maxlen=NIGHTS if has_history else 0) for _ in range(series)]
        self.pasts = [SeriesPast() for _ in range(series)]
        for _ in range(NIGHTS * has_history):
            self.remember(self.night())

    def night(self, slowdown=lambda: 1.0):
        """`slowdown` gives the factor on the first series of each of nightly's trials."""
        trials = self.model(self.rng, len(self.pasts), self.number)
        design, stable, nightly = Design(CASES, 1, MAX_ROUNDS), [], []
        factors = np.ones(len(self.pasts))
        for number in range(MAX_ROUNDS):
            old, new = [next(trials), next(trials)][:: -1 if number % 2 else 1]
            factors[0] = slowdown()
            (old, step), (new, _) = (as_printed(self.model, v) for v in (old, new * factors))
            stable.append(old.tolist())
            nightly.append(new.tolist())
            sides = zip(np.transpose(stable).tolist(), np.transpose(nightly).tolist(), strict=True)
            series = [
                series_of(old, new, past, step)
                for (old, new), past in zip(sides, self.pasts, strict=True)
            ]
            decisions = weigh([evidence_of(one, paired=True) for one in series], design)
            if is_settled(decisions):
                break
        return [one.describe(decision) for one, decision in zip(series, decisions, strict=True)]

    def remember(self, decisions):
        for nights, decision in zip(self.nights, decisions, strict=True):
            fields = {name: getattr(decision, name) for name in _REMEMBERED}
            nights.append(Night(SOME_DAY, SOME_DAY, "", **fields))
        self.pasts = [SeriesPast(tuple(nights)) for nights in self.nights]
        return decisions


def series_of(stable, nightly, past, step=0.0):
    values = {"stable": stable, "nightly": nightly}
    return Series("step_time", {}, "ms", "lower", THRESHOLD, past, values, resolution=[step])
