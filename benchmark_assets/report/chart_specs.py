"""Loads the Vega-Lite definitions in `charts/`, which the site and the Dagster UI share."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

CHARTS = ("curves", "forest", "history", "steps", "sweep", "sweep_changes")
STATIC = Path(__file__).with_name("static")
Spec = dict[str, Any]


def chart_spec(name: str) -> Spec:
    """Return a chart's definition. Its colours are CSS variables, which follow the page's theme."""
    return _load(name) | _load("shared")


def in_light_colours(spec: Spec) -> Spec:
    """Replace the CSS variables with light colours, for an image, which has no style sheet."""
    light = (STATIC / "report.css").read_text(encoding="utf-8").partition("}")[0]
    colours = dict(re.findall(r"--([\w-]+): (#\w+);", light))
    coloured: Spec = json.loads(
        re.sub(r"var\(--([\w-]+)\)", lambda found: colours[found[1]], json.dumps(spec))
    )
    return coloured


def _load(name: str) -> Spec:
    path = Path(__file__).with_name("charts") / f"{name}.yaml"
    spec: Spec = yaml.safe_load(path.read_text(encoding="utf-8"))
    return spec
