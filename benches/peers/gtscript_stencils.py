"""The workloads in GTScript, which GT4Py parses and Python never runs."""

# Assigning a parameter stores to its field.
# ruff: noqa: F841
# mypy: disable-error-code="valid-type,index,operator,attr-defined,no-any-return,var-annotated"

import numpy as np
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import (
    BACKWARD,
    FORWARD,
    IJ,
    PARALLEL,
    Field,
    I,
    J,
    K,
    computation,
    exp,
    horizontal,
    interval,
    log,
    region,
    sqrt,
)
from workloads import WEIGHTS

F64 = Field[np.float64]
F32 = Field[np.float32]
Surface = Field[IJ, np.float64]
W0, W1, W2, W3, W4 = WEIGHTS


def triad(a: F64, b: F64, out: F64, scale: float) -> None:
    with computation(PARALLEL), interval(...):
        out = a + scale * b


def heat(u: F64, out: F64, alpha: float) -> None:
    with computation(PARALLEL), interval(...):
        out = u + alpha * (
            u[I - 1] + u[I + 1] + u[J - 1] + u[J + 1] + u[K - 1] + u[K + 1] - 6.0 * u
        )


def hdiff(u: F64, coeff: F64, out: F64) -> None:
    with computation(PARALLEL), interval(...):
        lap = 4.0 * u - (u[I + 1] + u[I - 1] + u[J + 1] + u[J - 1])
        dx = lap[I + 1] - lap
        fx = 0.0 if dx * (u[I + 1] - u) > 0.0 else dx
        dy = lap[J + 1] - lap
        fy = 0.0 if dy * (u[J + 1] - u) > 0.0 else dy
        out = u - coeff * (fx - fx[I - 1] + fy - fy[J - 1])


def vadv(stage: F64, wind: F64, now: F64, forcing: F64, tendency: F64, rate: float) -> None:
    with computation(FORWARD):
        with interval(0, 1):
            above = 0.125 * (wind[1, 0, 1] + wind[K + 1])
            rhs = rate * now + forcing + tendency - above * (stage[K + 1] - stage)
            pivot = 1.0 / (rate - above)
            upper = above * pivot
            x = rhs * pivot
        with interval(1, -1):
            below = -0.125 * (wind[I + 1] + wind)
            above = 0.125 * (wind[1, 0, 1] + wind[K + 1])
            explicit = below * (stage[K - 1] - stage) + above * (stage[K + 1] - stage)
            rhs = rate * now + forcing + tendency - explicit
            pivot = 1.0 / (rate - below - above - upper[K - 1] * below)
            upper = above * pivot
            x = (rhs - x[K - 1] * below) * pivot
        with interval(-1, None):
            below = -0.125 * (wind[I + 1] + wind)
            rhs = rate * now + forcing + tendency - below * (stage[K - 1] - stage)
            x = (rhs - x[K - 1] * below) / (rate - below - upper[K - 1] * below)
    with computation(BACKWARD):
        with interval(-1, None):
            tendency = rate * (x - now)
        with interval(0, -1):
            x = x - upper * x[K + 1]
            tendency = rate * (x - now)


def wave(p: F32, speed: F32, older: F32) -> None:
    with computation(PARALLEL), interval(...):
        lap = (
            3.0 * W0 * p
            + W1 * (p[I - 1] + p[I + 1] + p[J - 1] + p[J + 1] + p[K - 1] + p[K + 1])
            + W2 * (p[I - 2] + p[I + 2] + p[J - 2] + p[J + 2] + p[K - 2] + p[K + 2])
            + W3 * (p[I - 3] + p[I + 3] + p[J - 3] + p[J + 3] + p[K - 3] + p[K + 3])
            + W4 * (p[I - 4] + p[I + 4] + p[J - 4] + p[J + 4] + p[K - 4] + p[K + 4])
        )
        older = 2.0 * p - older + speed * lap


@gtscript.function
def crossing(q: F64, face: F64, back: F64, courant: F64) -> F64:
    near = face - q
    far = back - q
    near2 = -2.0 * far if abs(near) > 2.0 * abs(far) else near
    far2 = -2.0 * near2 if abs(far) > 2.0 * abs(near2) else far
    return q if near * far >= 0.0 else q + (1.0 - courant) * (near2 - courant * (near2 + far2))


def transport(q: F64, cx: F64, cy: F64, out: F64) -> None:
    with computation(PARALLEL), interval(...):
        ex = 7.0 / 12.0 * (q[I - 1] + q) - 1.0 / 12.0 * (q[I - 2] + q[I + 1])
        qx = q[I - 1] if cx > 0.0 else q
        bx = ex[I - 1] if cx > 0.0 else ex[I + 1]
        ax = abs(cx)
        fx = cx * crossing(qx, ex, bx, ax)
        half = q + fx - fx[I + 1]

        ey = 7.0 / 12.0 * (half[J - 1] + half) - 1.0 / 12.0 * (half[J - 2] + half[J + 1])
        qy = half[J - 1] if cy > 0.0 else half
        by = ey[J - 1] if cy > 0.0 else ey[J + 1]
        ay = abs(cy)
        fy = cy * crossing(qy, ey, by, ay)
        out = half + fy - fy[J + 1]


@gtscript.function
def adjusted(condensed: F64, pressure: F64, temperature: F64, vapour: F64) -> F64:
    t = temperature + 2490.0 * condensed
    saturated = 380.0 / pressure * exp(17.27 * (t - 273.0) / (t - 36.0))
    slope = saturated * 4093.0 / ((t - 36.0) * (t - 36.0))
    return condensed + (vapour - condensed - saturated) / (1.0 + 2490.0 * slope)


