"""A project is a folder with `suites/*.yaml` and perhaps `pacecar.yaml` and `quarantine.yaml`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmark_assets.catalog.loading import load_suite
from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.catalog.site import Site
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.catalog.yaml_file import YamlFile
from resources.errors import PacecarError, suggest
from resources.model.former_names import FormerNames

BUNDLED = Path(__file__).parents[1] / "suites"
_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Catalog:
    suites: dict[str, Suite]
    faults: dict[Path, PacecarError]
    """This holds the error of each file that could not be loaded."""

    def may_have(self, name: str) -> bool:
        """Return whether a suite has or had that name. A file that can't be loaded might be any."""
        former = (old for suite in self.suites.values() for old in suite.spec.renamed_from)
        return bool(self.faults) or name in self.suites or name in former

    def ready(self) -> "Catalog":
        """Return a catalog in which the suites that still lack site settings count as faults."""
        ready = Catalog({}, dict(self.faults))
        for name, suite in self.suites.items():
            try:
                suite.require_site()
                ready.suites[name] = suite
            except PacecarError as fault:
                ready.faults[suite.path] = fault
        return ready


class Project:
    def __init__(self, folder: Path | str | None = None) -> None:
        """Open `folder`, else `$PACECAR_PROJECT`, else the nearest folder up with a site file."""
        folder = folder or os.environ.get("PACECAR_PROJECT")
        if not folder:
            here = Path.cwd()
            folder = next((up for up in (here, *here.parents) if _site_file(up)), here)
        self.folder = Path(folder).absolute()
        if not self.folder.is_dir():
            raise PacecarError(f"The project {folder} is no folder. `pacecar init` makes one.")
        self.suites_folder = self.folder / "suites"
        self.home = Path(os.environ.get("PACECAR_HOME") or self.folder / ".pacecar").absolute()
        self.is_temporary = False
        """If true, the project serves one command, and Dagster keeps no record of its runs."""
        self._by_path: dict[str, Suite] = {}

    @cached_property
    def site_file(self) -> YamlFile | None:
        path = _site_file(self.folder)
        return YamlFile(path) if path else None

    @cached_property
    def site(self) -> Site:
        return self.site_file.validate(Site) if self.site_file else Site()

    @cached_property
    def catalog(self) -> Catalog:
        """Return the project's own suites or, if it has none, the demo."""
        site = self.site
        catalog = Catalog({}, {})
        taken: dict[str, Path] = {}
        for path in _suite_files(self.suites_folder) or [BUNDLED / "demo.yaml"]:
            try:
                suite = load_suite(path, site)
                first = taken.setdefault(folded_name(suite.name), path)
                if first != path:
                    message = f"{first} has taken the name {suite.name!r}. Rename one of them."
                    raise YamlFile(path).error(["name"], message)
                catalog.suites[suite.name] = suite
            except PacecarError as fault:
                catalog.faults[path] = fault
        for suite in [suite for suite in catalog.suites.values() if suite.spec.renamed_from]:
            try:
                _check_former_names(suite, catalog.suites.values())
            except PacecarError as fault:
                catalog.faults[catalog.suites.pop(suite.name).path] = fault
        return catalog

    def former_names(self) -> dict[str, FormerNames]:
        """Return the former names of the project's suites, and of those asked for by path."""
        return self._former_names | _former_names_in(self._by_path.values())

    @cached_property
    def _former_names(self) -> dict[str, FormerNames]:
        return _former_names_in(self.catalog.suites.values())

    @property
    def quarantine_file(self) -> Path:
        """Return the path of the quarantine file, whether or not it exists."""
        paths = [self.folder / f"quarantine{suffix}" for suffix in _SUFFIXES]
        present = [path for path in paths if os.path.lexists(path)]
        if len(present) > 1:
            raise PacecarError(f"{paths[0]} and {paths[1].name} both exist. Merge them into one.")
        return (present or paths)[0]

    def quarantine(self) -> Quarantine:
        """Read the quarantine file afresh, so that an edit or an expiry needs no reload."""
        path = self.quarantine_file
        return Quarantine.read(path) if os.path.lexists(path) else Quarantine()

    def quarantine_or_fault(self) -> Quarantine:
        """Read the quarantine without raising: an invalid file covers nothing and sets `fault`."""
        try:
            return self.quarantine()
        except PacecarError as error:
            return Quarantine(fault=f"Nothing is quarantined until this is fixed: {error}")

    def suite(self, name_or_path: str) -> Suite:
        """Return the suite in that file, else the project's or the bundled one of that name."""
        path = Path(name_or_path)
        if path.suffix.lower() in _SUFFIXES or len(path.parts) > 1:
            suite = load_suite(path, self.site)
            if suite.spec.renamed_from:
                _check_former_names(suite, self.catalog.suites.values())
            self._by_path[suite.name] = suite
            return suite
        for file, fault in self.catalog.faults.items():
            if name_or_path in (file.stem, declared_name(file)):
                raise fault
        if name_or_path in self.catalog.suites:
            return self.catalog.suites[name_or_path]
        files = {suite.path.stem: suite.path for suite in self.catalog.suites.values()}
        files = {file.stem: file for file in _suite_files(BUNDLED)} | files
        if name_or_path in files:
            return load_suite(files[name_or_path], self.site)
        hint = suggest(name_or_path, [*self.catalog.suites, *files])
        for name, former in self._former_names.items():
            if name_or_path in former.suites:
                hint = f"It was renamed to {name!r}, which has its history."
        faults = "".join(f"\n{fault}" for fault in self.catalog.faults.values())
        raise PacecarError(f"{self.folder} has no suite {name_or_path!r}. {hint}{faults}")


def folded_name(name: str) -> str:
    """Return what no two suites may share, as Dagster and SQL can't tell `a-b` from `A_b`."""
    return name.lower().replace("-", "_")


def _former_names_in(suites: Iterable[Suite]) -> dict[str, FormerNames]:
    found = {}
    for suite in suites:
        cases = {old: case.name for case in suite.cases.values() for old in case.renamed_from}
        if cases or suite.spec.renamed_from:
            found[suite.name] = FormerNames([*dict.fromkeys(suite.spec.renamed_from)], cases)
    return found


def _check_former_names(suite: Suite, suites: Iterable[Suite]) -> None:
    for other in (other for other in suites if other.name != suite.name):
        for old in suite.spec.renamed_from:
            if old == other.name:
                message = f"{other.path} still has the name {old!r}. Remove that file, or this key."
                raise YamlFile(suite.path).error(["renamed_from"], message)
            if old in other.spec.renamed_from:
                message = f"{other.path} claims the history of {old!r} too. Only one can have it."
                raise YamlFile(suite.path).error(["renamed_from"], message)


def _site_file(folder: Path) -> Path | None:
    paths = (folder / f"pacecar{suffix}" for suffix in _SUFFIXES)
    return next((path for path in paths if path.is_file()), None)


def _suite_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES)


def declared_name(path: Path) -> object:
    try:
        data = YamlFile(path).data
    except PacecarError:
        return None
    return data.get("name") if isinstance(data, dict) else None
