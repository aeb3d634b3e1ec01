"""The few CUDA runtime calls that the GPU peers' drivers need."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from numpy.typing import NDArray

from bench.peers.measure import elapsed_ms

RUNTIME_NAMES = ("libcudart.so.13", "libcudart.so.12", "libcudart.so")
MEMCPY_DEFAULT = 4  # The pointers give the direction.


@cache
def _runtime() -> ctypes.CDLL:
    for name in RUNTIME_NAMES:
        with suppress(OSError):
            return ctypes.CDLL(name)
    raise RuntimeError(f"none of {', '.join(RUNTIME_NAMES)} is on the library path")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_runtime(), name)(*arguments):
        raise RuntimeError(f"{name} returned {status}")


def synchronize() -> None:
    _call("cudaDeviceSynchronize")


def gpu_ms(work: Callable[[], object]) -> float:
    return elapsed_ms(work, synchronize)


def address(array: NDArray[Any]) -> ctypes.c_void_p:
    """The caller keeps the array alive while the address is in use."""
    return ctypes.c_void_p(array.ctypes.data)


def copy(target: ctypes.c_void_p, source: ctypes.c_void_p, size: int) -> None:
    """Waits before and after, since a peer's own stream need not wait for the default one."""
    synchronize()
    _call("cudaMemcpy", target, source, ctypes.c_size_t(size), MEMCPY_DEFAULT)
    synchronize()


@contextmanager
def on_device(array: NDArray[Any]) -> Iterator[ctypes.c_void_p]:
    pointer = ctypes.c_void_p()
    _call("cudaMalloc", ctypes.byref(pointer), ctypes.c_size_t(array.nbytes))
    copy(pointer, address(array), array.nbytes)
    yield pointer
    _call("cudaFree", pointer)
