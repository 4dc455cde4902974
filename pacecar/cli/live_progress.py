"""Shows a run's progress on standard error."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Self

import rich.progress
from rich.table import Column

from benchmark_assets.builds.attempt import Attempt
from benchmark_assets.catalog.suite import Case, Suite
from benchmark_assets.execution.progress import Progress
from benchmark_assets.readers.outcomes import STATUS, Status
from benchmark_assets.verdicts.judge import describe_ending
from benchmark_assets.verdicts.reports import runs_tests
from benchmark_assets.verdicts.wording import describe_build, quantity
from pacecar.cli.output import console, say
from resources.model.profile_rows import is_profiled
from resources.model.records import RERUN_ROUND, Channel, Measurement, Outcome, PinnedBuild, Trial

_VALUES_SHOWN = 3


class LiveProgress(Progress):
    def __init__(self, cases: Sequence[Case], channels: int, verbose: bool) -> None:
        self._console, self._verbose = console(stderr=True), verbose
        self._say = partial(say, self._console)
        self._bar = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            rich.progress.BarColumn(20),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn(
                "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
            ),
            console=self._console,
            transient=True,
            expand=True,
            refresh_per_second=2,  # Drawing takes processor time from a local trial.
            disable=not self._console.is_terminal,
        )
        self._most_trials = {case.name: channels * case.max_rounds for case in cases}
        """This is the most trials of each case. For one that has ended, it is those it took."""
        self._ended_trials: Counter[str] = Counter()
        self._task = self._bar.add_task("pinning the builds", total=sum(self._most_trials.values()))
        self._case = self._running = ""

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def pinned(self, suite: Suite, build: PinnedBuild) -> None:
        self._say(f"{suite.name}, build {build.build}", "bold")
        for channel in sorted(build.pins, reverse=True):
            self._say(f"  {channel:7}  {describe_build(build.pins[channel])}")
        self._bar.update(self._task, description="starting Dagster")

    def note(self, message: str) -> None:
        self._say(message, "dim")

    def warn(self, message: str) -> None:
        self._say(message, "yellow")

    def output(self, rank: int, line: str) -> None:
        if self._verbose:
            self._say(f"  {rank}| {line}", "dim")
        else:
            self._bar.update(self._task, description=f"{self._running}  {line}")

    def trial_started(self, attempt: Attempt, round_number: int, channel: Channel) -> None:
        case = attempt.case
        if self._case not in ("", case.name):
            self._most_trials[self._case] = self._ended_trials[self._case]
        self._case = case.name
        # In lockstep both are running, and each line of output names its own channel.
        is_both = case.settings.lockstep and not is_profiled(round_number)
        self._running = _label(case, round_number, "" if is_both else channel)
        total = sum(self._most_trials.values())
        self._bar.update(self._task, description=self._running, total=total)

    def trial_ended(self, attempt: Attempt, trial: Trial, measured: list[Measurement]) -> None:
        self._ended_trials[trial.case_name] += trial.outcome.is_evidence and trial.round > 0
        self._bar.update(self._task, completed=self._ended_trials.total())
        label = _label(attempt.case, trial.round, trial.channel)
        if trial.outcome is not Outcome.SUCCEEDED:
            self._say(f"{label}  {describe_ending(trial)}", "red")
            return
        judged = [m for m in measured if attempt.case.settings.spec_of(m.metric, m.better)]
        if not judged and runs_tests(attempt.case):
            passed = sum(m.metric == STATUS and m.value == Status.PASSED for m in measured)
            self._say(f"{label}  {passed:,} passed")
            return
        if len({m.metric for m in judged}) < len(judged):
            self._say(f"{label}  {len(judged):,} series")
            return
        shown = (judged or measured)[:_VALUES_SHOWN]
        values = "  ".join(f"{m.metric} {quantity(m.value, m.unit)}" for m in shown)
        self._say(f"{label}  {values}".rstrip())


def _label(case: Case, round_number: int, channel: str) -> str:
    turn = f"round {round_number}/{case.max_rounds}"
    if round_number == RERUN_ROUND:
        turn = "new failures again"
    elif is_profiled(round_number):
        turn = f"profiled round {-round_number}/{case.settings.profile_rounds}"
    elif case.min_rounds < case.max_rounds:
        turn = f"round {round_number} of at most {case.max_rounds}"
    return f"{case.name}  {turn}" + (f"  {channel:7}" if channel else "")
