"""How every peer is timed and judged."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bench.problem import PEER_RESIDUAL_LIMIT

MAX_REPEATS = 5
REPEAT_BUDGET_MS = 300


@dataclass(frozen=True)
class Result:
    settings: str
    iterations: int
    setup_ms: float
    solve_ms: float
    residual: float  # By SciPy.

    @property
    def converged(self) -> bool:
        return self.residual <= PEER_RESIDUAL_LIMIT


def elapsed_ms(work: Callable[[], object], wait: Callable[[], object]) -> float:
    """`wait` returns once the GPU, or every rank, is idle."""
    wait()
    start = time.perf_counter()
    work()
    wait()
    return 1e3 * (time.perf_counter() - start)


def warm_ms(timed_solve: Callable[[], float]) -> float:
    """The median of the solves after the first: at least one, and more while they are quick."""
    timed_solve()
    times = [timed_solve()]
    while len(times) < MAX_REPEATS and sum(times) < REPEAT_BUDGET_MS:
        times.append(timed_solve())
    return statistics.median(times)


def until_two_converge(results: Iterable[Result]) -> list[Result]:
    """Later settings are slower and sturdier, so they are tried only where an earlier one fails."""
    tried = []
    for result in results:
        tried.append(result)
        if sum(each.converged for each in tried) == 2:
            break
    return tried
