"""Makes the data for the sections that explain a regression: waterfalls and curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from benchmark_assets.catalog.metric_spec import SAME
from benchmark_assets.explain.explanation import Explainer, Explanation
from benchmark_assets.profiles.result import Cause, ProfileComparison
from benchmark_assets.profiles.wording import concerned, milliseconds
from benchmark_assets.report.forest import rounded
from benchmark_assets.report.source import Source
from benchmark_assets.verdicts.attempts import whole_rounds
from benchmark_assets.verdicts.curves import CurveBand, curve_band
from benchmark_assets.verdicts.wording import series_name
from resources.model.records import Judgement, Measurement, PinnedBuild

_MOST_BARS = 8
_MOST_CURVES = 6
_MOST_STEPS = 400


@dataclass(frozen=True)
class Bar:
    name: str
    detail: str
    says: str
    tone: str
    left: float
    width: float
    """This and `left` are percentages of the waterfall's width."""


@dataclass(frozen=True)
class Evidence:
    build: str = ""
    cases: Sequence[tuple[Explanation, dict[str, list[Bar]]]] = ()
    """Each case has a waterfall for a step, for compilation, for both or for neither."""
    more_cases: int = 0
    curves: Sequence[dict[str, Any]] = ()


def evidence_of(source: Source, build: PinnedBuild, verdicts: Sequence[Judgement]) -> Evidence:
    """Explain the worst of these verdicts, which come worst first."""
    if source.suite is None:
        return Evidence()
    explainer = Explainer(source.suite, build, verdicts, source.warehouse, source.stored)
    explained = explainer.worst_cases()
    cases = [(one, _waterfalls(one)) for one in explained if one.facts or one.no_profile]
    more = len(explainer.regressed) - len(explained)
    return Evidence(build.build, cases, more, _curves(source, build, verdicts))


def _waterfalls(one: Explanation) -> dict[str, list[Bar]]:
    if one.profile is None or not one.profile.comparable:
        return {}
    parts = concerned(one.profile, {row.metric for row in one.verdicts if row.better != SAME})
    return {name: _waterfall(part) for name, part in parts.items()}


def _waterfall(profile: ProfileComparison) -> list[Bar]:
    """Return bars that lead from stable's time to nightly's. The smallest causes share one."""
    *causes, remainder = profile.causes
    largest = sorted(causes, key=lambda cause: (not cause.clear, -abs(cause.added_ms)))
    kept = [cause for cause in causes if cause in largest[:_MOST_BARS]]
    steps = [(c.name, c.detail, c.added_ms, _tone(c)) for c in kept]
    rest = [*largest[_MOST_BARS:], remainder]
    if any(cause.before_ms or cause.after_ms for cause in rest):
        steps.append((remainder.name, "", sum(c.added_ms for c in rest), "rest"))
    levels = list(accumulate((ms for _, _, ms, _ in steps), initial=profile.before_ms))
    # Differences are small beside the step, so the axis starts a little below the lowest level.
    span = max(levels) - min(levels) or 1.0
    start = max(0.0, min(levels) - span / 4)
    width = max(levels) - start or 1.0

    def placed(one_ms: float, other_ms: float) -> tuple[float, float]:
        left, right = ((ms - start) / width * 100 for ms in sorted((one_ms, other_ms)))
        return round(left, 1), round(right - left, 1)

    def total(name: str, ms: float) -> Bar:
        return Bar(name, "", milliseconds(ms), "total", *placed(start, ms))

    bars = [
        Bar(name, detail, milliseconds(ms, True), tone, *placed(level, level + ms))
        for (name, detail, ms, tone), level in zip(steps, levels, strict=False)
    ]
    return [total("Stable", profile.before_ms), *bars, total("Nightly", profile.after_ms)]


def _tone(cause: Cause) -> str:
    if not cause.clear:
        return "noise"
    return "slower" if cause.added_ms > 0 else "faster"


def _curves(
    source: Source, build: PinnedBuild, verdicts: Sequence[Judgement]
) -> list[dict[str, Any]]:
    # After an acceptance, the band that counts is no longer stable's.
    rows = [row for row in verdicts if row.better == SAME and row.accepted is None][:_MOST_CURVES]
    if not rows or len(build.pins) < 2:
        return []
    found = source.warehouse.scan(
        Measurement,
        list(Measurement.model_fields),
        suite=source.name,
        build=build.build,
        metric={row.metric for row in rows},
    )
    measured = [*map(Measurement.model_validate, found.to_pylist())]
    curves: list[dict[str, Any]] = []
    for row in rows:
        own = {
            m.trial_id: m
            for m in measured
            if (m.metric, m.dimensions) == (row.metric, row.dimensions)
        }
        ran = (t for t in source.trials([build.build]) if t.case_name == row.case_name)
        rounds = whole_rounds((t for t in ran if t.attempt == row.attempt), build.pins)
        stable, nightly = (
            [own[pair[c].id] for pair in rounds if pair[c].id in own] for c in ("stable", "nightly")
        )
        if (
            stable
            and nightly
            and len((band := curve_band(stable, nightly, row.threshold or 0)).steps) > 1
        ):
            curves.append(
                {
                    "id": f"curve-{len(curves)}",
                    "name": f"{row.case_name} · {series_name(row.metric, row.dimensions)}",
                    "says": ": ".join(filter(None, [row.verdict.capitalize(), row.reason])),
                    "unit": row.unit,
                    "width": band.width,
                    "first_step": row.first_step,
                    "points": _points(band),
                }
            )
    return curves


def _points(band: CurveBand) -> list[dict[str, float | None]]:
    """Return the points to draw. Of each run of a long curve, the furthest from stable is kept."""
    names = ("step", "stable", "low", "high", "nightly")
    rows = list(zip(band.steps, band.stable, band.low, band.high, band.nightly, strict=True))
    run = -(-len(rows) // _MOST_STEPS)
    kept = (
        max(rows[at : at + run], key=lambda row: abs(rounded(row[4] - row[1]) or 0))
        for at in range(0, len(rows), run)
    )
    return [dict(zip(names, (step, *map(rounded, rest)), strict=True)) for step, *rest in kept]
