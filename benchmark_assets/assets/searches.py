"""Shows searches in Dagster: `SUITE/bisection`, `SUITE/isolation`, and the running step."""

import dagster as dg

from benchmark_assets.assets import partitions
from benchmark_assets.assets.suite_asset import suite_spec
from benchmark_assets.bisection import wording as of_bisection
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.isolation import wording as of_isolation
from resources import markdown
from resources.model.bisection_rows import BisectionRow
from resources.model.isolation_rows import IsolationRow, SearchRow

BISECTION, ISOLATION = "bisection", "isolation"


def searches_of(suite: Suite) -> list[str]:
    return [BISECTION] * suite.spec.bisect + [ISOLATION] * suite.spec.isolate


def search_specs(suite: Suite) -> list[dg.AssetSpec]:
    """Return the specs that a suite asks for. They have no code, as a search outlasts any run."""
    specs = []
    if suite.spec.bisect:
        description = "The build that caused each regression or breakage."
        specs.append(suite_spec(suite, BISECTION, description, after=partitions.COMPARISON))
    if suite.spec.isolate:
        description = "The packages, flags or revisions that caused each regression or breakage."
        after = BISECTION if suite.spec.bisect else partitions.COMPARISON
        specs.append(suite_spec(suite, ISOLATION, description, after=after))
    return specs


def headline(row: SearchRow) -> str:
    if isinstance(row, IsolationRow):
        return of_isolation.headline(row)
    return of_bisection.headline(row)


def publish(instance: dg.DagsterInstance, row: SearchRow) -> None:
    """Show a search in the UI. Only a pending step is a partition, so backfills skip others."""
    builds = partitions.builds_name(row.suite)
    is_running = row.state == "running"
    for step in (row.steps[:-1] if is_running else row.steps)[-1:]:
        instance.delete_dynamic_partition(builds, step.key)
    if is_running:
        instance.add_dynamic_partitions(builds, [row.steps[-1].key])
    if isinstance(row, IsolationRow):
        asset, (facts, blocks) = ISOLATION, _of_isolation(row)
    else:
        asset, (facts, blocks) = BISECTION, _of_bisection(row)
    facts = {"result": headline(row), **facts, "finding": row.finding}
    metadata: dict[str, dg.MetadataValue] = {
        **{name: dg.MetadataValue.text(text) for name, text in facts.items() if text},
        **{n: dg.MetadataValue.md(markdown.code_block(text)) for n, text in blocks.items() if text},
        "trials": dg.MetadataValue.int(row.trials),
    }
    event = dg.AssetObservation if is_running else dg.AssetMaterialization
    key = partitions.asset_key(row.suite, asset)
    instance.report_runless_asset_event(event(key, headline(row), metadata=metadata))


def _of_bisection(row: BisectionRow) -> tuple[dict[str, str], dict[str, str]]:
    ends = {"first bad": row.first_bad, "last good": row.last_good}
    return {"followed": of_bisection.subject(row), **ends}, {"what changed": row.what_changed}


def _of_isolation(row: IsolationRow) -> tuple[dict[str, str], dict[str, str]]:
    shown = {} if row.state == "running" else of_isolation.facts(row)
    blocks = {label.lower(): "\n".join(lines) for label, lines in shown.items()}
    return {"followed": of_isolation.subject(row)}, blocks