def rain(
    pressure: F64, temperature: F64, vapour: F64, water: F64, heating: F64, surface: Surface
) -> None:
    with computation(BACKWARD), interval(-1, None):
        surface = 0.0
    with computation(BACKWARD), interval(...):
        once = adjusted(0.0, pressure, temperature, vapour)
        twice = adjusted(once, pressure, temperature, vapour)
        condensed = max(twice, -water)
        heating = 2490.0 * condensed
        cloud = water + condensed
        if cloud > 0.001:
            surface += 0.01 * (cloud - 0.001) + 2.2 * cloud * (surface + 1e-9) ** 0.875


@gtscript.function
def advection(q: F64, u: F64, v: F64, w: F64) -> F64:
    return -0.5 * (
        u * (q[I + 1] - q[I - 1]) + v * (q[J + 1] - q[J - 1]) + w * (q[K + 1] - q[K - 1])
    )


def tendencies(
    u: F64,
    v: F64,
    w: F64,
    theta: F64,
    pressure: F64,
    density: F64,
    vapour: F64,
    cloud: F64,
    du: F64,
    dv: F64,
    dw: F64,
    dtheta: F64,
    dvapour: F64,
    dcloud: F64,
    coriolis: float,
) -> None:
    with computation(PARALLEL), interval(...):
        volume = 0.5 / density
        buoyancy = 0.0327 * (theta - 300.0) + 9.81 * (0.61 * vapour - cloud)
        du = advection(u, u, v, w) - volume * (pressure[I + 1] - pressure[I - 1]) + coriolis * v
        dv = advection(v, u, v, w) - volume * (pressure[J + 1] - pressure[J - 1]) - coriolis * u
        dw = advection(w, u, v, w) - volume * (pressure[K + 1] - pressure[K - 1]) + buoyancy
        dtheta = advection(theta, u, v, w)
        dvapour = advection(vapour, u, v, w)
        dcloud = advection(cloud, u, v, w)


def damping(
    u: F64,
    v: F64,
    dx: Surface,
    dy: Surface,
    skew: Surface,
    per_area: Surface,
    new_u: F64,
    new_v: F64,
    strength: float,
) -> None:
    with computation(PARALLEL), interval(...):
        fx = (u - 0.25 * skew * (v[I - 1] + v + v[-1, 1, 0] + v[J + 1])) * dy
        with horizontal(region[I[0], :], region[I[-1], :]):
            fx = u * dy
        fy = (v - 0.25 * skew * (u[J - 1] + u + u[1, -1, 0] + u[I + 1])) * dx
        with horizontal(region[:, J[0]], region[:, J[-1]]):
            fy = v * dx
        divergence = (fx[I + 1] - fx + fy[J + 1] - fy) * per_area
        with horizontal(region[I[0], J[0]], region[I[-1], J[0]]):
            divergence += fy * per_area
        new_u = u + strength * dy * (divergence - divergence[I - 1])
        new_v = v + strength * dx * (divergence - divergence[J - 1])


def remap(moved: F64, fixed: F64, q: F64, out: F64) -> None:
    with computation(PARALLEL), interval(...):
        n = 0
        while moved[0, 0, n + 1] < fixed:
            n += 1
        while moved[0, 0, n] > fixed:
            n -= 1
        weight = (fixed - moved[0, 0, n]) / (moved[0, 0, n + 1] - moved[0, 0, n])
        out = q[0, 0, n] + weight * (q[0, 0, n + 1] - q[0, 0, n])


def mixing(
    height: F64, u: F64, v: F64, theta: F64, new_u: F64, new_v: F64, new_theta: F64, dt: float
) -> None:
    with computation(PARALLEL), interval(...):
        per_dz = 1.0 / (height[K + 1] - height)
        du = (u[K + 1] - u) * per_dz
        dv = (v[K + 1] - v) * per_dz
        shear = du * du + dv * dv + 1e-6
        richardson = 0.0327 * (theta[K + 1] - theta) * per_dz / shear
        stability = sqrt(1.0 - 16.0 * min(richardson, 0.0)) / (1.0 + 5.0 * max(richardson, 0.0))
        length = 4.0 * log(1.0 + 0.1 * height)
        momentum = dt * length * length * sqrt(shear) * stability * per_dz * per_dz
        heat = 1.25 * momentum
    with computation(FORWARD):
        with interval(0, 1):
            pivot = 1.0 / (1.0 + momentum)
            upper = momentum * pivot
            new_u = u * pivot
            new_v = v * pivot
        with interval(1, None):
            pivot = 1.0 / (1.0 + momentum + momentum[K - 1] * (1.0 - upper[K - 1]))
            upper = momentum * pivot
            new_u = (u + momentum[K - 1] * new_u[K - 1]) * pivot
            new_v = (v + momentum[K - 1] * new_v[K - 1]) * pivot
    with computation(BACKWARD), interval(0, -1):
        new_u += upper * new_u[K + 1]
        new_v += upper * new_v[K + 1]
    with computation(FORWARD):
        with interval(0, 1):
            warmed = theta + 0.0005 * (u * u + v * v - new_u * new_u - new_v * new_v)
            pivot = 1.0 / (1.0 + heat)
            upper = heat * pivot
            new_theta = warmed * pivot
        with interval(1, None):
            warmed = theta + 0.0005 * (u * u + v * v - new_u * new_u - new_v * new_v)
            pivot = 1.0 / (1.0 + heat + heat[K - 1] * (1.0 - upper[K - 1]))
            upper = heat * pivot
            new_theta = (warmed + heat[K - 1] * new_theta[K - 1]) * pivot
    with computation(BACKWARD), interval(0, -1):
        new_theta += upper * new_theta[K + 1]
