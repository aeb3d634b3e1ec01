"""Turns problem names such as `laplace3d-128` into files, making those that are missing."""

import multiprocessing
import subprocess
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from bench import matrices
from bench.problem import RAW_TYPES, Problem

# Every other kind comes from `warmsolve generate`.
MODELS: dict[str, Callable[[int], matrices.Model]] = {
    "unstructured": matrices.triangles,
    "anisotropic2d": lambda n: matrices.box((n, n), (1, 1e-3)),
    "anisotropic3d": lambda n: matrices.box((n, n, n), (1e-4, 1, 1e-2)),
    "slab": lambda n: matrices.box((n, n, 8), (1, 1, 1e-3)),
    "stencil27": matrices.stencil27,
    "checkerboard": matrices.checkerboard,
    "inclusions": matrices.inclusions,
    "shuffled": matrices.shuffled,
    "tetrahedra": matrices.tetrahedra,
    "beam": lambda n: matrices.beam(n, n // 6),
}


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[Path]:
    """Gives a path to write to, so that an interrupted run leaves no half file for the next to trust."""
    partial = path.with_suffix(".partial" + path.suffix)
    yield partial
    partial.replace(path)


def _generate(problem: Problem, warmsolve: Path) -> None:
    kind, _, size = problem.name.rpartition("-")
    if kind not in MODELS:
        command = [str(warmsolve), "generate", kind, size, "-o", str(problem.matrix_file)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return
    model = MODELS[kind](int(size))
    for path, array in ((problem.coordinates_file, model.coordinates), (problem.rhs_file, model.rhs)):
        if array is not None:
            np.save(path, array)
    with _whole_or_absent(problem.matrix_file) as partial:
        sp.save_npz(partial, model.matrix.tocsr().sorted_indices(), compressed=False)


def _prepare(problem: Problem, warmsolve: Path) -> Problem:
    if not problem.matrix_file.exists():
        _generate(problem, warmsolve)
    matrix = sp.load_npz(problem.matrix_file).tocsr()
    matrix.sum_duplicates()
    if not problem.rhs_file.exists():
        with _whole_or_absent(problem.rhs_file) as partial:
            np.save(partial, np.random.default_rng(0).random(matrix.shape[0]))
    arrays = {
        "offsets": matrix.indptr,
        "columns": matrix.indices,
        "values": matrix.data,
        "rhs": np.load(problem.rhs_file),
    }
    problem.raw_folder.mkdir()
    for name, array in arrays.items():
        np.asarray(array, dtype=RAW_TYPES[name]).tofile(problem.raw_folder / name)
    return problem


def prepare(names: Iterable[str], folder: Path, scratch: Path, warmsolve: Path) -> dict[str, Future[Problem]]:
    """Works in parallel, and waits for all. A problem that failed raises when its result is asked for."""
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return {
            name: pool.submit(_prepare, Problem(name, folder, scratch / name), warmsolve) for name in names
        }
