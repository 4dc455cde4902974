"""Finds what changed between two builds: source revisions, packages, labels and environment."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Literal, NamedTuple, get_args

from packaging.utils import canonicalize_name

from resources.model.image_rows import ImageFacts
from resources.model.records import Build, ImagePin, PipPins, Trial
from resources.resolvers.image_secrets import fit_to_keep, without_logins
from resources.text import first_few
from resources.warehouse.base import Warehouse

Kind = Literal["revision", "package", "env", "image env", "label", "unknown", "image"]
"""The kinds of difference are listed with the most informative first."""
KNOWN, NOT_KNOWN = "known", "not known"

_LONGEST_SHOWN = 80
_SOURCE_LABELS = {
    "org.opencontainers.image.revision": "org.opencontainers.image.source",
    "org.label-schema.vcs-ref": "org.label-schema.vcs-url",
    "vcs-ref": "vcs-url",
}
_REVISION_LABEL = re.compile(
    r"(^|[._-])(revision|vcs[._-]ref|commit([._-]?(hash|sha|id))?|git[._-]?(sha|hash))$", re.I
)
_ROUTINE = re.compile(r"(^|[._-])(created|date|timestamp|build[._-]?(time|id|number|url))$", re.I)
_ML_STACK = re.compile(
    r"python$|jax|libtpu|torch|triton|tensorflow|xla|flax|transformer-engine|nvidia-|nccl"
)
_GITHUB = re.compile(r"(?:[\w+]+://)?(?:[^/@]+@)?github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")


class Difference(NamedTuple):
    """A difference is one thing that changed. `old` or `new` is None where that build lacks it.

    The kind `unknown` names what could not be compared. Its sides are `KNOWN` or `NOT_KNOWN`.
    """

    kind: Kind
    name: str
    """A revision is named by its repository where that is known, or else by its label."""
    old: str | None
    new: str | None


class _Image(NamedTuple):
    labels: dict[str, str]
    env: dict[str, str]


@dataclass(frozen=True)
class Changes:
    old: str
    new: str
    """Like `old`, this is a build key, or a channel of the build that was compared."""
    differences: list[Difference]

    def lines(self, most: int) -> list[str]:
        return first_few([*map(describe, self.differences)], most) or ["nothing that is pinned"]


def what_changed(
    suite: str, old: Build, new: Build, builds: Collection[str], warehouse: Warehouse
) -> list[Difference]:
    """Return the differences, most informative first, using the rows stored under `builds`."""
    if old == new == Build():
        return [_unknown("software", None, None)]  # Nothing was pinned, as in imported history.
    if old.id == new.id:
        return []
    found = [*_git_changes(old, new), *_changes("env", *map(fit_to_keep, (old.env, new.env)))]
    same_image = (old.image and old.image.digest) == (new.image and new.image.digest)

    before, after = packages_of(suite, (old, new), builds, warehouse)
    if before is not None and after is not None:
        found += _changes("package", before, after)
        found += _rebuilt(old.pip, new.pip) if old.pip and new.pip else []
    elif old.pip or new.pip or old.overlay != new.overlay or not same_image:
        found.append(_unknown("Python packages", before, after))

    if not same_image:
        images = noted_images(suite, builds, warehouse)
        found += _image_changes(
            *(images.get(b.image.digest) if b.image else None for b in (old, new))
        )
        found.append(Difference("image", "image", _spell(old.image), _spell(new.image)))
    asked = {
        split_requirement(line)[0] for build in (old, new) if build.pip for line in build.pip.asked
    }
    return sorted(found, key=lambda difference: _rank(difference, asked))


def packages_of(
    suite: str, pins: Sequence[Build], builds: Collection[str], warehouse: Warehouse
) -> list[dict[str, str] | None]:
    """Return each build's package versions, or None where they are not known."""
    noted = _noted_packages(suite, builds, warehouse) if any(b.image for b in pins) else {}

    def versions(build: Build) -> dict[str, str] | None:
        if build.pip:
            return _pinned_packages(build.pip)
        if (own := noted.get(build.id)) is None or build.overlay is None:
            return own
        # A trial notes its image's packages before any are installed over them.
        return {
            name: version for name, version in (own | build.overlay.packages).items() if version
        }

    return [*map(versions, pins)]


def is_routine(name: str) -> bool:
    """Say whether a label or variable differs between any two builds, and so explains nothing."""
    return bool(_ROUTINE.search(name))


def describe(difference: Difference) -> str:
    """Return a difference as one line of plain text, which a page or message must still escape."""
    kind, name, old, new = difference
    if kind == "unknown":
        which = "either build" if old == new else f"the {'old' if new == KNOWN else 'new'} build"
        return f"{name}: not known for {which}"
    subject = kind if kind == name else f"{kind} {name}"
    if kind == "revision":
        old, new = (side[:12] if side and _COMMIT.fullmatch(side) else side for side in (old, new))
    if kind == "image" and old and new:
        change = f"{old} → {new}"
    elif old is None or new is None:
        change = f"{'added' if old is None else 'removed'} ({_shorten(old or new or '')})"
    else:
        # Of two long values, such as a list of flags, show where they part.
        same = sum(takewhile(bool, map(eq, old, new)))
        start = max(0, same - 20) if max(len(old), len(new)) > _LONGEST_SHOWN else 0
        change = f"{_shorten(old, start)} → {_shorten(new, start)}"
    link = compare_link(difference)
    line = f"{subject}: {change}{f' ({link})' if link else ''}"
    return "".join(character if character.isprintable() else " " for character in line)


