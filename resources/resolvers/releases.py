"""Lists a package's releases between two versions, from the indexes that a build installs from."""

from packaging.version import InvalidVersion, Version

from resources.errors import PacecarError
from resources.resolvers.uv_compile import Compiler, NoSolution

MAX_RELEASES = 1000


def is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


def releases_between(compiler: Compiler, name: str, first: str, last: str) -> list[str]:
    """Return the versions between two, in order from `first`, that have a wheel for this Python.

    uv has no command that lists them, so it is asked for the newest below each one in turn. That
    way its settings, logins and cache apply, and yanked releases are left out.
    """
    low, high = sorted(map(Version, (first, last)))
    prereleases = "allow" if low.is_prerelease or high.is_prerelease else "disallow"
    flags = ("--no-deps", "--only-binary=:all:", f"--prerelease={prereleases}")
    found: list[str] = []
    while len(found) <= MAX_RELEASES:
        below = Version(found[-1]).public if found else high.public
        try:
            # `<` alone would leave out the pre-releases of that very version.
            (line,) = compiler.resolve([f"{name}>{low.public},<={below},!={below}"], *flags)
        except NoSolution:
            return found[::-1] if Version(first) == low else found
        found.append(line.partition("==")[2])
    raise PacecarError(
        f"{name} has over {MAX_RELEASES:,} releases from {first} to {last}. Narrow the range."
    )
