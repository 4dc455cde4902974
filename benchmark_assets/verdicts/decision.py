"""Holds a verdict and its figures before they are stored."""

from dataclasses import dataclass, field, replace

from resources.model.records import OUTCOME, Verdict

CONFIDENCE = 0.90
"""This is the confidence level of every interval."""
PASSES = "the workload passes"


@dataclass(frozen=True)
class Decision:
    """Holds the part of a `Judgement` row that comes from the evidence."""

    verdict: Verdict
    reason: str = ""
    rounds: int = 0
    metric: str = OUTCOME
    dimensions: dict[str, str] = field(default_factory=dict)
    unit: str = ""
    stable: float | None = None
    nightly: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    threshold: float | None = None
    paired: bool = True
    better: str = ""
    stable_values: list[float] = field(default_factory=list)
    nightly_values: list[float] = field(default_factory=list)
    stragglers: list[int] = field(default_factory=list)
    baseline: float | None = None
    accepted: float | None = None
    more_rounds: int | None = None
    stable_change: float | None = None
    stable_cause: str = ""
    steps: int | None = None
    work: float | None = None
    slow_rounds: list[int] = field(default_factory=list)
    suspicion: float = 0.0
    confidence: float = CONFIDENCE
    first_step: int | None = None
    gaps: list[float] = field(default_factory=list)
    wants_rounds: bool = False
    """This is true if another round could make the verdict clearer. It is not stored."""

    def remarked(self, *remarks: str) -> "Decision":
        """Return the decision with those of the remarks that are not empty after its reason."""
        return replace(self, reason="; ".join(filter(None, [self.reason, *remarks])))
