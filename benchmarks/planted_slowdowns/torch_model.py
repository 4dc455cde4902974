"""A small transformer in PyTorch, with slowdowns to plant. Reads lines of `SLOWDOWN FOLDER`."""

import time
from collections.abc import Iterator
from pathlib import Path

import torch
import torch._dynamo
from forking import serve
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile, record_function, schedule
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, IterableDataset

LAYERS, BATCH, LENGTH, WIDTH, STEPS = 4, 2, 128, 96, 10


class Batches(IterableDataset):
    def __init__(self, delay_s: float) -> None:
        self.delay_s = delay_s

    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            time.sleep(self.delay_s)
            yield torch.randn(BATCH, LENGTH, WIDTH) / 10


def capture(slowdown: str, folder: str) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)

    def normal(*shape: int) -> torch.Tensor:
        return (torch.randn(shape) / shape[0] ** 0.5).requires_grad_()

    def new_layer(index: int) -> dict:
        hidden = WIDTH * (12 if slowdown == "wider_layer" and index == 1 else 4)
        square = {key: normal(WIDTH, WIDTH) for key in "qkv"}
        return square | {"up": normal(WIDTH, hidden), "down": normal(hidden, WIDTH)}

    def attention(layer: dict, x: torch.Tensor) -> torch.Tensor:
        heads = 16 if slowdown == "more_heads" else 2
        q, k, v = ((x @ layer[key]).view(BATCH, LENGTH, heads, -1).transpose(1, 2) for key in "qkv")
        return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(x.shape)

    def mlp(layer: dict, x: torch.Tensor, index: int) -> torch.Tensor:
        with record_function("mlp"):
            dtype = torch.float64 if slowdown == "wider_dtype" and index == 2 else x.dtype
            hidden = functional.gelu(x.to(dtype) @ layer["up"].to(dtype))
            return (hidden @ layer["down"].to(dtype)).to(x.dtype)

    def loss_of(x: torch.Tensor) -> torch.Tensor:
        for index, layer in enumerate(layers):
            with record_function(f"layer_{index}"):
                with record_function("attention"):
                    x = x + attention(layer, x)
                if slowdown == "recomputation":
                    x = x + checkpoint(mlp, layer, x, index, use_reentrant=False)
                else:
                    x = x + mlp(layer, x, index)
        with record_function("loss"):
            if slowdown == "sort_in_loss":
                x = x - x.detach().flatten().repeat(2).quantile(0.5)
            return x.square().mean()

    layers = [new_layer(index) for index in range(LAYERS)]
    weights = [weight for layer in layers for weight in layer.values()]
    kind = torch.optim.RAdam if slowdown == "heavier_optimizer" else torch.optim.SGD
    optimizer = kind(weights, lr=1e-4)
    batches = iter(DataLoader(Batches(0.008 if slowdown == "slow_loader" else 0.0005), None))
    table = torch.ones(2048, 2048)
    scaled = torch.compile(lambda value, n: value * n, backend="eager", dynamic=False)

    def step(number: int) -> None:
        loss = loss_of(next(batches))
        loss.backward()
        if slowdown == "extra_copy":
            table.clone()
        if slowdown == "host_sync":
            with record_function("log_norms"):
                for weight in weights * 24:
                    weight.grad[0].norm().item()
        if slowdown == "recompile" and number % 4 == 1:
            scaled(loss.detach(), number)
        optimizer.step()
        optimizer.zero_grad()

    Path(folder).mkdir(parents=True)
    with profile(
        activities=[ProfilerActivity.CPU],
        schedule=schedule(wait=2, warmup=1, active=STEPS, repeat=1),
        record_shapes=True,
        on_trace_ready=lambda done: done.export_chrome_trace(f"{folder}/trace.json"),
    ) as profiler:
        for number in range(-3, STEPS):
            step(number)
            profiler.step()


if __name__ == "__main__":
    serve(capture)
