"""Reading a large Matrix Market file, beside scipy.io.mmread on the same cores."""

import json
import math
import os
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import scipy.io
import scipy.sparse

from bench.context import Context
from bench.peers import mmread
from bench.process import output_of
from bench.report import Column, Row


class Kind(NamedTuple):
    entries: int  # As many as fill 500 MB.
    symmetry: str
    whole_values: bool


KINDS = {
    "market-general": Kind(14_200_000, "general", whole_values=False),
    "market-symmetric": Kind(14_200_000, "symmetric", whole_values=False),
    "market-short-values": Kind(24_200_000, "general", whole_values=True),
}
ROWS = tuple(KINDS)
ROUNDS = 7
ENTRIES_PER_ROW = 8

LEGEND = (
    f"Milliseconds to read a cached file into triplets: the median of {ROUNDS} fresh processes each, "
    f"in turn, without their start. SciPy is {scipy.__version__}."
)
COLUMNS = (
    Column("MB", "{megabytes:,.0f}"),
    Column("warmsolve", "{ours_ms:,.0f}"),
    Column("scipy.io.mmread", "{scipy_ms:,.0f}"),
    Column("Times faster", "{ratio:.2f}"),
)


def problems(_row: str) -> list[str]:
    return []


def _write(path: Path, kind: Kind, shrink: int) -> None:
    random = np.random.default_rng(1)
    entries = max(ENTRIES_PER_ROW, kind.entries // shrink**2)
    rows = np.arange(entries) // ENTRIES_PER_ROW
    columns = np.maximum(0, rows - random.integers(0, 10_000, entries))
    values = (
        random.integers(1, 100, entries).astype(float) if kind.whole_values else random.normal(size=entries)
    )
    matrix = scipy.sparse.coo_array((values, (rows, columns)), shape=(rows[-1] + 1,) * 2)
    scipy.io.mmwrite(path, matrix, symmetry=kind.symmetry)


def _measure(context: Context, path: Path) -> Row:
    pinned = ("taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[: context.cores])))
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(json.loads(output_of(*pinned, context.programs / "read_bench", path)))
        theirs.append(json.loads(output_of(*pinned, sys.executable, mmread.__file__, path)))
    if ours[0]["entries"] != theirs[0]["entries"] or not math.isclose(ours[0]["digest"], theirs[0]["digest"]):
        raise RuntimeError(f"warmsolve read {ours[0]}, but SciPy read {theirs[0]}")
    ours_ms, scipy_ms = (1e3 * statistics.median(run["seconds"] for run in runs) for runs in (ours, theirs))
    megabytes = path.stat().st_size / 1e6
    return {"megabytes": megabytes, "ours_ms": ours_ms, "scipy_ms": scipy_ms, "ratio": scipy_ms / ours_ms}


def run(context: Context) -> None:
    if np.lib.NumpyVersion(scipy.__version__) < "1.12.0":
        raise RuntimeError(
            f"SciPy {scipy.__version__} reads on one thread; the comparison needs 1.12 or newer"
        )
    context.report.table("Reading files", context.hardware(context.cpu_service), LEGEND, COLUMNS)
    for name in context.selected(ROWS):
        with context.report.attempt(name), TemporaryDirectory(prefix="warmsolve-bench-") as folder:
            path = Path(folder) / "matrix.mtx"
            _write(path, KINDS[name], context.shrink)
            context.report.add(name, _measure(context, path))
