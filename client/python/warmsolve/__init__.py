"""The client of warmsolve, a daemon that keeps linear systems on a GPU.

x = warmsolve.solve(A, b)                  # as scipy.sparse.linalg.spsolve
with warmsolve.connect().upload(A) as s:   # for many solves
    r = s.solve(b, rtol=1e-10)             # r.x, r.converged, r.iterations, r.timing
    s.update(A2)                           # the same pattern, new values
"""

from warmsolve import _native
from warmsolve._client import Client, connect
from warmsolve._errors import (
    AlreadyExistsError,
    CancelledError,
    DeadlineExceededError,
    Error,
    ForkError,
    InvalidInputError,
    NotConvergedError,
    NotFoundError,
    OutOfResourcesError,
    PermissionDeniedError,
    UnavailableError,
    UnsuitableError,
)
from warmsolve._options import OPTIONS, Option
from warmsolve._results import Record, Residuals, Result
from warmsolve._scipy import factorized, inverse, solve, upload
from warmsolve._session import Session

__version__: str = _native.version

__all__ = [
    "OPTIONS",
    "AlreadyExistsError",
    "CancelledError",
    "Client",
    "DeadlineExceededError",
    "Error",
    "ForkError",
    "InvalidInputError",
    "NotConvergedError",
    "NotFoundError",
    "Option",
    "OutOfResourcesError",
    "PermissionDeniedError",
    "Record",
    "Residuals",
    "Result",
    "Session",
    "UnavailableError",
    "UnsuitableError",
    "connect",
    "factorized",
    "inverse",
    "solve",
    "upload",
]

for _name in __all__:  # Tracebacks and help() show the public names.
    if isinstance(_public := globals()[_name], type):
        _public.__module__ = __name__
