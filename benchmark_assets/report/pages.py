"""Renders templates into a site's folder. Users' text is escaped wherever it goes."""

import hashlib
import re
from collections.abc import Collection
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from benchmark_assets.builds.differences import compare_link, describe
from benchmark_assets.report import links
from benchmark_assets.report.chart_specs import CHARTS, STATIC, chart_spec
from benchmark_assets.verdicts import wording
from benchmark_assets.verdicts.decision import CONFIDENCE
from benchmark_assets.verdicts.judge import describe_ending
from resources.grouping import grouped
from resources.storage.buckets import BucketFolder
from resources.text import counted

_COMMITS = re.compile(r" \((https://github\.com/[\w./-]+)\)$")


class Pages:
    def __init__(self, folder: Path, dagster_url: str, earlier: Collection[str] = ()) -> None:
        """`earlier` has the addresses of the files that are published already."""
        self._folder, self._earlier = folder, set(earlier)
        self._earlier_pages = grouped(
            sorted(name for name in earlier if name.endswith(".html") and links.suite_of(name)),
            links.suite_of,
        )
        self._written: set[str] = set()
        self._kept: set[str] = set()
        specs = as_json({name: chart_spec(name) for name in CHARTS})
        assets = {path.name: path.read_text(encoding="utf-8") for path in STATIC.iterdir()}
        assets |= {"vega.js": _vega(), "specs.js": f"const SPECS = {specs};"}
        self._shared = {
            "assets": {name: self.attach(f"assets/{name}", text) for name, text in assets.items()},
            "dagster": dagster_url.rstrip("/"),
        }

    @property
    def kept(self) -> set[str]:
        """Return the published files that must stay: the kept pages, and what they may load."""
        assets = {name for name in self._earlier if name.startswith("assets/")}
        return self._kept | assets if self._kept else set()

    def keep(self, address: str) -> bool:
        """Leave a published page as it is. Return False if there is none."""
        if address in self._earlier:
            self._kept.add(address)
        return address in self._earlier

    def has(self, address: str) -> bool:
        return address in self._written or address in self._kept

    def left_behind(self, suite: str | None = None) -> list[str]:
        """Return the published pages, of one suite or all, that are neither written nor kept."""
        suites = [suite] if suite else list(self._earlier_pages)
        return [a for name in suites for a in self._earlier_pages.get(name, []) if not self.has(a)]

    def render(self, template: str, address: str, **values: Any) -> None:
        page = _templates().get_template(template)
        self.write(address, page.render(root="../" * address.count("/"), **self._shared, **values))

    def attach(self, address: str, text: str) -> str:
        """Write a file and return its address, with a digest so that versions never mix."""
        stem, _, suffix = address.rpartition(".")
        address = f"{stem}-{hashlib.sha256(text.encode()).hexdigest()[:10]}.{suffix}"
        self.write(address, text)
        return address

    def write(self, address: str, text: str) -> None:
        self._written.add(address)
        path = self._folder / address
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")


def as_json(data: object) -> Markup:
    """Return JSON that is safe inside a <script> element."""
    return Markup(to_json(data, inf_nan_mode="null").decode().replace("<", "\\u003c"))


def _artifacts_url(place: str) -> str:
    """Return a bucket folder's page. A browser follows no link from the web to a local folder."""
    return BucketFolder.parse(place).console_url if place.startswith("gs://") else ""


def _split_links(text: str) -> list[tuple[str, str]]:
    """Split each line of a stored list of differences into its words and its link, if any."""
    return [
        (line[: found.start()], found[1]) if (found := _COMMITS.search(line)) else (line, "")
        for line in text.splitlines()
    ]


def _moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


@cache
def _vega() -> str:
    import vl_convert

    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # Its stub lacks the default.
    # In a function, or its minified names would clash with those of our scripts.
    return f"(() => {{{bundle}\n}})();"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"links": links, "wording": wording, "confidence": f"{CONFIDENCE:.0%}"}
    environment.filters |= {
        "artifacts_url": _artifacts_url,
        "compare_link": compare_link,
        "counted": counted,
        "described": describe,
        "ending": describe_ending,
        "json": as_json,
        "moment": _moment,
        "split_links": _split_links,
    }
    return environment
