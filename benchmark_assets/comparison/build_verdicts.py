"""Judges a build from its stored trials, and stores the verdicts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from benchmark_assets.builds.trigger_log import TriggerLog
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.comparison.earlier_builds import load_past
from benchmark_assets.comparison.hardware_changes import HardwareChanges
from benchmark_assets.comparison.remarks import remarks_on
from benchmark_assets.verdicts.attempts import current_attempt, last_launches
from benchmark_assets.verdicts.decision import Decision
from benchmark_assets.verdicts.judge import judge_case
from benchmark_assets.verdicts.past import Past
from benchmark_assets.verdicts.reports import by_trial
from resources.grouping import grouped
from resources.model.records import (
    Judgement,
    Measurement,
    Outcome,
    Row,
    Trial,
    Verdict,
    fingerprint,
    now,
)
from resources.warehouse.base import Warehouse

_BOOKKEEPING = {"id", "comparison_id", "judged_at"}


@dataclass(frozen=True)
class Comparison:
    verdicts: list[Judgement]
    trials: list[Trial]
    """These are the trials of the attempts that were judged."""
    measurements: Mapping[str, list[Measurement]]
    """This maps each trial's id to its measurements."""

    def failures(self) -> list[Trial]:
        """Return the trials that count, and that neither succeeded nor were cancelled."""
        by_case = grouped(self.trials, lambda trial: trial.case_name)
        counted = (t for trials in by_case.values() for t in last_launches(trials).values())
        return [t for t in counted if t.outcome not in (Outcome.SUCCEEDED, Outcome.CANCELLED)]


def judge_build(
    suite: Suite,
    build: str,
    warehouse: Warehouse,
    *,
    preferred: Collection[str] = (),
    only: Collection[str] | None = None,
) -> Comparison:
    """Judge each case's `current_attempt`, among those in `only` if that is given."""
    judged_at = now()  # Before reading, so that of two comparisons the one that saw more wins.
    pinned = warehouse.pinned(suite.name, build)
    channels = sorted(pinned.pins if pinned else suite.builds, reverse=True)
    stored = (
        t for t in warehouse.rows(Trial, suite.name, build) if only is None or t.attempt in only
    )
    by_case = grouped(stored, lambda trial: trial.case_name)
    measurements = by_trial(warehouse.rows(Measurement, suite.name, build))

    missed = [] if by_case else TriggerLog(suite.name, warehouse).events("missed", build)
    unmeasured = [Decision(Verdict.UNMEASURED, row.reason) for row in missed[-1:]]

    attempts = {name: current_attempt(by_case[name], preferred) for name in suite.cases}
    versions = {name: trials[0].case_version for name, trials in attempts.items() if trials}
    past = load_past(suite, pinned, warehouse, versions) if pinned and versions else Past()

    hardware = HardwareChanges(suite, pinned, past, warehouse)

    comparison = Comparison([], [], measurements)
    comparison_id = fingerprint(suite.name, build, judged_at)
    for case in suite.cases.values():
        trials = attempts[case.name]
        comparison.trials.extend(trials)
        remarks = remarks_on(pinned, trials)
        decisions = unmeasured or judge_case(case, channels, trials, measurements, past)
        comparison.verdicts.extend(
            Judgement(
                id=fingerprint(comparison_id, case.name, decision.metric, decision.dimensions),
                suite=suite.name,
                build=build,
                comparison_id=comparison_id,
                judged_at=judged_at,
                attempt=trials[0].attempt if trials else "",
                case_name=case.name,
                case_version=versions.get(case.name) or case.version,
                remarks=remarks,
                **{k: v for k, v in vars(decision).items() if k in Judgement.model_fields},
            )
            for decision in (hardware.explained(one, trials) for one in decisions)
        )
    return comparison


def stored_comparison(
    suite: Suite, build: str, attempts: Collection[str], warehouse: Warehouse
) -> Comparison:
    """Return what the comparison stored about these attempts, whatever others have stored since.

    It stores nothing about an attempt that ended without a result while an earlier one's verdict
    stands. Such a case, and one that has no attempt here, is judged on these attempts alone.
    """
    stored = warehouse.latest_verdicts(suite.name, build, attempt=attempts)
    judged = {row.case_name for row in stored}
    if rest := {name: case for name, case in suite.cases.items() if name not in judged}:
        stored += judge_build(replace(suite, cases=rest), build, warehouse, only=attempts).verdicts
    places = {name: place for place, name in enumerate(suite.cases)}
    trials = [t for t in warehouse.rows(Trial, suite.name, build) if t.attempt in attempts]
    stored.sort(key=lambda row: places[row.case_name])
    return Comparison(stored, sorted(trials, key=lambda t: (places[t.case_name], t.started_at)), {})


def store_verdicts(rows: list[Judgement], warehouse: Warehouse, beside: Sequence[Row]) -> None:
    """Store verdicts if they differ from the build's current ones, so repeating is harmless."""
    suite, build = rows[0].suite, rows[0].build
    previous = warehouse.latest_verdicts(suite, build)
    rows = [*rows, *_of_removed_cases(previous, rows)]
    contents = _contents(rows)
    if contents != _contents(previous):
        # Two processes that reach the same verdicts at once name the same batch.
        after = [row.comparison_id for row in previous[:1]]
        warehouse.append(fingerprint(contents, after), [*rows, *beside])
        is_newer = all(row.judged_at < rows[0].judged_at for row in previous)
        if beside and is_newer and previous == warehouse.latest_verdicts(suite, build):
            # A damaged file lost the verdicts, and the batch's other rows made it look stored.
            warehouse.append(rows[0].comparison_id, rows)


def _of_removed_cases(previous: list[Judgement], rows: list[Judgement]) -> list[Judgement]:
    """Carry over the verdicts of cases that the suite no longer has, as they can't be judged."""
    cases, stamp = {row.case_name for row in rows}, rows[0].model_dump(include=_BOOKKEEPING)
    return [
        row.model_copy(update=stamp | {"id": fingerprint(rows[0].comparison_id, row.id)})
        for row in previous
        if row.attempt and row.case_name not in cases
    ]


def _contents(rows: list[Judgement]) -> list[str]:
    return sorted(row.model_dump_json(exclude=_BOOKKEEPING) for row in rows)
