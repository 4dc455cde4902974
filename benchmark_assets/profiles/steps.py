"""Decides where a device's steps begin and end."""

import numpy as np

from benchmark_assets.profiles.timeline import WHOLE, Floats, Spans, Steps

_WHOLE_STEP_SHARE = 0.9


def in_order(start: Floats, end: Floats, source: str) -> Steps:
    """Return steps that are sorted and don't overlap. A mark inside another is dropped."""
    order = np.lexsort((-end, start))
    start, end = start[order], end[order]
    outermost = end > np.concatenate([[-np.inf], np.maximum.accumulate(end)[:-1]])
    start, end = start[outermost], end[outermost]
    return Steps(start, np.minimum(end, np.append(start[1:], np.inf)), source)


def on_device(steps: Steps, work: Spans) -> Steps:
    """Move each of the host's marks to when the device finished all that was launched before it.

    A host runs ahead of its device, so a step's work often runs while the host is in a later step.
    """
    order = np.argsort(work.launch, kind="stable")
    finished = np.concatenate([[-np.inf], np.maximum.accumulate(work.end[order])])
    launch = work.launch[order]
    start, end = (np.maximum(t, finished[np.searchsorted(launch, t)]) for t in steps[:2])
    return Steps(start, end, steps.source)


def joined_midway(marks: Steps, work: Spans) -> Steps:
    """Return the device's steps for a capture that began while earlier steps were under way.

    The device was still busy with work that the trace lacks, so its first step starts about as
    long after the host's as the others do.
    """
    steps = on_device(marks, work)
    if len(steps.start) > 1 and steps.start[0] < work.start[0]:
        lag = np.median(steps.end - marks.end)
        steps.start[0] = min(marks.start[0] + lag, work.start[0], steps.end[0])
    return steps


def whole_trace(work: Spans) -> Steps:
    return Steps(work.start[:1], work.end.max(keepdims=True), WHOLE)


def without_partial(steps: Steps, work: Spans) -> Steps:
    """Drop a first or last step that holds only part of its work, as the capture cut it."""
    counts = np.searchsorted(work.start, steps.end) - np.searchsorted(work.start, steps.start)
    kept = np.ones(len(counts), dtype=bool)
    if len(counts) > 2:
        kept[[0, -1]] = counts[[0, -1]] >= _WHOLE_STEP_SHARE * counts[1:-1].min()
    elif counts.any():
        kept = counts > 0
    return Steps(steps.start[kept], steps.end[kept], steps.source)
