"""A workload that reports the CPU time of compiling the bundled transformer's step, three times.

CPU time, and the least of the three, vary far less on a shared machine than one wall time does.
`jax_compile_time.yaml` runs it.
"""

import json
import os
import sys
import time
from functools import partial

import jax
import numpy as np

sys.path.insert(0, os.environ["PACECAR_FILES"])
import transformer

size = transformer.Size(dtype="float32")
weights = transformer.initial_weights(size)
state = {"weights": weights, "mean": weights, "square": weights, "count": np.zeros((), np.float32)}
tokens = np.zeros((size.batch, size.sequence + 1), np.int32)
for step in range(3):
    jax.clear_caches()
    start = time.process_time()
    jax.jit(partial(transformer.train_step, size=size)).lower(state, tokens).compile()
    metrics = {"compile_cpu_time": time.process_time() - start}
    print(json.dumps({"metrics": metrics, "dimensions": {"step": step}}))
