"""Checks that a suite's settings fit each other and the site."""

from dataclasses import dataclass
from pathlib import Path

from benchmark_assets.catalog.build_spec import Builds
from benchmark_assets.catalog.metric_spec import WALL_TIME
from benchmark_assets.catalog.site import Site
from benchmark_assets.catalog.suite import Case, Suite
from benchmark_assets.catalog.suite_spec import Settings
from resources.config.hardware import Accelerator, find_accelerator
from resources.errors import suggest
from resources.launchers.settings import BrokenTarget, Target


@dataclass
class Conflict(Exception):
    key: str
    message: str


def check_builds(suite: Suite) -> None:
    for channel, spec in suite.builds.items():
        try:
            name = spec.image_name if spec.image else None
        except ValueError as error:
            raise Conflict(f"builds.{channel}.image", str(error)) from None
        if name and (name.tag or name.digest) and (spec.tags is not None or spec.same_tag):
            fix = f"Write just {name.repository}, or drop `tags` and `same_tag`."
            raise Conflict(f"builds.{channel}.image", f"already names a tag or digest. {fix}")
        if len({repository.folder for repository in spec.git}) < len(spec.git):
            raise Conflict(f"builds.{channel}.git", "two would share a folder. Give one a `name`.")
    candidate, trigger = suite.builds[suite.candidate], suite.spec.trigger
    if any(spec.same_tag for spec in suite.builds.values()) and not candidate.has_tags:
        raise Conflict("builds.stable.same_tag", "needs a nightly `image` with tags to follow.")
    if trigger.new_tag and not candidate.has_tags:
        raise Conflict(
            "trigger.new_tag", f"needs a {suite.candidate} `image` with tags. Or use `cron`."
        )
    if trigger.catch_up and (candidate.tags is None or not (trigger.new_tag or trigger.cron)):
        needs = f"a {suite.candidate} `image` with `tags`, and `new_tag` or `cron`"
        raise Conflict("trigger.catch_up", f"needs {needs}.")


def in_waiting_order(cases: dict[str, Case]) -> dict[str, Case]:
    ordered: dict[str, Case] = {}
    for name in cases:
        chain: list[str] = []
        while name and name not in ordered:
            if name not in cases:
                raise Conflict("after", f"there is no case {name!r}. {suggest(name, cases)}")
            if name in chain:
                raise Conflict("after", f"{' waits for '.join([*chain, name])}. Break the circle.")
            chain.append(name)
            name = cases[name].settings.after
        ordered |= {waiting: cases[waiting] for waiting in reversed(chain)}
    return ordered


def check_case(settings: Settings, builds: Builds, site: Site, folder: Path) -> Accelerator | None:
    """Raise `Conflict` if a case's settings conflict. Return its accelerator, found on the way."""
    if not settings.run.strip() and not settings.helm:
        raise Conflict("run", "is missing. Add `run:` with the workload's command.")
    if settings.metrics.keys() - {WALL_TIME, *settings.derive} and not settings.read:
        fix = "Add `read: {format: jsonl, path: metrics.jsonl}`."
        raise Conflict("metrics", f"nothing reads them. {fix}")
    for name in settings.derive.keys() & settings.metrics.keys():
        if settings.metrics[name].model_fields_set & {"warmup", "reduce"}:
            fix = "Set `warmup` and `reduce` under `read`."
            raise Conflict("metrics", f"{name} is derived from values already reduced. {fix}")
    for file in settings.files:
        if not (folder / file).exists():
            raise Conflict(
                "files", f"{folder / file} does not exist. Paths start at the suite file."
            )
    if len({Path(file).name for file in settings.files}) < len(settings.files):
        raise Conflict("files", "two have the same name, and they share one folder. Rename one.")
    target = _checked_target(settings.target, builds, site)
    accelerator = _accelerator(settings, site)
    _check_kind(settings, target, accelerator, folder)
    if settings.lockstep and (why := _against_lockstep(settings, builds, target, accelerator)):
        raise Conflict("lockstep", why)
    return accelerator


