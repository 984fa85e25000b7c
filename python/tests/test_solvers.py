import json

import numpy as np
import pytest
from scipy.sparse.linalg import cg, eigsh, gmres, lobpcg, minres
from support import DATA, PLATE, assert_close, random

import sumfac


def test_poisson_on_a_mesh_file_matches_the_reference(session):
    cases = json.loads((DATA / "meshes/expected.json").read_text())["meshes"]
    expected = next(case for case in cases if case["file"] == PLATE.name)["degrees"][
        "3"
    ]
    space = session.setup(session.mesh(PLATE), 3, dirichlet={"all": 0})
    u = space.helmholtz(diffusion=1).solver().solve(1)
    assert len(space.free) == expected["free_dofs"]
    assert_close(space.integral("u", u), expected["integral_u"], 1e-9)


def test_heat_that_enters_leaves_by_the_robin_faces(session):
    space = session.setup(session.mesh(PLATE), 4, dirichlet={"hole": 100})
    sides = ("left", "right")
    A = space.helmholtz(diffusion=50, boundary={sides: "10 * u"})
    load = sumfac.Load(boundary={sides: "10 * air"}, coefficients={"air": 20})
    u = A.solver().solve(load)
    assert_close(space.probe(u, [3, 1]), 84.187, 1e-5)
    assert_close(
        A.reactions(u, load), [space.integral("10 * (u - 20)", u, on=sides)], 1e-8
    )


@pytest.mark.parametrize(
    "moduli",
    [
        {"youngs_modulus": 200, "poisson_ratio": 0.25},
        {"lambda_": sumfac.PerRegion({"all": 80}), "mu": 80},
    ],
)
def test_a_bar_on_rollers_under_tension(session, moduli):
    rollers = [
        sumfac.Dirichlet(f"{axis}min", components=[k]) for k, axis in enumerate("xyz")
    ]
    space = session.setup(
        session.mesh(sumfac.Box([2, 1, 1])), 2, components=3, dirichlet=rollers
    )
    A, load = space.elasticity(**moduli), sumfac.Load(boundary={"xmax": [4, 0, 0]})
    u = A.solver().solve(load)
    assert_close(space.probe(u, [1, 1, 1]), [0.02, -0.005, -0.005], 1e-9)
    assert_close(A.reactions(u, load), np.diag([-4, 0, 0]), 1e-8)


def test_load_vectors_starts_and_outputs(hanging):
    solver = hanging.helmholtz(diffusion=1, mass=1).solver("gmres", "jacobi")
    exact, load = hanging.nodes() @ [1, 2], hanging.load_vector("x + 2*y")
    for given in (
        load,
        load.numpy(),
        sumfac.Load("x", vector=hanging.load_vector("2*y")),
    ):
        u = solver.solve(given)
        assert_close(u, exact, 1e-8)
    assert solver.summary.iterations > 10
    assert solver.solve(load, start=exact, out=u) is u
    assert solver.summary.iterations == 0
    assert solver.solve(homogeneous=True).norm() == 0


def test_not_converging_raises_with_the_last_iterate(hanging):
    solver = hanging.helmholtz(diffusion=1).solver(
        preconditioner="none", max_iterations=3
    )
    with pytest.raises(
        sumfac.NotConvergedError, match="max_iterations.*after 3"
    ) as caught:
        solver.solve()
    assert caught.value.summary.residual > 1e-3
    u = solver.solve(start=caught.value.solution, max_iterations=1000)
    assert_close(u, hanging.nodes() @ [1, 2], 1e-8)


def test_progress_goes_to_a_bar_or_a_function(hanging, capsys):
    solver, seen = hanging.helmholtz(diffusion=1).solver(), []
    solver.solve(progress=lambda *report: seen.append(report))
    assert seen[-1] == (solver.summary.iterations, solver.summary.residual)
    solver.solve()
    assert capsys.readouterr().err == ""
    solver.solve(progress=True)
    last_line = capsys.readouterr().err.split("\r")[-1]
    assert f"solve: {solver.summary.iterations}it" in last_line
    assert "residual" in last_line


def test_a_solver_is_the_inverse_on_all_entries(session, hanging):
    A, x = hanging.helmholtz(diffusion=1), random(hanging.size)
    assert_close(A.solver() @ (A @ x), x, 1e-7)
    assert_close(A.solver() @ (A @ session.array(x)), x, 1e-7)


@pytest.mark.parametrize(
    ("method", "make_m", "most"),
    [
        (cg, lambda solver: solver, 2),
        (gmres, lambda solver: solver, 2),
        (cg, lambda solver: solver.preconditioner, 15),
        (minres, lambda solver: solver.preconditioner, 15),
        (gmres, lambda solver: solver.preconditioner, 25),
    ],
)
def test_a_solver_preconditions_scipy(hanging, method, make_m, most):
    A = hanging.helmholtz(diffusion=1)
    M, b = make_m(A.solver()), A.right_hand_side().numpy()
    exact = hanging.nodes() @ [1, 2]
    limits = {"rtol": 1e-9, "maxiter": most} | (
        {"restart": 1} if method is gmres else {}
    )
    x, failed = method(A, b, M=M, **limits)
    assert not failed
    assert_close(hanging.distribute(x), exact, 1e-7)
    x, failed = method(A.free, b[hanging.free], M=M.free, **limits)
    assert not failed
    assert_close(hanging.expand(x), exact, 1e-7)


def test_the_preconditioner_is_linear_and_symmetric(session, hanging):
    M = hanging.helmholtz(diffusion=1).solver().preconditioner
    x, y = random(2, hanging.size)
    assert_close(M @ (x + 3 * y), M @ x + 3 * (M @ y), 1e-5)
    assert_close(y @ (M @ x), x @ (M @ y), 1e-5)
    assert_close((M @ session.array(x)).numpy(), M @ x, 1e-5)
    assert_close((M @ x)[hanging.constrained], x[hanging.constrained])


def test_the_lowest_mode_of_the_cube(session):
    space = session.setup(sumfac.Box([2, 2, 2], dirichlet=True), 5)
    K, M = space.helmholtz(diffusion=1), space.helmholtz(mass=1)
    values, _ = eigsh(K.free, 1, M.free, sigma=0, OPinv=K.solver().free, tol=1e-8)
    assert_close(values, [3 * np.pi**2], 1e-7)
    guess, cycle = np.ones((len(space.free), 1)), K.solver().preconditioner.free
    values, _ = lobpcg(K.free, guess, M.free, cycle, largest=False, tol=1e-7)
    assert_close(values, [3 * np.pi**2], 1e-7)


def test_a_free_body_tells_its_null_modes_and_what_was_taken_off_its_load(square):
    solver = square.helmholtz(diffusion=1).solver()
    with pytest.warns(UserWarning, match="out of balance") as caught:
        solver.solve("x - 0.5 + 1e-6")
    assert caught[0].filename == __file__
    assert 1e-6 < solver.summary.imbalance < 1e-3
    solver.solve("x - 0.5")
    assert solver.summary.imbalance < 1e-12
    assert solver.null_dimension == 1


def test_a_solver_has_a_transpose(session):
    space = session.setup(sumfac.Box([4, 4], dirichlet=True), 2)
    A = space.helmholtz(diffusion=1, advection=[9, 4])
    x, solver = np.sin(np.arange(space.size)), A.solver()
    assert_close(solver.T @ (A.T @ x), x, 1e-7)
    assert solver.T.T is solver
