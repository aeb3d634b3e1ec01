"""What the package raises."""

from typing import TYPE_CHECKING

from numpy.linalg import LinAlgError

if TYPE_CHECKING:
    from warmsolve._results import Result


class Error(Exception):
    """The base of the package's errors."""


class InvalidInputError(Error, ValueError):
    """Malformed arrays, options, names or addresses."""


class UnsuitableError(Error, ValueError):
    """The method or preconditioner does not apply to this matrix."""


class NotFoundError(Error, LookupError):
    """There is no such session."""


class AlreadyExistsError(Error):
    """The session's name is taken."""


class OutOfResourcesError(Error, MemoryError):
    """The daemon lacks the memory, or a size is past its limit."""


class UnavailableError(Error, ConnectionError):
    """The daemon cannot be reached or started, or is stopping."""


class PermissionDeniedError(Error, PermissionError):
    """The daemon refuses the caller, or its socket's directory is unsafe."""


class DeadlineExceededError(Error, TimeoutError):
    """The call's `timeout` has passed."""


class CancelledError(Error):
    """SIGINT ended a call that cannot start again, and its handler raised nothing."""


class ForkError(Error, RuntimeError):
    """This process was forked from one that had connected."""


class NotConvergedError(Error, LinAlgError):
    """A solve did not converge, where only x is returned. `result` has the best x."""

    result: "Result | None" = None


def type_of(status: int) -> type[Error]:
    """The error for a gRPC status code."""
    types: dict[int, type[Error]] = {
        1: CancelledError,
        3: InvalidInputError,
        4: DeadlineExceededError,
        5: NotFoundError,
        6: AlreadyExistsError,
        7: PermissionDeniedError,
        8: OutOfResourcesError,
        9: UnsuitableError,
        14: UnavailableError,
    }
    return types.get(status, Error)
