"""Holds the readers to real TPU and GPU traces, whose totals were computed by other means."""

from functools import cache

import numpy as np
import pytest

from benchmark_assets.profiles.breakdown import break_down
from benchmark_assets.profiles.comparison import compare_profiles, summarise_profile
from benchmark_assets.profiles.loading import load_profile, read_timeline
from benchmark_assets.profiles.steps import whole_trace
from benchmark_assets.profiles.timeline import Activity
from benchmark_assets.profiles.wording import top_cause
from tests.support.workbench import SHARED

FOLDER = SHARED / "samples/upstream/profiles"
pytestmark = [
    pytest.mark.outside_data,
    pytest.mark.skipif(not FOLDER.exists(), reason="needs the upstream samples"),
]


def path_of(name):
    (path,) = FOLDER.glob(f"*/{name}.*.gz")
    return path


@cache
def profile(name):
    return load_profile([path_of(name)])


def compare(before, after):
    return compare_profiles(profile(before), profile(after))


@pytest.mark.parametrize(
    ("name", "device", "span_ms", "busy_ms", "exposed_nccl_ms"),
    [
        ("tpu_v6e_offload", "TPU:0", 92475.685, 78783.724, None),
        ("mi300_conv_jax06", "GPU:7", 15.761, 3.586, 0),
        ("mi300_conv_jax08", "GPU:7", 90.563, 3.502, 0),
        ("gfx950_attention", "GPU:0", 12.957, 12.133, 0),
        ("v100_tf_bert", "GPU:4", 119.309, 14.984, 0),
        ("v100_resnet_workers4", None, 801.550, 614.413, 0),
        ("v100_resnet_workers0", None, 996.477, 603.558, 0),
        ("v100_resnet_workers0_later", None, 876.066, 602.145, 0),
        ("a100_ddp_nccl", None, 660.551, 157.500, 39.559),
        ("recsys_rank0", None, 1222.847, 547.656, 336.983),
        ("recsys_rank1", None, 1231.186, 580.050, 303.523),
        ("hta_control", None, 464.594, 388.587, 87.921),
        ("hta_test", None, 745.239, 717.943, 73.298),
        ("h100_bert", None, 3.908, 0.309, 0),
        ("mi300_bert", None, 3.496, 0.391, 0),
        ("rocm_graph_decode", None, 10.743, 10.718, 0),
    ],
)
def test_totals_over_the_whole_file(name, device, span_ms, busy_ms, exposed_nccl_ms):
    timeline = read_timeline(path_of(name))
    (chosen,) = [one for one in timeline.devices if device in (None, one.name)]

    found = break_down(timeline, chosen._replace(steps=whole_trace(chosen.work)))

    activity = np.array([label.activity for label in found.labels])
    assert found.mean_ms.sum() == pytest.approx(span_ms, rel=0.01)
    assert found.mean_ms[activity <= Activity.CONTAINER].sum() == pytest.approx(busy_ms, rel=0.01)
    if exposed_nccl_ms is not None:
        exposed_ms = found.mean_ms[activity == Activity.COMMUNICATION].sum()
        assert exposed_ms == pytest.approx(exposed_nccl_ms, rel=0.01)
    assert not timeline.truncation


@pytest.mark.parametrize(
    ("name", "steps", "step_ms"),
    [
        ("tpu_v6e_offload", 100, 784.123),
        ("v100_resnet_workers4", 6, 139.7),
        ("v100_resnet_workers0", 6, 174.8),
        ("a100_ddp_nccl", 3, 222.442),
        ("recsys_rank0", 2, 615.120),
        ("recsys_rank1", 2, 619.271),
        ("h100_bert", 1, 4.426),
        ("mi300_bert", 1, 4.007),
    ],
)
def test_step_times(name, steps, step_ms):
    summary = summarise_profile(profile(name))

    assert (summary.before.steps, summary.before_ms) == (steps, pytest.approx(step_ms, rel=0.01))


@pytest.mark.parametrize("before", ["v100_resnet_workers4", "v100_resnet_workers0_later"])
def test_the_loader_is_blamed_and_no_op(before):
    result = compare(before, "v100_resnet_workers0")

    assert result.comparable
    assert [cause.kind for cause in result.causes if cause.clear] == ["input"]
    assert result.causes[0].kind == "input"


def test_renamed_kernels_are_matched_and_the_gaps_grow():
    result = compare("mi300_conv_jax06", "mi300_conv_jax08")

    (op,) = [cause for cause in result.causes if cause.kind == "op"]
    assert result.comparable
    assert (op.before_ms, op.after_ms) == pytest.approx((0.717, 0.700), rel=0.01)
    assert not op.clear
    assert result.after.split.idle_ms - result.before.split.idle_ms > result.added_ms


def test_another_gpu_and_world_size_are_not_comparable():
    result = compare("hta_control", "hta_test")

    assert "not comparable: the hardware differs" in top_cause(result)
    assert "The world size differs (8 against 2)." in result.notes


def test_one_model_on_two_vendors_gpus_is_matched_by_scope():
    result = compare("h100_bert", "mi300_bert")

    ops = [cause for cause in result.causes if cause.kind == "op"]
    assert not result.comparable
    assert "host-bound" in result.notes[-1]
    assert ops
    assert all(cause.before_ms and cause.after_ms for cause in ops)
