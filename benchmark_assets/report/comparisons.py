"""Writes the page of one build's comparison."""

import shlex
from collections.abc import Sequence
from typing import Any

from benchmark_assets.builds.differences import what_changed
from benchmark_assets.builds.keys import BISECT_SUFFIX, MISSED_SUFFIX
from benchmark_assets.comparison.build_verdicts import Comparison
from benchmark_assets.explain.profiles import with_profiled
from benchmark_assets.findings.wording import subject
from benchmark_assets.report.evidence import Evidence, evidence_of
from benchmark_assets.report.forest import forest_row
from benchmark_assets.report.judged import Judged
from benchmark_assets.report.links import comparison_page, series_id
from benchmark_assets.report.logs import Logs
from benchmark_assets.report.pages import Pages
from benchmark_assets.report.source import Source
from benchmark_assets.verdicts.wording import cells, for_display
from resources.grouping import grouped
from resources.model.finding_rows import FindingRow
from resources.model.records import Judgement, PinnedBuild, Trial, Verdict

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
    differences = None
    if in_detail and len(build.pins) == 2:
        pins = build.pins["stable"], build.pins["nightly"]
        differences = what_changed(source.name, *pins, [build.build], source.warehouse)
    is_profiled = any(row.verdict is Verdict.REGRESSED for row in judged.verdicts)
    related = [row for row in findings if build.build in (row.first_bad, row.build)]
    related.sort(key=lambda row: row.first_bad != build.build)
    pages.render(
        "comparison.html",
        comparison_page(source.name, build.build),
        suite=source.name,
        owner=source.owner,
        build=build,
        is_own=build.build in source.own,
        tally=judged.tally,
        judged_at=judged.verdicts[0].judged_at,
        rows=[
            _row(whole, short, by_case.get(whole.case_name, []), source)
            for whole, short in zip(judged.verdicts, for_display(judged.verdicts), strict=True)
        ],
        findings=[(row, subject(row)) for row in related[:_MOST_FINDINGS]],
        more_findings=len(related[_MOST_FINDINGS:]),
        in_detail=in_detail,
        differences=differences,
        evidence=evidence_of(source, build, judged.verdicts) if in_detail else Evidence(),
        failures=[(trial, logs.page_of(trial)) for trial in failures[:_MOST_FAILURES]],
        more_failures=len(failures[_MOST_FAILURES:]),
        cases=by_case,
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


def _row(
    whole: Judgement, short: Judgement, trials: Sequence[Trial], source: Source
) -> dict[str, Any]:
    entry = source.quarantine.entry_of(whole)
    notes = [whole.reason, entry.note if entry else ""]
    has_history = whole.stable is not None or whole.nightly is not None
    return forest_row(short) | {
        "id": series_id(whole.case_name, whole.metric, whole.dimensions) if has_history else None,
        "cells": cells(short)[2:],
        "note": "; ".join(filter(None, notes)),
        "facets": {
            "verdict": [whole.verdict.value, *(["quarantined"] if entry else [])],
            "hardware": [trial.hardware for trial in trials[-1:] if trial.hardware],
        },
    }
