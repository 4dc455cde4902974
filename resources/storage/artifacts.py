"""Keeps each trial's logs and raw outputs, in a folder or a bucket."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from resources.folders import remove_folder
from resources.storage.buckets import BucketFolder


@dataclass(frozen=True)
class TrialFolder:
    """Locates one trial's files on this machine. Each worker has its own log and output folder."""

    path: Path

    def log(self, rank: int) -> Path:
        return self.path / f"worker-{rank}.log"

    def output(self, rank: int) -> Path:
        return self.path / f"worker-{rank}"

    def readings(self, rank: int) -> Path:
        """Return the file with the readings of a worker's machine. It may not exist."""
        return self.path / f"machine-{rank}.txt"

    def profile(self, rank: int) -> Path:
        """Return the folder with what a worker wrote to `$PACECAR_PROFILE`. It may not exist."""
        return self.path / f"profile-{rank}"

    @property
    def packages(self) -> Path:
        """Return the file that lists the image's Python packages, if the launcher wrote one."""
        return self.path / "packages.txt"


def log_end(place: str, rank: int, most_bytes: int) -> bytes | None:
    """Return the end of a worker's log, or None. `place` is what `Artifacts.keep` returned."""
    return file_end(place, TrialFolder(Path(place)).log(rank).name, most_bytes)


def file_end(place: str, name: str, most_bytes: int) -> bytes | None:
    """Return the end of one of a trial's files, or None if it is not there."""
    if place.startswith("gs://"):
        return BucketFolder.parse(place).tail(name, most_bytes)
    path = Path(place, name)
    # A link may point anywhere.
    if not path.is_absolute() or path.is_symlink():
        return None
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - most_bytes))
            return file.read(most_bytes)
    except OSError:
        return None


@dataclass(frozen=True)
class Artifacts:
    root: Path
    """With a bucket, this folder only holds files until they are uploaded."""
    bucket: BucketFolder | None = None

    def folder(self, suite: str, build: str, case: str, trial: str) -> TrialFolder:
        parts = (quote(part, safe="=+@") for part in (suite, build, case, trial))
        return TrialFolder(self.root.joinpath(*parts))

    def keep(self, folder: TrialFolder) -> str:
        """Move a finished trial's files to the bucket, if there is one, and return their place."""
        if not (self.bucket and folder.path.exists()):
            return str(folder.path)
        remote = self._remote(self.bucket, folder)
        remote.upload(folder.path)
        remove_folder(folder.path, ignore_errors=True)
        return str(remote)

    def gcs_output(self, folder: TrialFolder) -> BucketFolder | None:
        """Return the bucket folder to which a workload written for XLML uploads by itself."""
        return self.bucket and self._remote(self.bucket, folder) / "gcs-output"

    def fetch_gcs_output(self, folder: TrialFolder, is_wanted: Callable[[str], bool]) -> None:
        """Download wanted uploads to worker 0's outputs, for the readers. Checkpoints stay put."""
        if remote := self.gcs_output(folder):
            remote.download(folder.output(0), is_wanted)

    def check(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.root).close()
        if self.bucket:
            self.bucket.check()

    def _remote(self, bucket: BucketFolder, folder: TrialFolder) -> BucketFolder:
        return bucket / folder.path.relative_to(self.root).as_posix()
