"""Plants slowdowns in a small model, and counts how often `pacecar profile` finds their cause.

    python benchmarks/planted_slowdowns/score.py jax FOLDER
    python benchmarks/planted_slowdowns/score.py torch FOLDER --python PYTHON_WITH_TORCH

Each pair is two trials of each build, interleaved, and no trial serves two pairs. Captures that
are already in the folder are scored again.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from benchmark_assets.profiles.comparison import compare_profiles
from benchmark_assets.profiles.loading import load_profile
from benchmark_assets.profiles.result import ProfileComparison
from benchmark_assets.profiles.wording import top_cause

LEAST_FOUND, MOST_FALSE = 0.9, 0.05
# Each pattern must match the start of the top row's kind and name.
TRUE_CAUSES = {
    "wider_dtype": r"op layer_2/mlp",
    "wider_layer": r"op layer_1/mlp",
    "recomputation": r"op layer_\*/mlp",
    "more_heads": r"op layer_\*/attention",
    "sort_in_loss": r"op loss",
    "heavier_optimizer": r"op (optimizer|Optimizer\.step)",
    "slow_loader": r"input ",
    "recompile": r"compile ",
    "host_sync": r"sync |\w+ log_norms",
    "extra_copy": r"copy ",
}
ORDER = ("before0", "after0", "after1", "before1")


def capture(model: str, python: str, pairs: list[Path]) -> None:
    trials = [
        f"{pair.name.partition('-')[0] if trial.startswith('after') else 'same'} {pair / trial}\n"
        for pair in pairs
        for trial in ORDER
        if not (pair / trial).exists()
    ]
    if trials:
        script = Path(__file__).with_name(f"{model}_model.py")
        subprocess.run([python, script], input="".join(trials), text=True, check=True)


def compare(pair: Path, repeats: int) -> ProfileComparison:
    sides = ([pair / f"{side}{n}" for n in range(repeats)] for side in ("before", "after"))
    return compare_profiles(*map(load_profile, sides))


def score(planted: list[Path], same: list[Path], repeats: int) -> bool:
    print(f"\nWith {repeats} of each build's trials")
    found = clear = false = 0
    for pair in planted:
        comparison = compare(pair, repeats)
        top = comparison.causes[0]
        is_right = bool(
            re.match(TRUE_CAUSES[pair.name.partition("-")[0]], f"{top.kind} {top.name}")
        )
        found += is_right
        clear += is_right and top.clear
        print(
            f"{'found ' if is_right else 'MISSED'} {pair.name:20} {comparison.before_ms:5.1f} ms, "
            f"top row {top.name} {top.added_ms:+.1f}: {top_cause(comparison)}"
        )
    for pair in same:
        if causes := [cause for cause in compare(pair, repeats).causes if cause.clear]:
            false += 1
            print(f"FALSE  {pair.name:20} {causes[0]!r}")
    print(f"The true cause is the top row in {found} of {len(planted)}, and clear in {clear}.")
    print(f"{false} of {len(same)} pairs of the same build show a clear cause.")
    return found >= LEAST_FOUND * len(planted) and false <= MOST_FALSE * len(same)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", choices=["jax", "torch"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable, help="It must have the framework.")
    parser.add_argument("--rounds", type=int, default=2, help="Pairs for each slowdown.")
    parser.add_argument("--same", type=int, default=20, help="Pairs of the same build.")
    given = parser.parse_args()
    folder = given.folder.absolute() / given.model
    planted = [folder / f"{name}-{n}" for n in range(given.rounds) for name in TRUE_CAUSES]
    same = [folder / f"same-{n}" for n in range(given.same)]
    capture(given.model, given.python, planted + same)
    score(planted, same, repeats=1)
    # A regression earns at least two trials of each build, so the targets are for those.
    sys.exit(not score(planted, same, repeats=2))


if __name__ == "__main__":
    main()
