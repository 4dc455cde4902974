"""Makes two profiles match where a framework gives them other scopes, or gives only one any."""

from collections.abc import Callable
from dataclasses import replace

from benchmark_assets.profiles.loading import Profile
from benchmark_assets.profiles.timeline import UNKNOWN, Activity, Label

_MOST, _HARDLY_ANY = 0.5, 0.01


def only_one_has_scopes(before: Profile, after: Profile) -> bool:
    fewer, more = sorted(map(_scoped_share, (before, after)))
    return fewer < _HARDLY_ANY and more > _MOST


def without_scopes(profile: Profile) -> Profile:
    """Return the profile with its work named as it would be in a trace without scopes."""

    def bare(label: Label) -> Label:
        if label.activity == Activity.ANNOTATION:
            return UNKNOWN
        # XLA's ops get their names from the same place as their scopes.
        is_xla_op = "XSpace" in profile.formats and label.activity.is_on_device
        return label._replace(scope="", op=label.kernel if is_xla_op else label.op or label.scope)

    return _relabelled(profile, bare)


def without_wrappers(profile: Profile, other: Profile) -> Profile:
    """Drop each level of scope that only this profile has, if its scopes then match the other's.

    A release of JAX or Flax can wrap the user's scopes in one of its own, such as `eval_jaxpr`.
    """
    own, others = (_paths(side) for side in (profile, other))
    unmatched, missing = own - others, others - own
    levels = {level for path in others for level in path}
    wrapped: dict[str, list[bool]] = {}
    for path in unmatched:
        for level in set(path[:-1]) - levels:
            wrapped.setdefault(level, []).append(tuple(p for p in path if p != level) in missing)
    if not (wrappers := {level for level, fits in wrapped.items() if 2 * sum(fits) > len(fits)}):
        return profile

    def unwrapped(label: Label) -> Label:
        return label._replace(
            scope="/".join(p for p in label.scope.split("/") if p not in wrappers)
        )

    return _relabelled(profile, unwrapped)


def _paths(profile: Profile) -> set[tuple[str, ...]]:
    ranks = (rank for repeat in profile.repeats for rank in repeat.values())
    return {tuple(scope.split("/")) for scope in {x.scope for rank in ranks for x in rank.labels}}


def _relabelled(profile: Profile, new: Callable[[Label], Label]) -> Profile:
    repeats = [
        {name: replace(rank, labels=list(map(new, rank.labels))) for name, rank in repeat.items()}
        for repeat in profile.repeats
    ]
    return replace(profile, repeats=repeats)


def _scoped_share(profile: Profile) -> float:
    rank = next(iter(profile.repeats[0].values()))
    is_compute = [label.activity == Activity.COMPUTE for label in rank.labels]
    is_scoped = [label.activity == Activity.COMPUTE and label.scope != "" for label in rank.labels]
    return float(rank.mean_ms[is_scoped].sum() / (rank.mean_ms[is_compute].sum() or 1))
