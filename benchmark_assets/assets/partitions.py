"""Defines the asset keys, partitions and tags that Dagster knows a suite by."""

from collections.abc import Iterable

import dagster as dg

from benchmark_assets.assets.undocumented import PARTITION_TAG, assets_of
from benchmark_assets.catalog.suite import Suite

RESULTS = "results"
COMPARISON = "comparison"
HISTORY = "history"
ALSO_TAG = "pacecar/also_compares"
"""This tag lists, space-separated, the builds that a comparison run judges beside its own."""


def asset_key(suite: str, asset: str) -> dg.AssetKey:
    return dg.AssetKey([suite, asset])


def group_name(suite: str) -> str:
    return suite.replace("-", "_")


def builds_name(suite: str) -> str:
    return f"{suite}_builds"


def build_partitions(suite: Suite) -> dg.DynamicPartitionsDefinition:
    return build_partitions_of(suite.name)


def build_partitions_of(suite: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=builds_name(suite))


def result_partitions(suite: Suite) -> dg.MultiPartitionsDefinition:
    return result_partitions_of(suite.name, suite.cases)


def result_partitions_of(suite: str, cases: Iterable[str]) -> dg.MultiPartitionsDefinition:
    by_case = dg.StaticPartitionsDefinition(list(cases))
    return dg.MultiPartitionsDefinition({"build": build_partitions_of(suite), "case": by_case})


def result_key(build: str, case: str) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"build": build, "case": case})


def split_key(key: str) -> tuple[str, str]:
    """Return a partition's build and case. Some ways of starting a run give a plain string."""
    build, _, case = key.rpartition("|")
    return build, case


def builds_in(run: dg.DagsterRun, asset: str) -> list[tuple[str, str]]:
    """Return the suite and key of each build for which a run materializes `asset`."""
    key = run.tags.get(PARTITION_TAG)
    if not key:
        return []
    builds = [split_key(key)[0] or key, *run.tags.get(ALSO_TAG, "").split()]
    suites = [k.path[0] for k in assets_of(run) if list(k.path[1:]) == [asset]]
    return [(suite, build) for suite in suites for build in builds]
