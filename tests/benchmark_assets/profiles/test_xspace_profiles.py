import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmark_assets.profiles.comparison import compare_profiles, summarise_profile
from benchmark_assets.profiles.loading import find_traces, load_profile
from benchmark_assets.profiles.names import kernel_name, scope_and_op
from benchmark_assets.profiles.wording import causes_of, top_cause
from benchmark_assets.profiles.xspace_events import MISSING, decode_events
from tests.benchmark_assets.profiles.trace_writer import Plane, field, write_xspace


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("jit(f)/jit(main)/layer_1/mlp/dot_general:", ("layer_1/mlp", "dot_general")),
        ("jit(f)/transpose(jvp(layer_1))/mlp/mul", ("layer_1/mlp", "mul (backward)")),
        ("jit(f)/jvp(a/b)/while/body/jit(relu)/max", ("a/b", "relu/max")),
        ("jit(f)/jvp()/ab,bc->ac/dot_general", ("", "f/ab,bc->ac/dot_general")),
        (
            "jit(f)/transpose(jvp(a))/b/jvp(a)/b/checkpoint/rematted_computation/tanh",
            ("a/b", "tanh (recomputed)"),
        ),
        ("gradient_tape/model/dense/MatMul:MatMul", ("model/dense", "MatMul (backward)")),
    ],
)
def test_a_path_splits_into_scope_and_op(path, expected):
    assert scope_and_op(path) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("input_fusion_1", "input_fusion_23.kd"),
        ("ncclKernel_AllReduce(ncclWork*)", "ncclDevKernel_AllReduce(ncclDevComm*, int)"),
        ("void at::native::add<4, float>(int)", "void at::(anonymous namespace)::add<8>(long)"),
    ],
)
def test_a_kernel_keeps_its_name_across_builds(old, new):
    assert kernel_name(old) == kernel_name(new)


NUMBERS = st.integers(-(2**63) + 1, 2**63 - 1)
VALUES = NUMBERS | st.floats() | st.binary(max_size=200)


@settings(max_examples=40)
@given(st.lists(st.tuples(NUMBERS, NUMBERS, st.dictionaries(st.integers(0, 3), VALUES))))
def test_events_decode_to_what_was_encoded(events):
    def stat(key, value):
        number = {int: 4, float: 2, bytes: 5}[type(value)]
        return field(4, field(1, key) * bool(key) + field(number, value))

    def expected(value):
        return {int: lambda: value, bytes: lambda: len(value)}.get(type(value), lambda: MISSING)()

    encoded = [
        field(2, offset) + field(3, length) * bool(length) + b"".join(map(stat, s, s.values()))
        for offset, length, s in events
    ]

    decoded = decode_events(encoded, {0: "a", 2: "b"}, text_id=len)

    assert list(zip(decoded.offset_ps, decoded.duration_ps, strict=True)) == [e[:2] for e in events]
    for key, name in {0: "a", 2: "b"}.items():
        column = decoded.stats.get(name, [MISSING] * len(events))
        assert list(column) == [expected(stats.get(key)) for *_, stats in events]


def tpu(chip=0, attention_us=400, wait_us=100, number=1, around="while/body"):
    """Return five runs of a loop around two layers, followed by an all-reduce and a pause."""
    plane = Plane(f"/device:TPU:{chip}", device_type_string="TPU v5")

    def op(name, start, us, path, category):
        metadata = {"tf_op": f"jit(step)/{path}:", "hlo_category": category}
        clock = {"device_offset_ps": start * 10**6, "device_duration_ps": us * 10**6}
        plane.add("XLA Ops", f"%{name} = bf16[8,128] op()", start, 1, metadata, **clock, scale=1.0)

    loop_us = 2 * attention_us + 10
    for run in range(5):
        start = run * (loop_us + wait_us + 50)
        plane.add("XLA Modules", f"jit_step({number})", start, loop_us + wait_us)
        op("while.1", start, loop_us, "while", "while")
        for layer in range(2):
            path = f"{around}/layer_{layer}/attention/dot_general"
            op(f"fusion.{number + layer}", start + layer * attention_us, attention_us, path, "dot")
        op("all-reduce.3", start + loop_us, wait_us, "psum", "all-reduce")
        plane.add("Async XLA Ops", "%all-reduce-start", start, loop_us)
    return plane


