"""Packs a suite's `files` for the hosts, and unpacks the outputs that come back."""

import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from resources.folders import make_folder, remove_folder
from resources.launchers.suite_files import contents, unreadable


def pack(files: Sequence[Path], destination: Path) -> None:
    """Pack files into an archive. Follow links, as what they point to is not on the host."""
    try:
        with tarfile.open(destination, "w:gz", compresslevel=1, dereference=True) as archive:
            for path, name in (found for file in files for found in contents(file, file.name)):
                archive.add(path, name, recursive=False)
    except OSError as error:
        raise unreadable(error) from None


def unpack(stream: IO[bytes], folder: Path) -> None:
    """Unpack plain files only, as a link made on a host would point into this machine."""
    remove_folder(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts or member.issparse():
                continue
            if member.isdir():
                make_folder(folder / name)
            elif member.isfile() and (content := archive.extractfile(member)):
                make_folder((folder / name).parent)
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
