"""Gives the script of a profiled trial `$PACECAR_PROFILE`, in the same way on every backend.

The folder travels inside `$PACECAR_OUTPUT`, which every backend brings back. It is then moved out,
so that no reader takes a trace for a result.
"""

from dataclasses import replace

from resources.folders import remove_folder
from resources.launchers.base import Request
from resources.storage.artifacts import TrialFolder

PROFILE_VARIABLE = "PACECAR_PROFILE"
_IN_OUTPUT = ".pacecar-profile"
# Each is part of the script's first line, so that the shell's messages keep their line numbers.
_SET = (
    f'export {PROFILE_VARIABLE}="$PACECAR_OUTPUT/{_IN_OUTPUT}"; '
    f'PATH=$PATH:/usr/bin:/bin mkdir -p "${PROFILE_VARIABLE}"; '
)
_UNSET = f"unset {PROFILE_VARIABLE}; "


def with_profile_variable(request: Request) -> Request:
    """Have `run` set the variable in a profiled trial, and unset an inherited one otherwise."""
    if request.helm:  # A chart has no script, and gets the variable among its values.
        return request
    return replace(request, run=(_SET if _is_profiled(request) else _UNSET) + request.run)


def move_profiles(request: Request, folder: TrialFolder) -> None:
    """Move each worker's profile from its collected outputs to `folder.profile(rank)`."""
    for rank in range(request.nodes if _is_profiled(request) else 0):
        arrived = folder.output(rank) / _IN_OUTPUT
        if arrived.is_dir() and not arrived.is_symlink():
            remove_folder(folder.profile(rank))
            arrived.rename(folder.profile(rank))


def _is_profiled(request: Request) -> bool:
    return request.profile and request.step == "run"
