"""The workloads in Halide, with schedules written by hand. I is the contiguous axis."""

import os
import time
from collections.abc import Callable
from typing import TypeAlias

import halide as hl
import numpy as np
from workloads import STEPS, WEIGHTS, Array, Case, Kernel, Triple, Workload

Source: TypeAlias = hl.Func | hl.ImageParam

i, j, k = hl.Var("i"), hl.Var("j"), hl.Var("k")
strip, tile = hl.Var("strip"), hl.Var("tile")
TARGET = hl.get_host_target()
GUARD = hl.TailStrategy.GuardWithIf  # Never stores a point twice, so safe for updates in place.
LANES = TARGET.natural_vector_size(hl.Float(64))
THREADS = int(os.environ["HL_NUM_THREADS"])
HEAT_ROWS, WAVE_ROWS, COLUMNS = 16, 64, 512
f64 = hl.f64


def define(value: hl.Expr) -> hl.Func:
    func = hl.Func()
    func[i, j, k] = value
    return func


def around(u: Source, n: int) -> hl.Expr:
    sideways = u[i - n, j, k] + u[i + n, j, k] + u[i, j - n, k] + u[i, j + n, k]
    return sideways + u[i, j, k - n] + u[i, j, k + n]


def by_levels(out: hl.Func, *rows: hl.Func) -> hl.Func:
    """A task for each level, in which `rows` keep a sliding window of rows."""
    out.vectorize(i, 2 * LANES, GUARD).parallel(k)
    for func in rows:
        func.store_at(out, k).compute_at(out, j).vectorize(i, LANES)
    return out


def by_strips(out: hl.Func, rows: int, lanes: int) -> hl.Func:
    """A task for each strip of at most `rows` rows, which climbs through the levels."""
    share = (out.output_buffer().dim(1).extent() + THREADS - 1) // THREADS
    out.split(j, strip, j, hl.clamp(share, 1, rows), GUARD).reorder(i, j, k, strip)
    return out.vectorize(i, lanes, GUARD).parallel(strip)


def triad(a: Source, b: Source, scale: hl.Param) -> hl.Func:
    return by_levels(define(a[i, j, k] + scale * b[i, j, k]))


def heat(u: Source, alpha: hl.Param) -> hl.Func:
    out = define(u[i, j, k] + alpha * (around(u, 1) - 6 * u[i, j, k]))
    return by_strips(out, HEAT_ROWS, 2 * LANES)


def hdiff(u: Source, coeff: Source) -> hl.Func:
    sideways = u[i + 1, j, k] + u[i - 1, j, k] + u[i, j + 1, k] + u[i, j - 1, k]
    lap = define(4 * u[i, j, k] - sideways)

    def flux(di: int, dj: int) -> hl.Func:
        free = lap[i + di, j + dj, k] - lap[i, j, k]
        return define(hl.select(free * (u[i + di, j + dj, k] - u[i, j, k]) > 0, f64(0), free))

    fx, fy = flux(1, 0), flux(0, 1)
    change = fx[i, j, k] - fx[i - 1, j, k] + fy[i, j, k] - fy[i, j - 1, k]
    return by_levels(define(u[i, j, k] - coeff[i, j, k] * change), lap)


def vadv(
    stage: Source,
    wind: Source,
    now: hl.ImageParam,
    forcing: Source,
    tendency: Source,
    rate: hl.Param,
) -> hl.Func:
    top = now.dim(2).extent() - 1
    system = hl.Func("system")  # (upper, x)
    system[i, j, k] = (hl.undef(hl.Float(64)), hl.undef(hl.Float(64)))

    def eliminate(level: hl.Expr, has_below: bool, has_above: bool) -> None:
        rhs = rate * now[i, j, level] + forcing[i, j, level] + tendency[i, j, level]
        diagonal, above = rate + f64(0), f64(0)
        if has_above:
            above = f64(0.125) * (wind[i + 1, j, level + 1] + wind[i, j, level + 1])
            rhs = rhs - above * (stage[i, j, level + 1] - stage[i, j, level])
            diagonal = diagonal - above
        if has_below:
            below = f64(-0.125) * (wind[i + 1, j, level] + wind[i, j, level])
            upper, x = system[i, j, level - 1][0], system[i, j, level - 1][1]
            rhs = rhs - below * (stage[i, j, level - 1] - stage[i, j, level]) - x * below
            diagonal = diagonal - below - upper * below
        pivot = 1 / diagonal
        system[i, j, level] = (above * pivot, rhs * pivot)

    up, down = hl.RDom([(1, top - 1)]), hl.RDom([(1, top)])
    eliminate(hl.i32(0), False, True)
    eliminate(up.x, True, True)
    eliminate(top, True, False)
    upper, x = system[i, j, top - down.x][0], system[i, j, top - down.x][1]
    system[i, j, top - down.x] = (upper, x - upper * system[i, j, top - down.x + 1][1])
    out = define(rate * (system[i, j, k][1] - now[i, j, k]))

    out.split(i, tile, i, COLUMNS, GUARD).reorder(i, k, tile, j).vectorize(i, LANES).parallel(
        j, 4, GUARD
    )
    system.compute_at(out, tile)
    system.update(1).reorder(i, up.x)
    system.update(3).reorder(i, down.x)
    for n in range(4):
        system.update(n).vectorize(i, LANES, GUARD)
    return out


