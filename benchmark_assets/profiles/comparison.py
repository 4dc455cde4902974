"""Says where one profile's step goes, or where the difference between two went."""

from collections.abc import Iterator, Sequence

from benchmark_assets.profiles import details, rows
from benchmark_assets.profiles.compilation import compare_stages
from benchmark_assets.profiles.loading import Profile
from benchmark_assets.profiles.noise import Noise
from benchmark_assets.profiles.ranks import common_ranks, slow_rank
from benchmark_assets.profiles.result import (
    REMAINDER,
    Capture,
    Cause,
    ProfileComparison,
    ProfileSummary,
    Share,
    Split,
)
from benchmark_assets.profiles.scopes import only_one_has_scopes, without_scopes, without_wrappers
from benchmark_assets.profiles.table import Table, labels_of, tabulate
from benchmark_assets.profiles.timeline import MARKED, WHOLE, Activity, Label
from benchmark_assets.profiles.wording import milliseconds
from resources.text import abridged

MAX_ROWS = 24
_LEAST_SHARE_SHOWN = 0.001
_BROAD_SHARE = 0.5
"""A scope with this much of the device's work, such as `forward`, says too little by itself."""
_MOST_NAMED = 3
_PARTS = {
    Activity.COMPUTE: "compute_ms",
    Activity.CONTAINER: "compute_ms",
    Activity.COMMUNICATION: "communication_ms",
    Activity.COPY: "copy_ms",
}


def summarise_profile(profile: Profile) -> ProfileSummary:
    """Return where the time of a profile's mean step goes, with the largest share first."""
    numbers = labels_of(profile)
    labels, table = list(numbers), tabulate(profile, numbers)
    step_ms = float(table.mean_ms.sum())
    broad_ms = _BROAD_SHARE * table.total_ms(
        [column for column, label in enumerate(labels) if label.activity.is_on_device]
    )
    found = (
        part
        for row in rows.folded_rows(labels)
        for part in (rows.opened(row, labels) if table.total_ms(row.columns) > broad_ms else [row])
    )
    ordered = sorted(found, key=lambda row: -table.total_ms(row.columns))
    shares = [
        Share(
            name=row.name,
            kind=row.kind,
            before_ms=table.total_ms(row.columns),
            detail=details.contents(row, labels, table),
        )
        for row in ordered[:MAX_ROWS]
        if table.total_ms(row.columns) >= _LEAST_SHARE_SHOWN * step_ms
    ]
    rest_ms = max(0, step_ms - sum(share.before_ms for share in shares))
    obstacles, capture = list(_obstacles(profile)), _capture(profile, labels, table)
    notes = [*obstacles, *_remarks([profile], [capture])]
    if slow := slow_rank(profile):
        notes.append(
            f"The slowest rank is {slow.name}, which spends {milliseconds(slow.excess_ms)} ms a "
            "step more than the others outside communication."
        )
    return ProfileSummary(
        comparable=not obstacles,
        notes=tuple(notes),
        before_ms=step_ms,
        causes=(*shares, Share(name=REMAINDER, kind="other", before_ms=rest_ms)),
        before=capture,
    )


def compare_profiles(before: Profile, after: Profile) -> ProfileComparison:
    """Return where the difference between two mean steps went.

    Profiles that are not comparable still get their rows, but none of those is clear.
    """
    obstacles = list(_obstacles(before, after))
    if is_bare := only_one_has_scopes(before, after):
        before, after = without_scopes(before), without_scopes(after)
    before, after = without_wrappers(before, after), without_wrappers(after, before)
    slow = None if obstacles else slow_rank(after, since=before)
    numbers = labels_of(before, after)
    labels = list(numbers)
    common = common_ranks(before, after)
    old, new = (
        tabulate(side, numbers, [slow.name] if slow else common) for side in (before, after)
    )
    noise = Noise(old, new, labels, rows.by_scope(labels), is_cpu="CPU" in after.hardware)
    captures = _capture(before, labels, old), _capture(after, labels, new)
    notes = [*obstacles, *_remarks([before, after], captures)]
    if is_bare:
        notes.append("Only one profile has scopes, so work is matched without them.")
    if 0 < len(common) < max(capture.ranks for capture in captures):
        notes.append(f"Only the ranks in every trace count: {abridged(common, _MOST_NAMED)}.")
    if slow:
        notes.append(
            f"The slow rank is {slow.name}, whose time outside communication grew by "
            f"{milliseconds(slow.excess_ms)} ms a step more than the others'. "
            "The times are that rank's."
        )
    if not noise.is_known and not obstacles:
        notes.append("Each profile has one step, so the noise is unknown. Profile several steps.")
    return ProfileComparison(
        comparable=not obstacles,
        notes=tuple(notes),
        before_ms=float(old.mean_ms.sum()),
        after_ms=float(new.mean_ms.sum()),
        causes=_causes(labels, old, new, noise, comparable=not obstacles),
        slow_rank=slow.name if slow else None,
        compilation=None if obstacles else compare_stages(before.compilation, after.compilation),
        before=captures[0],
        after=captures[1],
    )


