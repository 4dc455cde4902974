"""Puts together what a launcher knows of a trial's machines, and what was read on them."""

from resources.launchers.base import Placement, Request
from resources.launchers.machine_readings import facts_in
from resources.model.machines import ACCELERATOR_TYPE, HOST, OTHER_PROCESSES, Machine
from resources.storage.artifacts import TrialFolder
from resources.text import printable, storable

_MAX_FACT_CHARS = 200


def machines_of(request: Request, placement: Placement, folder: TrialFolder) -> list[Machine]:
    """Return the facts about each worker, by rank, or an empty list if there are none at all."""
    known = placement.machines or _from_hosts(placement.hosts, request.nodes)
    asked = {ACCELERATOR_TYPE: request.accelerator.name} if request.accelerator else {}
    machines = []
    for rank in range(max(request.nodes, len(known))):
        facts = asked | (known[rank] if rank < len(known) else {}) | facts_in(folder.readings(rank))
        if request.lockstep:  # The round's other trial is on the GPU, and can't be told apart.
            facts.pop(OTHER_PROCESSES, None)
        machines.append({key: _tidy(fact) for key, fact in facts.items() if fact})
    return machines if any(machines) else []


def _from_hosts(hosts: list[str], nodes: int) -> list[Machine]:
    by_rank = hosts * nodes if len(hosts) == 1 else hosts
    return [{HOST: host} for host in by_rank] if len(by_rank) == nodes else []


def _tidy(fact: str) -> str:
    return " ".join(printable(storable(fact)).split())[:_MAX_FACT_CHARS]
