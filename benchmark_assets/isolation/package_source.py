"""Says where a mix's packages come from, and asks that index what they need of each other."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from benchmark_assets.catalog.suite import Case, Suite
from resources.errors import PacecarError
from resources.launchers.target_settings import TargetBase
from resources.model.records import Build
from resources.resolvers.pip_resolver import choose_python, package_name
from resources.resolvers.releases import is_version
from resources.resolvers.uv_compile import Compiler, NoSolution, as_uv_flags

_AT_ONCE = 4
_INDEX = "--index-url="
_PIP_VARIABLES = {
    "PIP_INDEX_URL": _INDEX,
    "PIP_EXTRA_INDEX_URL": "--extra-index-url=",
    "PIP_FIND_LINKS": "--find-links=",
}


@dataclass(frozen=True)
class PackageSource:
    compiler: Compiler
    index_flags: tuple[str, ...]
    """A mix installs with these. An image's own pip settings need none."""
    asked: frozenset[str]
    installs_over_images: bool

    @classmethod
    def of(
        cls,
        suite: Suite,
        case: Case,
        target: TargetBase,
        builds: tuple[Build, Build],
        image_env: Mapping[str, str],
    ) -> "PackageSource":
        """Return the source for mixes of the good and the bad build."""
        pips = [build.pip for build in reversed(builds) if build.pip]
        own = tuple(dict.fromkeys(flag for pip in pips for flag in pip.index_flags))
        if len(indexes := [flag for flag in own if flag.startswith(_INDEX)]) > 1:
            own = tuple(f"--extra-{flag[2:]}" if flag in indexes[1:] else flag for flag in own)
        own = flags = own if pips else target.pip_flags()
        if not (pips or own):
            env = {**image_env, **suite.vars, **case.settings.env, **builds[1].env}
            flags = tuple(
                flag + url
                for name, flag in _PIP_VARIABLES.items()
                for url in env.get(name, "").split()
            )
        exclude = [name for spec in suite.builds.values() if spec.pip for name in spec.pip.exclude]
        python = pips[-1].python if pips else choose_python(None)
        compiler = Compiler(python, as_uv_flags(flags), suite.path.parent, exclude, "a mix")
        asked = frozenset(package_name(line) for pip in pips for line in pip.asked)
        is_image = all(build.image for build in builds)
        return cls(compiler, own, asked, is_image and target.installs_over_images)

    def forced_moves(
        self, old: Mapping[str, str], new: Mapping[str, str], changed: Sequence[str]
    ) -> dict[str, set[str]]:
        """Return, for each changed package, the others that its move forces, as far as is known."""
        forces: dict[str, set[str]] = {name: set() for name in changed}
        if len(changed) < 2:
            return forces
        # If the index can't be reached from here, mixes that don't fit are found by trying them.
        with suppress(PacecarError), ThreadPoolExecutor(_AT_ONCE) as pool:
            for name, moved in zip(
                changed, pool.map(lambda n: self._moved(n, new, old), changed), strict=True
            ):
                forces[name] |= moved & forces.keys()
            # What can't stay new beside an old package forces that one to move too.
            for name, moved in zip(
                changed, pool.map(lambda n: self._moved(n, old, new), changed), strict=True
            ):
                for other in moved & forces.keys():
                    forces[other].add(name)
        return forces

    def _moved(self, name: str, own: Mapping[str, str], others: Mapping[str, str]) -> set[str]:
        """Return the packages that can't be as in `others` while this one is as in `own`."""
        if not is_version(own.get(name, "")):
            return set()
        preferred = [f"{other}=={v}" for other, v in others.items() if is_version(v)]
        try:
            lines = self.compiler.resolve(
                [f"{name}=={own[name]}"], "--only-binary=:all:", preferred=preferred
            )
        except NoSolution:
            return set()
        pins = ((package_name(line), line.partition("==")[2]) for line in lines)
        return {other for other, version in pins if other != name and others.get(other) != version}
