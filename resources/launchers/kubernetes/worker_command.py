"""Builds the command of a worker's container, which runs all of a trial's scripts."""

import re
from functools import cache
from pathlib import Path

from resources.launchers.base import STRICT_SHELL, Request
from resources.launchers.machine_readings import machine_script

MAX_SENT_BYTES = 4 * 2**20
"""Outputs in the log may take this many bytes of base64. A node keeps only a log's last 10 MiB."""
# Pacecar may be another user than the pod's, and has to read and remove the files.
_LEAVE_IN_PLACE = 'pacecar_hand_over() { chmod -R a+rwX "$PACECAR_OUTPUT" 2>/dev/null; }\n'


def literal(text: str) -> str:
    """Escape text for `env` or `command`, where Kubernetes rewrites `$(NAME)` and `$$`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def worker_command(request: Request, sends_outputs: bool) -> list[str]:
    sender = f"pacecar_limit={MAX_SENT_BYTES}\n{_source('send_outputs.sh')}"
    hand_over = sender if sends_outputs else _LEAVE_IN_PLACE
    note_machine = f"pacecar_note_machine() (\n{machine_script()})\n"
    program = hand_over + note_machine + _source("note_packages.sh") + _source("worker.sh")
    steps = [part for pair in request.scripts.items() for part in pair]
    return [literal(part) for part in ("/bin/sh", "-c", program, "pacecar", STRICT_SHELL, *steps)]


@cache
def _source(name: str) -> str:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return "".join(f"{line}\n" for line in lines if line and not line.lstrip().startswith("#"))
