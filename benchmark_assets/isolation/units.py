"""Lists the differences between two builds that can be mixed, grouped by what moves together."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from benchmark_assets.builds.differences import (
    Difference,
    describe,
    is_routine,
    noted_images,
    packages_of,
    what_changed,
)
from benchmark_assets.isolation.flags import changed_flags
from benchmark_assets.isolation.package_source import PackageSource
from resources.errors import PacecarError
from resources.grouping import grouped
from resources.model.isolation_rows import Ingredient, Unit, Variable
from resources.model.records import Build
from resources.resolvers.image_secrets import fit_to_keep
from resources.secrets import MASK
from resources.warehouse.base import Warehouse

MAX_DIFFERENCES = 1000
# Their metadata allows versions together that don't work together, or is not there to be read.
_FAMILIES = (
    re.compile(r"jax|jaxlib|jax-(cuda|rocm)\d*-.+|libtpu(-nightly)?"),
    re.compile(r"torch|torch(vision|audio|-xla)|(pytorch-)?triton(-rocm)?"),
)
# These describe the files of the image that sets them, and would only break another.
_OF_ITS_IMAGE = re.compile(r"PATH$|_HOME$|_ROOT$|_DIR$|VERSION$|^LD_|^NV_|^NVIDIA_|^VIRTUAL_ENV$")


@dataclass(frozen=True)
class Differences:
    suite: str
    good: Build
    bad: Build
    builds: Collection[str]
    """What is known of the two images was stored under these build keys."""
    source: PackageSource
    overridden: Collection[str]
    """The suite sets these variables, so an image's own values have no effect."""
    warehouse: Warehouse

    @cached_property
    def variables(self) -> dict[str, Variable]:
        images = noted_images(self.suite, self.builds, self.warehouse)
        known = [images.get(b.image.digest) if b.image else None for b in (self.good, self.bad)]
        own = [image.env if image and all(known) else {} for image in known]
        usable = {
            name
            for name in own[0] | own[1]
            if not (_OF_ITS_IMAGE.search(name) or is_routine(name) or name in self.overridden)
            and not any(MASK in env.get(name, "") for env in own)
        }
        old, new = (
            {name: env[name] for name in usable & env.keys()} | build.env
            for env, build in zip(own, (self.good, self.bad), strict=True)
        )
        return {
            name: Variable(stable=old.get(name), nightly=new.get(name), is_in_image=name in usable)
            for name in sorted(old | new)
            if old.get(name) != new.get(name)
        }

    def units(self) -> list[Unit]:
        """Return the units, each after all that it forces."""
        others = [*self._of_variables(), *self._revisions()]
        if (count := len(others) + len(self._packages)) > MAX_DIFFERENCES:
            raise PacecarError(
                f"The builds differ in {count:,} ways, and the limit is {MAX_DIFFERENCES:,}. "
                "Bisect first, to find two builds that are closer."
            )
        closures = self._closures()
        # Packages that force each other have the same closure, which is larger than those in it.
        groups = sorted(grouped(self._packages, closures.__getitem__).items(), key=_by_size)
        place = {name: n + len(others) for n, (_, names) in enumerate(groups) for name in names}
        return [
            *(Unit(ingredients=(one,)) for one in others),
            *(
                Unit(
                    ingredients=tuple(self._packages[n] for n in sorted(names, key=self._rank)),
                    forces=tuple(sorted({place[name] for name in closure - {*names}})),
                )
                for closure, names in groups
            ),
        ]

    def outside(self) -> list[str]:
        """Describe the differences that no mix has. An image stands for all that is unlisted."""
        found = what_changed(self.suite, self.good, self.bad, self.builds, self.warehouse)
        return [describe(one) for one in found if self._is_outside(one)]

    def _is_outside(self, difference: Difference) -> bool:
        if difference.kind == "package":
            return difference.name not in self._packages
        if difference.kind in ("image env", "label"):
            return not is_routine(difference.name) and difference.name not in self.variables
        return difference.kind != "env" and (difference.kind != "revision" or not self.bad.git)

    def _of_variables(self) -> Iterator[Ingredient]:
        for name, variable in self.variables.items():
            sides = (variable.stable, variable.nightly)
            old, new = (side and fit_to_keep({name: side})[name] for side in sides)
            flags = changed_flags(*sides) if (old, new) == sides else {}
            for flag, (before, after) in flags.items():
                yield Ingredient(
                    kind="flag", name=flag, stable=before, nightly=after, variable=name
                )
            if not flags:
                yield Ingredient(kind="env", name=name, stable=old, nightly=new)

    def _revisions(self) -> Iterator[Ingredient]:
        old, new = ({pin.name: pin.commit for pin in build.git} for build in (self.good, self.bad))
        for name in sorted(old | new):
            if old.get(name) != new.get(name):
                yield Ingredient(
                    kind="revision", name=name, stable=old.get(name), nightly=new.get(name)
                )

    @cached_property
    def _versions(self) -> tuple[dict[str, str], dict[str, str]]:
        """Return the packages of the good and the bad build, or none if they can't be mixed."""
        old, new = packages_of(self.suite, (self.good, self.bad), self.builds, self.warehouse)
        can_mix = (self.good.pip and self.bad.pip) or self.source.installs_over_images
        return (old, new) if can_mix and old is not None and new is not None else ({}, {})

    @cached_property
    def _packages(self) -> dict[str, Ingredient]:
        old, new = self._versions
        return {
            name: Ingredient(kind="package", name=name, stable=old.get(name), nightly=new.get(name))
            for name in sorted((old | new).keys() - {"python"})
            if old.get(name) != new.get(name)
            # An image can hold a package in several environments.
            and not any(", " in side.get(name, "") for side in (old, new))
        }

    def _closures(self) -> Mapping[str, frozenset[str]]:
        """Return, for each package, itself and all that must move with it."""
        forces = self.source.forced_moves(*self._versions, list(self._packages))
        for family in _FAMILIES:
            members = set(filter(family.fullmatch, self._packages))
            for name in members:
                forces[name] |= members
        closures = {}
        for name in self._packages:
            closure, new = set[str](), {name}
            while new:
                closure |= new
                new = {other for one in new for other in forces[one]} - closure
            closures[name] = frozenset(closure)
        return closures

    def _rank(self, name: str) -> tuple[bool, bool, int, str]:
        """Put first the package whose releases are best searched: `jax` before `jaxlib`."""
        package = self._packages[name]
        return (
            not (package.stable and package.nightly),
            name not in self.source.asked,
            len(name),
            name,
        )


def _by_size(group: tuple[frozenset[str], list[str]]) -> tuple[int, list[str]]:
    return len(group[0]), group[1]
