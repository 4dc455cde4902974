"""What every warehouse must do."""

import math
from datetime import timedelta

import pytest

from benchmark_assets.builds.corrections import record_correction, voided
from resources.errors import PacecarError
from resources.model.records import Build, Measurement, Trial, XlmlRow
from resources.warehouse import embedded
from resources.warehouse.base import Batch
from resources.warehouse.bigquery.connection import Connection
from resources.warehouse.embedded import EmbeddedWarehouse
from resources.warehouse.schema import TABLES, VIEWS, columns, result_columns
from tests.support.bigquery import bigquery_emulator, bigquery_settings, warehouse_at  # noqa: F401
from tests.support.nights import judgement
from tests.support.rows import START, measurement, pinned, trial

AWKWARD = 'it\'s "quoted" \\ 日本語 🏁\nDROP TABLE trials; {trials}'
COUNTS = "SELECT (SELECT COUNT(*) FROM trials) AS t, (SELECT COUNT(*) FROM measurements) AS m"


class PowerCut(BaseException):
    pass


@pytest.fixture(params=["embedded", pytest.param("bigquery", marks=pytest.mark.slow)])
def warehouse(request, tmp_path):
    if request.param == "bigquery":
        return warehouse_at(request.getfixturevalue("bigquery_settings"))
    return EmbeddedWarehouse(tmp_path / "ware [house] a=1*")


def ask(warehouse, sql):
    return [tuple(row.values()) for row in warehouse.query(sql).to_pylist()]


def batch(row, *values):
    return Batch(row.id, [row, *(measurement(row, v, f"m{i}") for i, v in enumerate(values))])


def cut_power_after(files_or_requests, patch):
    """Let that many of a write's parts reach the disk or the server."""
    done = []

    def limited(send):
        def counted(*arguments, **options):
            result = send(*arguments, **options)
            done.append(result)
            if len(done) == files_or_requests:
                raise PowerCut
            return result

        return counted

    patch.setattr(embedded.pq, "write_table", limited(embedded.pq.write_table))
    patch.setattr(Connection, "stream", limited(Connection.stream))
    patch.setattr(Connection, "load", limited(Connection.load))


def test_rows_come_back_as_they_were(warehouse):
    row = trial(reason=AWKWARD, params={"x": AWKWARD}, wall_time=None)
    values = [math.inf, -math.inf, math.nan, 0.1, 1e-300]
    measured = [measurement(row, value, f"m{i}") for i, value in enumerate(values)]
    warehouse.store_trial(row, measured)
    assert warehouse.rows(Trial, "bench", "b1") == [row]
    found = sorted(warehouse.rows(Measurement, "bench"), key=lambda m: m.metric)
    assert repr(found) == repr(measured)
    assert ask(warehouse, "SELECT reason FROM trials") == [(AWKWARD,)]
    assert warehouse.rows(Trial, "bench", "other") == warehouse.rows(Trial, "other") == []
    assert ask(warehouse, "SELECT metric FROM measurements WHERE value < -1e308") == [("m1",)]
    assert repr(ask(warehouse, "SELECT value FROM measurements ORDER BY metric")) == repr(
        [(value,) for value in values]
    )


def test_awkward_keys_are_only_data(warehouse):
    row = trial(build=AWKWARD)
    warehouse.store_trial(row, [])
    assert warehouse.rows(Trial, "bench", AWKWARD) == [row]
    assert warehouse.rows(Trial, "bench", "' OR '' = '") == []


def test_storing_twice_changes_nothing(warehouse):
    for value in (1.0, 1.0, 2.0):
        warehouse.store_trial(trial(), [measurement(trial(), value)])
    assert ask(warehouse, "SELECT COUNT(*) AS n FROM trials") == [(1,)]
    assert ask(warehouse, "SELECT value FROM measurements") == [(1.0,)]


def test_a_write_that_is_cut_off_leaves_no_trace(warehouse, monkeypatch):
    for parts in (1, 2):
        with monkeypatch.context() as patch, pytest.raises(PowerCut):  # noqa: PT012
            cut_power_after(parts, patch)
            warehouse.append(*batch(trial(), 1.0, 2.0))
    assert warehouse.rows(Trial, "bench") == []
    assert ask(warehouse, COUNTS) == [(0, 0)]
    warehouse.append(*batch(trial(), 3.0))
    assert ask(warehouse, COUNTS) == [(1, 1)]
    assert [m.value for m in warehouse.rows(Measurement, "bench", "b1")] == [3.0]


def test_bulk_writes_can_be_cut_off_and_repeated(warehouse, monkeypatch):
    odd = trial(2, reason=AWKWARD, suite="other-suite")
    batches = [batch(trial(1), 9.0), batch(odd, math.nan, -math.inf), batch(odd, 5.0)]
    batches.append(batch(trial(3)))
    warehouse.append(*batch(trial(1), 1.0))
    with monkeypatch.context() as patch, pytest.raises(PowerCut):  # noqa: PT012
        cut_power_after(1, patch)
        warehouse.append_all(batches[1:])
    assert ask(warehouse, COUNTS) == [(1, 1)]
    for _ in range(2):
        warehouse.append_all(iter(batches))
        assert ask(warehouse, COUNTS) == [(3, 3)]
    assert [m.value for m in warehouse.rows(Measurement, "bench")] == [1.0]
    assert warehouse.rows(Trial, "other-suite") == [odd]
    found = sorted(warehouse.rows(Measurement, "other-suite"), key=lambda m: m.metric)
    assert repr(found) == repr(batches[1].rows[1:])
    assert ask(warehouse, "SELECT COUNT(*) AS n FROM other_suite_results") == [(0,)]


