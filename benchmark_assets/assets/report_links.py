"""Links the UI to pages of the report."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import dagster as dg

from benchmark_assets.catalog.project import Project
from resources.storage.buckets import BucketFolder

_SIGNED_IN_DOWNLOADS = "https://storage.cloud.google.com"


def report_link(project: Project, page: str) -> dg.MetadataValue[Any]:
    """Return where a page is served, or else where it is written."""
    report = project.site.report
    if url := report.url_of(page):
        return dg.MetadataValue.url(url)
    if report.path and report.path.startswith("gs://"):
        stored = str(BucketFolder.parse(report.path) / page).removeprefix("gs://")
        return dg.MetadataValue.url(f"{_SIGNED_IN_DOWNLOADS}/{quote(stored)}")
    own = report.path and project.folder / Path(report.path).expanduser()
    # A browser follows no link from a served page to a file, so this is a path to copy.
    return dg.MetadataValue.path(str((own or project.home / "report") / page))
