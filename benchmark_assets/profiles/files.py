"""Finds traces, and reads their bytes within a limit."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from resources.errors import PacecarError

MAX_TRACE_BYTES = 2**30
MAX_PACKING_RATIO = 500
"""Real traces shrink to between a 5th and a 40th. Only filler shrinks this much."""
MAX_TRACES = 4096

_ANY_RATIO_BYTES = 2**24
_CHUNK_BYTES = 2**22
_HEAD_BYTES = 2**18
_TRACE_NAME = re.compile(r"(xplane\.pb|\.pt\.trace\.json)(\.gz|\.zip)?$")
_JSON_NAME = re.compile(r"\.json(\.gz|\.zip)?$")
_KINETO_MARK = re.compile(rb'"deviceProperties"|"cat": ?"(cpu_op|[kK]ernel|Operator|cuda_runtime)"')
_EVENTS_MARK = re.compile(rb'"traceEvents"|"distributedInfo"|"ph": ?"X"')
CAPTURE_AGAIN = "Capture it again, and let the profiler stop before the process ends."


def find_traces(folder: Path) -> list[Path]:
    """Return the XSpace and Kineto traces at any depth of a folder, sorted by path."""
    return sorted(path for path in folder.rglob("*") if _is_trace(path))


def _is_trace(path: Path) -> bool:
    if _TRACE_NAME.search(path.name):
        return path.is_file()
    if not _JSON_NAME.search(path.name) or not path.is_file():
        return False
    # `export_chrome_trace` takes any name, and JAX and Bazel write Chrome traces of their own.
    try:
        with _opened(path) as file:
            head = file.read(_HEAD_BYTES)
    except PacecarError:
        return False
    is_kineto = _KINETO_MARK.search(head) or b'"schemaVersion"' in head
    return bool(is_kineto and _EVENTS_MARK.search(head))


def read_trace(path: Path) -> bytes:
    """Return a trace's bytes, unpacked if they are zipped. Refuse a trace past the limits."""
    size = path.stat().st_size
    if size > MAX_TRACE_BYTES:
        raise _too_large(path)
    most = min(MAX_TRACE_BYTES, max(_ANY_RATIO_BYTES, size * MAX_PACKING_RATIO))
    with _opened(path) as file:
        if not isinstance(file, gzip.GzipFile | zipfile.ZipExtFile):
            return file.read(size)
        # The stated size refuses most files at once. It can be wrong, so the bytes are counted too.
        stated, total, chunks = _stated_size(path, file), 0, []
        while stated <= most and total <= most and (chunk := file.read(_CHUNK_BYTES)):
            chunks.append(chunk)
            total += len(chunk)
    if max(stated, total) > MAX_TRACE_BYTES:
        raise _too_large(path)
    if max(stated, total) > most:
        raise PacecarError(
            f"{path} unpacks to over {MAX_PACKING_RATIO} times its size, which is the limit. "
            "If it is a real trace, unpack it first."
        )
    return b"".join(chunks)


def _stated_size(path: Path, file: gzip.GzipFile | zipfile.ZipExtFile) -> int:
    if isinstance(file, zipfile.ZipExtFile):
        with zipfile.ZipFile(path) as archive:
            return archive.getinfo(file.name).file_size
    with path.open("rb") as packed:
        size = packed.seek(0, 2)
        packed.seek(max(0, size - 4))
        stated = int.from_bytes(packed.read(4), "little")
    # A file that was cut short ends in arbitrary bytes, and deflate packs 1,032 to 1 at most.
    return stated if size > _ANY_RATIO_BYTES // 1032 and stated <= size * 1032 else 0


def _too_large(path: Path) -> PacecarError:
    return PacecarError(
        f"{path} is cut short or holds over {MAX_TRACE_BYTES // 2**20:,} MiB, which is the limit "
        "for a trace. Profile fewer steps, or turn off Python stacks."
    )


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes] | BufferedIOBase]:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
            file.seek(0)
            if magic.startswith(b"\x1f\x8b"):
                yield gzip.GzipFile(fileobj=file)
            elif magic == b"PK\x03\x04":
                archive = zipfile.ZipFile(file)
                members = [member for member in archive.infolist() if not member.is_dir()]
                if len(members) != 1:
                    raise PacecarError(
                        f"{path} holds {len(members):,} files. Unpack it, and name the folder."
                    )
                yield archive.open(members[0])
            else:
                yield file
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, RuntimeError) as error:
        raise PacecarError(f"{path} can't be unpacked: {error}. {CAPTURE_AGAIN}") from None
    except OSError as error:
        raise PacecarError(f"{path} can't be read: {error.strerror or error}.") from None
