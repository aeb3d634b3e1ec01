"""Matrices, vectors, options, and the life of a session."""

import gc
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import aslinearoperator

import warmsolve
from support import (
    FORMATS,
    ROOT,
    assert_solves,
    eventually,
    in_format,
    laplacian,
    nonsymmetric,
    random_values,
    reference,
    session_ids,
    tridiagonal,
)
from warmsolve import InvalidInputError

UPPER = np.array([[2.0, 1], [0, 1]])


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_sparse_format(any_client, name, kind):
    with any_client.upload(in_format(nonsymmetric(12), name, kind)) as session:
        assert_solves(session, nonsymmetric(12))


@pytest.mark.parametrize(
    ("given", "taken"),
    [(name, "f8") for name in ("?", "i1", "u2", "i8", "f8", "g")]
    + [("f4", "f4"), ("c8", "c8"), ("c16", "c16"), ("G", "c16")],
)
def test_every_type_of_matrix(client, given, taken):
    matrix = sp.csr_array(UPPER.astype(given))
    with client.upload(matrix) as session:
        x = session.solve(matrix.toarray().sum(axis=1)).solution()
    assert session.dtype == x.dtype == taken
    assert_allclose(x, 1, rtol=1e-5)


def test_odd_index_arrays_are_taken_and_left_alone(client):
    matrix = sp.csr_array(UPPER)
    matrix.indptr = np.array([0, 2, 3], ">i8")
    matrix.indices = np.array([1, 9, 0, 9, 1, 9, 7], np.int32)[::2]  # Unsorted, strided, and with spare room.
    matrix.data = np.array([1, 2, 1, np.nan], ">f8")
    with client.upload(matrix) as session:
        assert_allclose(session.solve([3, 1]).x, 1)
    assert matrix.indices.tolist() == [1, 0, 1, 7]


def unaligned(values):
    return np.frombuffer(b"-" + np.array(values, float).tobytes(), offset=1)


@pytest.mark.parametrize("name", ["csr", "csc"])
def test_every_layout_and_type_of_vector(any_client, name):
    vectors = [np.array([3, 1], dtype) for dtype in ("i1", "u8", ">i4", "f2", "f4", ">f4", ">f8", "g")]
    vectors += [[3, 1], np.array([3.0, 9, 1])[::2], np.array([1.0, 3])[::-1], unaligned([3, 1])]
    vectors += [np.frombuffer(np.array([3.0, 1]).tobytes()), np.ma.array([3.0, 1])]
    with any_client.upload(in_format(UPPER, name)) as session:
        for b in vectors:
            x = session.solve(b).x
            assert (type(x), x.dtype, x.shape) == (np.ndarray, float, (2,))
            assert_allclose(x, 1)
            assert_array_equal(b, [3, 1])
        for dtype in ("c8", "c16", ">c16", "G"):
            assert_allclose(session.solve(np.array([3 + 3j, 1 + 1j], dtype)).x, 1 + 1j)
        assert_allclose(session.solve(np.broadcast_to(True, 2)).x, [0, 1], atol=1e-12)


@pytest.mark.parametrize(
    ("name", "taken"), [("bfloat16", "f4"), ("float8_e4m3fn", "f4"), ("float8_e5m2", "f4"), ("int4", "f8")]
)
def test_the_types_that_ml_dtypes_adds_are_numbers(client, name, taken):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name)
    matrix, b = UPPER.astype(dtype), np.array([3, 1]).astype(dtype)
    assert_allclose(warmsolve.solve(matrix, b), np.ones(2, taken), rtol=1e-5, strict=True)
    with client.upload(sp.csr_array(UPPER)) as session:
        if taken == "f8":
            with pytest.raises(InvalidInputError, match="cannot hold"):
                session.solve(b, out=b)
        else:
            assert_array_equal(session.solve(b, out=b).x.astype(float), 1)


@pytest.mark.parametrize("order", ["C", "F"])
def test_columns(any_client, order):
    matrix, b = nonsymmetric(20), np.array(random_values((20, 3)), order=order)
    with any_client.upload(matrix, rtol=1e-12) as session:
        result = session.solve(b)
        assert_allclose(result.x, reference(matrix, b))
        assert [column.converged for column in result.columns] == [True] * 3
        assert_allclose(session.solve(b[:, :1]).x, result.x[:, :1], strict=True)
        assert session.solve(b, out=b).x is b
        assert_allclose(b, result.x)


def test_out_may_be_b_or_any_array_that_can_hold_x(any_client):
    with any_client.upload(sp.csr_array(UPPER)) as session:
        for b in (
            np.array([3.0, 1]),
            np.array([3.0, 9, 1])[::2],
            np.array([3, 1], ">f4"),
            np.array([3, 1], "c8"),
        ):
            assert session.solve(b, out=b).x is b
            assert_allclose(b, 1)
        refused = [
            ([3, 1], np.zeros(2, int), "out is int64"),
            ([3j, 1], np.zeros(2), "out is float64"),
            ([3, 1], np.zeros((2, 1)), "out has the shape"),
            ([3, 1], np.frombuffer(bytes(16)), "read-only"),
            ([3, 1], [0.0, 0.0], "not list"),
        ]
        for b, out, message in refused:
            with pytest.raises(InvalidInputError, match=message):
                session.solve(b, out=out)


