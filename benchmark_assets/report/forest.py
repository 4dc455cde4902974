"""Draws the forest plot: each series' change, with its interval, threshold and trials."""

import base64
import logging
import math
from collections.abc import Iterable, Sequence
from typing import Any

from benchmark_assets.report.chart_specs import chart_spec, in_light_colours
from benchmark_assets.verdicts.decision import CONFIDENCE
from benchmark_assets.verdicts.wording import for_display, percent, series_name
from resources.model.records import Judgement

IMAGE_ROWS = 12
_MOST_DOTS = 50
_LONGEST_NAME = 300
_KEY = (
    f"◆ change, with its {CONFIDENCE:.0%} interval · shaded: within the threshold · "
    "○ stable trial · ● nightly trial"
)


def forest_markdown(verdicts: Sequence[Judgement]) -> str:
    """Draw the worst series, if any, as a Markdown image, on white so as to suit any theme."""
    try:
        return _markdown([row for row in verdicts if rounded(row.change) is not None])
    except Exception:  # A failed drawing must not fail the comparison.
        logging.getLogger(__name__).warning("Could not draw the forest plot.", exc_info=True)
        return ""


def _markdown(verdicts: Sequence[Judgement]) -> str:
    if not verdicts:
        return ""
    import vl_convert

    rows = [forest_row(row) for row in for_display(largest_first(verdicts))[:IMAGE_ROWS]]
    frame = {"width": 640, "padding": 14, "background": "var(--card)"}
    spec = in_light_colours(chart_spec("forest") | frame) | {"datasets": {"rows": rows}}
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    image = f"![Forest plot](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
    cut = f"The worst {len(rows)} of {len(verdicts):,} series. " if verdicts[len(rows) :] else ""
    return f"{image}\n\n{cut}{_KEY}"


def largest_first(verdicts: Iterable[Judgement]) -> list[Judgement]:
    return sorted(verdicts, key=lambda row: -abs(rounded(row.change) or 0))


def forest_row(row: Judgement) -> dict[str, Any]:
    """Return the data for one row of `charts/forest.yaml`, as `static/rows.js` does."""
    centre, reach = rounded(row.accepted) or 0, rounded(row.threshold) or 0
    name = f"{row.case_name} · {series_name(row.metric, row.dimensions)}"[:_LONGEST_NAME]
    return {
        "name": "".join(character if character.isprintable() else " " for character in name),
        "verdict": row.verdict.value,
        "says": percent(row.change),
        "change": rounded(row.change),
        "low": rounded(row.low),
        "high": rounded(row.high),
        "band": [rounded((1 + centre) * (1 + side) - 1) for side in (-reach, reach)],
        "dots": dots_of(row),
    }


def rounded(value: float | None) -> float | None:
    """Round to five digits for JSON. Return None for NaN and infinity, which JSON lacks."""
    return float(f"{value:.5g}") if value is not None and math.isfinite(value) else None


def dots_of(row: Judgement) -> list[tuple[float, str, bool]]:
    """Return each trial's change from the old level, its channel, and whether it was left out."""
    level = row.baseline or row.stable
    if not level:
        return []
    return [
        (change, channel, number in row.stragglers)
        for channel, values in (("stable", row.stable_values), ("nightly", row.nightly_values))
        for number, value in enumerate(values[:_MOST_DOTS], 1)
        if (change := rounded(value / level - 1)) is not None
    ]
