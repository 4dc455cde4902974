"""Reads a PyTorch profiler's trace, which Kineto writes as JSON."""

import json
import re
from collections import defaultdict
from typing import Any

import numpy as np

from benchmark_assets.profiles import names, steps
from benchmark_assets.profiles.kineto_host import ANNOTATION, OP, RUNTIME, Event, Host
from benchmark_assets.profiles.timeline import (
    MARKED,
    RUNS,
    Activity,
    Device,
    Label,
    Labels,
    Spans,
    Steps,
    Timeline,
)

_KERNEL, _COPY, _FRAME = 3, 4, 5
# The capitalised categories are those of 2021.
_CATEGORIES = {
    **dict.fromkeys(["cpu_op", "Operator"], OP),
    **dict.fromkeys(["cuda_runtime", "cuda_driver", "xpu_runtime", "Runtime"], RUNTIME),
    **dict.fromkeys(["kernel", "Kernel"], _KERNEL),
    **dict.fromkeys(["gpu_memcpy", "gpu_memset", "Memcpy", "Memset"], _COPY),
    "user_annotation": ANNOTATION,
    "python_function": _FRAME,
}
_MODULE = "nn.Module: "
_NO_ARGUMENTS: dict[str, Any] = {}
_LOST_EVENTS = re.compile(r"dropped|exceeded max|buffer.{0,40}(full|overflow)", re.IGNORECASE)
_MOST_LOST_SHARE = 0.1

_DeviceEvent = tuple[float, float, int, str, Any]
"""A device's event holds its start, duration, category, name and correlation id."""


def read_kineto(text: str) -> Timeline:
    """Return a trace's timeline. Raise ValueError or TypeError if the text is not such a trace."""
    document, threads, devices = _parse(text)
    labels = Labels()
    host = Host(labels, is_device=not devices)
    host.read(list(threads.values()))
    work = {f"GPU:{key}": _device_work(events, host, labels) for key, events in devices.items()}
    work = work or {"CPU": Spans.joined([Spans.of(host.work)])}
    work = {name: spans for name, spans in work.items() if len(spans)}
    marks = _steps(host)
    align = steps.on_device if host.has_step_zero else steps.joined_midway
    distributed = document.get("distributedInfo") or {}
    rank, world_size = (distributed.get(key) for key in ("rank", "world_size"))
    return Timeline(
        "Kineto",
        labels,
        [
            Device(name, spans, align(marks, spans) if marks else steps.whole_trace(spans))
            for name, spans in sorted(work.items())
        ],
        Spans.joined([Spans.of(host.waits)]),
        hardware=_hardware(document, set(devices)) if devices else "CPU",
        rank=None if rank is None else int(rank),
        world_size=None if world_size is None else int(world_size),
        truncation=_truncation(document, host, devices),
    )


def _parse(
    text: str,
) -> tuple[dict[str, Any], dict[Any, list[Event]], dict[Any, list[_DeviceEvent]]]:
    """Return the document without its events, each thread's events and each device's."""
    threads: dict[Any, list[Event]] = defaultdict(list)
    devices: dict[Any, list[_DeviceEvent]] = defaultdict(list)
    category_of = _CATEGORIES.get

    def take(event: dict[str, Any]) -> dict[str, Any] | None:
        """Keep the little that matters of each event, so that the rest is freed at once."""
        if "ph" not in event:
            return event
        category = category_of(event.get("cat", ""))
        if category is None or event["ph"] != "X":
            return None
        name, arguments = event["name"], event.get("args") or _NO_ARGUMENTS
        if category == _FRAME:
            if not name.startswith(_MODULE):
                return None
            category, name = ANNOTATION, name.removeprefix(_MODULE)
        start, duration = float(event["ts"]), float(event.get("dur", 0))
        if category > RUNTIME:
            device = arguments.get("device", event.get("pid"))
            devices[device].append((start, duration, category, name, arguments.get("correlation")))
            return None
        link = arguments.get("correlation" if category == RUNTIME else "Sequence number")
        shape = arguments.get("Input Dims"), arguments.get("Input type")
        thread = threads[event.get("pid"), event.get("tid")]
        thread.append((start, -duration, category, len(thread), name, link, shape))
        return None

    document = json.loads(text, object_hook=take, strict=False)
    if not isinstance(document, dict) or "traceEvents" not in document:
        raise ValueError("it has no traceEvents")
    return document, threads, devices


def _device_work(events: list[_DeviceEvent], host: Host, labels: Labels) -> Spans:
    numbers: dict[tuple[Any, ...], int] = {}
    rows = []
    unknown = None, ("", "", "")
    for start, duration, category, name, correlation in events:
        launch, place = host.launches.get(correlation, unknown)
        if (number := numbers.get(key := (category, name, place))) is None:
            number = numbers[key] = labels[_label(category, name, *place)]
        rows.append((start, start + duration, number, start if launch is None else launch))
    return Spans.joined([Spans.of(rows)])


def _label(category: int, name: str, scope: str, op: str, shape: str) -> Label:
    kernel = names.kernel_name(name)
    activity = Activity.COPY if category == _COPY else names.device_activity(kernel)
    if activity == Activity.COMMUNICATION:
        # DDP launches a bucket from whichever layer fills it, so the scope would only mislead.
        return Label(activity, "", f"nccl:{names.collective_name(kernel, op)}", shape, kernel)
    if activity == Activity.COPY:
        op = names.within(op, kernel.partition(" (")[0])
    return Label(activity, scope, op or names.kernel_family(kernel), shape, kernel)


def _steps(host: Host) -> Steps | None:
    """Return the marked steps, or else the repeats of an annotation that fills most of the time."""
    if host.steps:
        start, end = np.array(host.steps).T
        return steps.in_order(start, end, MARKED)
    repeated = [np.array(spans) for spans in host.outermost.values() if len(spans) > 1]
    if not repeated:
        return None
    longest = max(repeated, key=lambda spans: np.diff(spans).sum())
    if np.diff(longest).sum() < host.duration_us / 2:
        return None
    return steps.in_order(longest[:, 0], longest[:, 1], RUNS)


def _hardware(document: dict[str, Any], used: set[Any]) -> str:
    listed = document.get("deviceProperties") or []
    models = {
        device.get("name")
        or f"GPU {device.get('computeMajor')}.{device.get('computeMinor')} "
        f"with {device.get('numSms')} cores"
        for device in [device for device in listed if device.get("id") in used] or listed
    }
    return names.plain(" and ".join(sorted(models)))


def _truncation(
    document: dict[str, Any], host: Host, devices: dict[Any, list[_DeviceEvent]]
) -> str:
    if _LOST_EVENTS.search(str([document.get(key) for key in ("WARNING", "ERROR")])):
        return "the profiler says that it dropped events"
    ran = {event[-1] for events in devices.values() for event in events}
    lost = sum(correlation not in ran for correlation in host.kernel_launches)
    if lost > _MOST_LOST_SHARE * len(host.kernel_launches):
        return f"{lost:,} of its {len(host.kernel_launches):,} launches have no kernel"
    return ""
