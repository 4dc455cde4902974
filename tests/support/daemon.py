"""The real Dagster UI and daemon, as a user starts them."""

import json
import urllib.request
from contextlib import contextmanager, suppress

from pacecar.instance import dagster_environment
from tests.support.workbench import eventually, free_port, stop


@contextmanager
def dagster_ui(bench, *command, **options):
    port = free_port()
    process = bench.start(*(command or ("pacecar", "ui")), "--port", port, **options)
    url = f"http://127.0.0.1:{port}"

    def is_up():
        assert process.poll() is None, process.log.read_text()
        with suppress(OSError):
            return graphql(url, "{version}")

    try:
        eventually(is_up, 180, every_s=0.5)
        yield url
    except BaseException:
        print(process.log.read_text()[-3000:])
        raise
    finally:
        stop(process)


@contextmanager
def daemon(bench):
    folder, env = dagster_environment(bench.project)
    bench.instance().dispose()
    env["DAGSTER_EVENT_LOG_CONSUMER_DAEMON_INTERVAL_SECONDS"] = "1"
    process = bench.start("dagster-daemon", "run", "-w", "workspace.yaml", cwd=folder, env=env)
    try:
        yield process
    except BaseException:
        print(process.log.read_text()[-5000:])
        raise
    finally:
        stop(process)


def graphql(url, query, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(f"{url}/graphql", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as reply:
        return json.load(reply)["data"]
