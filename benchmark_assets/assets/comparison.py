"""Defines the asset `SUITE/comparison`, with a partition and a check for each build."""

import warnings
from collections.abc import Collection, Sequence
from functools import partial

import dagster as dg

from benchmark_assets.assets import partitions
from benchmark_assets.assets.failures import explained
from benchmark_assets.assets.metadata import (
    Metadata,
    check_line,
    comparison_metadata,
    summary,
    void_metadata,
    why_void,
)
from benchmark_assets.assets.pools import COMPARISON_POOL
from benchmark_assets.assets.report_links import report_link
from benchmark_assets.assets.suite_asset import schema_of, suite_spec
from benchmark_assets.assets.undocumented import (
    Materialized,
    last_check_run,
    report_check,
    with_code,
)
from benchmark_assets.builds.corrections import voided
from benchmark_assets.builds.image_notes import note_images
from benchmark_assets.builds.kinds import builds_of, store_kinds
from benchmark_assets.builds.trigger_log import TriggerLog
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.catalog.site import Site
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.comparison.build_verdicts import Comparison, judge_build, store_verdicts
from benchmark_assets.cost.totals import totals_of
from benchmark_assets.explain.profiles import with_profiled
from benchmark_assets.findings.related import RelatedFindings, related_findings
from benchmark_assets.findings.updating import update_findings
from benchmark_assets.report.links import comparison_page
from benchmark_assets.status.overview import REACH
from benchmark_assets.xlml.publishing import history_rows
from resources.model.correction_rows import Correction
from resources.model.records import BuildKind, Judgement, PinnedBuild, Verdict
from resources.registry.client import Registry
from resources.warehouse.base import Warehouse
from resources.warehouse.schema import columns

CHECK = "no_regression"
_RESOURCES = {"warehouse", "registry", "project"}
_ATTEMPTS = dg.Field(
    [str], default_value=[], description="Judge these attempts, if they have a result."
)
_CONFIG = dg.Field({"attempts": _ATTEMPTS})


def build_comparison_asset(suite: Suite, site: Site) -> dg.AssetsDefinition:
    spec = suite_spec(
        suite,
        partitions.COMPARISON,
        "Is this build's nightly slower than its stable?",
        after=partitions.RESULTS,
        partitions_def=partitions.build_partitions(suite),
    )
    with warnings.catch_warnings():
        # A check for each build keeps a backfill from overwriting tonight's. It is a preview
        # API, which is why pyproject.toml bounds Dagster's version.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        check = dg.AssetCheckSpec(
            CHECK,
            asset=spec.key,
            description="Fails on `regressed`, `broken` or `failing`. Warns on `unmeasured`. "
            "Quarantined work does neither, and a void build only warns of itself.",
            partitions_def=spec.partitions_def,
        )
    compute = partial(_compare, suite, site)
    return with_code(spec, compute, _RESOURCES, pool=COMPARISON_POOL, check=check, config=_CONFIG)


def _compare(
    suite: Suite,
    site: Site,
    context: dg.AssetExecutionContext,
    *,
    warehouse: Warehouse,
    registry: Registry,
    project: Project,
) -> Materialized:
    attempts = context.op_execution_context.op_config["attempts"]
    quarantine = project.quarantine_or_fault()
    if quarantine.fault:
        context.log.warning(quarantine.fault)

    def judge(build: str) -> tuple[Metadata, dg.AssetCheckResult]:
        compared = judge_build(suite, build, warehouse, preferred=attempts)
        pinned = warehouse.pinned(suite.name, build)
        page = None
        # A key that was refused, or never used, is no build, and must not come to look like one.
        if pinned or compared.trials or TriggerLog(suite.name, warehouse).events("missed", build):
            store_verdicts(compared.verdicts, warehouse, history_rows(suite, site, compared))
            page = report_link(project, comparison_page(suite.name, build))
        related = (
            _follow_up(suite, pinned, compared, warehouse, registry)
            if pinned
            else RelatedFindings([])
        )
        totals = totals_of(with_profiled(compared.trials, warehouse), suite, site.targets)
        metadata = comparison_metadata(compared, pinned, related, totals, quarantine, page)
        if correction := void.get(build):
            metadata, result = void_metadata(correction, metadata), _void_check(correction)
        else:
            result = _check(build, compared.verdicts, quarantine, metadata)
        return metadata | schema_of(columns(Judgement)), result

    own, also = context.partition_key, context.run.tags.get(partitions.ALSO_TAG, "").split()
    with explained(context):
        stored = sorted(warehouse.rows(PinnedBuild, suite.name), key=lambda row: row.order)
        store_kinds(suite, stored, warehouse)
        void = voided(suite.name, warehouse)
        # Oldest first, as each build learns from the verdicts before it.
        place = {row.build: n for n, row in enumerate(stored)}
        judged = {b: judge(b) for b in sorted({own, *also}, key=lambda b: place.get(b, -1))}
        for build in also:
            metadata, result = judged[build]
            context.log_event(dg.AssetMaterialization(context.asset_key, None, metadata, build))
            report_check(context, result, build)
        _restate_newest(context, suite, quarantine, warehouse, project=project, void=void)
    metadata, result = judged[own]
    return dg.MaterializeResult(metadata=metadata, check_results=[result])


