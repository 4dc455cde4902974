"""Defines the settings that every kind of target has in `pacecar.yaml`."""

from abc import abstractmethod
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from resources.config.amounts import Amount, Limit, Price
from resources.config.hardware import Accelerator
from resources.config.sections import Section, at_key
from resources.launchers.base import Launcher

_TYPED_PRICE = {"type": ["string", "number"]}
Prices = Annotated[
    dict[str, Price],
    BeforeValidator(lambda typed: typed if isinstance(typed, dict) else {"*": typed}),
    WithJsonSchema(
        {"anyOf": [_TYPED_PRICE, {"type": "object", "additionalProperties": _TYPED_PRICE}]}
    ),
]


class LaunchContext(NamedTuple):
    """Holds what a launcher may need to know beside its target's settings."""

    name: str
    """This is the target's name in `pacecar.yaml`."""
    project: Path
    home: Path
    """This is the project's state folder."""
    installation: Callable[[], str]
    """This returns the owner label of all that we create. Only remote targets need one."""


class TargetBase(Section):
    runs_images: ClassVar[bool] = False
    """This is true if builds can be images. Without `installs_builds`, they must be."""
    installs_builds: ClassVar[bool] = False
    """This is true if the launcher installs a build's `pip` and `git` on the machines."""
    installs_over_images: ClassVar[bool] = False
    """This is true if the launcher runs all of `Request.scripts` in one container of the image."""
    runs_charts: ClassVar[bool] = False
    """This is true if a suite's `helm` key says what runs."""
    runs_all_workers: ClassVar[bool] = False
    """This is true if the launcher can't honour `run_on: first`."""
    creates_tpu_vms: ClassVar[bool] = False
    """This is true if each case must name a TPU, as the TPU VM API calls it."""
    is_local: ClassVar[bool] = False
    """This is true if all workers share this machine. Only then can builds run in lockstep."""

    kind: str
    retries: int = Field(2, ge=0, le=10)
    """A trial that was preempted or lost is launched again at most this many times."""
    max_runs: int = Field(1, ge=1, le=1000)
    """The daemon runs at most this many cases here at once."""
    price: Prices = {}
    """A chip-hour costs this, as in $4.20. Or give a price per accelerator name, glob or `cpu`."""
    daily_cap: Limit | None = None
    """All suites may spend at most this here in a UTC day, as in 500 chip-hours or $2,000."""

    @abstractmethod
    def open(self, context: LaunchContext) -> Launcher:
        """Return a new launcher without touching the network. Import heavy clients only here."""

    def pip_flags(self) -> tuple[str, ...]:
        """Return the flags that say where packages that are installed over an image come from."""
        return ()

    def chips_per_node(self, accelerator: Accelerator | None) -> int:
        """Return how many chips a case pays for on each machine."""
        return accelerator.chips_per_host if accelerator else 1

    def price_of(self, accelerator: str) -> Amount | None:
        """Return the price under the accelerator's name, or else under the first matching glob."""
        prices = {glob.lower(): price for glob, price in self.price.items()}
        globbed = (price for glob, price in prices.items() if fnmatchcase(accelerator, glob))
        return prices.get(accelerator) or next(globbed, None)

    @model_validator(mode="after")
    def _one_currency(self) -> Self:
        cap = [self.daily_cap] if self.daily_cap and self.daily_cap.is_money else []
        if cap and not self.price:
            fix = "Add the target's `price` for a chip-hour, or give the cap in chip-hours."
            raise at_key("daily_cap", f"is money, and nothing here has a price. {fix}")
        if len(units := {amount.unit for amount in (*cap, *self.price.values())} - {""}) > 1:
            mixed = " and ".join(sorted(units))
            raise at_key("price", f"the target mixes {mixed}. Use one currency.")
        return self