def compare_link(difference: Difference) -> str | None:
    """Return the URL of the commits between two revisions, if their source is on GitHub."""
    kind, name, old, new = difference
    source = _GITHUB.fullmatch(name)
    if kind == "revision" and source and all(_COMMIT.fullmatch(s or "") for s in (old, new)):
        return f"https://github.com/{source[1]}/compare/{old}...{new}"
    return None


def _changes(kind: Kind, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Difference]:
    for name in sorted({*old, *new}):
        if old.get(name) != new.get(name):
            yield Difference(kind, name, old.get(name), new.get(name))


def _unknown(what: str, old: object, new: object) -> Difference:
    return Difference("unknown", what, *(NOT_KNOWN if s is None else KNOWN for s in (old, new)))


def _git_changes(old: Build, new: Build) -> Iterator[Difference]:
    commits = [{pin.name: pin.commit for pin in build.git} for build in (old, new)]
    for change in _changes("revision", *commits):
        sources = {without_logins(p.repository) for p in old.git + new.git if p.name == change.name}
        yield change._replace(name=sources.pop()) if len(sources) == 1 else change


def _image_changes(old: _Image | None, new: _Image | None) -> Iterator[Difference]:
    if old is None or new is None:
        yield _unknown("image labels and environment", old, new)
        return
    yield from _changes("image env", old.env, new.env)
    for change in _changes("label", old.labels, new.labels):
        if not _REVISION_LABEL.search(change.name):
            yield change
            continue
        label = _SOURCE_LABELS.get(change.name)
        source = label and old.labels.get(label) == new.labels.get(label) and new.labels.get(label)
        yield change._replace(kind="revision", name=source or change.name)


def _rank(difference: Difference, asked: Collection[str]) -> tuple[int, bool, bool]:
    kind, name = difference.kind, difference.name
    order = get_args(Kind)
    if kind in ("label", "image env") and is_routine(name):
        return len(order), False, False
    if kind == "package":
        return order.index(kind), name not in asked, not _ML_STACK.match(name)
    return order.index(kind), False, False


def _pinned_packages(pins: PipPins) -> dict[str, str]:
    return {"python": pins.python} | dict(map(split_requirement, pins.resolved))


def _rebuilt(old: PipPins, new: PipPins) -> Iterator[Difference]:
    """Yield the packages whose version stayed the same while their files changed."""
    before, after = _pinned_packages(old), _pinned_packages(new)
    for name in sorted(old.contents.keys() & new.contents.keys()):
        hashes = old.contents[name], new.contents[name]
        if before.get(name) == after.get(name) and not set(hashes[0]) & set(hashes[1]):
            sides = (f"{after.get(name, '')} ({own[0][:19]})".lstrip() for own in hashes)
            yield Difference("package", name, *sides)


def are_same_software(one: Build, other: Build) -> bool:
    """Return whether two builds install and set the same things, however they were asked for."""

    def parts(build: Build) -> object:
        return (
            build.image and build.image.digest,
            build.pip and _pinned_packages(build.pip),
            {pin.name: pin.commit for pin in build.git},
            build.env,
            build.overlay,
        )

    is_rebuilt = one.pip and other.pip and any(_rebuilt(one.pip, other.pip))
    return parts(one) == parts(other) and not is_rebuilt


def split_requirement(requirement: str) -> tuple[str, str]:
    """Split a requirement into its name and its version or URL."""
    name, rest = re.split(r"(?![\w.-])", requirement, maxsplit=1)
    return canonicalize_name(name) or without_logins(requirement), without_logins(
        rest.lstrip(" =@")
    )


def _noted_packages(
    suite: str, builds: Collection[str], warehouse: Warehouse
) -> dict[str, dict[str, str]]:
    """Return the package versions that trials recorded, by the id of their pins."""
    table = warehouse.scan(Trial, ["pins", "packages"], suite=suite, build=builds)
    pairs = set(zip(table["pins"].to_pylist(), table["packages"].to_pylist(), strict=True))
    # Should cases disagree, the longest list holds, whatever the order of the rows.
    return {
        Build.model_validate_json(pins).id: packages
        for pins, text in sorted(pairs, key=lambda pair: (len(pair[1]), pair))
        if (packages := json.loads(text))
    }


def noted_images(suite: str, builds: Collection[str], warehouse: Warehouse) -> dict[str, _Image]:
    table = warehouse.scan(ImageFacts, ["digest", "labels", "env"], suite=suite, build=builds)
    return {
        row["digest"]: _Image(json.loads(row["labels"]), json.loads(row["env"]))
        for row in table.to_pylist()
    }


def _spell(image: ImagePin | None) -> str | None:
    if image is None:
        return None
    tag = f":{image.tag}" if image.tag else ""
    return f"{image.repository}{tag}@{image.digest.partition(':')[2][:12]}"


def _shorten(value: str, start: int = 0) -> str:
    end = start + _LONGEST_SHOWN
    return "…" * (start > 0) + value[start:end] + "…" * (len(value) > end) or '""'
