"""Works out the findings that a corrected history gives. It does no I/O.

The nights are followed again in order, with the same `advance` as on the night itself. The result
is then matched with the stored findings, so that their ids, threads and culprits stay.
"""

from collections.abc import Mapping, Sequence

from benchmark_assets.findings.carrying import MADE_VOID, Carrier, is_voided
from benchmark_assets.findings.evidence import BREAKAGES, Sign, weigh
from benchmark_assets.findings.timeline import SeriesKey, Timeline, key_of
from benchmark_assets.findings.tracking import advance, unused_id, with_series
from resources.model.correction_rows import Correction
from resources.model.finding_rows import FindingRow, FindingSeries, FindingState
from resources.model.records import Origin, Verdict

_REPLAYED = ("build", "kind", "state", "first_bad", "last_good")


def restated(
    findings: Sequence[FindingRow],
    since: str,
    timeline: Timeline,
    origins: Mapping[str, Origin],
    void: Mapping[str, Correction],
) -> list[FindingRow]:
    """Return the findings that change or open, now that the builds from `since` on are corrected.

    `origins` says what started each build's trials. Applying it again changes nothing.
    """
    start, affected = _reach(findings, since, timeline)
    settled = [row for row in findings if row not in affected]
    replayed = _replay(start, settled, affected, timeline, origins)
    matches = _matches(replayed, affected, timeline)
    before = {row.finding: row for row in findings}
    ids = {name: row.finding for name, row in matches.items()}
    for row in replayed:
        if row.finding not in ids:
            ids[row.finding] = unused_id(row, {*before, *ids.values()})
    after = {}
    for row in replayed:
        stored = matches.get(row.finding)
        if stored or row.state.is_open or not timeline.is_before(row.build, since):
            after[ids[row.finding]] = _in_place_of(stored, row, ids)
    heirs = list(after.values())
    for row in affected:
        if row.finding not in after and (why := _why_withdrawn(row, heirs, timeline, void)):
            after[row.finding] = _withdrawn(row, why)
    return [row for name, row in after.items() if row != before.get(name)]


def _reach(
    findings: Sequence[FindingRow], since: str, timeline: Timeline
) -> tuple[str, list[FindingRow]]:
    """Return the build to start from, which no finding spans, and the findings from there on."""
    start = since
    while True:
        affected = [
            row
            for row in findings
            if row.first_bad in timeline and _lasts_until(row, start, timeline)
        ]
        earlier = (row.first_bad for row in affected if timeline.is_before(row.first_bad, start))
        if (build := next(earlier, None)) is None:
            return start, affected
        start = build


def _lasts_until(row: FindingRow, build: str, timeline: Timeline) -> bool:
    """Say whether a finding reaches the build. One that a void removed does until a clear night."""
    if row.state.is_open or not timeline.is_before(row.build, build):
        return True
    return any(
        all(
            weigh(series, row.kind, night).sign is Sign.UNKNOWN
            for night in timeline.after(row.build)
            if timeline.is_before(night.build, build)
        )
        for series in filter(is_voided, row.series)
    )


def _replay(
    start: str,
    settled: Sequence[FindingRow],
    affected: Sequence[FindingRow],
    timeline: Timeline,
    origins: Mapping[str, Origin],
) -> list[FindingRow]:
    found, carrier = {row.finding: row for row in settled}, Carrier(affected)
    for build in timeline.keys_from(start):
        origin = origins.get(build, Origin.MANUAL)
        changed = advance(list(found.values()), build, origin, timeline.until(build))
        found |= {row.finding: row for row in changed}
        for stored in affected:
            if given := {k: s for k, s in _accepted(stored).items() if s.ended_in == build}:
                found = {name: _accepted_again(row, given, stored) for name, row in found.items()}
        carrier.carry(found, build, origin, timeline)
    untouched = {row.finding for row in settled}
    return [row for name, row in found.items() if name not in untouched]


def _accepted(row: FindingRow) -> dict[SeriesKey, FindingSeries]:
    """Return the series that a person accepted. Those that only followed suit have no note."""
    return {key_of(s): s for s in row.series if s.ending is FindingState.ACCEPTED and s.note}


def _accepted_again(
    row: FindingRow, given: Mapping[SeriesKey, FindingSeries], stored: FindingRow
) -> FindingRow:
    """Repeat a person's acceptance, which covers no level that is worse than the one they saw."""

    def after(series: FindingSeries) -> FindingSeries:
        seen = given.get(key_of(series))
        if series.ending or seen is None:
            return series
        if abs(series.change or 0) > abs(seen.change or 0) + (seen.threshold or 0):
            return series
        return series.model_copy(update=seen.model_dump(include={"ending", "ended_in", "note"}))

    series = [*map(after, row.series)]
    if row.kind is not Verdict.REGRESSED or series == row.series:
        return row
    return with_series(row.model_copy(update={"noted_at": stored.noted_at}), series)