def test_the_first_pins_hold(warehouse):
    first = warehouse.first(pinned())
    later = pinned(pins={"nightly": Build(env={"A": "2"})}, pinned_at=START + timedelta(1))
    assert warehouse.first(later) == first == pinned()


def test_results_show_the_last_launch_of_the_newest_attempt(warehouse):
    warehouse.first(pinned())
    warehouse.first(pinned("b1+test", is_test=True))
    newer = {"attempt": "a2", "attempt_started_at": START + timedelta(1)}
    rows = {
        1.0: trial(),
        2.0: trial(outcome="preempted", **newer),
        3.0: trial(launch=2, **newer),
        4.0: trial(build="b1+test", origin="test"),
    }
    for value, row in rows.items():
        warehouse.store_trial(row, [measurement(row, value)])
    warehouse.store_trial(trial(1, "nightly", "failed", **newer), [])
    found = ask(warehouse, "SELECT outcome, value FROM bench_results ORDER BY outcome")
    assert found == [("failed", None), ("succeeded", 3.0)]
    names = warehouse.query("SELECT * FROM results").column_names
    assert names == [column.name for column in result_columns()]


def test_history_shows_the_rows_written_last(warehouse):
    shared = {"suite": "bench", "build": "b1", "scope": "s", "job_uuid": "u", "ran_at": START}
    for day in (1, 0):
        own = {"written_at": START + timedelta(day), "name": "n", "text": AWKWARD, "number": day}
        kinds = ("job", "metric", "metadata")
        rows = [XlmlRow(id=f"{kind}{day}", kind=kind, **shared, **own) for kind in kinds]
        warehouse.append(str(day), rows)
    joined = """
        SELECT timestamp, job_status, metric_value, metadata_value FROM job_history AS j
        JOIN metric_history AS m ON m.job_uuid = j.uuid
        JOIN metadata_history AS d ON d.job_uuid = j.uuid
        WHERE timestamp > TIMESTAMP '2025-01-01 00:00:00'
    """
    assert repr(ask(warehouse, joined)[0][1:]) == repr((1, 1.0, AWKWARD))
    assert [row[0] for row in ask(warehouse, joined)] == [START]


def test_an_empty_warehouse_has_every_table_and_view(warehouse):
    warehouse.check()
    for table in TABLES:
        found = warehouse.query(f"SELECT * FROM {table.table}")
        assert found.num_rows == 0
        assert found.column_names == [c.name for c in columns(table)]
    for view in VIEWS:
        assert ask(warehouse, f"SELECT COUNT(*) AS n FROM {view}") == [(0,)]


def test_bad_queries_are_explained(warehouse):
    warehouse.store_trial(trial(), [])
    bad = ["SELECT nope FROM trials", "SELECT * FROM nope", "SELEC", "", "DROP VIEW trials"]
    for sql in (*bad, "SELECT 1; DROP VIEW trials", "DELETE FROM trials WHERE TRUE"):
        with pytest.raises(PacecarError) as caught:
            warehouse.query(sql)
        assert caught.type is PacecarError, sql
    assert ask(warehouse, "-- one; only\nSELECT ';' AS text FROM trials;") == [(";",)]


def test_a_scan_gives_some_columns_of_some_rows(warehouse):
    for build, case in (("b1", "x"), ("b1", AWKWARD), ("b2", AWKWARD), ("b3", AWKWARD)):
        warehouse.append(*batch(trial(build=build, case_name=case), 1.5))

    found = warehouse.scan(
        Trial, ["build", "gap"], suite="bench", build=["b1", "b2"], case_name=AWKWARD
    )
    assert sorted(found.to_pylist(), key=str) == [{"build": b, "gap": None} for b in ("b1", "b2")]
    assert warehouse.scan(Measurement, ["steps"])["steps"].to_pylist() == [[1.5]] * 4
    assert warehouse.scan(Trial, ["ended_at"], build="b3")["ended_at"].to_pylist() == [
        trial().ended_at
    ]
    assert warehouse.scan(Trial, ["id"], suite="other").num_rows == 0
    assert warehouse.scan(Trial, ["id"], build=[]).num_rows == 0


def test_the_views_leave_out_a_build_while_it_is_void(warehouse):
    for key in ("b1", "b2"):
        warehouse.append(key, [pinned(key), trial(build=key), judgement(key, 1, 1)])
    for kind, left in (("void", ["b2"]), ("rejudge", ["b2"]), ("unvoid", ["b1", "b2"])):
        record_correction("bench", "b1", kind, "ops", "bad fan", warehouse)
        for view in ("results", "current_verdicts"):
            assert ask(warehouse, f"SELECT build FROM {view} ORDER BY 1") == [(b,) for b in left]
        void = [(row.build, row.by) for row in voided("bench", warehouse).values()]
        assert ask(warehouse, "SELECT v.build, v.by FROM void_builds AS v") == void
