"""Gets one value per series out of a finished trial, and finds what must fail it."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from benchmark_assets.catalog import formulas
from benchmark_assets.catalog.metric_spec import SAME, WALL_TIME, MetricSpec, disagreement, matches
from benchmark_assets.catalog.suite import Case
from benchmark_assets.readers.formats import read_trial
from benchmark_assets.readers.outcomes import RUNNER_ERRORS, STATUS, TEST
from benchmark_assets.readers.output_size import check_output_size
from benchmark_assets.readers.records import MAX_SERIES, Points, Record, quoted
from benchmark_assets.readers.reduction import gap_in, reduce_steps
from benchmark_assets.readers.registry import AUTO
from benchmark_assets.readers.spec import ReadSpec
from benchmark_assets.readers.units import in_unit
from benchmark_assets.readers.window import one_off_metrics, window_of
from benchmark_assets.verdicts.metric_kinds import last_place
from benchmark_assets.verdicts.wording import series_name
from resources.errors import PacecarError, suggest
from resources.grouping import grouped
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from resources.text import abridged, first_few

PEAK = "peak_tflops"
_NOTES_SHOWN = 3
_LOSS = re.compile(r"loss$|(^|/)loss/", re.IGNORECASE)


class Value(NamedTuple):
    """Holds the part of a `Measurement` row that comes from the trial's output."""

    metric: str
    dimensions: dict[str, str]
    unit: str
    value: float
    steps: list[float]
    warmup: int
    cooldown: int = 0
    resolution: float = 0.0
    better: str = ""
    is_sampled: bool = False
    step_numbers: Sequence[float] = ()


@dataclass
class TrialValues:
    values: list[Value] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """These say why the trial can't count as a success, whatever its exit code."""
    notes: list[str] = field(default_factory=list)
    """These say what a reader skipped (such as a truncated tail), converted or doubts."""
    recognised: str = ""
    """This is the format that `auto` chose, or `wall_time` if it found nothing else to judge."""
    messages: dict[str, str] = field(default_factory=dict)
    """This holds what each failed test said, by the test's name. The texts are not yet masked."""

    @property
    def remark(self) -> str:
        """Return the first few notes, which a passing trial stores as its reason."""
        return " ".join(first_few(self.notes, _NOTES_SHOWN))


def read_values(case: Case, folder: TrialFolder, wall_time_s: float, mask: Masker) -> TrialValues:
    try:
        check_output_size(map(folder.output, range(case.workers)))
        return _ValueReader(case, folder, mask).read(wall_time_s)
    except PacecarError as over_a_limit:
        return TrialValues([_wall_time(wall_time_s)], [str(over_a_limit)])


def _wall_time(seconds: float) -> Value:
    return Value(WALL_TIME, {}, "s", seconds, [seconds], 0)


