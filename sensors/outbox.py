"""Stores the trials that were kept while the warehouse was down, and has them compared."""

from collections.abc import Collection

import dagster as dg

from benchmark_assets.assets import partitions
from benchmark_assets.assets.undocumented import is_preview
from resources.warehouse.base import Batch, Warehouse
from sensors import run_requests
from sensors.parallel import by_group
from sensors.previews import preview_result
from sensors.ticks import tell


def build_outbox_sensor(suites: Collection[str], started: bool) -> dg.SensorDefinition:
    assets = (partitions.COMPARISON, partitions.HISTORY)
    keys = [partitions.asset_key(suite, asset) for suite in suites for asset in assets]

    @dg.sensor(
        asset_selection=dg.AssetSelection.assets(*keys),
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus["RUNNING" if started else "STOPPED"],
        description="Stores trials that were kept while the warehouse was down.",
    )
    def deliver_outbox(
        context: dg.SensorEvaluationContext, warehouse: dg.ResourceParam[Warehouse]
    ) -> dg.SensorResult:
        from resources.warehouse.outbox import OutboxWarehouse
        from resources.warehouse.renaming import as_stored

        if not isinstance(backend := as_stored(warehouse), OutboxWarehouse):
            return dg.SensorResult(skip_reason="This warehouse has no outbox.")
        if is_preview(context):
            waiting = {(b.rows[0].suite, b.rows[0].build) for b in backend.outbox.batches()}
            return preview_result(f"store trials of {s} {build}" for s, build in sorted(waiting))
        last_of: dict[tuple[str, str], str] = {}

        def note(batch: Batch) -> None:
            last_of[batch.rows[0].suite, batch.rows[0].build] = batch.id

        error = by_group({"": {"": lambda: backend.deliver(delivered=note)}}).get("")
        requests = run_requests.compare_again(context.instance, suites, dict(last_of))
        notes = [f"Trials are still waiting: {error}"] if error else []
        notes += [f"Stored trials of {build} of {suite}." for suite, build in list(last_of)]
        return dg.SensorResult(requests, tell(context, requests, notes, "No trial was delivered."))

    return deliver_outbox
