import os
import tempfile

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The systems are tiny, and the cores few.

import warmsolve
from support import Daemon


@pytest.fixture
def folder():
    """Short enough for a socket's path."""
    with tempfile.TemporaryDirectory() as path:
        yield path


@pytest.fixture(scope="session", autouse=True)
def daemon():
    """On the GPU if there is one. It is also the default server, so no test reaches the user's own."""
    with (
        tempfile.TemporaryDirectory() as path,
        Daemon(path) as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("WARMSOLVE_SERVER", running.address)
        yield running


@pytest.fixture(scope="session")
def client(daemon):
    return warmsolve.connect(daemon.address)


@pytest.fixture(scope="session", params=["address", "tcp_address"], ids=["local", "remote"])
def any_client(daemon, request):
    return warmsolve.connect(getattr(daemon, request.param))
