"""Tells which assets a suite file that can't be loaded stands for.

The file may be past reading, so a sensor keeps an outline of each suite while it still loads.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter

from benchmark_assets.assets.searches import searches_of
from benchmark_assets.catalog.project import Catalog, Project, declared_name, folded_name
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.catalog.suite_spec import check_suite_name
from benchmark_assets.catalog.trigger_spec import TriggerSpec
from benchmark_assets.catalog.yaml_file import MAX_BYTES

_FILE = "suite_outlines.json"
_NAME_LINE = re.compile(rb"""^name:[ \t]*["']?([\w-]+)""", re.MULTILINE)


class Outline(BaseModel):
    name: str
    cases: list[str] = ["default"]
    searches: list[str] = []
    cron: str | None = None
    timezone: str = "UTC"

    @property
    def trigger(self) -> TriggerSpec:
        return TriggerSpec.model_construct(cron=self.cron, timezone=self.timezone)


class BrokenSuite(NamedTuple):
    path: Path
    error: str
    outline: Outline | None
    """This is None if the file has no name, or one that another file has."""


_BY_FILE = TypeAdapter(dict[str, Outline])


def broken_suites(project: Project, catalog: Catalog) -> list[BrokenSuite]:
    """Return each faulty file, with the outline that it last had or else the best guess."""
    if not catalog.faults:
        return []
    kept = _kept(project)
    # These were read, but lack site settings or were refused. Their cron may be the cause.
    read = {
        suite.path: _outline_of(suite).model_copy(update={"cron": None})
        for suite in project.catalog.suites.values()
        if suite.path in catalog.faults
    }
    taken, found = {folded_name(name) for name in catalog.suites}, []
    # Of two files with one name, the one that has had the assets keeps them.
    for path in sorted(catalog.faults, key=lambda path: (path.name not in kept, path)):
        outline = kept.get(path.name) or read.get(path) or _guessed(path)
        if outline and folded_name(outline.name) in taken:
            outline = None
        elif outline:
            taken.add(folded_name(outline.name))
        found.append(BrokenSuite(path, str(catalog.faults[path]), outline))
    return found


def keep_outlines(project: Project, suites: Iterable[Suite], broken: Iterable[BrokenSuite]) -> None:
    """Store the outlines of the suites that load. A broken file keeps the one that it had."""
    kept = _kept(project)
    outlines = {one.path.name: kept[one.path.name] for one in broken if one.path.name in kept}
    outlines |= {suite.path.name: _outline_of(suite) for suite in suites}
    if outlines != kept:
        project.home.mkdir(parents=True, exist_ok=True)
        draft = project.home / f"{_FILE}.{os.getpid()}"
        draft.write_bytes(_BY_FILE.dump_json(outlines))
        draft.replace(project.home / _FILE)


def _kept(project: Project) -> dict[str, Outline]:
    with suppress(OSError, ValueError):
        return _BY_FILE.validate_json((project.home / _FILE).read_bytes())
    return {}


def _outline_of(suite: Suite) -> Outline:
    return Outline(
        name=suite.name,
        cases=list(suite.cases),
        searches=searches_of(suite),
        cron=suite.spec.trigger.cron,
        timezone=suite.spec.trigger.timezone,
    )


def _guessed(path: Path) -> Outline | None:
    for name in (declared_name(path) or _name_line(path), path.stem):
        with suppress(ValueError):
            return Outline(name=check_suite_name(str(name or "")))
    return None


def _name_line(path: Path) -> str:
    """Return what looks like the suite's name in a file that is no longer YAML."""
    with suppress(OSError), path.open("rb") as file:
        if match := _NAME_LINE.search(file.read(MAX_BYTES)):
            return match[1].decode()
    return ""
