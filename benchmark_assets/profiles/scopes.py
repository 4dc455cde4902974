"""Makes two profiles match when only one of them has scopes."""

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

    repeats = [
        {name: replace(rank, labels=list(map(bare, rank.labels))) for name, rank in repeat.items()}
        for repeat in profile.repeats
    ]
    return replace(profile, repeats=repeats)


def _scoped_share(profile: Profile) -> float:
    rank = next(iter(profile.repeats[0].values()))
    is_compute = [label.activity == Activity.COMPUTE for label in rank.labels]
    is_scoped = [label.activity == Activity.COMPUTE and label.scope != "" for label in rank.labels]
    return float(rank.mean_ms[is_scoped].sum() / (rank.mean_ms[is_compute].sum() or 1))
