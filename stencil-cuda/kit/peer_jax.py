"""The workloads in JAX: `peer_jax.py NI NJ NK`.

Prints a line for each: its name, the seconds of one call, and the sum of its output's magnitudes.
Arrays are indexed [k, j, i], and have their halos.
"""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import jax
import jax.numpy as jnp

Array: TypeAlias = jax.Array
Formula: TypeAlias = Callable[[Array, Array, Array], Array]

WEIGHTS = (-205.0 / 72.0, 1.6, -0.2, 8.0 / 315.0, -1.0 / 560.0)
STEPS = 32
CALLS_IN_BATCH = 5


def at(a: Array, i: int = 0, j: int = 0, k: int = 0) -> Array:
    """`a` at a neighbour. What wraps around spoils only the halo."""
    for axis, by in enumerate((k, j, i)):
        a = jnp.roll(a, -by, axis) if by else a
    return a


def around(a: Array, n: int) -> Array:
    return at(a, -n) + at(a, n) + at(a, j=-n) + at(a, j=n) + at(a, k=-n) + at(a, k=n)


def triad(a: Array, b: Array) -> list[Array]:
    return [a + 3.0 * b]


def heat(u: Array) -> list[Array]:
    return [u + 0.1 * (around(u, 1) - 6.0 * u)]


def hdiff(u: Array, coeff: Array) -> list[Array]:
    lap = 4.0 * u - (at(u, 1) + at(u, -1) + at(u, j=1) + at(u, j=-1))
    fx = at(lap, 1) - lap
    fx = jnp.where(fx * (at(u, 1) - u) > 0.0, 0.0, fx)
    fy = at(lap, j=1) - lap
    fy = jnp.where(fy * (at(u, j=1) - u) > 0.0, 0.0, fy)
    return [u - coeff * (fx - at(fx, -1) + fy - at(fy, j=-1))]


def vadv(stage: Array, wind: Array, now: Array, forcing: Array, tendency: Array) -> list[Array]:
    Pair: TypeAlias = tuple[Array, Array]

    def eliminate(lower: Pair, row: tuple[Array, Array, Array]) -> tuple[Pair, Pair]:
        (upper, x), (below, above, rhs) = lower, row
        pivot = 1.0 / (rate - below - above - upper * below)
        solved = above * pivot, (rhs - x * below) * pivot
        return solved, solved

    def substitute(higher: Array, row: Pair) -> Pair:
        x = row[1] - row[0] * higher
        return x, x

    rate = 0.15
    below = (-0.125 * (at(wind, 1) + wind)).at[0].set(0.0)
    above = -at(below, k=1)
    explicit = below * (at(stage, k=-1) - stage) + above * (at(stage, k=1) - stage)
    rhs = rate * now + forcing + tendency - explicit
    zero = jnp.zeros_like(rhs[0])
    _, rows = jax.lax.scan(eliminate, (zero, zero), (below, above, rhs))
    _, x = jax.lax.scan(substitute, zero, rows, reverse=True)
    return [rate * (x - now)]


def wave(p: Array, speed: Array, older: Array) -> list[Array]:
    lap = 3.0 * WEIGHTS[0] * p
    for n in range(1, 5):
        lap += WEIGHTS[n] * around(p, n)
    return [2.0 * p - older + speed * lap]


def crossing(q: Array, face: Array, back: Array, courant: Array) -> Array:
    near, far = face - q, back - q
    extremum = near * far >= 0.0
    near = jnp.where(abs(near) > 2.0 * abs(far), -2.0 * far, near)
    far = jnp.where(abs(far) > 2.0 * abs(near), -2.0 * near, far)
    return jnp.where(extremum, q, q + (1.0 - courant) * (near - courant * (near + far)))


def transport(q: Array, cx: Array, cy: Array) -> list[Array]:
    def sweep(q: Array, c: Array, to: Callable[[Array, int], Array]) -> Array:
        edge = 7.0 / 12.0 * (to(q, -1) + q) - 1.0 / 12.0 * (to(q, -2) + to(q, 1))
        forward = crossing(to(q, -1), edge, to(edge, -1), c)
        flux = c * jnp.where(c > 0.0, forward, crossing(q, edge, to(edge, 1), -c))
        return q + flux - to(flux, 1)

    return [sweep(sweep(q, cx, at), cy, lambda a, n: at(a, j=n))]


