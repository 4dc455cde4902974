"""Renders verdicts as Markdown, for a comment on a pull request."""

from collections.abc import Iterator, Sequence

from benchmark_assets.builds.differences import Changes
from benchmark_assets.catalog.quarantine import Entry
from benchmark_assets.findings import wording
from pacecar.commands.judged import UNPAIRED, Judged
from resources import markdown
from resources.model.records import Judgement, Verdict
from resources.text import printable

MAX_BYTES = 60_000
"""GitHub refuses a comment of over 65,536 characters. The rest is for what a caller adds."""
_TABLE_BYTES = 25_000
_MAX_ROWS = 30
_MAX_DIFFERENCES = 15
_MAX_LOGS = 5
_LONGEST_CELL = 200
_CUT = "More is left out, to fit in a comment. `--json` has it all."
Ranked = Sequence[tuple[Judgement, Entry | None]]


def as_markdown(judged: Judged) -> str:
    kept, room, is_cut = [], MAX_BYTES - len(_CUT) - 1, False
    for block in _blocks(judged):
        if _size(block) + 2 <= room:
            kept.append(block)
            room -= _size(block) + 2
        else:
            is_cut = True
    return "\n\n".join(kept + [_CUT] * is_cut) + "\n"


def _blocks(judged: Judged) -> Iterator[str]:
    """Yield the comment's blocks, most important first. Any one of them can be left out."""
    yield f"### Pacecar: {judged.tally}"
    yield f"{markdown.code(judged.title)} ({markdown.escape(str(judged.totals))})"
    yield from (text if text == UNPAIRED else markdown.escape(text) for text in judged.warnings)
    ranked = judged.ranked()
    notable = [pair for pair in ranked if pair[0].verdict is not Verdict.UNCHANGED]
    unchanged = ranked[len(notable) :]
    yield _table(judged, notable or unchanged)
    for entry in {entry.glob: entry for _, entry in notable[:_MAX_ROWS] if entry}.values():
        yield f"{markdown.code(entry.glob)} is {markdown.escape(entry.note)}"
    for details in judged.related.findings:
        row = details.finding
        culprit = f" Culprit: {markdown.escape(details.culprit)}." if details.culprit else ""
        subject, state = markdown.code(wording.subject(row)), wording.state_of(row)
        yield f"**Finding** {markdown.code(row.finding)}: {subject}: " + (
            f"{markdown.escape(state)}.{culprit}"
        )
        if details.isolated:
            yield f"**Isolated:** {markdown.escape(details.isolated)}"
        if details.cause:
            yield f"**Why:** {markdown.escape(details.cause)}"
        if details.changes:
            yield _changes(details.changes)
    for case, facts in judged.related.evidence():
        lines = [f"- **{k}:** {markdown.escape(line)}" for k, own in facts.items() for line in own]
        yield "\n".join([f"In {markdown.code(case)}:", "", *lines])
    if judged.related.changes:
        yield _changes(judged.related.changes)
    for trial in judged.failures()[:_MAX_LOGS]:
        log = f"{judged.ending(trial)}\n\n{trial.log_tail}".rstrip()
        yield _folded("A failed trial", markdown.code_block(printable(log)))
    if notable and unchanged:
        yield _folded(f"{len(unchanged):,} unchanged", _table(judged, unchanged))


def _table(judged: Judged, ranked: Ranked) -> str:
    def name(text: str) -> str:
        return markdown.code(_shortened(text), in_table=True)

    rows: list[list[str]] = []
    room = _TABLE_BYTES
    for row, entry in ranked[:_MAX_ROWS]:
        case, series, *figures = judged.cells(row)
        verdict = f"**{row.verdict}**" if row.verdict.is_finding else row.verdict
        note = row.reason if judged.needs_remark(row) else ""
        cells = [f"{row.verdict} (quarantined)" if entry else verdict, name(case), name(series)]
        cells += [markdown.escape(_shortened(text)) for text in (*figures, note)]
        room -= _size(" | ".join(cells))
        if rows and room < 0:
            break
        rows.append(cells)
    headings = ["Verdict", *map(markdown.escape, judged.headings), "Note"]
    kept = [i for i in range(len(headings)) if any(row[i] not in ("", "`default`") for row in rows)]
    text = markdown.table([headings[i] for i in kept], [[row[i] for i in kept] for row in rows])
    more = len(ranked) - len(rows)
    return f"{text}\n\nAnd {more:,} more, which `--json` has." if more else text


def _changes(changes: Changes) -> str:
    lines = [f"From {changes.old} to {changes.new}:", *changes.lines(_MAX_DIFFERENCES)]
    return _folded("What changed", markdown.code_block(printable("\n".join(lines))))


def _folded(summary: str, body: str) -> str:
    """Return a collapsed section. The summary is not escaped, so it must be our own text."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _shortened(text: str) -> str:
    half = _LONGEST_CELL // 2
    return text if len(text) <= _LONGEST_CELL else f"{text[:half]}…{text[-half:]}"


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
