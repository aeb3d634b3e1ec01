"""Tensors, and the differentiable solve, on the CPU and on a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import warmsolve
from support import nonsymmetric, random_values, reference

torch = pytest.importorskip("torch")

from warmsolve.torch import solve  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
EXACT = {"method": "direct", "rtol": 1e-13}


@pytest.fixture(params=["cpu", "cuda"])
def variable(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return lambda array: torch.tensor(array, device=request.param, requires_grad=True)


def on_host(tensor):
    return tensor.numpy(force=True)


@pytest.mark.parametrize("layout", ["strided", "sparse_coo", "sparse_csr", "sparse_csc"])
def test_tensors_go_in_and_come_out(client, variable, layout):
    matrix, b = nonsymmetric(6, complex), random_values((6, 2), complex)
    tensor = variable(matrix.toarray()).detach()
    tensor = tensor if layout == "strided" else tensor.to_sparse(layout=getattr(torch, layout))
    with client.upload(tensor, **EXACT) as session:
        x = session.solve(variable(b.conj()).conj()).x
        assert x.device == tensor.device
        assert_allclose(on_host(x), reference(matrix, b))
        session.update(tensor * 2)
        assert session.solve(torch.ones_like(x, dtype=torch.bfloat16), out=x).x is x
        assert_allclose(on_host(x), reference(2 * matrix, np.ones((6, 2))))


@pytest.mark.parametrize("orientation", [{}, {"transpose": True}, {"adjoint": True}], ids=str)
@pytest.mark.parametrize(
    ("matrix_type", "b_type"), [("f8", "f8"), ("c16", "c16"), ("f8", "c16"), ("c16", "f8")]
)
def test_gradients_for_b_and_the_values(client, variable, matrix_type, b_type, orientation):
    matrix, b = nonsymmetric(4, matrix_type), random_values((4, 2), b_type)
    with client.upload(matrix, **EXACT) as session:

        def function(b, values):
            return solve(session, b, values=values, **orientation)

        inputs = variable(b), variable(2 * matrix.data)
        oriented = matrix.conj().T if "adjoint" in orientation else matrix.T if orientation else matrix
        assert_allclose(on_host(function(*inputs)), reference(2 * oriented, b))
        assert torch.autograd.gradcheck(function, inputs, nondet_tol=1e-10)


@pytest.mark.parametrize("name", ["csc", "coo", "dense"])
def test_first_and_second_gradients_in_other_layouts(client, variable, name):
    matrix = nonsymmetric(4).toarray() if name == "dense" else nonsymmetric(4).asformat(name)
    inputs = variable(random_values(4)), variable(matrix if name == "dense" else matrix.data)
    with client.upload(matrix, **EXACT) as session:
        for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
            assert check(lambda b, values: solve(session, b, values=values), inputs, nondet_tol=1e-10)


@pytest.mark.parametrize("layout", ["strided", "sparse_coo", "sparse_csr"])
def test_a_tensor_as_the_matrix(variable, layout):
    dense, b = variable(nonsymmetric(5).toarray()), variable(random_values(5))
    expected = torch.autograd.grad(torch.linalg.solve(dense, b).square().sum(), (dense, b))
    matrix = dense if layout == "strided" else dense.to_sparse(layout=getattr(torch, layout))
    found = torch.autograd.grad(solve(matrix, b, **EXACT).square().sum(), (dense, b))
    mask = 1 if layout == "strided" else dense != 0
    assert_allclose(on_host(found[0].to_dense()), on_host(expected[0] * mask))
    assert_allclose(on_host(found[1]), on_host(expected[1]))


def test_the_backward_pass_uses_the_forward_passes_values(client, variable):
    matrix, b = nonsymmetric(5), variable(random_values(5))
    with client.upload(matrix, **EXACT) as session:
        first, second = (solve(session, b, values=variable(k * matrix.data)) for k in (1, 2))
        (first + second).sum().backward()
        assert_allclose(on_host(b.grad), 1.5 * reference(matrix.T, np.ones(5)))
        assert session.describe().updates == 3

        x = solve(session, b)
        session.update(3 * matrix)
        with pytest.raises(warmsolve.InvalidInputError, match="updated between"):
            x.sum().backward()