def _against_lockstep(
    settings: Settings, builds: Builds, target: Target, accelerator: Accelerator | None
) -> str:
    if not target.is_local:
        where = f"{settings.target} is a {target.kind} target"
        return f"works only on this machine, and {where}. Remove it, or use a local target."
    if len(builds.channels()) < 2:
        return "needs two builds to take turns. Give `builds` a stable and a nightly, or remove it."
    if accelerator and accelerator.kind == "tpu":
        return "keeps both builds alive, and a TPU serves one process at a time. Remove it."
    if any(read.reader.reads_tests for read in settings.read):
        return "is for timing steps, and this suite reads test results. Remove it."
    if settings.before_trial.strip():
        return (
            "can't go with `before_trial`, which would change the machine under the other build. "
            "If it touches only its own build's files, move it to the start of `run`."
        )
    return ""


def _check_kind(
    settings: Settings, target: Target, accelerator: Accelerator | None, folder: Path
) -> None:
    where = f"{settings.target} is a {target.kind} target"
    if bool(settings.helm) != target.runs_charts:
        raise Conflict("target", f"{where}. A `helm` key and a helm target go together.")
    if target.creates_tpu_vms and not (accelerator and accelerator.kind == "tpu"):
        raise Conflict("accelerator", f"must name a TPU, such as v5p-8: {where}.")
    if target.runs_all_workers and settings.run_on != "all":
        raise Conflict("run_on", f"{where}, where every worker runs. Test $PACECAR_RANK instead.")
    if settings.helm:
        for key in ("run", "setup", "before_trial", "files"):
            if getattr(settings, key):
                raise Conflict(key, "can't go with `helm`: the chart says what runs. Remove it.")
        try:
            settings.helm.check_files(folder)
        except ValueError as error:
            raise Conflict("helm", str(error)) from None


def _checked_target(name: str, builds: Builds, site: Site) -> Target:
    if name not in site.targets:
        raise Conflict(
            "target", f"pacecar.yaml has no target {name!r}. {suggest(name, site.targets)}"
        )
    target = site.targets[name]
    if isinstance(target, BrokenTarget):
        raise Conflict("target", f"{name} can't be used. {target.fault}")
    for channel, build in builds.channels().items():
        if target.runs_images and not (build.image or target.installs_builds):
            raise Conflict("target", f"{name} runs images. Give the {channel} build an `image`.")
        if (
            (build.pip or build.git)
            and build.image
            and target.runs_images
            and target.installs_builds
        ):
            what = f"{channel} has an `image`, so it can't have `pip` or `git`"
            raise Conflict("target", f"{what}. Put them in the image.")
        if (build.pip or build.git) and not target.installs_builds:
            what = f"{channel} can't have `pip` or `git`"
            if target.runs_images:
                raise Conflict("target", f"{name} runs images, so {what}. Put them in the image.")
            raise Conflict("target", f"{name} installs nothing, so {what}. Name another target.")
        if build.image and not target.runs_images:
            fix = "Name a target that runs images, such as a kubernetes one."
            raise Conflict("target", f"{name} can't run the {channel} build's `image`. {fix}")
    return target


def _accelerator(settings: Settings, site: Site) -> Accelerator | None:
    try:
        name, on_tpu_vm = settings.accelerator, site.targets[settings.target].creates_tpu_vms
        found = find_accelerator(name, site.accelerators, on_tpu_vm=on_tpu_vm) if name else None
    except ValueError as error:
        raise Conflict("accelerator", str(error)) from None
    if found and found.kind == "tpu":
        workers = found.hosts * settings.slices
        if "nodes" in settings.model_fields_set and settings.nodes != workers:
            fix = "Drop `nodes`; for more of them, use `slices`."
            raise Conflict("nodes", f"{found.name} decides this: {workers} hosts. {fix}")
    elif settings.slices > 1:
        raise Conflict(
            "slices", "only TPUs have slices. Name one in `accelerator`, or use `nodes`."
        )
    return found
