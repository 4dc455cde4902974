"""Tells which suite a file that can't be loaded belongs to."""

from collections.abc import Collection
from pathlib import Path

from benchmark_assets.catalog.project import Project
from resources.errors import PacecarError
from resources.model.finding_rows import FindingRow
from resources.warehouse.base import Warehouse


def faults_by_suite(
    project: Project, names: Collection[str], warehouse: Warehouse
) -> dict[str, str]:
    """Return the error of each of these suites that can't run because of its file."""
    catalog = project.catalog
    faults = catalog.ready().faults
    found = {n: faults[s.path] for n, s in catalog.suites.items() if s.path in faults}
    absent = [name for name in names if name not in catalog.suites] if catalog.faults else []
    for name in absent:
        try:
            project.suite(name)
        except PacecarError as error:
            if error in catalog.faults.values():
                found[name] = error
    # A file that is not even YAML declares no name, but a finding remembers where it came from.
    if unknown := set(absent) - found.keys():
        files = warehouse.scan(FindingRow, ["suite", "suite_file", "noted_at"])
        newest = {row["suite"]: row["suite_file"] for row in files.sort_by("noted_at").to_pylist()}
        for name in unknown:
            if fault := catalog.faults.get(Path(newest.get(name) or "")):
                found[name] = fault
    return {name: str(fault) for name, fault in found.items()}
