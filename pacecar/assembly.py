"""Puts a project's Dagster definitions together."""

import dagster as dg

from benchmark_assets.assets.comparison import build_comparison_asset
from benchmark_assets.assets.history import build_history_asset
from benchmark_assets.assets.outlines import broken_suites
from benchmark_assets.assets.pools import pool_limits
from benchmark_assets.assets.report import build_report_asset
from benchmark_assets.assets.results import build_results_asset
from benchmark_assets.assets.searches import search_specs
from benchmark_assets.assets.stand_ins import build_stand_ins
from benchmark_assets.catalog.project import Catalog, Project
from benchmark_assets.catalog.site import Site
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.execution.progress import Progress
from pacecar.services import Services
from resources.configurable import resources_of
from resources.errors import PacecarError
from sensors.compacting import build_compaction_sensor
from sensors.comparisons import build_comparison_sensor
from sensors.image_tags import build_image_sensor
from sensors.outbox import build_outbox_sensor
from sensors.removed_suites import build_removal_sensor
from sensors.reporting import build_report_sensor
from sensors.retiring import build_retention_sensor
from sensors.schedules import build_schedules
from sensors.searches import build_bisection_sensor
from sensors.sweeping import build_sweep_sensor
from sensors.upkeep import build_upkeep_sensor


def assemble(
    project: Project, catalog: Catalog, progress: Progress | None = None
) -> dg.Definitions:
    site = project.site
    catalog, assets = accepted_by_dagster(catalog, site)
    suites = list(catalog.suites.values())
    broken = broken_suites(project, catalog)
    outlines = [suite.outline for suite in broken if suite.outline]
    names = [*catalog.suites, *(outline.name for outline in outlines)]
    sensors = [
        build_upkeep_sensor(project, suites, broken, pool_limits(site)),
        build_removal_sensor(project),
    ]
    if suites:
        sensors.append(build_comparison_sensor(catalog.suites))
    if names:
        sensors.append(build_report_sensor(project, suites))
    if suites and site.alerts:
        from sensors.alerts import build_alert_sensor

        sensors.append(build_alert_sensor(project, suites))
    if tagged := [suite for suite in suites if suite.builds[suite.candidate].has_tags]:
        sensors.append(build_image_sensor(tagged, site.is_prod, site.poll_images_every))
    if bisected := [suite for suite in suites if suite.spec.bisect or suite.spec.isolate]:
        sensors.append(build_bisection_sensor(bisected, site.is_prod))
    if not all(target.is_local for target in site.targets.values()):
        sensors.append(build_sweep_sensor(catalog.suites))
    # Both exist with either kind of warehouse, as a user's own definitions may swap it.
    sensors.append(build_compaction_sensor(started=site.warehouse.kind == "embedded"))
    if suites:
        sensors.append(build_outbox_sensor(catalog.suites, site.warehouse.kind != "embedded"))
    if site.retention.model_fields_set:
        sensors.append(build_retention_sensor(project, suites))
    return dg.Definitions(
        assets=[
            *assets,
            *([build_report_asset(project, names)] if names else []),
            *build_stand_ins(broken),
        ],
        sensors=sensors,
        schedules=build_schedules(suites, site.is_prod, outlines),
        resources=resources_of(Services(project))
        | {"project": project, "progress": progress or Progress()},
        # A run is one step, so a process for the step would only add seconds of imports.
        executor=dg.in_process_executor,
    )


def accepted_by_dagster(catalog: Catalog, site: Site) -> tuple[Catalog, list[dg.AssetsDefinition]]:
    """Return the catalog with the suites that Dagster refuses as faults, and the others' assets."""
    accepted, assets = Catalog({}, dict(catalog.faults)), []
    times: set[tuple[str | None, str]] = set()
    for name, suite in catalog.suites.items():
        time = suite.spec.trigger.cron, suite.spec.trigger.timezone
        try:
            if time not in times:
                build_schedules([suite], started=False)
                times.add(time)
            assets += _assets_of(suite, site)
            accepted.suites[name] = suite
        except Exception as error:  # Dagster's checks raise errors of several unrelated types.
            message = f"{suite.path}: Dagster refuses this suite. {error}"
            accepted.faults[suite.path] = PacecarError(message)
    return accepted, assets


def _assets_of(suite: Suite, site: Site) -> list[dg.AssetsDefinition]:
    assets = [
        build_results_asset(suite, site),
        build_comparison_asset(suite, site),
        build_history_asset(suite),
    ]
    return assets + [dg.AssetsDefinition(specs=[spec]) for spec in search_specs(suite)]
