"""Trains a small decoder-only transformer on synthetic tokens, and reports how fast.

Plain JAX, for CPU, GPU or TPU. The batch and the weights are sharded over all devices of all
workers. Each size is a flag, which defaults to the environment variable of the same name, so a
suite's parameters need no plumbing. Metrics go to `$PACECAR_OUTPUT/metrics.jsonl`.
It takes part in lockstep, and writes a trace to `$PACECAR_PROFILE` if that is set.
"""

import argparse
import json
import os
import resource
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

Tree = dict[str, Any]
AXIS = "devices"
LEARNING_RATE = 3e-3
WARMUP_STEPS, PROFILED_STEPS = 3, 20


class Size(NamedTuple):
    layers: int = 2
    width: int = 128
    heads: int = 4
    vocab: int = 512
    sequence: int = 128
    batch: int = 4
    """This is the number of sequences for each device."""
    steps: int = 30
    steps_per_turn: int = 5
    """In lockstep, this many steps run before the other build has its turn."""
    dtype: str = "auto"
    """This is the activations' type. By default it is float32 on a CPU, and else bfloat16."""


def parse_size() -> Size:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in Size._field_defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=os.environ.get(name, default))
    size = Size(**vars(parser.parse_args()))
    if min(size[:-1]) < 1 or size.width % size.heads:
        parser.error("sizes must be positive, and width a multiple of heads")
    return size


def join_workers() -> None:
    nodes = int(os.environ.get("PACECAR_NODES", "1"))
    if nodes > 1:
        address, rank = os.environ["PACECAR_COORDINATOR"], int(os.environ["PACECAR_RANK"])
        jax.distributed.initialize(address, nodes, rank)


def take_turn() -> None:
    """In lockstep, wait while the other build has its turn. Otherwise return at once."""
    Path(os.environ.get("PACECAR_TURN", os.devnull)).read_bytes()


def traced() -> AbstractContextManager[Any]:
    """Write a trace to `$PACECAR_PROFILE`. If that is not set, do nothing."""
    if not (folder := os.environ.get("PACECAR_PROFILE")):
        return nullcontext()
    options = jax.profiler.ProfileOptions()
    options.host_tracer_level = 2  # In older releases, the default leaves out a CPU's ops.
    options.python_tracer_level = 0  # It would slow each Python call down.
    return jax.profiler.trace(folder, profiler_options=options)


def initial_weights(size: Size) -> Tree:
    """Draw the weights with NumPy, so that every JAX version starts from the same numbers."""
    generator = np.random.default_rng(0)

    def normal(*shape: int) -> Any:
        return 0.02 * generator.standard_normal(shape, dtype=np.float32)

    layers, width = size.layers, size.width
    return {
        "tokens": normal(size.vocab, width),
        "positions": normal(size.sequence, width),
        "blocks": {
            "qkv": normal(layers, width, 3 * width),
            "mix": normal(layers, width, width),
            "up": normal(layers, width, 4 * width),
            "down": normal(layers, 4 * width, width),
        },
    }


def normalize(x: jax.Array) -> jax.Array:
    mean_square = jnp.mean(jnp.square(x.astype(jnp.float32)), axis=-1, keepdims=True)
    return x * jax.lax.rsqrt(mean_square + 1e-6).astype(x.dtype)


def logits_for(weights: Tree, tokens: jax.Array, size: Size) -> jax.Array:
    weights = jax.tree.map(lambda w: w.astype(size.dtype), weights)
    causal = jnp.tril(jnp.ones((size.sequence, size.sequence), bool))

    # A profile names the work by these scopes.
    @jax.named_scope("attention")
    def attend(x: jax.Array, w: Tree) -> jax.Array:
        q, k, v = (
            part.reshape(*x.shape[:2], size.heads, -1)
            for part in jnp.split(normalize(x) @ w["qkv"], 3, axis=-1)
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k).astype(jnp.float32) * q.shape[-1] ** -0.5
        attention = jax.nn.softmax(jnp.where(causal, scores, -jnp.inf)).astype(x.dtype)
        mixed: jax.Array = jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape) @ w["mix"]
        return mixed

    def block(x: jax.Array, w: Tree) -> tuple[jax.Array, None]:
        x += attend(x, w)
        with jax.named_scope("mlp"):
            return x + jax.nn.gelu(normalize(x) @ w["up"]) @ w["down"], None

    with jax.named_scope("embedding"):
        x = weights["tokens"][tokens] + weights["positions"]
    x, _ = jax.lax.scan(block, x, weights["blocks"])
    with jax.named_scope("logits"):
        logits: jax.Array = normalize(x) @ weights["tokens"].T
        return logits.astype(jnp.float32)


def loss_of(weights: Tree, tokens: jax.Array, size: Size) -> jax.Array:
    logits = logits_for(weights, tokens[:, :-1], size)
    with jax.named_scope("loss"):
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[:, 1:, None], axis=-1).mean()


def train_step(state: Tree, tokens: jax.Array, size: Size) -> tuple[Tree, jax.Array]:
    """Take one step of Adam, and return the new state and the loss."""
    loss, gradients = jax.value_and_grad(loss_of)(state["weights"], tokens, size)
    return updated(state, gradients), loss


