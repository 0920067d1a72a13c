"""Times one peer: `measure.py SYSTEM PEER WORKLOAD SIZE SECONDS`. Prints a line of JSON."""

import importlib
import json
import os
import statistics
import sys
import time

import numpy as np
from workloads import SIZES, WORKLOADS

LEAST_CALLS = 5


def main(system: str, peer: str, name: str, size: str, seconds: str) -> None:
    # Whatever a peer or its compiler prints goes to stderr.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    workload, shape = WORKLOADS[name], SIZES[size]
    kernel = importlib.import_module(f"peer_{system}").build(workload, peer)
    case = kernel(shape, workload.inputs(shape))
    case.call()
    checksums = [float(np.abs(output).sum(dtype=np.float64)) for output in case.outputs()]
    times: list[float] = []
    end = time.perf_counter() + float(seconds)
    while len(times) < LEAST_CALLS or time.perf_counter() < end:
        times.append(case.call())
    line = {"seconds": statistics.median(times), "checksums": checksums}
    print(json.dumps(line), file=results, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