def test_guesses_and_orientations(client):
    matrix, b = nonsymmetric(30, complex), random_values(30, complex)
    with client.upload(matrix, method="gmres", pc="none") as session:
        first = session.solve(b, rtol=1e-12)
        assert first.iterations > 0
        assert session.solve(b, guess=first.x).iterations == 0
        session.solve(b, guess="previous", rtol=1e-12)
        assert session.solve(b, guess="previous").iterations == 0
        assert_allclose(session.solve(b, transpose=True).x, reference(matrix.T, b), rtol=1e-6)
        assert_allclose(session.solve(b, adjoint=np.True_).x, reference(matrix.conj().T, b), rtol=1e-6)


def test_tolerances_share_one_setup(client):
    with client.upload(laplacian(80), method="cg", pc="amg") as session:
        loose, tight = (session.solve(np.ones(6400), rtol=rtol) for rtol in (1e-2, 1e-10))
    assert 1e-10 < loose.relative_residual <= 1e-2
    assert np.linalg.norm(1 - laplacian(80) @ tight.x) <= 80e-10
    assert loose.timing.setup > 0
    assert (tight.timing["setup"], tight.warm, tight.reason, tight.method) == (0, True, "rtol", "cg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rtool": 1e-3}, "unknown option .rtool"),
        ({"rtool": None}, "unknown option .rtool"),
        ({"rtol": -1}, "option rtol must be"),
        ({"rtol": np.nan}, "option rtol must be"),
        ({"max_iterations": 2.5}, "option max-iterations must be an integer"),
        ({"pc": "amgg"}, "option pc must be one of"),
        ({"path": "pigeon"}, "path must be one of"),
        ({"timeout": -1}, "timeout must be"),
    ],
)
def test_bad_options_are_refused_by_name(client, options, message):
    with client.upload(tridiagonal(4)) as session, pytest.raises(InvalidInputError, match=message):
        session.solve(np.ones(4), **options)
    with pytest.raises(ValueError, match=message):
        client.upload(tridiagonal(4), **options)


def test_the_keywords_are_the_protocols_options(client):
    declared = re.findall(
        r"optional \w+ (\w+) = \d+ \[\(about\)", (ROOT / "proto/warmsolve/v1/options.proto").read_text()
    )
    assert list(warmsolve.OPTIONS) == declared
    with client.upload(tridiagonal(4), sor_omega=np.float32(1.5), max_iterations=1e3, rtol=None) as session:
        assert session.describe().defaults == {"sor_omega": 1.5, "max_iterations": 1000}


def broken(**arrays):
    matrix = sp.eye_array(3, format="csr")
    for name, array in arrays.items():
        setattr(matrix, name, np.array(array))
    return matrix


@pytest.mark.parametrize(
    ("matrix", "b", "guess", "message"),
    [
        (broken(indptr=[0, 2, 1, 3]), [1, 1, 1], None, r"offset.*\d"),
        (broken(indices=[0, -1, 2]), [1, 1, 1], None, "-1"),
        (broken(indices=[0, 3, 2]), [1, 1, 1], None, "column.* 3"),
        (broken(indptr=[0, 0, 0, 2**31 + 5], indices=[], data=[]), [1, 1, 1], None, "2147483653"),
        (broken(data=[1, np.nan, 1]), [1, 1, 1], None, "nan in row 1, column 1"),
        (np.ones((3, 2)), [1, 1, 1], None, "3 x 2"),
        (sp.eye_array(3, 2), [1, 1, 1], None, "3 x 2"),
        (sp.coo_array(np.ones(3)), [1, 1, 1], None, "two dimensions"),
        (broken(), [1, np.inf, 1], None, "right-hand side holds inf in row 1"),
        (broken(), [1, 1, 1], [1, np.nan, 1], "guess holds nan in row 1"),
        (broken(), np.ones(6), None, r"b has the shape \(6,\)"),
        (broken(), np.ones((1, 3)), None, r"b has the shape \(1, 3\)"),
        (broken(), np.ones((3, 2)), np.ones((2, 3)), "the guess has the shape"),
        (broken(), np.ones((3, 0)), None, "b is empty"),
        (aslinearoperator(broken()), [1, 1, 1], None, "LinearOperator has no entries"),
        *(
            (broken(), np.ones(3, dtype), None, "b must hold numbers")
            for dtype in ("U1", "O", "m8[s]", "f4,f4", [("only", "f4")])
        ),
        (broken(), np.ma.masked_equal([1, 2, 1], 2), None, "masked"),
    ],
)
def test_bad_input_is_refused_with_its_place(client, matrix, b, guess, message):
    with pytest.raises(ValueError, match=message) as refusal, client.upload(matrix) as session:
        session.solve(b, guess=guess)
    assert isinstance(refusal.value, warmsolve.Error)
    assert_allclose(warmsolve.solve(tridiagonal(10), np.eye(10)[0] + np.eye(10)[9]), 1)


