"""Corrections that leave a regression's nights unclear, judged from trials that are in memory."""

from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmark_assets.builds.corrections import record_correction, standing_acceptances, voided
from benchmark_assets.comparison.build_verdicts import judge_build, store_verdicts
from benchmark_assets.findings.accepting import accept
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.findings.unaccepting import unaccept
from benchmark_assets.findings.updating import restate_findings, update_findings
from resources.errors import PacecarError
from resources.model.finding_rows import FindingRow
from resources.model.records import Build
from resources.warehouse.arrow import matching, to_arrow
from resources.warehouse.base import Warehouse, choices
from tests.support import rows
from tests.support.finding_nights import Nights, said

ONE, TWO = ("nightly",), ("stable", "nightly")


class InMemory(Warehouse):
    query = check = None

    def __init__(self):
        self.batches, self.tables = {}, {}

    def append(self, batch_id, rows):
        self.batches.setdefault(batch_id, rows)
        for row in rows:
            self.tables.pop(type(row), None)

    def rows(self, table, suite, build=None):
        stored = (row for batch in self.batches.values() for row in batch)
        return [row for row in stored if type(row) is table and build in (None, row.build)]

    def scan(self, table, names, **among):
        if table not in self.tables:
            self.tables[table] = to_arrow(table, self.rows(table, "bench"))
        return matching(self.tables[table], choices(among)).select(names)


def suite_with(bench, channels):
    builds = ", ".join(f"{channel}: {{env: {{A: {channel}}}}}" for channel in channels)
    return bench.suite(f"""
        run: x
        builds: {{{builds}}}
        read: jsonl
        metrics: {{t: {{better: lower, threshold: 3%}}, loss: {{better: same, threshold: 1%}}}}
    """)


class Record:
    """Takes the steps of a night and of a correction, without Dagster."""

    def __init__(self, suite):
        self.suite, self.warehouse, self.keys = suite, InMemory(), []

    def night(self, t=1.0, loss=1.0, rounds=5):
        day = len(self.keys) + 1
        pins = {channel: Build(env={"A": channel}) for channel in self.suite.builds}
        at = rows.START + timedelta(day)
        stored = [rows.pinned(f"n{day}", pins=pins, built_at=at, kind="night")]
        fields = {"build": f"n{day}", "case_version": self.suite.cases["default"].version}
        for channel in pins:
            level, factor = (t, loss) if channel == "nightly" else (1, 1)
            curve = [factor * value for value in (4.0, 3.0, 2.0)]
            for number in range(1, rounds + 1):
                trial = rows.trial(number, channel, **fields)
                noise = 1 + (day + number * len(channel)) % 4 / 2000
                stored += [trial, rows.measurement(trial, 100 * level * noise, "t")]
                stored.append(rows.measurement(trial, curve[1], "loss", steps=curve, unit=""))
        self.warehouse.append(stored[0].id, stored)
        self.keys.append(f"n{day}")
        self.compare(f"n{day}")
        return self.verdicts(f"n{day}")

    def live(self, *nights):
        for night in nights:
            self.night(*night)

    def compare(self, key):
        compared = judge_build(self.suite, key, self.warehouse)
        store_verdicts(compared.verdicts, self.warehouse, [])
        pinned = self.warehouse.pinned("bench", key)
        update_findings(self.suite, pinned, compared.trials, self.warehouse)

    def correct(self, kind, key):
        record_correction("bench", key, kind, "ops", "fan", self.warehouse)
        self.follow_through(key)

    def accept(self):
        accept(self.open[0], [], "ops", "worth it", self.warehouse)

    def unaccept(self):
        self.follow_through(unaccept("bench", None, [], "ops", "", self.warehouse).build)

    def follow_through(self, since):
        for key in self.counted:
            if self.keys.index(key) >= self.keys.index(since):
                self.compare(key)
        restate_findings(self.suite, since, self.warehouse)
        stored = len(self.warehouse.rows(FindingRow, "bench"))
        restate_findings(self.suite, since, self.warehouse)
        assert len(self.warehouse.rows(FindingRow, "bench")) == stored

    def verdicts(self, key):
        return {row.metric: row for row in self.warehouse.latest_verdicts("bench", key)}

    @property
    def counted(self):
        void = voided("bench", self.warehouse)
        return [key for key in self.keys if key not in void]

    @property
    def open(self):
        return [row for row in current_findings("bench", self.warehouse) if row.state.is_open]

    @property
    def held(self):
        return {s.metric: s.change for row in self.open for s in row.current_series}


@pytest.mark.parametrize("void", [["n2"], ["n2", "n1"]])
def test_voiding_good_nights_keeps_every_series_until_it_is_fixed(bench, void):
    record = Record(suite_with(bench, ONE))
    record.live((), (), (), (1.2, 0.1), (1.2, 0.1))
    (before,) = record.open
    for key in void:
        record.correct("void", key)
    (after,) = record.open
    assert (after.finding, after.first_bad) == (before.finding, "n4")

    assert record.night(1.2, 0.1)["t"].verdict == "regressed"
    assert record.held == pytest.approx({"t": 0.2, "loss": -0.9}, abs=0.01)
    for _ in range(2):
        assert record.night(1, 0.1)["loss"].change == pytest.approx(-0.9)
        assert record.held == pytest.approx({"loss": -0.9})
    record.live((), ())
    assert record.open == []
    assert {row.verdict for row in record.night(1.2, 0.1).values()} == {"regressed"}


