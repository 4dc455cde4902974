"""How often `isolate` names exactly the cause of a 10% regression among 40 differences.

It drives the product's own search and judge. There is no history, and the trials include both
confirmations. Exits 1 if a target is missed with plain noise.
"""

import argparse
import math
import statistics
from dataclasses import replace
from functools import partial

import numpy as np
from noise_models import MODELS

from benchmark_assets.isolation.readings import Reading
from benchmark_assets.isolation.search import GOOD, OUTSIDE, Answer, Mix, Search
from benchmark_assets.verdicts.sequential import Evidence, is_settled, weigh

DIFFERENCES, STEP, THRESHOLD, MAX_ROUNDS = 40, 0.10, 0.03, 10
CONCLUSIONS = {"regressed": "worse", "inconclusive": "unsure"}
# For each kind of cause: how many differences, the share of the step in a mix, and the targets.
CAUSES = {
    "One difference": (1, lambda hit, mix: hit[0], 0.97, 30),
    "Two, only slow together": (2, lambda hit, mix: all(hit), 0.90, 60),
    "Two that add up": (2, lambda hit, mix: sum(hit) / 2, 0.90, 80),
    "None of the listed differences": (0, lambda hit, mix: mix.on_bad, 0.97, 16),
}


def compare(machine, old_level, new_level, rounds):
    """Return the rounds' log ratios, and what the verdict says if `rounds` is None."""
    old, new, conclusion = [], [], None
    for number in range(rounds or MAX_ROUNDS):
        turns = [(old, old_level), (new, new_level)]
        for values, level in turns[::-1] if number % 2 else turns:
            values.append(float(next(machine)[0]) * level)
        if rounds is None:
            series = Evidence(old, new, "lower", THRESHOLD)
            decisions = weigh([replace(series, is_followed=True)])
            conclusion = CONCLUSIONS.get(decisions[0].verdict, "same")
            if is_settled(decisions):
                break
    return [math.log(b / a) for a, b in zip(old, new, strict=True)], conclusion


def isolate(new_machine, level_of, is_installable, is_complete):
    """Return the answer, and the trials that it took. Each step gets a machine of its own."""
    bad = Mix(frozenset(range(DIFFERENCES)), on_bad=not is_complete)
    first_seen, _ = compare(new_machine(), 1, level_of(bad), None)
    search = Search(
        DIFFERENCES,
        math.log1p(THRESHOLD),
        statistics.fmean(first_seen),
        is_complete=is_complete,
        first_seen=first_seen,
    )
    while not isinstance(move := search.next_move(), Answer):
        if unfit := {mix for mix in move[:2] if mix not in (GOOD, bad) and not is_installable(mix)}:
            search = replace(search, unfit={*search.unfit, *unfit})
            continue
        measured = compare(new_machine(), level_of(move.old), level_of(move.new), move.rounds)
        search = replace(search, readings=[*search.readings, Reading(*move[:2], *measured)])
    return move, 2 * sum(len(reading.shifts) for reading in search.readings)


def simulate(model, cause, runs, seed, failing=0.0):
    """Return the shares that are exact and that name an innocent, and the mean trials."""
    count, share_of = CAUSES[cause][:2]
    rng = np.random.default_rng(seed)
    exact, innocent, trials = 0, 0, []
    for run in range(runs):
        guilty, installs = set(rng.choice(DIFFERENCES, count, replace=False).tolist()), {}

        def level_of(mix, guilty=guilty):
            return (1 + STEP) ** share_of([unit in mix.applied for unit in guilty], mix)

        def is_installable(mix, installs=installs):
            return installs.setdefault(mix, rng.random() >= failing)

        answer, used = isolate(partial(model, rng, 1, run), level_of, is_installable, count > 0)
        exact += answer.causes == guilty and (answer.state == "found" or answer.reason == OUTSIDE)
        innocent += bool(answer.causes - guilty)
        trials.append(used)
    return exact / runs, innocent / runs, statistics.fmean(trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--noise", choices=MODELS, default="plain")
    arguments, missed = parser.parse_args(), False
    run = partial(simulate, MODELS[arguments.noise], runs=arguments.runs, seed=arguments.seed)
    print("| Cause | Exactly right | Mean trials | With failing mixes: right | An innocent named |")
    print("|---|--:|--:|--:|--:|")
    for cause, (_, _, least_exact, most_trials) in CAUSES.items():
        exact, _, trials = run(cause)
        exact_despite, innocent, _ = run(cause, failing=0.2)
        missed |= exact < least_exact or trials > most_trials or innocent > 0.02
        figures = f"{exact:.1%} | {trials:.1f} | {exact_despite:.1%} | {innocent:.1%}"
        print(f"| {cause} | {figures} |", flush=True)
    raise SystemExit(missed and arguments.noise == "plain")


if __name__ == "__main__":
    main()
