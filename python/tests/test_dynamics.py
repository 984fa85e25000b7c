"""Modes and steps in time with a client's own operators."""

import numpy as np
import pytest
from numpy import pi
from support import assert_close, eventually, objects_in

import sumfac


def operators(session, **options):
    space = session.setup(session.mesh(sumfac.Box([4])), 6, **options)
    return space, space.helmholtz(diffusion=1), space.helmholtz(mass=1)


@pytest.fixture
def string(session):
    return operators(session, dirichlet={"all": 0})


def middle(space, states):
    return np.array([space.probe(state.u, [0.5]) for state in states])


def test_a_squares_modes_are_repeated_and_orthonormal(session):
    space = session.setup(sumfac.Box([3, 3], dirichlet=True), 6)
    K, M = space.helmholtz(diffusion=1), space.helmholtz(mass=1)
    modes = K.modes(M, 4)
    values, vectors = modes
    assert_close(values / pi**2, [2, 5, 5, 8], 1e-6)
    assert_close(modes.frequencies, np.sqrt([2, 5, 5, 8]) / 2, 1e-6)
    assert_close([[x @ (M @ y) for x in vectors] for y in vectors], np.eye(4), 1e-8)
    assert_close(abs(space.probe(vectors[0], [0.5, 0.5])), 2, 1e-4)


def test_modes_of_a_free_body_of_sums_and_of_a_solver(session):
    _, K, M = operators(session)
    solver, seen = K.solver(), []
    modes = solver.modes(M, 3, progress=lambda *news: seen.append(news))
    assert_close(modes.eigenvalues, [0, pi**2, 4 * pi**2], 1e-7)
    assert seen[-1] == (solver.summary.iterations, solver.summary.residual)
    assert_close((K + 6 * M).modes(2 * M, 2).eigenvalues, [3, 3 + pi**2 / 2], 1e-7)


def test_a_search_that_ends_short_keeps_its_modes(session):
    space = session.setup(sumfac.Box([12, 12], dirichlet=True), 3)
    solver = space.helmholtz(diffusion=1).solver(preconditioner="jacobi")
    with pytest.raises(sumfac.NotConvergedError, match="max_iterations") as failure:
        solver.modes(space.helmholtz(mass=1), 2, max_iterations=1)
    values, vectors = failure.value.result
    assert len(vectors) == 2 and values[0] > 2 * pi**2


def test_mistakes_are_refused(session, string):
    space, K, M = string
    with pytest.raises(TypeError, match="mass must be an Operator"):
        K.modes(np.eye(space.size), 1)
    with pytest.raises(TypeError, match="mass must be an Operator"):
        K.advance(M.solver(), end=1)
    with pytest.raises(ValueError, match="one set-up"):
        K.modes(operators(session)[2], 1)
    with pytest.raises(ValueError, match="count"):
        K.modes(M, 0)
    with pytest.raises(ValueError, match="end"):
        K.advance(M)
    with pytest.raises(ValueError, match="shape"):
        K.advance(M, end=1, initial=np.zeros(3))
    with pytest.raises(ValueError, match="second order"):
        K.advance(M, end=1, velocity=1, second_order=False)


def test_initial_values_in_every_form(string):
    space, K, M = string
    sine = space.interpolate("sin(pi * x)")
    before, single = sine.numpy(), sine.astype(np.float32)
    for initial in "sin(pi * x) * exp(t)", sine, single, before, list(before):
        states = K.advance(M, initial=initial, report=np.array([0, 0.05, 0.1]))
        assert_close(states.times, [0, 0.05, 0.1])
        assert_close(middle(space, states), np.exp(-(pi**2) * states.times), 2e-4)
        assert states[-1].velocity is None
    assert_close(sine, before, 0)


def test_initial_values_with_components(session):
    space, K, M = operators(session, components=2)
    for initial, expected in (3, [3, 3]), ([1, "2"], [1, 2]), (np.arange(2), [0, 1]):
        last = K.advance(M, initial=initial, end=1, step=0.5)[-1]
        assert_close(space.probe(last.u, [0.3]), expected, 1e-8)


def test_loads_in_every_form(session):
    space, K, M = operators(session)
    vector = space.load_vector(2)
    loads = [2, "4 * t", vector, vector.numpy(), sumfac.Load(1, vector=vector / 2)]
    loads += [sumfac.Load(boundary={"xmin": "q"}, coefficients={"q": 2})]
    for load in [*loads, vector.astype(np.float32)]:
        states = K.advance(M, load, end=1, step=0.01)
        assert (states.steps, states.rejected_steps) == (100, 0)
        assert_close(space.integral("u", states[-1].u), 2, 2e-4)


def test_held_values_and_operators_follow_the_time(session, string):
    space, K, M = string
    moved = {"all": "t + x^2 / 2"}
    last = K.advance(M, initial="x^2 / 2", dirichlet=moved, end=1, step=0.1)[-1]
    assert_close(last.u, space.interpolate("1 + x^2 / 2").numpy(), 1e-7)
    K = space.helmholtz(diffusion="2 * t / pi^2", coefficients={"t": 0})
    states = K.advance(M, initial="sin(pi * x)", report=[1])
    assert_close(middle(space, states), [np.exp(-1)], 3e-4)


def test_a_damped_string(string):
    space, K, M = string
    states = K.advance(
        M, velocity="sin(pi * x)", rayleigh=(0.2, 0.01), end=1.5, tolerance=1e-4
    )
    t, decay = states.times, (0.2 + 0.01 * pi**2) / 2
    omega = np.sqrt(pi**2 - decay**2)
    assert_close(
        middle(space, states), np.exp(-decay * t) * np.sin(omega * t) / omega, 2e-4
    )
    assert_close(space.probe(states[0].velocity, [0.5]), 1, 1e-6)


def test_a_failed_step_keeps_those_before(session):
    space, K, M = operators(session)
    with pytest.raises(sumfac.NotConvergedError, match="stopped.*finite") as failure:
        K.advance(M, "1 + 0.000001 * sqrt(0.55 - t)", step=0.1, report=[0.2, 1])
    states = failure.value.result
    assert_close(states.times, [0.2, 0.5])
    assert_close(middle(space, states), states.times, 1e-5)
    assert failure.value.solution is states[-1].u


def test_progress_timeouts_and_what_is_left(session, string):
    _, K, M = string
    before, seen = objects_in(session), []
    K.advance(M, 1, velocity=0, end=1, step=0.25, progress=lambda *a: seen.append(a))
    assert seen[-1] == (4, 1)
    K.modes(M, 2)
    with pytest.raises(TimeoutError):
        K.advance(M, "sin(t)", end=1, step=1e-6, timeout=0.2)
    assert eventually(lambda: objects_in(session) == before)
