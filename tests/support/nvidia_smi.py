"""A stand-in for nvidia-smi. Its fields and values are spelt as drivers 465 and 590 print them."""

import shlex

H200 = "0, NVIDIA H200, 590.48.01, 700.00, {used}, {flags}, {power}, {thermal}, 0, 0"
_COMMON = "--query-gpu=index,name,driver_version,enforced.power.limit,memory.used"
_COUNTERS = "sw_power_cap", "sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown"
_NEW = ",".join(
    [_COMMON, "clocks_event_reasons.active"]
    + [f"clocks_event_reasons_counters.{name}" for name in _COUNTERS]
)


def h200(used=0, flags=0x1, power=200740215, thermal=0):
    return H200.format(used=used, flags=f"0x{flags:016X}", power=power, thermal=thermal)


def write_program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def install(folder, gpus, processes="", is_old=False):
    """It prints the files `gpus` and `processes` beside it, which a workload may rewrite."""
    query = f"{_COMMON},clocks_throttle_reasons.active" if is_old else _NEW
    here = shlex.quote(str(folder))
    script = f"""
        [ "$2" = --format=csv,noheader,nounits ] || exit 2
        case $1 in
          {query}) cat {here}/gpus ;;
          --query-compute-apps=pid,process_name) cat {here}/processes ;;
          *) echo 'Field "clocks_event_reasons.active" is not a valid field to query.'; exit 2 ;;
        esac
    """
    write_program(folder, "nvidia-smi", script)
    (folder / "gpus").write_text(gpus + "\n")
    (folder / "processes").write_text(processes)
