"""Dense products and solves through the daemon, beside cuBLAS and cuSOLVER in process."""

import json
from contextlib import nullcontext
from typing import NamedTuple

from bench.context import Context
from bench.process import output_of
from bench.report import Column, Row


class Task(NamedTuple):
    work: str  # Of dense_bench.
    rows: int
    columns: int
    vectors: int = 1
    memory_limit: int | None = None
    target: str | None = None  # On an H200.


TASKS = {
    "dense-24000/product": Task("product", 24_000, 24_000, target="0.58, `total` 0.75"),
    "dense-24000/transposed": Task("transposed", 24_000, 24_000),
    "dense-24000/32-vectors": Task("product", 24_000, 24_000, 32),
    "dense-24001/product": Task("product", 24_001, 24_001),
    "dense-10000x200/multi-dot": Task("multi-dot", 10_000, 200),
    **{f"dense-{n}/{work}": Task(work, n, n) for n in (1000, 4000, 16_000) for work in ("lu", "cholesky")},
    "dense-4000/lu-32-vectors": Task("lu", 4000, 4000, 32),
    "dense-24000/streamed": Task("product", 24_000, 24_000, memory_limit=512 << 20, target="50"),
}
ROWS = tuple(TASKS)
REPEAT = 31

LEGEND = (
    "Milliseconds; medians of warm calls. Products are in single precision, the multi-dot and the solves in "
    "double. The peer is gemv, gemm, getrs or potrs with everything on the GPU, and checks no residual. The "
    "ratio is that of `solve` to the peer's wall clock. The streamed matrix has a 512 MiB limit."
)
COLUMNS = (
    Column("Streamed, MB", "{streamed_megabytes:,.0f}"),
    Column("Error or residual", "{gap:.1e}"),
    Column("`solve_device`", "{device_ms:.3f}"),
    Column("`solve`", "{solve_ms:.3f}"),
    Column("`total`", "{total_ms:.3f}"),
    Column("Target", "{target}"),
    Column("Peer, device", "{peer_device_ms:.3f}"),
    Column("Peer, wall", "{peer_ms:.3f}"),
    Column("Ratio", "{ratio:.2f}"),
    Column("`setup`", "{setup_ms:.1f}"),
)


def problems(_row: str) -> list[str]:
    return []


def _measure(context: Context, task: Task) -> Row:
    service = context.service
    sizes = (context.shrunk(task.rows), context.shrunk(task.columns), task.vectors, REPEAT)
    arguments = (task.work, *map(str, sizes))
    limit = task.memory_limit
    with service.under_memory_limit(limit // context.shrink**2) if limit else nullcontext():
        figures = service.dense(*arguments)
    if not limit and service.device().is_gpu:
        figures |= json.loads(output_of(context.programs / "dense_peer", *arguments))
        figures["ratio"] = figures["solve_ms"] / figures["peer_ms"]
    return figures | {"streamed_megabytes": figures["streamed_bytes"] / 1e6}


def run(context: Context) -> None:
    report = context.report
    report.table("Dense matrices", context.hardware(context.service), LEGEND, COLUMNS)
    for name in context.selected(ROWS):
        task = TASKS[name]
        row: Row = {"target": task.target} if task.target else {}
        with report.attempt(name):
            row |= _measure(context, task)
        report.add(name, row)
