"""Labels XLA's ops, with the help of the compiled programs that an XSpace holds."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from benchmark_assets.profiles import names
from benchmark_assets.profiles.timeline import Activity, Label
from benchmark_assets.profiles.xspace_messages import decode, text
from benchmark_assets.profiles.xspace_plane import Plane

LABEL_STATS = ("hlo_op", "hlo_module", "program_id", "name", "tf_op", "level 0")
_ELEMENT_TYPES = {
    **dict(enumerate(["pred", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"], 1)),
    **{10: "f16", 11: "f32", 12: "f64", 15: "c64", 16: "bf16", 18: "c128"},
    **{19: "f8e5m2", 20: "f8e4m3fn", 21: "s4", 22: "u4"},
}
_HEAVY_OPCODES = (b"dot", b"convolution")
_MAX_NAMESAKES = 16
_PROGRAM = re.compile(r"(.*)\((-?\d+)\)", re.DOTALL)
_RESULT = re.compile(r" = \(*(\w+\[[\d,]*\])")


class Instruction(NamedTuple):
    path: str = ""
    opcode: str = ""
    shape: str = ""


def program_name(module: str) -> str:
    """Return the function's name for a module such as `jit_train_step(123)`."""
    found = _PROGRAM.fullmatch(module[: names.MAX_NAME_CHARS])
    return names.plain(found[1] if found else module).removeprefix("jit_")


class Programs:
    """Decodes each program's HLO when one of its ops is first labelled."""

    def __init__(self, plane: Plane | None) -> None:
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_module: dict[str, list[int]] = defaultdict(list)
        self._metadata = plane.metadata if plane else {}
        self._decoded: dict[int, dict[str, Instruction]] = {}
        for key, metadata in self._metadata.items():
            if found := _PROGRAM.fullmatch(text(metadata.name)[: names.MAX_NAME_CHARS]):
                self._by_id[str(int(found[2]) % 2**64)].append(key)
                self._by_module[found[1]].append(key)

    def label(self, event: dict[str, str]) -> Label:
        """Return the label of one kind of event on a device, as `Plane.kinds` describes it."""
        head = event["event"][:2000]
        is_instruction = head.startswith("%")  # A TPU names an event with its whole instruction.
        own_name = event["display"] or head[1:].partition(" ")[0] if is_instruction else head
        hlo_op = event.get("hlo_op") or own_name
        module = event.get("hlo_module", "")
        known = self._instruction(module, event.get("program_id", ""), hlo_op)
        paths = (event.get(stat, "") for stat in ("name", "tf_op", "level 0"))
        stated = next((path for path in paths if path.strip(":") and path != "XlaModule:"), "")
        # A bare name is that of an argument, which says less than the op that uses it.
        path = stated if "/" in stated else known.path or stated
        scope, op = names.scope_and_op(path)
        kernel = names.kernel_name(own_name)
        opcode = known.opcode or names.without_counter(hlo_op)
        activity = names.device_activity(kernel, opcode, event.get("hlo_category", ""))
        if not op:
            op = names.within(program_name(module), names.kernel_name(hlo_op))
        elif activity in (Activity.COMMUNICATION, Activity.COPY):
            # The path is often that of the op that the transfer was inserted for.
            op = names.collective_name(kernel).removesuffix("-start").removesuffix("-done")
        result = _RESULT.search(head) if is_instruction else None
        return Label(activity, scope, op, names.plain(result[1]) if result else known.shape, kernel)

    def _instruction(self, module: str, program_id: str, name: str) -> Instruction:
        keys = self._by_id.get(program_id, [])
        if module:
            # A program from the compilation cache runs under its old id, and is listed by a new.
            named = self._by_module.get(module, [])
            keys = [key for key in keys if key in named] or named[:_MAX_NAMESAKES]
        for key in keys:
            if key not in self._decoded:
                values = (stat.bytes_value for stat in self._metadata[key].stats)
                hlo = decode("Hlo", max(values, key=len, default=b""))
                self._decoded[key] = _instructions_in(hlo.module)
            if name in self._decoded[key]:
                return self._decoded[key][name]
        return Instruction()


def _instructions_in(module: Any) -> dict[str, Instruction]:
    found = {}
    # A computation is listed before those that call it.
    heaviest: dict[int, str] = {}
    last: dict[int, str] = {}
    for computation in module.computations:
        paths: dict[int, str] = {}
        for instruction in computation.instructions:
            path = text(instruction.metadata.op_name)
            path = path if "/" in path else ""
            if instruction.opcode == b"dot" and path.endswith("/transpose"):
                # XLA folds a transpose into the matmul before it, and keeps the transpose's name.
                path = path.removesuffix("transpose") + "dot_general"
            elif instruction.opcode == b"fusion":
                # A fusion is named for its last op, but its time goes to the matmul inside it.
                called = next(iter(instruction.called_computation_ids), -1)
                path = heaviest.get(called) or path or last.get(called, "")
            if path:
                paths[instruction.id] = last[computation.id] = path
                if instruction.opcode in _HEAVY_OPCODES:
                    heaviest[computation.id] = path
        # What the compiler inserts has no path, so it takes its user's, or else its operand's.
        for instruction in reversed(computation.instructions):
            if path := paths.get(instruction.id, ""):
                for operand in instruction.operand_ids:
                    paths.setdefault(operand, path)
        for instruction in computation.instructions:
            inherited = (paths.get(key) for key in (instruction.id, *instruction.operand_ids))
            path = paths[instruction.id] = next(filter(None, inherited), "")
            shape = _shape(instruction.shape)
            found[text(instruction.name)] = Instruction(path, text(instruction.opcode), shape)
    return found


def _shape(shape: Any) -> str:
    while shape.parts:
        shape = shape.parts[0]
    sizes = ",".join(map(str, shape.dimensions))
    return names.plain(f"{_ELEMENT_TYPES.get(shape.element_type, '')}[{sizes}]")
