"""Pins a mixed build: one build, with some packages, variables and revisions of the other."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmark_assets.builds.differences import split_requirement
from benchmark_assets.isolation.flags import mixed_flags
from benchmark_assets.isolation.package_source import PackageSource
from benchmark_assets.isolation.readings import Mix
from resources.model.isolation_rows import Ingredient, IsolationRow, Unit
from resources.model.records import Build, GitPin, Overlay, PipPins
from resources.resolvers.releases import is_version


@dataclass(frozen=True)
class Mixer:
    row: IsolationRow
    source: PackageSource

    @property
    def is_complete(self) -> bool:
        """Say whether the good build with all the units is the bad build."""
        return not self.row.outside

    def pinned(self, mix: Mix) -> Build:
        """Return the mix's pins. Raise `NoSolution` if its packages don't go together."""
        row = self.row
        is_all = len(mix.applied) == len(row.units)
        if is_all and (mix.on_bad or self.is_complete):
            return row.bad_pins
        base, other = (row.bad_pins, row.good_pins) if mix.on_bad else (row.good_pins, row.bad_pins)
        units = (u for n, u in enumerate(row.units) if (n in mix.applied) != mix.on_bad)
        moved = [one for unit in units for one in unit.ingredients]
        applied = [one for n in mix.applied for one in row.units[n].ingredients]
        changes = {"env": self._env(base, applied, moved), "git": _git(base, other, moved)}
        build = base.model_copy(update=changes)
        packages = {
            one.name: one.stable if mix.on_bad else one.nightly
            for one in moved
            if one.kind == "package"
        }
        if not packages:
            return build
        if base.pip:
            lines = _lines(other.pip)
            return self._with_pip(build, {name: lines.get(name) for name in packages})
        return self._with_overlay(build, packages)

    def with_release(self, base: Build, unit: Unit, version: str) -> Build:
        """Return the build with another release of the unit's first package, and what it needs."""
        lead, *others = unit.ingredients
        # Those that had its number at both ends are released with it, as jaxlib is with jax.
        twins = [o.name for o in others if (o.stable, o.nightly) == (lead.stable, lead.nightly)]
        if not base.pip:
            return self._with_overlay(base, dict.fromkeys([lead.name, *twins], version))
        lines: dict[str, str | None] = {lead.name: f"{lead.name}=={version}"}
        for other in others:
            is_free = other.stable and other.nightly and is_version(other.nightly)
            lines[other.name] = other.name if is_free else None
        return self._with_pip(base, lines, [f"{name}=={version}" for name in twins])

    def _env(
        self, base: Build, applied: Sequence[Ingredient], moved: Sequence[Ingredient]
    ) -> dict[str, str]:
        env = dict(base.env)
        for name in {one.variable or one.name for one in moved if one.kind in ("env", "flag")}:
            variable = self.row.variables[name]
            if any(one.kind == "env" and one.name == name for one in applied):
                value = variable.nightly
            else:
                flags = [one.name for one in applied if one.variable == name]
                value = mixed_flags(variable.stable, variable.nightly, flags)
            env.pop(name, None)
            # What an image sets can only be emptied.
            if value is not None or variable.is_in_image:
                env[name] = value or ""
        return dict(sorted(env.items()))

    def _with_pip(
        self, build: Build, lines: Mapping[str, str | None], preferred: Collection[str] = ()
    ) -> Build:
        """Replace or drop these packages' lines, and have uv check that the rest still fits."""
        assert build.pip
        wanted = {name: line for name, line in {**_lines(build.pip), **lines}.items() if line}
        # A package that was dropped comes back if another needs it.
        known = {split_requirement(line)[0]: line for line in (*self._contents, *preferred)}
        pinned = [line for line in known.values() if "==" in line]
        resolved = (
            self.source.compiler.resolve(list(wanted.values()), preferred=pinned) if wanted else []
        )
        names = {split_requirement(line)[0]: line for line in resolved}
        shown = dict.fromkeys([*lines, *(split_requirement(line)[0] for line in build.pip.asked)])
        pip = PipPins(
            python=build.pip.python,
            asked=tuple(names[name] for name in shown if name in names),
            resolved=tuple(resolved),
            index_flags=self.source.index_flags,
            contents={
                name: own for name, line in names.items() if (own := self._contents.get(line))
            },
        )
        return build.model_copy(update={"pip": pip})

    def _with_overlay(self, build: Build, versions: Mapping[str, str | None]) -> Build:
        packages = (build.overlay.packages if build.overlay else {}) | dict(versions)
        overlay = Overlay(
            packages=dict(sorted(packages.items())), index_flags=self.source.index_flags
        )
        return build.model_copy(update={"overlay": overlay})

    @cached_property
    def _contents(self) -> dict[str, tuple[str, ...]]:
        """Return both builds' pinned lines, each with the hashes that were pinned for it."""
        return {
            line: pip.contents.get(name, ())
            for pip in filter(None, (self.row.good_pins.pip, self.row.bad_pins.pip))
            for name, line in _lines(pip).items()
        }


def _lines(pip: PipPins | None) -> dict[str, str]:
    return {split_requirement(line)[0]: line for line in (pip.resolved if pip else ())}


def _git(base: Build, other: Build, moved: Sequence[Ingredient]) -> tuple[GitPin, ...]:
    names = {one.name for one in moved if one.kind == "revision"}
    pins: dict[str, GitPin | None] = {p.name: None if p.name in names else p for p in base.git}
    pins |= {pin.name: pin for pin in other.git if pin.name in names}
    return tuple(filter(None, pins.values()))
