"""Defines the assets that stand in for those of a suite file that can't be loaded.

They have the check `suite_loads` and lack `no_regression`. So no old result shows them green,
and once the file is mended, the check that fails is gone and the old results are back.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import dagster as dg

from benchmark_assets.assets import partitions, run_identity
from benchmark_assets.assets.metadata import check_line
from benchmark_assets.assets.outlines import BrokenSuite
from benchmark_assets.assets.undocumented import (
    Materialized,
    add_tag,
    report_check,
    step_name,
    with_code,
)
from resources import markdown
from resources.model.records import fingerprint

CHECK = "suite_loads"
_NOTICES = "invalid_suites"


def build_stand_ins(broken: Sequence[BrokenSuite]) -> list[dg.AssetsDefinition]:
    assets = []
    for suite, spec in _specs(broken):
        check = dg.AssetCheckSpec(CHECK, asset=spec.key, description="Fails until the file loads.")
        assets.append(with_code(spec, partial(_refuse, suite), set(), check=check))
    return assets


def failed_checks(broken: Sequence[BrokenSuite]) -> list[dg.AssetCheckEvaluation]:
    """Return the result of each stand-in's check, which needs no run to be known."""
    return [
        dg.AssetCheckEvaluation(
            spec.key,
            CHECK,
            False,
            {},
            severity=dg.AssetCheckSeverity.ERROR,
            description=check_line(one.error),
        )
        for one, spec in _specs(broken)
    ]


def _refuse(suite: BrokenSuite, context: dg.AssetExecutionContext) -> Materialized:
    # A night that was queued is then resumed, if the file is mended in time.
    add_tag(context, run_identity.OUTAGE_TAG, context.run.run_id)
    failed = dg.AssetCheckResult(
        check_name=CHECK, passed=False, description=check_line(suite.error)
    )
    report_check(context, failed, None)
    raise dg.Failure(suite.error, allow_retries=False)


def _specs(broken: Sequence[BrokenSuite]) -> Iterator[tuple[BrokenSuite, dg.AssetSpec]]:
    steps: set[str] = set()
    for suite in broken:
        key = dg.AssetKey([_NOTICES, re.sub(r"[^A-Za-z0-9_-]", "_", suite.path.name)])
        if step_name(key) in steps:
            key = dg.AssetKey([_NOTICES, f"{key.path[1]}_{fingerprint(suite.path.name)[:6]}"])
        steps.add(step_name(key))
        yield from ((suite, spec) for spec in _specs_of(suite, key))


def _specs_of(suite: BrokenSuite, notice: dg.AssetKey) -> Iterator[dg.AssetSpec]:
    spec = partial(
        dg.AssetSpec,
        description=f"This suite file can't be loaded.\n\n{markdown.code_block(suite.error)}",
        metadata={"suite file": dg.MetadataValue.path(str(suite.path))},
    )
    yield spec(notice, group_name=_NOTICES)
    if not (outline := suite.outline):
        return
    partitioned = {
        partitions.RESULTS: partitions.result_partitions_of(outline.name, outline.cases),
        partitions.COMPARISON: partitions.build_partitions_of(outline.name),
    }
    after = {partitions.COMPARISON: partitions.RESULTS, partitions.HISTORY: partitions.COMPARISON}
    after |= zip(outline.searches, [partitions.COMPARISON, *outline.searches], strict=False)
    for name in (partitions.RESULTS, *after):
        yield spec(
            partitions.asset_key(outline.name, name),
            deps=[partitions.asset_key(outline.name, after[name])] if name in after else [],
            partitions_def=partitioned.get(name),
            group_name=partitions.group_name(outline.name),
        )
