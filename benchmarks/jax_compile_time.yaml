description: Which release of JAX compiles the demo's model more slowly?
builds:
  stable:  {pip: jax==0.6.2}
  nightly: {pip: jax==0.10.2}
env: {JAX_PLATFORMS: cpu}
files: $workloads/transformer.py
run: python jax_compile_time.py > "$PACECAR_OUTPUT/metrics.jsonl"
read: {format: jsonl, reduce: min}
metrics:
  compile_cpu_time: {unit: s, better: lower}
threshold: 5%
rounds: {min: 3, max: 12}
