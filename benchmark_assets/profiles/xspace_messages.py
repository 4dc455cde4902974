"""Describes the fields of XSpace and HLO that matter, for the protobuf runtime.

Their own classes come only with TensorFlow or xprof. Text is declared as bytes, as it may not be
UTF-8. So are the parts that are decoded on demand.
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, message, message_factory

_MESSAGES = {
    "Space": {
        1: "repeated Plane planes",
        2: "repeated bytes errors",
        3: "repeated bytes warnings",
        4: "repeated bytes hostnames",
    },
    "Plane": {
        2: "bytes name",
        3: "repeated bytes lines",
        4: "repeated EventEntry event_metadata",
        5: "repeated StatEntry stat_metadata",
        6: "repeated Stat stats",
    },
    "Line": {2: "bytes name", 3: "int64 timestamp_ns", 4: "repeated bytes events"},
    "EventEntry": {1: "int64 key", 2: "EventMetadata value"},
    "EventMetadata": {2: "bytes name", 4: "bytes display_name", 5: "repeated Stat stats"},
    "StatEntry": {1: "int64 key", 2: "StatMetadata value"},
    "StatMetadata": {2: "bytes name"},
    "Stat": {
        1: "int64 metadata_id",
        3: "uint64 uint64_value",
        4: "int64 int64_value",
        5: "bytes str_value",
        6: "bytes bytes_value",
        7: "uint64 ref_value",
    },
    "Hlo": {1: "Module module"},
    "Module": {3: "repeated Computation computations"},
    "Computation": {2: "repeated Instruction instructions", 5: "int64 id"},
    "Instruction": {
        1: "bytes name",
        2: "bytes opcode",
        3: "Shape shape",
        7: "OpMetadata metadata",
        35: "int64 id",
        36: "repeated int64 operand_ids",
        38: "repeated int64 called_computation_ids",
    },
    "Shape": {2: "int32 element_type", 3: "repeated int64 dimensions", 4: "repeated Shape parts"},
    "OpMetadata": {2: "bytes op_name"},
}


def decode(name: str, encoded: bytes) -> Any:
    """Return the message of that name, or raise ValueError."""
    try:
        return _classes()[name].FromString(encoded)
    except message.DecodeError:
        raise ValueError("it does not parse as XSpace") from None


def text(encoded: bytes) -> str:
    return encoded.decode(errors="replace")


@cache
def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="xspace.proto")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for number, declaration in fields.items():
            *repeated, kind, field = declaration.split()
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            described.field.add(name=field, number=number, label=label, **typed)
    return dict(message_factory.GetMessages([file]))
