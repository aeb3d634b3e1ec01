"""Runs other programs."""

import os
import subprocess
from collections.abc import Container, Mapping
from pathlib import Path

TIMEOUT_S = 120


class RefusedError(RuntimeError):
    """The program exited with 2, for bad usage or input."""


def last_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-6:])


def stop(process: "subprocess.Popen[str]") -> None:
    """Asks first, which lets a daemon drain and mpirun take its ranks with it."""
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def output_of(
    *command: str | Path, environment: Mapping[str, str] | None = None, statuses: Container[int] = (0,)
) -> str:
    """Standard output. A program that hangs, or exits with another status, raises, with its last words."""
    with subprocess.Popen(
        command,
        env={**os.environ, **(environment or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=TIMEOUT_S)
        finally:
            stop(process)
    if process.returncode not in statuses:
        raise (RefusedError if process.returncode == 2 else RuntimeError)(
            f"{Path(command[0]).name} exited with {process.returncode}: {last_lines(errors or output)}"
        )
    return output
