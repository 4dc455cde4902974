"""Says where each series of a suite stands now, so that no history looks healthier than it is."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmark_assets.report.grid import GridRow
from benchmark_assets.report.judged import ACCEPTED, Judged, state_of
from benchmark_assets.report.links import finding_page, series_id
from benchmark_assets.report.verdict_rows import Key, keys_of, names_of
from resources.grouping import grouped
from resources.model.finding_rows import FindingRow, FindingSeries, FindingState
from resources.model.records import OUTCOME, Verdict

_CALM = ("unchanged", "improved", "inconclusive", ACCEPTED)
_NO_RESULT = ("broken", "failing", "unmeasured")


@dataclass(frozen=True)
class State:
    name: str
    """This is a verdict, or `accepted`."""
    says: str
    findings: list[tuple[str, str]] = field(default_factory=list)
    """These are the id and the page of each open or accepted finding that is about the series."""


class States:
    def __init__(self, newest: Judged | None, findings: Sequence[FindingRow], row: GridRow) -> None:
        """`newest` is the suite's newest night that has verdicts."""
        self.build = newest.build if newest else ""
        self._rows: dict[str, tuple[str, str]] = {}
        self.notable: dict[str, Key] = {}
        """These series are not `unchanged` in that night. Some may never have had a value."""
        self._stops: dict[str, str] = {}
        if newest:
            self._read(newest)
        self._findings = grouped(
            (
                (finding, one)
                for finding in sorted(findings, key=lambda row: row.severity)
                for one in finding.series
                if one.ending is FindingState.ACCEPTED or (finding.state.is_open and not one.ending)
            ),
            lambda pair: series_id(pair[1].case_name, pair[1].metric, pair[1].dimensions),
        )
        cells = [cell for cell in row.cells if cell.state != "pending"][-1:]
        self._silence = "".join(
            cell.title
            for cell in cells
            if cell.state in ("missing", "void") or (cell.state == "unmeasured" and not cell.count)
        )

    def _read(self, newest: Judged) -> None:
        columns, keys = newest.columns, keys_of(newest.columns)
        names = names_of(frozenset(keys))
        for number, key in enumerate(keys):
            state = state_of(columns["verdict"][number], columns["accepted"][number])
            notes = (columns["reason"][number], newest.quarantine_notes.get(number))
            self._rows[names[key][0]] = state, "; ".join(filter(None, notes))
            if state != "unchanged":
                self.notable[names[key][0]] = key
            # A case that gave no numbers has one verdict, or one for each metric's pattern.
            if state in _NO_RESULT and not json.loads(key[2]):
                is_whole_case = key[1] == OUTCOME or state == "unmeasured"
                self._stops |= {key[0]: names[key][0]} if is_whole_case else {}

    def of(self, key: str, case_name: str) -> State:
        own = key if key in self._rows else self._stops.get(case_name, key)
        name, reason = self._rows.get(own, ("unmeasured", "it has no verdict there"))
        says = f"{name.capitalize()} in {self.build}" + (f": {reason}" if reason else "")
        if not self.build:
            says = "No night has judged it"
        held = [pair for one in dict.fromkeys((own, key)) for pair in self._findings.get(one, [])]
        still_open = [finding for finding, one in held if not one.ending]
        if still_open and name in _CALM:
            name = still_open[0].kind.value
            says = f"{name.capitalize()} since {still_open[0].first_bad}, and still open. {says}"
        elif not still_open and (accepted := self._acceptance(name, held)):
            name, says = ACCEPTED, f"Accepted {accepted.note}".rstrip()
        if self._silence and name in _CALM:
            name, says = "unmeasured", f"No fresh result. {self._silence.rstrip('.')}. {says}"
        linked = {
            finding.finding: finding_page(finding.suite, finding.finding) for finding, _ in held
        }
        return State(name, says, list(linked.items()))

    def _acceptance(
        self, name: str, held: Sequence[tuple[FindingRow, FindingSeries]]
    ) -> FindingRow | None:
        """Return the accepted finding that explains the state, though it came after the verdict."""
        newest = max((finding for finding, _ in held), key=lambda f: f.noted_at, default=None)
        is_covered = newest and name == Verdict.REGRESSED and newest.build == self.build
        return newest if name == ACCEPTED or is_covered else None
