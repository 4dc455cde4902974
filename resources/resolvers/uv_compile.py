"""Asks uv which packages a list of requirements comes to, and which files hold them."""

import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from uv import find_uv_bin

from resources.errors import PacecarError
from resources.secrets import Masker

TIMEOUT_S = 600
# By default uv stops at the first index that has a name, and it asks the extra ones first.
LIKE_PIP = "--index-strategy=unsafe-best-match"


class NoSolution(PacecarError):
    """No set of packages meets the requirements."""


class Package(NamedTuple):
    """Describes a resolved package, and those of its files that this machine could install."""

    name: str
    version: str
    """The version is empty for source that is given as a folder or a repository."""
    hashes: tuple[str, ...]
    uploaded: date | None
    """This is None unless the package's index gives an upload time."""
    path: Path | None
    """This is the package's file or folder, if that is on this machine."""
    is_commit: bool


@dataclass(frozen=True)
class Compiler:
    python: str
    flags: Sequence[str]
    folder: Path
    """Relative paths start from this folder."""
    exclude: Sequence[str]
    what: str
    """This names what is being resolved, for messages."""

    def resolve(
        self,
        requirements: Sequence[str],
        *flags: str,
        constraints: Sequence[str] = (),
        preferred: Sequence[str] = (),
    ) -> list[str]:
        """Return a pinned requirement for each package, as in `preferred` where that fits."""
        if not preferred:
            return self._run(requirements, flags, constraints).splitlines()
        # uv keeps the versions that it finds in its output file.
        with TemporaryDirectory() as scratch:
            output = Path(scratch, "pins.txt")
            output.write_text("\n".join(preferred))
            self._run(requirements, [*flags, f"--output-file={output}"], constraints)
            return output.read_text().splitlines()

    def packages(self, resolved: Sequence[str]) -> list[Package]:
        """Return the version, hashes and origin of the package of each pinned requirement."""
        lock = tomllib.loads(self._run(resolved, ["--no-deps", "--format=pylock.toml"], ()))
        return [self._package(entry) for entry in lock.get("packages", ())]

    def _package(self, entry: dict[str, Any]) -> Package:
        files = [*entry.get("wheels", ()), *filter(None, map(entry.get, ("sdist", "archive")))]
        source = files[0] if files else entry.get("directory", {})
        url = urlsplit(source.get("url", ""))
        path = source.get("path") or (unquote(url.path) if url.scheme == "file" else None)
        hashes = (f"{kind}:{value}" for f in files for kind, value in f.get("hashes", {}).items())
        return Package(
            entry["name"],
            entry.get("version", ""),
            tuple(sorted(hashes)),
            source["upload-time"].date() if "upload-time" in source else None,
            self.folder / path if path else None,
            "vcs" in entry,
        )

    def _run(
        self, requirements: Sequence[str], flags: Sequence[str], constraints: Sequence[str]
    ) -> str:
        command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
        command += ["--color=never", f"--python={sys.executable}"]
        command += [f"--python-version={self.python}", LIKE_PIP, *self.flags, *flags]
        try:
            with TemporaryDirectory() as scratch:
                for option, lines in (("excludes", self.exclude), ("constraints", constraints)):
                    if lines:
                        Path(scratch, f"{option}.txt").write_text("\n".join(lines))
                        command.append(f"--{option}={scratch}/{option}.txt")
                done = subprocess.run(
                    command,
                    input="\n".join(requirements),
                    capture_output=True,
                    text=True,
                    cwd=self.folder,
                    timeout=TIMEOUT_S,
                )
        except subprocess.TimeoutExpired:
            raise PacecarError(
                f"Resolving {self.what} timed out. Is the package index up?"
            ) from None
        if done.returncode:
            cause = Masker(os.environ)(done.stderr.strip()[-2000:])
            error = NoSolution if "No solution found" in done.stderr else PacecarError
            raise error(f"Can't resolve {self.what}. Check the build's `pip`. uv says:\n{cause}")
        return done.stdout


def as_uv_flags(flags: Sequence[str]) -> list[str]:
    """Return pip's flags as uv's. `$UV_DEFAULT_INDEX` would overrule an `--index-url`."""
    return [re.sub("^--index-url=", "--default-index=", flag) for flag in flags]


def refresh_flags() -> list[str]:
    """Return the flags that stop uv from trusting its cache of files that can be replaced."""
    is_offline = os.environ.get("UV_OFFLINE", "").lower() in ("1", "true", "yes", "on")
    return [] if is_offline else ["--refresh"]
