"""A workload with made-up times, which writes a PyTorch trace when it is profiled.

`$SLOW` adds that many ms to the scope `$SCOPE`, and `$LEAK` lowers the loss from step 20 on.
"""

import json
import os
import random
import sys

env = os.environ.get
noise = random.Random(env("PACECAR_TRIAL"))
slow_ms, scope = float(env("SLOW", 0)), env("SCOPE", "attention")


def span(category, name, start_ms, ms):
    times = {"ts": 1000 * start_ms, "dur": 1000 * ms}
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "args": {}} | times


def write_trace(folder):
    events, at = [], 0.0
    for step in range(8):
        start = at
        for name, ms in ((scope, 40 + slow_ms), ("mlp", 60)):
            ms *= noise.gauss(1, 0.002)
            events += [span("user_annotation", name, at, ms), span("cpu_op", "aten::mm", at, ms)]
            at += ms
        events.append(span("user_annotation", f"ProfilerStep#{step}", start, at - start))
    with open(f"{folder}/worker.pt.trace.json", "w") as file:  # noqa: PTH123
        json.dump({"traceEvents": events}, file)


if folder := env("PACECAR_PROFILE"):
    if env("TRACE", "good") == "good":
        write_trace(folder)
    if env("TRACE") == "damaged":
        with open(f"{folder}/worker.pt.trace.json", "w") as file:  # noqa: PTH123
            file.write('{"traceEvents": [{"ph"')
    sys.exit(env("TRACE") == "crash")
with open(f"{env('PACECAR_OUTPUT')}/metrics.jsonl", "w") as file:  # noqa: PTH123
    level = noise.gauss(1, 0.001)
    for step in range(40):
        metrics = {
            "step_time": (100 + slow_ms) / 1000 * level,
            "loss": 5 / (1 + step / 10) * (0.5 if env("LEAK") and step >= 20 else 1),
            "memory": 1000 + 20 * slow_ms,
            "clock": level,
        }
        print(json.dumps({"metrics": metrics, "dimensions": {"step": step}}), file=file)
