"""What the suites share during one run."""

from collections.abc import Container, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from bench.peers.worker import Peer
from bench.problem import Problem
from bench.report import Report
from bench.service import Service


def problem_of(row: str) -> str:
    """A row is named PROBLEM, or PROBLEM/CASE, where the case is a solver, a path or a kind of work."""
    return row.partition("/")[0]


@dataclass(frozen=True)
class Context:
    programs: Path
    cores: int
    shrink: int
    report: Report
    rows: Container[str]  # Those that the user selected.
    prepared: Mapping[str, Future[Problem]]
    service: Service  # On the GPU, where there is one.
    cpu_service: Service
    peers: Mapping[str, Peer]  # "AmgX" and "hypre", if the user named them.
    cudss: Peer | None
    matrix_files: Mapping[str, Path]  # The user's own, by their rows' names.
    petsc_python: Path | None

    def selected(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self.rows]

    def shrunk(self, iterations: int) -> int:
        """A smaller problem reaches its rounding floor sooner."""
        return max(1, iterations // self.shrink)

    def problem(self, name: str) -> Problem:
        return self.prepared[name].result()

    def hardware(self, service: Service) -> str:
        device = service.device()
        size = f"{device.peak_bandwidth / 1e9:,.0f} GB/s at peak" if device.is_gpu else f"{self.cores} cores"
        trial = f". A TRIAL RUN, with each problem's side divided by {self.shrink}" if self.shrink > 1 else ""
        return f"{device.model}, {size}{trial}"