@jax.named_scope("optimizer")
def updated(state: Tree, gradients: Tree) -> Tree:
    count = state["count"] + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state["mean"], gradients)
    square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, state["square"], gradients)
    rate = LEARNING_RATE * jnp.sqrt(1 - 0.99**count) / (1 - 0.9**count)
    weights = jax.tree.map(
        lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), state["weights"], mean, square
    )
    return {"weights": weights, "mean": mean, "square": square, "count": count}


def flops_per_token(size: Size) -> int:
    """Count the FLOPs of forward and backward matmuls, with masked scores, as they are computed."""
    matmul_weights = 12 * size.layers * size.width**2 + size.vocab * size.width
    return 6 * matmul_weights + 12 * size.layers * size.sequence * size.width


def shard(array: Any, mesh: Mesh, axis: int) -> jax.Array:
    """Split one axis over all devices; copy an array that can't be split evenly."""
    spec: list[str | None] = [None] * array.ndim
    if array.ndim and array.shape[axis] % mesh.size == 0:
        spec[axis] = AXIS
    sharding = NamedSharding(mesh, PartitionSpec(*spec))  # type: ignore[no-untyped-call]
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])


def batch_for(step: int, size: Size, mesh: Mesh) -> jax.Array:
    """Return sequences that count up from random starts: easy to learn, so the loss should fall."""
    starts = np.random.default_rng(step).integers(size.vocab, size=(size.batch * mesh.size, 1))
    return shard(((starts + np.arange(size.sequence + 1)) % size.vocab).astype(np.int32), mesh, 0)


def peak_memory_bytes() -> int:
    """Return the peak memory use of the fullest device or, on a CPU, of this process."""
    statistics = [device.memory_stats() or {} for device in jax.local_devices()]
    if peak := max(found.get("peak_bytes_in_use", 0) for found in statistics):
        return int(peak)
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes


def train(size: Size, report: Callable[..., None]) -> None:
    mesh = Mesh(np.array(jax.devices()), (AXIS,))
    weights = initial_weights(size)
    mean, square = (jax.tree.map(np.zeros_like, weights) for _ in range(2))
    state = {"weights": weights, "mean": mean, "square": square, "count": np.zeros((), np.float32)}
    state = jax.tree.map(lambda array: shard(array, mesh, -1), state)
    shardings = (jax.tree.map(lambda array: array.sharding, state), state["count"].sharding)
    jitted = jax.jit(partial(train_step, size=size), out_shardings=shardings, donate_argnums=0)

    tokens = batch_for(0, size, mesh)
    take_turn()
    start = time.perf_counter()
    compiled = jitted.lower(state, tokens).compile()
    report({"compile_time": time.perf_counter() - start})

    tokens_per_step = size.batch * mesh.size * size.sequence
    is_profiled = bool(os.environ.get("PACECAR_PROFILE"))
    for step in range(
        min(size.steps, WARMUP_STEPS + PROFILED_STEPS) if is_profiled else size.steps
    ):
        if step % size.steps_per_turn == 0:
            take_turn()
        tokens = jax.block_until_ready(batch_for(step, size, mesh))  # type: ignore[no-untyped-call]
        is_marked = is_profiled and step >= min(WARMUP_STEPS, size.steps - 1)
        with (
            jax.profiler.StepTraceAnnotation("train", step_num=step) if is_marked else nullcontext()
        ):
            start = time.perf_counter()
            state, loss = jax.block_until_ready(compiled(state, tokens))  # type: ignore[no-untyped-call]
            step_time = time.perf_counter() - start
        metrics = {
            "step_time": step_time,
            "tokens_per_second": tokens_per_step / step_time,
            "tflops_per_second": tokens_per_step * flops_per_token(size) / step_time / 1e12,
            "loss": float(loss),
        }
        report(metrics, step=step)
        if not np.isfinite(metrics["loss"]):
            sys.exit(f"The loss is {metrics['loss']} at step {step}: training has diverged.")
    take_turn()  # So that shutting down does not come between the two builds' last steps.
    report({"peak_memory_bytes": peak_memory_bytes()})


def main() -> None:
    size = parse_size()
    if "PACECAR_TURN" in os.environ:  # Leave the other build its share of a GPU's memory.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    join_workers()
    if size.dtype == "auto":
        size = size._replace(dtype="float32" if jax.default_backend() == "cpu" else "bfloat16")
    kind = jax.devices()[0].device_kind
    print(f"jax {jax.__version__} on {jax.device_count()} x {kind}: {size}", flush=True)
    with Path(os.environ.get("PACECAR_OUTPUT", "."), "metrics.jsonl").open("w", 1) as file:

        def report(metrics: dict[str, float], **dimensions: int) -> None:
            file.write(json.dumps({"metrics": metrics, "dimensions": dimensions}) + "\n")
            print(
                *(f"{k} {v:.4g}" for k, v in (dimensions | metrics).items()), sep=", ", flush=True
            )

        with traced():
            train(size, report)


if __name__ == "__main__":
    main()
