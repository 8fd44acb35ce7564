"""Counts the engine's instructions on two small cases, and fails if they have grown. Nothing is timed.

It needs Valgrind, and uses the program that `cargo test` builds, in which the engine is optimised.
"""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from steps import ROOT, target_folder

# Each case: a scenario of the benchmark, the settings that make it small, and its instructions.
CASES = {
    "ideal": (["topology.k=8", "duration=100us"], 126_000_000),
    "rails": (
        ["topology.servers=16", "topology.servers_per_leaf=8", "topology.spines=8", "duration=100us"],
        236_000_000,
    ),
}
# The counts above are from this compiler and processor. Another lays the code out differently, so it is allowed more.
COUNTED_WITH = ("rustc 1.95.", "x86_64")
ALLOWED, ALLOWED_ELSEWHERE = 0.03, 0.3


def engine_instructions(profile: str) -> int:
    """Sums the functions of the engine's crate in Cachegrind's output, with all that is inlined into them."""
    total = 0
    is_engine = False
    for line in profile.splitlines():
        if line.startswith("fn="):
            is_engine = "rdmasim_sim::" in line
        elif is_engine and line[:1].isdigit():
            total += int(line.split()[1])
    return total


def count(name: str, settings: list[str]) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        valgrind = ["valgrind", "--quiet", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=profile"]
        program = target_folder() / "debug" / "rdmasim"
        scenario = ROOT / "benches" / "speed" / "scenarios" / f"{name}.toml"
        flags = ["--threads=1", "--quiet", "--out=out", *(f"--set={each}" for each in ["engine=packets", *settings])]
        subprocess.run(
            [*valgrind, program, "run", scenario, *flags], cwd=scratch, stdout=subprocess.DEVNULL, check=True
        )
        return engine_instructions((Path(scratch) / "profile").read_text("utf-8"))


def main() -> None:
    compiler = subprocess.check_output(["rustc", "--version"], cwd=ROOT, text=True)
    is_alike = compiler.startswith(COUNTED_WITH[0]) and platform.machine() == COUNTED_WITH[1]
    allowed = ALLOWED if is_alike else ALLOWED_ELSEWHERE
    changed = []
    for name, (settings, stored) in CASES.items():
        counted = count(name, settings)
        print(f"{name}: {counted:_} instructions, against {stored:_}")
        if abs(counted - stored) > allowed * stored:
            changed.append(name)
    if changed:
        sys.exit(
            f"The count of {' and '.join(changed)} has moved by over {allowed:.0%}. "
            "If that is a gain, or the price of a better model, store the new count in scripts/instructions.py."
        )


if __name__ == "__main__":
    main()
