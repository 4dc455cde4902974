"""How often a curve that must stay the same raises a false alarm, and how often a fault is caught.

Each night runs rounds until the judge is content, with a threshold of 1% and at most ten rounds.
"""

import argparse
import re
import statistics
import subprocess
from collections import Counter, defaultdict
from functools import partial
from pathlib import PurePath

import numpy as np

from benchmark_assets.verdicts.curve_values import Curve
from benchmark_assets.verdicts.past import SeriesPast
from benchmark_assets.verdicts.rule import Design
from benchmark_assets.verdicts.series import judge_series
from benchmark_assets.verdicts.series_values import Series

THRESHOLD, MAX_ROUNDS = 0.01, 10
GOOD_RUNS, FAULTY_RUNS = 30, 10
STEPS = np.arange(2000)
LOSS = 2 + 6 * np.exp(-STEPS / 300)
CHANGES = {
    "A cut of 90%": np.full(len(STEPS), 0.1),
    "A bump of 10% for 50 steps": 1 + 0.1 * ((STEPS >= 700) & (STEPS < 750)),
    "A drift to 5% in the last quarter": 1 + 0.05 * np.clip((STEPS - 1500) / 500, 0, 1),
}
NOISES = {
    "None": lambda rng: 0,
    "0.2% at each step": lambda rng: rng.normal(0, 0.002, len(STEPS)),
    "3% at each step": lambda rng: rng.normal(0, 0.03, len(STEPS)),
    "Heavy tails": lambda rng: 0.005 * rng.standard_t(2, len(STEPS)).clip(-100, 1000),
    "A random walk to 1%": lambda rng: rng.normal(0, 0.01 / len(STEPS) ** 0.5, len(STEPS)).cumsum(),
    "2% for a whole trial": lambda rng: rng.normal(0, 0.02),
    "A spike in 30% of trials": lambda rng: (
        (rng.random() < 0.3) * (abs(STEPS - rng.integers(400, 440)) < 20) * 0.5
    ),
    "One of two curves, 3% apart": lambda rng: 0.03 * rng.integers(2),
}


def night(stable, nightly):
    """Takes two iterators of curves, and returns the last decision."""
    curves = {"stable": [], "nightly": []}
    values = {"stable": [], "nightly": []}
    design = Design(max_rounds=MAX_ROUNDS)
    for _, *pair in zip(range(MAX_ROUNDS), stable, nightly, strict=False):
        for channel, curve in zip(curves, pair, strict=True):
            curves[channel].append(curve)
            values[channel].append(float(np.median(curve.values)))
        series = Series("loss", {}, "", "same", THRESHOLD, SeriesPast(), values, curves=curves)
        (decision,) = judge_series([series], True, "", design)
        if not decision.wants_rounds:
            break
    return decision


def share(decisions, verdict):
    return f"{statistics.fmean(one.verdict == verdict for one in decisions):.1%}"


def quiet_cells(decisions):
    alarms = sum(one.verdict == "regressed" for one in decisions)
    rounds = statistics.fmean(one.rounds for one in decisions)
    return [f"{alarms} of {len(decisions):,}", share(decisions, "unchanged"), f"{rounds:.1f}"]


def faulty_cell(decisions):
    return f"{share(decisions, 'regressed')} / {share(decisions, 'unchanged')}"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_headings(first, faults=()):
    print_row(first, "False alarms", "`unchanged`", "Rounds", *faults)
    print("|---" * (4 + len(faults)) + "|")


def shuffled(runs, rng):
    return [runs[place] for place in rng.permutation(len(runs))]


def same_build(runs, rng):
    """Deals the runs out to the two channels, so that no run is used twice in a night."""
    dealt = shuffled(runs, rng)
    return night(dealt[::2], dealt[1::2])


def simulated(options, rng):
    def trials(noise, factors=1):
        while True:
            yield Curve(LOSS * factors * (1 + noise(rng)))

    print_headings("Noise", CHANGES)
    for name, noise in NOISES.items():
        quiet = [night(trials(noise), trials(noise)) for _ in range(options.nights)]
        changed = (
            [night(trials(noise), trials(noise, factors)) for _ in range(options.nights // 10)]
            for factors in CHANGES.values()
        )
        print_row(name, *quiet_cells(quiet), *map(faulty_cell, changed))


def trained(options, rng):
    from curve_training import FAULTS, KINDS, train

    print_headings("Trials", [fault.capitalize() for fault in FAULTS])
    for kind, name in KINDS.items():
        run = partial(train, kind, seed=options.seed)
        good = [Curve(run("", trial=trial)) for trial in range(GOOD_RUNS)]
        cells = quiet_cells([same_build(good, rng) for _ in range(options.nights)])
        for fault in FAULTS:
            bad = [Curve(run(fault, trial=GOOD_RUNS + trial)) for trial in range(FAULTY_RUNS)]
            pairs = ((shuffled(good, rng), shuffled(bad, rng)) for _ in range(options.nights // 10))
            cells.append(faulty_cell([night(*pair) for pair in pairs]))
        print_row(name, *cells)


def speedruns(repository):
    """Returns, by metric, the sets of 20 or more runs of one record with the same script."""

    def git(*arguments):
        done = subprocess.run(["git", "-C", repository, *arguments], capture_output=True)
        return done.stdout.decode(errors="replace")

    names = git("ls-tree", "-r", "--name-only", "HEAD", "records").splitlines()
    logs = [PurePath(name) for name in names if name.endswith(".txt")]
    sizes = Counter(log.parent for log in logs)
    sets = defaultdict(list)
    for log in (log for log in logs if sizes[log.parent] >= 2 * MAX_ROUNDS):
        text = git("show", f"HEAD:{log}")
        code = text.partition("Running ")[0]
        for metric in ("train_loss", "val_loss"):
            points = dict(re.findall(rf"^step:(\d+)/\d+ {metric}:([\d.]+)", text, re.MULTILINE))
            if points:
                curve = Curve([*map(float, points.values())], [*map(float, points)])
                sets[metric, log.parent, code, tuple(points)].append(curve)
    return {key[:2]: runs for key, runs in sets.items() if len(runs) >= 2 * MAX_ROUNDS}


def public(options, rng):
    print_headings("Runs")
    for (metric, folder), runs in speedruns(options.nanogpt).items():
        name = f"{folder.name}: {len(runs)} runs, `{metric}` at {len(runs[0].values):,} steps"
        print_row(name, *quiet_cells([same_build(runs, rng) for _ in range(options.nights)]))


def main():
    tables = {"simulated": simulated, "trained": trained, "public": public}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables, default="simulated")
    parser.add_argument("--nights", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nanogpt", help="a clone of KellerJordan/modded-nanogpt, for `public`")
    options = parser.parse_args()
    if options.table == "public" and not options.nanogpt:
        parser.error("--table public needs --nanogpt")
    tables[options.table](options, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
