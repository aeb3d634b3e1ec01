"""Nonsymmetric model problems that `warmsolve generate` does not make: -Δu + v·∇u on unit cells."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import scipy.sparse as sp

from bench.matrices import Floats, Model, box, stencil27

# One-sided differences: the weights of a cell and of those upstream of it.
FIRST_ORDER = (1.0, -1.0)
SECOND_ORDER = (1.5, -2.0, 0.5)


def _advection(velocity: Sequence[Floats], weights: Sequence[float] = FIRST_ORDER) -> Any:
    shape = velocity[0].shape
    terms = []
    for axis, component in enumerate(velocity):
        cells = shape[axis]
        line = sum(weight * sp.eye(cells, k=-distance) for distance, weight in enumerate(weights))
        before, after = sp.eye(prod(shape[:axis])), sp.eye(prod(shape[axis + 1 :]))
        backward = sp.kron(sp.kron(before, line, "csr"), after, "csr")
        speed = component.ravel()
        terms += [sp.diags(np.maximum(speed, 0)) @ backward, sp.diags(np.maximum(-speed, 0)) @ backward.T]
    return sum(terms)


def _eddies(shape: tuple[int, ...], peclet: float) -> list[Floats]:
    """Two rolls that turn against each other. In three dimensions, the flow also runs along them."""
    x, y = (np.pi * (np.indices(shape)[axis] + 0.5) / shape[axis] for axis in (0, 1))
    velocity = [-0.5 * np.sin(2 * x) * np.cos(y), np.cos(2 * x) * np.sin(y), 0.4 * np.cos(x - y)]
    return [peclet * component for component in velocity[: len(shape)]]


def rolls(shape: tuple[int, ...], peclet: float) -> Model:
    """`peclet` is the greatest speed times a cell's width, over the diffusivity."""
    return Model(box(shape).matrix + _advection(_eddies(shape, peclet)))


def wind(n: int) -> Model:
    """A uniform, oblique flow through a square, at a cell Peclet number of 50."""
    return Model(box((n, n)).matrix + _advection([np.full((n, n), -40.0), np.full((n, n), 30.0)]))


def wide_rolls(n: int) -> Model:
    """27 points for diffusion, and second-order upwinding, which gives entries of both signs."""
    return Model(stencil27(n).matrix / 9 + _advection(_eddies((n, n, n), 1), SECOND_ORDER))
