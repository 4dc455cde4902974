import random

import pytest

from benchmark_assets.profiles.comparison import MAX_ROWS, compare_profiles, summarise_profile
from benchmark_assets.profiles.loading import load_profile
from benchmark_assets.profiles.result import ProfileComparison
from benchmark_assets.profiles.wording import top_cause
from tests.benchmark_assets.profiles.trace_writer import Kineto

NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)"


def model(seed=0, attention=lambda layer: 1000, kernel="fmha", extra=None, steps=6, **document):
    """Return a trace of four layers, whose kernels vary by 1% from step to step."""
    trace, jitter = Kineto(**document), random.Random(seed)
    for step in range(steps):
        with trace.step():
            for layer in range(4):
                with trace.within(f"layer_{layer}"):
                    with trace.within("attention"):
                        trace.launch("aten::sdpa", kernel, attention(layer) * jitter.gauss(1, 0.01))
                    with trace.within("mlp"):
                        trace.launch("aten::mm", "gemm", 500 * jitter.gauss(1, 0.01))
            if extra:
                extra(trace, step)
            trace.sync()
    return trace


@pytest.fixture
def compare(tmp_path):
    def compared(before, after):
        sides = []
        for name, traces in (("a", before), ("b", after)):
            for n, trace in enumerate(traces if isinstance(traces, list) else [traces]):
                trace.write(tmp_path / name / f"{n}.pt.trace.json")
            sides.append(load_profile([tmp_path / name]))
        result = compare_profiles(*sides)
        assert sum(cause.added_ms for cause in result.causes) == pytest.approx(result.added_ms)
        assert result.causes[-1].kind == "other"
        return result

    return compared


def clear(comparison):
    return [(cause.kind, cause.name) for cause in comparison.causes if cause.clear]


def test_a_changed_kernel_is_found_below_its_folded_scope(compare):
    result = compare(model(), model(1, lambda layer: 1500, "void at::plain_fusion<4>(float*)"))

    assert clear(result) == [("op", "layer_*/attention/aten::sdpa")]
    assert result.causes[0].added_ms == pytest.approx(2, rel=0.02)
    assert top_cause(result).endswith("whose kernel changed from fmha to plain_fusion")
    assert ProfileComparison.model_validate(result.model_dump(mode="json")) == result


def test_a_renamed_kernel_is_no_difference(compare):
    result = compare(model(), model(1, kernel="another_name"))

    assert clear(result) == []
    assert top_cause(result) == "no difference between the profiles is past the noise"


def test_scopes_that_only_one_profile_has_are_no_difference(compare):
    bare = model()
    bare.events = [e for e in bare.events if not e["name"].startswith(("layer", "att", "mlp"))]

    assert clear(compare(bare, model(1, lambda layer: 1500))) == [("op", "aten::sdpa")]


def test_the_hash_of_a_compiled_graph_is_no_difference(compare):
    def graph(letter):
        def call(trace, step):
            with trace.within(f"## Call CompiledFxGraph {letter * 52} ##"):
                trace.launch("triton_poi_fused_add_3", "triton_poi_fused_add_3", 900)

        return call

    assert clear(compare(model(extra=graph("a")), model(1, extra=graph("b")))) == []


def test_a_layer_that_moved_alone_is_named(compare):
    result = compare(model(), model(1, lambda layer: 1300 if layer == 2 else 1000))

    assert clear(result) == [("op", "layer_2/attention/aten::sdpa")]


def test_a_difference_within_the_spread_of_repeats_is_not_clear(compare):
    before = [model(n, lambda layer, us=us: us) for n, us in enumerate([800, 1200])]
    after = [model(n, lambda layer, us=us: us) for n, us in enumerate([900, 1400])]

    assert clear(compare(before, after)) == []


def test_a_difference_within_the_spread_of_steps_is_not_clear(compare):
    def spike(us):
        return lambda trace, step: trace.launch("aten::sum", "sum", us if step == 2 else 100)

    result = compare(model(extra=spike(100)), model(1, extra=spike(9000)))

    assert (result.causes[0].name, clear(result)) == ("aten::sum", [])


def test_nothing_is_clear_from_one_step_of_each(compare):
    result = compare(model(steps=1), model(1, lambda layer: 2000, steps=1))

    assert clear(result) == []
    assert "Profile several steps" in result.notes[0]


