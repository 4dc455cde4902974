"""Findings after a correction, from verdicts written straight to a warehouse."""

import pytest

from benchmark_assets.builds.corrections import record_correction, standing_acceptances
from benchmark_assets.findings.accepting import accept
from benchmark_assets.findings.unaccepting import unaccept
from benchmark_assets.findings.updating import restate_findings
from resources.errors import PacecarError
from resources.model.finding_rows import FindingRow
from tests.support.finding_nights import Nights, said


class Record(Nights):
    def live(self, *changes):
        for day, change in enumerate(changes, 1):
            self.compare(day, *(change if isinstance(change, tuple) else [change]))

    def correct(self, kind, build):
        record_correction("bench", build, kind, "ops", "bad fan", self.warehouse)
        self.restate(build)

    def restate(self, build):
        restate_findings(self.suite, build, self.warehouse)
        stored = len(self.warehouse.rows(FindingRow, "bench"))
        restate_findings(self.suite, build, self.warehouse)
        assert len(self.warehouse.rows(FindingRow, "bench")) == stored

    def accept(self, first_bad, *globs):
        (row,) = (f for f in self.findings if f.first_bad == first_bad)
        return accept(row, globs, "ops", "worth it", self.warehouse)[0].finding

    def unaccept(self, finding=None, *globs):
        self.restate(unaccept("bench", finding, globs, "ops", "", self.warehouse).build)

    @property
    def told(self):
        return sorted(f"{f.last_good}>{f.first_bad}-{f.build} {f.state}" for f in self.findings)


@pytest.fixture
def record(bench):
    return Record(bench)


@pytest.mark.parametrize(
    ("changes", "void", "expected"),
    [
        ((0, 0.2), "d2", ["d1>d2-d2 removed"]),
        ((0, 0.2, 0), "d2", ["d1>d2-d3 removed"]),
        ((0, "broken"), "d2", ["d1>d2-d2 removed"]),
        ((0, 0.2, 0), "d3", ["d1>d2-d2 new"]),
        ((0, 0.2, 0, 0), "d3", ["d1>d2-d4 fixed"]),
        ((0, 0.2, 0.2), "d2", ["d1>d3-d3 new"]),
        ((0, 0, 0.2), "d2", ["d1>d3-d3 new"]),
        ((0, 0.2, 0, 0.2), "d3", ["d1>d2-d4 ongoing", "d3>d4-d4 removed"]),
        ((0, 0.1, 0.4, 0.1), "d3", ["d1>d2-d4 ongoing", "d2>d3-d4 removed"]),
    ],
)
def test_voiding_and_undoing_it(record, changes, void, expected):
    record.live(*changes)
    before, ids = record.told, {row.finding for row in record.findings}
    record.correct("void", void)
    assert record.told == expected
    for build in (void, f"d{len(changes)}"):
        assert record.follow(record.warehouse.pinned("bench", build)) == []
    record.correct("unvoid", void)
    assert record.told == before
    assert {row.finding for row in record.findings} == ids


def test_a_finding_outlasts_a_correction_that_disproves_nothing(record):
    record.live(0, 0, 0.2)
    record.compare(3, "inconclusive")
    record.correct("void", "d1")
    assert record.told == ["d2>d3-d3 new"]


def test_status_is_not_green_when_undoing_a_void_was_cut_short(bench, record):
    record.live(0, said(0.2, "default"))
    record.correct("void", "d2")
    record_correction("bench", "d2", "unvoid", "ops", "", record.warehouse)
    assert bench.cli("status").code == 3


def test_acceptances_outlast_a_void_and_cover_no_worse_level(record):
    record.live(0, 0.1, 0.1, 0.4)
    record.accept("d2")
    record.correct("void", "d3")
    assert record.told == ["d1>d2-d4 accepted", "d2>d4-d4 new"]


def test_a_void_night_does_not_set_the_accepted_level(record):
    record.live(0, 0.10, 0.12, 0.12, 0.10)
    record.correct("void", "d3")
    record.correct("void", "d4")
    record.accept("d2")
    (level,) = standing_acceptances("bench", record.warehouse)
    assert level.nightly == pytest.approx(2.2)


def test_undoing_reopens_the_findings_beneath_and_the_view_agrees(record):
    record.live(0, 0.1, 0.4)
    under = next(row.finding for row in record.findings if row.first_bad == "d2")
    above = record.accept("d3")
    record.compare(4, said(0.4, accepted=0.4))
    with pytest.raises(PacecarError, match=f"accepted as part of {above}"):
        record.unaccept(under)
    record.unaccept()
    assert record.told == ["d1>d2-d4 ongoing", "d2>d3-d4 ongoing"]
    states = "SELECT DISTINCT state FROM current_findings"
    assert record.warehouse.query(states).to_pylist() == [{"state": "ongoing"}]
    record.accept("d3")
    assert record.warehouse.query(states).to_pylist() == [{"state": "accepted"}]
    assert len(standing_acceptances("bench", record.warehouse)) == 1


def test_undoing_one_case(record):
    record.live((said(0.2, "a"), said(0.2, "b")))
    record.accept("d1")
    with pytest.raises(PacecarError, match="no case that fits 'c'"):
        record.unaccept(None, "c")
    record.unaccept(None, "b")
    (row,) = record.findings
    assert {s.case_name: s.ending for s in row.series} == {"a": "accepted", "b": None}
    assert [row.case_name for row in standing_acceptances("bench", record.warehouse)] == ["a"]


def test_a_later_acceptance_is_undone_first(record):
    record.live(0, 0.1)
    first = record.accept("d2")
    record.compare(3, said(0.4, accepted=0.1))
    second = record.accept("d3")
    with pytest.raises(PacecarError, match="Name the finding"):
        record.unaccept()
    with pytest.raises(PacecarError, match=f"{second} was accepted later"):
        record.unaccept(first)
    record.unaccept(second)
    assert record.told == ["d1>d2-d2 accepted", "d2>d3-d3 new"]
