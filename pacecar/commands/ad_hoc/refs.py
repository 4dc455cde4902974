"""Works out two builds from REFs alone, where no suite says what kind of build they name."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmark_assets.builds.overrides import ASSIGNMENT, is_version, with_overrides
from benchmark_assets.catalog.build_spec import BuildSpec, GitSpec, PipSpec
from resources.errors import PacecarError
from resources.model.records import Channel
from resources.resolvers.pip_resolver import package_name
from resources.resolvers.working_tree import WorkingTree

Refs = Mapping[Channel, Sequence[str]]
_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*\s*(\[|[<>]|[=!~]=|@\s*[a-z+]+://)")
_IMAGE = re.compile(r"[\w./:-]+(:[\w.-]+|@sha256:\w+)")


class Repository(WorkingTree):
    """Offers the git repository that the command was typed in as a source of builds."""

    @property
    def name(self) -> str:
        return re.sub(r"[^A-Za-z0-9]+", "-", self.root.name)[:60].strip("-") or "repository"

    def at(self, ref: str) -> GitSpec:
        return GitSpec.model_construct(repository=str(self.root), ref=ref, name=self.name)


def names_image(refs: Refs) -> bool:
    return any(_IMAGE.fullmatch(ref) for own in refs.values() for ref in own)


def image_builds(refs: Refs) -> dict[Channel, BuildSpec]:
    """Return builds of images. A bare tag is one of the first image that is named in full."""
    named = (ref for own in refs.values() for ref in own if not ASSIGNMENT.fullmatch(ref))
    if not (image := next((ref for ref in named if set(ref) & set("/:")), None)):
        raise PacecarError("That target runs images. Name one, as in --stable HOST/NAME:TAG.")
    return {c: with_overrides(BuildSpec(image=image), own, c) for c, own in refs.items()}


def installed_builds(
    refs: Refs, extras: Sequence[str], repository: Repository | None, needs_git: bool
) -> dict[Channel, BuildSpec]:
    """Return builds of variables, packages and commits. One without packages uses the PATH."""
    every = [ref for own in refs.values() for ref in own if not ASSIGNMENT.fullmatch(ref)]
    required = [ref for ref in (*every, *extras) if _REQUIREMENT.match(ref)]
    commits = {ref for ref in every if _is_commit(ref, required, repository)}
    has_packages = any(ref not in commits for ref in every)
    builds = {}
    for channel, own in refs.items():
        git = [repository.at("HEAD")] if repository and (commits or needs_git) else []
        spelt = [f"{git[0].folder}@{ref}" for ref in own if ref in commits]
        spelt += [ref for ref in own if ASSIGNMENT.fullmatch(ref)]
        build = with_overrides(BuildSpec(git=git), spelt, channel)
        packages = [_package(r, required, channel) for r in own if r in every and r not in commits]
        if packages or (extras and not has_packages):
            taken = set(map(package_name, packages))
            packages += [_package(r, [], "with") for r in extras if package_name(r) not in taken]
            build = build.model_copy(update={"pip": PipSpec.model_construct(packages=packages)})
        builds[channel] = build
    return builds


def _is_commit(ref: str, required: Sequence[str], repository: Repository | None) -> bool:
    if not repository or _REQUIREMENT.match(ref) or _is_path(ref):
        return False
    if required and ref and is_version(ref):
        return False
    is_package = package_name(ref) in map(package_name, required) and "/" not in ref
    if not repository.commit(ref):
        # A misspelt branch must not install a stranger's package of that name.
        if is_package or _IMAGE.fullmatch(ref):
            return False
        raise PacecarError(
            f"{repository.root} has no branch, tag or commit {ref!r}. Fetch it or, if it is a "
            "package, give a version or a range, such as 'numpy>=2'."
        )
    if is_package:
        raise PacecarError(f"{ref} is both a git ref and a package. Write refs/heads/{ref}.")
    return True


def _package(ref: str, required: Sequence[str], flag: str) -> str:
    if _is_path(ref):
        if not Path(ref).exists():
            raise PacecarError(f"--{flag} {ref}: there is no such wheel or folder.")
        return str(Path(ref).absolute())
    if _IMAGE.fullmatch(ref):
        raise PacecarError(
            f"--{flag} {ref} is an image, which this target can't run. Add --target with a "
            "kubernetes or slurm target from pacecar.yaml."
        )
    if ref and is_version(ref) and not required:
        raise PacecarError(f"--{flag} {ref} is a version of no package. Write NAME=={ref}.")
    # `run` reads a bare version as one of the first package, and checks the requirement.
    first = PipSpec.model_construct(packages=[required[0] if required else ref])
    changed = with_overrides(BuildSpec.model_construct(pip=first), [ref], flag).pip
    return (changed or first).packages[0]


def _is_path(ref: str) -> bool:
    return (
        ref == "."
        or ref.startswith(("./", "../", "/"))
        or (ref.endswith((".whl", ".tar.gz")) and "://" not in ref)
    )
