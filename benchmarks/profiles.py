"""Reading a 200 MB trace against only parsing it, and against reading a tenth of it.

Each figure is the least CPU time of three processes, less their imports. The traces are synthetic,
with the fields that real ones have. Name `kineto`, `tpu`, `gpu` or `cpu` to run only those.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.benchmark_assets.profiles.trace_writer import Kineto, Plane, write_xspace  # noqa: E402

SIZE_MB, MOST_RATIO, MOST_MB, MOST_GROWTH = 200, 2, 1500, 15
LAYERS, OPS = 32, 40

MEASURE = """
import json, re, sys, time
from pathlib import Path
path = Path(sys.argv[1])
{imports}
start = time.process_time()
{read}
# ru_maxrss would start at the parent's size.
peak_kb = re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]
print(json.dumps([time.process_time() - start, int(peak_kb) / 1024]))
"""
PACECAR = MEASURE.format(
    imports="""
from benchmark_assets.profiles import kineto, xspace
from benchmark_assets.profiles.comparison import summarise_profile
from benchmark_assets.profiles.loading import load_profile
""",
    read="assert summarise_profile(load_profile([path])).before.steps > 1",
)
JSON = MEASURE.format(imports="", read="document = json.loads(path.read_bytes())")
# Pacecar leaves lines and events to be decoded later. A plain parse decodes them all.
PROTOBUF = MEASURE.format(
    imports="""
from benchmark_assets.profiles import xspace_messages as messages
fields = messages._MESSAGES
fields["Plane"][3], fields["Line"][4] = "repeated Line lines", "repeated Event events"
fields["Event"] = {1: "int64 id", 2: "int64 offset", 3: "int64 duration", 4: "repeated Stat stats"}
fields["Stat"][2] = "double double_value"
messages.decode("Space", b"")
""",
    read="space = messages.decode('Space', path.read_bytes())",
)


def kineto(path: Path, steps: int) -> Path:
    trace = Kineto()
    for _ in range(steps):
        with trace.step():
            for layer in range(LAYERS):
                with trace.within(f"layer_{layer}"):
                    for op in range(OPS):
                        inputs = {
                            "Input Dims": [[8, 512, op], [op, 64]],
                            "Input type": ["float"] * 2,
                        }
                        with trace.within(f"aten::op{op}", "cpu_op", **inputs):
                            name = (
                                f"void at::native::kernel{op}<4, at::native::Functor<float>>(int)"
                            )
                            trace.launch("aten::addmm", name, 9.5, **inputs)
    for number, event in enumerate(list(trace.events)):
        event["args"]["External id"] = number
        if event["cat"] == "kernel":
            event["args"] |= {"stream": 7, "context": 1, "queued": 0, "registers per thread": 32}
            event["args"] |= {"shared memory": 0, "blocks per SM": 0.46, "warps per SM": 3.7}
            event["args"] |= {"grid": [50, 1, 1], "block": [256, 1, 1]}
        if "correlation" in event["args"]:
            flow = {key: event[key] for key in ("pid", "tid", "ts")}
            trace.events.append({"ph": "f", "id": number, **flow, "cat": "ac2g", "name": "ac2g"})
    return trace.write(path)


def xspace(path: Path, steps: int, platform: str) -> Path:
    host, device = Plane("/host:CPU"), Plane(f"/device:{platform.upper()}:0")
    now = 0
    for step in range(steps):
        host.add("python", "train", now, LAYERS * OPS * 10, step_num=step)
        for number in range(LAYERS * OPS):
            name, scope = f"fusion.{number}", f"jit(f)/layer_{number // OPS}/op{number % OPS}"
            stats = {"hlo_op": name, "hlo_module": "jit_f", "program_id": 4}
            if platform == "tpu":
                clock = {"device_offset_ps": now * 10**6, "device_duration_ps": 9 * 10**6}
                device.add("XLA Ops", f"%{name}", now, 9, {"tf_op": scope}, **clock, scale=1.0)
            elif platform == "gpu":
                host.add("runtime", "cuLaunchKernel", now, 1, correlation_id=now)
                stats |= {"name": scope, "tf_op": "XlaModule:", "kernel_details": "regs:16"}
                device.add("Stream #1", name, now + 1, 8, correlation_id=now, **stats)
            else:
                host.add("tf_XLA", name, now, 8, run_id=step, device_ordinal=0, **stats)
                host.add("tf_XLA", f"end: {name}", now + 8, 0.5, _c=now)
            now += 10
    return write_xspace(path, host, device)


def write(kind: str, path: Path, steps: int) -> Path:
    return kineto(path, steps) if kind == "kineto" else xspace(path, steps, kind)


def measure(program: str, path: Path) -> tuple[float, float]:
    command = [sys.executable, "-c", program, path]
    return min(tuple(json.loads(subprocess.check_output(command, cwd=ROOT))) for _ in range(3))


def main() -> None:
    is_met = True
    for kind in sys.argv[1:] or ("kineto", "tpu", "gpu", "cpu"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "trace"
            few, more = (write(kind, path, steps).stat().st_size for steps in (10, 20))
            steps = round(SIZE_MB * 1e6 / ((more - few) / 10))
            tenth_s, _ = measure(PACECAR, write(kind, path, steps // 10))
            seconds, peak_mb = measure(PACECAR, write(kind, path, steps))
            parse_s, parse_mb = measure(JSON if kind == "kineto" else PROTOBUF, path)
            ratio, growth = seconds / parse_s, seconds / tenth_s
            size_mb = path.stat().st_size / 1e6
            print(
                f"{kind}, {size_mb:.0f} MB: {seconds:.2f} s and {peak_mb:.0f} MB; "
                f"parsing alone {parse_s:.2f} s and {parse_mb:.0f} MB; {ratio:.2f} times as long; "
                f"{growth:.1f} times as long as a tenth of it",
                flush=True,
            )
        is_met &= ratio < MOST_RATIO and peak_mb < MOST_MB and growth < MOST_GROWTH
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
