"""Writes the page of one build's comparison."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from benchmark_assets.builds.differences import what_changed
from benchmark_assets.builds.keys import BISECT_SUFFIX, MISSED_SUFFIX
from benchmark_assets.comparison.build_verdicts import Comparison
from benchmark_assets.explain.profiles import with_profiled
from benchmark_assets.findings.wording import subject
from benchmark_assets.report.evidence import Evidence, evidence_of
from benchmark_assets.report.forest import dots_of
from benchmark_assets.report.judged import Judged
from benchmark_assets.report.links import comparison_page
from benchmark_assets.report.logs import Logs
from benchmark_assets.report.pages import Pages
from benchmark_assets.report.runs import message_of, runs_of
from benchmark_assets.report.source import Source
from benchmark_assets.report.verdict_rows import packed
from resources.grouping import grouped
from resources.model.finding_rows import FindingRow
from resources.model.records import BuildKind, PinnedBuild, Trial, Verdict

_MOST_FAILURES = 20
_MOST_FINDINGS = 5


def write_comparison(
    source: Source,
    judged: Judged,
    findings: Sequence[FindingRow],
    in_detail: bool,
    pages: Pages,
    logs: Logs,
) -> None:
    build = source.builds[judged.build]
    spent = source.trials([build.build]) if in_detail else []
    attempts = {(row.case_name, row.attempt) for row in judged.verdicts}
    trials = [trial for trial in spent if (trial.case_name, trial.attempt) in attempts]
    by_case = grouped(trials, lambda trial: trial.case_name)
    failures = Comparison([], trials, {}).failures()
    shown = [(t, logs.page_of(t), logs.messages(t)) for t in failures[:_MOST_FAILURES]]
    differences = None
    if in_detail and len(build.pins) == 2:
        pins = build.pins["stable"], build.pins["nightly"]
        differences = what_changed(source.name, *pins, [build.build], source.warehouse)
    is_profiled = any(row.verdict is Verdict.REGRESSED for row in judged.verdicts)
    related = [row for row in findings if build.build in (row.first_bad, row.build)]
    related.sort(key=lambda row: row.first_bad != build.build)
    messages: dict[str, dict[str, str]] = {}
    for trial, _, said in sorted(shown, key=lambda one: one[0].channel == "nightly"):
        messages.setdefault(trial.case_name, {}).update(said)
    pages.render(
        "comparison.html",
        comparison_page(source.name, build.build),
        suite=source.name,
        owner=source.owner,
        build=build,
        is_own=build.kind in (BuildKind.NIGHT, BuildKind.VOID),
        voiding=source.voided.get(build.build),
        corrections=[one for one in source.corrections if one.build == build.build],
        tally=judged.tally,
        judged_at=judged.judged_at,
        rows=packed(judged.columns, _details(judged, by_case, messages)),
        held=judged.quarantine_notes,
        findings=[(row, subject(row)) for row in related[:_MOST_FINDINGS]],
        more_findings=len(related[_MOST_FINDINGS:]),
        in_detail=in_detail,
        differences=differences,
        evidence=evidence_of(source, build, judged.verdicts) if in_detail else Evidence(),
        failures=shown,
        more_failures=len(failures[_MOST_FAILURES:]),
        runs=runs_of(judged.verdicts, by_case, logs),
        hardware=sorted({trial.hardware for trial in trials} - {""}),
        totals=source.totals(with_profiled(spent, source.warehouse) if is_profiled else spent),
        command=rerun_command(build),
    )


def rerun_command(build: PinnedBuild, case_name: str | None = None) -> str:
    """Return a command that reruns the build as a test, which keeps its verdicts, or else ""."""
    if not build.pins or build.build.endswith((BISECT_SUFFIX, MISSED_SUFFIX)):
        return ""
    case = ["--case", case_name] if case_name else []
    return shlex.join(["pacecar", "run", build.suite, "--build", build.build, *case, "--test"])


def _details(
    judged: Judged,
    trials: Mapping[str, Sequence[Trial]],
    messages: Mapping[str, Mapping[str, str]],
) -> dict[str, list[Any]]:
    """Return the columns that only a recent build has. They may end before the last row."""
    if not judged.verdicts:
        return {}
    hardware = {case: own[-1].hardware for case, own in trials.items() if own}
    return {
        "dots": [dots_of(row) for row in judged.verdicts],
        "hardware": [hardware.get(case, "") for case in judged.columns["case_name"]],
        "message": [
            message_of(row.metric, row.dimensions, messages.get(row.case_name, {}))
            for row in judged.verdicts
        ],
    }