def test_a_tpus_runs_are_its_steps_and_a_loop_gets_only_its_own_time(tmp_path):
    summary = summarise_profile(load_profile([write_xspace(tmp_path / "a.xplane.pb", tpu())]))

    assert {(share.kind, share.name): round(share.before_ms, 6) for share in summary.causes} == {
        ("op", "layer_*/attention/dot_general"): 0.8,
        ("communication", "all-reduce"): 0.1,
        ("idle", "unannotated host time"): 0.05,
        ("op", "step/while"): 0.01,
        ("other", "everything else"): 0,
    }


def test_a_level_of_scope_that_a_release_adds_is_no_difference(tmp_path):
    old = write_xspace(tmp_path / "a.xplane.pb", tpu(around="model"))
    new = write_xspace(tmp_path / "b.xplane.pb", tpu(attention_us=500, around="model/new_wrapper"))

    for sides, added_ms in (((old, new), 0.2), ((new, old), -0.2)):
        causes = compare_profiles(*(load_profile([side]) for side in sides)).causes
        (cause,) = (cause for cause in causes if cause.clear)
        assert cause.name.startswith("model/layer_*/attention")
        assert cause.added_ms == pytest.approx(added_ms)


@pytest.mark.parametrize(("marks_tracing", "on_cpu"), [(True, True), (False, False)])
def test_compilation_before_the_steps_is_compared_by_stage(tmp_path, marks_tracing, on_cpu):
    def profile(name, emitting_ms, marks_tracing):
        paths = []
        for repeat in range(3):
            host, backend_us = Plane("/host:CPU"), 1000 * (emitting_ms + repeat + 500)
            if marks_tracing:
                host.add("python", "trace_to_jaxpr_dynamic", 0, 50_000)
            host.add("python", "backend_compile_and_load", 50_000, backend_us + 100_000)
            host.add("pool", "CpuCompiler::RunBackend", 150_000, backend_us)
            host.add("pool", "Codegen", 150_000, 500_000)
            if on_cpu:
                host.add("ops", "dot", 2_000_000, 1000, hlo_op="dot", hlo_module="jit_step")
            planes = [host] if on_cpu else [host, tpu()]
            paths.append(write_xspace(tmp_path / f"{name}{repeat}.xplane.pb", *planes))
        return load_profile(paths)

    comparison = compare_profiles(profile("a", 100, True), profile("b", 400, marks_tracing))

    assert ("tracing" in [cause.name for cause in comparison.compilation.causes]) == marks_tracing
    said = causes_of(comparison, ["compile_time"])
    assert said.startswith("300.0 ms of the 300.0 ms is compilation in XLA's kernel emitters")
    assert "step" not in said
    assert "compilation" not in causes_of(comparison, ["step_time"])
    without = comparison.model_copy(update={"compilation": None})
    assert "do not hold the compilation" in causes_of(without, ["compile_time"])


def test_a_slow_chip_on_one_of_several_hosts_is_named(tmp_path):
    for host in range(2):
        write_xspace(tmp_path / f"a/old{host}.xplane.pb", tpu(0), tpu(1), host=f"old{host}")
        chips = tpu(0, wait_us=500, number=7), tpu(1, 600 if host else 400, 100 if host else 500, 7)
        write_xspace(tmp_path / f"b/new{host}.xplane.pb", *chips, host=f"new{host}")

    result = compare_profiles(load_profile([tmp_path / "a"]), load_profile([tmp_path / "b"]))

    assert top_cause(result) == (
        "host 1 TPU:1 is slow: 0.40 ms of the 0.40 ms is in layer_*/attention/dot_general"
    )


def test_captures_of_two_hosts_at_different_times_are_repeats(tmp_path):
    for n in range(2):
        task = Plane("Task Environment", profile_start_time=n * 100, profile_stop_time=n * 100 + 50)
        write_xspace(tmp_path / f"{n}.xplane.pb", tpu(), task, host=f"pod{n}")

    assert [len(repeat) for repeat in load_profile([tmp_path]).repeats] == [1, 1]


