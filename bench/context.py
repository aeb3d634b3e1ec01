"""What the suites share during one run."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from bench.peers.worker import Peer
from bench.problem import Problem
from bench.report import Report
from bench.service import Service


@dataclass(frozen=True)
class Context:
    programs: Path
    cores: int
    report: Report
    prepared: Mapping[str, Future[Problem]]
    service: Service  # On the GPU, where there is one.
    cpu_service: Service
    peers: Mapping[str, Peer]  # "AmgX" and "hypre", if the user named them.
    petsc_python: Path | None

    def selected(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self.prepared]

    def problem(self, name: str) -> Problem:
        return self.prepared[name].result()

    def hardware(self, service: Service) -> str:
        device = service.device()
        if device.is_gpu:
            return f"{device.model}, {device.peak_bandwidth / 1e9:,.0f} GB/s at peak"
        return f"{device.model}, {self.cores} cores"
