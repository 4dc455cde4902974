"""Describes an isolation in the same words for the terminal, the alerts and the pages."""

import shlex
from collections.abc import Collection, Sequence

from benchmark_assets.builds.differences import Difference, describe
from benchmark_assets.isolation.readings import Mix
from benchmark_assets.verdicts.wording import percent, series_name
from resources.model.isolation_rows import Ingredient, IsolationRow
from resources.text import abridged, counted, first_few

_MOST_NAMED = 4
_MOST_LISTED = 12


def describe_ingredient(one: Ingredient) -> str:
    name = f"{one.variable} {one.name}" if one.variable else one.name
    if (
        one.kind == "flag"
        and one.name in (one.stable, one.nightly)
        and not (one.stable and one.nightly)
    ):
        text = f"flag {name}: {'added' if one.nightly else 'removed'}"
    else:
        kind = "env" if one.kind == "flag" else one.kind
        text = one.kind + describe(Difference(kind, name, one.stable, one.nightly)).removeprefix(
            kind
        )
    remarks = "; ".join(filter(None, [percent(one.change), one.note]))
    return f"{text} ({remarks})" if remarks else text


def describe_step(row: IsolationRow, old: Mix, new: Mix, seeks_verdict: bool) -> str:
    def names(numbers: Collection[int]) -> str:
        return abridged([row.units[n].ingredients[0].name for n in sorted(numbers)], _MOST_NAMED)

    added, left_out = new.applied - old.applied, set(range(len(row.units))) - new.applied
    if new.on_bad or (not old.applied and len(left_out) < len(added) and seeks_verdict):
        what = f"{row.bad} without {names(left_out)}" if left_out else row.bad
        what += f", against {row.good}"
    elif added:
        base = f" and {len(old.applied)} cleared" if old.applied else ""
        what = f"adding {counted(len(added), 'difference')} ({names(added)}) to {row.good}{base}"
    else:
        what = f"{row.good} against itself"
    return what + ", until there is a verdict" * seeks_verdict


def subject(row: IsolationRow) -> str:
    return (
        f"{row.case_name}, {series_name(row.metric, row.dimensions)}, from {row.good} to {row.bad}"
    )


def as_json(row: IsolationRow) -> dict[str, object]:
    keys = ("causes", "trials", "state", "good", "bad", "metric", "dimensions", "share")
    keys_of_doubt = ("suspects", "outside", "with_causes", "without_causes")
    return {key: getattr(row, key) for key in (*keys, *keys_of_doubt)} | {
        "case": row.case_name,
        "reason": row.reason or None,
        "ruled_out": _cleared(row) if row.state == "failed" else [],
        "reproduce": reproduce_command(row) or None,
    }


def causes_in_brief(row: IsolationRow) -> str:
    """Name the causes in one line, or say why there are none."""
    if row.state == "running":
        return "being searched for"
    if row.state == "found":
        return "; ".join(first_few([*map(describe_ingredient, row.causes)], _MOST_NAMED))
    return f"not found: {row.reason.rstrip('.')}"


def headline(row: IsolationRow) -> str:
    if row.state == "running":
        return f"Step {len(row.steps)}: {row.doing}."
    if row.state == "found":
        return f"The cause is {causes_in_brief(row)}."
    return f"No cause is confirmed: {row.reason.rstrip('.')}."


def facts(row: IsolationRow) -> dict[str, list[str]]:
    """Return what an ended isolation showed, as lines by their label."""
    is_found = row.state == "found"
    shown = {
        "Followed": [subject(row)],
        "Causes": _listed(row.causes),
        "Confirmed": _confirmations(row) if is_found else [],
        "Note": [row.reason] if is_found and row.reason else [],
        "Not ruled out": _listed(row.suspects),
        "Ruled out": _listed(_cleared(row)) if row.state == "failed" else [],
        "Could not be mixed": first_few(row.outside, _MOST_LISTED)
        if not is_found or row.reason
        else [],
        "Reproduce it": [reproduce_command(row)] if row.reproduce else [],
    }
    return {label: lines for label, lines in shown.items() if lines}


def reproduce_command(row: IsolationRow) -> str:
    words = ["pacecar", "run", row.suite, "--build", row.reproduce, "--case", row.case_name]
    return shlex.join(words) if row.reproduce else ""


def _confirmations(row: IsolationRow) -> list[str]:
    if row.with_causes is None:
        lines = [f"{row.good} with these is {'broken' if row.is_breakage else 'worse'}"]
        return lines + [f"{row.bad} without them is fine"] * (not row.reason)
    share = f", which is {row.share:.0%} of the regression" if row.share is not None else ""
    lines = [f"{row.good} with these is {row.with_causes:.1%} worse{share}"]
    if (rest := row.without_causes) is not None:
        side = "worse" if rest >= 0 else "better"
        lines.append(f"{row.bad} without them is {abs(rest):.1%} {side} than {row.good}")
    return lines


def _cleared(row: IsolationRow) -> list[Ingredient]:
    return [one for unit in row.units for one in unit.ingredients if one not in row.suspects]


def _listed(ingredients: Sequence[Ingredient]) -> list[str]:
    return first_few([*map(describe_ingredient, ingredients)], _MOST_LISTED)
