"""Runs a case's trials on one TPU, which it acquires as a queued resource."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from resources.errors import PacecarError, Unavailable, suggest
from resources.launchers.base import (
    Diagnosis,
    Ended,
    Leftover,
    Placement,
    Request,
    Running,
    Status,
    Waiting,
    diagnosed,
    expiry,
)
from resources.launchers.ssh.event_loop import run, together
from resources.launchers.ssh.link import Login, Refused, Unreachable, new_key, read_key
from resources.launchers.ssh.remote import CLAIM_LAPSE_S, RemoteLauncher
from resources.launchers.tpu_vm import description
from resources.launchers.tpu_vm.api import TpuApi
from resources.launchers.tpu_vm.description import ATTEMPT, EXPIRES, INSTALLATION, label_value
from resources.launchers.tpu_vm.lease import Lease, labels_of
from resources.launchers.tpu_vm.settings import TpuVmTarget
from resources.launchers.tpu_vm.states import State, short_name
from resources.model.machines import ACCELERATOR_TYPE, DRIVER, HOST
from resources.model.records import Outcome

_QUEUED_RESOURCE, _NODE = "queued resource", "TPU node"
_WATCH_S = 30
"""The API is asked for a TPU's state this often while its workers answer."""


class TpuVmLauncher(RemoteLauncher[TpuVmTarget]):
    def __init__(
        self, name: str, target: TpuVmTarget, project: Path, installation: Callable[[], str]
    ) -> None:
        super().__init__(name, target, project, installation)
        self._api = TpuApi(name, target)
        self._fail_fast_api = TpuApi(name, target, retry_limit_s=5)
        self._login: Login | None = None
        self._lease: Lease | None = None
        self._active_s = self._watched_s = 0.0

    def render(self, request: Request) -> dict[str, Any]:
        target = self._target
        ssh_keys = "" if target.key else f"{self._user}:(made for the run)"
        resource = description.describe("pacecar-NAME", request, target, {}, ssh_keys)
        return {"queued_resource": resource, "workers": request.nodes, **super().render(request)}

    @property
    def _user(self) -> str:
        return self._target.user or "pacecar"

    def acquire(self, request: Request) -> Status:
        self._lease = lease = self._lease or self._new_lease(request)
        try:
            status = lease.advance()
        except Unavailable as error:
            return Waiting(str(error))
        return self._enter(request, lease) if isinstance(status, Running) else status

    def _new_lease(self, request: Request) -> Lease:
        target, is_first = self._target, self._login is None
        if not self._login:
            key = read_key(self._path(target.key), self._name) if target.key else new_key()
            self._check_type(request, self._api.accelerator_types())
            self._login = Login(self._user, key, known_hosts=None)
        assert self._login.key
        public = self._login.key.export_public_key().decode().strip()
        ssh_keys = "" if target.key else f"{self._user}:{public} {self._user}"
        self.placement = Placement(description.type_and_runtime(request, target)[0])
        # Only a configured key can log in to a dead run's TPU. Never adopt a TPU that we released.
        may_adopt = is_first and bool(target.key)
        return Lease(self._api, target, request, self._installation(), ssh_keys, may_adopt)

    def _check_type(self, request: Request, offered: list[str]) -> None:
        wanted, _ = description.type_and_runtime(request, self._target)
        if wanted not in offered:
            raise PacecarError(
                f"{self._target.zone} has no {wanted}. Change the suite's `accelerator`, or the "
                f"`zone` of target {self._name}. {suggest(wanted, offered)}"
            )

    def _enter(self, request: Request, lease: Lease) -> Status:
        """Claim the workers. Retry a refusal, as a TPU is ACTIVE before sshd knows the key."""
        if not self._links:
            self._address_workers(request, lease)
        try:
            run(together(link.ask("claim", CLAIM_LAPSE_S) for link in self._links))
        except (Unreachable, Refused) as error:
            if time.monotonic() - self._active_s < self._target.connect_timeout:
                return Waiting(f"TPU {lease.name} is ready, but SSH is not yet")
            if isinstance(error, Refused):
                raise
            fix = "Check the firewall, and the target's `connect`."
            return Ended(Outcome.LOST, f"{error} {fix}")
        self._watched_s = time.monotonic()
        hosts = [link.name for link in self._links]
        kind, runtime = description.type_and_runtime(request, self._target)
        # An address is given to another machine later, so it names no host.
        machines = [
            {HOST: f"{lease.name}/{rank}", ACCELERATOR_TYPE: kind, DRIVER: runtime}
            for rank in range(len(hosts))
        ]
        self.placement = replace(self.placement, hosts=hosts, lease=lease.name, machines=machines)
        return Running()

    def _address_workers(self, request: Request, lease: Lease) -> None:
        assert self._login
        workers = [(node, worker) for node in lease.nodes for worker in node.network_endpoints]
        if len(workers) != request.nodes:
            raise PacecarError(
                f"TPU {lease.name} has {len(workers)} hosts, where {request.nodes} were expected. "
                f"Set `chips_per_host` of {self.placement.hardware} under `accelerators`."
            )
        internal = self._target.connect == "internal" or not self._target.external_ips
        self._active_s, self._variables = time.monotonic(), []
        for rank, (node, worker) in enumerate(workers):
            address = worker.ip_address if internal else worker.access_config.external_ip
            if not address:
                fix = f"Give target {self._name} `connect: internal`."
                raise PacecarError(f"TPU {short_name(node)} has no external address. {fix}")
            self._links.append(self._link(address, None, self._login, request.attempt))
            own = self._placed(rank, workers[0][1].ip_address)
            self._variables.append(own | {"PACECAR_TPU_NAME": short_name(node)})

    def poll(self, request: Request) -> Status:
        """Poll the workers and the API, as a lost TPU looks like a failed script or connection."""
        status = super().poll(request)
        if isinstance(status, Ended):
            due = status.outcome is not Outcome.SUCCEEDED
        else:
            every_s = self._target.poll_interval if isinstance(status, Waiting) else _WATCH_S
            due = time.monotonic() - self._watched_s > every_s
        if not due:
            return status
        assert self._lease
        api = self._api if isinstance(status, Ended) else self._fail_fast_api
        with suppress(PacecarError):  # If the API fails, keep the workers' status.
            if isinstance(ending := self._lease.status(api), Ended):
                self._disconnect()
                if ending.outcome is Outcome.NO_CAPACITY:
                    ending = replace(ending, outcome=Outcome.LOST)
                status = ending
        self._watched_s = time.monotonic()
        return status

    def pause(self) -> None:
        if self._step:
            super().pause()
        else:
            time.sleep(self._target.poll_interval)

    def release(self) -> None:
        lease, self._lease = self._lease, None
        try:
            if lease:
                lease.end()
        except PacecarError as error:
            raise PacecarError(f"{error} `pacecar sweep` will try again.") from None
        finally:
            self._disconnect()

    def leftovers(self) -> list[Leftover]:
        """List our queued resources, and nodes without one. Other nodes go with their resource."""
        installation, api = label_value(self._installation()), self._fail_fast_api
        nodes, resources = api.nodes(), api.queued_resources()
        names = set(map(short_name, resources))
        found = [
            (_QUEUED_RESOURCE, short_name(resource), labels_of(resource))
            for resource in resources
            if resource.state.state != State.DELETING
        ] + [
            (_NODE, short_name(node), dict(node.labels))
            for node in nodes
            if node.queued_resource.rpartition("/")[2] not in names
            and node.state != node.State.DELETING
        ]
        return [
            Leftover(kind, name, labels.get(ATTEMPT, ""), expiry(labels.get(EXPIRES, "")))
            for kind, name, labels in found
            if labels.get(INSTALLATION) == installation
        ]

    def remove(self, leftover: Leftover) -> None:
        if leftover.kind == _NODE:
            self._api.delete_node(leftover.name)
        else:
            self._api.delete_queued_resource(leftover.name)

    def check(self, requests: Sequence[Request]) -> list[Diagnosis]:
        target, api = self._target, self._fail_fast_api
        found = []
        if key := target.key:
            read = partial(read_key, self._path(key), self._name)
            found.append(diagnosed("the SSH key can be read", read))
        reachable = f"the TPU API answers for {target.project} in {target.zone}"
        try:
            types, runtimes = api.accelerator_types(), api.runtime_versions()
            api.queued_resources()
        except PacecarError as error:
            return [*found, Diagnosis(reachable, str(error))]
        found.append(Diagnosis(reachable))

        def offered(request: Request) -> None:
            self._check_type(request, types)
            if (runtime := description.type_and_runtime(request, target)[1]) not in runtimes:
                fix = f"Set the target's `runtime_version`. {suggest(runtime, runtimes)}"
                raise PacecarError(f"{target.zone} does not list the runtime {runtime}. {fix}")

        by_type = {r.accelerator.name: r for r in requests if r.accelerator}
        return found + [
            diagnosed(f"the zone has {name} and its runtime", partial(offered, request))
            for name, request in by_type.items()
        ]
