"""Turns the names in a trace into ones that stay the same from build to build."""

import re
from functools import lru_cache

from benchmark_assets.profiles.timeline import Activity
from resources.text import printable, storable

MAX_NAME_CHARS = 200
_MAX_PATH_CHARS = 2000
BACKWARD, RECOMPUTED = " (backward)", " (recomputed)"

_COUNTERS = re.compile(r"([._]\d+|\.kd|\.clone|\.remat\d*)+$")
_COLLECTIVE = re.compile(
    r"all[-_]?(reduce|gather|to[-_]?all)|reduce[-_]?scatter|collective[-_](permute|broadcast)"
    r"|send_?recv|^(send|recv)(-done)?$",
    re.IGNORECASE,
)
_COLLECTIVE_LIBRARY = re.compile(r"[nr]ccl|msccl|gloo:|c10d::", re.IGNORECASE)
_COPY = re.compile(
    r"memcpy|copy(device|host)to|__amd_rocclr_copy|^copy(-start|-done)?$", re.IGNORECASE
)
_TILE = re.compile(r"_[A-Za-z]*\d+x\d+.*")
_HASH = re.compile(r" ?\b[a-z0-9]{32,}\b")
_NUMBER = re.compile(r"\d+")
_MOST_INDEXES = 3
_CONTAINERS = {"while", "call", "conditional"}
_HOST_ACTIVITIES = {
    Activity.COMPILE: r"\(dynamo_timed\)|backend_compile|lower_sharding_computation|trace_to_jaxpr"
    r"|^(re|xla|jit_?)?compil(e|ation)$|^(dynamo|entire_\w+_compile)$",
    Activity.INPUT: r"loader|data[_ ]?(load|fetch)|IteratorGetNext|input[_ ]?pipeline"
    r"|(load|next|get|fetch|read|make|wait_for)[_ ]?(next_)?(batch|data|input)"
    r"|^\W*(data|input|batch|load)\W*$",
    Activity.TRANSFER: r"^(batched_?)?device_?put|^shard_args$|TransferToDevice$",
    Activity.SYNC: r"^(cu|hip)\w*Synchronize$|Buffer::(Await|ToLiteral)|^np\.asarray\(jax"
    r"|block_?(host_?)?until_?ready|^(jax\.)?device_get$|^(host[_ ])?sync$"
    r"|^aten::(item|_local_scalar_dense|is_nonzero)$",
}
_HOST_PATTERNS = {key: re.compile(text, re.IGNORECASE) for key, text in _HOST_ACTIVITIES.items()}

_TRANSFORM = re.compile(r"\b(transpose|jvp|vmap|pmap|remat|checkpoint|shmap)\(")
_JIT = re.compile(r"p?jit\((.*)\)")
_PLUMBING = re.compile(
    r"while|body|cond|scan|branch_\d+_fun|closed_call|core_call|checkpoint|remat2?|pjit|shard_map"
    r"|rematted_computation|custom_[jv][vj]p_call\w*|eval_jaxpr|gradient_tape|gradients|replica_\d+|"
)


def plain(name: str) -> str:
    """Return a name as one bounded line that can be printed and stored."""
    return " ".join(printable(storable(name[:MAX_NAME_CHARS])).split())


def without_counter(name: str) -> str:
    """Drop the numbers that a compiler gives its ops and kernels."""
    return _COUNTERS.sub("", name[:MAX_NAME_CHARS]) or name[:MAX_NAME_CHARS]


@lru_cache(maxsize=2**14)
def kernel_name(name: str) -> str:
    """Return a kernel's name without its namespace, signature, template arguments and counter."""
    name = name[:_MAX_PATH_CHARS].removeprefix("void ").replace("(anonymous namespace)::", "")
    if not name.startswith(("Memcpy ", "Memset ")):
        name = re.split(r"[<(]", name, maxsplit=1)[0].rpartition("::")[2] or name
    return plain(without_counter(name.replace("ncclDevKernel", "ncclKernel")))


def kernel_family(kernel: str) -> str:
    """Return a kernel's name up to its tile size, to stand for an op that the trace lacks."""
    return _TILE.sub("", kernel) or kernel


def annotation_name(name: str) -> str:
    """Return an annotation's name without what differs between builds or steps.

    Inductor puts a hash in the name of each graph, and vLLM puts the batch's sizes in each step's.
    """
    name = _HASH.sub("", plain(name)) or plain(name)
    general, numbers = _NUMBER.subn("N", name)
    return general if numbers > _MOST_INDEXES and not re.search(r"[./]\d", name) else name


def device_activity(*names: str) -> Activity:
    """Return what a device was doing, from its kernel's name and the op's code or category."""
    if any(_COLLECTIVE_LIBRARY.match(name) or _COLLECTIVE.search(name) for name in names):
        return Activity.COMMUNICATION
    if any(map(_COPY.search, names)):
        return Activity.COPY
    return Activity.CONTAINER if _CONTAINERS.intersection(names) else Activity.COMPUTE


def collective_name(kernel: str, op: str = "") -> str:
    """Return the collective that a kernel or its op is named for, or else the kernel's name."""
    found = _COLLECTIVE.search(kernel) or _COLLECTIVE.search(op)
    return found[0] if found else kernel


@lru_cache(maxsize=2**14)
def host_activity(name: str) -> Activity | None:
    """Return the reason for idle time that a host event stands for, if its name tells."""
    name = name[:MAX_NAME_CHARS]
    return next((key for key, pattern in _HOST_PATTERNS.items() if pattern.search(name)), None)


def within(scope: str, name: str) -> str:
    """Return the path of a name inside a scope. A path that is too long grows no further."""
    if len(scope) > MAX_NAME_CHARS or not name:
        return scope
    return f"{scope}/{name}" if scope else name


@lru_cache(maxsize=2**14)
def scope_and_op(path: str) -> tuple[str, str]:
    """Split a JAX or TensorFlow op's path into the user's named scopes and the op.

    An op's backward pass and its recomputation share its scope. An op outside any named scope
    gets its program's name in front.
    """
    path = path[:_MAX_PATH_CHARS].partition(";")[0]
    path = path.rpartition(":")[0] or path
    suffix = BACKWARD * ("transpose(" in path or path.startswith("gradient"))
    suffix = RECOMPUTED if "rematted_computation" in path else suffix
    *parts, op = map(_unwrapped, path.split("/"))
    scopes: list[str] = []
    functions: list[str] = []
    program = ""
    for place, part in enumerate(parts):
        if jitted := _JIT.fullmatch(part):
            if place == 0:
                program = jitted[1]
            elif jitted[1] != "main":
                functions.append(jitted[1])
        elif "->" in part:  # `einsum` opens a scope that is named for its formula.
            functions.append(part)
        elif not _PLUMBING.fullmatch(part):
            # The backward pass of a checkpoint repeats the scopes that enclose it.
            repeated = scopes.index(part) if suffix and part in scopes else len(scopes)
            scopes[repeated:], functions = [part], []
    op = "/".join(filter(None, ["" if scopes else program, *functions[:1], op.partition("[")[0]]))
    return plain("/".join(scopes)), plain(op) + suffix


def _unwrapped(part: str) -> str:
    """Return `a` for `transpose(jvp(a))`. The brackets may close in a later part of the path."""
    part = _TRANSFORM.sub("", part)
    surplus = part.count(")") - part.count("(")
    return part[:-surplus] if surplus > 0 and part.endswith(")" * surplus) else part
