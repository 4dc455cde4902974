"""Fetches the outputs that workers left in a bucket or on a shared volume."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from resources.errors import PacecarError
from resources.folders import make_folder, remove_folder, walk
from resources.launchers.kubernetes.settings import OutputStore
from resources.storage.buckets import BucketFolder

_FIX = "Mount the target's `outputs.volume` there, or change `outputs.path` in pacecar.yaml."


@dataclass(frozen=True)
class VolumeFolder:
    """Represents a folder of a shared volume, with the same methods as a `BucketFolder`."""

    path: Path

    def __truediv__(self, name: str) -> "VolumeFolder":
        return VolumeFolder(self.path / name)

    def check(self) -> None:
        if not (self.path.is_dir() and os.access(self.path, os.R_OK | os.W_OK)):
            raise PacecarError(f"{self.path} is not a writable folder. {_FIX}")

    def make(self) -> None:
        """Make the folder, for pods of any user to write in."""
        make_folder(self.path)
        self.path.chmod(0o777)

    def download(self, folder: Path) -> None:
        """Copy plain files only, as a link made in a pod would point into this machine."""
        if not self.path.is_dir() or self.path.is_symlink() or self.path.parent.is_symlink():
            raise PacecarError(f"{self.path} is not there. {_FIX}")
        folder.mkdir(parents=True, exist_ok=True)
        os.scandir(self.path).close()  # Raise if it can't be listed, which the walk would not.
        for _, entry in walk(self.path):
            copy = folder / Path(entry).relative_to(self.path)
            if entry.is_dir(follow_symlinks=False):
                os.scandir(entry).close()
                copy.mkdir(exist_ok=True)
            elif entry.is_file(follow_symlinks=False):
                shutil.copyfile(entry, copy)

    def delete(self) -> None:
        remove_folder(self.path)


def open_store(store: OutputStore, project: Path) -> BucketFolder | VolumeFolder:
    if store.bucket:
        return BucketFolder.parse(store.bucket)
    return VolumeFolder(project / Path(store.path or "").expanduser())
