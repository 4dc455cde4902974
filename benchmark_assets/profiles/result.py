"""Defines what a comparison of two profiles finds. These records are small enough to store."""

from typing import Literal

from resources.model.records import Frozen

Kind = Literal["op", "communication", "copy", "compile", "input", "sync", "idle", "other"]
REMAINDER = "everything else"


class Share(Frozen):
    """Holds the time that one part of a step takes."""

    name: str
    kind: Kind
    before_ms: float
    detail: str = ""


class Cause(Frozen):
    """Holds the time that one part of a step takes in each of two profiles."""

    name: str
    """This is the scope or op as the user's code knows it, with `*` for a folded index."""
    kind: Kind
    before_ms: float
    after_ms: float
    clear: bool
    """The difference is past the noise between steps and repeats."""
    detail: str = ""
    """This clause can follow the name and a comma, as in "whose kernel changed from a to b"."""

    @property
    def added_ms(self) -> float:
        return self.after_ms - self.before_ms


class Split(Frozen):
    """Divides a step into four parts that add up to it. Hidden transfers count as compute."""

    compute_ms: float = 0
    communication_ms: float = 0
    copy_ms: float = 0
    idle_ms: float = 0


class Capture(Frozen):
    """Describes what one profile holds."""

    hardware: str = ""
    repeats: int = 0
    ranks: int = 0
    steps: int = 0
    """This counts the steps of one rank, over all repeats."""
    split: Split = Split()


class ProfileSummary(Frozen):
    """Says where the time of one profile's mean step goes."""

    comparable: bool
    """The profile is whole, so that it could be compared with another."""
    notes: tuple[str, ...] = ()
    before_ms: float
    causes: tuple[Share, ...] = ()
    before: Capture = Capture()


class ProfileComparison(Frozen):
    """Says where the difference between two profiles' mean steps went."""

    comparable: bool
    notes: tuple[str, ...] = ()
    """These are whole sentences. If the profiles are not comparable, the first says why."""
    before_ms: float
    after_ms: float
    causes: tuple[Cause, ...] = ()
    """These are ordered by added time, with the remainder last, and add up to the steps."""
    slow_rank: str | None = None
    """If one rank alone slowed down, this names it, and all times are that rank's."""
    before: Capture = Capture()
    after: Capture = Capture()
    compilation: "ProfileComparison | None" = None
    """If both traces hold JAX's compilation, this compares its stages, for a whole trace."""

    @property
    def added_ms(self) -> float:
        return self.after_ms - self.before_ms
