"""Turns the stored verdicts and trials of an isolation's steps into what the search can use."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from benchmark_assets.bisection.evidence import (
    FAULTS_IN_A_ROW,
    ComparedPair,
    conclusion_of,
    read_pair,
    verdicts_followed,
)
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.isolation.readings import Mix, Reading
from benchmark_assets.isolation.search import GOOD
from resources.grouping import grouped
from resources.launchers.overlay import INSTALL_STEP, uninstallable
from resources.model.isolation_rows import IsolationRow, MixedBuild
from resources.model.records import OUTCOME, Outcome, Trial, Verdict
from resources.warehouse.base import Warehouse

_UNFIT_IN_A_ROW = 16
_ALIKE = 0.7
_VARYING = re.compile(r"\S*/\S+|\b0x[0-9a-f]+|\d+")


@dataclass
class Evidence:
    readings: list[Reading] = field(default_factory=list)
    unfit: set[Mix] = field(default_factory=set)
    unavailable: set[int] = field(default_factory=set)
    """These units have a package that the target could not install."""
    obstacle: str = ""
    """This says why no further step would help. It is empty if one might."""


def mix_of(stored: MixedBuild) -> Mix:
    return Mix(frozenset(stored.applied), stored.on_bad)


def gather(suite: Suite, row: IsolationRow, warehouse: Warehouse) -> Evidence:
    mixes = [*map(mix_of, row.mixes)]
    evidence = Evidence(unfit={mix_of(mix) for mix in row.mixes if mix.fault})
    steps = [step for step in row.steps if step.old >= 0]
    keys = [step.key for step in steps]
    verdicts = grouped(verdicts_followed(suite, row, keys, warehouse), lambda v: v.build)
    failed = grouped(_failed_trials(row.suite, keys, warehouse), lambda trial: trial.build)
    failures: Counter[Mix] = Counter()
    faults = unfit_in_a_row = 0
    for step in steps:
        pair = ComparedPair(step.old, step.new, verdicts[step.key], step)
        outcome = pair.on(OUTCOME, {})
        sides = {"stable": step.old, "nightly": step.new}
        shifts: Sequence[float] = []
        if stray := [trial for trial in failed[step.key] if _is_stray(row, trial)]:
            evidence.unavailable |= _units_named(row, stray)
            unfit: int | None = sides[stray[0].channel]
        elif not pair.verdicts or (outcome and outcome.verdict is Verdict.UNMEASURED):
            faults += 1
            reason = outcome.reason if outcome else "the case was edited"
            evidence.obstacle = reason if faults >= FAULTS_IN_A_ROW else ""
            continue
        else:
            shifts, unfit = read_pair(row, pair)
        faults, unfit_in_a_row = 0, 0 if unfit is None else unfit_in_a_row + 1
        evidence.obstacle = ""
        if unfit is None:
            old, new = mixes[step.old], mixes[step.new]
            evidence.readings.append(Reading(old, new, shifts, conclusion_of(row, pair)))
            continue
        failures[mixes[unfit]] += 1
        why = outcome.reason if outcome else "it does not report the series"
        if mixes[unfit] == GOOD and failures[GOOD] > 1:
            evidence.obstacle = f"the good build fails too: {why}"
        elif unfit_in_a_row >= _UNFIT_IN_A_ROW:
            evidence.obstacle = f"{unfit_in_a_row} mixes in a row failed, the last as {why}"
    # Without the good build the search is lost, so that one gets a second chance.
    evidence.unfit |= failures.keys() - {GOOD}
    return evidence


def failure_of(trial: Trial) -> str:
    """Describe how a trial failed, without the numbers and paths that vary from run to run."""
    last_line = trial.log_tail.strip().rpartition("\n")[2]
    return " ".join([trial.outcome, *_VARYING.sub("", last_line).split()])[:300]


def _failed_trials(suite: str, builds: Sequence[str], warehouse: Warehouse) -> list[Trial]:
    outcomes = [Outcome.FAILED, Outcome.TIMED_OUT, Outcome.LOST]
    found = warehouse.scan(
        Trial, list(Trial.model_fields), suite=suite, build=builds, outcome=outcomes
    )
    return [*map(Trial.model_validate, found.sort_by("ended_at").to_pylist())]


def _is_stray(row: IsolationRow, trial: Trial) -> bool:
    """Say whether a mix failed in a way of its own, and not in the way that is looked for."""
    if trial.reason.startswith(f"{INSTALL_STEP}:"):
        return True
    if not (row.failure and trial.outcome.blames_workload) or trial.pins.id == row.bad_pins.id:
        return False
    return SequenceMatcher(None, row.failure, failure_of(trial)).ratio() < _ALIKE


def _units_named(row: IsolationRow, trials: Sequence[Trial]) -> set[int]:
    # An old version that is gone keeps a unit out of the bad image, but not out of the good one.
    good = row.good_pins.image
    names = {n for t in trials if t.pins.image == good for n in uninstallable(t.log_tail)}
    return {
        number
        for number, unit in enumerate(row.units)
        if any(one.kind == "package" and one.name in names for one in unit.ingredients)
    }
