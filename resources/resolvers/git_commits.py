"""Looks up who wrote a commit, what its subject is, and where it is on the web."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from resources.resolvers.git import git_environment, is_commit
from resources.text import printable

_LONGEST = 300
_HOSTED = re.compile(
    r"(?:[\w+]+://)?(?:[^/@]+@)?(?P<host>[a-z0-9.-]+)(?::\d+/|[:/])"
    r"(?P<path>[\w./-]+?)(?:\.git)?/?",
    re.ASCII,
)
_COMMIT_PATHS = {
    r"github\.com|codeberg\.org": "commit",
    r"gitlab\.com": "-/commit",
    r"bitbucket\.org": "commits",
    r"[a-z0-9-]+\.googlesource\.com": "+",
}


class CommitDetails(NamedTuple):
    subject: str = ""
    author: str = ""
    url: str = ""


def commit_url(repository: str, commit: str) -> str:
    """Return the commit's page, if its repository is on a host whose addresses are known."""
    found = _HOSTED.fullmatch(repository)
    if found and re.fullmatch(r"[0-9a-f]{7,64}", commit):
        for host, path in _COMMIT_PATHS.items():
            if re.fullmatch(host, found["host"]):
                return f"https://{found['host']}/{found['path']}/{path}/{commit}"
    return ""


def commit_details(repository: str, commit: str, timeout_s: float) -> CommitDetails | None:
    """Return None if git can't tell. Of a remote repository, only that commit is fetched."""

    def git(folder: str, *arguments: str, check: bool = True) -> str:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            env=git_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=timeout_s,
            check=check,
            start_new_session=True,  # Without a terminal, SSH can't ask for a passphrase.
        )
        return done.stdout.decode(errors="replace").strip()

    def described(folder: str, origin: str) -> CommitDetails:
        shown = git(folder, "log", "-1", "--no-show-signature", "--format=%an%x00%s", commit)
        author, _, subject = (printable(part)[:_LONGEST] for part in shown.partition("\0"))
        return CommitDetails(subject, author, commit_url(origin, commit))

    if not is_commit(commit):
        return None
    try:
        if Path(repository).is_dir():
            origin = git(repository, "config", "remote.origin.url", check=False)
            return described(repository, origin)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as clone:
            git(clone, "init", "--bare", *["--object-format=sha256"] * (len(commit) == 64))
            git(clone, "remote", "add", "--", "origin", repository)
            git(clone, "fetch", "--quiet", "--depth=1", "--filter=tree:0", "origin", commit)
            return described(clone, repository)
    except (OSError, subprocess.SubprocessError):
        return None
