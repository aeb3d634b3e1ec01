"""The command line of the benchmarks."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench import catalog
from bench.context import Context
from bench.peers.amgx import Amgx
from bench.peers.hypre import Hypre
from bench.peers.worker import Driver, Peer
from bench.report import Report
from bench.service import Service
from bench.suites import amg, cg, cpu, transport


class Suite(NamedTuple):
    problems: Sequence[str]
    run: Callable[[Context], None]


SUITES = {
    "cg": Suite(cg.PROBLEMS, cg.run),
    "transport": Suite(transport.PROBLEMS, transport.run),
    "amg": Suite(amg.REFERENCE_PROBLEMS, amg.run_reference),
    "unseen": Suite(amg.UNSEEN_PROBLEMS, amg.run_unseen),
    "cpu": Suite(cpu.PROBLEMS, cpu.run),
}
GPU_SUITES = ["cg", "transport", "amg", "unseen"]
GPU_PEERS: dict[str, Callable[[Path], Driver]] = {"AmgX": Amgx, "hypre": Hypre}


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench",
        description="Times warmsolve through its command line and a daemon of its own, checks each solution "
        "with SciPy, and prints Markdown tables. Exits with 1 if any measurement failed.",
    )
    add = parser.add_argument
    add(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"{', '.join(SUITES)} (default: cpu, or the others on a GPU)",
    )
    add("--only", action="append", metavar="GLOB", help="keep the problems that match; may be repeated")
    add("--skip", action="append", default=[], metavar="GLOB", help="leave out the problems that match")
    add("--bin", type=_existing, default="build/bin", metavar="DIR", help="the programs (%(default)s)")
    add(
        "--problems",
        type=Path,
        default="build/problems",
        metavar="DIR",
        help="holds NAME.npz, NAME_b.npy and NAME_coords.npy; what is missing is made there (%(default)s)",
    )
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    add("--amgx", type=_existing, dest="AmgX", metavar="LIB", help="compare with this libamgxsh.so")
    add("--hypre", type=_existing, metavar="LIB", help="compare with this libHYPRE.so (CUDA, no MPI)")
    add("--petsc", type=_existing, metavar="PYTHON", help="compare with the petsc4py of this interpreter")
    add("--cores", type=int, default=len(os.sched_getaffinity(0)), help="CPU threads and ranks (%(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    return arguments


def _is_selected(name: str, arguments: argparse.Namespace) -> bool:
    kept = any(fnmatch(name, pattern) for pattern in arguments.only or ["*"])
    return kept and not any(fnmatch(name, pattern) for pattern in arguments.skip)


def _run(arguments: argparse.Namespace, report: Report, stack: ExitStack) -> None:
    scratch = Path(stack.enter_context(TemporaryDirectory(prefix="warmsolve-bench-")))
    needs_tcp = "transport" in (arguments.suites or GPU_SUITES)
    service = stack.enter_context(
        closing(Service(arguments.bin, scratch, "auto", arguments.cores, needs_tcp))
    )
    cpu_service = stack.enter_context(closing(Service(arguments.bin, scratch, "cpu", arguments.cores, False)))
    peers = {
        name: stack.enter_context(closing(Peer(load, library, scratch / f"{name}.log")))
        for name, load in GPU_PEERS.items()
        if (library := getattr(arguments, name))
    }

    suites = arguments.suites or (GPU_SUITES if service.device().is_gpu else ["cpu"])
    names = sorted(
        {name for suite in suites for name in SUITES[suite].problems if _is_selected(name, arguments)}
    )
    if not names:
        raise ValueError(f"no problem of {', '.join(suites)} passes --only and --skip")
    print(f"Preparing {', '.join(names)} in {arguments.problems}", file=sys.stderr)
    prepared = catalog.prepare(names, arguments.problems.absolute(), scratch, arguments.bin / "warmsolve")

    context = Context(
        arguments.bin, arguments.cores, report, prepared, service, cpu_service, peers, arguments.petsc
    )
    for suite in suites:
        if context.selected(SUITES[suite].problems):
            with report.attempt(f"the suite {suite}"):
                SUITES[suite].run(context)


def main() -> int:
    arguments = _parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stops the daemon and peers on the way out.
    report = Report(arguments.json)
    with report.attempt("the run"), ExitStack() as stack:
        _run(arguments, report, stack)
    report.save()
    if report.failures:
        print(f"\nFailures: {len(report.failures)}", file=sys.stderr)
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