def rain(pressure: Array, temperature: Array, vapour: Array, water: Array) -> list[Array]:
    def fall(falling: Array, cloud: Array) -> tuple[Array, None]:
        gain = 0.01 * (cloud - 0.001) + 2.2 * cloud * (falling + 1e-9) ** 0.875
        return falling + jnp.where(cloud > 0.001, gain, 0.0), None

    condensed = jnp.zeros_like(water)
    for _ in range(2):
        t = temperature + 2490.0 * condensed
        saturated = 380.0 / pressure * jnp.exp(17.27 * (t - 273.0) / (t - 36.0))
        slope = saturated * 4093.0 / ((t - 36.0) * (t - 36.0))
        condensed += (vapour - condensed - saturated) / (1.0 + 2490.0 * slope)
    condensed = jnp.maximum(condensed, -water)
    falling, _ = jax.lax.scan(fall, jnp.zeros_like(water[0]), water + condensed, reverse=True)
    return [2490.0 * condensed, falling]


def heat_steps(u: Array) -> list[Array]:
    def step(_: int, u: Array) -> Array:
        return u.at[1:-1, 1:-1, 1:-1].set(heat(u)[0][1:-1, 1:-1, 1:-1])

    return [jax.lax.fori_loop(0, STEPS, step, u)]


def w(n: float, scale: float = 1.0, mean: float = 0.0) -> Formula:
    def formula(i: Array, j: Array, k: Array) -> Array:
        long = jnp.sin(0.11 * i + 0.07 * j + 0.05 * k + n)
        short = jnp.sin(0.59 * i - 0.71 * j + 0.43 * k + 2 * n)
        return mean + scale * (0.8 * long + 0.2 * short)

    return formula


def wind(i: Array, j: Array, k: Array) -> Array:
    return jnp.sin(0.11 * i + 0.07 * j + 1) * (0.06 + 0.04 * jnp.sin(0.05 * k))


@dataclass
class Workload:
    function: Callable[..., list[Array]]
    halo: tuple[int, int, int]
    inputs: list[Formula]
    dtype: str = "float64"

    def measure(self, shape: list[int]) -> tuple[float, float]:
        """The median seconds of a call, and the checksum."""
        sides = list(zip(shape, self.halo))[::-1]
        k, j, i = jnp.ix_(*(jnp.arange(-halo, n + halo, dtype=float) for n, halo in sides))
        whole = k.size, j.size, i.size
        fields = [jnp.broadcast_to(f(i, j, k), whole).astype(self.dtype) for f in self.inputs]
        call = jax.jit(self.function)
        interior = call(*fields)[0][tuple(slice(halo, n + halo) for n, halo in sides)]
        checksum = float(jnp.abs(interior).sum(dtype="float64"))
        times = []
        for _ in range(5):
            start = time.perf_counter()
            outputs = [call(*fields)[0] for _ in range(CALLS_IN_BATCH)]
            for output in outputs:
                output.block_until_ready()
            times.append((time.perf_counter() - start) / CALLS_IN_BATCH)
        return statistics.median(times), checksum


WORKLOADS = [
    Workload(triad, (0, 0, 0), [w(1), w(2)]),
    Workload(heat, (1, 1, 1), [w(1)]),
    Workload(hdiff, (2, 2, 0), [w(1), w(2, 0.005, 0.025)]),
    Workload(vadv, (1, 0, 0), [w(1), wind, w(1.1), w(2, 0.001), w(3, 0.002)]),
    Workload(wave, (4, 4, 4), [w(1), w(2, 0.04, 0.1), w(0.9)], "float32"),
    Workload(transport, (3, 3, 0), [w(1), w(2, 0.4), w(3, 0.4)]),
    Workload(
        rain,
        (0, 0, 0),
        [
            lambda i, j, k: 100000 * jnp.exp(-0.0125 * k),
            lambda i, j, k: 300 - 0.65 * k + w(1, 2)(i, j, k),
            lambda i, j, k: 0.022 * jnp.exp(-0.032 * k) * w(2, 0.2, 1)(i, j, k),
            w(3, 0.001, 0.001),
        ],
    ),
    Workload(heat_steps, (1, 1, 1), [w(1)]),
]

if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for workload in WORKLOADS:
        print(workload.function.__name__, *workload.measure([int(n) for n in sys.argv[1:]]))
