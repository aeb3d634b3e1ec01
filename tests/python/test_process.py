"""What the package owes the interpreter: Ctrl-C, the GIL, forks, the exit, and other users of gRPC."""

import os
import shutil
import signal
import threading
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

from support import ENDLESS, Daemon, eventually, finish, interpreter, run_python, session_ids, tridiagonal

ROWS = 1_000_000
PRELUDE = """
import contextlib, os, signal, sys, threading, time, numpy as np, warmsolve
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits "ignore".
"""
MATRIX = "import scipy.sparse; matrix = 2 * scipy.sparse.eye_array(2)"


@pytest.fixture(scope="module")
def endless(any_client):
    with any_client.upload(tridiagonal(ROWS), **ENDLESS) as session:
        yield session


def script(*parts):
    return PRELUDE + "\n".join(map(dedent, parts))


def opening(session):
    return f"session = warmsolve.connect().open({session.id!r}); b = np.sin(np.arange({ROWS}) ** 2.0)"


def await_requests(session, count):
    eventually(lambda: session.describe().requests == count)


def test_ctrl_c_cancels_a_solve_and_leaves_the_session(any_client, endless):
    body = """
        for _ in range(2):
            try:
                session.solve(b)
            except KeyboardInterrupt:
                print("interrupted")
            input()
        print(session.solve(b, max_iterations=3).iterations)
    """
    with interpreter(script(opening(endless), body), WARMSOLVE_SERVER=any_client.address) as child:
        for _ in range(2):
            await_requests(endless, 1)
            child.send_signal(signal.SIGINT)
            await_requests(endless, 0)
            assert child.stdout.readline() == "interrupted\n"
            print(file=child.stdin, flush=True)
        assert finish(child) == "3\n"


def test_the_solve_goes_on_if_the_handler_of_sigint_raises_nothing(any_client, endless):
    body = """
        def handler(*_):
            print("handled")
            signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
        signal.signal(signal.SIGINT, handler)
        session.solve(b)
        sys.exit("the solve returned")
    """
    with interpreter(script(opening(endless), body), WARMSOLVE_SERVER=any_client.address) as child:
        await_requests(endless, 1)
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline() == "handled\n"
        await_requests(endless, 1)
        child.send_signal(signal.SIGINT)
        assert finish(child) == ""
    await_requests(endless, 0)


def test_a_timeout_ends_a_solve_during_which_other_threads_run(any_client, endless):
    session, b, seen = any_client.open(endless.id), np.sin(np.arange(ROWS) ** 2.0), []
    watcher = threading.Thread(target=lambda: seen.append(await_requests(endless, 1)), daemon=True)
    watcher.start()
    with pytest.raises(TimeoutError):
        session.solve(b, timeout=1)
    assert seen
    await_requests(endless, 0)
    assert session.solve(b, max_iterations=3).iterations == 3


def test_a_stalled_daemon_holds_up_neither_ctrl_c_nor_the_exit(folder):
    body = """
        client = warmsolve.connect()
        session, shared = client.upload(matrix), client.allocate(1000)
        input("ready\\n")
        try:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            session.describe()
        except KeyboardInterrupt:
            print("interrupted")
    """
    with (
        Daemon(folder, "--device", "cpu") as daemon,
        interpreter(script(MATRIX, body), WARMSOLVE_SERVER=daemon.address) as child,
    ):
        assert child.stdout.readline() == "ready\n"
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)  # Its threads stop one by one.
        print(file=child.stdin, flush=True)
        assert finish(child) == "interrupted\n"


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_the_exit_is_clean_and_leaves_only_named_sessions(any_client, ending):
    body = f"""
        client = warmsolve.connect()
        session, named = client.upload(matrix), client.upload(matrix, name="left", replace=True)
        shared = client.allocate(2)
        def spin(**settings):
            while True:
                session.solve(shared, **settings)
        for settings in ({{}}, {{"monitor": lambda _: time.sleep(0.001)}}):
            threading.Thread(target=spin, kwargs=settings, daemon=True).start()
        while session.describe().solves < 20:
            pass
        print(session.id, named.id)
        {ending}
    """
    unnamed, named = run_python(script(MATRIX, body), WARMSOLVE_SERVER=any_client.address).split()
    eventually(lambda: unnamed not in session_ids(any_client))
    any_client.open(named).drop()


