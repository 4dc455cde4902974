"""A small transformer in JAX, with slowdowns to plant. Reads lines of `SLOWDOWN FOLDER`."""

import os
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from forking import serve

LAYERS, BATCH, LENGTH, WIDTH, STEPS = 4, 2, 128, 96, 10


def capture(slowdown: str, folder: str) -> None:
    jax.config.update("jax_enable_x64", True)
    # The cache spares each process the step's compilation, which is over before the profile starts.
    jax.config.update("jax_compilation_cache_dir", str(Path(folder).parents[1] / "jax_cache"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, dtype=np.float32) / shape[0] ** 0.5

    def attention(layer: dict, x: jax.Array) -> jax.Array:
        heads = 16 if slowdown == "more_heads" else 2
        q, k, v = ((x @ layer[key]).reshape(BATCH, LENGTH, heads, -1) for key in "qkv")
        weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k))
        return jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape)

    def mlp(layer: dict, x: jax.Array, index: int) -> jax.Array:
        dtype = jnp.float64 if slowdown == "wider_dtype" and index == 2 else x.dtype
        hidden = jax.nn.gelu(x.astype(dtype) @ layer["up"].astype(dtype))
        return (hidden @ layer["down"].astype(dtype)).astype(x.dtype)

    def loss_of(layers: list[dict], x: jax.Array) -> jax.Array:
        for index, layer in enumerate(layers):
            with jax.named_scope(f"layer_{index}"):
                with jax.named_scope("attention"):
                    x += attention(layer, x)
                with jax.named_scope("mlp"):
                    is_recomputed = slowdown == "recomputation"
                    x += (jax.checkpoint(mlp, static_argnums=2) if is_recomputed else mlp)(
                        layer, x, index
                    )
        with jax.named_scope("loss"):
            if slowdown == "sort_in_loss":
                x -= jax.lax.stop_gradient(jnp.median(x, axis=(1, 2), keepdims=True))
            return jnp.mean(x**2)

    def update(weight: jax.Array, gradient: jax.Array) -> jax.Array:
        if slowdown == "heavier_optimizer":
            for _ in range(3):
                gradient = 1.5 * gradient - 0.5 * gradient @ (gradient.T @ gradient)
        return weight - 1e-4 * gradient

    @jax.jit
    def train_step(layers: list[dict], x: jax.Array) -> tuple[list[dict], jax.Array]:
        loss, gradients = jax.value_and_grad(loss_of)(layers, x)
        with jax.named_scope("optimizer"):
            return jax.tree.map(update, layers, gradients), loss

    def new_layer(index: int) -> dict:
        hidden = WIDTH * (12 if slowdown == "wider_layer" and index == 1 else 4)
        square = {key: normal(WIDTH, WIDTH) for key in "qkv"}
        return square | {"up": normal(WIDTH, hidden), "down": normal(hidden, WIDTH)}

    layers = jax.device_put([new_layer(index) for index in range(LAYERS)])
    batch = normal(BATCH, LENGTH, WIDTH) / 10
    table = jax.device_put(np.ones((2048, 2048), np.float32))

    def step(number: int) -> None:
        nonlocal layers
        with jax.profiler.TraceAnnotation("load_batch"):
            time.sleep(0.008 if slowdown == "slow_loader" else 0.0005)
            x = jax.device_put(batch)
        layers, loss = train_step(layers, x)
        if slowdown == "extra_copy":
            jax.block_until_ready(jnp.copy(table))
        if slowdown == "host_sync":
            with jax.profiler.TraceAnnotation("log_norms"):
                for weight in jax.tree.leaves(layers) * 8:
                    float(jnp.linalg.norm(weight[0]))
        jax.block_until_ready(layers)
        if slowdown == "recompile" and number % 4 == 1:
            jax.jit(lambda value: value * os.getpid() + number)(loss).block_until_ready()

    for number in range(-3, 0):
        step(number)
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(folder, profiler_options=options):
        for number in range(STEPS):
            with jax.profiler.StepTraceAnnotation("train", step_num=number):
                step(number)


if __name__ == "__main__":
    serve(capture)
