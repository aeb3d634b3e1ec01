"""The fused dot products of GMRES, beside cuBLAS: the figures of the program multi_dot_bench."""

import json

from bench.context import Context
from bench.process import output_of
from bench.report import Column, Row

ROWS = ("multi-dot",)
TARGETS_US = {(200, 10_000): 7}  # By vectors and rows, on an H200.

LEGEND = (
    "Microseconds of device time, back to back, for the dot products of one float64 vector with several. "
    "Bandwidth counts each vector once."
)
COLUMNS = (
    Column("warmsolve", "{ours_us:,.1f}"),
    Column("Target", "{target_us}"),
    Column("cuBLAS gemv", "{cublas_us:,.1f}"),
    Column("Ratio", "{ratio:.2f}"),
    Column("GB/s", "{gigabytes_per_second:,.0f}"),
)


def problems(_row: str) -> list[str]:
    return []


def run(context: Context) -> None:
    context.report.table("Multi-dot", context.hardware(context.service), LEGEND, COLUMNS)
    for line in output_of(context.programs / "multi_dot_bench").splitlines():
        figures = json.loads(line)
        vectors, rows, us = figures["vectors"], figures["rows"], figures["ours_us"]
        row: Row = figures | {
            "ratio": figures["cublas_us"] / us,
            "gigabytes_per_second": 8e-3 * (vectors + 1) * rows / us,
        }
        if target := TARGETS_US.get((vectors, rows)):
            row["target_us"] = target
        context.report.add(f"{vectors} x {rows:,}", row)
