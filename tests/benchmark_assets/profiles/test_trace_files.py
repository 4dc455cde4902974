import contextlib
import gzip
import json
import random
import zipfile

import pytest

from benchmark_assets.profiles import files
from benchmark_assets.profiles.comparison import summarise_profile
from benchmark_assets.profiles.loading import find_traces, load_profile
from resources.errors import PacecarError
from tests.benchmark_assets.profiles.trace_writer import Kineto, Plane, write_xspace


@pytest.fixture
def kineto(tmp_path):
    trace = Kineto()
    for _ in range(3):
        with trace.step():
            trace.launch("aten::mm", "gemm", 1000)
    return trace.write(tmp_path / "any_name.json")


@pytest.fixture
def xspace(tmp_path):
    gpu = Plane("/device:GPU:0")
    for run in range(8):
        gpu.add("Stream #1", "fusion", run * 100, 50, hlo_op="fusion.1", hlo_module="jit_f")
    return write_xspace(tmp_path / "host.xplane.pb", gpu)


def test_only_traces_are_found(tmp_path, kineto, xspace):
    chrome = json.dumps({"traceEvents": [{"ph": "X", "name": "build", "cat": "action"}]})
    (tmp_path / "host.trace.json.gz").write_bytes(gzip.compress(chrome.encode()))
    (tmp_path / "metrics.json").write_text('{"schemaVersion": 1, "loss": 2}')
    (tmp_path / "broken.json.gz").write_bytes(b"\x1f\x8b junk")
    (tmp_path / "folder.xplane.pb").mkdir()

    assert find_traces(tmp_path) == [kineto, xspace]


def test_a_trace_may_be_in_a_zip_archive(tmp_path, kineto):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(kineto, "trace.json")

    zipped, plain = (summarise_profile(load_profile([p])) for p in (tmp_path / "a.zip", kineto))

    assert zipped == plain


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"step,loss\n", "is not a trace"),
        (b'{"loss": 1}', "has no traceEvents"),
        (b'{"traceEvents": []}', "holds no ops or kernels"),
        (b'{"traceEvents": [{"ph": "X", "cat": "kernel", "na', "is damaged"),
        (b'{"traceEvents": [{"ph": "X", "cat": "kernel", "name": "a"}]}', "a field is missing"),
        (b'{"traceEvents": ' + b"[" * 100_000, "is damaged"),
        (b"\x0a\x7fcut short", "does not parse as XSpace"),
        (gzip.compress(b'{"traceEvents": []}', mtime=0)[:-9], "can't be unpacked"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)

    with pytest.raises(PacecarError, match=f"bad .*{message}|bad {message}"):
        load_profile([tmp_path / "bad"])


@pytest.mark.parametrize("format", ["kineto", "xspace"])
def test_a_changed_byte_never_ends_in_a_crash(request, format):
    path = request.getfixturevalue(format)
    whole, chance = path.read_bytes(), random.Random(0)
    for _ in range(100):
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] = chance.choice(b'\x00\x01\x7f\xff-09e"[')
        path.write_bytes(changed)
        with contextlib.suppress(PacecarError):
            summarise_profile(load_profile([path]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("duration", [float("nan"), 1e300])
def test_a_step_without_a_sensible_length_is_damage(tmp_path, duration):
    trace = Kineto()
    trace.add("user_annotation", "ProfilerStep#0", trace.now, duration)
    trace.launch("aten::mm", "gemm", 1000)

    with pytest.raises(PacecarError, match="is damaged"):
        load_profile([trace.write(tmp_path / "a.json")])


def test_too_many_devices_are_refused(tmp_path):
    trace = Kineto()
    for device in range(257):
        trace.add("kernel", "gemm", 0, 1, device=device)

    with pytest.raises(PacecarError, match="257 devices, and the limit is 256"):
        load_profile([trace.write(tmp_path / "a.json")])


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.xplane.pb").open("wb") as file:
        file.truncate(files.MAX_TRACE_BYTES + 1)

    with pytest.raises(PacecarError, match=r"1,024 MiB.*Profile fewer steps"):
        load_profile([tmp_path])


@pytest.mark.parametrize("members", [1, 17])
def test_filler_is_refused_whatever_size_it_states(tmp_path, members):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b" " * (17 * 2**20 // members)) * members)

    with pytest.raises(PacecarError, match="unpacks to over 500 times its size"):
        load_profile([tmp_path / "a.gz"])
