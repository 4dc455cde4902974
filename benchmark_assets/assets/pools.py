"""Defines the Dagster pools that cap the number of runs on each target."""

import re

import dagster as dg

from benchmark_assets.assets.undocumented import apply_limits, stored_pools
from benchmark_assets.catalog.site import Site
from benchmark_assets.catalog.suite import Suite

COMPARISON_POOL = "comparisons"


def _pool_name(target: str) -> str:
    return f"target_{re.sub(r'[^A-Za-z0-9]', '_', target)}"


def pool_of(suite: Suite, site: Site) -> str:
    """Return the pool of the target with the lowest `max_runs`, as an asset has only one pool."""
    targets = sorted({case.settings.target for case in suite.cases.values()})
    return _pool_name(min(targets, key=lambda name: site.targets[name].max_runs))


def pool_limits(site: Site) -> dict[str, int]:
    limits = {_pool_name(name): target.max_runs for name, target in site.targets.items()}
    return {COMPARISON_POOL: 2, **limits}


def limit_new_pools(instance: dg.DagsterInstance, site: Site) -> None:
    """Store the pools that the instance does not know yet. Call this before runs are queued.

    When Dagster's queue first meets a pool, it launches all its runs, whatever `default_limit` is.
    """
    stored = stored_pools(instance)
    apply_limits(instance, {pool: n for pool, n in pool_limits(site).items() if pool not in stored})
