"""Vectors that know their space, and sums of operators."""

import numpy as np
import pytest
from support import assert_close

import sumfac


def test_a_vector_is_refused_by_another_space_and_converted_on_its_mesh(session):
    mesh = session.mesh(sumfac.Box([2, 2]))
    quadratic, cubic = session.setup(mesh, 2), session.setup(mesh, 3)
    linear = session.setup(session.mesh(sumfac.Box([4, 4])), 1)
    u = quadratic.interpolate("x * y")
    for derived in (u, u.copy(), 2 * u + 1, u * u, u.astype(np.float32)):
        with pytest.raises(ValueError, match="another space"):
            linear.integral("u", derived)
    position = quadratic.interpolate("position")
    converted = cubic.interpolate("w * p[0]", coefficients={"w": u, "p": position})
    assert_close(converted, cubic.interpolate("x * x * y"), 1e-13)
    back = quadratic.integral("w", coefficients={"w": converted})
    assert_close([back], [1 / 6], 1e-13)


def test_a_sum_is_solved_on_the_server_and_multiplies_as_its_parts_do(session):
    space = session.setup(session.mesh(sumfac.Box([2, 2])), 2, dirichlet={"xmin": 1})
    K = space.helmholtz(diffusion=1)
    M = space.helmholtz(mass="rho", coefficients={"rho": 1})
    A = (2 * K + 8 * M) / 2 - M
    solver = A.solver(preconditioner="multigrid")
    M.update(rho=2)
    whole = space.helmholtz(diffusion=1, mass=6)
    u = solver.solve("x")
    assert_close(u, whole.solver().solve("x"), 1e-7)
    assert_close(A.reactions(u, "x"), whole.reactions(u, "x"), 1e-12)
    x = np.linspace(1, 2, space.size)
    assert_close(A @ x, K @ x + 3 * (M @ x), 1e-13)
    assert_close(A.resident @ x, whole @ x, 1e-13)
    assert_close(A.free.diagonal(), whole.free.diagonal(), 1e-13)


def test_entrywise_steps_refuse_arrays_of_different_shapes(session):
    wide, tall = session.array(np.ones((2, 3))), session.array(np.ones((3, 2)))
    with pytest.raises(ValueError, match="shape"):
        session.combine([(1, wide), (1, tall)])
    with pytest.raises(ValueError, match="shape"):
        session.pointwise("a * b", a=wide, b=tall)


def test_a_mask_is_not_dropped_on_the_left_of_an_operator(session):
    K = session.setup(sumfac.Box([2]), 1).helmholtz(diffusion=1)
    for operator in (K, 2 * K, K.free):
        with pytest.raises(TypeError, match="masked"):
            np.ma.masked_less([1.0, -1.0, 1.0], 0) @ operator
    assert_close(np.ma.masked_array([1.0, 0, 0]) @ K, [2, -2, 0], 1e-13)


def test_a_coefficient_overwritten_from_another_mesh_is_refused(session):
    space = session.setup(session.mesh(sumfac.Box([2, 2])), 2)
    other = session.setup(session.mesh(sumfac.Box([1, 1])), 4)
    k = space.interpolate("x")
    M = space.helmholtz(mass=k)
    k.assign(other.interpolate("x"))
    with pytest.raises(ValueError, match="another space"):
        M.diagonal()
    k.assign(space.interpolate("2 * x"))
    assert_close(np.sum(M @ np.ones(space.size)), 1.0)
