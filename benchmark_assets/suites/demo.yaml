name: demo
description: Does the newer JAX train a small transformer slower than the older one, here?
owner: pacecar
tags: [jax, cpu]
builds:
  # The older release has no wheels for Python 3.14.
  stable:  {pip: {packages: jax==0.6.2, python: ">=3.11,<3.14"}}
  nightly: {pip: {packages: jax==0.10.2, python: ">=3.11,<3.14"}}
params: {layers: 2, width: 128, heads: 4, sequence: 128, batch: 4, steps: 30}
env: {JAX_PLATFORMS: cpu}
files: $workloads/transformer.py
run: python "$PACECAR_FILES/transformer.py"
timeout: 5m
read: {format: jsonl, path: metrics.jsonl, warmup: 3}
metrics:
  step_time: {unit: s, better: lower}
  compile_time: {unit: s, better: lower}
# On a shared machine, timings differ by over 10% from one process to the next. Taking turns
# every few steps cancels most of that.
lockstep: true
threshold: 10%
rounds: {min: 3, max: 12}
profile: true
