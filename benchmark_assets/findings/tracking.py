"""Works out how one build's verdicts change the findings. It does no I/O.

    new ──► ongoing ──► fixed       every series is fine
     ├────────┼───────► removed     a series is gone, and no other is still bad
     └────────┴───────► accepted    by a person

A build older than a finding's latest can only move its `first_bad` and `last_good`.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import count

from benchmark_assets.findings.dating import redated, traced_back
from benchmark_assets.findings.evidence import (
    BREAKAGES,
    Sign,
    is_clearly_worse,
    is_edited,
    is_past_threshold,
    series_from,
    size,
    weigh,
)
from benchmark_assets.findings.timeline import Night, SeriesKey, Timeline, key_of
from benchmark_assets.readers.outcomes import TEST
from resources.model.finding_rows import FindingRow, FindingSeries, FindingState
from resources.model.records import Judgement, Origin, Verdict, fingerprint

CALM_BUILDS = 7
"""A series within the threshold but not clearly back counts as fixed after this many builds."""
ID_LENGTH = 6
SUITE_REMOVED = "its suite was removed from the project"
_ENDINGS = {Sign.ACCEPTED: FindingState.ACCEPTED, Sign.GONE: FindingState.REMOVED}
_BY_A_BUILD = (FindingState.FIXED, FindingState.REMOVED)
UNENDED = {"ending": None, "ended_in": "", "note": ""}
_FIGURES = {"change", "stable", "nightly", "threshold"}


def advance(
    findings: Sequence[FindingRow], build: str, origin: Origin, timeline: Timeline
) -> list[FindingRow]:
    """Return the findings that the build changes or opens. Applying it again changes nothing."""
    night = timeline.night(build)
    before = {row.finding: row for row in findings}
    findings = [_with_suite(row) for row in findings]
    after = {row.finding: row for row in findings}
    overtaken = {(s.worsens, key_of(s)) for row in findings for s in row.series if not s.ending}
    for row in findings:
        is_closed_by_it = row.state in _BY_A_BUILD and row.build == build
        can_reopen = is_closed_by_it and all(
            _is_newest(series, row.kind, night, timeline) for series in row.series
        )
        if not (row.state.is_open or can_reopen):
            continue
        if timeline.is_before(build, row.build):
            after[row.finding] = redated(row, night, timeline)
        else:
            after[row.finding] = _followed(row, night, origin, overtaken, timeline)
    for kind, series in _unclaimed(list(after.values()), night, timeline).items():
        row = _opened(kind, series, after, night, origin, timeline)
        after[row.finding] = row
    return [row for finding, row in after.items() if row != before.get(finding)]


def with_series(row: FindingRow, series: Iterable[FindingSeries]) -> FindingRow:
    """Return the finding with these series, and with the state that follows from theirs."""
    ranked = sorted(
        series,
        key=lambda s: (bool(s.ending), -size(s), s.case_name, s.metric, sorted(key_of(s)[2])),
    )
    endings = {s.ending for s in ranked}
    if None in endings:
        is_new = row.state is FindingState.NEW or row.build == row.first_bad
        state, note = FindingState.NEW if is_new else FindingState.ONGOING, ""
    else:
        # It is fixed only if every series is.
        others = (FindingState.ACCEPTED, FindingState.REMOVED)
        state = next((ending for ending in others if ending in endings), FindingState.FIXED)
        note = "; ".join(sorted({s.note for s in ranked if s.note and s.ending is state}))
    return row.model_copy(update={"series": ranked, "state": state, "note": note})


def without_suite(row: FindingRow) -> FindingRow:
    """Return the finding as it stands once its suite has left the project."""
    ending = {"ending": FindingState.REMOVED, "note": SUITE_REMOVED}
    return with_series(row, (s if s.ending else s.model_copy(update=ending) for s in row.series))


def _with_suite(row: FindingRow) -> FindingRow:
    """Reopen the series that were closed when the suite was removed, now that it is back."""
    if all(series.note != SUITE_REMOVED for series in row.series):
        return row
    series = (s.model_copy(update=UNENDED) if s.note == SUITE_REMOVED else s for s in row.series)
    return with_series(row, series)


def _followed(
    row: FindingRow,
    night: Night,
    origin: Origin,
    overtaken: set[tuple[str, SeriesKey]],
    timeline: Timeline,
) -> FindingRow:
    series, has_evidence = [], False
    for old in row.series:
        can_change = not old.ending or (old.ending in _BY_A_BUILD and old.ended_in == night.build)
        is_overtaken = (row.finding, key_of(old)) in overtaken
        new = _follow(old, row, night, is_overtaken, timeline) if can_change else None
        has_evidence |= new is not None
        series.append(new or old)
    if not has_evidence:
        return row
    if night.build != row.build:
        news = {"build": night.build, "latest_origin": origin, "state": FindingState.ONGOING}
        row = row.model_copy(update=news)
    return with_series(row, series)


def _follow(
    series: FindingSeries, finding: FindingRow, night: Night, is_overtaken: bool, timeline: Timeline
) -> FindingSeries | None:
    """Return the series as the night leaves it, or None if the night says nothing about it."""
    sign, note = weigh(series, finding.kind, night)
    if sign is Sign.UNKNOWN:
        return None
    is_unlisted = series.metric == TEST and key_of(series) not in night.verdicts
    if sign is Sign.FINE and is_unlisted and not timeline.has_passed(series, night):
        sign, note = Sign.GONE, "its test was deleted, renamed or skipped"
    series = series.model_copy(update=UNENDED)
    step = series.step
    is_first = night.build == (step.build if step else finding.first_bad)
    if sign is Sign.BAD:
        row = night.verdicts[key_of(series)]
        is_fresh = is_first and not series.worsens and row.verdict.is_finding
        if is_fresh or is_edited(series, night):
            return series_from(row)
        # A further step has a finding of its own, and accepting this one must not hide it.
        is_further = is_overtaken or (not is_first and is_clearly_worse(series, row))
        # A baseline that shares the regression gives a change that is not the finding's.
        shows_it = row.verdict.is_finding or is_past_threshold(row)
        figures = row.model_dump(include=_FIGURES) if shows_it and not is_further else {}
        return series.model_copy(update={"calm_in": (), **figures})
    if is_first and sign in (Sign.CALM, Sign.FINE):
        note = "it was fine when the same build was judged again"
    elif sign is Sign.CALM:
        calm_in = tuple(dict.fromkeys((*series.calm_in, night.build)))
        series = series.model_copy(update={"calm_in": calm_in})
        if len(calm_in) < CALM_BUILDS:
            return series
        note = note or f"within the threshold in {CALM_BUILDS} builds, though not clearly back"
    ending = _ENDINGS.get(sign, FindingState.FIXED)
    return series.model_copy(update={"ending": ending, "ended_in": night.build, "note": note})


def _unclaimed(
    findings: Sequence[FindingRow], night: Night, timeline: Timeline
) -> dict[Verdict, list[FindingSeries]]:
    """Return the night's bad series that no finding accounts for, by verdict."""
    claims: dict[SeriesKey, list[tuple[FindingRow, FindingSeries]]] = defaultdict(list)
    for finding in findings:
        for series in finding.series:
            claims[key_of(series)].append((finding, series))
    found = defaultdict(list)
    for key, row in night.verdicts.items():
        if not row.verdict.is_finding:
            continue
        holders = [(f, s) for f, s in claims[key] if _accounts_for(f, s, row, timeline)]
        if not all(is_clearly_worse(series, row) for _, series in holders):
            continue
        series = series_from(row)
        if still_open := [(f, s) for f, s in holders if not s.ending]:
            finding, worst = max(still_open, key=lambda holder: abs(holder[1].change or 0))
            series = series_from(row, worst.step, finding.finding)
        if _is_newest(series, row.verdict, night, timeline):
            found[row.verdict].append(series)
    return found


