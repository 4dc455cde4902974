"""Defines the asset `report`, which writes the static site."""

from collections.abc import Sequence

import dagster as dg

from benchmark_assets.assets import partitions
from benchmark_assets.assets.failures import explained
from benchmark_assets.assets.under_way import builds_under_way
from benchmark_assets.catalog.project import Project
from resources.warehouse.base import Warehouse

REPORT = dg.AssetKey("report")


def build_report_asset(project: Project, suites: Sequence[str]) -> dg.AssetsDefinition:
    @dg.asset(
        key=REPORT,
        description="A static site: what broke or slowed, since when, whose it is, what it cost.",
        deps=[partitions.asset_key(suite, partitions.HISTORY) for suite in suites],
        group_name="report",
    )
    def report(
        context: dg.AssetExecutionContext, warehouse: dg.ResourceParam[Warehouse]
    ) -> dg.MaterializeResult:  # type: ignore[type-arg]  # With one, Dagster would store a value.
        from benchmark_assets.report.site import write_report  # Other runs need no templates.

        with explained(context):
            # The daemon's queue is what starts this run.
            busy = builds_under_way(context.instance, has_daemon=True)
            written = write_report(project, warehouse, is_under_way=lambda s, b: (s, b) in busy)
        url = project.site.report.url
        return dg.MaterializeResult(
            metadata={
                **({"url": dg.MetadataValue.url(url)} if url else {}),
                "front page": dg.MetadataValue.path(written.front_page),
                "suites": written.suites,
                "open findings": written.open_findings,
            }
        )

    return report
