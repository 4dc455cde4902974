"""Gives the addresses of the report's pages, relative to its front page. They never change."""

import re
from collections.abc import Mapping

from resources.model.records import fingerprint

FRONT_PAGE = "index.html"
SEARCH_INDEX = "search.js"
_PLAIN = re.compile(r"[a-z0-9][a-z0-9._-]{0,59}")


def finding_page(suite: str, finding: str) -> str:
    return f"suites/{suite}/findings/{slug(finding)}.html"


def comparison_page(suite: str, build: str) -> str:
    return f"suites/{suite}/builds/{slug(build)}.html"


def suite_page(suite: str) -> str:
    return f"suites/{suite}/index.html"


def log_page(suite: str, trial_id: str) -> str:
    return f"suites/{suite}/logs/{slug(trial_id)}.html"


def series_page(suite: str) -> str:
    """Return the address of the page that shows the series whose id follows `#id=`."""
    return f"suites/{suite}/series.html"


def suite_of(address: str) -> str:
    """Return the suite that an address is under, or an empty text."""
    return address.split("/")[1] if address.startswith("suites/") else ""


def in_suite(address: str, suite: str) -> str:
    """Return the address that a suite's page has under another name of that suite."""
    return f"suites/{suite}/{address.split('/', 2)[-1]}"


def is_log(address: str) -> bool:
    return address.split("/")[2:-1] == ["logs"]


def series_id(case_name: str, metric: str, dimensions: Mapping[str, str]) -> str:
    return fingerprint(case_name, metric, dimensions)[:12]


def slug(name: str) -> str:
    """Return a name that is safe in a URL and as a file name, even where case is ignored."""
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    return f"{readable}~{fingerprint(name)[:10]}".lstrip("~")
