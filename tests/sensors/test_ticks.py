import logging
from types import SimpleNamespace

from resources.model.records import Origin
from sensors import run_requests
from sensors.ticks import tell


def test_a_tick_with_runs_speaks_in_its_log_and_one_without_in_its_skip_reason(caplog):
    caplog.set_level(logging.INFO)
    context = SimpleNamespace(log=logging.getLogger())
    requests = [run_requests.measure_case("bench", "b3", case, Origin.SENSOR) for case in "ab"]
    requests.append(run_requests.compare("bench", "b2", "run", also=["b1"]))
    assert tell(context, requests, ["It is 5% late."], "Idle.") is None
    assert caplog.messages == [
        "Measuring b3 of bench: a, b. Comparing b1, b2 of bench. It is 5% late."
    ]
    assert tell(context, [], ["It waits."], "Idle.").skip_message == "It waits."
    assert tell(context, [], [], "Idle.").skip_message == "Idle."