def wave(p: Source, speed: Source, older: Source) -> hl.Func:
    lap = hl.f32(3 * WEIGHTS[0]) * p[i, j, k]
    for n in range(1, 5):
        lap = lap + hl.f32(WEIGHTS[n]) * around(p, n)
    out = define(2 * p[i, j, k] - older[i, j, k] + speed[i, j, k] * lap)
    return by_strips(out, WAVE_ROWS, 4 * LANES)


def crossing(q: hl.Expr, face: hl.Expr, back: hl.Expr, courant: hl.Expr) -> hl.Expr:
    near, far = face - q, back - q
    extremum = near * far >= 0
    near = hl.select(hl.abs(near) > 2 * hl.abs(far), -2 * far, near)
    far = hl.select(hl.abs(far) > 2 * hl.abs(near), -2 * near, far)
    return hl.select(extremum, q, q + (1 - courant) * (near - courant * (near + far)))


def transport(q: Source, cx: Source, cy: Source) -> hl.Func:
    def sweep(q: Source, c: hl.Expr, at: Callable[[Source, int], hl.Expr]) -> list[hl.Func]:
        edge = define(f64(7 / 12) * (at(q, -1) + at(q, 0)) - f64(1 / 12) * (at(q, -2) + at(q, 1)))
        upwind = hl.select(c > 0, at(q, -1), at(q, 0))
        back = hl.select(c > 0, at(edge, -1), at(edge, 1))
        flux = define(c * crossing(upwind, at(edge, 0), back, hl.abs(c)))
        return [edge, flux, define(at(q, 0) + at(flux, 0) - at(flux, 1))]

    edge_x, flux_x, half = sweep(q, cx[i, j, k], lambda f, n: f64(f[i + n, j, k]))
    edge_y, flux_y, out = sweep(half, cy[i, j, k], lambda f, n: f64(f[i, j + n, k]))
    by_levels(out, half, edge_y, flux_y)
    for func in edge_x, flux_x:
        func.store_at(out, k).compute_at(half, j).vectorize(i, LANES)
    return out


def padded(array: Array, halo: Triple) -> Array:
    """A copy with contiguous rows along I, whose interiors start on cache lines."""
    line = 64 // array.itemsize
    ni, nj, nk = array.shape
    row = (-(-ni // line) | 1) * line  # An odd number of lines spreads rows over the cache's sets.
    plane = (row // line * nj | 1) * line
    memory = np.zeros(plane * nk + line, array.dtype)
    start = -(memory.ctypes.data // array.itemsize + halo[0]) % line
    strides = [n * array.itemsize for n in (1, row, plane)]
    copy = np.lib.stride_tricks.as_strided(memory[start:], array.shape, strides)
    copy[...] = array
    return copy


def buffer(array: Array, halo: Triple) -> hl.Buffer:
    result = hl.Buffer(array.T)
    result.set_min([-h for h in halo])
    return result


def build(workload: Workload, peer: str) -> Kernel:
    steps = workload.name == "heat_steps"
    real = hl.Float(np.finfo(workload.dtype).bits)
    reads = [name for name in workload.fields if name not in ("out", "v")]
    params = [hl.ImageParam(real, 3, name) for name in reads]
    params += [hl.Param(real, name) for name in workload.scalars]
    out = (heat if steps else globals()[workload.name])(*params)
    compiled = out.compile_to_callable(params, TARGET)

    def kernel(shape: Triple, inputs: dict[str, Array]) -> Case:
        fields = {name: padded(array, workload.halo) for name, array in inputs.items()}

        def arguments(reads: list[str], output: str) -> list[hl.Buffer | float]:
            sources = [buffer(fields[name], workload.halo) for name in reads]
            target = buffer(workload.interior(fields[output]), (0, 0, 0))
            return [*sources, *workload.scalars.values(), target]

        if steps:
            calls = [arguments(["u"], "v"), arguments(["v"], "u")] * (STEPS // 2)
        else:
            calls = [arguments(reads, workload.outputs[0])]

        def call() -> float:
            start = time.perf_counter()
            for values in calls:
                compiled(*values)
            return time.perf_counter() - start

        return Case(call, lambda: [workload.interior(fields[name]) for name in workload.outputs])

    return kernel
