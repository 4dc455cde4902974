"""Defines the tables and views once, for every back end."""

import re
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from resources.model.alert_rows import AlertRow
from resources.model.bisection_rows import BisectionRow
from resources.model.correction_rows import Correction
from resources.model.cost_rows import Reservation
from resources.model.finding_rows import FindingRow
from resources.model.history_rows import ChangePoint
from resources.model.image_rows import ImageFacts
from resources.model.isolation_rows import IsolationRow
from resources.model.profile_rows import ProfiledTrial, ProfileRow
from resources.model.records import (
    Acceptance,
    Judgement,
    KindRow,
    Measurement,
    PinnedBuild,
    Row,
    Trial,
    Trigger,
    XlmlRow,
)
from resources.warehouse.run_summary import RUN_SUMMARY

FORMAT_VERSION = 1
TABLES: tuple[type[Row], ...] = (
    PinnedBuild,
    Trial,
    Measurement,
    Judgement,
    Trigger,
    XlmlRow,
    Acceptance,
    FindingRow,
    BisectionRow,
    ChangePoint,
    Reservation,
    ImageFacts,
    AlertRow,
    KindRow,
    ProfiledTrial,
    ProfileRow,
    IsolationRow,
    Correction,
)

ColumnType = Literal["string", "integer", "float", "boolean", "timestamp", "floats"]
_COLUMN_TYPES: dict[object, ColumnType] = {
    int: "integer",
    int | None: "integer",
    float: "float",
    float | None: "float",
    bool: "boolean",
    datetime: "timestamp",
    datetime | None: "timestamp",
    list[float]: "floats",
}


class Column(NamedTuple):
    name: str
    type: ColumnType
    description: str


def columns(table: type[Row]) -> list[Column]:
    return [
        Column(name, _COLUMN_TYPES.get(field.annotation, "string"), field.description or "")
        for name, field in table.model_fields.items()
    ]


@cache
def defaults(table: type[Row]) -> dict[str, Any]:
    """Return the columns' defaults as they are stored.

    Within a format a column can only be added, and only with a default.
    """
    optional = {name for name, field in table.model_fields.items() if not field.is_required()}
    return table.model_construct().model_dump(include=optional, warnings=False)  # type: ignore[call-arg]


