"""Runs each trial as a Helm release of its own."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from resources.errors import Unavailable
from resources.folders import remove_folder
from resources.launchers.base import (
    Diagnosis,
    Ended,
    Leftover,
    Placement,
    Request,
    Status,
    diagnosed,
)
from resources.launchers.helm.chart_files import ChartFiles
from resources.launchers.helm.outputs import RunFolders
from resources.launchers.helm.program import Helm
from resources.launchers.helm.release import Ranks, Release
from resources.launchers.helm.releases import Releases
from resources.launchers.helm.settings import HelmTarget
from resources.launchers.helm.values import Values, profile_name, release_name, spec_of
from resources.launchers.kubernetes import diagnosis, labels
from resources.launchers.kubernetes.api import GROUPS
from resources.launchers.kubernetes.cluster_launcher import ClusterLauncher
from resources.launchers.kubernetes.following import Following
from resources.launchers.kubernetes.pod_patch import Manifest
from resources.launchers.kubernetes.priorities import diagnose_priority
from resources.launchers.kubernetes.watch import Watch
from resources.launchers.logs import TrialLog
from resources.model.records import Outcome, now
from resources.storage.artifacts import TrialFolder

_SLACK_S = 900
"""A release gets this much extra time for installing and collecting, which no deadline counts."""
_WRITE = ("create", "get", "list", "patch", "delete")
_PERMISSIONS = {
    ("", "secrets"): ("create", "get", "list", "update", "delete"),
    # Helm 4 makes objects by server-side apply, which is a patch.
    ("batch", "jobs"): _WRITE,
    ("", "services"): _WRITE,
    ("", "configmaps"): _WRITE,
}


class HelmLauncher(ClusterLauncher[HelmTarget]):
    def __init__(
        self,
        name: str,
        target: HelmTarget,
        project: Path,
        installation: Callable[[], str],
        home: Path,
    ) -> None:
        super().__init__(name, target, project, installation)
        self._helm = Helm(self._api, target, project)
        self._releases = Releases(self._api, self._helm, installation)
        self._checkouts = home / "charts"
        self._trial: tuple[Release, TrialLog] | None = None
        """This holds the release and the log of the trial that `_watch` follows, if any."""
        self._lost = ""

    def render(self, request: Request) -> dict[str, Any]:
        spec = spec_of(request, self._target)
        values = Values(request, self._target, ChartFiles(spec, request.folder))
        return {
            "release": release_name(request),
            **({"git": spec.git, "commit": spec.commit} if spec.git else {}),
            "values_files": spec.values,
            "values": values.single(),
            "command": self._helm.command(*self._install_arguments(values)),
        }

    def _install_arguments(self, values: Values) -> list[str]:
        request = values.request
        lasts_s = (request.queue_timeout_s or self._target.queue_timeout) + request.timeout_s
        marks = {
            labels.INSTALLATION: self._installation(),
            labels.TRIAL: request.name,
            labels.ATTEMPT: request.attempt,
            labels.EXPIRES: math.ceil(now().timestamp() + lasts_s) + _SLACK_S,
        }
        labelled = "--labels=" + ",".join(f"{key}={value}" for key, value in marks.items())
        return ["install", release_name(request), values.files.chart, labelled, *values.arguments()]

    def _dry_run(self, request: Request) -> tuple[Release, Callable[[], Release]]:
        """Find the chart's faults while there is nothing to undo.

        Return the trial's release and the real install, whose objects a chart may name anew.
        """
        spec = spec_of(request, self._target)
        files = ChartFiles.fetch(spec, request.folder, self._checkouts.absolute())
        arguments = self._install_arguments(Values(request, self._target, files))
        install = partial(self._releases.install, arguments, spec.chart)
        release = install(dry_run=True)
        release.check(request, spec, self._target)
        if release.names("JobSet"):
            # A JobSet is accepted even if its Jobs will not be, and then waits for ever.
            for name, job in release.jobs():
                head = {"apiVersion": GROUPS["Job"], "kind": "Job", "metadata": {"name": name}}
                self._api.create(head | {"spec": job}, dry_run=True)
        return release, install

    def _outputs(self, request: Request, start: str = "") -> RunFolders | None:
        if not (self._store and request.helm and request.helm.outputs):
            return None
        return RunFolders(self._store, request.helm.outputs.folder, start or release_name(request))

    def submit(self, request: Request, folder: TrialFolder, log: TrialLog) -> None:
        self.placement = Placement(request.accelerator.name if request.accelerator else "cpu")
        self._watch, self._lost, self._made_nothing = None, "", True
        remove_folder(folder.output(0), ignore_errors=True)
        folder.output(0).mkdir(parents=True)
        self._helm.check()
        self._api.reset_retry_limit()
        name, submitted_at = release_name(request), now()
        try:
            state = self._releases.state(name)
            self._made_nothing = state is None
            adopted = state == "deployed"
            release = self._releases.read(name) if adopted else self._install(request)
        except Unavailable as error:
            self._lost = str(error)
            return
        ranks = Ranks(release)
        following = Following(
            self._api,
            partial(self._releases.listed, release),
            kinds=list(GROUPS),
            nodes=ranks.nodes,
            rank_of=ranks.of,
            sink_for=lambda rank: lambda line, _: log.write(rank, line),
            from_chart=True,
        )
        self._trial, self._watch = (release, log), Watch(following, submitted_at, adopted)

    def _install(self, request: Request) -> Release:
        if not self._made_nothing:
            # A run died in the middle of helm's work, so parts may be missing.
            self._releases.uninstall(release_name(request))
        _, install = self._dry_run(request)
        if outputs := self._outputs(request):
            outputs.delete()  # What such a run left would be mixed into this one's.
            if request.profile:
                outputs.make(profile_name(request))
        self._made_nothing = False
        return install()

    def poll(self, request: Request) -> Status:
        if not (watch := self._watch):
            return Ended(Outcome.LOST, self._lost, unreachable=True)
        status = watch.status()
        self.placement.hosts, self.placement.machines = watch.hosts, watch.machines
        return status

    def collect(self, request: Request, folder: TrialFolder) -> None:
        if not (self._trial and (watch := self._watch)):
            return
        release, log = self._trial
        watch.finish(partial(self._releases.stop, release))
        wanted, outputs = request.helm and request.helm.outputs, self._outputs(request)
        if not (wanted and outputs and watch.hosts):
            return
        # No error: some charts hide a crash, and that is for the reader to find, not to retry.
        if not outputs.download(wanted.files, folder.output(0)):
            note = f"pacecar: no file in {outputs} fits {', '.join(wanted.files)}\n"
            log.write(0, note.encode())
        if request.profile and (profiles := self._outputs(request, profile_name(request))):
            remove_folder(folder.profile(0))
            profiles.download(["*"], folder.profile(0))

    def delete(self, request: Request) -> None:
        release = self._trial[0] if self._trial and self._watch else None
        made_nothing, self._made_nothing = self._made_nothing, False
        try:
            if not made_nothing:
                self._releases.uninstall(release_name(request), release)
        finally:
            self.detach()

    def leftovers(self) -> list[Leftover]:
        return Releases(self._fail_fast_api(), self._helm, self._installation).leftovers()

    def remove(self, leftover: Leftover) -> None:
        self._releases.uninstall(leftover.name)

    def check(self, requests: Sequence[Request]) -> list[Diagnosis]:
        api = self._fail_fast_api()
        workloads: list[Manifest] = []

        def rehearse(request: Request) -> None:
            release, _ = self._dry_run(request)
            workloads.extend(release.workloads)
            if release.names("JobSet"):
                diagnosis.check_permissions(api, {("jobset.x-k8s.io", "jobsets"): _WRITE}, None)

        found = [diagnosed("helm is installed", self._helm.check)]
        found += diagnosis.diagnose_access(api, self._target, _PERMISSIONS)
        if not any(row.fix for row in found):
            found += diagnosis.diagnose_queue(api, self._target)
            found += diagnosis.diagnose_each("helm accepts the charts", rehearse, requests)
        if workloads:
            setting = "Have the chart set it as `priorityClassName`, or make it the default class."
            found += diagnose_priority(api, self._target.queue, workloads, self.leftovers, setting)
        return found + self._diagnose_store()
