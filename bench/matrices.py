"""Definite model problems that `warmsolve generate` does not make, and variants of any problem."""

from dataclasses import dataclass
from functools import reduce
from itertools import permutations
from math import factorial, prod
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.spatial import Delaunay

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Model:
    matrix: Any
    coordinates: Floats | None = None
    rhs: NDArray[Any] | None = None  # Absent: uniform noise.


def _diffusion(conductivity: Floats, axis_weights: tuple[float, ...] = (1, 1, 1)) -> Any:
    """Cell-centred finite volumes with zero walls: Σ Dᵀ C D over the axes, C the faces' conductances."""
    shape = conductivity.shape
    terms = []
    for axis, cells in enumerate(shape):
        difference = sp.eye(cells + 1, cells) - sp.eye(cells + 1, cells, k=-1)
        before, after = sp.eye(prod(shape[:axis])), sp.eye(prod(shape[axis + 1 :]))
        jump = sp.kron(sp.kron(before, difference, "csr"), after, "csr")
        resistance = abs(jump) @ (0.5 / conductivity.ravel())
        terms.append(jump.T @ sp.diags(axis_weights[axis] / resistance) @ jump)
    return sum(terms)


def box(shape: tuple[int, ...], axis_weights: tuple[float, ...] = (1, 1, 1)) -> Model:
    """Diffusion whose coefficient depends only on the axis."""
    return Model(_diffusion(np.ones(shape), axis_weights))


def shuffled(model: Model) -> Model:
    """Numbered at random throughout."""
    order = np.random.default_rng(1).permutation(model.matrix.shape[0])
    return Model(model.matrix.tocsr()[order][:, order])


def solved_by_ones(matrix: Any) -> Model:
    return Model(matrix, rhs=matrix @ np.ones(matrix.shape[0]))


def turned(matrix: Any) -> Model:
    """Each a_ij turned by a small random angle, and a_ji back by the same: symmetric becomes Hermitian."""
    u, v = np.random.default_rng(6).random((2, matrix.shape[0]))
    i, j = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices
    values = matrix.data * np.exp(0.01j * (u[i] * v[j] - u[j] * v[i]))
    return Model(sp.csr_matrix((values, j, matrix.indptr), shape=matrix.shape), rhs=u + 1j * v)


def stencil27(n: int) -> Model:
    """26 on the diagonal and -1 for each neighbour across a face, an edge or a corner."""
    line = sp.diags([1.0, 1.0, 1.0], [-1, 0, 1], shape=(n, n))
    return Model(27 * sp.eye(n**3) - reduce(lambda a, b: sp.kron(a, b, "csr"), [line] * 3))


def checkerboard(n: int) -> Model:
    """Six blocks a side, whose conductivities are 1 and 1e6 in turn.

    b has zero mean: otherwise x is so large in the floating blocks that rounding alone leaves a
    relative residual near 1e-8.
    """
    odd = (np.indices((n, n, n)) * 6 // n).sum(axis=0) % 2
    return Model(_diffusion(np.where(odd, 1e6, 1.0)), rhs=np.random.default_rng(2).standard_normal(n**3))


def inclusions(n: int) -> Model:
    """A conductor, a quarter of which is random blobs that conduct a million times less."""
    field = gaussian_filter(np.random.default_rng(3).standard_normal((n, n, n)), 3.0)
    return Model(_diffusion(np.where(field < np.quantile(field, 0.25), 1e-6, 1.0)))


def _jittered_lattice(shape: tuple[int, ...], jitter: float) -> tuple[Floats, NDArray[np.bool_]]:
    """The points, and which of them are interior. Only those are moved."""
    lattice = np.indices(shape).reshape(len(shape), -1).T
    interior = np.all((lattice > 0) & (lattice < np.array(shape) - 1), axis=1)
    points = lattice.astype(np.float64)
    points[interior] += np.random.default_rng(4).uniform(-jitter, jitter, points[interior].shape)
    return points, interior


def _lattice_tetrahedra(shape: tuple[int, int, int]) -> Indices:
    """Six to a cube: one for each path along edges from its first corner to its last."""
    first_corners = np.arange(prod(shape)).reshape(shape)[:-1, :-1, :-1].ravel()
    paths = np.array([np.cumsum((0, *steps)) for steps in permutations((1, shape[2], shape[1] * shape[2]))])
    cells: Indices = (first_corners[:, None, None] + paths).reshape(-1, 4)
    return cells


def _weighted_gradients(points: Floats, cells: Indices) -> Floats:
    """The gradients of linear shape functions, by cell, vertex and axis, times the root of the volume."""
    spans = points[cells[:, 1:]] - points[cells[:, :1]]
    volume = np.abs(np.linalg.det(spans)) / factorial(points.shape[1])
    others = np.linalg.inv(spans).transpose(0, 2, 1)
    gradients = np.concatenate([-others.sum(axis=1, keepdims=True), others], axis=1)
    weighted: Floats = gradients * np.sqrt(volume)[:, None, None]
    return weighted


def _assemble(elements: Floats, unknowns: Indices, keep: Indices) -> Any:
    """Sums the element matrices, and takes the rows and columns `keep`, in that order."""
    rows, columns = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None, :])
    matrix = sp.coo_matrix((elements.ravel(), (rows.ravel(), columns.ravel()))).tocsr()[keep][:, keep]
    return 0.5 * (matrix + matrix.T)


def _poisson(points: Floats, cells: Indices, keep: Indices) -> Model:
    gradients = _weighted_gradients(points, cells)
    return Model(_assemble(gradients @ gradients.transpose(0, 2, 1), cells, keep))


def triangles(n: int) -> Model:
    """Poisson on the Delaunay mesh of n² jittered points, numbered at random within runs of 4,096."""
    points, interior = _jittered_lattice((n, n), 0.4)
    cells = Delaunay(points).simplices
    free = np.flatnonzero(interior)
    rng = np.random.default_rng(5)
    order = np.concatenate([rng.permutation(free[i : i + 4096]) for i in range(0, free.size, 4096)])
    # Cells with no free vertex add nothing, and some of them are flat.
    return _poisson(points, cells[interior[cells].any(axis=1)], order)


def tetrahedra(n: int) -> Model:
    """Poisson on distorted tetrahedra. Many of the entries off the diagonal are positive."""
    points, interior = _jittered_lattice((n, n, n), 0.15)
    return _poisson(points, _lattice_tetrahedra((n, n, n)), np.flatnonzero(interior))


def beam(length: int, width: int) -> Model:
    """An elastic cantilever of distorted tetrahedra, with Lamé constants 1.5 and 1 (Poisson's ratio 0.3)."""
    shape = (length, width, width)
    points, _ = _jittered_lattice(shape, 0.15)
    cells = _lattice_tetrahedra(shape)
    gradients = _weighted_gradients(points, cells)
    outer = gradients[:, :, :, None, None] * gradients[:, None, None, :, :]
    elements = 1.5 * outer + outer.transpose(0, 1, 4, 3, 2)
    inner = gradients @ gradients.transpose(0, 2, 1)
    for axis in range(3):
        elements[:, :, axis, :, axis] += inner
    unknowns = (3 * cells[:, :, None] + np.arange(3)).reshape(-1, 12)
    clamped = width * width
    return Model(_assemble(elements, unknowns, np.arange(3 * clamped, points.size)), points[clamped:])