def test_a_forked_child_gets_an_error_and_harms_nothing(any_client):
    body = """
        import warnings; warnings.simplefilter("ignore", DeprecationWarning)
        client = warmsolve.connect()
        b = client.allocate(2)
        b += 2
        session = client.upload(matrix)
        warmsolve.solve(matrix, b)
        if os.fork() == 0:
            calls = [lambda: session.solve(b), lambda: session.update(matrix), session.drop, client.status,
                     lambda: client.allocate(2), warmsolve.connect, lambda: warmsolve.solve(matrix, b)]
            for call in calls:
                try:
                    call()
                    sys.exit("no error")
                except warmsolve.ForkError as error:
                    assert "spawn" in str(error)
            with session:
                del calls, client, session, b
            sys.exit(0)
        print(os.wait()[1], session.solve(b, out=b).x)
    """
    assert run_python(script(MATRIX, body), WARMSOLVE_SERVER=any_client.address) == "0 [1. 1.]\n"


def test_workers_may_connect_after_the_fork():
    body = """
        import multiprocessing, warnings; warnings.simplefilter("ignore", DeprecationWarning)
        def work(k):
            return round(warmsolve.solve(matrix, [2 * k, 0])[0])
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(work, range(4)))
    """
    assert run_python(script(MATRIX, body)) == "[0, 1, 2, 3]\n"


@pytest.mark.parametrize("imports", ["warmsolve, grpc", "grpc, warmsolve"])
def test_it_lives_beside_grpcio_and_protobuf(daemon, imports):
    pytest.importorskip("grpc")
    body = f"""
        import {imports}
        {MATRIX}
        from google.protobuf import descriptor_pb2, descriptor_pool, wrappers_pb2
        descriptor_pool.Default().Add(descriptor_pb2.FileDescriptorProto(name="warmsolve/v1/warmsolve.proto"))
        channel = grpc.insecure_channel({daemon.tcp_address!r}, [("grpc.enable_http_proxy", 0)])
        status = channel.unary_unary("/warmsolve.v1.Solver/Status")
        for address in ({daemon.address!r}, {daemon.tcp_address!r}):
            version = wrappers_pb2.StringValue.FromString(status(b"")).value  # The reply's first field.
            x = warmsolve.connect(address).upload(matrix).solve([4, 4]).x
            print(version == warmsolve.__version__, x)
    """
    assert run_python(body) == "True [2. 2.]\n" * 2


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])  # PETSc loads its plug-ins in the second.
@pytest.mark.parametrize("package_first", [False, True])
def test_it_lives_beside_the_c_library(scope, package_first):
    library = Path(shutil.which("warmsolved")).parents[1] / "lib/libwarmsolve.so.0"
    if not library.exists():
        pytest.skip(f"there is no {library}")
    body = f"""
        import ctypes
        {"import warmsolve" if package_first else ""}
        c, client = ctypes.CDLL({str(library)!r}, ctypes.{scope}), ctypes.c_void_p()
        import warmsolve
        {MATRIX}
        options, session = ctypes.c_void_p(), ctypes.c_void_p()
        own = warmsolve.upload(matrix, method="cg")
        print(c.warmsolve_connect(None, ctypes.byref(client)),
              c.warmsolve_open(client, own.id.encode(), ctypes.byref(session)),
              c.warmsolve_options_create(ctypes.byref(options)),
              c.warmsolve_options_set(options, b"rtol", b"1e-9"))
        x = (ctypes.c_double * 2)(8, 8)
        print(c.warmsolve_solve(session, 0, ctypes.c_int64(2), x, x, None, options, None), own.solve(x).x)
    """
    assert run_python(body) == "0 0 0 0\n0 [2. 2.]\n"


def test_the_private_daemon_starts_or_the_error_says_how_to_install_one(folder):
    private = {"WARMSOLVE_SERVER": None, "XDG_RUNTIME_DIR": folder}
    body = """
        try:
            print(warmsolve.solve(matrix, [4, 4]))
        except warmsolve.UnavailableError as error:
            print(error)
        finally:
            with contextlib.suppress(warmsolve.UnavailableError):
                warmsolve.connect(start_daemon=False).stop()
    """
    if not (Path("/proc/self/exe").resolve().parent / "warmsolved").exists():
        assert "Install the package warmsolve-daemon" in run_python(
            script(MATRIX, body), PATH=folder, **private
        )
    assert run_python(script(MATRIX, body), **private) == "[2. 2.]\n"
