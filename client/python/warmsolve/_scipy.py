"""Counterparts of scipy.sparse.linalg's functions, on a connection that the package keeps."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from warmsolve._arrays import Array, as_array, check_columns, dtype_of, host_numbers, scalar_type
from warmsolve._client import Client, connect
from warmsolve._errors import InvalidInputError, NotFoundError, UnavailableError
from warmsolve._matrices import as_matrix
from warmsolve._options import refuse_orientation
from warmsolve._session import Session

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

T = TypeVar("T")

_RECENT_SESSIONS = 4
_ATTEMPTS = 20

_clients: dict[str, Client] = {}  # By $WARMSOLVE_SERVER.
_recent: dict[str, Session] = {}  # By id, the latest last.
_recent_lock = threading.Lock()


def _with_client(work: Callable[[Client], T]) -> T:
    """Starts again once if the daemon has left."""
    address = os.environ.get("WARMSOLVE_SERVER", "")
    if client := _clients.get(address):
        with suppress(UnavailableError):
            return work(client)
    _clients[address] = client = connect(address)
    return work(client)


def _remember(session: Session) -> Session:
    """Keeps the latest matrices warm. Older ones go, or a loop over many would fill the GPU."""
    with _recent_lock:
        known = _recent.pop(session.id, None)
        if known is None:
            session._drop_when_collected()
        _recent[session.id] = session = known or session
        forgotten = _recent.pop(next(iter(_recent))) if len(_recent) > _RECENT_SESSIONS else None
    del forgotten  # Outside the lock, since it waits for the daemon.
    return session


def solve(matrix: Any, b: Array, *, timeout: float | None = None, **options: Any) -> Array:
    """Returns x as scipy.sparse.linalg.spsolve does, or raises NotConvergedError.

    `options` are those of Session.solve(), but for `out`. A matrix with a recent one's contents is warm.
    """
    if "out" in options:  # A second attempt could find b overwritten.
        raise InvalidInputError("out needs a session")
    given, b = as_matrix(matrix), as_array(b)
    rows, columns = given.pattern.shape
    if rows != columns:
        raise InvalidInputError(f"a solve needs a square matrix, but this is {rows} x {columns}")
    check_columns(tuple(b.shape), rows, "b")
    b_precision = np.finfo(scalar_type(dtype_of(b), "b")).dtype
    values = host_numbers(given.values, "the matrix").astype(
        np.result_type(given.dtype, b_precision), copy=False
    )
    system = (given.pattern.with_values(values), None, None, None, None)
    options.setdefault("expected_solves", 1)

    def attempt(client: Client) -> Array:
        found = Session(
            client._native.find_or_upload(system, timeout), client._memory, (given.pattern.layout, "")
        )
        # It keeps the session from being dropped, but its own client may be one from before a restart.
        _keeper = _remember(found)
        return found.solve(b, timeout=timeout, **options).solution()

    def persist(client: Client) -> Array:
        # Other threads and processes share the session, and may drop it between the finding and the solve.
        for _ in range(_ATTEMPTS - 1):
            with suppress(NotFoundError):
                return attempt(client)
        return attempt(client)

    x = _with_client(persist)
    return x[:, 0] if x.ndim == 2 and x.shape[1] == 1 else x


def upload(matrix: Any, **settings: Any) -> Session:
    """Client.upload() on the package's own connection."""
    return _with_client(lambda client: client.upload(matrix, **settings))


def factorized(matrix: Any, **settings: Any) -> Callable[[Array], Array]:
    """A function from b to x, which raises NotConvergedError. `settings` are those of Client.upload()."""
    session = upload(matrix, **settings)
    return lambda b: session.solve(b).solution()


def inverse(matrix: Any, **settings: Any) -> "LinearOperator":
    """The matrix's inverse as a LinearOperator. `settings` are those of Client.upload()."""
    refuse_orientation(settings)
    return upload(matrix, **settings).inverse()