# In the SQL that DuckDB and BigQuery share; `{name}` stands for a table or an earlier view.
VIEWS = {
    "void_builds": """
        SELECT * FROM {corrections} WHERE kind IN ('void', 'unvoid')
        QUALIFY ROW_NUMBER() OVER (
            PARTITION BY suite, build ORDER BY revision DESC, noted_at DESC, id DESC) = 1
        AND kind = 'void'
    """,
    # It chooses among a case's attempts as `current_attempt` does for the comparison.
    "current_trials": """
        WITH launches AS (
            SELECT * FROM {trials} WHERE origin NOT IN ('test', 'bisect')
            QUALIFY ROW_NUMBER() OVER (
                PARTITION BY attempt, suite, build, case_name, round, channel
                ORDER BY launch DESC) = 1
        ), rounds AS (
            SELECT suite, build, case_name, attempt,
                MAX(attempt_started_at) AS began_at, MAX(min_rounds) AS needed,
                SUM(CASE WHEN outcome = 'cancelled' THEN 1 ELSE 0 END) AS cancelled,
                SUM(CASE WHEN outcome IN ('failed', 'timed_out') THEN 1 ELSE 0 END) AS failed,
                SUM(CASE WHEN outcome IN ('succeeded', 'failed', 'timed_out') AND round > 0
                    THEN 1 ELSE 0 END) AS ran,
                MIN(lease) = MAX(lease) AS has_one_lease,
                CASE WHEN MIN(MIN(channel)) OVER (PARTITION BY suite, build, case_name)
                    = MAX(MAX(channel)) OVER (PARTITION BY suite, build, case_name)
                    THEN 1 ELSE 2 END AS channels
            FROM launches GROUP BY suite, build, case_name, attempt, round
        ), attempts AS (
            SELECT suite, build, case_name, attempt, MAX(began_at) AS began_at,
                SUM(cancelled) = 0 AND (
                    SUM(CASE WHEN ran = channels THEN failed ELSE 0 END) > 0
                    OR SUM(CASE WHEN ran = channels AND has_one_lease THEN 1 ELSE 0 END)
                        >= MAX(needed)
                ) AS has_result
            FROM rounds GROUP BY suite, build, case_name, attempt
        ), chosen AS (
            SELECT suite, build, case_name, attempt FROM attempts WHERE TRUE
            QUALIFY ROW_NUMBER() OVER (
                PARTITION BY suite, build, case_name
                ORDER BY has_result DESC, began_at DESC, attempt) = 1
        )
        SELECT t.* FROM launches AS t JOIN chosen AS s
            ON s.suite = t.suite AND s.build = t.build
            AND s.case_name = t.case_name AND s.attempt = t.attempt
        LEFT JOIN {void_builds} AS x ON x.suite = t.suite AND x.build = t.build
        WHERE x.build IS NULL
    """,
    "current_verdicts": """
        SELECT v.*, COALESCE(b.built_at, v.judged_at) AS built_at FROM {verdicts} AS v
        LEFT JOIN {builds} AS b ON b.suite = v.suite AND b.build = v.build
        LEFT JOIN {build_kinds} AS k ON k.suite = v.suite AND k.build = v.build
        LEFT JOIN {void_builds} AS x ON x.suite = v.suite AND x.build = v.build
        WHERE NOT COALESCE(b.is_test, FALSE) AND COALESCE(k.kind, b.kind, '') != 'experiment'
            AND x.build IS NULL
        QUALIFY RANK() OVER (
            PARTITION BY v.suite, v.build ORDER BY v.judged_at DESC, v.comparison_id) = 1
    """,
    "results": """
        SELECT t.suite, t.build, b.built_at, t.case_name, t.case_version, t.channel, t.round,
            t.outcome, t.reason, m.metric, m.dimensions, m.value, m.unit, t.params, t.hardware,
            t.started_at, t.id AS trial_id
        FROM {current_trials} AS t
        JOIN {builds} AS b ON b.suite = t.suite AND b.build = t.build
        LEFT JOIN {measurements} AS m
            ON m.suite = t.suite AND m.build = t.build AND m.trial_id = t.id
    """,
    "current_change_points": """
        SELECT * FROM {change_points} WHERE TRUE
        QUALIFY ROW_NUMBER() OVER (PARTITION BY suite, change_id ORDER BY found_at DESC) = 1
        AND stands
    """,
    "current_findings": """
        SELECT * FROM {findings} WHERE TRUE
        QUALIFY ROW_NUMBER() OVER (
            PARTITION BY suite, finding
            ORDER BY restatements DESC, state = 'accepted' DESC,
                revision DESC, noted_at DESC, id DESC) = 1
    """,
    "current_bisections": """
        SELECT * FROM {bisections} WHERE TRUE
        QUALIFY ROW_NUMBER() OVER (PARTITION BY suite, bisection ORDER BY revision DESC) = 1
    """,
    "current_isolations": """
        SELECT * FROM {isolations} WHERE TRUE
        QUALIFY ROW_NUMBER() OVER (PARTITION BY suite, isolation ORDER BY revision DESC) = 1
    """,
    "current_xlml_rows": """
        SELECT r.* FROM {xlml_rows} AS r
        LEFT JOIN {void_builds} AS x ON x.suite = r.suite AND x.build = r.build
        WHERE x.build IS NULL
        QUALIFY RANK() OVER (PARTITION BY r.scope ORDER BY r.written_at DESC, r.suite) = 1
    """,
    "job_history": """
        SELECT job_uuid AS uuid, ran_at AS timestamp, text AS owner, name AS job_name,
            CAST(number AS BIGINT) AS job_status
        FROM {current_xlml_rows} WHERE kind = 'job'
    """,
    "metric_history": """
        SELECT job_uuid, name AS metric_key, number AS metric_value
        FROM {current_xlml_rows} WHERE kind = 'metric'
    """,
    "metadata_history": """
        SELECT job_uuid, name AS metadata_key, text AS metadata_value
        FROM {current_xlml_rows} WHERE kind = 'metadata'
    """,
    "run_summary": RUN_SUMMARY,
}


def result_columns() -> list[Column]:
    """Return the columns of `results`, and of each suite's own view of it."""
    known = {column.name: column for table in TABLES[::-1] for column in columns(table)}
    selected = VIEWS["results"].partition("FROM")[0]
    return [known[name] for name in re.findall(r"(\w+)(?:,|\s*$)", selected)]


def suite_view(suite: str) -> tuple[str, str]:
    """Return the name and SQL of a suite's result table. The catalog keeps suite names plain."""
    return (
        f"{suite.replace('-', '_')}_results",
        f"SELECT * FROM {{results}} WHERE suite = '{suite}'",
    )
