"""Defines a suite's `helm` key."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from resources.config.sections import Null, OneOrMany, Section, Text, Unquoted, at_key
from resources.launchers.kubernetes.pod_patch import typed
from resources.resolvers.git import is_commit
from resources.secrets import URL_PASSWORD

IN_GIT = "git:"
"""This prefix marks a path in the chart's repository."""
_KEY_PART = r"(?:[\w/-]|\\\.)+(?:\[\d{1,4}\])*"


def _values_key(key: str) -> str:
    if not re.fullmatch(rf"{_KEY_PART}(?:\.{_KEY_PART})*", key):
        fix = r"Write it as in workload.gpus or mounts[0].name, with \. for a dot in a name."
        raise ValueError(f"{key!r} is not a key of a chart's values. {fix}")
    return key


ValuesKey = Annotated[str, AfterValidator(_values_key)]


class ChartKeys(Section):
    """Names the chart's values that receive what only Pacecar or the target knows."""

    image: Annotated[OneOrMany[ValuesKey], Field(min_length=1)] = ["workload.image"]
    """These values receive the build's image, by digest."""
    queue: OneOrMany[ValuesKey] = ["queue"]
    """These values receive the target's Kueue queue, if it has one."""
    name: OneOrMany[ValuesKey] = []
    """These values receive the trial's name, which is also the release's."""
    namespace: OneOrMany[ValuesKey] = []
    nodes: OneOrMany[ValuesKey] = []
    """These values receive the case's number of workers."""
    env: OneOrMany[ValuesKey] = []
    """The trial's environment variables are added to the list or mapping in these values."""
    bucket: OneOrMany[ValuesKey] = []
    """These values receive the name of the bucket in the target's `outputs`."""
    volume: OneOrMany[ValuesKey] = []
    """These values receive the target's `outputs`, as the source of a pod's volume."""


class ChartOutputs(Section):
    """Says what to download from the folder that the chart makes for a trial."""

    shorthand = "files"

    files: Annotated[OneOrMany[Text], Field(min_length=1)]
    """A file is downloaded if one of these globs matches its name or its path in that folder."""
    folder: Text = ""
    """The chart puts its trials' folders at this path in the target's `outputs`."""
    mount: Text = ""
    """The chart's pods have the target's `outputs` at this path. `$PACECAR_PROFILE` is below it."""


