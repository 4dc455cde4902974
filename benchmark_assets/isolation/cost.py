"""Estimates the least and the most that an isolation will cost."""

from collections.abc import Mapping
from dataclasses import replace

from benchmark_assets.bisection.steps import ROUNDS_FOR_A_VERDICT, suite_for_step
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.cost.forecast import Forecast, forecast
from resources.launchers.target_settings import TargetBase
from resources.model.isolation_rows import IsolationRow
from resources.warehouse.base import Warehouse


def trial_bounds(suite: Suite, row: IsolationRow) -> tuple[int, int]:
    """Return the trials for one cause that each round shows at once, and the most there can be."""
    if not row.units:
        return 0, 0
    case = suite.cases[row.case_name]
    halvings, confirmations = max(1, len(row.units).bit_length() - 1), 1 + (len(row.units) > 1)
    last_step = 2 * max(case.max_rounds, ROUNDS_FOR_A_VERDICT, 8)
    return 2 * (halvings + confirmations * case.min_rounds), row.most_trials + last_step


def cost_of(
    suite: Suite, row: IsolationRow, targets: Mapping[str, TargetBase], warehouse: Warehouse
) -> Forecast:
    least, most = trial_bounds(suite, row)
    step = suite_for_step(suite, row.case_name, (least // 2, most // 2))
    case = step.cases[row.case_name]
    unprofiled = replace(case, settings=case.settings.model_copy(update={"profile": False}))
    return forecast(step, [(row.build, unprofiled)], targets, warehouse)
