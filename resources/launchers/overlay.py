"""Writes the script that installs a mixed build's packages over its image, before a trial."""

import re
import shlex

from resources.model.records import Overlay

INSTALL_STEP = "install"
_FAILED = "pacecar could not install:"
# The image is thrown away after the trial, so its own Python may be changed.
_PIP = """export PIP_BREAK_SYSTEM_PACKAGES=1 UV_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INPUT=1 PIP_CONSTRAINT=
python=$(command -v python || command -v python3 || echo python)
if "$python" -m pip --version >/dev/null 2>&1; then
  install() { "$python" -m pip install --no-deps "$@"; }
  remove() { "$python" -m pip uninstall --yes "$@"; }
else
  install() { uv pip install --python "$python" --no-deps "$@"; }
  remove() { uv pip uninstall --python "$python" "$@"; }
fi"""


def overlay_script(overlay: Overlay) -> str:
    """Return POSIX shell that fails unless every package is as asked, and names those at fault."""
    pins = [f"{name}=={version}" for name, version in overlay.packages.items() if version]
    gone = [name for name, version in overlay.packages.items() if not version]
    install = shlex.join(["install", *overlay.index_flags])
    lines = [_PIP, "failed="]
    if pins:
        each = (
            f'for pin in {shlex.join(pins)}; do {install} "$pin" || failed="$failed ${{pin%%=*}}"'
        )
        lines.append(f"{install} {shlex.join(pins)} || {each}; done")
    lines += [
        f'remove {shlex.quote(name)} || failed="$failed "{shlex.quote(name)}' for name in gone
    ]
    lines.append(f'if [ -n "$failed" ]; then echo "{_FAILED}$failed"; exit 1; fi')
    return "\n".join(lines)


def uninstallable(log: str) -> set[str]:
    """Return the packages that the script named in its log."""
    return {name for names in re.findall(f"{_FAILED}(.*)", log) for name in names.split()}
