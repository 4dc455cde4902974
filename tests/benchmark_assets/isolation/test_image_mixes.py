"""What is mixed when the builds are images, and the script that installs over one."""

import os
import subprocess

import pytest

from benchmark_assets.findings.isolating import question_about
from benchmark_assets.isolation import wording
from benchmark_assets.isolation.isolator import Isolator
from resources.launchers.base import STRICT_SHELL
from resources.launchers.overlay import overlay_script, uninstallable
from resources.model.image_rows import ImageFacts
from resources.model.records import Build, ImagePin, Overlay
from tests.support.finding_nights import said, verdict_rows
from tests.support.python_images import add_index_pages, venv_layer
from tests.support.rows import pinned, trial
from tests.support.toy_packages import write_releases

PACKAGES = (
    {"jax": "1.0", "jaxlib": "1.0", "toy": "1.0", "twice": "1.0, 2.0", "gone": "1.0"},
    {"jax": "2.0", "jaxlib": "2.0", "toy": "2.0", "twice": "1.0, 3.0"},
)
ENV = (
    {"XLA_FLAGS": "--a=1", "PATH": "/old", "OLD": "1"},
    {"XLA_FLAGS": "--a=2", "PATH": "/new"},
)


def started(bench, tmp_path, target, workload):
    (tmp_path / "index").mkdir()
    bench.write("pacecar.yaml", f"targets: {{far: {target}}}".replace("INDEX", tmp_path.as_uri()))
    builds = "{stable: {image: a.example/b:1}, nightly: {image: a.example/b:2}}"
    suite = bench.suite(f"target: far\n{workload}\nbuilds: {builds}")
    images = (ImagePin(repository="a.example/b", tag=n, digest=f"sha256:{n * 64}") for n in "12")
    pins = dict(zip(("stable", "nightly"), (Build(image=image) for image in images), strict=True))
    build, warehouse = pinned(pins=pins), bench.warehouse
    for (channel, own), packages, env in zip(pins.items(), PACKAGES, ENV, strict=True):
        about = {"suite": "bench", "build": "b1", "digest": own.image.digest, "labels": {}}
        about["repository"] = own.image.repository
        facts = ImageFacts(id=channel, env=env, **about)
        warehouse.append(channel, [trial(1, channel, pins=own, packages=packages), facts])
    (verdict,) = verdict_rows("b1", [said(0.2, "default")])
    question = question_about(suite, warehouse.first(build), verdict, warehouse, is_manual=True)
    return Isolator(suite, bench.project.site.targets, warehouse, None).start(*question)


def test_an_images_packages_and_variables_are_mixed_and_the_rest_is_named(bench, tmp_path):
    row = started(bench, tmp_path, "{kind: kubernetes, index_url: 'INDEX/index'}", "run: x")
    units = [[one.name for one in unit.ingredients] for unit in row.units]
    assert units == [["OLD"], ["--a"], ["gone"], ["toy"], ["jax", "jaxlib"]]
    assert [line.partition(":")[0] for line in row.outside] == [
        "package twice",
        "image env PATH",
        "image",
    ]
    mix = bench.warehouse.pinned("bench", row.steps[0].key).pins["nightly"]
    assert (mix.image.tag, mix.env) == ("1", {"OLD": "", "XLA_FLAGS": "--a=2"})


def test_where_nothing_can_be_installed_the_packages_are_said_to_be_left_out(bench, tmp_path):
    bench.write("suites/chart/Chart.yaml", "name: chart")
    chart = "helm: {chart: chart, keys: {env: env}}"
    row = started(bench, tmp_path, "{kind: helm}", chart)
    assert [unit.ingredients[0].name for unit in row.units] == ["OLD", "--a"]
    failed = row.model_copy(update={"state": "failed"})
    assert "package toy: 1.0 → 2.0" in wording.facts(failed)["Could not be mixed"]


@pytest.mark.slow
def test_the_script_installs_removes_and_names_what_it_could_not(tmp_path):
    index = tmp_path / "index"
    for name in ("toy", "gone"):
        write_releases(index / name, name, [1, 2])
    add_index_pages(index)
    venv_layer(tmp_path, index, ["toy==1.0", "gone==1.0"])

    def run(packages):
        overlay = Overlay(packages=packages, index_flags=(f"--index-url={index.as_uri()}",))
        script = (
            f"{overlay_script(overlay)}\npython -c 'import toy; print(toy.VERSION); import gone'"
        )
        env = {"PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}"}
        command = ["sh", "-c", STRICT_SHELL + script]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    done = run({"toy": "2.0", "gone": None})
    assert done.stdout.endswith("2.000000\n")
    assert "No module named 'gone'" in done.stderr
    failed = run({"toy": "1.0", "absent": "1.0"})
    assert (failed.returncode, uninstallable(failed.stdout)) == (1, {"absent"})
