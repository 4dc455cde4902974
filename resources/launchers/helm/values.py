"""Turns a trial's request into the values of its release. Nothing here runs helm."""

import base64
import json
import os
import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from resources.errors import PacecarError
from resources.launchers.base import Request
from resources.launchers.helm.chart_files import ChartFiles
from resources.launchers.helm.settings import HelmTarget
from resources.launchers.helm.spec import HelmSpec
from resources.launchers.kubernetes.worker_command import literal
from resources.launchers.machine_readings import machine_script
from resources.launchers.profiles import PROFILE_VARIABLE
from resources.model.records import fingerprint
from resources.secrets import Masker, secrets_in
from resources.storage.buckets import BucketFolder

_MAX_NAME = 37
"""Helm allows 53 characters, but a pod named RELEASE-abcd-workload-0-127-abcde must fit 63."""
_SECRET_FIX = "Put it in a Kubernetes Secret, and have the chart name that."


def release_name(request: Request) -> str:
    name = request.name
    return name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME - 13]}-{fingerprint(name)[:12]}"


def profile_name(request: Request) -> str:
    """Return the name of the folder that all pods of a profiled release write their profiles to."""
    return f"{release_name(request)}-profile"


def spec_of(request: Request, target: HelmTarget) -> HelmSpec:
    """Return the request's `helm` key, and refuse settings that a release would silently drop."""
    if not (spec := request.helm):
        raise PacecarError("A helm target installs a chart. Give the suite a `helm` key.")
    unused = {
        "`run`": request.run.strip(),
        "`setup`": request.setup,
        "`before_trial`": request.before_trial,
        "`files`": request.files,
        "a build's `git`": request.build.git,
    }
    if given := [what for what, value in unused.items() if value]:
        fix = "Remove it, and pass what the chart needs by `helm.set` or `helm.set_file`."
        raise PacecarError(f"The chart decides what runs, so {given[0]} has no effect. {fix}")
    if request.build.env and not spec.keys.env:
        raise PacecarError(
            f"The {request.channel} build's `env` would not reach the pods. Name the chart's "
            "list of variables, as in `helm: {keys: {env: workload.envs}}`."
        )
    if (spec.outputs or spec.keys.volume) and not target.outputs:
        fix = "Give it `outputs` in pacecar.yaml: a bucket, or a volume and its path."
        raise PacecarError(f"The suite's chart writes outputs, but its target has none. {fix}")
    if spec.keys.bucket and not (target.outputs and target.outputs.bucket):
        fix = "Give it `outputs: gs://my-bucket` in pacecar.yaml."
        raise PacecarError(f"The suite has `helm.keys.bucket`, but its target has none. {fix}")
    has_bucket = target.outputs and target.outputs.bucket
    if request.profile and not (
        spec.keys.env and spec.outputs and (spec.outputs.mount or has_bucket)
    ):
        raise PacecarError(
            "The chart's pods would have no $PACECAR_PROFILE. Give the suite `helm.keys.env` and "
            "`helm.outputs`, with `mount` if the target's `outputs` is a volume."
        )
    return spec


@dataclass(frozen=True)
class Values:
    request: Request
    target: HelmTarget
    files: ChartFiles

    def single(self) -> dict[str, Any]:
        """Return the single values by their keys in the chart. They override the values file."""
        spec = self.files.spec
        values = {key: text and _typed(text) for key, text in spec.set.items()}
        values |= spec.set_string
        self._refuse_secrets(values)
        for role, value in self._provided().items():
            values |= dict.fromkeys(getattr(spec.keys, role), value)
        return values | {key: self._env(key) for key in spec.keys.env}

    def arguments(self) -> list[str]:
        # `--values` is read as CSV, and `--set-file` like `--set`.
        values = self.files.values
        if values and re.search('[,"]', values):
            values = '"' + values.replace('"', '""') + '"'
        files = {key: self.files.path(name) for key, name in self.files.spec.set_file.items()}
        return [
            *([f"--values={values}"] if values else []),
            *(_assignment(key, value) for key, value in self.single().items()),
            *(f"--set-file={key}={_escaped(path)}" for key, path in files.items()),
        ]

    def _provided(self) -> dict[str, Any]:
        request, target, store = self.request, self.target, self.target.outputs
        if not request.build.image:
            raise PacecarError(f"A chart runs an image. Give the {request.channel} build one.")
        provided = {
            "image": request.build.image.reference,
            "name": release_name(request),
            "namespace": target.namespace,
            "nodes": request.nodes,
            "queue": target.queue,
            "volume": store and store.volume_source(),
            "bucket": store and store.bucket and BucketFolder.parse(store.bucket).bucket,
        }
        return {role: value for role, value in provided.items() if value}

    def _env(self, key: str) -> Any:
        variables = self.request.variables()
        store, outputs = self.target.outputs, self.files.spec.outputs
        if outputs and store and store.bucket:
            variables["PACECAR_OUTPUT_URL"] = str(BucketFolder.parse(store.bucket) / outputs.folder)
        if outputs and self.request.profile:
            inside = PurePosixPath(outputs.folder, profile_name(self.request))
            top = outputs.mount or str(store and store.bucket)
            variables[PROFILE_VARIABLE] = f"{top.rstrip('/')}/{inside}"
        if self.files.spec.note_machines:
            # Many charts put a value between quotes without escaping it.
            variables["PACECAR_NOTE_MACHINE"] = base64.b64encode(machine_script().encode()).decode()
        ours = {name: literal(value) for name, value in variables.items()}
        there = self.files.value_at(key)
        if isinstance(there, dict):
            return there | ours  # `--set-json` replaces what a values file has at the key.
        listed = there if isinstance(there, list) else []
        kept = [e for e in listed if not (isinstance(e, dict) and e.get("name") in ours)]
        return [*kept, *({"name": name, "value": value} for name, value in ours.items())]

    def _refuse_secrets(self, values: dict[str, Any]) -> None:
        variables = self.request.variables()
        mask = Masker(os.environ, variables)
        texts = {key: str(value) for key, value in values.items()}
        by_name = [k for k, text in texts.items() if secrets_in({k.replace(".", "_"): text})]
        everything = variables | texts | self.files.texts()
        by_content = [place for place, text in everything.items() if mask(text) != text]
        if found := [*secrets_in(variables), *by_name, *by_content]:
            raise PacecarError(
                f"{found[0]} holds a secret, and a release keeps its values for all to read. "
                + _SECRET_FIX
            )


def _typed(text: str) -> bool | int | float | str:
    """Convert text to a number or boolean only if a template would print it just as typed."""
    if text in ("true", "false"):
        return text == "true"
    if re.fullmatch(r"0|-?[1-9]\d{0,17}", text, re.ASCII):
        return int(text)
    is_decimal = re.fullmatch(r"-?\d{1,6}\.\d*[1-9]", text, re.ASCII)
    return float(text) if is_decimal and repr(float(text)) == text else text


def _assignment(key: str, value: Any) -> str:
    if isinstance(value, str):
        return f"--set-string={key}={_escaped(value)}"
    # From JSON a whole number would come as a float, and print as 1e+06.
    flag = "--set" if value is None or isinstance(value, int) else "--set-json"
    return f"{flag}={key}={json.dumps(value, default=str)}"


def _escaped(text: str) -> str:
    """Escape commas, where Helm ends a value, and a leading brace, which would start a list."""
    return re.sub(r"[\\,]|^\{", r"\\\g<0>", text)
