"""Writes the shell scripts that install a build on a host and set up a step's environment."""

import platform
import shlex
from collections.abc import Mapping
from typing import Any

from resources.launchers.base import Request
from resources.launchers.environments import CALLERS_VARIABLES, inherit_script
from resources.model.records import PipPins
from resources.resolvers.git import checkout_script
from resources.resolvers.pip_resolver import install_flags, requirement_lines
from resources.secrets import Masker, masked

_UNUSED_DAYS = 14
# TPU VM images have an old Python, often without `venv`. uv fetches the one that is pinned.
_FIND_UV = """\
tools=${environment%/*/*}/tools
PATH=$PATH:$HOME/.local/bin:$tools/bin
command -v uv >/dev/null || python3 -m pip install --quiet --upgrade --target "$tools" uv || {
  echo "This host has no uv, and its pip could not install one. Put uv on its PATH." >&2
  exit 1
}"""


def shown_scripts(request: Request) -> dict[str, Any]:
    """Return what `plan` shows of a request that runs on hosts, without its secrets."""
    build, mask = request.build, Masker(request.variables())
    shown = {
        "timeout_s": request.timeout_s,
        "pip": list(build.pip.asked) if build.pip else [],
        "git": [mask(f"{pin.repository} {pin.ref}") for pin in build.git],
        "files": [str(file) for file in request.files],
        "env": masked(request.variables()),
        "setup": mask(request.setup),
        "before_trial": mask(request.before_trial),
        "run": mask(request.run),
        "run_on": request.run_on,
    }
    return {key: value for key, value in shown.items() if value}


def install_script(request: Request) -> str:
    """Return the script that installs a build in `$PACECAR_ENVIRONMENT`, if it needs one."""
    build = request.build
    if not (request.has_environment or build.git):
        return ""
    lines = [
        'environment=$PACECAR_ENVIRONMENT; mkdir -p "$environment"; touch "$environment"',
        'if [ ! -e "$environment/complete" ]; then',
        # Each nightly brings another environment, and a long-lived host would fill up.
        f'find "${{environment%/*}}" -mindepth 1 -maxdepth 1 -mtime +{_UNUSED_DAYS} '
        "-exec rm -rf {} + || :",
        'rm -rf "$environment"; mkdir "$environment"',
        *(_venv(build.pip, with_pip=bool(request.setup)) if build.pip else ()),
        checkout_script(build.git, '"$environment/git"'),
        'touch "$environment/complete"',
        "fi",
        inherit_script('"$environment/venv"') if request.setup and not build.pip else "",
    ]
    return "\n".join(filter(None, lines))


def _venv(pins: PipPins, with_pip: bool) -> list[str]:
    def install(requirements: list[str]) -> str:
        # By pipe, as an index's URL may hold a password.
        listed = shlex.join(["printf", r"%s\n", *pins.index_flags, *requirements])
        return f'{listed} | uv pip install --python "$venv" {shlex.join(install_flags(pins))} -r -'

    lines = [
        _FIND_UV,
        "venv=$environment/venv",
        f'uv venv --no-project --python {shlex.quote(pins.python)} "$venv"',
    ]
    if any(flag.startswith("--index-url") for flag in pins.index_flags):
        lines.append("unset UV_INDEX_URL UV_DEFAULT_INDEX")  # They win over a requirements file.
    if with_pip:
        # Otherwise `pip install` in `setup` would find the machine's pip, and change both builds.
        lines.append(f'{install(["pip"])} || "$venv/bin/python" -m ensurepip --default-pip')
    if not pins.contents:
        return [*lines, install(requirement_lines(pins))]
    # The hashes are those of the wheels for the processor that resolved them.
    return [
        *lines,
        f'if [ "$(uname -m)" = {shlex.quote(platform.machine())} ]; then',
        install(requirement_lines(pins)),
        "else",
        install(requirement_lines(pins, with_hashes=False)),
        "fi",
    ]


def launch_script(request: Request, own: Mapping[str, str]) -> str:
    """Return what starts a step's `script`, with the root, step folder and files as $1 to $3."""
    variables = {"PYTHONUNBUFFERED": "1", **own, **request.variables()}
    environment = f'"$1"/environments/{request.environment_id}'
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    lines.append('export PACECAR_OUTPUT="$2/output" PACECAR_FILES="$3"')
    if request.step == "install":
        lines.append(f"export PACECAR_ENVIRONMENT={environment}")
    elif request.has_environment:
        lines += [f"unset {name}" for name in CALLERS_VARIABLES if name not in variables]
        lines.append(f'export VIRTUAL_ENV={environment}/venv; export PATH="$VIRTUAL_ENV/bin:$PATH"')
    if request.build.git:
        lines.append(f"export PACECAR_GIT={environment}/git")
    return "\n".join(["set -e", *lines, 'cd "$3"', 'exec "$BASH" "$2/script" </dev/null'])
