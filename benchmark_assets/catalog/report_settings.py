"""Defines what `pacecar.yaml` can say about the report."""

from typing import Annotated

from pydantic import AfterValidator

from resources.config.sections import Section, shaped
from resources.storage.buckets import folder_or_bucket

WebAddress = Annotated[
    str, shaped(r"(?ais)https?://.*", "a web address. Begin it with https:// or http://")
]


class ReportSettings(Section):
    """Says where the report is written, and where people find it."""

    path: Annotated[str, AfterValidator(folder_or_bucket)] | None = None
    """This is the report's own folder or gs:// URL, by default `report` in the state folder."""
    url: WebAddress | None = None
    """The report is served at this address, which alerts link to."""
    dagster_url: WebAddress = "http://127.0.0.1:3000"
    """The Dagster UI is served at this address, which links to runs use."""

    def url_of(self, page: str) -> str | None:
        """Return where a page is served, if the report is."""
        return self.url and f"{self.url.removesuffix('index.html').rstrip('/')}/{page}"
