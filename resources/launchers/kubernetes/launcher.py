"""Runs each trial as a Job or JobSet of its own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from resources.errors import PacecarError
from resources.folders import remove_folder
from resources.launchers.base import (
    Diagnosis,
    Ended,
    Leftover,
    Placement,
    Request,
    Running,
    Status,
)
from resources.launchers.kubernetes import cleanup, labels
from resources.launchers.kubernetes.api import Api, Unreachable
from resources.launchers.kubernetes.cluster_launcher import ClusterLauncher
from resources.launchers.kubernetes.diagnosis import diagnose
from resources.launchers.kubernetes.following import Following
from resources.launchers.kubernetes.manifests import Rendering, uses_jobset
from resources.launchers.kubernetes.pod_patch import Manifest
from resources.launchers.kubernetes.pods import rank_of
from resources.launchers.kubernetes.priorities import diagnose_priority
from resources.launchers.kubernetes.settings import KubernetesTarget
from resources.launchers.kubernetes.watch import Watch
from resources.launchers.kubernetes.worker_log import WorkerLog
from resources.launchers.logs import TrialLog
from resources.model.records import Outcome, now
from resources.storage.artifacts import TrialFolder


class KubernetesLauncher(ClusterLauncher[KubernetesTarget]):
    def __init__(
        self,
        name: str,
        target: KubernetesTarget,
        project: Path,
        installation: Callable[[], str],
        api: Api | None = None,
    ) -> None:
        super().__init__(name, target, project, installation, api)
        self._last_nodes: list[str] = []
        self._logs: list[WorkerLog] = []

    def render(self, request: Request) -> dict[str, Any]:
        return {"manifests": self._manifests(request)}

    def _manifests(self, request: Request) -> list[Manifest]:
        rendering = Rendering(request, self._target, self._installation(), now(), self._last_nodes)
        return rendering.manifests()

    def _selector(self, request: Request) -> str:
        return labels.selector(self._installation(), request.name)

    def _kind(self, request: Request) -> str:
        return "JobSet" if uses_jobset(request, self._target) else "Job"

    def submit(self, request: Request, folder: TrialFolder, log: TrialLog) -> None:
        self.placement = Placement(request.accelerator.name if request.accelerator else "cpu")
        self._made_nothing = True
        manifests = self._manifests(request)
        self._watch = trial = self._follow(request, folder, log)
        self._api.reset_retry_limit()
        try:
            # Looking first also finds a bad context or login before there is anything to undo.
            trial.adopted = bool(self._api.listed(self._kind(request), self._selector(request)))
            self._made_nothing = False
            for manifest in [] if trial.adopted else manifests:
                self._create(manifest, request)
        except Unreachable as error:
            trial.ended = Ended(Outcome.LOST, str(error), unreachable=True)

    def _create(self, manifest: Manifest, request: Request) -> None:
        kind = manifest["kind"]
        # Ours may be there from a run that died half way, or from a request that timed out.
        if not self._api.create(manifest) and not self._api.listed(kind, self._selector(request)):
            raise PacecarError(
                f"target {self._name}: the {kind} {request.name} belongs to another installation. "
                "Delete it, or set `installation` in pacecar.yaml to the one in its labels."
            )

    def _follow(self, request: Request, folder: TrialFolder, log: TrialLog) -> Watch:
        self._logs = logs = []
        for rank in range(request.nodes):
            remove_folder(folder.output(rank), ignore_errors=True)
            folder.output(rank).mkdir(parents=True)
            logs.append(WorkerLog(request.name, partial(log.write, rank), folder.output(rank)))
        following = Following(
            self._api,
            partial(self._api.listed, selector=self._selector(request)),
            kinds=[self._kind(request)],
            nodes=request.nodes,
            rank_of=partial(rank_of, hosts_per_job=request.nodes // request.slices),
            sink_for=lambda rank: logs[rank].feed,
        )
        return Watch(following)

    def poll(self, request: Request) -> Status:
        trial = self._watch
        assert trial, "poll comes after submit"
        status = trial.status()
        self.placement.hosts, self.placement.machines = trial.hosts, trial.machines
        self._last_nodes = trial.hosts or self._last_nodes
        if isinstance(status, Running):
            return _progress(self._logs, trial.adopted, list(request.scripts), status)
        return status

    def collect(self, request: Request, folder: TrialFolder) -> None:
        trial = self._watch
        assert trial, "collect comes after submit"
        following = trial.following
        trial.finish(
            partial(
                cleanup.delete_matching, self._api, self._selector(request), self._kinds(request)
            )
        )
        if packages := self._logs[0].packages:
            with suppress(OSError):  # The list only explains a result, and must not lose one.
                folder.packages.write_text("\n".join([*packages, ""]), encoding="utf-8")
        errors = []
        for rank in sorted({worker.rank for worker in following.workers if worker.started_at}):
            try:
                if self._store:
                    (self._store / request.name / f"worker-{rank}").download(folder.output(rank))
                else:
                    self._logs[rank].check_outputs(rank)
            except (PacecarError, OSError) as error:
                errors.append(error)  # The other workers' outputs are still worth having.
        if errors:
            raise errors[0]

    def _kinds(self, request: Request) -> Sequence[str]:
        return cleanup.KINDS[cleanup.KINDS.index(self._kind(request)) :]

    def delete(self, request: Request) -> None:
        made_nothing, self._made_nothing = self._made_nothing, False
        if made_nothing:
            self._watch = None
            return
        try:
            cleanup.delete_and_wait(self._api, self._selector(request), self._kinds(request))
        finally:
            self.detach()
        if self._store:
            (self._store / request.name).delete()

    def release(self) -> None:
        """Forget the last trial's nodes, so that the trial after a fault does not prefer them."""
        self._last_nodes = []

    def leftovers(self) -> list[Leftover]:
        return cleanup.find_leftovers(self._fail_fast_api(), self._installation())

    def remove(self, leftover: Leftover) -> None:
        cleanup.remove_leftover(self._api, self._installation(), leftover)
        if self._store and leftover.kind in ("Job", "JobSet"):
            with suppress(PacecarError, OSError):  # The hardware is free, which is what counts.
                (self._store / leftover.name).delete()

    def check(self, requests: Sequence[Request]) -> list[Diagnosis]:
        api = self._fail_fast_api()
        found = list(diagnose(api, self._target, requests, self._manifests))
        if requests and not any(row.fix for row in found):
            workloads = [self._manifests(request)[-1] for request in requests]
            setting = "Name it as the target's `priority` in pacecar.yaml."
            found += diagnose_priority(api, self._target.queue, workloads, self.leftovers, setting)
        return found + self._diagnose_store()


def _progress(logs: list[WorkerLog], adopted: bool, steps: list[str], running: Running) -> Running:
    """Return the slowest worker's step. Only an adopted trial is timed by the cluster's clock."""
    if steps == ["run"] or running.has_stopped:
        return running
    reached = [log.step for log in logs if log.step and log.step[0] in steps]
    if len(reached) < len(logs):
        return Running(step=steps[0])
    step, since = min(reached, key=lambda entry: steps.index(entry[0]))
    # While a log is read again, an early step may be long over.
    return Running(since if adopted and step == "run" else None, step)
