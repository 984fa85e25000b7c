"""`M @ u` drops the share of held values, and is then no load."""

import copy
import pickle

import numpy as np
import pytest
from scipy.sparse.linalg import cg
from support import assert_close

import sumfac


@pytest.fixture
def space(session):
    return session.setup(session.mesh(sumfac.Box([3, 3])), 2, dirichlet={"xmin": 300})


@pytest.fixture
def M(space):
    return space.helmholtz(mass=1)


@pytest.fixture
def step(space):
    return space.helmholtz(mass=1, diffusion=0.01)


@pytest.fixture(params=["resident", "NumPy"])
def u(request, space):
    u = space.interpolate(300)
    return u if request.param == "resident" else u.numpy()


def added_in_place(total, term):
    total += term
    return total


def test_sums_multiples_and_copies_of_a_product_are_refused(session, space, M, step, u):
    f, solver = np.ones(space.size), step.solver()
    for load in [
        M @ u,
        M.apply(u),
        M.T @ u,
        *M.apply_each([u]),
        f + 2 * (M @ u),
        session.array(f) - (M @ u) / np.float64(0.1),
        -(M @ u).copy().astype(np.float32),
        (M @ u) * (1 + f),
        np.copy(M @ np.asarray(u))[:],
        added_in_place(f.copy(), M @ u),
        (M / 0.1) @ u,
        (M - 0.5 * step) @ u,
        session.array(M @ u),
        session.array(M @ u).numpy(),
        space.zeros().assign(M @ u),
        session.combine([(2, M @ u)]),
        sumfac.Load(1, vector=M @ u),
    ]:
        for use in (solver.solve, step.right_hand_side):
            with pytest.raises(sumfac.InvalidArgumentError, match="homogeneous"):
                use(load)


def test_a_product_too_long_for_one_piece_is_refused(session):
    space = session.setup(session.mesh(sumfac.Box([140_000])), 1, dirichlet={"xmin": 1})
    M = space.helmholtz(mass=1)
    with pytest.raises(sumfac.InvalidArgumentError, match="homogeneous"):
        M.right_hand_side((M @ space.interpolate(1)).numpy())


def test_the_right_call_keeps_the_temperature(step, u):
    load = sumfac.Load("w", coefficients={"w": sumfac.Field(u)})
    assert_close(step.solver().solve(load), np.full(len(u), 300), 1e-7)


def test_a_correction_or_an_inverse_may_take_a_product(space, M, u):
    solver, free = M.solver(), space.zero_constrained(np.asarray(u))
    assert_close(solver.solve(M @ u, homogeneous=True), free, 1e-6)
    assert_close(solver @ (M @ u), np.asarray(u), 1e-6)


def test_what_is_overwritten_or_reused_is_a_load_again(session, space, M, step):
    f, u = np.ones(space.size), space.interpolate(300)
    expected, resident = step.right_hand_side(f).numpy(), session.array(f)
    sliced, filled, written = (M @ u.numpy() for _ in range(3))
    sliced[:] = f
    filled.fill(1)
    np.multiply(f, f, out=written)
    for make in [
        lambda: 1 * resident,
        lambda: (M @ u).assign(f),
        lambda: (M @ u).assign(1),
        lambda: np.ones_like(M @ u.numpy()),
        lambda: sliced,
        lambda: filled,
        lambda: written,
    ]:
        M @ u  # Its memory is the next to be reused.
        assert_close(step.right_hand_side(make()), expected)


def test_a_product_acts_as_a_plain_array(space, M):
    y = M @ np.ones(space.size)
    plain = np.array(y)
    assert (repr(y), str(y)) == (repr(plain), str(plain))
    assert pickle.dumps(y) == pickle.dumps(plain)
    for scalar in (y.sum(), y.max(), y @ y, np.linalg.norm(y), y[0], y.mean()):
        assert type(scalar) is np.float64
    for other in (y[1:], y > 0, np.sqrt(abs(y)), y * y, M.matvec(plain), cg(M, y)[0]):
        assert type(other) is np.ndarray
    assert_close(copy.deepcopy(y).reshape(-1, 1), plain[:, None])
    same = y
    y *= 2
    assert y is same
    assert_close(y, 2 * plain)


def test_sums_of_operators_are_what_scipy_would_give(space, M, step):
    columns = np.eye(space.size)
    A, expected = -M / 2 + step * 3, 3 * (step @ columns) - (M @ columns) / 2
    assert_close(A @ columns, expected)
    assert_close(A.T @ columns[5], expected[5])
    assert_close(columns[5] @ A, expected[5])


def test_with_values_of_zero_a_product_is_a_plain_load(session):
    space = session.setup(sumfac.Box([3, 3], dirichlet=True), 2)
    M, u = space.helmholtz(mass=1), space.interpolate("sin(pi*x) * sin(pi*y)").numpy()
    assert type(M @ u) is np.ndarray
    assert_close(M.solver().solve(M @ u), u, 1e-6)
