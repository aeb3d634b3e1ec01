"""Keeps a GPU peer in a process of its own, so that a crash or a hang costs one row."""

import multiprocessing
import os
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Protocol

from bench.peers.measure import Result
from bench.problem import Problem
from bench.process import last_lines

TIMEOUT_S = 45


class PeerLostError(RuntimeError):
    """The peer crashed, or did not answer in time."""


class Driver(Protocol):
    def measure(self, problem: Problem, preconditioner: str) -> list[Result]:
        """A result for each of the settings tried: of CG with `none` or `jacobi`, or of `amg` or `direct`."""


def _serve(load: Callable[[Path], Driver], library: Path, log: Path, connection: Connection) -> None:
    with log.open("w") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    driver = load(library)
    while True:
        connection.send(driver.measure(*connection.recv()))


class Peer:
    """The process serves one problem after another, since loading a peer takes longer than most rows."""

    def __init__(self, load: Callable[[Path], Driver], library: Path, log: Path) -> None:
        self._load = load
        self._library = library
        self._log = log
        self._running: tuple[BaseProcess, Connection] | None = None

    def measure(self, problem: Problem, preconditioner: str, timeout_s: int = TIMEOUT_S) -> list[Result]:
        process, connection = self._running or self._start()
        try:
            connection.send((problem, preconditioner))
            if connection.poll(timeout_s):
                results: list[Result] = connection.recv()
                return results
            what = f"no answer in {timeout_s} s"
        except (EOFError, ConnectionError):
            process.join(5)
            what = f"exited with {process.exitcode}"
        self.close()
        raise PeerLostError(f"{what}: {last_lines(self._log.read_text(errors='replace'))}")

    def close(self) -> None:
        if self._running:
            process, connection = self._running
            process.kill()
            process.join()
            connection.close()
            self._running = None

    def _start(self) -> tuple[BaseProcess, Connection]:
        ours, theirs = multiprocessing.Pipe()
        arguments = self._load, self._library, self._log, theirs
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=arguments)
        process.start()
        theirs.close()
        self._running = process, ours
        return self._running
