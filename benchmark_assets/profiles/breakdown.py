"""Gives each moment of a device's steps to one label, so that the labels add up to the step.

Activities take their turns in the order of `Activity`. Spans of one activity share the moments in
which they overlap. The time that they cover is then cut out of the axis, and the next activity
gets only what is left. That is why hidden communication costs nothing, and why a host event is
blamed only while the device is idle.
"""

from dataclasses import dataclass

import numpy as np

from benchmark_assets.profiles.steps import without_partial
from benchmark_assets.profiles.timeline import (
    LAUNCH_OVERHEAD,
    QUEUED,
    UNKNOWN,
    Activity,
    Device,
    Floats,
    Ints,
    Label,
    Spans,
    Timeline,
)

MAX_SAMPLES = 64
_SHORT_GAP_US = 30
"""A gap this short is what it costs to launch an op, wherever the host was at the time."""
_REFILL_US = 1000
"""A sync drains the queue, so it is blamed for up to this much idle time after it returns."""
_MAX_PIECES_PER_SPAN = 256


@dataclass(frozen=True)
class Breakdown:
    """Holds the milliseconds that each label takes in one device's steps."""

    labels: list[Label]
    mean_ms: Floats
    samples_ms: Floats
    """This has a row for each step, or for each run of steps if there are over `MAX_SAMPLES`."""
    calls: Floats
    """This counts each label's spans in a step."""
    steps: int


def break_down(timeline: Timeline, device: Device) -> Breakdown:
    """Return where the device's time went. Raise ValueError if the spans make no sense."""
    steps = without_partial(device.steps, device.work)
    count = len(steps.start)
    # Even windows are the steps. Odd ones lie between two steps, and count toward the earlier.
    bounds = np.maximum.accumulate(np.column_stack(steps[:2]).ravel())
    samples = min(count, MAX_SAMPLES)
    sample_of_step = np.arange(count) * samples // count

    everything = Spans.of([(bounds[0], bounds[-1], timeline.labels[UNKNOWN], 0)])
    groups = [device.work, timeline.host, *_gaps(timeline, device.work), everything]
    labels = list(timeline.labels)
    turns = _by_activity(groups, np.array([label.activity for label in labels], dtype=np.int8))
    total_us, between_us = np.zeros(samples * len(labels)), np.zeros(len(labels))
    first, last = np.searchsorted(device.work.start, bounds[[0, -1]])
    calls = np.bincount(device.work.label[first:last], minlength=len(labels)) / count
    while turns:
        spans = turns.pop(0)
        edges, shared, covered = _coverage(spans)
        start, end, label, window = _pieces(spans, bounds)
        is_serial = shared is covered
        taken = end - start if is_serial else _between(start, end, edges, shared)
        cells = sample_of_step[window >> 1] * len(labels) + label
        total_us += np.bincount(cells, taken, len(total_us))
        odd = np.flatnonzero(window & 1)
        between_us += np.bincount(label[odd], taken[odd], len(labels))
        bounds = np.maximum.accumulate(_cut(bounds, edges, covered))
        for i, later in enumerate(turns):
            start, end = _cut(later.start, edges, covered), _cut(later.end, edges, covered)
            turns[i] = Spans(start, end, later.label, start)[end > start]

    total_ms = total_us.reshape(samples, -1) / 1000
    # The capture ends with the last step, so that step is given the mean of the others' pauses.
    total_ms[-1] += between_us / 1000 / max(1, count - 1)
    used = np.flatnonzero(total_ms.any(axis=0))
    return Breakdown(
        [labels[i] for i in used],
        total_ms[:, used].sum(axis=0) / count,
        total_ms[:, used] / np.bincount(sample_of_step)[:, None],
        calls[used],
        count,
    )


