"""Prints where a step's time goes, and where the difference between two profiles went."""

from collections.abc import Collection, Sequence

from rich.console import Console
from rich.table import Table

from benchmark_assets.profiles.result import Capture, Cause, ProfileComparison, ProfileSummary
from benchmark_assets.profiles.wording import concerned, milliseconds, top_cause
from pacecar.cli.output import console, say, table
from resources.text import counted

_PARTS = {
    "compute_ms": "compute",
    "communication_ms": "exposed communication",
    "copy_ms": "exposed copies",
    "idle_ms": "idle",
}


def print_profile_summary(summary: ProfileSummary) -> None:
    out = console()
    say(out, f"A step takes {milliseconds(summary.before_ms)} ms.", "bold")
    say(out, f"From {_described(summary.before)}.")
    split = summary.before.split.model_dump()
    parts = (f"{name} {milliseconds(split[key])} ms" for key, name in _PARTS.items() if split[key])
    say(out, f"Split: {', '.join(parts)}.\n")
    rows = (
        (
            share.name,
            share.kind,
            milliseconds(share.before_ms),
            f"{share.before_ms / summary.before_ms:.1%}",
            share.detail,
        )
        for share in summary.causes
    )
    out.print(table(("Where", "Kind", "ms", "Share", "Detail"), rows))
    for note in summary.notes:
        say(out, note, "yellow")


def print_profile_comparison(comparison: ProfileComparison, metrics: Collection[str] = ()) -> None:
    """Print the parts that these regressed metrics are about, or else all parts."""
    out = console()
    if not metrics or "step" in concerned(comparison, metrics):
        _print_step(comparison, out)
        out.print()
    if stages := comparison.compilation:
        before, after = milliseconds(stages.before_ms), milliseconds(stages.after_ms)
        say(out, f"Compilation went from {before} to {after} ms: {top_cause(stages)}.\n", "bold")
        out.print(_causes(stages.causes[:-1]))
    # The first line has already given the first reason.
    for note in comparison.notes[not comparison.comparable :]:
        say(out, note, "yellow")


def _print_step(comparison: ProfileComparison, out: Console) -> None:
    before, after = milliseconds(comparison.before_ms), milliseconds(comparison.after_ms)
    say(out, f"A step went from {before} to {after} ms: {top_cause(comparison)}.", "bold")
    say(out, f"From {_described(comparison.before)}, against {_described(comparison.after)}.")
    old, new = comparison.before.split.model_dump(), comparison.after.split.model_dump()
    parts = (
        f"{name} {milliseconds(new[key] - old[key], signed=True)} ms"
        for key, name in _PARTS.items()
        if old[key] or new[key]
    )
    say(out, f"Split: {', '.join(parts)}.\n")
    out.print(_causes(comparison.causes))


def _causes(causes: Sequence[Cause]) -> Table:
    rows = (
        (
            cause.name,
            cause.kind,
            milliseconds(cause.before_ms),
            milliseconds(cause.after_ms),
            milliseconds(cause.added_ms, signed=True),
            "yes" if cause.clear else "no",
            cause.detail,
        )
        for cause in causes
    )
    headings = ("Where", "Kind", "Before ms", "After ms", "Added ms", "Clear", "Detail")
    return table(headings, rows)


def _described(capture: Capture) -> str:
    ranks = f" of {counted(capture.ranks, 'rank')}" * (capture.ranks > 1)
    repeats = f" in {counted(capture.repeats, 'repeat')}" * (capture.repeats > 1)
    hardware = f" on {capture.hardware}" * bool(capture.hardware)
    return f"{counted(capture.steps, 'step')}{ranks}{repeats}{hardware}"
