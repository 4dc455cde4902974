"""Adds to the reason `the hardware changed` what changed since the builds behind stable's level."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from benchmark_assets.builds.kinds import nights_of
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.comparison.machines import Machines, what_changed
from benchmark_assets.verdicts.decision import Decision
from benchmark_assets.verdicts.past import NIGHTS, Past
from resources.model.records import Outcome, PinnedBuild, Trial
from resources.warehouse.base import Warehouse

_CAUSE = "the hardware changed"


@dataclass(frozen=True)
class HardwareChanges:
    """Explains one build's verdicts. The warehouse is read once, and only if a verdict needs it."""

    suite: Suite
    build: PinnedBuild | None
    past: Past
    warehouse: Warehouse

    def explained(self, decision: Decision, trials: Sequence[Trial]) -> Decision:
        """Return the decision, with what changed after its cause if that is the hardware."""
        if decision.stable_cause != _CAUSE:
            return decision
        case = trials[0].case_name
        past = self.past.of(case, decision.metric, decision.dimensions)
        measured = [night for night in past.nights if (night.level("stable") or 0) > 0]
        level = past.stable_level()
        nights = measured[-level.nights :] if level else []
        before = [machines for night in nights for machines in self._earlier[case, night.built_at]]
        now = [
            t.machines for t in trials if (t.channel, t.outcome) == ("stable", Outcome.SUCCEEDED)
        ]
        reason = decision.reason.replace(_CAUSE, f"{_CAUSE} ({what_changed(before, now)})")
        return replace(decision, reason=reason)

    @cached_property
    def _earlier(self) -> defaultdict[tuple[str, datetime], list[Machines]]:
        """Return the machines of stable's judged trials, by their case and their build's date."""
        assert self.build, "only a pinned build has a past"
        name, warehouse = self.suite.name, self.warehouse
        nights = [row for row in nights_of(self.suite, warehouse) if row.order < self.build.order]
        dates = {row.build: row.built_at for row in nights[-NIGHTS:]}
        identity = ["build", "case_name", "attempt"]
        judged = warehouse.scan_latest_verdicts(name, identity, build=list(dates))
        attempts = set(zip(*judged.to_pydict().values(), strict=True))
        trials = warehouse.scan(
            Trial,
            [*identity, "machines"],
            suite=name,
            build=list(dates),
            channel="stable",
            outcome=Outcome.SUCCEEDED.value,
        )
        found = defaultdict(list)
        for row in trials.to_pylist():
            if tuple(row[column] for column in identity) in attempts:
                machines = json.loads(row["machines"] or "[]")
                found[row["case_name"], dates[row["build"]]].append(machines)
        return found
