#!/usr/bin/env python3
"""Times the workloads here and in GT4Py, Halide and Devito, in turns, and prints a table.

Needs Linux, g++ and Python 3.12. The first run installs and compiles the peers in target/peers.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PEERS = Path(__file__).resolve().parent / "peers"
PROJECT = PEERS.parent.parent
CACHE = PROJECT / "target" / "peers"
THREADS = str(len(os.sched_getaffinity(0)))
SECONDS = "1"
SIZES = {"small": ["128", "128", "80"], "large": ["512", "512", "80"]}
GT4PY = ["dace:cpu", "dace:cpu_kfirst", "dace:cpu_KJI", "gt:cpu_ifirst", "gt:cpu_kfirst"]
# The other systems that have each workload, and those of GT4Py's back ends that can be fastest.
CONTENDERS = {
    "triad": ["dace:cpu", "dace:cpu_KJI", "halide"],
    "heat": [*GT4PY[:3], "halide", "devito"],
    "hdiff": ["dace:cpu", "dace:cpu_KJI", "halide"],
    "vadv": ["dace:cpu_KJI", "gt:cpu_ifirst", "halide"],
    "wave": [*GT4PY[:3], "halide", "devito"],
    "transport": ["dace:cpu", "dace:cpu_KJI", "halide"],
    "rain": GT4PY[1:4],
    "heat_steps": [*GT4PY[:3], "halide", "devito"],
    "tendencies": GT4PY,
    "damping": GT4PY,
    "remap": GT4PY,
    "mixing": GT4PY,
}


@dataclass
class Row:
    name: str
    size: str
    least_bytes: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """The best median of each side."""

    def take_turns(self, program: str) -> None:
        ours = measure([program, self.name, "--seconds", SECONDS, "--size", *SIZES[self.size]])
        self.least_bytes = ours["bytes"]
        self.note("ours", ours["seconds"])
        tolerance = 1e-6 if self.name == "wave" else 1e-9
        for peer in CONTENDERS[self.name]:
            theirs = measure_peer(peer, self.name, self.size)
            pairs = zip(theirs["checksums"], ours["checksums"])
            if not all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs):
                sys.exit(f"{self.name}: {peer} has {theirs}, and we have {ours}")
            self.note(peer, theirs["seconds"])

    def note(self, side: str, seconds: float) -> None:
        self.seconds[side] = min(seconds, self.seconds.get(side, math.inf))

    def cells(self) -> list[str]:
        ours, peers = self.seconds["ours"], CONTENDERS[self.name]
        gt4py = min(self.seconds[peer] for peer in peers if peer in GT4PY)
        fastest = min(peers, key=self.seconds.__getitem__)
        speed = [f"{ours * 1e3:.2f}", f"{self.least_bytes / ours / 1e9:.0f}"]
        ratios = [f"{gt4py / ours:.2f}", fastest, f"{self.seconds[fastest] / ours:.2f}"]
        return [f"`{self.name}`", self.size, *speed, *ratios]


def measure(command: list[Any], **options: Any) -> Any:
    return json.loads(subprocess.check_output(command, **options))


def build() -> str:
    command = ["cargo", "bench", "--bench=cpu", "--no-run", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=PROJECT).splitlines())
    return str([message["executable"] for message in messages if message.get("executable")][-1])


def install(system: str) -> Path:
    """The programs of the system's own environment, which is made anew when its pins change."""
    pins, venv = PEERS / "requirements" / f"{system}.txt", CACHE / system
    stamp = venv / "installed.txt"
    if not stamp.exists() or stamp.read_text() != pins.read_text():
        python = shutil.which("python3.12") or sys.exit("the peers need python3.12 on the PATH")
        subprocess.check_call([python, "-m", "venv", "--clear", venv])
        subprocess.check_call([venv / "bin/pip", "install", "--quiet", "--requirement", pins])
        shutil.copyfile(pins, stamp)
    return venv / "bin"


def measure_peer(peer: str, name: str, size: str) -> Any:
    system = "gt4py" if peer in GT4PY else peer
    programs = install(system)
    environment = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "OMP_NUM_THREADS": THREADS,
        "HL_NUM_THREADS": THREADS,
        "OPENBLAS_NUM_THREADS": "1",
        # Freed memory is kept, so that temporaries allocated in each call take no page faults.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    }
    command = [programs / "python", PEERS / "measure.py", system, peer, name, size, SECONDS]
    return measure(command, cwd=CACHE, env=environment)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--size", action="append", choices=SIZES, help="default: both")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CONTENDERS):
        parser.error(f"no workload is called {', '.join(sorted(unknown))}")
    program = build()
    rows = [
        Row(name, size) for size in options.size or SIZES for name in options.names or CONTENDERS
    ]
    for number in range(max(options.rounds, 1)):
        for row in rows:
            print(f"round {number + 1}: {row.name}, {row.size}", file=sys.stderr)
            row.take_turns(program)
    header = ["Workload", "Size", "ms", "GB/s", "Over GT4Py", "Fastest peer", "Over it"]
    for cells in [header, ["---"] * len(header), *(row.cells() for row in rows)]:
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
