"""A small JAX transformer whose loss curves `curves.py` judges, with faults that can be planted."""

from functools import cache

import jax
import jax.flatten_util
import jax.numpy as jnp
import numpy as np

LAYERS, WIDTH, HEADS, VOCAB, SEQUENCE, BATCH, STEPS = 2, 32, 2, 32, 16, 16, 200
LEARNING_RATE = 3e-3
FAULTS = ("leaking mask", "missing attention scale", "doubled learning rate")
KINDS = {
    "deterministic": "Deterministic",
    "rounding": "Gradients jitter by 0.4%, as in bfloat16",
    "order": "Another order of data in each trial",
    "seed": "Other weights and data in each trial",
}


def batches(rng):
    """Each token is one of a few that follow the last but one, so the model has to attend."""
    successors = np.random.default_rng(0).integers(VOCAB, size=(VOCAB, 3))
    tokens = rng.integers(VOCAB, size=(SEQUENCE + 1, STEPS, BATCH))
    for place in range(2, SEQUENCE + 1):
        choice = rng.choice(3, size=(STEPS, BATCH), p=(0.7, 0.2, 0.1))
        tokens[place] = successors[tokens[place - 2], choice]
    return tokens.transpose(1, 2, 0)


def initial_weights(rng):
    def normal(rows, columns):
        return (rng.standard_normal((rows, columns)) / WIDTH**0.5).astype(np.float32)

    shapes = {"qkv": (1, 3), "mix": (1, 1), "up": (1, 2), "down": (2, 1)}
    return {
        "tokens": normal(VOCAB, WIDTH),
        "positions": normal(SEQUENCE, WIDTH),
        "output": normal(WIDTH, VOCAB),
        "blocks": [
            {name: normal(a * WIDTH, b * WIDTH) for name, (a, b) in shapes.items()}
            for _ in range(LAYERS)
        ],
    }


def normalize(x):
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


def loss_of(weights, tokens, lookahead, scale):
    places = jnp.arange(SEQUENCE)
    visible = places[None, :] <= places[:, None] + lookahead
    x = weights["tokens"][tokens[:, :-1]] + weights["positions"]
    for block in weights["blocks"]:
        parts = jnp.split(normalize(x) @ block["qkv"], 3, axis=-1)
        q, k, v = (part.reshape(BATCH, SEQUENCE, HEADS, -1) for part in parts)
        scores = jnp.where(visible, jnp.einsum("bqhd,bkhd->bhqk", q, k) * scale, -1e9)
        mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)
        x += mixed.reshape(x.shape) @ block["mix"]
        x += jax.nn.relu(normalize(x) @ block["up"]) @ block["down"]
    log_probabilities = jax.nn.log_softmax(normalize(x) @ weights["output"])
    return -jnp.take_along_axis(log_probabilities, tokens[:, 1:, None], axis=-1).mean()


@jax.jit
def losses(weights, tokens, jitter, lookahead, scale, rate):
    """Trains with Adam. `jitter` has a row of factors on the gradients for each step."""
    flat, unflatten = jax.flatten_util.ravel_pytree(weights)

    def step(state, inputs):
        (flat, mean, square), (count, batch, factors) = state, inputs
        loss, gradient = jax.value_and_grad(
            lambda flat: loss_of(unflatten(flat), batch, lookahead, scale)
        )(flat)
        gradient *= jnp.resize(factors, gradient.shape)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        update = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.99**count)) + 1e-8)
        return (flat - rate * update, mean, square), loss

    start = flat, jnp.zeros_like(flat), jnp.zeros_like(flat)
    return jax.lax.scan(step, start, (jnp.arange(1.0, STEPS + 1), tokens, jitter))[1]


@cache
def train(kind, fault, seed, trial):
    """Returns one trial's loss at each step. `kind` says what differs from trial to trial."""

    def rng(purpose, varies):
        return np.random.default_rng([seed, purpose, trial + 1 if varies else 0])

    jitter = rng(2, True).normal(1, 2**-8 * (kind == "rounding"), (STEPS, 1009))
    return losses(
        initial_weights(rng(0, kind == "seed")),
        batches(rng(1, kind in ("order", "seed"))),
        jitter.astype(np.float32),
        lookahead=int(fault == "leaking mask"),
        scale=1.0 if fault == "missing attention scale" else (WIDTH // HEADS) ** -0.5,
        rate=LEARNING_RATE * (2 if fault == "doubled learning rate" else 1),
    ).tolist()
