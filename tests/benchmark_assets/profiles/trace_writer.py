"""Writes small Kineto and XSpace traces. Times are in microseconds."""

import gzip
import json
import struct
from itertools import count


class Kineto:
    """Plays a host and its GPU. The host's clock is `now`; each stream runs its work in order."""

    def __init__(self, gpu="NVIDIA H100", **document):
        self.document = {"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": gpu}]}
        self.document |= document
        self.events, self.now, self.free = [], 1e6, {}
        self._ids, self._steps = count(1), count()

    def add(self, category, name, start, duration, tid=1, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": tid, "ts": start}
        self.events.append(event | {"dur": duration, "args": args})

    def within(self, name, category="user_annotation", tid=1, **args):
        trace = self

        class Range:
            def __enter__(self):
                self.start = trace.now
                trace.now += 1

            def __exit__(self, *_):
                trace.now += 1
                trace.add(category, name, self.start, trace.now - self.start, tid, **args)

        return Range()

    def step(self):
        return self.within(f"ProfilerStep#{next(self._steps)}")

    def host(self, name, duration, category="user_annotation", **args):
        self.add(category, name, self.now, duration, **args)
        self.now += duration

    def launch(self, op, kernel, duration, stream=7, category="kernel", tid=1, **args):
        correlation = next(self._ids)
        with self.within(op, "cpu_op", tid, **args):
            self.add("cuda_runtime", "cudaLaunchKernel", self.now, 1, tid, correlation=correlation)
            self.now += 1
        start = max(self.now, self.free.get(stream, 0))
        self.free[stream] = start + duration
        self.add(category, kernel, start, duration, stream, correlation=correlation, device=0)

    def sync(self):
        self.host(
            "cudaDeviceSynchronize", max([*self.free.values(), self.now]) - self.now, "cuda_runtime"
        )

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        data = json.dumps(self.document | {"traceEvents": self.events}).encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
        return path


def varint(number):
    number, encoded = number % 2**64, bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


class Plane:
    def __init__(self, name, **stats):
        self.name, self.stats = name, stats
        self.lines, self._events, self._stats = {}, {}, {}

    def add(self, line, name, start, duration, /, metadata=None, **stats):
        """Add an event. `metadata` holds the stats that all events of its name share."""
        key = self.describe(name, **metadata or {})
        event = field(1, key) + field(2, round(start * 1e6))
        event += field(3, round(duration * 1e6)) * (duration > 0) + self._encoded(4, stats)
        self.lines.setdefault(line, []).append(field(4, event))

    def describe(self, name, /, **stats):
        if name not in self._events:
            self._events[name] = len(self._events) + 1, self._encoded(5, stats)
        return self._events[name][0]

    def _stat_id(self, name):
        return self._stats.setdefault(name, len(self._stats) + 1)

    def _encoded(self, number, stats):
        def value_of(value):
            if isinstance(value, str):
                return field(7, self._stat_id(value))
            return field({int: 4, float: 2, bytes: 6}[type(value)], value)

        pairs = (field(1, self._stat_id(name)) + value_of(value) for name, value in stats.items())
        return b"".join(field(number, pair) for pair in pairs)

    def encode(self):
        parts = [field(2, self.name), self._encoded(6, self.stats)]
        parts += [field(3, field(2, name) + b"".join(e)) for name, e in self.lines.items()]
        for name, (key, stats) in self._events.items():
            parts.append(field(4, field(1, key) + field(2, field(2, name) + stats)))
        for name, key in self._stats.items():
            parts.append(field(5, field(1, key) + field(2, field(2, name))))
        return b"".join(parts)


def write_xspace(path, *planes, host="host"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(field(1, plane.encode()) for plane in planes) + field(4, host))
    return path