def test_with_every_good_night_void_a_level_can_be_fixed_and_a_curve_accepted(bench):
    record = Record(suite_with(bench, ONE))
    record.live((), (), (), (1.2, 0.1))
    for key in ("n1", "n2", "n3"):
        record.correct("void", key)
    record.live(*[(1.2, 0.1)] * 3)
    assert record.held == pytest.approx({"t": 0.2, "loss": -0.9}, abs=0.01)
    record.live(*[(1, 0.1)] * 2)
    assert [*record.held] == ["loss"]
    record.accept()
    assert record.night(1, 0.1)["loss"].verdict == "unchanged"
    assert record.open == []


def test_a_regression_from_a_level_that_only_void_nights_had_is_removed(bench):
    record = Record(suite_with(bench, ONE))
    record.live(*[()] * 5, (0.8,), (0.8,), ())
    assert [*record.held] == ["t"]
    record.correct("void", "n7")
    record.correct("void", "n6")
    assert record.open == []


def test_a_night_that_an_acceptance_cut_short_keeps_the_finding_open(bench):
    record = Record(suite_with(bench, TWO))
    record.night(1.1)
    (before,) = record.open
    record.accept()
    record.night(1.1, rounds=1)
    record.unaccept()
    record.correct("void", "n1")
    assert record.verdicts("n2")["t"].verdict == "inconclusive"
    assert [(row.finding, row.first_bad) for row in record.open] == [(before.finding, "n2")]
    assert record.held == pytest.approx({"t": 0.1}, abs=0.01)
    record.night()
    assert record.open == []


def test_the_order_of_corrections_does_not_lose_an_unclear_night(bench):
    record = Record(suite_with(bench, TWO))
    record.live((1.1,), (1.1, 1, 1))
    (before,) = record.open
    record.correct("void", "n2")
    record.correct("void", "n1")
    assert record.open == []
    record.correct("unvoid", "n2")
    assert [row.finding for row in record.open] == [before.finding]


def test_a_baseline_that_shares_the_regression_does_not_set_its_size(bench):
    nights = Nights(bench)
    nights.compare(1, said(0.2, stable=None, nightly=120, baseline=100))
    nights.compare(2, said(0.001, stable=None, nightly=120.12, baseline=120))
    (finding,) = nights.findings
    assert (finding.state, finding.series[0].change) == ("ongoing", 0.2)


_NIGHT = st.tuples(
    st.just("night"), st.sampled_from([1.2, 1]), st.sampled_from([0.1, 1]), st.sampled_from([5, 1])
)
_CORRECTION = st.tuples(st.sampled_from(["void", "unvoid", "rejudge"]), st.integers(0, 6))
_STEP = _NIGHT | _CORRECTION | st.tuples(st.sampled_from(["accept", "unaccept"]))


def _take(record, kind, *arguments):
    if kind == "night":
        record.night(*arguments)
    elif kind == "accept" and record.open:
        record.accept()
    elif kind == "unaccept":
        with suppress(PacecarError):
            record.unaccept()
    elif arguments:
        keys = [key for key in record.keys if (key in record.counted) != (kind == "unvoid")]
        if keys:
            record.correct(kind, keys[arguments[0] % len(keys)])


def _true_change(row):
    return row.nightly / {"t": 100, "loss": 3}[row.metric] - 1


def _was_fine(metric, since, record):
    """A night that is rightly `unchanged` is a fix, and an unclear one after it opens nothing."""
    later = [key for key in record.keys[record.keys.index(since) :] if key in record.counted]
    found = (record.verdicts(key)[metric] for key in later)
    return any(row.verdict == "unchanged" and abs(_true_change(row)) < 0.01 for row in found)


def _is_accepted(row, record):
    return row.accepted is not None or any(
        given.metric == row.metric and (row.change is None or row.judged_at < given.accepted_at)
        for given in standing_acceptances("bench", record.warehouse)
    )


@pytest.mark.parametrize(("channels", "good_nights"), [(ONE, 3), (TWO, 0)])
def test_only_an_acceptance_closes_what_the_newest_night_still_shows(bench, channels, good_nights):
    suite = suite_with(bench, channels)

    @settings(max_examples=25)
    @example([("night", 1.2, 0.1, 5), ("void", 1), ("void", 0), ("night", 1.2, 0.1, 5)])
    @example([("accept",), ("night", 1.2, 0.1, 1), ("unaccept",), ("void", good_nights)])
    @example(
        [("void", 0), ("night", 1, 0.1, 1), ("night", 1.2, 0.1, 1), ("rejudge", 0), ("void", 0)]
    )
    @given(st.lists(_STEP, min_size=3, max_size=8))
    def check(steps):
        record = Record(suite)
        record.live(*[()] * good_nights, (1.2, 0.1))
        for step in steps:
            before = {s.metric: row.first_bad for row in record.open for s in row.current_series}
            _take(record, *step)
            if step == ("accept",) or not record.counted:
                continue
            for metric, row in record.verdicts(record.counted[-1]).items():
                # With nothing to compare it with, a night has only its own value.
                change = _true_change(row) if row.change is None else row.change
                is_past = (abs(change) if metric == "loss" else change) > row.threshold
                if metric in before and is_past and not _is_accepted(row, record):
                    assert metric in record.held or _was_fine(metric, before[metric], record), step

    check()
