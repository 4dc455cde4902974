name: maxtext_e2e_cpu
description: Does MaxText train a tiny model here, and is it slower on the newer JAX?
owner: pacecar
tags: [maxtext, jax, cpu]
builds:
  # As on the GPUs, the channels have the same MaxText and differ in JAX.
  stable:
    pip:
      python: "3.12"
      packages:
        - jax==0.12.0.1
        # MaxText declares no dependencies. Training imports these, and the private parts of some.
        - &maxtext [
            maxtext==0.2.7, flax==0.12.12, tokamax==0.0.18, qwix==0.1.10, orbax-checkpoint==0.12.13,
            optax, omegaconf, pydantic, tensorboardx, aqtp, grain, pathwaysutils, ml-collections,
            jaxtyping, drjax, jinja2, huggingface-hub, transformers, tiktoken, sentencepiece, pillow,
            sympy,
          ]
  nightly:
    pip: {python: "3.12", packages: [jax==0.12.1, *maxtext]}
params: {steps: 40}
env: {JAX_PLATFORMS: cpu, HF_HUB_OFFLINE: 1, NO_GCE_CHECK: true}
# Goodput and its monitors are on by default, and they call Google Cloud.
run: |
  cd "$PACECAR_OUTPUT"
  packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  python -m maxtext.trainers.pre_train.train "$packages/maxtext/configs/base.yml" \
    run_name="$PACECAR_TRIAL" steps="$steps" \
    ${PACECAR_PROFILE:+profiler=xplane skip_first_n_steps_for_profiler=5 profiler_steps=20} \
    base_output_directory="${PACECAR_PROFILE:-$PACECAR_OUTPUT}" metrics_file=metrics.txt \
    hardware=cpu skip_jax_distributed_system=true attention=dot_product \
    dataset_type=synthetic tokenizer_path=unused \
    enable_checkpointing=false jax_cache_dir="" log_config=false \
    enable_goodput_recording=false monitor_goodput=false monitor_step_time_deviation=false \
    enable_gcp_goodput_metrics=false enable_gcp_step_deviation_metrics=false \
    base_emb_dim=128 base_mlp_dim=256 base_num_decoder_layers=2 \
    base_num_query_heads=2 base_num_kv_heads=2 head_dim=64 \
    vocab_size=1024 max_target_length=128 per_device_batch_size=2
timeout: 10m
# Steps are dispatched ahead, so the first reads too fast and the second too slow.
read: {format: maxtext, path: metrics.txt, warmup: 5}
metrics:
  perf/step_time_seconds: {unit: s, better: lower}
  learning/loss: {better: same, threshold: 1%}
# On a shared machine, timings differ by over 10% from one process to the next.
threshold: 10%
rounds: 4
profile: true
