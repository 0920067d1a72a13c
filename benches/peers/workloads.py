"""The inputs of ../workloads/mod.rs, and what a peer must provide."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
Triple: TypeAlias = tuple[int, int, int]
Formula: TypeAlias = Callable[[Array, Array, Array], Array]

SIZES: dict[str, Triple] = {"small": (128, 128, 80), "large": (512, 512, 80)}
WEIGHTS = (-205.0 / 72.0, 1.6, -0.2, 8.0 / 315.0, -1.0 / 560.0)
STEPS = 32


@dataclass(frozen=True)
class Workload:
    name: str
    halo: Triple
    fields: dict[str, Formula]
    outputs: tuple[str, ...] = ("out",)
    scalars: dict[str, float] = field(default_factory=dict)
    dtype: type[np.floating] = np.float64
    flat: tuple[str, ...] = ()
    """The fields that lack K."""

    def inputs(self, shape: Triple) -> dict[str, Array]:
        """Fresh fields with their halos, indexed [i, j, k]."""
        i, j, k = np.ix_(*(np.arange(-h, n + h, dtype=float) for n, h in zip(shape, self.halo)))
        full = (i.size, j.size, k.size)
        arrays = {
            name: np.array(np.broadcast_to(formula(i, j, k), full), self.dtype, order="C")
            for name, formula in self.fields.items()
        }
        return arrays | {name: arrays[name][:, :, self.halo[2]] for name in self.flat}

    def interior(self, array: Array) -> Array:
        return array[tuple(slice(h, n - h) for n, h in zip(array.shape, self.halo))]


@dataclass(frozen=True)
class Case:
    """A workload that a peer has compiled and copied into its own storage."""

    call: Callable[[], float]
    """Runs once, and returns the seconds that it took."""
    outputs: Callable[[], list[Array]]
    """The interiors of the outputs, indexed [i, j, k]."""


Kernel: TypeAlias = Callable[[Triple, dict[str, Array]], Case]
"""A compiled workload: takes the interior's shape and the inputs."""


def sine(horizontal: Array, vertical: Array) -> Array:
    """sin(horizontal + vertical), without a sine at every point."""
    return np.asarray(np.sin(horizontal) * np.cos(vertical) + np.cos(horizontal) * np.sin(vertical))


def w(n: float, scale: float = 1.0, mean: float = 0.0) -> Formula:
    def formula(i: Array, j: Array, k: Array) -> Array:
        long = sine(0.11 * i + 0.07 * j + n, 0.05 * k)
        short = sine(0.59 * i - 0.71 * j + 2 * n, 0.43 * k)
        return np.asarray(mean + scale * (0.8 * long + 0.2 * short))

    return formula


def zero(i: Array, j: Array, k: Array) -> Array:
    return np.zeros(())


def wind(i: Array, j: Array, k: Array) -> Array:
    return np.asarray(np.sin(0.11 * i + 0.07 * j + 1) * (0.06 + 0.04 * np.sin(0.05 * k)))


def rising(slope: float, formula: Formula) -> Formula:
    return lambda i, j, k: slope * k + formula(i, j, k)


TENDENCIES = ("du", "dv", "dw", "dtheta", "dvapour", "dcloud")
MIXED = ("new_u", "new_v", "new_theta")
_ALL = [
    Workload("triad", (0, 0, 0), {"a": w(1), "b": w(2), "out": zero}, scalars={"scale": 3.0}),
    Workload("heat", (1, 1, 1), {"u": w(1), "out": zero}, scalars={"alpha": 0.1}),
    Workload("hdiff", (2, 2, 0), {"u": w(1), "coeff": w(2, 0.005, 0.025), "out": zero}),
    Workload(
        "vadv",
        (1, 0, 0),
        {
            "stage": w(1),
            "wind": wind,
            "now": w(1.1),
            "forcing": w(2, 0.001),
            "tendency": w(3, 0.002),
        },
        outputs=("tendency",),
        scalars={"rate": 0.15},
    ),
    Workload(
        "wave",
        (4, 4, 4),
        {"p": w(1), "speed": w(2, 0.04, 0.1), "older": w(0.9)},
        outputs=("older",),
        dtype=np.float32,
    ),
    Workload("transport", (3, 3, 0), {"q": w(1), "cx": w(2, 0.4), "cy": w(3, 0.4), "out": zero}),
    Workload(
        "rain",
        (0, 0, 0),
        {
            "pressure": lambda i, j, k: 100000 * np.exp(-0.0125 * k),
            "temperature": lambda i, j, k: 300 - 0.65 * k + w(1, 2)(i, j, k),
            "vapour": lambda i, j, k: 0.022 * np.exp(-0.032 * k) * w(2, 0.2, 1)(i, j, k),
            "water": lambda i, j, k: 0.001 * w(3, 1, 1)(i, j, k),
            "heating": zero,
            "surface": zero,
        },
        outputs=("heating", "surface"),
        flat=("surface",),
    ),
    Workload("heat_steps", (1, 1, 1), {"u": w(1), "v": w(1)}, ("u",), {"alpha": 0.1}),
    Workload(
        "tendencies",
        (1, 1, 1),
        {
            "u": w(1),
            "v": w(2),
            "w": w(3, 0.1),
            "theta": w(4, 1, 300),
            "pressure": w(5),
            "density": w(6, 0.1, 1),
            "vapour": w(7, 0.002, 0.01),
            "cloud": w(8, 0.001, 0.001),
            **dict.fromkeys(TENDENCIES, zero),
        },
        outputs=TENDENCIES,
        scalars={"coriolis": 1e-4},
    ),
    Workload(
        "damping",
        (2, 2, 0),
        {
            "u": w(1),
            "v": w(2),
            "dx": w(3, 0.1, 1),
            "dy": w(4, 0.1, 1),
            "skew": w(5, 0.2),
            "per_area": w(6, 0.1, 1),
            "new_u": zero,
            "new_v": zero,
        },
        outputs=("new_u", "new_v"),
        scalars={"strength": 0.1},
        flat=("dx", "dy", "skew", "per_area"),
    ),
    Workload(
        "remap",
        (0, 0, 4),
        {"moved": rising(1, w(1, 2.5)), "fixed": rising(1, w(2, 0.3)), "q": w(3), "out": zero},
    ),
    Workload(
        "mixing",
        (0, 0, 1),
        {
            "height": rising(50, w(1, 10, 100)),
            "u": w(2, 5),
            "v": w(3, 5),
            "theta": rising(0.05, w(4, 1, 300)),
            **dict.fromkeys(MIXED, zero),
        },
        outputs=MIXED,
        scalars={"dt": 60.0},
    ),
]
WORKLOADS = {workload.name: workload for workload in _ALL}
