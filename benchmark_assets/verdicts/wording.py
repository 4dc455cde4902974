"""Puts verdicts into words and figures, which are the same in the terminal and the UI."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from benchmark_assets.readers.outcomes import TEST
from benchmark_assets.verdicts.decision import CONFIDENCE
from resources.model.records import Build, Judgement
from resources.resolvers.pip_resolver import package_name
from resources.text import first_few

_WIDEST = 4
"""An interval's ends are shown only if they are at most this factor apart."""
_PACKAGES_SHOWN = _CASES_SHOWN = 3
HEADINGS = ("Case", "Metric", "Stable", "Nightly", "Change", f"{CONFIDENCE:.0%} interval", "Rounds")


def series_name(metric: str, dimensions: Mapping[str, str]) -> str:
    if metric == TEST and dimensions.keys() == {TEST}:
        return dimensions[TEST]
    labels = ", ".join(f"{name}={value}" for name, value in dimensions.items())
    return f"{metric} ({labels})" if labels else metric


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit == "s" and 1e-12 < value < 1e-4:  # Below this, the number would get an exponent.
        value, unit = (value * 1e6, "us") if value >= 1e-6 else (value * 1e9, "ns")
    return (f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}") + f" {unit}".rstrip()


def percent(change: float | None) -> str:
    if change is None:
        return ""
    return f"{change:+.1%}" if change < 100 else f"×{change + 1:.3g}"


def interval(row: Judgement) -> str:
    """Return the interval's two ends or, if they are too far apart, the little that it shows."""
    if row.low is None or row.high is None:
        return ""
    text = f"{percent(row.low)} to {percent(row.high)}"
    if row.high - row.low > 1 and 1 + row.high > _WIDEST * (1 + row.low):
        text = "too wide to tell"
        if row.low > 0 or row.high < 0:
            text = f"{percent(min(row.low, row.high, key=abs))} or beyond"
    return text if row.confidence == CONFIDENCE else f"{text} (at {row.confidence:.0%})"


def cells(row: Judgement) -> tuple[str, ...]:
    """Return the text under each of `HEADINGS`."""
    return (
        row.case_name,
        series_name(row.metric, row.dimensions),
        quantity(row.stable, row.unit),
        quantity(row.nightly, row.unit),
        percent(row.change),
        interval(row),
        str(row.rounds),
    )


def worst_first(rows: Sequence[Judgement]) -> list[Judgement]:
    return sorted(rows, key=lambda row: row.verdict.rank)


def for_display(rows: Sequence[Judgement]) -> list[Judgement]:
    """Sort the worst first, and cut long lists of dimensions to those that tell rows apart."""
    values: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        for name, value in row.dimensions.items():
            values[name].append(value)
    shared = {name for name, seen in values.items() if len(seen) > 1 and len(set(seen)) == 1}

    def shortened(row: Judgement) -> Judgement:
        telling = {name: value for name, value in row.dimensions.items() if name not in shared}
        return row.model_copy(update={"dimensions": telling})

    return [shortened(row) if len(row.dimensions) > 2 else row for row in worst_first(rows)]


def tally(rows: Sequence[Judgement]) -> str:
    counts = Counter(row.verdict for row in worst_first(rows))
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())


def remarks_of(rows: Sequence[Judgement]) -> list[str]:
    """Return each remark once, after the cases that it is about unless that is all of them."""
    cases: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        for remark in row.remarks:
            cases[remark][row.case_name] = None
    count = len({row.case_name for row in rows if row.attempt})
    return [
        remark if len(own) >= count else f"{', '.join(first_few([*own], _CASES_SHOWN))}: {remark}"
        for remark, own in cases.items()
    ]


def describe_build(build: Build) -> str:
    """Describe the pins that a person asked for, without their dependencies."""
    parts = []
    if image := build.image:
        tag = f":{image.tag}" if image.tag else ""
        parts.append(f"{image.repository}{tag}@{image.digest[:19]}")
    if build.overlay:
        changed = [f"+{n}=={v}" if v else f"-{n}" for n, v in build.overlay.packages.items()]
        parts += first_few(changed, _PACKAGES_SHOWN)
    if build.pip:
        versions = {package_name(pin): pin for pin in build.pip.resolved}
        parts += [versions.get(package_name(asked), asked) for asked in build.pip.asked]
        if len(parts) > _PACKAGES_SHOWN + 1:
            parts[_PACKAGES_SHOWN:] = [f"and {len(parts) - _PACKAGES_SHOWN} more"]
    parts += [f"{pin.name}@{pin.commit[:12]}" for pin in build.git]
    parts += [f"{name}={shlex.quote(value)}" for name, value in build.env.items()]
    return " ".join(parts) or "whatever is on the PATH"
