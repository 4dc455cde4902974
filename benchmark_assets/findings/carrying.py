"""Carries stored findings through a replay whose verdicts can no longer open them. It does no I/O.

Opening a finding takes a clear verdict, and so must closing one. A correction can leave a night too
few rounds or earlier builds for either.
"""

from collections.abc import Iterable, Sequence

from benchmark_assets.findings.dating import traced_back
from benchmark_assets.findings.evidence import (
    BREAKAGES,
    Sign,
    is_edited,
    is_past_threshold,
    may_show,
    series_from,
    weigh,
)
from benchmark_assets.findings.timeline import Night, SeriesKey, Timeline, key_of
from benchmark_assets.findings.tracking import UNENDED, unused_id, with_series
from resources.model.finding_rows import FindingRow, FindingSeries, FindingState
from resources.model.records import Origin, Verdict

MADE_VOID = "was made void by"


def is_voided(series: FindingSeries) -> bool:
    """Say whether the series was removed only because the builds that showed it were void."""
    is_withdrawn = series.ending is FindingState.REMOVED and not series.ended_in
    return is_withdrawn and MADE_VOID in series.note


class Carrier:
    """Puts the stored series that no night disproves into the findings of one replay."""

    def __init__(self, stored: Sequence[FindingRow]) -> None:
        self._pending = [(row, s) for row in stored for s in row.series if _can_be_carried(s)]

    def carry(
        self, found: dict[str, FindingRow], build: str, origin: Origin, timeline: Timeline
    ) -> None:
        """Add to `found` what the night may show and no finding holds. Nights come in order."""
        night, pending = timeline.night(build), []
        if not night.verdicts:
            return
        holders = _holders(found.values(), build, timeline)
        for stored, series in self._pending:
            if timeline.is_before(build, stored.first_bad):
                pending.append((stored, series))
                continue
            key = stored.kind in BREAKAGES, key_of(series)
            endings = holders.get(key, ())
            # Accepting a step does not accept the one on top of it.
            is_held = None in endings or (bool(endings) and not series.worsens)
            is_unclear = weigh(series, stored.kind, night).sign is Sign.UNKNOWN
            if not is_held and _is_due(stored, series, night, is_unclear):
                row = _holding(stored, _as_of(series, night), found, night, origin, timeline)
                found[row.finding], holders[key], is_held = row, {None}, True
            is_over = is_held or not (is_unclear or timeline.is_before(build, series.ended_in))
            if not (series.ending and is_over):
                pending.append((stored, series))
        self._pending = pending


def _can_be_carried(series: FindingSeries) -> bool:
    if series.ending is FindingState.ACCEPTED:
        return not series.note  # A person's acceptance stays as it is.
    return not series.ending or bool(series.ended_in) or is_voided(series)


def _holders(
    found: Iterable[FindingRow], build: str, timeline: Timeline
) -> dict[tuple[bool, SeriesKey], set[FindingState | None]]:
    """Return the endings of the series that are open, or were accepted as this build had them."""
    holders: dict[tuple[bool, SeriesKey], set[FindingState | None]] = {}
    for row in found:
        for s in row.series:
            is_accepted = s.ending is FindingState.ACCEPTED
            if not s.ending or (is_accepted and not timeline.is_before(s.ended_in, build)):
                holders.setdefault((row.kind in BREAKAGES, key_of(s)), set()).add(s.ending)
    return holders


def _is_due(stored: FindingRow, series: FindingSeries, night: Night, is_unclear: bool) -> bool:
    seen_in = series.step.build if series.step else stored.first_bad
    if is_unclear and night.build == seen_in != series.ended_in:
        return True
    row = night.verdicts.get(key_of(series))
    if row is None or stored.kind is not Verdict.REGRESSED:
        return False
    return is_past_threshold(row) or (may_show(series, row) and not is_edited(series, night))


def _as_of(series: FindingSeries, night: Night) -> FindingSeries:
    """Return the series as open from this night on, with the night's figures if it has any."""
    row = night.verdicts.get(key_of(series))
    if row and is_past_threshold(row) and not series.worsens:
        # One round gives an estimate but no interval, and a step needs both.
        ends = {end: row.change for end in ("low", "high") if getattr(row, end) is None}
        return series_from(row.model_copy(update={"verdict": Verdict.REGRESSED, **ends}))
    step = series.step and series.step.model_copy(update={"build": night.build})
    return series.model_copy(update={**UNENDED, "calm_in": (), "step": step})


def _holding(
    stored: FindingRow,
    series: FindingSeries,
    found: dict[str, FindingRow],
    night: Night,
    origin: Origin,
    timeline: Timeline,
) -> FindingRow:
    """Return a new finding for the series, or add it to the open one with the same start."""
    start = {
        "build": night.build,
        "first_bad": night.build,
        "last_good": stored.last_good if timeline.night(stored.last_good).verdicts else "",
        "state": FindingState.NEW,
        "latest_origin": origin,
    }
    draft = traced_back(with_series(stored.model_copy(update=start), [series]), timeline)
    for row in found.values():
        if row.state.is_open and (row.kind, row.first_bad) == (draft.kind, draft.first_bad):
            return with_series(row, {key_of(s): s for s in (*row.series, series)}.values())
    fresh = {"id": "", "finding": unused_id(draft, found), "revision": 0, "restatements": 0}
    return draft.model_copy(update=fresh)
