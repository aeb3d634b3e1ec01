"""One linear system on disk, and the independent check of a solution to it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

RTOL = 1e-8
# Peers stop on their recurrence's residual, from which the true one drifts a little.
PEER_RESIDUAL_LIMIT = 2 * RTOL
# warmsolve stops on the true residual; SciPy's rounding of it may differ in the last places.
OWN_RESIDUAL_LIMIT = 1.05 * RTOL

RAW_TYPES = {"offsets": np.int32, "columns": np.int32, "values": np.float64, "rhs": np.float64}


@dataclass(frozen=True)
class Problem:
    """warmsolve reads the files in `folder`. Peers and checks map the raw arrays in `raw_folder`."""

    name: str
    folder: Path
    raw_folder: Path

    @property
    def matrix_file(self) -> Path:
        return self.folder / f"{self.name}.npz"

    @property
    def rhs_file(self) -> Path:
        return self.folder / f"{self.name}_b.npy"

    @property
    def coordinates_file(self) -> Path:
        """Exists only for elasticity."""
        return self.folder / f"{self.name}_coords.npy"

    @cached_property
    def rows(self) -> int:
        return self.array("rhs").size

    @cached_property
    def block_size(self) -> int:
        if not self.coordinates_file.exists():
            return 1
        return self.rows // len(np.load(self.coordinates_file, mmap_mode="r"))

    def array(self, name: str) -> NDArray[Any]:
        return np.memmap(self.raw_folder / name, dtype=RAW_TYPES[name], mode="r")

    def matrix(self) -> Any:
        arrays = tuple(self.array(name) for name in ("values", "columns", "offsets"))
        return sp.csr_matrix(arrays, shape=(self.rows, self.rows))

    def relative_residual(self, x: NDArray[np.float64]) -> float:
        b = self.array("rhs")
        r = b - self.matrix() @ x.ravel()
        # Not BLAS: its threads would go on spinning through the next timing.
        return float(np.sqrt(np.sum(r * r) / np.sum(b * b)))
