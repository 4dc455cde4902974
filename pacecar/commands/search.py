"""Runs a search's steps from this process, as ordinary runs of the Dagster instance."""

from typing import Protocol, TypeVar

from benchmark_assets.assets import partitions
from benchmark_assets.assets.searches import headline, publish
from benchmark_assets.bisection.steps import suite_for_step
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Suite
from benchmark_assets.execution.progress import Progress
from pacecar.commands.run import Materializer, fault_in, was_interrupted
from pacecar.instance import open_instance
from resources.model.bisection_rows import BisectionRow
from resources.model.isolation_rows import IsolationRow

R = TypeVar("R", BisectionRow, IsolationRow)


class Searcher(Protocol[R]):
    @property
    def suite(self) -> Suite: ...

    def advance(self, row: R, stop_because: str = "") -> R: ...


def run_steps(project: Project, searcher: Searcher[R], row: R, progress: Progress) -> R:
    """Run steps until the search ends. If interrupted, end it with the suspects that are left."""
    with open_instance(project) as instance:
        while row.state == "running":
            step, fault = row.steps[-1], None
            try:
                publish(instance, row)
                progress.note(headline(row))
                rounds = step.min_rounds, step.max_rounds
                suite = suite_for_step(searcher.suite, step.case_name, rounds)
                result = Materializer(project, suite, instance, progress)(
                    [partitions.RESULTS], partitions.result_key(step.key, step.case_name)
                )
                fault = fault_in(result)
                stop_because = "cancelled" if was_interrupted(result) else str(fault or "")
                row = searcher.advance(row, stop_because)
            except KeyboardInterrupt:
                row = searcher.advance(row, "cancelled")
            if fault:
                publish(instance, row)
                raise fault
        publish(instance, row)
    return row