def test_failure_to_converge_is_a_result(client):
    with client.upload(tridiagonal(100)) as session:
        result = session.solve(np.eye(100)[0], method="cg", pc="none", max_iterations=3, history=True)
    assert (result.converged, result.reason, result.iterations) == (False, "max-iterations", 3)
    assert_allclose(result.columns[0].history, [1, 1 / 2, 1 / 3, 1 / 4])
    assert "converged=False" in repr(result)
    assert pickle.loads(pickle.dumps(result.report)).timing_ms == result.timing
    assert not hasattr(result, "iteration")


def test_the_monitor_sees_every_iteration_and_can_cancel(any_client):
    seen = []
    with any_client.upload(laplacian(20), method="cg", pc="none") as session:
        result = session.solve(np.ones(400), monitor=seen.append, history=True)
        assert_array_equal(np.concatenate([part.norms for part in seen]), result.columns[0].history)
        assert seen[0][:3] == (0, "whole", 0)
        with pytest.raises(ZeroDivisionError):
            session.solve(np.ones(400), monitor=lambda _: 1 / 0)
        assert session.solve(np.ones(400), monitor=lambda _: session.solve(np.ones(400))).converged


def test_null_spaces_and_coordinates(client):
    neumann = tridiagonal(100).tolil()
    neumann[0, 0] = neumann[-1, -1] = 1
    b = np.eye(100)[0] - np.eye(100)[-1]
    for nullspace in ("constant", np.ones(100, int)):
        with client.upload(neumann, nullspace=nullspace, near_nullspace=np.ones((100, 1))) as session:
            assert_allclose(session.solve(b).x, 49.5 - np.arange(100), atol=1e-4)
    with client.upload(laplacian(10), coordinates=np.indices((10, 10)).reshape(2, -1).T, pc="amg") as session:
        assert session.solve(b).converged
    with pytest.raises(InvalidInputError, match="nodes"):
        client.upload(laplacian(10), coordinates=np.ones((7, 2)), pc="amg").solve(b)


def test_sessions_end_with_their_block_or_their_last_reference(client):
    with client.upload(tridiagonal(4)) as session:
        assert session.id in session_ids(client)
    with pytest.raises(warmsolve.NotFoundError):
        session.solve(np.ones(4))
    forgotten = client.upload(tridiagonal(4)).id
    gc.collect()
    eventually(lambda: forgotten not in session_ids(client))


def test_a_named_session_stays_and_can_be_opened(client):
    matrix = nonsymmetric(8)
    client.upload(matrix, name="kept")
    with pytest.raises(warmsolve.AlreadyExistsError):
        client.upload(matrix, name="kept")
    with warmsolve.connect().open("@kept") as session:
        session.update(2 * matrix)
        with pytest.raises(InvalidInputError, match="very same format"):
            session.update(matrix.tocsc())
    assert_solves(session, 2 * matrix)
    session.drop()
    assert session.id not in session_ids(client)


def test_threads_share_a_session(any_client):
    matrix = laplacian(20)
    with any_client.upload(matrix, rtol=1e-10) as session, ThreadPoolExecutor(8) as pool:
        for k, result in enumerate(pool.map(lambda k: session.solve(k * matrix.sum(axis=1)), range(64))):
            assert_allclose(result.x, k, rtol=1e-7)


def test_results_never_share_memory_with_one_that_is_held(client):
    b = np.ones(20_000)
    with client.upload(sp.eye_array(b.size)) as session:
        views = [session.solve(k * b).x[::2] for k in range(5)]
        for k, view in enumerate(views):
            assert_allclose(view, k)
        address = views[-1].ctypes.data
        del view, views[-1]
        decoy = np.empty_like(b)  # It would take the memory if that had been freed.
        assert session.solve(b).x.ctypes.data == address != decoy.ctypes.data


def shared_mappings():
    gc.collect()
    return Path("/proc/self/maps").read_text().count("memfd:")


def test_shared_arrays_are_used_in_place_and_outlive_their_client():
    own, before = warmsolve.connect(), shared_mappings()
    b, x = own.allocate((1000, 2)), own.allocate((1000, 2))
    assert not b.any()
    b[:] = [2, 4]
    with own.upload(2 * sp.eye_array(len(b))) as session:
        session.solve(b, out=x)
        assert shared_mappings() == before + 2
        session.solve(b.copy())  # This one needs a region to pass through.
        assert shared_mappings() == before + 3
    column = x[:, 1]
    del own, session, b, x
    assert shared_mappings() == before + 1
    assert_allclose(column, 2)


def test_allocation(any_client):
    for shape, dtype in [(3, np.int32), ((2, 3), "c8"), ((0, 2), float), ((), float)]:
        zeros = any_client.allocate(shape, dtype)
        assert_array_equal(zeros, np.zeros(shape, dtype), strict=True)
        assert zeros.flags.f_contiguous and zeros.flags.writeable
    with pytest.raises(InvalidInputError):
        any_client.allocate(-1)
    with pytest.raises(MemoryError):
        any_client.allocate(2**50)
