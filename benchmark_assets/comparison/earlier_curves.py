"""Reads the curves of earlier builds that tonight's may be held against."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.comparison.held_builds import Hold
from benchmark_assets.verdicts.attempts import last_launches
from benchmark_assets.verdicts.curve_values import Curve, raised_no_doubt
from benchmark_assets.verdicts.past import SeriesKey
from resources.model.records import (
    Acceptance,
    Judgement,
    Measurement,
    Outcome,
    PinnedBuild,
    Trial,
    canonical_json,
)
from resources.warehouse.base import Warehouse

_RECENT_BUILDS = 10


def accepted_curves(acceptance: Acceptance, warehouse: Warehouse) -> list[Curve]:
    """Return the trials of the curve that was accepted; none if it was a level."""
    if not acceptance.curve_build:
        return []
    rows = warehouse.latest_verdicts(
        acceptance.suite, acceptance.curve_build, case_name=acceptance.case_name, better=SAME
    )
    return [
        curve
        for row in rows
        if (row.metric, row.dimensions) == (acceptance.metric, acceptance.dimensions)
        for curve in _curves_of([row], warehouse)[row.id]
    ]


def recent_curves(
    earlier: Sequence[PinnedBuild],
    versions: Mapping[str, str],
    accepted: Mapping[SeriesKey, Acceptance],
    holds: Mapping[SeriesKey, Sequence[Hold]],
    warehouse: Warehouse,
) -> dict[SeriesKey, list[Curve]]:
    """Return a trial of each series' last builds that raised no doubt, since any acceptance.

    All earlier builds are searched, so that a regression never outlasts the curves before it.
    """
    if not (earlier and versions):
        return {}
    places = {build.build: place for place, build in enumerate(earlier)}
    rows = warehouse.latest_verdicts(
        earlier[0].suite, list(places), case_name=list(versions), better=SAME
    )
    good: dict[SeriesKey, list[Judgement]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: -places[row.build]):
        key = row.case_name, row.metric, canonical_json(row.dimensions)
        since = accepted[key].curve_build if key in accepted else ""
        start = places.get(since, len(places)) if since else -1
        is_current = row.case_version == versions[row.case_name] and places[row.build] > start
        is_good = raised_no_doubt(row) and not any(h.covers_curve(row) for h in holds.get(key, ()))
        if is_current and is_good and len(good[key]) < _RECENT_BUILDS:
            good[key].append(row)
    curves = _curves_of([row for own in good.values() for row in own], warehouse)
    return {key: [c for row in own for c in curves[row.id][:1]] for key, own in good.items()}


def _curves_of(verdicts: Sequence[Judgement], warehouse: Warehouse) -> dict[str, list[Curve]]:
    """Return, by each verdict's id, the candidate channel's curves in order of round."""
    from resources.warehouse.arrow import to_dicts  # It loads Arrow, which is slow.

    if not verdicts:
        return {}
    suite = verdicts[0].suite
    found = warehouse.scan(
        Measurement,
        list(Measurement.model_fields),
        suite=suite,
        build={row.build for row in verdicts},
        metric={row.metric for row in verdicts},
    )
    measured = {
        (one.trial_id, one.metric, canonical_json(one.dimensions)): one
        for one in map(Measurement.model_validate, to_dicts(found))
    }
    trials_in = cache(lambda build: warehouse.rows(Trial, suite, build))

    def curves(row: Judgement) -> list[Curve]:
        channel = "nightly" if row.nightly_values else "stable"
        attempt = (row.case_name, row.attempt, channel)
        trials = (t for t in trials_in(row.build) if (t.case_name, t.attempt, t.channel) == attempt)
        keys = (
            (trial.id, row.metric, canonical_json(row.dimensions))
            for trial in last_launches(trials).values()
            if trial.outcome is Outcome.SUCCEEDED and not trial.is_rerun
        )
        return [Curve.of(measured[key]) for key in keys if key in measured]

    return {row.id: curves(row) for row in verdicts}
