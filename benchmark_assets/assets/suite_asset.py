"""Builds the parts that a suite's assets have in common."""

import re
from collections.abc import Sequence
from typing import Any

import dagster as dg

from benchmark_assets.assets import partitions
from benchmark_assets.catalog.suite import Suite
from resources.warehouse.schema import Column

_ADDRESS = re.compile(r"\w[\w.%+-]*@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}", re.ASCII)
"""Dagster takes an owner that fits this for an email address. Any other is shown as a team."""


def schema_of(columns: Sequence[Column]) -> dict[str, Any]:
    """Return the metadata that describes a table's columns.

    Only `results` has it in its definition, as definitions are copied into the snapshot for each
    suite. The UI finds it in the newest materialization just as well.
    """
    listed = [dg.TableColumn(c.name, c.type, c.description or None) for c in columns]
    return {"dagster/column_schema": dg.TableSchema(listed)}


def suite_spec(
    suite: Suite,
    name: str,
    description: str,
    *,
    after: str | None = None,
    metadata: dict[str, Any] | None = None,
    partitions_def: dg.PartitionsDefinition[Any] | None = None,
) -> dg.AssetSpec:
    owner = suite.spec.owner
    is_address = _ADDRESS.fullmatch(owner)
    return dg.AssetSpec(
        partitions.asset_key(suite.name, name),
        description=description,
        deps=[partitions.asset_key(suite.name, after)] if after else [],
        partitions_def=partitions_def,
        group_name=partitions.group_name(suite.name),
        owners=[owner if is_address else f"team:{owner.removeprefix('team:')}"] if owner else [],
        tags=dict.fromkeys(suite.spec.tags, ""),
        metadata={**(metadata or {}), "suite file": dg.MetadataValue.path(str(suite.path))},
    )
