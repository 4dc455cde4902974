"""Runs one attempt: a case's rounds on one build."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmark_assets.builds.attempt import Attempt
from benchmark_assets.cost.budget import Budget
from benchmark_assets.execution.profiling import Profiler, as_profiled
from benchmark_assets.execution.progress import Progress
from benchmark_assets.execution.receipts import discard_receipt, read_receipt, write_receipt
from benchmark_assets.execution.recorder import PlannedTrial, Recorder
from benchmark_assets.execution.stopping_rule import StoppingRule
from benchmark_assets.verdicts.attempts import last_launches
from benchmark_assets.verdicts.judge import describe_ending
from benchmark_assets.verdicts.reports import Reports, by_trial, runs_tests
from resources.errors import PacecarError
from resources.launchers.base import Placement
from resources.launchers.lifecycle import Launch, Lifecycle
from resources.launchers.pace import Pace
from resources.launchers.targets import Launchers
from resources.model.profile_rows import ProfiledTrial, is_profiled
from resources.model.records import RERUN_ROUND, Channel, Measurement, Outcome, Trial, now
from resources.storage.artifacts import Artifacts
from resources.warehouse.base import Warehouse

_WORTH_RETRYING = (Outcome.PREEMPTED, Outcome.LOST)
_Launched = tuple[list[tuple[PlannedTrial, Launch]], Placement]


def turns(channels: list[Channel], round_number: int) -> list[Channel]:
    """Order the channels AB, BA, AB, ..., so neither is favoured and steady drift cancels."""
    return channels if round_number % 2 else channels[::-1]


class Measurer:
    """Runs an attempt's rounds, skipping stored trials so that a retried run repeats nothing."""

    def __init__(
        self,
        attempt: Attempt,
        *,
        launchers: Launchers,
        warehouse: Warehouse,
        artifacts: Artifacts,
        progress: Progress,
        is_retried: Callable[[BaseException], bool] = lambda _: False,
    ) -> None:
        self._attempt, self._case = attempt, attempt.case
        self._progress, self._is_retried = progress, is_retried
        self._profiler = Profiler(attempt, warehouse, progress)
        self._recorder = Recorder(attempt, warehouse, artifacts, progress)
        target = attempt.case.settings.target
        launcher = launchers.open(target)
        self._lifecycle = Lifecycle(
            launcher,
            progress,
            is_retried=is_retried,
            collected=lambda folder, launch: write_receipt(folder, launch, launcher.placement),
        )
        self._retries = launchers.targets[target].retries
        self._channels = sorted(attempt.build.pins, reverse=True)  # Stable first.
        where = attempt.suite.name, attempt.build.build
        tables = (Trial, ProfiledTrial) if self._profiler.is_on else (Trial,)
        self._trials = [
            trial
            for table in tables
            for trial in warehouse.rows(table, *where)
            if (trial.attempt, trial.case_name) == (attempt.id, attempt.case.name)
        ]
        # Kept here, so that nothing more is asked of a warehouse that may go down meanwhile.
        self.measured = warehouse.rows(Measurement, *where) if self._trials else []
        warehouse.check()
        artifacts.check()
        self._stopping_rule = StoppingRule(attempt, warehouse)
        self._wanted_by_stopping_rule: dict[int, bool] = {}
        self._budget = Budget(attempt, launchers.targets[target], warehouse)

    def measure(self) -> list[Trial]:
        """Run rounds until the verdicts are clear or one goes wrong, and return those trials."""
        try:
            for round_number in range(1, self._case.max_rounds + 1):
                if not (self._is_wanted(round_number) and self._run_round(round_number)):
                    break
            if self._new_failures():
                self._run_round(RERUN_ROUND)
            slower = self._to_explain()
            cut_short = self._run_profiled_rounds() if slower else ""
        finally:
            self._lifecycle.release()
            self._budget.close()
        if slower:
            profiled = [trial for trial in self._trials if is_profiled(trial.round)]
            self._profiler.compare(profiled, slower, cut_short)
        return self._timed

    def collect(self, name: str) -> Trial | None:
        """Store the named trial, which no run follows, if it has finished. Launch nothing."""
        last = max((trial.round for trial in self._trials), default=0)
        for number in {last, last + 1, RERUN_ROUND, *self._profiler.rounds}:
            channels = self._pending(number)[:1]
            plans = self._plan(number, channels)
            is_pending = [plan.request.name for plan in plans] == [name]
            if is_pending and (ended := self._recover(plans) or self._adopt_finished(plans[0])):
                return self._record(number, channels, ended)[0]
        return None

    @property
    def _timed(self) -> list[Trial]:
        return [trial for trial in self._trials if not is_profiled(trial.round)]

    def _to_explain(self) -> set[str]:
        """Return the regressed metrics that earn a profile."""
        if not self._profiler.is_on:
            return set()
        return self._stopping_rule.slower_metrics(self._timed, self.measured)

    def _run_profiled_rounds(self) -> str:
        """Run them as far as they go, and return why they stopped early, if they did."""
        try:
            for number in self._profiler.rounds:
                if self._pending(number) and (why := self._budget.refusal(number, self._trials)):
                    return why
                if not self._run_round(number):
                    return self._profiler.why_failed(self._trials, number)
        except PacecarError as error:
            if self._is_retried(error):
                raise
            return str(error)  # The regression stands, and must not turn into `unmeasured`.
        return ""

    def _is_wanted(self, number: int) -> bool:
        if self._is_required(number):
            return True
        if not self._stopping_rule_wants(number):
            return False
        if refusal := self._budget.refusal(number, self._trials):
            self._progress.warn(f"No more rounds: {refusal}")
        return not refusal

    def _is_required(self, number: int) -> bool:
        """Say whether the round is within the minimum, or was begun before a retry."""
        return number <= self._case.min_rounds or any(t.round == number for t in self._trials)

    def _stopping_rule_wants(self, number: int) -> bool:
        if number not in self._wanted_by_stopping_rule:
            self._wanted_by_stopping_rule[number] = self._stopping_rule.wants_more(
                self._timed, self.measured
            )
        return self._wanted_by_stopping_rule[number]

    def _run_round(self, number: int) -> bool:
        """Run a round; say if it passed. Both channels run, to tell `broken` from `failing`."""
        faults = 0
        if not self._evidence(number):
            needed_s = self._pace(number).needs_s(self._case.settings.timeout)
            self._lifecycle.release_unless_kept_for(needed_s)
        while pending := self._pending(number):
            if is_profiled(number) and not _all_passed(self._evidence(number)):
                return False  # A profile of one build alone explains nothing.
            trials = self._run_trials(number, pending if self._in_lockstep(number) else pending[:1])
            if self._lifecycle.interruption:
                raise self._lifecycle.interruption
            fault = next((trial for trial in trials if not trial.outcome.is_evidence), None)
            if fault is None:
                continue
            faults += 1
            if fault.outcome not in _WORTH_RETRYING or faults > self._retries:
                return False
            self._progress.warn(f"Trying again after {fault.channel} {describe_ending(fault)}")
            self._lifecycle.release()
        return _all_passed(self._evidence(number))

    def _pace(self, number: int) -> Pace:
        ran = (trial for trial in self._trials if trial.outcome.is_evidence)
        spans_s = [(trial.ended_at - trial.started_at).total_seconds() for trial in ran]
        return Pace(max(spans_s, default=0), len(self._pending(number)))

    def _in_lockstep(self, number: int) -> bool:
        """Say whether the builds take turns. In a trace, the other's turn would look idle."""
        return self._case.settings.lockstep and not is_profiled(number)

    def _new_failures(self) -> list[str]:
        if not runs_tests(self._case):
            return []
        reports = Reports.of(self._channels, self._timed, by_trial(self.measured))
        return reports.new_failures() if reports else []

    def _evidence(self, number: int) -> list[Trial]:
        counted = last_launches(trial for trial in self._trials if trial.round == number)
        return [trial for trial in counted.values() if trial.outcome.is_evidence]

    def _pending(self, number: int) -> list[Channel]:
        """Return the channels that the round still needs, in the order in which they run."""
        done = sorted(self._evidence(number), key=lambda trial: trial.ended_at)
        # A trial from hardware that has since been replaced can't be half of a pair.
        kept = {trial.channel for trial in done if trial.lease == done[-1].lease}
        channels = self._channels[-1:] if number == RERUN_ROUND else turns(self._channels, number)
        if self._in_lockstep(number):
            # Nor can a lone lockstep trial: it compares only with the one that it took turns with.
            is_whole = len(kept) == len(channels) and len({trial.launch for trial in done}) == 1
            return [] if is_whole else channels
        return [channel for channel in channels if channel not in kept]

    def _plan(self, number: int, channels: Sequence[Channel]) -> list[PlannedTrial]:
        """Plan one trial, or two in lockstep, which share their launch number."""
        earlier = [t.launch for t in self._trials if t.round == number and t.channel in channels]
        plans = [self._recorder.plan(number, c, 1 + max(earlier, default=0)) for c in channels]
        if number == RERUN_ROUND:
            plans = [plan.rerunning(self._new_failures()) for plan in plans]
        return [*map(as_profiled, plans)] if is_profiled(number) else plans

    def _run_trials(self, number: int, channels: Sequence[Channel]) -> list[Trial]:
        plans = self._plan(number, channels)
        for channel in channels:
            self._progress.trial_started(self._attempt, number, channel)
        return self._record(number, channels, self._recover(plans) or self._launch(number, plans))

    def _record(self, number: int, channels: Sequence[Channel], ended: _Launched) -> list[Trial]:
        launched, placement = ended
        others = [other for other in self._evidence(number) if other.channel not in channels]
        endings: list[Launch | Trial] = [t for t in others if t.lease == placement.lease]
        endings += [launch for _, launch in launched]
        # Release the hardware once this is known to be the last round: storing needs none.
        if len(endings) == len(self._channels) and self._is_surely_last(number, endings):
            self._lifecycle.release()
        first_new, read = len(self._trials), []
        for plan, launch in launched:
            other = others[-1] if others else None
            trial, measured = self._recorder.read(plan, launch, placement, other)
            if is_profiled(number):
                trial, measured = self._profiler.row_of(trial, plan), []
            remarks = [*self._attempt.remarks, *self._lifecycle.remarks]
            trial = trial.model_copy(update={"remarks": remarks})
            trial = self._budget.priced(trial, self._trials, self._lifecycle.acquired_at)
            self._trials.append(trial)
            self.measured += measured
            others.append(trial)
            read.append((plan, trial, measured))
        try:
            if not self._pending(number) and not self._goes_on_after(number):
                self._lifecycle.release()
        finally:
            self._trials[first_new:] = [self._store(*each) for each in read]
        return self._trials[first_new:]

    def _recover(self, plans: Sequence[PlannedTrial]) -> _Launched | None:
        """Return the trials that an earlier run saw finish, but died before storing."""
        found = [(plan, receipt) for plan in plans if (receipt := read_receipt(plan.folder))]
        if len(found) < len(plans):
            for plan in plans:
                discard_receipt(plan.folder)
            return None
        if not self._lifecycle.launcher.keeps_machines:
            for plan in plans:
                self._lifecycle.delete(plan.request)
        return [(plan, receipt.launch) for plan, receipt in found], found[0][1].placement

    def _adopt_finished(self, plan: PlannedTrial) -> _Launched | None:
        launch = self._lifecycle.collect_finished(plan.request, plan.folder)
        return ([(plan, launch)], self._lifecycle.launcher.placement) if launch else None

    def _launch(self, number: int, plans: Sequence[PlannedTrial]) -> _Launched:
        try:
            if no_start := self._refused(number) or self._lifecycle.acquire(plans[0].request):
                ended = {plans[0].request.name: no_start}
            else:
                trials = [(plan.request, plan.folder) for plan in plans]
                ended = self._lifecycle.launch_in_turns(trials, self._pace(number))
        except Exception:
            for plan in plans:
                self._recorder.scrub(plan)
            raise
        placement = self._lifecycle.launcher.placement
        launched = [(p, ended[p.request.name]) for p in plans if p.request.name in ended]
        return launched, replace(placement, hosts=list(placement.hosts))

    def _refused(self, number: int) -> Launch | None:
        refusal = self._budget.refusal(number, self._trials)
        return Launch(Outcome.NO_CAPACITY, refusal, "", now(), now(), None) if refusal else None

    def _is_surely_last(self, number: int, endings: Sequence[Launch | Trial]) -> bool:
        """Say whether this round is known to be the last before its output is read."""
        if is_profiled(number):
            return number == self._profiler.rounds[-1] or not _all_passed(endings)
        if runs_tests(self._case):
            return False  # Only reading shows whether tests must be run again.
        is_last = number == self._case.max_rounds and not self._profiler.is_on
        return is_last or not _all_passed(endings)

    def _goes_on_after(self, number: int) -> bool:
        """Say whether another round follows this one, now that its output has been read."""
        if number == RERUN_ROUND:
            return False
        if self._new_failures():
            return True
        if not _all_passed(self._evidence(number)):
            return False
        if is_profiled(number):
            return number != self._profiler.rounds[-1]
        if number < self._case.max_rounds and (
            self._is_required(number + 1) or self._stopping_rule_wants(number + 1)
        ):
            return True
        return bool(self._to_explain())

    def _store(self, plan: PlannedTrial, trial: Trial, measured: list[Measurement]) -> Trial:
        trial = self._recorder.store(plan, trial, measured)
        self._progress.trial_ended(self._attempt, trial, measured)
        return trial


def _all_passed(endings: Sequence[Launch | Trial]) -> bool:
    return all(ending.outcome is Outcome.SUCCEEDED for ending in endings)
