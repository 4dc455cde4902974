import pytest

from benchmark_assets.profiles.result import Cause, ProfileComparison
from benchmark_assets.profiles.wording import top_cause


@pytest.mark.parametrize(
    ("first_ms", "second_ms", "expected"),
    [
        (9, 1, "9.0 ms of the 10.0 ms is in mlp"),
        (9, -4, "9.0 ms more, against +5.0 ms in all, is in mlp"),
        (9, -12, "9.0 ms more, against -3.0 ms in all, is in mlp"),
        (-9, -1, "9.0 ms of the 10.0 ms saved is in mlp"),
        (0.5, 20, "the largest difference, +20.0 ms in loader, is not past the noise"),
    ],
)
def test_the_clear_cause_is_put_in_proportion(first_ms, second_ms, expected):
    causes = (
        Cause(name="mlp", kind="op", before_ms=50, after_ms=50 + first_ms, clear=True),
        Cause(name="loader", kind="input", before_ms=50, after_ms=50 + second_ms, clear=False),
    )
    after_ms = 100 + first_ms + second_ms
    comparison = ProfileComparison(comparable=True, before_ms=100, after_ms=after_ms, causes=causes)

    assert top_cause(comparison) == expected
