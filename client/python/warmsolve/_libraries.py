"""CuPy and PyTorch behind one interface. The package imports neither: only the caller does."""

import sys
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class Library(Protocol):
    """Work on a GPU goes to the library's current stream there, behind the caller's own."""

    def gpu(self, array: Any) -> int | None:
        """None for an array in host memory."""

    def dtype(self, array: Any) -> np.dtype[Any]: ...

    def address(self, array: Any) -> int | None:
        """None unless its values lie in Fortran order, without gaps."""

    def from_dlpack(self, exported: Any) -> Any: ...

    def to_host(self, array: Any) -> NDArray[Any]: ...

    def from_host(self, array: NDArray[Any], like: Any) -> Any: ...

    def assign(self, target: Any, source: Any) -> None: ...

    def copy(self, array: Any) -> Any: ...

    def synchronize(self, gpu: int) -> None:
        """Waits for the current stream."""


class _CuPy:
    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]

    def gpu(self, array: Any) -> int | None:
        return int(array.device.id)

    def dtype(self, array: Any) -> np.dtype[Any]:
        dtype: np.dtype[Any] = array.dtype
        return dtype

    def address(self, array: Any) -> int | None:
        return int(array.data.ptr) if array.flags.f_contiguous else None

    def from_dlpack(self, exported: Any) -> Any:
        with self._cupy.cuda.Device(exported.__dlpack_device__()[1]):
            return self._cupy.from_dlpack(exported)

    def to_host(self, array: Any) -> NDArray[Any]:
        with array.device:
            return np.asarray(array.get(order="A"))

    def from_host(self, array: NDArray[Any], like: Any) -> Any:
        with like.device:
            return self._cupy.asarray(array, blocking=True)

    def assign(self, target: Any, source: Any) -> None:
        with target.device:
            self._cupy.copyto(target, source, casting="unsafe")

    def copy(self, array: Any) -> Any:
        with array.device:
            return array.copy(order="F")

    def synchronize(self, gpu: int) -> None:
        with self._cupy.cuda.Device(gpu):
            self._cupy.cuda.get_current_stream().synchronize()


class _Torch:
    def __init__(self) -> None:
        self._torch = sys.modules["torch"]

    def gpu(self, array: Any) -> int | None:
        return int(array.get_device()) if array.is_cuda else None

    def dtype(self, array: Any) -> np.dtype[Any]:
        name = str(array.dtype).removeprefix("torch.")
        if name in np.sctypeDict and np.dtype(name).isbuiltin == 1:  # Other packages add names too.
            return np.dtype(name)
        return np.dtype(np.complex64 if array.is_complex() else np.float32)  # Narrow types that NumPy lacks.

    def address(self, array: Any) -> int | None:
        pending = array.is_conj() or array.is_neg()
        return int(array.data_ptr()) if not pending and array.t().is_contiguous() else None

    def from_dlpack(self, exported: Any) -> Any:
        with self._torch.inference_mode(False):  # It is kept, and may be written outside that mode.
            return self._torch.from_dlpack(exported)

    def to_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.detach().to(getattr(self._torch, self.dtype(array).name)).numpy(force=True))

    def from_host(self, array: NDArray[Any], like: Any) -> Any:
        return self._torch.from_numpy(array).to(like.device)

    def assign(self, target: Any, source: Any) -> None:
        target.detach().copy_(source.detach())

    def copy(self, array: Any) -> Any:
        return array.clone()

    def synchronize(self, gpu: int) -> None:
        self._torch.cuda.current_stream(gpu).synchronize()


_KINDS: dict[str, type[_CuPy | _Torch]] = {"cupy": _CuPy, "torch": _Torch}


@cache
def _library_named(name: str) -> Library:
    return _KINDS[name]()


@cache
def _library_of_type(kind: type) -> Library | None:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_library_named(package) for package in packages if package in _KINDS), None)


def library_of(array: object) -> Library | None:
    """None for NumPy's arrays, and for whatever else NumPy should convert."""
    kind: type = type(array)
    return _library_of_type(kind)
