#!/usr/bin/env python3
"""Times each example with and without `#[stencil::program]`, in turns, and prints a table."""

import argparse
import math
import re
import shutil
import subprocess
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
COPY = PROJECT / "target" / "examples"
UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
# From a grid in the cores' own caches to one well beyond the last.
FLAGS = {
    "heat": ["--size 16 --steps 20000", "--size 128 --steps 300", "--size 384 --steps 32"],
    "seismic": [f"--order 4 --size {size} --steps 350" for size in (51, 160, 360)],
    "multigrid": ["--class S", "--class W", "--class A"],
    "density_current": ["--levels 32", "--levels 256 --until 5", "--levels 768 --until 1"],
    "column_physics": ["--size 8", "--size 64 --steps 100", "--size 320 --steps 12"],
}


def build() -> None:
    """Builds a copy of the project, in which each example has a twin without the attribute."""
    ignored = shutil.ignore_patterns("target", ".git")
    shutil.copytree(PROJECT, COPY, ignore=ignored, dirs_exist_ok=True)
    for name in FLAGS:
        examples = PROJECT / "examples"
        for source in [*examples.glob(f"{name}.rs"), *examples.glob(f"{name}/*.rs")]:
            add_twin(source, name)
    subprocess.check_call(["cargo", "build", "--release", "--examples"], cwd=COPY)


def add_twin(source: Path, name: str) -> None:
    twin = COPY / str(source.relative_to(PROJECT)).replace(name, f"{name}_plain", 1)
    twin.parent.mkdir(exist_ok=True)
    twin.write_text(source.read_text("utf-8").replace("#[stencil::program]\n", "\n"), "utf-8")
    shutil.copystat(source, twin)  # So that it is not built again.


def seconds(example: str, flags: str) -> float:
    """The time that it prints for its steps. Its check may fail, as some runs are cut short."""
    command = [str(COPY / "target/release/examples" / example), *flags.split()]
    run = subprocess.run(command, cwd=COPY, capture_output=True, encoding="utf-8", check=False)
    if not (took := re.search(r"took ([\d.]+)(\w+)", run.stdout)):
        raise SystemExit(f"{example} {flags} printed no time:\n{run.stdout}{run.stderr}")
    return float(took[1]) * UNITS[took[2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="EXAMPLE", help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    options = parser.parse_args()
    if unknown := set(options.names) - set(FLAGS):
        parser.error(f"no example is called {', '.join(sorted(unknown))}")
    build()
    print("| Example | Flags | Plain calls, s | Speed-up as a program |\n| --- | --- | --- | --- |")
    for name in options.names or FLAGS:
        for flags in FLAGS[name]:
            plain = program = math.inf
            for _ in range(max(options.rounds, 1)):
                plain = min(plain, seconds(f"{name}_plain", flags))
                program = min(program, seconds(name, flags))
            print(f"| `{name}` | `{flags}` | {plain:.3f} | {plain / program:.2f} |", flush=True)


if __name__ == "__main__":
    main()
