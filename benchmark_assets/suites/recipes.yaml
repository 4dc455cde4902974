name: recipes
description: MaxText training recipes on GKE, one Helm release for each trial.
tags: [gpu, maxtext, helm]
needs:
  vars:
    registry: your-registry.example/your-project
    # A checkout with recipes/ and values/. The one in recipe_library/ has a few examples.
    recipes_folder: recipe_library
  # The charts always use the namespace `default`, and have no value for a priority.
  targets:
    a3mega: {kind: helm, context: your-a3mega-cluster, outputs: gs://your-bucket}
    a3ultra: {kind: helm, context: your-a3ultra-cluster, queue: a3-ultra, outputs: gs://your-bucket}
    a4: {kind: helm, context: your-a4-cluster, outputs: gs://your-bucket}
  programs:
    helm: Install Helm 3.13 or later, as https://helm.sh/docs/intro/install describes.
builds:
  stable:  {image: $registry/maxtext_gpu_jax_stable_stack, same_tag: true}
  nightly:
    image: $registry/maxtext_gpu_stable_stack_nightly_jax
    tags: '\d{4}-\d{2}-\d{2}'
    # An image that fell back to a release of JAX would pass without testing tonight's.
    env: {EXPECTED_JAX_VERSION: '.*dev.*'}
trigger: {cron: "0 9 * * 2,3,4,6"}

cases_from:
  folder: $recipes_folder/recipes
  only: "*_maxtext*"
  name: '(?P<hardware>a3mega|a3ultra|a4)_(?P<model>[^_]+)_(?P<gpus>\d+)gpus_(?P<named_precision>[^_]+)_(?P<framework>maxtext)(_pgle)?'
  keys: [per_device_batch_size, max_target_length]
  optional:
    quantization: ""
    gradient_accumulation_steps: 1
    opt_type: adamw
    profiler: ""
    skip_first_n_steps_for_profiler: 1
    profiler_steps: 5
params: {software_id: jax_maxtext, steps: 20, trainer: maxtext.trainers.pre_train.train}
env: {RECIPE: /workload/configs/recipe.yml}
computed:
  nodes: max(gpus // 8, 1)
  model_id: model.replace(".", "-")
  # Against the bf16 peak, a run in fp8 would show twice its MFU, whatever its file is called.
  precision: '"fp8" if "fp8" in quantization else named_precision'
  global_batch: per_device_batch_size * gpus * gradient_accumulation_steps
  # The step after the profiler's last is slow too: it writes the profile.
  skipped: skip_first_n_steps_for_profiler + profiler_steps + 1 if profiler else 2

target: $hardware
timeout: 15m
helm:
  git: https://github.com/AI-Hypercomputer/gpu-recipes
  commit: 2e1fd5efbf1af9c08f8ac50b9d7fef2cfa675b68
  chart: src/helm-charts/$hardware/jobset
  values:
    - $recipes_folder/values/${stem}_values.yaml
    - $recipes_folder/values/${hardware}_${framework}_values.yaml
  set: {workload.gpus: $gpus, workload.configPath: /workload/configs, workload.configFile: recipe.yml}
  # The charts' own launcher for MaxText calls a file that is gone, and succeeds after a crash.
  set_file: {workload_config: $file, workload_launcher: recipe_launcher/launch.sh}
  keys: {env: workload.envs}
  note_machines: true
  outputs: {folder: maxtext, files: events*}
overrides:
  a3mega_*: {accelerator: h100-mega-80gb-8}
  a3ultra_*: {accelerator: h200-141gb-8}
  a4_*: {accelerator: b200-8}
  "*-70b_*_bf16_*": {timeout: 20m}
  "*-405b_*_bf16_*": {timeout: 40m}
  "*-405b_*_fp8_*": {timeout: 30m}
  "a3mega_*-70b_*_bf16_*": {timeout: 25m}
  "a3mega_*-70b_*_fp8_*": {timeout: 20m}
  "a3mega_*-405b_*_bf16_*": {timeout: 50m}
  "a3mega_*-405b_*_fp8_*": {timeout: 40m}

read: {format: tensorboard, path: "**/events*", warmup: $skipped, cooldown: 2}
derive:
  step_time: perf_step_time_seconds
  tokens_per_second: global_batch * max_target_length / step_time
  mfu: perf_per_device_tflops_per_sec / peak_tflops
  num_steps: step_count
# MFU is stored and not judged: it also moves when MaxText changes how it counts FLOPs.
metrics:
  step_time: {unit: s, better: lower}
rounds: {max: 4}
profile: true
profile_rounds: 2