def _is_newest(series: FindingSeries, kind: Verdict, night: Night, timeline: Timeline) -> bool:
    """Say whether no newer build has been judged on the series, which would supersede this one."""
    return all(weigh(series, kind, n).sign is Sign.UNKNOWN for n in timeline.after(night.build))


def _accounts_for(
    finding: FindingRow, series: FindingSeries, row: Judgement, timeline: Timeline
) -> bool:
    if (finding.kind in BREAKAGES) != (row.verdict in BREAKAGES):
        return False
    if series.ending is FindingState.ACCEPTED:
        # Later verdicts are judged against the accepted level; these ones may not have been.
        is_newer = timeline.is_before(series.ended_in, row.build)
        return row.accepted is None and (not is_newer or row.judged_at < finding.noted_at)
    return not series.ending


def _opened(
    kind: Verdict,
    series: list[FindingSeries],
    findings: dict[str, FindingRow],
    night: Night,
    origin: Origin,
    timeline: Timeline,
) -> FindingRow:
    """Return a new finding for the series, or add them to the open one with the same start."""
    some = night.verdicts[key_of(series[0])]
    draft = FindingRow(
        id="",
        suite=some.suite,
        build=night.build,
        finding="",
        kind=kind,
        state=FindingState.NEW,
        first_bad=night.build,
        last_good="",
        series=[],
        origin=origin,
        latest_origin=origin,
        revision=0,
        noted_at=some.judged_at,
    )
    draft = traced_back(with_series(draft, series), timeline)
    for row in findings.values():
        is_under = any(row.finding == s.worsens for s in series)
        if (
            row.state.is_open
            and (row.kind, row.first_bad) == (kind, draft.first_bad)
            and not is_under
        ):
            return with_series(row, {key_of(s): s for s in (*row.series, *series)}.values())
    return draft.model_copy(update={"finding": unused_id(draft, findings)})


def unused_id(row: FindingRow, taken: Container[str]) -> str:
    # From `first_bad`, so that comparisons of two bad builds at once open the same finding.
    ids = (fingerprint(row.suite, row.first_bad, row.kind, n)[:ID_LENGTH] for n in count())
    return next(i for i in ids if i not in taken)