def test_dropped_buffers_are_not_taken_for_idle_time(tmp_path):
    cut = tpu()
    cut.add("XLA TraceMe", "Trace Buffers Dropped", 0, 100)
    paths = write_xspace(tmp_path / "a.xplane.pb", tpu()), write_xspace(tmp_path / "b.pb", cut)

    result = compare_profiles(*(load_profile([path]) for path in paths))

    assert top_cause(result).startswith("the profiles are not comparable: the trace b.pb is trunc")


def test_a_gpus_idle_time_between_marked_steps_goes_to_the_loader(tmp_path):
    host, gpu = Plane("/host:CPU"), Plane("/device:GPU:0")
    for step in range(4):
        start = step * 1000
        host.add("python", "next_batch", start, 300)
        host.add("python", "train", start + 300, 20, step_num=step)
        host.add("runtime", "cuLaunchKernel", start + 305, 5, correlation_id=step)
        stats = {"correlation_id": step, "hlo_op": "fusion.1", "hlo_module": "jit_f"}
        for line in ("Stream #1(Compute)", "TensorFlow Ops"):
            gpu.add(line, "fusion_1", start + 310, 690, {"name": "jit(f)/mlp/tanh"}, **stats)

    summary = summarise_profile(load_profile([write_xspace(tmp_path / "a.xplane.pb", host, gpu)]))

    assert [(share.kind, share.name, share.before_ms) for share in summary.causes[:2]] == [
        ("op", "mlp/tanh", pytest.approx(0.69)),
        ("input", "next_batch", pytest.approx(0.3)),
    ]


@pytest.mark.parametrize("listed_id", [4, 9], ids=["compiled", "from the cache"])
def test_a_cpus_op_has_its_scope_in_the_program_and_lasts_until_its_end_mark(tmp_path, listed_id):
    def computation(key, name, opcode, path, called=b""):
        instruction = field(1, name) + field(2, opcode) + field(7, field(2, path)) + called
        return field(3, field(2, instruction) + field(5, key))

    module = computation(1, "dot.1", "dot", "jit(f)/mlp/dot_general")
    module += computation(2, "fusion.2", "fusion", "jit(f)/residual/add", field(38, 1))
    programs, host = Plane("/host:metadata"), Plane("/host:CPU")
    programs.describe(f"jit_f({listed_id})", **{"Hlo Proto": field(1, module)})
    for run in range(3):
        stats = {"hlo_op": "fusion.2", "hlo_module": "jit_f", "program_id": 4, "run_id": run}
        host.add("tf_XLAPjRtCpuClient/1", "fusion.2", run * 1000, 5, **stats)
        host.add("tf_XLAEigen/2", "end: fusion.2", run * 1000 + 800, 0)

    summary = summarise_profile(load_profile([write_xspace(tmp_path / "a.pb", programs, host)]))

    top = summary.causes[0]
    assert (top.name, top.before_ms, summary.before_ms) == pytest.approx(
        ("mlp/dot_general", 0.8, 1)
    )


CAPTURE = """
import sys, time
import jax, jax.numpy as jnp

@jax.jit
def step(x):
    with jax.named_scope("attention"):
        return jnp.tanh(x @ x)

x = step(jnp.ones((256, 256))).block_until_ready()
for folder, pause_s in zip(sys.argv[1:], (0, 0.1)):
    with jax.profiler.trace(folder):
        for number in range(5):
            with jax.profiler.StepTraceAnnotation("train", step_num=number):
                with jax.profiler.TraceAnnotation("load_batch"):
                    time.sleep(pause_s)
                step(x).block_until_ready()
"""


@pytest.mark.slow
def test_a_real_jax_capture_is_read(tmp_path):
    folders = tmp_path / "a", tmp_path / "b"
    subprocess.run([sys.executable, "-c", CAPTURE, *folders], check=True)

    result = compare_profiles(*(load_profile([folder]) for folder in folders))

    assert len(find_traces(folders[0])) == 1
    assert (result.causes[0].kind, result.causes[0].name) == ("input", "load_batch")
    assert result.before.steps == 5
    assert any(cause.name.startswith("attention") for cause in result.causes)
