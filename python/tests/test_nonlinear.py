import numpy as np
import pytest
from scipy.sparse.linalg import cg
from support import assert_close, random

import sumfac

NEO_HOOKEAN = (
    "F = I + grad(u); v = log(det(F)); (inner(F, F) - tr(I)) / 2 - v + 2 * v^2"
)


@pytest.fixture
def solid(session):
    return session.setup(sumfac.Box([3, 2]), 2, components=2)


def test_derivatives_match_differences(solid):
    u, v = random(2, solid.size) * [[0.01], [1]]
    A, h = solid.energy_form(NEO_HOOKEAN, u=u), 1e-7
    slope = (A.energy(u + h * v) - A.energy(u - h * v)) / (2 * h)
    assert_close(A.residual(u) @ v, slope, 1e-6)
    assert_close(A @ v, (A.residual(u + h * v) - A.residual(u - h * v)) / (2 * h), 1e-6)


def test_the_state_is_resident_or_from_numpy(session, square):
    ones = np.ones(square.size)
    state = session.array(ones)
    A = square.energy_form("c * u^4", u=state, coefficients={"c": 2})
    assert_close(ones @ (A @ ones), 24)
    state *= 2
    assert_close(ones @ (A @ ones), 96)
    assert_close(A.residual(state).numpy() @ ones, 64)
    A.update(u=3 * ones, c=1)
    assert_close(ones @ (A @ ones), 108)
    with pytest.raises(ValueError, match="both"):
        square.energy_form("u^4", u=ones, coefficients={"u": ones})


def test_newton_finds_the_kirchhoff_solution(session):
    mesh = session.mesh(sumfac.Box([6, 2]))
    space = session.setup(mesh, 6, dirichlet={"xmin": 0, "xmax": 2})
    A = space.residual_form(flux="(1 + u) * grad(u)")
    solver = A.solver()
    u = solver.solve()
    assert_close(u, space.interpolate("sqrt(1 + 8 * x) - 1").numpy(), 1e-5)
    assert_close(A.reactions(u), [-4, 4], 1e-8)
    with pytest.raises(sumfac.NotConvergedError, match="max_iterations"):
        solver.solve(max_iterations=1)
    with pytest.raises(sumfac.InvalidArgumentError, match="no energy"):
        A.energy(u)
    with pytest.raises(TypeError, match="no matrix"):
        solver @ u


def test_a_newton_method_of_ones_own_reaches_the_same(session):
    space = session.setup(sumfac.Box([4, 4], dirichlet=True), 3)
    u = space.zeros()
    A = space.energy_form("dot(grad(u), grad(u)) / 2 + u^4 - 20 * u", u=u)
    solver = A.solver()
    for _ in range(6):
        step, failed = cg(A, A.residual(u).numpy(), M=solver.preconditioner, maxiter=15)
        assert not failed
        u -= step
    assert_close(u, solver.solve().numpy(), 1e-8)


def test_mesh_quality_vanishes_at_its_target(solid):
    positions = solid.interpolate("position")
    assert solid.mesh_quality().energy(positions) > 0.1
    W = np.broadcast_to(np.diag([1 / 3, 1 / 2]), (6, 16, 2, 2))
    assert_close(solid.mesh_quality(7, jacobians=W).energy(positions), 0)
    sized = solid.mesh_quality(77, size="sqrt(a)", coefficients={"a": 1 / 6})
    assert_close(sized.energy(positions), 0)
    assert_close(solid.mesh_quality(77, target="equal_size").energy(positions), 0)
    assert solid.mesh_quality(77, target="unit_size").energy(positions) > 1


def test_a_stored_hessian_and_its_diagonals_by_cell(session, solid):
    weights = solid.evaluate("JxW").numpy()
    W = np.broadcast_to(np.diag([1 / 3, 1 / 2]), (6, 16, 2, 2))
    # With W = J, the identity tensor gives the Laplacian.
    H = session.array(np.einsum("eq,ri,cj->eqjicr", weights, np.eye(2), np.eye(2)))
    A, laplacian = solid.stored_hessian(H, W), solid.helmholtz(diffusion=1)
    x = random(solid.size)
    assert_close(A @ x, laplacian @ x)
    by_cell = A.cell_diagonals()
    assert by_cell.shape == (6, 2, 9)
    assert_close(solid.scatter(by_cell.swapaxes(0, 1)), laplacian.diagonal())
    H *= 2
    assert_close(A.cell_diagonals(out=session.zeros((6, 2, 9))), 2 * by_cell)
    A.update(hessian=sumfac.PerPoint(3 * H.numpy().reshape(6, 16, 4, 4)))
    assert_close(A.cell_diagonals(), 6 * by_cell)
