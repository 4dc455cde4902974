"""Names the facts in `Trial.machines`. A fact that is absent was not recorded."""

import re
from collections.abc import Mapping

Machine = dict[str, str]
"""A machine is the facts about one worker of one trial."""

HOST = "host"
CPU = "cpu"
ACCELERATOR = "accelerator"
"""These are the GPUs that `nvidia-smi` lists, as in `8 x NVIDIA H200`."""
ACCELERATOR_TYPE = "accelerator_type"
"""This is the accelerator that the trial asked for, such as `v6e-8`."""
DRIVER = "driver"
POWER_LIMIT = "power_limit"
THROTTLING = "throttling"
"""This lists reasons, each with its share of the trial if that is known: `power 35%, thermal`."""
OTHER_PROCESSES = "other_processes"
GPU_FAULT = "gpu_fault"
"""This says why `nvidia-smi` gave no facts, though it exists."""

NONE = "none"
"""Throttling or other processes were looked for, and there were none."""

POWER, THERMAL, HARDWARE = "power", "thermal", "hardware slowdown"
_REASON = re.compile(rf"({POWER}|{THERMAL}|{HARDWARE})(?: (\d{{1,3}})%)?")


def spell_throttling(shares: Mapping[str, float | None]) -> str:
    """Return the fact for each reason's share of the time, which is None if it is not known."""
    spelt = (reason if part is None else f"{reason} {part:.0%}" for reason, part in shares.items())
    return ", ".join(spelt) or NONE


def throttled_shares(fact: str) -> dict[str, float]:
    """Return each reason's share of the time. One whose share is not known counts in full."""
    return {reason: int(percent or 100) / 100 for reason, percent in _REASON.findall(fact)}
