# Checked against AI-Hypercomputer/maxtext at e591f30cbbf217ed67ef71263ec0538239f9c3b8.
name: maxtext_e2e
description: Does MaxText still train on C4, on one and two A3+ nodes, with tonight's JAX?
owner: pacecar
tags: [maxtext, jax, gpu]
needs:
  vars:
    # Where the two MaxText GPU images are pushed each day, tagged with the date.
    registry: your-registry.example/your-project
    c4_dataset: gs://your-bucket/c4
    maxtext_logs: gs://your-bucket/maxtext-logs
  targets:
    # With no priority, any job that xpk submits would evict a trial.
    a3plus: {kind: kubernetes, context: your-cluster, queue: multislice-queue, priority: medium}
builds:
  stable:  {image: $registry/maxtext_gpu_jax_stable_stack, same_tag: true}
  nightly:
    image: $registry/maxtext_gpu_stable_stack_nightly_jax
    tags: '\d{4}-\d{2}-\d{2}'
    # An image that fell back to a release of JAX would pass without testing tonight's.
    env: {EXPECTED_JAX_VERSION: '.*dev.*'}
trigger: {new_tag: true, cron: "0 7 * * *", timezone: UTC}
target: a3plus
accelerator: h100-mega-80gb-8
matrix:
  nodes: [1, 2]
params:
  steps: 2
  trainer: maxtext.trainers.pre_train.train
  # MaxText's images start in /deps, where its source is.
  base_config: src/maxtext/configs/base.yml
  # More of MaxText's settings, as `key=value key=value`.
  settings: ""
  # GKE's NCCL plugin puts its settings for the A3+ network in this file on each node.
  nccl_profile: /usr/local/nvidia/lib64/nccl-env-profile.sh
env:
  XLA_PYTHON_CLIENT_MEM_FRACTION: 0.65
  TF_FORCE_GPU_ALLOW_GROWTH: true
# The trial's name is the same on all its nodes and on no other trial, so no output folder is shared.
# Without `hardware=gpu` the nodes never join, and each trains alone.
run: |
  if [ -f "$nccl_profile" ]; then
    export NCCL_LIB_DIR="${nccl_profile%/*}"
    . "$nccl_profile"
  fi
  log=$(mktemp)
  python3 -m "$trainer" "$base_config" hardware=gpu \
    base_output_directory="${PACECAR_PROFILE:-$maxtext_logs}" dataset_path="$c4_dataset" \
    steps="$steps" enable_checkpointing=false attention=dot_product $settings \
    ${PACECAR_PROFILE:+profiler=xplane} run_name="$PACECAR_TRIAL" 2>&1 | tee "$log"
  expect() {
    grep -Eq "$1" "$log" || { echo "$2 MaxText's log has no '$1'." >&2; exit 1; }
  }
  devices=$((PACECAR_NODES * GPUS_PER_NODE))
  expect "Num_devices: $devices," "The training did not span all $devices GPUs."
  # MaxText exits with 0 when it cannot load a batch.
  expect "completed step: $((steps - 1))," "The training did not reach its last step."
  for package in Jax Jaxlib; do
    expect "$package Version: ${EXPECTED_JAX_VERSION:-}" "The image holds another $package."
  done
timeout: 300m
read: maxtext
# Two steps are too few to time. A loss that is not finite fails the trial.
metrics:
  learning/loss: {better: same, threshold: 1%}
# A night on which the losses agree takes one round.
rounds: {max: 4}
# It takes effect once a time is judged too, with more `steps`. The target then needs `outputs`.
profile: true
test_name: maxtext-stable-stack-$channel-train-c4-data-${nodes}node
