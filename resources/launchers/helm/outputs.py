"""Fetches what a chart wrote, from folders whose names start with that of the release."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from resources.folders import files_in, make_folder
from resources.launchers.kubernetes.outputs import VolumeFolder
from resources.storage.buckets import BucketFolder

_File = tuple[str, Callable[[str], object]]
"""A file is a path that starts with the run's folder, and a function that downloads it."""


class _BucketRuns(BucketFolder):
    """Covers every folder in a bucket whose name starts with the last part of the prefix."""

    @property
    def _start(self) -> str:
        return self.prefix

    def fetch(self, keep: Callable[[_File], bool]) -> int:
        above = self.prefix.rfind("/") + 1
        with self._explained("read"):
            return sum(keep((b.name[above:], b.download_to_filename)) for b in self._objects())


@dataclass(frozen=True)
class _VolumeRuns:
    volume: VolumeFolder
    folder: Path
    start: str

    def __str__(self) -> str:
        return str(self.folder / self.start)

    def fetch(self, keep: Callable[[_File], bool]) -> int:
        return sum(
            keep((path.relative_to(self.folder).as_posix(), partial(shutil.copyfile, path)))
            for run in self._runs()
            for path in files_in(run)  # A link made in a pod would point into this machine.
        )

    def delete(self) -> None:
        for run in self._runs():
            VolumeFolder(run).delete()

    def _runs(self) -> list[Path]:
        self.volume.check()
        found = self.folder.glob(f"{self.start}*")
        return sorted(run for run in found if run.is_dir() and not run.is_symlink())


class RunFolders:
    """Downloads or deletes all folders that the chart made for one release."""

    def __init__(self, store: BucketFolder | VolumeFolder, folder: str, release: str) -> None:
        self._parent = store / folder
        self._runs: _BucketRuns | _VolumeRuns
        if isinstance(store, BucketFolder):
            self._runs = _BucketRuns(store.bucket, (store / folder / release).prefix)
        else:
            self._runs = _VolumeRuns(store, store.path / folder, release)

    def __str__(self) -> str:
        return f"{self._runs}*"

    def download(self, globs: Sequence[str], into: Path) -> int:
        """Download the files that match one of the globs, and return how many there were."""

        def keep(file: _File) -> bool:
            name, copy_to = file
            parts = name.split("/")[1:]
            # An empty last part is the placeholder of a folder.
            if not parts or {"", ".", ".."} & set(parts) or not _fits(parts, globs):
                return False
            path = into.joinpath(*parts)
            make_folder(path.parent)
            copy_to(str(path))
            return True

        return self._runs.fetch(keep)

    def make(self, name: str) -> None:
        """Make one of the release's folders, in which pods of any user may write."""
        (self._parent / name).make()

    def delete(self) -> None:
        self._runs.delete()


def _fits(parts: list[str], globs: Sequence[str]) -> bool:
    path = "/".join(parts)
    # The slash lets `**/name` fit at the top too.
    return any(fnmatchcase(name, glob) for glob in globs for name in (parts[-1], path, f"/{path}"))
