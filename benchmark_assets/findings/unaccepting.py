"""Takes back a person's acceptance, and reopens its finding."""

from collections.abc import Collection, Sequence

from benchmark_assets.builds.corrections import (
    corrections_of,
    record_correction,
    standing_acceptances,
)
from benchmark_assets.catalog.case_names import fits
from benchmark_assets.findings.accepting import choose
from benchmark_assets.findings.ledger import current_findings, restatement, store
from benchmark_assets.findings.timeline import SeriesKey, key_of
from benchmark_assets.findings.tracking import UNENDED, with_series
from benchmark_assets.findings.wording import headline
from resources.errors import PacecarError, suggest
from resources.model.correction_rows import Correction
from resources.model.finding_rows import FindingRow, FindingState
from resources.model.records import Acceptance
from resources.warehouse.base import Warehouse


def unaccept(
    suite: str, typed: str | None, globs: Sequence[str], by: str, reason: str, warehouse: Warehouse
) -> Correction:
    """Undo a finding's acceptances in the matching cases. A repeat returns the first correction."""
    findings = {row.finding: row for row in current_findings(suite, warehouse)}
    standing = standing_acceptances(suite, warehouse)
    earlier = [row for row in corrections_of(suite, warehouse) if row.kind == "unaccept"]
    finding = _chosen(suite, findings, typed, standing, earlier)
    given = [row for row in warehouse.rows(Acceptance, suite) if row.finding == finding.finding]
    if not given:
        raise PacecarError(_why_nothing(finding, standing))
    cases = {row.case_name for row in given}
    for glob in globs:
        if not any(fits(case, glob) for case in cases):
            raise PacecarError(
                f"Finding {finding.finding} was accepted in no case that fits {glob!r}. "
                f"{suggest(glob, cases)}"
            )
    chosen = {row.id: row for row in given if any(fits(row.case_name, g) for g in globs or "*")}
    if undone := [row for row in standing if row.id in chosen]:
        _refuse_if_overlaid(undone, standing)
        build = undone[0].build
        correction = record_correction(suite, build, "unaccept", by, reason, warehouse, undone)
    else:
        correction = next(row for row in reversed(earlier) if chosen.keys() & row.acceptances)
    others = {(row.finding, key_of(row)) for row in standing if row.id not in chosen}
    reopened = _reopened(finding, {*map(key_of, chosen.values())}, findings, others)
    # An acceptance's id comes from the finding's row, so accepting again needs a new one.
    due = (row for row in reopened if undone or row != findings[row.finding])
    store(map(restatement, due), warehouse)
    return correction


def _chosen(
    suite: str,
    findings: dict[str, FindingRow],
    typed: str | None,
    standing: Sequence[Acceptance],
    earlier: Sequence[Correction],
) -> FindingRow:
    """Return the finding that is named, or the only accepted one, or else the last one undone."""
    if typed is not None:
        return choose(suite, list(findings.values()), typed, [])
    names = {row.finding for row in standing} or {row.finding for row in earlier[-1:]}
    fitting = [row for name, row in findings.items() if name in names]
    if not fitting:
        raise PacecarError(f"{suite} has no accepted finding, so there is nothing to undo.")
    if len(fitting) > 1:
        listing = "".join(f"\n  {headline(row)}" for row in fitting)
        raise PacecarError(
            f"Name the finding: `pacecar accept {suite} FINDING --undo`. Accepted now:{listing}"
        )
    return fitting[0]


def _why_nothing(finding: FindingRow, standing: Sequence[Acceptance]) -> str:
    keys = {key_of(s) for s in finding.series if s.ending is FindingState.ACCEPTED}
    if above := [row.finding for row in standing if key_of(row) in keys]:
        return (
            f"Finding {finding.finding} was accepted as part of {above[-1]}. "
            f"`pacecar accept {finding.suite} {above[-1]} --undo` reopens both."
        )
    return f"There is no acceptance to undo: {headline(finding)}"


def _refuse_if_overlaid(undone: Sequence[Acceptance], standing: Sequence[Acceptance]) -> None:
    """Raise if a later acceptance would keep the series at a level that includes this one."""
    given_at = {key_of(row): row.accepted_at for row in undone}
    for row in reversed(standing):
        if row.accepted_at > given_at.get(key_of(row), row.accepted_at):
            raise PacecarError(
                f"Finding {row.finding} was accepted later, and its level includes that of "
                f"{undone[0].finding}. Undo it first: "
                f"`pacecar accept {row.suite} {row.finding} --undo`."
            )


def _reopened(
    finding: FindingRow,
    keys: Collection[SeriesKey],
    findings: dict[str, FindingRow],
    still_accepted: Collection[tuple[str, SeriesKey]],
) -> list[FindingRow]:
    """Reopen the series, also in the findings beneath, which were accepted along with it."""
    pending, changed = [(finding.finding, keys)], dict[str, FindingRow]()
    while pending:
        name, keys = pending.pop()
        row = changed.get(name, findings[name])
        own = {key_of(s): s for s in row.series if key_of(s) in keys}
        own = {key: s for key, s in own.items() if (name, key) not in still_accepted}
        # Only a person's acceptance has a note. One that verdicts imply is for the replay to undo.
        taken = {key for key, s in own.items() if s.ending is FindingState.ACCEPTED and s.note}
        series = (s.model_copy(update=UNENDED) if key_of(s) in taken else s for s in row.series)
        changed[name] = with_series(row, series)
        for under in {s.worsens for s in own.values()} & findings.keys():
            pending.append((under, {key for key, s in own.items() if s.worsens == under}))
    return list(changed.values())
