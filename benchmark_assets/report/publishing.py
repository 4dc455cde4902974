"""Moves a finished site to a folder or a bucket, while people are reading it.

Each file is replaced at once. New files come before the pages that link to them, and old ones go
last. A manifest lists what is ours, and nothing else is ever overwritten or deleted.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from benchmark_assets.report.links import FRONT_PAGE
from resources.errors import PacecarError
from resources.storage.buckets import BucketFolder

MANIFEST = ".pacecar-report.json"


@dataclass(frozen=True)
class LocalFolder:
    """Gives a local folder the methods of `BucketFolder` that publishing needs."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def names(self) -> set[str]:
        """List the files. A link to a folder counts as one, and hidden folders are skipped."""
        found: set[str] = set()
        for names in _walk(self.path):
            found.update(names)
            if found and not (self.path / MANIFEST).exists() and any(map(_is_visible, found)):
                break  # It is someone else's, and may be huge.
        return found

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def write(self, name: str, data: bytes) -> None:
        path, partial = self.path / name, self.path / f"{MANIFEST}.{os.getpid()}"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):  # Until one is not empty.
            for folder in Path(name).parents[:-1]:
                (self.path / folder).rmdir()


Place = LocalFolder | BucketFolder


def place_of(text: str, relative_to: Path) -> Place:
    if ":/" not in text:
        return LocalFolder(relative_to / Path(text).expanduser())
    try:
        return BucketFolder.parse(text)
    except ValueError as error:
        raise PacecarError(str(error)) from None


def inventory(place: Place) -> tuple[dict[str, str], set[str]]:
    """Return our files' digests and the other files' names. Refuse a folder that is not ours."""
    names = place.names()
    if MANIFEST not in names:
        if others := sorted(filter(_is_visible, names)):
            raise PacecarError(
                f"{place} holds other files, such as {others[0]}, so nothing was written. "
                "Give the report a new or empty folder."
            )
        return {}, names
    try:
        listed = TypeAdapter(dict[str, str]).validate_json(place.read(MANIFEST))
    except ValidationError:
        raise PacecarError(
            f"{place}/{MANIFEST} is damaged, so the report's files can't be told from others. "
            "Empty the folder, or give the report another."
        ) from None
    return {name: listed[name] for name in names & listed.keys()}, names - listed.keys()


def publish(site: Path, place: Place, kept: Collection[str] = ()) -> None:
    """Copy the site's new and changed files to its place. Of the older files, only `kept` stay."""
    ours, others = inventory(place)
    source = LocalFolder(site)
    files = {name for names in _walk(site) for name in names}
    folders = {name.rpartition("/")[0] for name in files}
    needed = {*files, *folders, *(str(up) for name in folders for up in Path(name).parents)}
    if taken := sorted(others & needed):
        raise PacecarError(
            f"{place}/{taken[0]} is not the report's, so nothing was written. Move it away."
        )
    digests = {name: hashlib.sha256(source.read(name)).hexdigest() for name in sorted(files)}
    digests = {name: ours[name] for name in sorted(kept) if name in ours} | digests
    due = [name for name in files if ours.get(name) != digests[name]]
    # Claimed first, so that whatever a crash leaves is still known as ours.
    place.write(MANIFEST, json.dumps(ours | dict.fromkeys(due, "")).encode())
    for name in sorted(due, key=lambda name: (name == FRONT_PAGE, name in ours, name)):
        place.write(name, source.read(name))
    for name in ours.keys() - digests.keys():
        place.remove(name)
    place.write(MANIFEST, json.dumps(digests).encode())


def _walk(top: Path) -> Iterator[list[str]]:
    """Yield the names of each folder's files and links, relative to the top."""
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if not name.startswith(".")]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        start = "".join(f"{part}/" for part in Path(parent).relative_to(top).parts)
        yield [start + name for name in files + links]


def _is_visible(name: str) -> bool:
    return not name.startswith(".")
