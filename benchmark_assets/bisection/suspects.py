"""Lists the builds between a good one and a bad one, and pins each when it is needed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from packaging.version import Version

from benchmark_assets.builds.images import NoImage
from benchmark_assets.builds.keys import parse_day, stem_of
from benchmark_assets.builds.overrides import with_override
from benchmark_assets.builds.pinning import Pinner
from benchmark_assets.builds.tag_order import is_sortable
from benchmark_assets.catalog.build_spec import BuildSpec
from resources.errors import PacecarError, Unavailable, suggest
from resources.model.bisection_rows import Suspect
from resources.model.records import Build, GitPin, PinnedBuild
from resources.resolvers.git_history import Commit, history_of
from resources.resolvers.pip_resolver import choose_python, package_name
from resources.resolvers.releases import is_version, releases_between
from resources.resolvers.uv_compile import Compiler, as_uv_flags

MAX_SUSPECTS = 5000
LOOK_BACK = 64
"""This many tags or days are searched when no earlier build was ever measured."""


@dataclass(frozen=True)
class SuspectFinder:
    """Lists suspects, oldest first. The bad build is pinned, and the others are variants of it."""

    pinner: Pinner

    def listed(self, refs: Sequence[str]) -> list[Suspect]:
        if len(refs) < 2:
            raise PacecarError("--builds needs at least two, oldest first: --builds 1.0,1.1,1.2")
        _check_count(len(refs))
        if twice := next((ref for i, ref in enumerate(refs) if ref in refs[:i]), None):
            raise PacecarError(f"--builds has {twice} twice. List each once, oldest first.")
        for ref in refs:
            if not self._day(ref):
                with_override(self._spec, ref, "builds")
        return self._with_ends(refs, "builds", "builds")

    def between(self, good: str, bad: str) -> list[Suspect]:
        """List the suspects from `good` to `bad`, each a tag, git ref, date or stored build key."""
        old, new = self._stored(good), self._stored(bad)
        # A plain tag means the image that it points to now.
        are_tags = self._spec.tags is not None and (stem_of(good), stem_of(bad)) == (good, bad)
        if old and new and not are_tags:
            return self._between_stored(old, new)
        if self._spec.tags is not None:
            tags = self.pinner.images.tags(self._spec)
            for flag, tag in (("good", good), ("bad", bad)):
                if tag not in tags:
                    raise PacecarError(
                        f"--{flag} {tag} is not a tag of {self._spec.repository} that fits "
                        f"{self._spec.tags}. {suggest(tag, tags[-200:])}"
                    )
            if not all(map(is_sortable, tags)):
                raise PacecarError(
                    f"The tags of {self._spec.repository} hold no date or version, so their order "
                    "is not known. List them with --builds, oldest first."
                )
            refs = tags[tags.index(good) : tags.index(bad) + 1]
        elif (first := self._day(good)) and (last := self._day(bad)):
            refs = _days(first, last)
        elif self._day(good) or self._day(bad):
            raise PacecarError("Give --good and --bad both as dates, or both as commits or tags.")
        elif releases := self._releases(good, bad):
            refs = releases
        elif self._spec.git and not self._spec.image:
            return self._between_refs(good, bad)
        else:
            raise PacecarError(
                f"{self.pinner.suite.name} has no tags, releases or commits to search between "
                f"{good} and {bad}. List the builds, oldest first: --builds {good},...,{bad}"
            )
        if len(refs) < 2:
            raise _out_of_order(good, bad)
        _check_count(len(refs))
        return self._with_ends(refs, "good", "bad")

    def before(self, bad: str, good: str) -> list[Suspect]:
        """Return a finding's suspects, from its build keys. `good` is empty if none is known."""
        old, new = self._stored(good) if good else None, self._stored(bad)
        if new is None:
            raise PacecarError(f"The build {bad} has no pins, so it can't be run again.")
        if old:
            return self._between_stored(old, new)
        refs = []
        if self._spec.tags is not None:
            tags = self.pinner.images.tags(self._spec)
            if stem_of(bad) in tags and all(map(is_sortable, tags)):
                refs = tags[: tags.index(stem_of(bad))][-LOOK_BACK:]
        elif day := self._day(stem_of(bad)):
            refs = _days(day - timedelta(LOOK_BACK), day)[:-1]
        if not refs:
            raise PacecarError(f"No build before {bad} is known.")
        return [*(Suspect(ref=ref) for ref in refs), self._suspect(new)]

    def merged_by(self, before: Suspect, merge: Suspect) -> list[Suspect]:
        """Return the commits that a merge brought in, from the last one that `before` has too."""
        ((old, pin),) = _moved(before, merge)
        with history_of(pin.repository) as history:
            tips = [parent for parent in history.parents_of(pin.commit) if parent != old]
            if len(tips) != 1:
                raise PacecarError(f"it joins {len(tips)} branches at once")
            fork = history.fork_of(old, tips[0])
            if fork is None or fork == tips[0]:
                raise PacecarError("it has no commits that lead on from those before it")
            *middle, tip = self._of_commits(pin, history.line(fork, tips[0], MAX_SUSPECTS))
        tip = tip.model_copy(update={"pins": self._at(pin, tips[0], merge).pins})
        return [self._at(pin, fork, merge), *middle, tip]

    def pinned(self, suspect: Suspect, bad: Suspect) -> Suspect:
        """Return the suspect with its pins, or with the reason why it has none. Raise an outage."""
        if suspect.pins or suspect.fault:
            return suspect
        try:
            return suspect.model_copy(update={"pins": self._pin(suspect.ref, bad.pins, "builds")})
        except PacecarError as error:
            if is_outage(error):
                raise
            return Suspect(ref=suspect.ref, fault=str(error))

    @property
    def _spec(self) -> BuildSpec:
        return self.pinner.suite.builds[self.pinner.suite.candidate]

    def _day(self, ref: str) -> date | None:
        """Return the day that `ref` names, if the channel has no tags and resolves as of a day."""
        return parse_day(ref) if self._spec.has_history and not self._spec.has_tags else None

    def _stored(self, key: str) -> PinnedBuild | None:
        stored = self.pinner.warehouse.pinned(self.pinner.suite.name, key)
        return stored if stored and self.pinner.suite.candidate in stored.pins else None

    def _suspect(self, stored: PinnedBuild) -> Suspect:
        return Suspect(ref=stored.build, pins=stored.pins[self.pinner.suite.candidate])

    def _pin(self, ref: str, base: Build | None, flag: str) -> Build:
        if day := self._day(ref):
            stored = self._stored(day.isoformat())
            return (
                stored.pins[self.pinner.suite.candidate]
                if stored
                else self.pinner.candidate_on(day)
            )
        return self.pinner.varied(base, ref, flag)

    def _with_ends(self, refs: Sequence[str], good_flag: str, bad_flag: str) -> list[Suspect]:
        """Return suspects with both ends pinned, so that a wrong end is an error, not skipped."""
        bad = Suspect(ref=refs[-1], pins=self._pin(refs[-1], None, bad_flag))
        good = Suspect(ref=refs[0], pins=self._pin(refs[0], bad.pins, good_flag))
        return [good, *(Suspect(ref=ref) for ref in refs[1:-1]), bad]

    def _releases(self, good: str, bad: str) -> list[str]:
        """List a package's releases, if the ends are versions. `NAME==` picks the package."""
        pip, ends = self._spec.pip, [ref.rpartition("==") for ref in (good, bad)]
        if pip is None or not all(is_version(version) for *_, version in ends):
            return []
        names = {package_name(name): name.strip() for name, *_ in ends if name}
        if len(names) > 1:
            raise PacecarError(f"--good {good} and --bad {bad} name two packages. Name one.")
        if not (names or all(version[0].isdigit() for *_, version in ends)):
            return []  # A tag such as v1.4 names a commit.
        first, last = (version.strip() for *_, version in ends)
        if Version(first) >= Version(last):
            raise _out_of_order(good, bad)
        flags, folder = as_uv_flags(pip.index_flags()), self.pinner.suite.path.parent
        name = next(iter(names), package_name(pip.packages[0]))
        compiler = Compiler(choose_python(pip.python), flags, folder, (), f"the releases of {name}")
        prefix = "".join(f"{typed}==" for typed in names.values())
        return [prefix + v for v in (first, *releases_between(compiler, name, first, last), last)]

    def _between_refs(self, good: str, bad: str) -> list[Suspect]:
        folders = [git.folder for git in self._spec.git]
        named = {ref.partition("@")[0] for ref in (good, bad) if "@" in ref} & {*folders}
        folder = min(named, default=folders[0])
        old, new = self._with_ends(
            [f"{folder}@{ref.removeprefix(f'{folder}@')}" for ref in (good, bad)], "good", "bad"
        )
        if suspects := self.along_commits(old, new):
            return suspects
        raise _out_of_order(good, bad)

    def along_commits(self, good: Suspect, bad: Suspect) -> list[Suspect]:
        """Return the commits from `good` to `bad`, or nothing unless just one repository moved."""
        moved = _moved(good, bad)
        if len(moved) != 1 or self._spec.image or not self._spec.git:
            return []
        ((old, pin),) = moved
        with history_of(pin.repository) as history:
            for commit in (old, pin.commit):
                history.require(commit)
            fork = history.fork_of(old, pin.commit)
            if fork is None or fork == pin.commit:
                fix = "The good commit must come before the bad one."
                if fork is None:
                    fix = "They share no history, as when a force push has rewritten all of it."
                ends = f"{old[:12]} is no ancestor of {pin.commit[:12]}"
                raise PacecarError(f"In {pin.repository}, {ends}. {fix}")
            *middle, last = self._of_commits(pin, history.line(fork, pin.commit, MAX_SUSPECTS))
        start = self._at(pin, old, bad)
        ahead = [start]
        if _pins(start).id != _pins(good).id:
            # More than the commit differs. That comes first, so that no commit is blamed for it.
            ahead = [good, Suspect(ref=f"{bad.ref} with {start.ref}", pins=start.pins)]
        if fork != old:
            ahead.append(Suspect(ref=self._ref(pin, fork), is_fork=True))
        return [*ahead, *middle, last.model_copy(update={"pins": bad.pins})]

    def _ref(self, pin: GitPin, commit: str) -> str:
        is_plain = not self._spec.pip and [pin.name] == [g.folder for g in self._spec.git[:1]]
        return commit if is_plain else f"{pin.name}@{commit}"

    def _at(self, pin: GitPin, commit: str, base: Suspect) -> Suspect:
        ref = self._ref(pin, commit)
        return Suspect(ref=ref, pins=self._pin(ref, base.pins, "good"))

    def _of_commits(self, pin: GitPin, commits: Sequence[Commit]) -> list[Suspect]:
        return [Suspect(ref=self._ref(pin, c.id), is_merge=c.is_merge) for c in commits]

    def _between_stored(self, old: PinnedBuild, new: PinnedBuild) -> list[Suspect]:
        good, bad = self._suspect(old), self._suspect(new)
        first, last = stem_of(old.build), stem_of(new.build)
        if old == new or (old.built_at > new.built_at and not self._spec.has_tags):
            raise _out_of_order(old.build, new.build)
        refs: list[str] = []
        if self._spec.tags is not None:
            tags = self.pinner.images.tags(self._spec)
            if first in tags and last in tags and all(map(is_sortable, tags)):
                refs = tags[tags.index(first) + 1 : tags.index(last)]
        elif suspects := self.along_commits(good, bad):
            return suspects
        elif (since := self._day(first)) and (until := self._day(last)):
            refs = _days(since, until)[1:-1]
        _check_count(len(refs))
        return [good, *(Suspect(ref=ref) for ref in refs), bad]