def _matches(
    replayed: Sequence[FindingRow], stored: Sequence[FindingRow], timeline: Timeline
) -> dict[str, FindingRow]:
    """Return, by the id of a replayed finding, the stored one that it continues."""
    pairs = [(new, old) for new in replayed for old in stored if _continues(new, old, timeline)]

    def distance(pair: tuple[FindingRow, FindingRow]) -> tuple[bool, bool, bool, bool, str]:
        new, old = pair
        return (
            new.first_bad != old.first_bad,
            new.state.is_open != old.state.is_open,
            new.kind != old.kind,
            any(s.worsens for s in new.series) != any(s.worsens for s in old.series),
            old.finding,
        )

    matches: dict[str, FindingRow] = {}
    for new, old in sorted(pairs, key=distance):
        if new.finding not in matches and old not in matches.values():
            matches[new.finding] = old
    return matches


def _continues(new: FindingRow, old: FindingRow, timeline: Timeline) -> bool:
    """Say whether a replayed finding overlaps a stored one, which lasts through unclear nights."""
    if timeline.is_before(old.build, new.first_bad) and _lasts_until(old, new.first_bad, timeline):
        old = old.model_copy(update={"build": new.first_bad})
    return _overlap(new, old, timeline)


def _overlap(one: FindingRow, other: FindingRow, timeline: Timeline) -> bool:
    """Say whether two findings are about the same trouble, in some series and some build."""
    return (
        (one.kind in BREAKAGES) == (other.kind in BREAKAGES)
        and not timeline.is_before(one.build, other.first_bad)
        and not timeline.is_before(other.build, one.first_bad)
        and not {*map(key_of, one.series)}.isdisjoint(map(key_of, other.series))
    )


def _in_place_of(stored: FindingRow | None, row: FindingRow, ids: Mapping[str, str]) -> FindingRow:
    """Return a replayed finding under its lasting id, as the next state of the stored one."""
    series = {
        key_of(s): s.model_copy(update={"worsens": ids.get(s.worsens, s.worsens)})
        for s in row.series
    }
    if stored is None:
        return with_series(row.model_copy(update={"finding": ids[row.finding]}), series.values())
    news = {name: getattr(row, name) for name in _REPLAYED}
    if row.build != stored.build:
        news["latest_origin"] = row.latest_origin
    # A series that was judged again from its accepted level shows in no replayed finding.
    kept = _accepted(stored)
    series = kept | {k: s for k, s in series.items() if not (s.ending and k in kept)}
    return with_series(stored.model_copy(update=news), series.values())


def _why_withdrawn(
    row: FindingRow, heirs: Sequence[FindingRow], timeline: Timeline, void: Mapping[str, Correction]
) -> str:
    """Say why a finding that the replay did not give has no ground, or nothing if it stands."""
    series = [s for s in row.series if key_of(s) not in _accepted(row)]
    if all(s.ending is FindingState.REMOVED and not s.ended_in for s in series):
        return ""  # It is all accepted, or was withdrawn before and keeps its note.
    holders = [heir for heir in heirs if _continues(heir, row, timeline)]
    held = {key_of(s) for heir in holders for s in heir.series}
    rest = [s for s in series if key_of(s) not in held]
    if not rest and (row.state.is_open or row.build in void):
        return f"it is now part of {' and '.join(sorted(heir.finding for heir in holders))}"
    seen_in = sorted({s.step.build if s.step else row.first_bad for s in rest})
    is_unseen = seen_in and void.keys() >= {*seen_in}
    if given := void.get(seen_in[0] if is_unseen else row.first_bad):
        return f"{given.build} {MADE_VOID} {given.by}: {given.reason}"
    # A first build that has since been measured without a clear result disproves nothing.
    first = timeline.night(row.first_bad)
    signs = {weigh(s, row.kind, first).sign for s in rest}
    # By the verdict, as the finding's good level may come from builds that are now void.
    is_bad = any(v.verdict.is_finding for s in rest if (v := first.verdicts.get(key_of(s))))
    if row.state.is_open and Sign.UNKNOWN not in signs and not (is_bad and Sign.BAD in signs):
        return f"{row.first_bad} no longer shows it, now that it was judged again"
    return ""


def _withdrawn(row: FindingRow, why: str) -> FindingRow:
    # With no `ended_in`, comparing some build again can't reopen it.
    ending = {"ending": FindingState.REMOVED, "ended_in": "", "note": why}
    kept = _accepted(row)
    return with_series(row, (kept.get(key_of(s), s.model_copy(update=ending)) for s in row.series))