class _ValueReader:
    def __init__(self, case: Case, folder: TrialFolder, mask: Masker) -> None:
        self._case, self._specs = case, case.settings.metrics
        self._folder, self._mask = folder, mask
        self._result = TrialValues()
        self._names: set[str] = set()
        self._series = 0
        self._main: dict[str, str] = {}
        """This holds the direction of each metric that a reader chose to be judged."""
        derive = case.settings.derive
        self._operands = {name for text in derive.values() for name in formulas.names_in(text)}

    def read(self, wall_time_s: float) -> TrialValues:
        result = self._result
        self._add(_wall_time(wall_time_s))
        needs_main = False
        for read, records in self._records(range(self._case.workers), result.faults):
            one_offs = one_off_metrics(records)
            if read.reader.knows_metrics:
                needs_main |= read.format != AUTO or not all(r.is_printed for r in records)
            for record in records:
                result.notes += record.notes
                result.faults += [record.failure] if record.failure else []
                if message := record.message.strip():
                    result.messages[self._mask(record.dimensions[TEST])] = message
                if read.format == AUTO:
                    result.recognised = record.format
                if RUNNER_ERRORS in record.metrics and read.reader.reads_tests:
                    result.faults.append(record.metrics[RUNNER_ERRORS].fault)
                self._reduce(read, record, one_offs)
        result.notes = list(dict.fromkeys(result.notes))
        # One worker's figures stand for the trial, but any worker's NaN fails it.
        for rank in range(1, self._case.workers):
            for record in (r for _, records in self._records([rank], []) for r in records):
                for metric, points in record.metrics.items():
                    if self._must_be_finite(metric) and not all(map(math.isfinite, points.values)):
                        result.faults.append(f"{metric} is NaN or infinite on worker {rank}")
        if not result.faults:
            self._derive(wall_time_s)
        found = {value.metric for value in result.values}
        if not (self._specs or self._main or result.faults) and self._case.settings.judges_metrics:
            self._lacks_main_metrics(sorted(found - {WALL_TIME}), needs_main)
        for pattern in self._specs:
            if not result.faults and not any(matches(pattern, metric) for metric in found):
                hint = suggest(pattern, found)
                result.faults.append(f"the output has no metric {pattern!r}. {hint}")
        return result

    def _lacks_main_metrics(self, found: list[str], is_fault: bool) -> None:
        """Fail the trial or, where `auto` found no result file, have its wall time judged."""
        result = self._result
        unclear = (
            f"Pacecar can't tell whether {abridged(found, _NOTES_SHOWN)} should rise or fall. "
            "Say what to judge, under `metrics` or with `try --metric NAME:lower`."
        )
        if is_fault:
            result.faults.append(unclear)
            return
        result.values[0] = result.values[0]._replace(better="lower")
        result.notes += [f"Only the wall time is judged, as {unclear}"] if found else []
        result.recognised = WALL_TIME

    def _spec(self, metric: str) -> MetricSpec | None:
        return self._case.settings.spec_of(metric, self._main.get(metric, ""))

    def _records(
        self, ranks: Sequence[int], faults: list[str]
    ) -> Iterator[tuple[ReadSpec, list[Record]]]:
        for read in self._case.settings.read:
            try:
                yield read, read_trial(self._folder, ranks, read)
            except PacecarError as error:
                faults.append(str(error))

    def _must_be_finite(self, metric: str) -> bool:
        """Say whether NaN fails the trial. A loss always does: divergence voids the speed."""
        is_wanted = self._spec(metric) or metric in self._case.settings.derive
        return bool(is_wanted or _LOSS.search(metric))

    def _reduce(self, read: ReadSpec, record: Record, one_offs: set[str]) -> None:
        dimensions = {name: self._mask(text) for name, text in record.dimensions.items()}
        window = cache(partial(window_of, record))
        for reported, points in record.metrics.items():
            # The name is taken by the launcher's own timing.
            metric = f"reported_{reported}" if reported == WALL_TIME else self._mask(reported)
            better = "" if self._specs else points.better
            self._main |= {metric: better} if better else {}
            spec = self._spec(metric)
            warmup, how = spec.applied_to(read) if spec else (read.warmup, read.reduce)
            unit = self._convert(read, metric, points, spec.unit if spec else "")
            steps, values = points.in_step_order()
            # A lone value, such as compile time, has no warm-up to leave out.
            is_one_off = reported in one_offs and not (spec and spec.warmup)
            is_lone = len(values) == 1 and (is_one_off or not points.numbered)
            is_curve = spec is not None and spec.better == SAME
            cooldown = 0 if is_curve else int(read.cooldown)
            kept = slice(0, 1) if is_lone else window(warmup, cooldown, points.numbered).of(steps)
            reduced = reduce_steps(values[kept], how)
            value = Value(
                metric, dimensions, unit, reduced, values, kept.start, len(values) - kept.stop
            )._replace(better=better, is_sampled=points.is_sampled)
            if is_curve and points.numbered:
                value = value._replace(step_numbers=steps)
            if self._decides(metric) and reduced and math.isfinite(reduced):
                step = last_place(metric, unit, [*values, reduced])
                value = value._replace(resolution=step / abs(reduced))
            self._add(value, points.fault)
            if self._decides(metric):
                pooled = values[kept] if how == "median" and not is_curve else []
                self._check_is_one_result(metric, points, pooled)

    def _decides(self, metric: str) -> bool:
        """Say whether a verdict may rest on the metric, by itself or through a formula."""
        return bool(self._spec(metric)) or formulas.identifier(metric) in self._operands

    def _convert(self, read: ReadSpec, metric: str, points: Points, wanted: str) -> str:
        """Bring the values to the suite's unit, or else to the first stated. Return that unit."""
        if not points.units:
            return wanted
        unit = wanted or self._mask(points.units[0].unit)
        remark, is_fault = in_unit(points, metric, unit)
        if remark and self._decides(metric):
            (self._result.faults if is_fault else self._result.notes).append(remark)
        elif not wanted and self._spec(metric) and not read.reader.knows_metrics:
            self._result.notes.append(
                f"{metric} is given in {quoted(unit)}, which another build may not use. "
                "Give it a `unit` in the suite, so that all builds are converted to one."
            )
        # A unit that stood beside several metrics may not be this one's.
        return "" if points.units[0].is_shared and not wanted else unit

    def _check_is_one_result(self, metric: str, points: Points, pooled: list[float]) -> None:
        if points.ambiguity:
            self._result.faults.append(points.ambiguity)
        elif points.doubt:
            self._result.notes.append(points.doubt)
        elif not points.numbered and gap_in(pooled):
            self._result.notes.append(
                f"The values of {metric} fall into two groups, at least ten times apart. If two "
                "results share one name, give each a dimension. If some are warm-up, set `warmup`."
            )

    def _derive(self, wall_time_s: float) -> None:
        """Work out each formula in every record that has all of its metrics."""
        derive, case = self._case.settings.derive, self._case
        found = self._result.values if derive else []
        records = grouped(found, lambda value: tuple(sorted(value.dimensions.items())))
        unmet = dict(derive)
        seen: dict[str, formulas.Operand] = {}
        for dimensions, values in records.items():
            names = {name: formulas.operand(text) for name, text in dimensions} | case.operands
            names |= {WALL_TIME: wall_time_s, "step_count": max(len(v.steps) for v in values)}
            measured = {formulas.identifier(value.metric): value.value for value in values}
            steps = {formulas.identifier(v.metric): v.resolution * v.value for v in values}
            for metric, formula in derive.items():
                used = formulas.names_in(formula)
                seen |= names | measured
                # A record of the wall time alone is skipped, unless the formula uses it.
                is_bare = measured.keys() == {WALL_TIME} and len(records) > 1
                if used <= (names | measured).keys() and (WALL_TIME in used or not is_bare):
                    unmet.pop(metric, None)
                    measured[metric] = self._work_out(
                        metric, formula, names | measured, dimensions, steps
                    )
                    if PEAK in used - measured.keys():
                        measured[PEAK] = self._work_out(PEAK, PEAK, names, dimensions, steps)
        for metric, formula in unmet.items():
            name = min(formulas.names_in(formula) - seen.keys(), default="")
            why = f"{name} is not known. {suggest(name, seen)}" if name else "no record has it all."
            self._result.faults.append(f"{metric} can't be derived: {why}")

    def _work_out(
        self,
        metric: str,
        formula: str,
        names: dict[str, formulas.Operand],
        dimensions: tuple[tuple[str, str], ...],
        steps: dict[str, float],
    ) -> float:
        """Evaluate and add a metric. Record its rounding step in `steps`, beside the others'."""
        try:
            number, fault = float(formulas.evaluate(formula, names)), ""
        except ValueError as error:
            number, fault = math.nan, f"{metric} can't be derived: {error}"
        spec = self._spec(metric)
        steps[metric] = _step_through(formula, names, number, steps)
        resolution = steps[metric] / abs(number) if steps[metric] and number else 0.0
        unit = spec.unit if spec else ""
        self._add(Value(metric, dict(dimensions), unit, number, [number], 0, 0, resolution), fault)
        return number

    def _add(self, value: Value, fault: str = "") -> None:
        name = series_name(value.metric, dict(sorted(value.dimensions.items())))
        if name in self._names:
            self._result.faults.append(f"the suite's `read` and `derive` give {name} twice.")
            return
        # A test is one series, whatever is stored of it. The wall time comes on top.
        self._series += TEST not in value.dimensions or value.metric == STATUS
        if self._series > MAX_SERIES + 1:
            raise PacecarError(
                f"the suite's `read` and `derive` give over the limit of {MAX_SERIES:,} series in "
                "a trial. Read fewer files, or split the case."
            )
        self._names.add(name)
        self._result.values.append(value)
        is_judged = self._spec(value.metric) is not None
        if is_judged and (conflict := disagreement(value.metric, self._specs)):
            self._result.faults.append(conflict)
        if self._must_be_finite(value.metric) and (
            fault := fault or _fault(name, value, is_judged)
        ):
            self._result.faults.append(fault)


def _step_through(
    formula: str, names: dict[str, formulas.Operand], result: float, steps: dict[str, float]
) -> float:
    """Return the most that one step of an operand's last digit moves a formula's result."""
    moves = [0.0]
    for name in formulas.names_in(formula) & steps.keys():
        with suppress(ValueError):
            if steps[name] and math.isfinite(steps[name]):
                nudged = names | {name: float(names[name]) + steps[name]}
                moves.append(abs(float(formulas.evaluate(formula, nudged)) - result))
    return max(filter(math.isfinite, moves))


def _fault(name: str, value: Value, is_judged: bool) -> str:
    count = len(value.steps)
    for position, step in enumerate(value.steps, 1):
        if not math.isfinite(step):
            spelt = "NaN" if math.isnan(step) else "infinite"
            return f"{name} is {spelt}" + (f" in value {position} of {count}" if count > 1 else "")
    if not is_judged:
        return ""
    if value.warmup + value.cooldown >= count:
        fix = "Run more steps, or lower `warmup` and `cooldown`."
        return f"all {count} steps of {name} are warm-up or cool-down. {fix}"
    return "" if math.isfinite(value.value) else f"{name} is too large to add up"
