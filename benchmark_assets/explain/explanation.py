"""Puts together a case's profiles, moved metrics and machines."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmark_assets.builds.stored import StoredBuilds
from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.catalog.suite import Case, Suite
from benchmark_assets.comparison.machines import machine_notes
from benchmark_assets.explain.moved import Moves, find_moves
from benchmark_assets.explain.profiles import profiles_of
from benchmark_assets.explain.stored_metrics import stored_metrics
from benchmark_assets.profiles.result import ProfileComparison
from benchmark_assets.verdicts.attempts import current_attempt
from resources.grouping import grouped
from resources.model.profile_rows import ProfileRow
from resources.model.records import BuildKind, Judgement, PinnedBuild, Trial, Verdict
from resources.text import first_few
from resources.warehouse.base import Warehouse

EARLIER_NIGHTS = 10
MOST_CASES = 10
"""Where all regressed cases are explained at once, only the worst so many are."""
WHY = "Why"
_MOST_MOVES = 5


@dataclass(frozen=True)
class Explanation:
    case: str
    verdicts: list[Judgement]
    """These are the case's `regressed` verdicts, worst first."""
    profile: ProfileComparison | None
    cause: str
    """This is the profile's top cause in words, or empty if there is no profile."""
    no_profile: str
    """This says why there is no profile, if one could have been expected."""
    moves: Moves
    machine: list[str]

    @property
    def facts(self) -> dict[str, list[str]]:
        """Return the few lines that go with a verdict wherever it is shown, by their label."""
        facts = {
            WHY: [self.cause] if self.cause else [],
            "Also moved": first_few([*map(str, self.moves.moved)], _MOST_MOVES),
            "Machine": self.machine,
        }
        return {label: lines for label, lines in facts.items() if lines}


@dataclass(frozen=True)
class Explainer:
    """Explains the cases of one build, and reads what they share once."""

    suite: Suite
    build: PinnedBuild
    verdicts: Sequence[Judgement]
    warehouse: Warehouse
    stored: StoredBuilds | None = None
    """Explainers of one suite can share this, so that its builds are read once."""

    @cached_property
    def regressed(self) -> dict[str, list[Judgement]]:
        """Return the `regressed` verdicts by case, the largest change first."""
        rows = [row for row in self.verdicts if row.verdict is Verdict.REGRESSED]
        rows.sort(key=lambda row: -abs(row.change or 0))
        return grouped((r for r in rows if r.case_name in self.suite.cases), lambda r: r.case_name)

    def worst_cases(self) -> list[Explanation]:
        return self.cases(list(self.regressed)[:MOST_CASES])

    def cases(self, names: Collection[str]) -> list[Explanation]:
        return [self._explain(self.suite.cases[name]) for name in names]

    def _explain(self, case: Case) -> Explanation:
        attempts = {row.attempt for row in self.verdicts if row.case_name == case.name}
        own = self._trials.get((self.build.build, case.name), [])
        trials = [trial for trial in own if trial.attempt in attempts]
        versions = {trial.case_version for trial in trials}
        earlier = (current_attempt(self._trials.get((key, case.name), [])) for key in self._nights)
        nights = [night for night in earlier if night and night[0].case_version in versions]
        metrics = stored_metrics(case, trials, nights, self.warehouse)
        rows = [r for r in self._profiles if r.case_name == case.name and r.attempt in attempts]
        row = rows[-1] if rows else None
        return Explanation(
            case.name,
            self.regressed.get(case.name, []),
            ProfileComparison.model_validate(row.result) if row and row.result else None,
            row.cause if row else "",
            row.fault if row else self._why_not_profiled(case),
            find_moves(metrics, list(self.build.pins)),
            machine_notes(trials, nights[-1] if nights else []),
        )

    def _why_not_profiled(self, case: Case) -> str:
        if all(row.better == SAME for row in self.regressed.get(case.name, [])):
            return ""
        if len(self.build.pins) < 2:
            return "the suite has one channel, so there is no other build to compare with"
        if not case.settings.profile:
            return f"add `profile: true` to {self.suite.path.name}, and run the build again"
        return "none was taken when the build ran. Run the build again"

    @cached_property
    def _stored(self) -> StoredBuilds:
        return self.stored or StoredBuilds(self.suite.name, self.suite, self.warehouse)

    @cached_property
    def _nights(self) -> list[str]:
        builds = self._stored.rows
        earlier = [b for b in builds if b.kind is BuildKind.NIGHT and b.order < self.build.order]
        return [build.build for build in earlier[-EARLIER_NIGHTS:]]

    @cached_property
    def _trials(self) -> dict[tuple[str, str], list[Trial]]:
        found = self._stored.trials([*self._nights, self.build.build])
        return grouped(found, lambda trial: (trial.build, trial.case_name))

    @cached_property
    def _profiles(self) -> list[ProfileRow]:
        return profiles_of(self.suite.name, [self.build.build], self.warehouse)