def test_only_exposed_communication_counts(compare):
    def all_reduce(us):
        return lambda trace, step: trace.launch("c10d::allreduce_", NCCL, us, stream=9)

    result = compare(model(extra=all_reduce(3000)), model(1, extra=all_reduce(8000)))

    assert clear(result) == [("communication", "nccl:AllReduce")]
    assert result.before.split.communication_ms == 0
    assert result.after.split.communication_ms == pytest.approx(2, rel=0.05)


def loader(trace, step):
    trace.host("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 9000)


def recompile(trace, step):
    if step == 3:
        trace.host("_compile.compile_inner (dynamo_timed)", 24_000)


def syncs(trace, step):
    for _ in range(10):
        with trace.within("aten::item", "cpu_op"):
            trace.sync()
        trace.now += 300
        trace.launch("aten::sum", "sum", 10)


def tiny_kernels(trace, step):
    trace.sync()
    for _ in range(150):
        trace.now += 20
        trace.launch("aten::add", "add", 1)


def copy(trace, step):
    trace.launch("aten::to", "Memcpy HtoD (Pageable -> Device)", 3000, category="gpu_memcpy")


@pytest.mark.parametrize(
    ("extra", "kind", "name"),
    [
        (loader, "input", "enumerate(DataLoader)"),
        (recompile, "compile", "_compile.compile_inner (dynamo_timed)"),
        (syncs, "sync", "aten::item"),
        (tiny_kernels, "idle", "launch overhead"),
        (copy, "copy", "aten::to/Memcpy HtoD"),
    ],
)
def test_time_outside_compute_gets_its_reason(compare, extra, kind, name):
    top = compare(model(), model(1, extra=extra)).causes[0]

    assert (top.kind, top.name, top.clear) == (kind, name, True)
    # The host's 9 ms and 24 ms count only once the 6 ms of queued kernels have run.
    assert top.added_ms == pytest.approx(3, rel=0.15)


def test_a_backward_op_belongs_to_the_scope_of_its_forward_op(tmp_path):
    trace, link = Kineto(), {"Sequence number": 5}
    with trace.step():
        with trace.within("head"):
            trace.launch("aten::mm", "gemm", 100, **link)
        with trace.within("autograd::engine::evaluate_function: MmBackward0", "cpu_op", 2, **link):
            trace.launch("aten::mm", "gemm", 200, tid=2)

    top = summarise_profile(load_profile([trace.write(tmp_path / "t.json")])).causes[0]

    assert (top.name, top.before_ms) == ("head/aten::mm", pytest.approx(0.3))


def test_a_checkpoint_is_said_to_recompute(compare):
    def trained(is_recomputed):
        trace = Kineto()
        for number in range(4):
            link = {"Sequence number": number}
            with trace.step():
                with trace.within("block"), trace.within("mlp"):
                    trace.launch("aten::mm", "gemm", 1000, **link)
                with trace.within("MmBackward0", "cpu_op", **link):
                    if is_recomputed:
                        with trace.within("mlp"):
                            trace.launch("aten::mm", "gemm", 1000)
                    trace.launch("aten::mm", "gemm", 2000)
        return trace

    assert top_cause(compare(trained(False), trained(True))).endswith(
        "is in block/mlp/aten::mm, which is now recomputed in the backward pass"
    )


def test_steps_follow_the_device_when_the_host_runs_ahead(tmp_path):
    trace = Kineto()
    for _ in range(200):
        with trace.step():
            trace.launch("aten::mm", "gemm", 1000)

    summary = summarise_profile(load_profile([trace.write(tmp_path / "t.json.gz")]))

    assert (summary.before.steps, summary.before_ms) == (200, pytest.approx(1, rel=0.001))


def on_cpu(dtype, us):
    trace = Kineto()
    inputs = {"Input Dims": [[8, 4], [4, 4]], "Input type": [dtype, dtype]}
    for _ in range(4):
        with trace.step():
            with trace.within("enumerate(DataLoader)#_Iter.__next__"):
                trace.host("aten::stack", 300, "cpu_op")
            with trace.within("mlp"), trace.within("aten::linear", "cpu_op", **inputs):
                trace.host("aten::addmm", us, "cpu_op")
    return trace


def test_a_trace_without_kernels_counts_each_outermost_op_once(compare):
    result = compare(on_cpu("float", 1000), on_cpu("double", 2000))

    assert top_cause(result) == (
        "1.0 ms of the 1.0 ms is in mlp/aten::linear, whose type changed from float to double"
    )
    assert result.before.split.compute_ms == pytest.approx(1, rel=0.01)


def cpu_layers(*us):
    trace = Kineto()
    for _ in range(4):
        with trace.step():
            for scope, duration in zip(("attention", "mlp", "head"), us, strict=True):
                with trace.within(scope):
                    trace.host("aten::mm", duration, "cpu_op")
    return trace


@pytest.mark.parametrize(
    ("after", "expected"),
    [((1800, 1800, 1800), []), ((1800, 4000, 1800), [("op", "mlp/aten::mm")])],
)
def test_a_cpu_that_slows_all_ops_alike_is_no_cause(compare, after, expected):
    assert clear(compare(cpu_layers(1000, 1000, 1000), cpu_layers(*after))) == expected


def test_repeats_that_agree_show_that_all_ops_are_slower(compare):
    before, after = ([cpu_layers(*[us + n] * 3) for n in (0, 20)] for us in (1000, 1800))

    assert len(clear(compare(before, after))) == 3


def test_the_one_layer_whose_shape_changed_is_named_though_the_others_are_noisy(compare):
    def layers(seed, width):
        trace, jitter = Kineto(), random.Random(seed)
        for _ in range(6):
            with trace.step():
                for layer, size in enumerate([4, width]):
                    with trace.within(f"layer_{layer}"):
                        us = 1000 * size / 4 if layer else jitter.choice([300, 3000, 9000])
                        trace.host("aten::mm", us, "cpu_op", **{"Input Dims": [[size]]})
        return trace

    result = compare(layers(0, 4), layers(1, 6))

    assert clear(result) == [("op", "layer_1/aten::mm")]


def ranks(slow_by_us=0, network_us=1000):
    def rank(number):
        own_us = slow_by_us * (number == 2)

        def all_reduce(trace, step):
            trace.launch("aten::embedding", "gather", 100 + own_us)
            trace.launch("c10d::allreduce_", NCCL, network_us + slow_by_us - own_us)

        return model(number, extra=all_reduce, distributedInfo={"rank": number, "world_size": 4})

    return [rank(number) for number in range(4)]


def test_a_slow_rank_is_named_before_the_network(compare):
    result = compare(ranks(), ranks(slow_by_us=2000))

    assert clear(result) == [("op", "aten::embedding")]
    assert top_cause(result).startswith("rank 2 is slow: 2.0 ms of the 2.0 ms is in")


def test_the_network_is_blamed_when_no_rank_is_slow(compare):
    result = compare(ranks(), ranks(network_us=3000))

    assert (clear(result), result.slow_rank) == ([("communication", "nccl:AllReduce")], None)


def test_a_folder_may_hold_repeats_of_ranks(compare):
    result = compare(ranks() * 2, ranks())

    assert (result.before.repeats, result.before.ranks, result.after.repeats) == (2, 4, 1)


def without_late_kernels():
    trace = model(1, lambda layer: 2000)
    trace.events = [e for e in trace.events if e["cat"] != "kernel" or e["ts"] < 1.03e6]
    return trace


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (lambda: model(1, lambda layer: 2000, gpu="A100"), "(NVIDIA H100 against A100)"),
        (lambda: model(distributedInfo={"world_size": 8}), "world size differs (2 against 8)"),
        (without_late_kernels, "0.pt.trace.json is truncated"),
        (lambda: on_cpu("float", 1000), "(NVIDIA H100 against CPU)"),
    ],
)
def test_some_profiles_are_not_comparable(compare, after, reason):
    result = compare(model(distributedInfo={"world_size": 2}), after())

    assert (result.comparable, clear(result)) == (False, [])
    assert reason in top_cause(result)


def test_the_result_is_bounded(compare):
    def many(trace, step):
        for number in range(100):
            trace.launch(f"custom::op{number}x" + "x" * 1000, "kernel", 200)

    result = compare(model(), model(extra=many))

    assert len(result.causes) == MAX_ROWS + 1
    assert len(result.model_dump_json()) < 12_000
