"""The driven cavity by Newton's method. The Jacobian is uploaded once, and each step sends only its values.

    python cavity.py [NODES_A_SIDE [GRASHOF]]

The unknowns at each node are the velocity (u, v), the vorticity w and the temperature t:

    -Δu - w_y = 0,   -Δv + w_x = 0,   -Δw + u·∇w - Gr t_x = 0,   -Δt + u·∇t = 0,

each times h², with upwind advection. The lid slides, the side walls are at t = 0 and t = 1, and the others
are insulated.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

import warmsolve

Vector = NDArray[Any]
Entries = tuple[Vector, Vector, Vector | float]  # Rows, columns and values. Those in one place add up.

U, V, W, T = range(4)
MOST_STEPS = 20


def triplets(parts: list[Entries], size: int) -> Any:
    rows, columns, values = np.concatenate([np.broadcast_arrays(*part) for part in parts], axis=1)
    return sp.coo_array((values, (rows.astype(int), columns.astype(int))), shape=(size, size))


class Cavity:
    def __init__(self, n: int, grashof: float) -> None:
        self.h, self.east, self.north = 1 / (n - 1), 4, 4 * n
        self.nodes = 4 * np.arange(n * n).reshape(n, n)  # Each node's first unknown, by y and x.
        self.inner = self.nodes[1:-1, 1:-1].ravel()
        self.start = np.zeros(4 * n * n)
        self.start[self.nodes + T] = np.linspace(0, 1, n)
        self.forcing = np.zeros_like(self.start)
        self.forcing[self.nodes[-1, 1:-1] + U] = 1 / n**2
        self.forcing[self.nodes[:, -1] + T] = 1
        self.linear = [*self.interior(grashof), *self.walls()]

    def interior(self, grashof: float) -> Iterator[Entries]:
        at, h, east, north = self.inner, self.h, self.east, self.north
        for field in (U, V, W, T):
            for step, weight in ((0, 4), (east, -1), (-east, -1), (north, -1), (-north, -1)):
                yield at + field, at + field + step, weight
        for field, source, step, factor in ((U, W, north, -1.0), (V, W, east, 1.0), (W, T, east, -grashof)):
            yield at + field, at + source + step, factor * h / 2
            yield at + field, at + source - step, -factor * h / 2

    def walls(self) -> Iterator[Entries]:
        for end, inward in ((0, 1), (-1, -1)):
            side, level = self.nodes[:, end], self.nodes[end, 1:-1]
            for field in (U, V, W, T):
                yield side + field, side + field, 1
                yield level + field, level + field, 1
            yield side + W, side + V + inward * self.east, -inward / self.h  # w = v_x
            yield side + W, side + V, inward / self.h
            yield level + W, level + U + inward * self.north, inward / self.h  # w = -u_y
            yield level + W, level + U, -inward / self.h
            yield level + T, level + T + inward * self.north, -1  # t_y = 0

    def linearize(self, state: Vector) -> tuple[Vector, Any]:
        """The residual and the Jacobian, whose entries come in the same order whatever the state."""
        frozen, by_velocity = list(self.linear), []
        for at in (self.inner + W, self.inner + T):
            for velocity, step in ((self.inner + U, self.east), (self.inner + V, self.north)):
                speed = self.h * state[velocity]
                frozen += [
                    (at, at, abs(speed)),
                    (at, at - step, -np.maximum(speed, 0)),
                    (at, at + step, np.minimum(speed, 0)),
                ]
                slope = np.where(speed >= 0, state[at] - state[at - step], state[at + step] - state[at])
                by_velocity.append((at, velocity, self.h * slope))
        residual = triplets(frozen, state.size) @ state - self.forcing
        return residual, triplets([*frozen, *by_velocity], state.size)


def main(n: int, grashof: float) -> int:
    cavity = Cavity(n, grashof)
    state = cavity.start
    residual, jacobian = cavity.linearize(state)
    first_norm = np.linalg.norm(residual)
    print(f"step 0: residual {first_norm:.6g}")

    with warmsolve.connect().upload(jacobian) as session:
        for step in range(1, MOST_STEPS + 1):
            result = session.solve(residual)
            state = state - result.solution()
            residual, jacobian = cavity.linearize(state)
            norm = np.linalg.norm(residual)
            print(f"step {step}: residual {norm:.6g}, {result.method} in {result.timing.total:.2f} ms")
            if norm <= 1e-8 * first_norm:
                print(
                    f"converged in {step} Newton steps; updates of the matrix: {session.describe().updates}"
                )
                return 0
            session.update(jacobian)
    print(f"no convergence in {MOST_STEPS} Newton steps", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 25, float(sys.argv[2]) if sys.argv[2:] else 1))
