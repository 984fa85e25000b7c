"""The solver's own choices, on problems that a plain multigrid fails at."""

import numpy as np
import pytest
import scipy.sparse
from support import assert_close, random

import sumfac

STEEL = 210e9


def sag(session, cells, upper, degree):
    """Of a cantilever under its weight, as a share of what beam theory gives."""
    mesh = session.mesh(sumfac.Box(cells, upper=upper))
    space = session.setup(mesh, degree, components=len(cells), dirichlet={"xmin": 0})
    solver = space.elasticity(youngs_modulus=STEEL, poisson_ratio=0).solver()
    u = solver.solve(sumfac.Load([0] * (len(cells) - 1) + [-1]))
    tip = space.probe(u, [1, *(side / 2 for side in upper[1:])])[-1]
    return -tip * 8 * STEEL * upper[-1] ** 2 / 12, solver.summary


@pytest.mark.parametrize(
    ("cells", "upper", "degree"),
    [
        ([12, 4, 1], [1, 1, 1e-3], 2),
        ([8, 2, 1], [1, 1, 1e-3], 4),
        ([3, 1, 1], [1, 1, 1e-3], 5),
        ([200, 1, 1], [1, 1e-3, 1e-3], 2),
        ([40, 2], [1, 1e-3], 3),
    ],
)
def test_slender_bodies_bend_as_theory_says(session, cells, upper, degree):
    share, summary = sag(session, cells, upper, degree)
    assert_close(share, 1, 0.01)
    assert summary.choices.slender
    assert summary.choices.double_precision
    assert "slender" in summary.choices.description


def test_a_stout_body_gets_the_plain_cycle(session):
    choices = sag(session, [8, 2, 2], [1, 0.1, 0.1], 2)[1].choices
    assert choices.description == "CG with multigrid of 2 levels"
    assert choices.level_sizes == [3 * 17 * 5 * 5, 3 * 9 * 3 * 3]
    assert choices.factorised


def test_a_stiff_inclusion_that_only_the_soft_part_holds(session):
    mesh = session.mesh(sumfac.Box([120, 120]))
    space = session.setup(mesh, 1, dirichlet={"xmin": 0, "xmax": 1})
    stiff = "if(abs(x - 0.5) < 0.25, 1e9, 1)"
    solver = space.helmholtz(diffusion=stiff).solver()
    assert_close(space.probe(solver.solve(0), [0.125, 0.3]), 0.25, 1e-6)
    assert solver.summary.choices.double_precision
    assert solver.summary.iterations < 40


def test_a_whole_face_tied_to_one_unknown(session):
    mesh = session.mesh(sumfac.Box([22] * 3))
    x = session.setup(mesh, 1).nodes()[:, 0]
    leader, *followers = np.flatnonzero(x > 1 - 1e-9)
    ties = scipy.sparse.lil_array((len(followers), x.size))
    ties[:, leader] = 1
    constraints = sumfac.Constraints(followers, 0.0, ties.tocsr())
    space = session.setup(mesh, 1, dirichlet={"xmin": 0}, constraints=constraints)
    solver = space.helmholtz(diffusion=1).solver()
    assert_close(space.probe(solver.solve("4 * y"), [1, 0.3, 0.8]), 1, 1e-8)
    assert solver.summary.iterations < 20


def test_a_coefficient_that_jumps_within_cells_is_smoothed_with_the_full_rule(session):
    space = session.setup(session.mesh(sumfac.Box([6, 6])), 3, dirichlet={"all": 0})
    # Of the five points across a cell only the middle one sees it, and of four none would.
    layers = "if(abs(6 * x - floor(6 * x) - 0.5) < 0.05, 100, 1)"
    r = random(space.size)
    smoothed = [
        space.helmholtz(diffusion=given).solver("cg", "chebyshev").preconditioner @ r
        for given in (layers, sumfac.PerPoint(space.evaluate(layers)))
    ]
    assert_close(*smoothed, 1e-4)


@pytest.mark.parametrize("contrast", [2, 1e3])
def test_an_updated_solver_is_as_good_as_a_new_one(session, contrast):
    space = session.setup(session.mesh(sumfac.Box([110, 110])), 2, dirichlet={"all": 0})
    operator = space.helmholtz(
        diffusion="if(sin(11 * pi * x) * sin(11 * pi * y) > 0, k, 1)",
        coefficients={"k": 1},
    )
    kept = operator.solver()
    kept.solve(1)
    operator.update(k=contrast)
    fresh = operator.solver()
    assert_close(kept.solve(1).numpy(), fresh.solve(1).numpy(), 1e-7)
    assert kept.summary.iterations <= fresh.summary.iterations + 1


def test_a_solver_follows_moved_nodes_on_every_level(session):
    space = session.setup(session.mesh(sumfac.Box([100, 100])), 2, dirichlet={"all": 0})
    solver = space.helmholtz(diffusion=1).solver()
    before = solver.solve(1).numpy()
    iterations = solver.summary.iterations
    space.update(positions=3 * space.nodes().T.ravel())
    assert_close(solver.solve(1).numpy(), 9 * before, 1e-8)
    assert solver.summary.iterations <= iterations + 1


def test_aggregates_follow_cells_that_are_squashed(session):
    space = session.setup(session.mesh(sumfac.Box([100, 100])), 1, dirichlet={"all": 0})
    operator = space.helmholtz(diffusion=1)
    kept = operator.solver()
    space.update(positions=(space.nodes() * [1, 0.05]).T.ravel())
    fresh = operator.solver()
    assert_close(kept.solve(1).numpy(), fresh.solve(1).numpy(), 1e-7)
    assert kept.summary.iterations <= fresh.summary.iterations + 1


@pytest.mark.parametrize(
    ("cells", "degree", "tolerance"),
    [([15000], 2, 0), ([100, 100], 2, 1e-12), ([30, 30], 4, 1e-13)],
)
def test_a_free_body_stays_put_when_rounding_stops_the_residual(
    session, cells, degree, tolerance
):
    space = session.setup(session.mesh(sumfac.Box(cells)), degree)
    solver = space.helmholtz(diffusion=1).solver(tolerance=tolerance)
    u = solver.solve("pi^2 * cos(pi * x)").numpy()
    assert_close(u, np.cos(np.pi * space.nodes()[:, 0]), 1e-7)
    assert solver.summary.iterations < 40


@pytest.mark.parametrize("n", [4, 16])
def test_a_hinge_that_bears_no_load(session, n):
    """Two squares meet at a corner, and both expand alike."""
    square = np.indices((n + 1, n + 1))[::-1].reshape(2, -1).T / n
    firsts = np.flatnonzero(square.max(axis=1) < 1)
    cells = firsts[:, None] + [0, 1, n + 1, n + 2]
    vertices = np.vstack([square, square[1:] + 1])
    mesh = sumfac.Vertices(vertices, np.vstack([cells, cells + len(square) - 1]))
    clamped = np.flatnonzero(session.setup(session.mesh(mesh), 1).nodes()[:, 0] == 0)
    held = sumfac.Constraints(np.concatenate([clamped, clamped + len(vertices)]))
    space = session.setup(session.mesh(mesh), 1, components=2, constraints=held)
    solver = space.elasticity(lambda_=0, mu=0.5).solver()
    u = solver.solve(sumfac.Load(flux="I"))
    expansion = space.integral("if(x > 1, div(u), 0)", u)
    assert_close(expansion, 2, 0.01)
    assert solver.summary.iterations < 10