def _gaps(timeline: Timeline, work: Spans) -> list[Spans]:
    """Return spans for the idle time that the gaps themselves explain."""
    start, end = np.maximum.accumulate(work.end)[:-1], work.start[1:]
    is_queued = work.launch[1:] <= start
    late = np.flatnonzero((end > start) & ~is_queued)
    start, end = start[late], end[late]
    # All idle time between two late launches lies before work that was already queued.
    queued = _labelled(
        np.append(work.start[0], end), np.append(start, work.end.max()), timeline.labels[QUEUED]
    )
    long = end - start >= _SHORT_GAP_US
    short = _labelled(
        np.append(work.start[0], end[long]),
        np.append(start[long], work.end.max()),
        timeline.labels[LAUNCH_OVERHEAD],
    )
    # PyTorch launches nothing on a CPU, so the time between its ops belongs to their scope.
    found = (
        [queued] if (timeline.format, timeline.hardware) == ("Kineto", "CPU") else [queued, short]
    )
    is_sync = np.array([label.activity == Activity.SYNC for label in timeline.labels])
    syncs = timeline.host[is_sync[timeline.host.label]]
    if not len(syncs):
        return found
    latest = np.searchsorted(syncs.start, start, side="right") - 1
    drained = (latest >= 0) & (syncs.end[latest] >= start)
    refilled = np.minimum(end, syncs.end[latest] + _REFILL_US)
    return [*found, Spans(start, refilled, syncs.label[latest], start)[drained]]


def _labelled(start: Floats, end: Floats, label: int) -> Spans:
    return Spans(start, end, np.full(len(start), label), start)


def _by_activity(groups: list[Spans], activity_of: np.ndarray) -> list[Spans]:
    parts: dict[int, list[Spans]] = {}
    for spans in groups:
        activities = activity_of[spans.label]
        present = np.flatnonzero(np.bincount(activities))
        for activity in present:
            part = spans if len(present) == 1 else spans[np.flatnonzero(activities == activity)]
            parts.setdefault(int(activity), []).append(part)
    return [Spans.joined(parts[activity]) for activity in sorted(parts)]


def _coverage(spans: Spans) -> tuple[Floats, Floats, Floats]:
    """Return the spans' edges, and up to each the time due to one span and the time covered."""
    edges = np.column_stack([spans.start, spans.end]).ravel()
    if not len(edges):
        return np.zeros(1), np.zeros(1), np.zeros(1)
    if (spans.start[1:] >= spans.end[:-1]).all():
        covered = np.repeat(np.append(0, np.cumsum(spans.end - spans.start)), 2)[1:-1]
        return edges, covered, covered
    order = np.argsort(edges, kind="stable")
    edges = edges[order]
    active = np.cumsum(1 - 2 * (order[:-1] & 1))
    lengths = np.diff(edges) * (active > 0)
    shared = np.append(0, np.cumsum(lengths / np.maximum(active, 1)))
    return edges, shared, np.append(0, np.cumsum(lengths))


def _pieces(spans: Spans, bounds: Floats) -> tuple[Floats, Floats, Ints, Ints]:
    """Cut the spans at the bounds. Return each piece's start, end, label and window."""
    first = np.maximum(np.searchsorted(bounds, spans.start, side="right") - 1, 0)
    past = np.minimum(np.searchsorted(bounds, spans.end), len(bounds) - 1)
    counts = np.maximum(past - first, 0)
    if counts.sum() > len(spans) + _MAX_PIECES_PER_SPAN * len(bounds):
        raise ValueError("hundreds of its events each last for many steps")
    source = np.repeat(np.arange(len(spans)), counts)
    window = np.arange(len(source)) + (first - np.cumsum(counts) + counts)[source]
    start = np.maximum(spans.start[source], bounds[window])
    return start, np.minimum(spans.end[source], bounds[window + 1]), spans.label[source], window


def _between(start: Floats, end: Floats, edges: Floats, total: Floats) -> Floats:
    return np.interp(end, edges, total) - np.interp(start, edges, total)


def _cut(times: Floats, edges: Floats, covered: Floats) -> Floats:
    """Return the times on an axis from which the covered time is cut out."""
    return times - np.interp(times, edges, covered)
