"""Reads and writes the corrections that people make to a suite's record."""

from collections.abc import Sequence

from resources.model.correction_rows import Correction, CorrectionKind
from resources.model.records import Acceptance, fingerprint, now
from resources.warehouse.base import Warehouse


def corrections_of(suite: str, warehouse: Warehouse) -> list[Correction]:
    """Return a suite's corrections, oldest first."""
    rows = sorted(warehouse.rows(Correction, suite), key=lambda r: (r.revision, r.noted_at, r.id))
    # A copy under another of the suite's names is the same correction.
    return list({(row.revision, row.noted_at, row.kind, row.build): row for row in rows}.values())


def voided(suite: str, warehouse: Warehouse) -> dict[str, Correction]:
    """Return the builds that are void now, each with the correction that made it so."""
    rows = corrections_of(suite, warehouse)
    latest = {row.build: row for row in rows if row.kind in ("void", "unvoid")}
    return {build: row for build, row in latest.items() if row.kind == "void"}


def standing_acceptances(suite: str, warehouse: Warehouse) -> list[Acceptance]:
    """Return the acceptances that nobody has undone, oldest first."""
    rows = warehouse.rows(Acceptance, suite)
    corrections = corrections_of(suite, warehouse) if rows else []
    undone = {row_id for correction in corrections for row_id in correction.acceptances}
    return sorted((row for row in rows if row.id not in undone), key=lambda row: row.accepted_at)


def record_correction(
    suite: str,
    build: str,
    kind: CorrectionKind,
    by: str,
    reason: str,
    warehouse: Warehouse,
    undone: Sequence[Acceptance] = (),
) -> Correction:
    """Store a correction after the suite's others. `undone` are one finding's acceptances."""
    revision = 1 + max((row.revision for row in corrections_of(suite, warehouse)), default=0)
    finding = undone[0].finding if undone else ""
    row = Correction(
        id=_id_of(suite, build, kind, finding, revision),
        suite=suite,
        build=build,
        kind=kind,
        by=by,
        reason=reason,
        noted_at=now(),
        finding=finding,
        acceptances=sorted(row.id for row in undone),
        revision=revision,
    )
    warehouse.append(row.id, [row])
    return row


def copy_to(name: str, correction: Correction, warehouse: Warehouse) -> None:
    """Store a correction under another of its suite's names, as SQL knows no renames."""
    row_id = _id_of(
        name, correction.build, correction.kind, correction.finding, correction.revision
    )
    warehouse.append(row_id, [correction.model_copy(update={"id": row_id, "suite": name})])


def _id_of(suite: str, build: str, kind: CorrectionKind, finding: str, revision: int) -> str:
    return fingerprint(suite, build, kind, finding, revision)
