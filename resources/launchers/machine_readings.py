"""Turns what `note_machine.sh` printed before and after a trial into facts about a machine.

A GPU is idle by the time a trial has ended, so throttling comes from the growth of its counters.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from resources.model import machines
from resources.model.machines import HARDWARE, POWER, THERMAL, Machine
from resources.text import abridged

MARK = "::pacecar-machine:: "
"""`TrialLog` keeps the lines that have this out of the log, in `TrialFolder.readings`."""
MAX_READINGS_CHARS = 2**16
_MOST_PROCESSES = 5
_LEAST_SHARE = 0.01
_COUNTERS = (POWER, THERMAL, THERMAL, HARDWARE)
"""These are the reasons of the counters, in the order in which the script asks for them."""
# The flag of the power cap, 0x4, is left out, as some GPUs raise it while they are idle.
_FLAGS = {THERMAL: 0x20 | 0x40, HARDWARE: 0x80}
_ANY_HARDWARE_FLAG = 0x8
_IDLE_MIB = 2048
"""A GPU that has more in use holds some process, though a container may not see which."""

_Reading = defaultdict[str, list[str]]


class _Gpu(NamedTuple):
    name: str
    driver: str
    limit_w: float | None
    used_mib: float | None
    flags: int
    counters_us: list[float | None]


@cache
def machine_script() -> str:
    """Return the POSIX shell script that prints one reading of the machine that it runs on."""
    text = Path(__file__).with_name("note_machine.sh").read_text(encoding="utf-8")
    lines = (line.strip() for line in text.splitlines())
    return "".join(f"{line}\n" for line in lines if line and not line.startswith("#"))


def found_gpus(printed: bytes) -> bool:
    """Say whether the script found GPUs. Without them, a second reading would add nothing."""
    return f"{MARK}gpu ".encode() in printed


def facts_in(path: Path) -> Machine:
    """Return the facts in a worker's file of readings, of which there may be none."""
    readings: list[_Reading] = []
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        for line in file.read(MAX_READINGS_CHARS).splitlines():
            word, _, rest = line.partition(" ")
            if word == "reading":
                readings.append(defaultdict(list))
            if readings:
                readings[-1][word].append(rest.strip())
    if not readings:
        return {}
    first, last = readings[0], readings[-1]
    gpus = (_gpus(first) or _gpus(last)).values()
    models = Counter(gpu.name for gpu in gpus)
    limits = sorted({gpu.limit_w for gpu in gpus if gpu.limit_w})
    facts = {
        machines.CPU: _cpu(first),
        machines.ACCELERATOR: ", ".join(f"{n} x {name}" for name, n in sorted(models.items())),
        machines.DRIVER: ", ".join(sorted({gpu.driver for gpu in gpus})),
        machines.POWER_LIMIT: ", ".join(f"{limit:g} W" for limit in limits),
        machines.THROTTLING: _throttling(first, last),
        machines.OTHER_PROCESSES: _other_processes(first, last),
        machines.GPU_FAULT: _fault(first["fault"] or last["fault"]),
    }
    return {key: fact for key, fact in facts.items() if fact}


def _cpu(reading: _Reading) -> str:
    name, model, maker, part = (
        "".join(reading[f"cpu_{key}"][:1]) for key in ("name", "model", "maker", "part")
    )
    if name:  # A cloud may give several generations one name, which their numbers tell apart.
        return f"{name} (model {model})" if model else name
    return f"Arm implementer {maker}, part {part}" if part else ""


def _gpus(reading: _Reading) -> dict[str, _Gpu]:
    gpus = {}
    for line in reading["gpu"]:
        match [cell.strip() for cell in line.split(",")]:
            case [index, name, driver, limit, used, mask, *counters] if index.isdecimal():
                flags = 0
                with suppress(ValueError):
                    flags = int(mask, 16)
                counted = list(map(_number, counters))
                gpus[index] = _Gpu(name, driver, _number(limit), _number(used), flags, counted)
    return gpus


def _number(cell: str) -> float | None:
    """Return the number that a cell starts with, or None for one such as `[N/A]`."""
    with suppress(ValueError):
        if math.isfinite(number := float(cell.partition(" ")[0])):
            return number
    return None


def _throttling(first: _Reading, last: _Reading) -> str:
    """Return the worst GPU's share for each reason. Without counters, its absence is not known."""
    before, after = _gpus(first), _gpus(last)
    began_s, ended_s = (_number(reading["reading"][0]) or 0 for reading in (first, last))
    counted: dict[str, float] = {}
    for index in before.keys() & after.keys() if ended_s > began_s else ():
        pairs = zip(_COUNTERS, before[index].counters_us, after[index].counters_us, strict=False)
        for reason, old_us, new_us in pairs:
            # A counter starts again when the driver is loaded anew.
            if old_us is not None and new_us is not None and new_us >= old_us:
                share = min(1, (new_us - old_us) / 1e6 / (ended_s - began_s))
                counted[reason] = max(share, counted.get(reason, 0))
    shares: dict[str, float | None] = dict.fromkeys(_flagged([*before.values(), *after.values()]))
    shares |= {reason: share for reason, share in counted.items() if share >= _LEAST_SHARE}
    return machines.spell_throttling(dict(sorted(shares.items()))) if shares or counted else ""


def _flagged(gpus: Iterable[_Gpu]) -> set[str]:
    reasons: set[str] = set()
    for gpu in gpus:
        named = {reason for reason, bits in _FLAGS.items() if gpu.flags & bits}
        reasons |= named or ({HARDWARE} if gpu.flags & _ANY_HARDWARE_FLAG else set())
    return reasons


def _other_processes(first: _Reading, last: _Reading) -> str:
    listed = first["process"] + last["process"]
    # In place of a name that it may not see, nvidia-smi prints `[Not Found]` or the like.
    names = {"unnamed" if name[:1] in "[" else name[:32] for name in listed}
    if not names and any((gpu.used_mib or 0) > _IDLE_MIB for gpu in _gpus(first).values()):
        names = {"unnamed"}
    return abridged(sorted(names), _MOST_PROCESSES) or machines.NONE * bool(first["processes"])


def _fault(codes: Sequence[str]) -> str:
    if not codes:
        return ""
    ending = "did not answer" if codes[0] == "124" else f"failed with exit code {codes[0]}"
    return f"nvidia-smi {ending}"
