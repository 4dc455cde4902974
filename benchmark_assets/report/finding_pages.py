"""Writes a finding's page, and makes its card for the front page."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmark_assets.bisection import wording as bisection_wording
from benchmark_assets.builds.differences import describe
from benchmark_assets.findings import wording
from benchmark_assets.findings.related import FindingDetails, details
from benchmark_assets.findings.searches import Searches
from benchmark_assets.findings.timeline import key_of
from benchmark_assets.isolation import wording as isolation_wording
from benchmark_assets.report.commits import Commit, Commits
from benchmark_assets.report.comparisons import rerun_command
from benchmark_assets.report.evidence import Evidence, evidence_of
from benchmark_assets.report.histories import Histories
from benchmark_assets.report.links import finding_page, series_id
from benchmark_assets.report.logs import Logs
from benchmark_assets.report.pages import Pages
from benchmark_assets.report.runs import message_of
from benchmark_assets.report.source import Source
from resources.model.bisection_rows import BisectionRow
from resources.model.correction_rows import Correction
from resources.model.finding_rows import FindingRow, FindingSeries
from resources.model.records import Build, Trial, Verdict

_MOST_SERIES = 200
_MOST_WITH_LOGS = 30
_MOST_SEARCH_CHARS = _LONGEST_LINE = 400
# A card has no room for a repository's path, or for the URL of its commits.
_PATH_OR_URL = re.compile(r"(?<=^revision )\S*/(?=\S+: )| \(https://\S+\)$")
_COMMIT = re.compile(r"\b([0-9a-f]{12})[0-9a-f]{28}\b")


@dataclass(frozen=True)
class Card:
    finding: FindingRow
    worst: FindingSeries
    more_series: int
    owner: str
    age: int
    """This many builds have had the finding."""
    culprit: str
    commits: Sequence[Commit]
    cause: str
    """This says where the time went, if the regression was profiled."""
    clue: str
    """This is the main difference between the last good build and the first bad one."""
    last_lines: str
    """This is the last line of the workload's log, if it failed, or a failed test's message."""
    is_quarantined: bool
    sparkline: Mapping[str, str]
    facets: dict[str, list[str]]
    search: str

    @property
    def rank(self) -> tuple[bool, int, float]:
        return self.is_quarantined, *self.finding.severity


@dataclass(frozen=True)
class FindingPages:
    source: Source
    searches: Searches
    histories: Histories
    page_of: Mapping[str, str]
    pages: Pages
    logs: Logs
    commits: Commits

    def write(self, findings: Sequence[FindingRow]) -> list[Card]:
        ordered = sorted(findings, key=lambda row: (not row.state.is_open, row.severity))
        return [self._write(row, place < _MOST_WITH_LOGS) for place, row in enumerate(ordered)]

    def culprit_log(self, bisection: BisectionRow) -> str:
        """Return the address of a log of the bisection's first bad build, if it found one."""
        trial = self._trial_on(bisection, bisection.first_bad_pins)
        return self.logs.page_of(trial) if trial else ""

    def _write(self, finding: FindingRow, with_logs: bool) -> Card:
        source, series = self.source, finding.current_series
        told = details(finding, self.searches, source.warehouse)
        bisection, isolation = told.bisection, told.isolation
        keys = [series_id(s.case_name, s.metric, s.dimensions) for s in series[:_MOST_SERIES]]
        trials = self._trials(finding, series[0], bisection) if with_logs else {}
        bad = next(iter(trials.values()), None)
        messages = self.logs.messages(bad) if bad else {}
        said = [
            message_of(s.metric, s.dimensions, messages)
            if s.case_name == series[0].case_name
            else ""
            for s in series[:_MOST_SERIES]
        ]
        card = self._card(told, series, keys[0], bad, said[0])
        first_bad = source.builds.get(finding.first_bad)
        entry = source.quarantine.entry_for(
            source.name, card.worst.case_name, card.worst.metric, card.worst.dimensions
        )
        history = self.histories.series.get(keys[0])
        steps = [step.key for step in bisection.steps] if bisection else []
        self.pages.render(
            "finding.html",
            finding_page(source.name, finding.finding),
            suite=source.name,
            card=card,
            finding=finding,
            state=wording.state_of(finding),
            entry=entry if card.is_quarantined else None,
            bisection=bisection,
            verdict_of_search=bisection and bisection_wording.headline(bisection),
            message=said[0],
            commits=self.commits.of_bisection(bisection),
            isolated_commits=self.commits.of_isolation(isolation),
            corrections=self._corrections(finding),
            merges=bisection and bisection_wording.about_merges(bisection),
            search_cost=source.totals(source.trials(steps)) if with_logs and steps else None,
            isolation=isolation
            and (
                isolation_wording.headline(isolation),
                {} if isolation.state == "running" else isolation_wording.facts(isolation),
            ),
            changes=told.changes,
            evidence=self._evidence(finding) if with_logs else Evidence(),
            logs={label: self.logs.page_of(trial) for label, trial in trials.items()},
            series=[
                (one, key, self.histories.series.get(key), message)
                for one, key, message in zip(series, keys, said, strict=False)
            ],
            page_of=self.page_of,
            chart=history
            and {"series": self.histories.chart(keys[0]), "builds": self.histories.builds},
            commands=_commands(told)
            | {"Measure it again": first_bad and rerun_command(first_bad, card.worst.case_name)},
        )
        return card

    def _corrections(self, finding: FindingRow) -> list[Correction]:
        """Return the corrections of the finding, and of the builds that it spans or has spanned."""
        source = self.source
        if not source.corrections:
            return []
        places = {key: place for place, key in enumerate(source.builds)}
        names = ["first_bad", "last_good", "build"]
        rows = source.warehouse.scan(FindingRow, names, suite=source.name, finding=finding.finding)
        ends = [places[key] for name in names for key in rows[name].to_pylist() if key in places]
        last = len(places) if finding.state.is_open else max(ends, default=0)
        span = range(min(ends, default=last), last + 1)
        return [
            one
            for one in source.corrections
            if (one.finding == finding.finding if one.finding else places.get(one.build) in span)
        ]

    def _evidence(self, finding: FindingRow) -> Evidence:
        """Explain the finding's series in the newest of its two ends where they regressed."""
        source, keys = self.source, {*map(key_of, finding.series)}
        for key in (finding.build, finding.first_bad) if finding.kind is Verdict.REGRESSED else ():
            rows = source.warehouse.latest_verdicts(
                source.name, key, case_name={k[0] for k in keys}
            )
            rows = [r for r in rows if r.verdict is Verdict.REGRESSED and key_of(r) in keys]
            if rows and key in source.builds:
                return evidence_of(source, source.builds[key], rows)
        return Evidence()

    def _card(
        self,
        told: FindingDetails,
        series: Sequence[FindingSeries],
        key: str,
        trial: Trial | None,
        message: str,
    ) -> Card:
        source, finding = self.source, told.finding
        is_quarantined, own = source.quarantine.holds(finding), source.own
        clues = [describe(d) for d in told.changes.differences] if told.changes else []
        if told.bisection and told.bisection.what_changed:
            clues = told.bisection.what_changed.splitlines()
        if told.isolation and told.isolation.state == "found":
            clues = [told.isolated]
        ends = [own.index(build) for build in (finding.first_bad, finding.build) if build in own]
        names = ((s.case_name, s.metric, *map("=".join, s.dimensions.items())) for s in series)
        words = dict.fromkeys(word for name in names for word in name)
        verdicts = [finding.kind.value, *(["quarantined"] if is_quarantined else [])]
        tail = trial.log_tail.strip() if trial and trial.outcome.blames_workload else ""
        return Card(
            finding=finding,
            worst=series[0],
            more_series=len(series) - 1,
            owner=source.owner,
            age=max(ends, default=0) - min(ends, default=0) + 1,
            culprit=_COMMIT.sub(r"\1", told.culprit),
            commits=self.commits.of_bisection(told.bisection),
            cause=told.cause,
            clue=_PATH_OR_URL.sub("", clues[0]) if clues else "",
            last_lines=message.partition("\n")[0][:_LONGEST_LINE] or tail.rpartition("\n")[2],
            is_quarantined=is_quarantined,
            sparkline=self.histories.sparkline(key),
            facets=source.facets({s.case_name for s in series}) | {"verdict": verdicts},
            search=" ".join([finding.finding, *words])[:_MOST_SEARCH_CHARS],
        )

    def _trials(
        self, finding: FindingRow, worst: FindingSeries, bisection: BisectionRow | None
    ) -> dict[str, Trial]:
        """Return the trials whose logs are worth reading, by label, with the bad one first."""
        trials: dict[str, Trial | None] = {}
        if bisection and bisection.state == "found":
            trials["The culprit's log"] = self._trial_on(bisection, bisection.first_bad_pins)
            trials["The last good log"] = self._trial_on(bisection, bisection.last_good_pins)
        if not any(trials.values()):
            blamed = "stable" if finding.kind is Verdict.FAILING else "nightly"
            for build in filter(None, (finding.first_bad, finding.last_good)):
                ran = [t for t in self.source.trials([build]) if t.case_name == worst.case_name]
                trials[f"Log of {build}"] = _most_relevant(
                    [trial for trial in ran if trial.channel == blamed] or ran
                )
        return {label: trial for label, trial in trials.items() if trial}

    def _trial_on(self, bisection: BisectionRow, pins: Build | None) -> Trial | None:
        """Find a trial with these pins in the bisection's steps, or else in any other build."""
        if pins is None:
            return None
        steps = [step.key for step in bisection.steps if step.case_name == bisection.case_name]
        for key in [*reversed(steps), *reversed(self.source.builds)]:
            build = self.source.builds.get(key)
            if build and any(side == pins for side in build.pins.values()):
                ran = (t for t in self.source.trials([key]) if t.case_name == bisection.case_name)
                if trial := _most_relevant([t for t in ran if t.pins.id == pins.id]):
                    return trial
        return None


def _most_relevant(trials: Sequence[Trial]) -> Trial | None:
    def rank(trial: Trial) -> tuple[Any, ...]:
        outcome = trial.outcome
        return outcome.is_evidence, trial.attempt_started_at, outcome.blames_workload

    return max(trials, key=rank, default=None)


def _commands(told: FindingDetails) -> dict[str, str]:
    finding, bisection, commands = told.finding, told.bisection, {}
    is_found = bisection and bisection.state in ("found", "running")
    if finding.state.is_open and finding.last_good and not is_found:
        ends = ["--good", finding.last_good, "--bad", finding.first_bad]
        commands["Search for the culprit"] = ["bisect", finding.suite, *ends]
    if finding.state.is_open and finding.kind is not Verdict.FAILING and not told.isolation:
        commands["Find what in the build is to blame"] = [
            *("isolate", finding.suite, "--build", finding.first_bad),
            *("--case", finding.current_series[0].case_name),
        ]
    if finding.state.is_open and finding.kind is Verdict.REGRESSED:
        reason = ["--reason", "Why it is fine"]
        commands["Accept the new level"] = ["accept", finding.suite, finding.finding, *reason]
    return {label: shlex.join(["pacecar", *words]) for label, words in commands.items()}
