"""Reads who gives an acceptance or a correction, and why."""

import getpass
import subprocess
from contextlib import suppress
from pathlib import Path

from resources.errors import PacecarError
from resources.text import storable


def author(typed: str | None, folder: Path) -> str:
    return _one_line(typed or _user(folder), "--by")


def reason_given(typed: str | None, *, is_required: bool) -> str:
    if typed is None and is_required:
        raise PacecarError("Give --reason TEXT. The record keeps who changed it, and why.")
    return "" if typed is None else _one_line(typed, "--reason")


def _one_line(text: str, flag: str) -> str:
    if not text.strip():
        raise PacecarError(f"{flag} is empty. The record keeps who changed it, and why.")
    return storable(" ".join(text.split()))


def _user(folder: Path) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "config", "user.name"]
        found = subprocess.run(command, cwd=folder, capture_output=True, timeout=10, check=True)
        if name := found.stdout.decode(errors="replace").strip():
            return name
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return ""
