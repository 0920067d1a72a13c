"""Builds the workloads with GT4Py."""

import gt4py.storage
import gtscript_stencils
import numpy as np
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtc.passes.oir_optimizations.horizontal_execution_merging import (
    OnTheFlyMerging,
)
from gt4py.cartesian.gtc.passes.oir_pipeline import DefaultPipeline
from workloads import STEPS, Array, Case, Kernel, Triple, Workload

# The last three change no result, and let GCC vectorise more. Python's own build flags, which
# GT4Py inherits, turn strict overflow off.
FLAGS = "-march=native -fstrict-overflow -fno-trapping-math -fno-math-errno"
# GCC gives up on a loop that needs over ten overlap tests. Lifting this makes `vadv` slower.
OVERLAPS = f"{FLAGS} --param=vect-max-version-for-alias-checks=1000"
# Options that beat the defaults. On-the-fly merging recomputes temporaries at each neighbour.
TUNED = {
    "hdiff": {"extra_opt_flags": OVERLAPS},
    "wave": {"extra_opt_flags": OVERLAPS},
    "transport": {
        "extra_opt_flags": OVERLAPS,
        "oir_pipeline": DefaultPipeline(skip=[OnTheFlyMerging]),
    },
    "rain": {"extra_opt_flags": f"{OVERLAPS} -ffast-math"},
    "tendencies": {"extra_opt_flags": OVERLAPS},
    "damping": {"extra_opt_flags": OVERLAPS},
    "mixing": {"extra_opt_flags": f"{OVERLAPS} -ffast-math"},
}


def build(workload: Workload, backend: str) -> Kernel:
    steps = workload.name == "heat_steps"
    stencil = gtscript.stencil(
        backend,
        getattr(gtscript_stencils, "heat" if steps else workload.name),
        literal_float_precision=np.finfo(workload.dtype).bits,
        **TUNED.get(workload.name, {"extra_opt_flags": FLAGS}),
    )

    def kernel(shape: Triple, inputs: dict[str, Array]) -> Case:
        fields = {
            name: gt4py.storage.from_array(
                a,
                a.dtype,
                backend=backend,
                aligned_index=workload.halo[: a.ndim],
                dimensions="IJK"[: a.ndim],
            )
            for name, a in inputs.items()
        }
        calls = [fields]
        if steps:
            u, v = fields["u"], fields["v"]
            calls = [{"u": u, "out": v}, {"u": v, "out": u}] * (STEPS // 2)
        origin = {name: workload.halo[: a.ndim] for name, a in calls[0].items()}
        frozen = stencil.freeze(origin=origin, domain=shape)

        def timed(arguments: dict[str, Array]) -> float:
            info: dict[str, float] = {}
            frozen(**arguments, **workload.scalars, exec_info=info)
            return info["run_cpp_end_time"] - info["run_cpp_start_time"]

        return Case(
            lambda: sum(map(timed, calls)),
            lambda: [workload.interior(fields[name]) for name in workload.outputs],
        )

    return kernel