def _causes(
    labels: list[Label], old: Table, new: Table, noise: Noise, comparable: bool
) -> tuple[Cause, ...]:
    added_ms = new.mean_ms - old.mean_ms
    old_ms, new_ms = float(old.mean_ms.sum()), float(new.mean_ms.sum())
    found = [
        (comparable and noise.is_clear(row.columns), abs(float(added_ms[row.columns].sum())), row)
        for folded in rows.folded_rows(labels)
        for row in rows.narrowed(folded, labels, old, new, noise)
        if max(old.total_ms(row.columns), new.total_ms(row.columns)) >= _LEAST_SHARE_SHOWN * old_ms
    ]
    causes = [
        Cause(
            name=row.name,
            kind=row.kind,
            before_ms=old.total_ms(row.columns),
            after_ms=new.total_ms(row.columns),
            clear=clear,
            detail=details.difference(row, labels, old, new) if clear else "",
        )
        for clear, _, row in sorted(found, key=lambda one: one[:2], reverse=True)[:MAX_ROWS]
    ]
    remainder = Cause(
        name=REMAINDER,
        kind="other",
        before_ms=max(0, old_ms - sum(cause.before_ms for cause in causes)),
        after_ms=max(0, new_ms - sum(cause.after_ms for cause in causes)),
        clear=False,
    )
    return (*sorted(causes, key=lambda cause: -cause.added_ms), remainder)


def _obstacles(*profiles: Profile) -> Iterator[str]:
    """Yield a sentence for each reason why the profiles' times can't be held against each other."""
    # A marked step and a run of the main program are as a rule the same thing.
    units = [{WHOLE if s == WHOLE else "a step" for s in p.step_sources} for p in profiles]
    properties: dict[str, Sequence[set[str] | frozenset[str] | frozenset[int]]] = {
        "hardware": [profile.hardware for profile in profiles],
        "world size": [profile.world_sizes for profile in profiles],
        "format": [profile.formats for profile in profiles],
        "unit of time": units,
    }
    for name, sides in properties.items():
        if len({value for side in sides for value in side}) > 1:
            listed = (abridged(sorted(map(str, side)), _MOST_NAMED) or "unknown" for side in sides)
            yield f"The {name} differs ({' against '.join(listed)})."
    truncations = dict.fromkeys(text for profile in profiles for text in profile.truncations)
    for truncation in list(truncations)[:_MOST_NAMED]:
        yield f"The trace {truncation}."


def _remarks(profiles: Sequence[Profile], captures: Sequence[Capture]) -> Iterator[str]:
    sources = {source for profile in profiles for source in profile.step_sources} - {MARKED}
    if sources:
        yield f"Where no steps are marked, times are for {' or '.join(sorted(sources))}."
    splits = [capture.split for capture in captures]
    idle = [split.idle_ms / sum(split.model_dump().values()) for split in splits]
    if min(idle) > 0.5:
        shares = " and ".join(f"{share:.0%}" for share in idle)
        yield f"The step is host-bound: the device is idle for {shares} of it."


def _capture(profile: Profile, labels: list[Label], table: Table) -> Capture:
    parts = dict.fromkeys(Split.model_fields, 0.0)
    for label, ms in zip(labels, table.mean_ms.tolist(), strict=True):
        parts[_PARTS.get(label.activity, "idle_ms")] += ms
    return Capture(
        hardware=abridged(sorted(profile.hardware), _MOST_NAMED),
        repeats=len(profile.repeats),
        ranks=max(map(len, profile.repeats)),
        steps=sum(min(rank.steps for rank in repeat.values()) for repeat in profile.repeats),
        split=Split(**parts),
    )
