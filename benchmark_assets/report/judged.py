"""Loads each build's newest comparison, as its tally and its rows."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from benchmark_assets.report.source import Source
from benchmark_assets.report.verdict_rows import STORED, Columns, columns_of, keys_of
from benchmark_assets.verdicts.wording import remarks_of
from resources.model.records import Judgement, Verdict

ACCEPTED, QUARANTINED = "accepted", "quarantined"
_ROWS_IN_DETAIL = 5000
_FIRST_BUILDS, _ROWS_AT_ONCE = 10, 30_000
_BRIEF = (*STORED, "build", "judged_at", "attempt", "remarks", "stable_cause")
_ORDER = [*(v.value for v in Verdict if v is not Verdict.UNCHANGED), ACCEPTED, "unchanged"]


@dataclass(frozen=True)
class Tally:
    counts: dict[str, int]
    """This counts each state, worst first, without the series that `quarantined` counts."""
    quarantined: int
    """This many series are quarantined and not `unchanged`."""
    remarks: Sequence[str] = ()

    @property
    def worst(self) -> str:
        """Return the worst state, or `quarantined` if all other series are as they were."""
        worst = next(iter(self.counts), "unchanged")
        return QUARANTINED if self.quarantined and worst in (ACCEPTED, "unchanged") else worst

    @property
    def parts(self) -> dict[str, int]:
        return self.counts | ({QUARANTINED: self.quarantined} if self.quarantined else {})

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {word}" for word, count in self.parts.items())


@dataclass(frozen=True)
class Judged:
    build: str
    judged_at: datetime
    tally: Tally
    columns: Columns
    """This has every row. The worst verdicts come first, then the largest changes."""
    quarantine_notes: dict[int, str]
    """These are by the number of the row."""
    verdicts: list[Judgement]
    """These are the first rows in full, for a build that is shown in detail."""


def state_of(verdict: str, accepted: float | None) -> str:
    """Return the verdict, or `accepted` if it is only unchanged from a level that was accepted."""
    is_accepted = accepted is not None and accepted == accepted  # A column has NaN for null.
    return ACCEPTED if is_accepted and verdict == Verdict.UNCHANGED else str(verdict)


def judged_builds(source: Source, in_detail: Collection[str]) -> Iterator[Judged]:
    """Yield each judged build, oldest first. To save memory, read a few at a time."""
    keys, count = list(source.builds), _FIRST_BUILDS
    while keys:
        batch, keys = keys[:count], keys[count:]
        has_detail = any(key in in_detail for key in batch)
        names = list(Judgement.model_fields) if has_detail else _BRIEF
        rows = _sorted(
            source.warehouse.scan_latest_verdicts(source.name, names, build=batch), batch
        )
        count = max(1, min(4 * count, count * _ROWS_AT_ONCE // max(1, len(rows))))
        sizes = {one["values"]: one["counts"] for one in pc.value_counts(rows["build"]).to_pylist()}
        columns, start = columns_of(rows), 0
        has_remarks = bool(set(pc.unique(rows["remarks"]).to_pylist()) - {"[]"})
        for key in filter(sizes.__contains__, batch):
            own = rows.slice(start, sizes[key])
            its = {name: values[start : start + len(own)] for name, values in columns.items()}
            start += len(own)
            notes = _quarantine_notes(its, source)
            whole = own.slice(0, _ROWS_IN_DETAIL).to_pylist() if key in in_detail else []
            tally = _tally(its, notes, _remarks(own) if has_remarks else [])
            at = own["judged_at"][0].as_py()
            yield Judged(key, at, tally, its, notes, [*map(Judgement.model_validate, whole)])


def _sorted(rows: pa.Table, builds: Sequence[str]) -> pa.Table:
    order = pa.table(
        {
            "build": pc.index_in(rows["build"], pa.array(builds)),
            "rank": pc.index_in(rows["verdict"], pa.array([v.value for v in Verdict])),
            "moved": pc.and_(pc.is_null(rows["accepted"]), pc.equal(rows["stable_cause"], "")),
            "size": pc.negate(pc.abs(rows["change"])),
        }
    )
    return rows.take(pc.sort_indices(order, [(name, "ascending") for name in order.column_names]))


def _quarantine_notes(columns: Columns, source: Source) -> dict[int, str]:
    quarantine = source.quarantine
    touched = {c for c in set(columns["case_name"]) if quarantine.entries_in(source.name, c)}
    return {
        number: entry.note
        for number, (case, metric, dimensions) in enumerate(keys_of(columns) if touched else ())
        if case in touched
        and (entry := quarantine.entry_for(source.name, case, metric, json.loads(dimensions)))
    }


def _remarks(rows: pa.Table) -> list[str]:
    distinct = rows.group_by(["case_name", "attempt", "remarks"], use_threads=False).aggregate([])
    return remarks_of(
        [
            Judgement.model_construct(**row | {"remarks": json.loads(row["remarks"])})
            for row in distinct.to_pylist()
        ]
    )


def _tally(columns: Columns, quarantined: Collection[int], remarks: Sequence[str]) -> Tally:
    verdicts = columns["verdict"]
    held = Counter(verdicts[n] for n in quarantined if verdicts[n] != Verdict.UNCHANGED)
    counts = Counter(map(state_of, verdicts, columns["accepted"])) - held
    return Tally({state: counts[state] for state in _ORDER if counts[state]}, held.total(), remarks)
