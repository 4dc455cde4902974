"""Pins a build, measures it with live progress, and shows its verdicts, for `run` and `try`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmark_assets.builds.against import Against, entry_for
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Case, Suite
from benchmark_assets.cost.totals import totals_of
from benchmark_assets.explain.profiles import with_profiled
from benchmark_assets.findings.related import related_findings
from pacecar.cli import verdict_view
from pacecar.cli.hang_up import cancel_on_hang_up
from pacecar.cli.live_progress import LiveProgress
from pacecar.commands.judged import Judged, unmeasured
from pacecar.exports.files import VerdictFiles
from pacecar.services import Services
from resources.errors import PacecarError, Unavailable
from resources.model.records import Channel, now
from resources.resolvers.working_tree import WorkingTree, named


@dataclass(frozen=True)
class Selection:
    """Says which build and cases of a suite to measure."""

    build: str | None = None
    overrides: Mapping[Channel, Sequence[str]] = field(default_factory=dict)
    cases: Sequence[str] = ()
    rounds: int | None = None
    is_test: bool = False
    against: str | None = None


@dataclass(frozen=True)
class Display:
    files: VerdictFiles
    strict: bool
    verbose: bool
    as_json: bool


def measure_and_show(project: Project, suite: Suite, chosen: Selection, display: Display) -> int:
    """Return the command's exit code."""
    quarantine, build = project.quarantine(), chosen.build
    suite.require_site()
    suite.require_programs()
    cases = suite.select(chosen.cases)
    if rounds := chosen.rounds:
        cases = [replace(case, min_rounds=rounds, max_rounds=rounds) for case in cases]
        suite = replace(suite, cases=suite.cases | {case.name: case for case in cases})

    cancel_on_hang_up()
    try:
        against = _against(project, suite, cases, chosen, display.files)
        suite = against.applied_to(suite) if against else suite
        with LiveProgress(cases, len(suite.builds), display.verbose) as progress:
            pinner = Services(project).pinner(suite)
            if against:
                pinned = against.pin(pinner)
            else:
                today = now().date()
                pinned = pinner.choose(build, chosen.overrides, test=chosen.is_test, today=today)
            build = pinned.build
            progress.pinned(suite, pinned)
            if against:
                _introduce(against, progress)

            from pacecar.commands.run import (
                measure_and_compare,  # Imports Dagster, so check the input first.
            )

            comparison = measure_and_compare(project, suite, build, cases, progress)
    except Unavailable as error:
        judged = unmeasured(suite.name, build, cases, str(error), quarantine)
        if display.as_json or judged.exit_code == 0:
            verdict_view.deliver(judged, display.files, display.as_json)
        else:
            display.files.write(judged)
        if judged.exit_code == 0:  # All of it is quarantined.
            return 0
        raise
    related = related_findings(suite, pinned, comparison.verdicts, pinner.warehouse)
    if against:  # The suite's findings are about its nights, and not about this branch.
        related = replace(
            related, findings=[], changes=related.changes and against.changes, note=""
        )
    elif project.is_temporary:  # It keeps no findings, so their absence needs no reason.
        related = replace(related, note="")
    spent = with_profiled(comparison.trials, pinner.warehouse)
    totals = totals_of(spent, suite, project.site.targets)
    judged = Judged(suite.name, build, comparison, related, totals, quarantine, display.strict)
    verdict_view.deliver(judged, display.files, display.as_json)
    return judged.exit_code


def _against(
    project: Project, suite: Suite, cases: Sequence[Case], chosen: Selection, files: VerdictFiles
) -> Against | None:
    if chosen.against is None:
        return None
    if chosen.build or chosen.overrides:
        raise PacecarError("--against names both builds. Drop --build, --stable and --nightly.")
    tree, site = WorkingTree.around(Path.cwd(), "--against"), project.site
    entry = entry_for(tree, suite, cases, site.targets)
    stores = (site.artifacts, site.warehouse.kind == "embedded" and site.warehouse.path)
    outputs = [Services(project).folder(place, "") for place in stores if place]
    written = (files.markdown, files.junit, os.environ.get("DAGSTER_HOME"))
    outputs += [Path(path) for path in written if path]
    return Against.of(tree, chosen.against, entry, project.home, outputs)


def _introduce(against: Against, progress: LiveProgress) -> None:
    progress.note(against.description)
    if left_out := against.snapshot.left_out:
        progress.warn(f"These repositories inside it are left out: {named(left_out)}.")
