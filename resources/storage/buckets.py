"""Reads and writes folders in Cloud Storage, or in the emulator at `$STORAGE_EMULATOR_HOST`."""

import mimetypes
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from resources.errors import PacecarError, Unavailable
from resources.folders import files_in

_URL = re.compile(r"gs://([a-z0-9][a-z0-9._-]{1,220}[a-z0-9])(?:/(.*))?")
_TIMEOUT_S = 60
_RETRY_FOR_S = 120.0


def folder_or_bucket(place: str) -> str:
    """Return a path or a bucket's URL, and raise ValueError for any other URL."""
    return str(BucketFolder.parse(place)) if ":/" in place else place


@dataclass(frozen=True)
class BucketFolder:
    """Stands for the objects under a prefix. Making one uses neither network nor credentials."""

    bucket: str
    prefix: str = ""
    """The prefix has no slash at either end."""

    @classmethod
    def parse(cls, url: str) -> "BucketFolder":
        if not (match := _URL.fullmatch(url)):
            raise ValueError(f"{url!r} is not a bucket. Write it as in gs://my-bucket/folder.")
        return cls(match[1], (match[2] or "").strip("/"))

    def __truediv__(self, name: str) -> "BucketFolder":
        return BucketFolder(self.bucket, f"{self.prefix}/{name}".strip("/"))

    def __str__(self) -> str:
        return f"gs://{self.bucket}/{self.prefix}".rstrip("/")

    @property
    def console_url(self) -> str:
        return "https://console.cloud.google.com/storage/browser/" + quote(str(self)[5:])

    def check(self) -> None:
        """Raise a `PacecarError` soon unless the folder can be listed."""
        with self._explained("list"):
            list(self._objects(max_results=1, retry=None))

    def make(self) -> None:
        """Write the empty object that Cloud Storage FUSE shows as a folder."""
        with self._explained("write to"):
            blob = _client().bucket(self.bucket).blob(self._start)
            blob.upload_from_string(b"", timeout=_TIMEOUT_S, retry=_retry())

    def upload(self, folder: Path) -> None:
        """Copy a folder's files here. Links are left out: they may point anywhere."""
        with self._explained("write to"):
            bucket = _client().bucket(self.bucket)
            for path in files_in(folder):
                blob = bucket.blob((self / path.relative_to(folder).as_posix()).prefix)
                blob.upload_from_filename(str(path), timeout=_TIMEOUT_S, retry=_retry())

    def download(self, folder: Path, is_wanted: Callable[[str], bool] = bool) -> None:
        """Copy objects into a folder, except those whose names would lead out of it."""
        with self._explained("read"):
            for blob in self._objects(retry=_retry()):
                parts = blob.name.removeprefix(self._start).split("/")
                # An empty last part is the placeholder of a folder.
                if not {"", ".", ".."} & set(parts) and is_wanted("/".join(parts)):
                    path = folder.joinpath(*parts)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    blob.download_to_filename(str(path), timeout=_TIMEOUT_S, retry=_retry())

    def delete(self) -> None:
        """Remove every object. One that is already gone is no error."""
        from google.api_core.exceptions import NotFound

        with self._explained("delete from"):
            for blob in list(self._objects(retry=_retry())):
                with suppress(NotFound):
                    blob.delete(timeout=_TIMEOUT_S, retry=_retry())

    def names(self, with_retries: bool = True) -> set[str]:
        """Return all objects' relative names. By default, retry through an outage."""
        with self._explained("list"):
            found = self._objects(retry=_retry() if with_retries else None)
            return {blob.name.removeprefix(self._start) for blob in found} - {""}

    def read(self, name: str) -> bytes:
        with self._explained("read"):
            return bytes(self._blob(name).download_as_bytes(timeout=_TIMEOUT_S, retry=_retry()))

    def tail(self, name: str, most_bytes: int) -> bytes | None:
        """Return the end of an object, or None if there is none. An outage is not waited out."""
        with self._explained("read"):
            bucket, once = _client().bucket(self.bucket), {"timeout": _TIMEOUT_S, "retry": None}
            if (blob := bucket.get_blob((self / name).prefix, **once)) is None:
                return None
            start = blob.size - most_bytes if blob.size > most_bytes else None
            return bytes(blob.download_as_bytes(start=start, **once))[-most_bytes:]

    def write(self, name: str, data: bytes) -> None:
        """Replace an object at once. A browser gets its type, and keeps no stale copy."""
        with self._explained("write to"):
            blob = self._blob(name)
            blob.cache_control = "no-cache"
            kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
            blob.upload_from_string(data, kind, timeout=_TIMEOUT_S, retry=_retry())

    def remove(self, name: str) -> None:
        """Remove one object. One that is already gone is no error."""
        from google.api_core.exceptions import NotFound

        with self._explained("delete from"), suppress(NotFound):
            self._blob(name).delete(timeout=_TIMEOUT_S, retry=_retry())

    def _blob(self, name: str) -> Any:
        return _client().bucket(self.bucket).blob((self / name).prefix)

    @property
    def _start(self) -> str:
        return f"{self.prefix}/" if self.prefix else ""

    def _objects(self, **options: Any) -> Any:
        return _client().list_blobs(self.bucket, prefix=self._start, timeout=_TIMEOUT_S, **options)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        from google.api_core import exceptions
        from google.auth.exceptions import GoogleAuthError

        from resources.google_auth import is_token_outage

        failed = f"Could not {action} {self}"
        try:
            yield
        except GoogleAuthError as error:
            if is_token_outage(error):
                said = " ".join(str(error).split())[:400].rstrip(".")
                raise Unavailable(f"{failed}: Google gave no token: {said}.") from None
            fix = "Run `gcloud auth application-default login`, or use a service account."
            raise PacecarError(f"{failed}: no valid Google credentials. {fix}") from None
        except (exceptions.Unauthorized, exceptions.Forbidden):
            fix = "Grant this account roles/storage.objectUser on the bucket."
            raise PacecarError(f"{failed}: access was denied. {fix}") from None
        except exceptions.NotFound:
            raise PacecarError(f"{failed}: not found. Check the bucket's name.") from None
        except (exceptions.GoogleAPIError, OSError) as error:
            raise Unavailable(f"{failed}: {error}") from None


def _retry() -> Any:
    from google.cloud.storage.retry import DEFAULT_RETRY

    return DEFAULT_RETRY.with_timeout(_RETRY_FOR_S)


def _client() -> Any:
    return _client_for(os.environ.get("STORAGE_EMULATOR_HOST", ""))


@cache
def _client_for(emulator: str) -> Any:
    from google.cloud.storage import Client

    # Objects need no project, and an emulator is never shown real credentials.
    return Client.create_anonymous_client() if emulator else Client(project=None)
