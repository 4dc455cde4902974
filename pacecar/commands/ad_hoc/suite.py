"""Writes the suite file that a `pacecar try` stands for."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from benchmark_assets.builds.workload_files import scripts_named
from benchmark_assets.catalog.build_spec import BuildSpec
from benchmark_assets.catalog.metric_spec import WALL_TIME
from benchmark_assets.readers.registry import AUTO
from pacecar.commands.ad_hoc import script
from pacecar.commands.ad_hoc.refs import (
    Refs,
    Repository,
    image_builds,
    installed_builds,
    names_image,
)
from resources.errors import PacecarError
from resources.launchers.settings import Target
from resources.model.records import Channel

_EACH_NIGHT = "0 3 * * *"


@dataclass(frozen=True)
class AdHocSuite:
    command: Sequence[str]
    folder: Path
    """The command was typed in this folder."""
    refs: Refs
    against: str | None
    extras: Sequence[str]
    target_name: str
    target: Target
    read: str
    metrics: Sequence[str]
    setup: str
    threshold: str | None
    rounds: int | None

    def text(self, beside: Path | None = None) -> str:
        """Return the file. One that is kept `beside` others has relative paths and a trigger."""
        metrics = dict(map(_metric, self.metrics))
        files = [_spelt(file, beside) for file in self._files()]
        keys = {
            "builds": {c: _written(build, beside) for c, build in self._builds.items()},
            "target": self.target_name if self.target_name != "local" else None,
            "files": [_as_text(file) for file in files],
            "setup": self._setup and "\n".join([*self._enter(beside), self._setup]),
            "run": "\n".join([*self._enter(beside), *self._run]),
            "read": None if metrics.keys() == {WALL_TIME} and self.read == AUTO else self.read,
            "metrics": {name: {"better": better} for name, better in metrics.items()},
            "threshold": self.threshold,
            "rounds": self.rounds,
            "trigger": {"cron": _EACH_NIGHT} if beside and not self.against else None,
        }
        given = {key: value for key, value in keys.items() if value}
        return yaml.dump(given, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)

    @cached_property
    def _repository(self) -> Repository | None:
        if self.against:
            return Repository.around(self.folder, "--against")
        return Repository.holding(self.folder)

    @cached_property
    def _checked_out(self) -> Repository | None:
        return self._repository if self._builds["nightly"].git else None

    @cached_property
    def _builds(self) -> dict[Channel, BuildSpec]:
        if self.target.runs_images and (not self.target.installs_builds or names_image(self.refs)):
            return image_builds(self.refs)
        builds = installed_builds(self.refs, self.extras, self._repository, bool(self.against))
        if self.against and self._repository:
            at_ref = [self._repository.at(self.against)]
            builds["stable"] = builds["stable"].model_copy(update={"git": at_ref})
        return builds

    @cached_property
    def _setup(self) -> str:
        if self.setup or not self._checked_out or any(b.pip for b in self._builds.values()):
            return self.setup
        return script.install_from_checkout(self._checked_out)

    @cached_property
    def _run(self) -> list[str]:
        shell = script.as_shell(self.command, self._checked_out)
        stable, nightly = (set(b.pip.packages if b.pip else ()) for b in self._builds.values())
        script.refuse_local_copies(shell, self.folder, sorted(stable ^ nightly))
        lines = script.refuse_other_python(shell, [c for c, b in self._builds.items() if b.pip])
        if self._checked_out and not self._setup:
            lines.append(script.import_from_checkout(self._checked_out))
        return [*lines, shell]

    def _enter(self, beside: Path | None) -> list[str]:
        if self._checked_out:
            return [f"cd {script.in_checkout(self._checked_out, self.folder)}"]
        if self.target.is_local:
            return [f"cd {shlex.quote(_spelt(self.folder, beside))}"]
        return ['cd "$PACECAR_FILES"'] if self._files() else []

    def _files(self) -> list[Path]:
        """Return the command's own scripts, so that an edit to them is not blamed on a build."""
        if self._checked_out:
            return []
        named = [Path(name) for name in scripts_named(" ".join([*self.command, self.setup]))]
        found = [path for path in named if (self.folder / path).is_file()]
        if not self.target.is_local:  # They are copied there, and must keep their paths.
            found = [Path(p.parts[0]) for p in found if p.parts[0] not in ("/", "..")]
        return list({path.name: self.folder / path for path in found}.values())


def _metric(typed: str) -> tuple[str, str]:
    name, _, better = typed.rpartition(":")
    if not name or better.lower() not in ("lower", "higher", "same"):
        raise PacecarError(f"--metric {typed}: say which way is better, as in latency:lower.")
    return name, better.lower()


def _written(build: BuildSpec, beside: Path | None) -> dict[str, Any]:
    git = [
        {"repository": _as_text(_spelt(Path(g.repository), beside)), "ref": g.ref, "name": g.name}
        for g in build.git
    ]
    packages = build.pip.packages if build.pip else []
    keys = {
        "image": build.image,
        "pip": [_as_text(_spelt(Path(p), beside) if p[0] == "/" else p) for p in packages],
        "git": git[0] if git else None,
        "env": {name: _as_text(value) for name, value in build.env.items()},
    }
    return {key: value for key, value in keys.items() if value}


def _spelt(path: Path, beside: Path | None) -> str:
    relative = os.path.relpath(path, beside) if beside else str(path)
    return relative if relative.startswith(("/", ".")) else f"./{relative}"


def _as_text(value: str) -> str:
    """Double each dollar sign, so that the suite does not take it for a `$name`."""
    return value.replace("$", "$$")


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
