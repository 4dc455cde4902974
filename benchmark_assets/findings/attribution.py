"""Gives the culprit that a manual bisection found to the finding that it explains.

It explains a finding in its series whose first bad build has the culprit's change, while the last
good one does not. Stored builds are seldom among the suspects, so their pins have to tell.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from benchmark_assets.bisection.log import current_bisections, record
from benchmark_assets.bisection.suspects import names_of
from benchmark_assets.builds.tag_order import age_key
from benchmark_assets.findings.ledger import current_findings
from resources.errors import PacecarError
from resources.model.bisection_rows import BisectionRow
from resources.model.finding_rows import FindingRow
from resources.model.records import Build, GitPin, PinnedBuild, Verdict
from resources.resolvers.git_history import History, history_of
from resources.warehouse.base import Warehouse


def finding_explained(row: BisectionRow, warehouse: Warehouse, *, as_it_ends: bool) -> str:
    """Return the id of the finding that a search explains, or an empty text.

    Where the pins can't tell, a finding gets the culprit only if it is open `as_it_ends`.
    """
    # A range counts only if its ends were seen to differ, head to head.
    is_confirmed = row.state == "narrowed" and (row.change is not None or row.what_changed)
    if not (row.state == "found" or is_confirmed):
        return ""
    findings = [f for f in current_findings(row.suite, warehouse) if _is_about(row, f)]
    if not findings:
        return ""
    builds = {build.build: build for build in warehouse.rows(PinnedBuild, row.suite)}
    findings = [finding for finding in findings if finding.first_bad in builds]
    findings.sort(key=lambda f: (not f.state.is_open, builds[f.first_bad].order))
    doubtful = []
    with ExitStack() as clones:
        culprit = _Culprit(row, clones)
        for finding in findings:
            is_in_bad, is_in_good = culprit.is_in_ends_of(finding, builds)
            if is_in_bad and not is_in_good:
                return finding.finding
            if is_in_bad is None and not is_in_good and as_it_ends and finding.state.is_open:
                doubtful.append(finding.finding)
    return doubtful[0] if doubtful else ""


def assign_culprits(suite: str, warehouse: Warehouse) -> None:
    """Give earlier searches' culprits to the findings that have opened since."""
    for row in current_bisections(suite, warehouse):
        if not (row.finding or row.isolation) and (
            finding := finding_explained(row, warehouse, as_it_ends=False)
        ):
            news = {"finding": finding, "revision": row.revision + 1}
            record(row.model_copy(update=news), warehouse)


def _is_about(row: BisectionRow, finding: FindingRow) -> bool:
    followed = row.case_name, row.metric, row.dimensions
    is_held = any((s.case_name, s.metric, s.dimensions) == followed for s in finding.series)
    return is_held and row.is_breakage == (finding.kind is not Verdict.REGRESSED)


@dataclass
class _Culprit:
    """Says whether a build has the change that a search found. None means that it can't tell."""

    row: BisectionRow
    clones: ExitStack
    _histories: dict[str, History] = field(default_factory=dict)

    def is_in_ends_of(
        self, finding: FindingRow, builds: Mapping[str, PinnedBuild]
    ) -> tuple[bool | None, bool | None]:
        """Say whether the first bad build has the change, and the last good one (or stable)."""
        bad = builds[finding.first_bad]
        is_in_bad = self._is_in(_candidate(bad), bad.build)
        if good := builds.get(finding.last_good):
            return is_in_bad, self._is_in(_candidate(good), good.build)
        return is_in_bad, self._is_in(bad.pins["stable"], "") if len(bad.pins) == 2 else None

    def _is_in(self, pins: Build, key: str) -> bool | None:
        suspects = self.row.suspects
        refs = [suspect.ref for suspect in suspects]
        first, last = refs.index(self.row.remaining[0]), refs.index(self.row.remaining[-1])
        names = {key, *names_of(pins)}
        places = [n for n, s in enumerate(suspects) if s.pins and s.pins.id == pins.id]
        for place in places or [n for n, ref in enumerate(refs) if ref in names]:
            return place >= last if not first <= place < last else None
        old, new = self.row.last_good_pins, suspects[last].pins
        signs = {*self._changes_present(pins, old, new)} - {None} if old and new else set()
        return signs.pop() if len(signs) == 1 else None

    def _changes_present(self, pins: Build, old: Build, new: Build) -> Iterator[bool | None]:
        """Yield, for each pin that the culprit changed, whether the build has that change."""
        own, before = _ordered_parts(pins), _ordered_parts(old)
        for name, after in _ordered_parts(new).items():
            if name in own and name in before and before[name] < after:
                yield own[name] >= after if not before[name] < own[name] < after else None
        for name, value in new.env.items() - old.env.items():
            yield {old.env.get(name): False, value: True}.get(pins.env.get(name))
        commits = {pin.name: pin.commit for pin in pins.git}
        unmoved = {pin.commit for pin in old.git}
        for pin in new.git:
            if pin.commit not in unmoved and pin.name in commits:
                yield self._contains(commits[pin.name], pin)

    def _contains(self, commit: str, culprit: GitPin) -> bool | None:
        try:
            if culprit.repository not in self._histories:
                history = self.clones.enter_context(history_of(culprit.repository))
                self._histories[culprit.repository] = history
            return self._histories[culprit.repository].contains(commit, culprit.commit)
        except PacecarError:  # A search's result, or a comparison, must not be lost over this.
            return None


def _candidate(build: PinnedBuild) -> Build:
    return build.pins.get("nightly") or build.pins.get("stable") or Build()


def _ordered_parts(pins: Build) -> dict[str, Any]:
    """Return the packages' versions and the image's age, each under a name."""
    parts: dict[str, Any] = {}
    for line in pins.pip.resolved if pins.pip else ():
        try:
            requirement = Requirement(line)
            for pinned in requirement.specifier:
                parts[canonicalize_name(requirement.name)] = Version(pinned.version)
        except (InvalidRequirement, InvalidVersion):
            continue  # It comes from a URL or a path, which has no order.
    if pins.image and (age := age_key(pins.image.tag)[:2]) != age_key("")[:2]:
        parts[f"image {pins.image.repository}"] = age
    return parts