def _check(
    build: str, rows: Sequence[Judgement], quarantine: Quarantine, metadata: Metadata
) -> dg.AssetCheckResult:
    verdicts = {row.verdict for row in rows if not quarantine.entry_of(row)}
    has_finding = any(verdict.is_finding for verdict in verdicts)
    return dg.AssetCheckResult(
        check_name=CHECK,
        passed=not has_finding and Verdict.UNMEASURED not in verdicts,
        severity=dg.AssetCheckSeverity.ERROR if has_finding else dg.AssetCheckSeverity.WARN,
        description=check_line(f"{build}: {summary(rows, quarantine)}"),
        metadata={
            name: metadata[name]
            for name in ("verdicts", "all verdicts", "report", "quarantine", "why", "findings")
            if name in metadata
        },
    )


def _void_check(correction: Correction) -> dg.AssetCheckResult:
    """Dagster has no result between a pass and a failure but the warning."""
    return dg.AssetCheckResult(
        check_name=CHECK,
        passed=False,
        severity=dg.AssetCheckSeverity.WARN,
        description=check_line(f"{correction.build} is {why_void(correction)}"),
    )


def _restate_newest(
    context: dg.AssetExecutionContext,
    suite: Suite,
    quarantine: Quarantine,
    warehouse: Warehouse,
    *,
    project: Project,
    void: Collection[str],
) -> None:
    """Report the newest build's check again, as the UI colours an asset by its last check."""
    stored = {row.build: row for row in builds_of(suite.name, warehouse, suite)}
    own = [row for row in reversed(stored.values()) if row.kind is BuildKind.NIGHT]
    is_missed = context.partition_key not in stored and context.partition_key not in void
    judged = (warehouse.latest_verdicts(suite.name, row.build) for row in own[:REACH])
    if not (verdicts := next(filter(None, judged), None)):
        return
    build, instance = verdicts[0].build, context.instance
    key = dg.AssetCheckKey(context.asset_key, CHECK)
    page = report_link(project, comparison_page(suite.name, build))
    result = _check(build, verdicts, quarantine, {"report": page})
    if build == context.partition_key:
        # Checks are ordered by when their runs were made, and another may have been made since.
        is_alone = partitions.ALSO_TAG not in context.run.tags
        if is_alone and last_check_run(instance, key) in (None, context.run.run_id):
            return
    elif is_missed and result.severity is not dg.AssetCheckSeverity.ERROR:
        return  # A night without a build warns, unless that would hide a finding.
    # With no partition it is about the asset as a whole, and each build keeps its own check.
    report_check(context, result, None, "The newest build is ")


def _follow_up(
    suite: Suite, build: PinnedBuild, compared: Comparison, warehouse: Warehouse, registry: Registry
) -> RelatedFindings:
    """Update the findings, and note what is needed to tell what changed."""
    if any(row.verdict.is_finding for row in compared.verdicts):
        note_images(build, warehouse, registry)
    changed = update_findings(suite, build, compared.trials, warehouse)
    ends = {key for row in changed if row.state.is_open for key in (row.first_bad, row.last_good)}
    for key in sorted(ends - {"", build.build}):
        if end := warehouse.pinned(suite.name, key):
            note_images(end, warehouse, registry)
    return related_findings(suite, build, compared.verdicts, warehouse)