class HelmSpec(Section):
    """Describes the release that each trial installs."""

    shorthand = "chart"

    chart: Text
    """This is the chart's folder: within `git` if that is given, else relative to the suite."""
    git: Text = ""
    """This is the URL or path of the repository that holds the chart."""
    commit: Text = ""
    """This is the full hash of the commit of `git` to use."""
    values: OneOrMany[Text] = []
    """The first of these values files that exists is used. `git:PATH` is in the repository."""
    set: dict[ValuesKey, Text | None] = {}
    """This sets single values. Numbers and booleans keep their type, unless they are quoted."""
    set_string: dict[ValuesKey, Text] = {}
    """This sets single values as text, even if a parameter makes one look like a number."""
    set_file: dict[ValuesKey, Text] = {}
    """This sets each value to the content of a file. `git:PATH` is in the repository."""
    keys: ChartKeys = ChartKeys()
    outputs: ChartOutputs | None = None
    note_machines: bool = False
    """This gives the pods `$PACECAR_NOTE_MACHINE`, a script in base64 for the chart to run."""

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Move quoted values to `set_string` now: with parameters filled in, 8 looks like "8"."""
        spelt = {cls.key_for(key): key for key in data}
        plain_key, text_key = spelt.get("set", "set"), spelt.get("set_string", "set_string")
        given, texts = data.get(plain_key), data.get(text_key) or {}
        if not (isinstance(given, dict) and isinstance(texts, dict)):
            return data
        plain: dict[str, Any] = {}
        for key, value in given.items():
            if key in texts:
                raise at_key(text_key, f"{key} is in `set` too. Keep one of them.")
            try:
                _values_key(key)
            except ValueError as error:
                raise at_key(plain_key, str(error)) from None
            if isinstance(value, Null):
                plain[key] = None
            elif isinstance(meant := typed(value), bool):
                plain[key] = str(meant).lower()
            elif isinstance(value, str) and not isinstance(value, Unquoted) and "$" not in value:
                texts = {**texts, key: value}
            else:
                plain[key] = value
        return data | {plain_key: plain} | ({text_key: texts} if texts else {})

    def check_files(self, folder: Path) -> None:
        """Raise ValueError, with the fix, if a file that it names is not there.

        This runs offline and after `$name` is filled in. The repository is looked at on launch.
        """
        self._check_repository()
        self._check_keys()
        if self.note_machines and not self.keys.env:
            raise ValueError("`note_machines` sets a variable. Name their list in `keys.env`.")
        if self.outputs and _leads_out(self.outputs.folder):
            raise ValueError("`outputs.folder` must be a path inside the target's `outputs`.")
        if self.outputs and self.outputs.mount and not self.outputs.mount.startswith("/"):
            raise ValueError("`outputs.mount` must be an absolute path in the chart's pods.")
        self.check_found(folder, None)

    def check_found(self, folder: Path, checkout: Path | None) -> None:
        """Raise ValueError for a missing file. Files in git are checked only given a checkout."""

        def is_missing(name: str) -> bool:
            path = locate_file(name, folder, checkout)
            return path is not None and not path.is_file()

        fix = f"Paths start at {folder}" + (f", or in {self.git}." if self.git else ".")
        if is_missing(f"{self.chart_path}/Chart.yaml"):
            raise ValueError(f"the chart {self.chart} has no Chart.yaml. {fix}")
        if self.values and all(map(is_missing, self.values)):
            raise ValueError(f"none of the values files exists: {', '.join(self.values)}. {fix}")
        for key, name in self.set_file.items():
            if is_missing(name):
                raise ValueError(f"{name}, the file for {key}, does not exist. {fix}")

    @property
    def chart_path(self) -> str:
        return IN_GIT + self.chart.removeprefix(IN_GIT) if self.git else self.chart

    def _check_repository(self) -> None:
        names = (self.chart_path, *self.values, *self.set_file.values())
        in_git = [name for name in names if name.startswith(IN_GIT)]
        if (in_git or self.commit) and not self.git:
            raise ValueError("names no repository. Add `git` with its URL, and `commit`.")
        if URL_PASSWORD.search(self.git):
            raise ValueError("`git` holds a password. Use one of git's credential helpers.")
        if self.git and not is_commit(self.commit):
            raise ValueError(
                "`commit` must be a full hash, so that all trials use one chart. "
                f"`git ls-remote {self.git}` shows them."
            )
        for name in in_git:
            if _leads_out(name.removeprefix(IN_GIT)):
                raise ValueError(f"{name} is outside the repository. Start at its top folder.")

    def _check_keys(self) -> None:
        owners: dict[str, str] = {}
        for owner, key in self._assigned():
            if owners.setdefault(_values_key(key), owner) != owner:
                raise ValueError(f"{key} is given by `{owners[key]}` and `{owner}`. Keep one.")

    def _assigned(self) -> Iterator[tuple[str, str]]:
        for owner in ("set", "set_string", "set_file"):
            yield from ((owner, key) for key in getattr(self, owner))
        for role, keys in self.keys:
            # A target without a queue leaves that key to the suite.
            yield from ((f"keys.{role}", key) for key in keys if role != "queue")


def locate_file(name: str, folder: Path, checkout: Path | None) -> Path | None:
    """Return a file's path, or None if it is in a repository that is not checked out."""
    if name.startswith(IN_GIT):
        return checkout and checkout / name.removeprefix(IN_GIT)
    return (folder / name).absolute()


def _leads_out(path: str) -> bool:
    return path.startswith("/") or "://" in path or ".." in PurePosixPath(path).parts
