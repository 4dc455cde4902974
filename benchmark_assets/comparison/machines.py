"""Says how the machines of two groups of trials differ, and what was throttled or shared."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from resources.model import machines as facts
from resources.model.machines import Machine, throttled_shares
from resources.model.records import Outcome, Trial
from resources.text import abridged, counted

Machines = Sequence[Machine]
"""These are the machines of one trial."""
_Difference = tuple[str, str, str]
"""A difference is a fact's label, and its value in each of two groups of trials."""

_LABELS = {
    facts.HOST: "host",
    facts.CPU: "CPU",
    facts.ACCELERATOR: "accelerator",
    facts.ACCELERATOR_TYPE: "accelerator type",
    facts.DRIVER: "driver",
    facts.POWER_LIMIT: "power limit",
    facts.THROTTLING: "throttling",
    facts.OTHER_PROCESSES: "other processes on the GPU",
}
_MOST_VALUES = 3
# A busy GPU is often at its power cap, for a share of the time that wanders.
_POWER_STEP, _OTHER_STEP = 0.1, 0.02


def machine_notes(trials: Sequence[Trial], earlier: Sequence[Trial]) -> list[str]:
    """Return sentences on the machines of one case's attempt, given trials of earlier builds."""
    trials, earlier = _that_ran(trials), _that_ran(earlier)
    if not any(trial.machines for trial in trials):
        return ["The machines of these trials were not recorded."] if trials else []
    stable, nightly = (
        [trial.machines for trial in trials if trial.channel == channel]
        for channel in ("stable", "nightly")
    )
    notes = [
        f"The channels differ in {label}: {one} for stable, and {other} for nightly."
        for label, one, other in _differences(stable, nightly)
    ]
    notes += _disturbances(trials)
    before = [trial.machines for trial in earlier]
    if before and not any(before):
        notes.append("The machines of the earlier builds were not recorded.")
    return notes + [
        f"Since the earlier builds, {_as_change(difference)}."
        for difference in _differences(before, stable + nightly)
    ]


def what_changed(before: Sequence[Machines], now: Sequence[Machines]) -> str:
    """Say in a clause what changed between two groups of trials, or what is known not to have."""
    if changes := list(_differences(before, now)):
        return "; ".join(map(_as_change, changes))
    shared = [
        label for key, label in _LABELS.items() if _recorded(before, key) and _recorded(now, key)
    ]
    if shared:
        return f"nothing known did: no change in {', '.join(shared)}"
    return f"the machines of {'the earlier builds' if any(now) else 'this build'} were not recorded"


def _that_ran(trials: Sequence[Trial]) -> list[Trial]:
    """Leave out launches that were lost or preempted, as their machines measured nothing."""
    return [trial for trial in trials if trial.outcome is Outcome.SUCCEEDED] or [
        trial for trial in trials if trial.outcome.is_evidence
    ]


def _as_change(difference: _Difference) -> str:
    label, old, new = difference
    return f"the {label} went from {old} to {new}"


def _recorded(trials: Iterable[Machines], key: str) -> list[frozenset[str]]:
    """Return the values that each trial's workers have for a fact, if they have any."""
    each = (frozenset(machine[key] for machine in trial if key in machine) for trial in trials)
    return [values for values in each if values]


def _differences(before: Sequence[Machines], now: Sequence[Machines]) -> Iterator[_Difference]:
    for key, label in _LABELS.items():
        old, new = _recorded(before, key), _recorded(now, key)
        if key == facts.THROTTLING and any(before) and not old and _is_abnormal(new):
            # A driver without counters records throttling only when it is caught in the act.
            old = [frozenset({"not recorded"})]
        contrast = _throttling_contrast if key == facts.THROTTLING else _contrast
        if old and new and (found := contrast(old, new)):
            yield label, *found


def _contrast(old: list[frozenset[str]], new: list[frozenset[str]]) -> tuple[str, str] | None:
    """Return both sides' values, if half of one side's trials are unlike any on the other."""
    gone, come = [one for one in old if one not in new], [one for one in new if one not in old]
    if 2 * len(gone) < len(old) and 2 * len(come) < len(new):
        return None
    was, is_now = (
        Counter(value for one in side for value in sorted(one))
        for side in (gone or old, come or new)
    )
    if was.keys() - is_now.keys() and is_now.keys() - was.keys():
        for shared in was.keys() & is_now.keys():  # Of many hosts, name those that were swapped.
            del was[shared], is_now[shared]
    return (_listed(was), _listed(is_now)) if was.keys() != is_now.keys() else None


def _listed(values: Counter[str]) -> str:
    return abridged([value for value, _ in values.most_common()], _MOST_VALUES)


def _throttling_contrast(
    old: list[frozenset[str]], new: list[frozenset[str]]
) -> tuple[str, str] | None:
    was, is_now = _usual_throttling(old), _usual_throttling(new)
    one, other = throttled_shares(was), throttled_shares(is_now)
    has_moved = any(
        round(abs(one.get(reason, 0) - other.get(reason, 0)), 2)
        >= (_POWER_STEP if reason == facts.POWER else _OTHER_STEP)
        for reason in one | other
    )
    return (was, is_now) if has_moved else None


def _is_abnormal(throttling: list[frozenset[str]]) -> bool:
    """Say whether the trials were usually throttled by something other than the power cap."""
    return bool(
        throttling and throttled_shares(_usual_throttling(throttling)).keys() - {facts.POWER}
    )


def _severity(throttling: str) -> tuple[float, str]:
    return sum(throttled_shares(throttling).values()), throttling


def _usual_throttling(trials: list[frozenset[str]]) -> str:
    """Return the median trial's throttling. A trial is as throttled as its worst worker."""
    worst = sorted((max(workers, key=_severity) for workers in trials), key=_severity)
    return worst[len(worst) // 2]


def _disturbances(trials: Sequence[Trial]) -> Iterator[str]:
    openings = {
        facts.THROTTLING: "A GPU was throttled",
        facts.OTHER_PROCESSES: "Other processes were on a GPU",
        facts.GPU_FAULT: "The GPUs could not be read",
    }
    for key, opening in openings.items():
        hit = [
            (trial, machine)
            for trial in trials
            for machine in trial.machines
            if machine.get(key, facts.NONE) != facts.NONE
        ]
        if not hit:
            continue
        totals = Counter(trial.channel for trial in trials)
        counts = Counter(channel for channel, _ in {(t.channel, t.id) for t, _ in hit})
        where = " and ".join(
            f"{counts[channel]} of {channel}'s {counted(totals[channel], 'trial')}"
            for channel in sorted(counts, reverse=True)
        )
        hosts = Counter(machine[facts.HOST] for _, machine in hit if facts.HOST in machine)
        values = Counter(machine[key] for _, machine in hit)
        what = _listed(values)
        if key == facts.THROTTLING:
            what = f"at worst, {max(values, key=_severity)}"
        yield f"{opening} in {where}{f', on {_listed(hosts)}' if hosts else ''}: {what}."
