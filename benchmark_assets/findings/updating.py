"""Brings the stored findings up to date with a build's stored verdicts."""

from collections.abc import Sequence

from benchmark_assets.builds.corrections import voided
from benchmark_assets.builds.kinds import is_night
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.findings.attribution import assign_culprits
from benchmark_assets.findings.ledger import current_findings, restatement, store, successor
from benchmark_assets.findings.replay import restated
from benchmark_assets.findings.timeline import Timeline
from benchmark_assets.findings.tracking import advance
from resources.model.finding_rows import FindingRow
from resources.model.records import Origin, PinnedBuild, Trial
from resources.warehouse.base import Warehouse

_PASSES = 4


def update_findings(
    suite: Suite, build: PinnedBuild, trials: Sequence[Trial], warehouse: Warehouse
) -> list[FindingRow]:
    """Update the findings, and return the changed ones. Calls may repeat or run in parallel."""
    if not (trials and is_night(suite, build, warehouse)):
        return []
    stored: dict[str, FindingRow] = {}
    has_new_range = False
    origin = max(trials, key=lambda trial: trial.ended_at).origin
    # There is no lock. If another writer's row has overruled ours, the next pass builds on it.
    for _ in range(_PASSES):
        findings = current_findings(suite.name, warehouse)
        changed = advance(findings, build.build, origin, Timeline.of(suite, warehouse))
        if not changed:
            break
        has_new_range |= not {*map(_extent, changed)} <= {*map(_extent, findings)}
        source = {"suite_file": str(suite.path)}
        stored |= {row.finding: successor(row.model_copy(update=source)) for row in changed}
        store((stored[row.finding] for row in changed), warehouse)
    if has_new_range:
        assign_culprits(suite.name, warehouse)
    return list(stored.values())


def restate_findings(suite: Suite, since: str, warehouse: Warehouse) -> None:
    """Update the findings after a correction to the builds from `since` on. Calls may repeat."""
    trials = warehouse.scan(Trial, ["build", "origin", "ended_at"], suite=suite.name)
    by_end = trials.sort_by("ended_at").select(["build", "origin"]).to_pylist()
    origins = {row["build"]: Origin(row["origin"]) for row in by_end}
    # A restatement overrules a comparison that ended meanwhile, so the next pass takes that in.
    for _ in range(_PASSES):
        findings, timeline = current_findings(suite.name, warehouse), Timeline.of(suite, warehouse)
        changed = restated(findings, since, timeline, origins, voided(suite.name, warehouse))
        if not changed:
            break
        # Open ones first, so that a kill can't close a finding before its heir has opened.
        changed.sort(key=lambda row: not row.state.is_open)
        source = {"suite_file": str(suite.path)}
        store((restatement(row.model_copy(update=source)) for row in changed), warehouse)
    assign_culprits(suite.name, warehouse)


def _extent(row: FindingRow) -> tuple[str, str, str, int]:
    """Return what decides whether a search's culprit can be the finding's."""
    return row.finding, row.last_good, row.first_bad, len(row.series)