def is_outage(error: PacecarError) -> bool:
    return isinstance(error, Unavailable) and not isinstance(error, NoImage)


def names_of(build: Build) -> set[str]:
    """Return the refs that could have led to these pins, to recognize a suspect not yet pinned."""
    names = {f"{name}={value}" for name, value in build.env.items()}
    names |= {build.image.tag} if build.image else set()
    names |= {name for pin in build.git for name in (pin.commit, f"{pin.name}@{pin.commit}")}
    asked = build.pip.asked[:1] if build.pip else ()
    return names | {name for typed in asked for name in (typed, typed.partition("==")[2])}


def budget_key(ref: str) -> str:
    """Turn the bad build's ref into the build key that the bisection's cost is charged to."""
    is_key = re.fullmatch(r"\w[\w.-]{0,127}(@[0-9a-f]{12})?", ref, re.ASCII) and "..." not in ref
    return ref if is_key else re.sub(r"\W+", "_", ref, flags=re.ASCII)[:64]


def _pins(suspect: Suspect) -> Build:
    return suspect.pins or Build()


def _moved(old: Suspect, new: Suspect) -> list[tuple[str, GitPin]]:
    """Return the old commit and the new pin of each repository in which the two differ."""
    before = {pin.name: pin.commit for pin in _pins(old).git}
    return [(before[p.name], p) for p in _pins(new).git if before.get(p.name, p.commit) != p.commit]


def _days(first: date, last: date) -> list[str]:
    _check_count((last - first).days)
    return [(first + timedelta(n)).isoformat() for n in range((last - first).days + 1)]


def _check_count(count: int) -> None:
    if count > MAX_SUSPECTS:
        raise PacecarError(f"That is over the limit of {MAX_SUSPECTS:,} builds. Narrow the range.")


def _out_of_order(good: str, bad: str) -> PacecarError:
    return PacecarError(f"--good {good} must be older than --bad {bad}. Check their order.")
