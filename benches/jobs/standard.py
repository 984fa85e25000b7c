"""The jobs that have a target for their whole time."""

from functools import partial

import numpy as np

import sumfac

from ..checks import require
from ..grids import DISTORTION
from .answers import require_balance, require_near, require_unit_poisson, stress
from .job import Job, Run, Target

STEEL, POISSON_RATIO = 210e9, 0.3
PIN_TRACTION = 4e6
MOST_BRACKET_ITERATIONS = 30
HEAT_STEP = 1e-4
NEO_HOOKE = "F = I + grad(u); v = log(det(F)); (inner(F, F) - 3) / 2 - v + 2 * v^2"
NEO_HOOKE_STRESS = "F = I + grad(u); F + (4 * log(det(F)) - 1) * transpose(inv(F))"


def poisson(run: Run, degree: int, nodes: float = 1e7) -> None:
    box = sumfac.Box([run.cells(nodes, degree)] * 3, distortion=DISTORTION)
    space = run.space(box, degree, dirichlet={"all": 0})
    _, u = run.solve(lambda: space.helmholtz(diffusion=1), 1)
    run.figures["solver_and_solve"] = run.stages["solver"] + run.stages["solve"]
    require_unit_poisson(run, space, u)


def elastic_cube(run: Run) -> None:
    pulled = [sumfac.Dirichlet("xmin"), sumfac.Dirichlet("xmax", 0.1, components=[0])]
    box = sumfac.Box([run.cells(69**3, 1)] * 3)
    space = run.space(box, 1, components=3, dirichlet=pulled)
    _, u = run.solve(lambda: space.elasticity(youngs_modulus=1e3, poisson_ratio=0.3))
    flux = stress("u", 1e3, 0.3)
    require_balance(run, space, space.load_vector(u=u, flux=flux))
    # The clamp stiffens it a little beyond a free bar's 100.
    force = space.integral(f"{flux}[0, 0]", u)
    require(100 < force < 105, f"the force is {force}")


def bracket(
    run: Run, degree: int, split: bool = False
) -> tuple[sumfac.Setup, sumfac.Array]:
    assert run.part
    with run.stage("mesh"):
        mesh = run.session.mesh(run.part, split_simplices=split)
    with run.stage("space"):
        space = run.session.setup(mesh, degree, components=3, dirichlet={"bolts": 0})
    load = sumfac.Load(boundary={"pin": [0, 0, -PIN_TRACTION]})
    steel, u = run.solve(
        lambda: space.elasticity(youngs_modulus=STEEL, poisson_ratio=POISSON_RATIO),
        load,
    )
    carried, area = steel.reactions(u, load)[0, 2], space.integral(1, on="pin")
    require_near(run, "the bolts' force", carried, PIN_TRACTION * area, 1e-4)
    return space, u


def rubber(run: Run) -> None:
    box = sumfac.Box([run.cells(1e6, 2)] * 3)
    sheared = {"xmin": 0, "xmax": [0.3, 0.1, 0]}
    space = run.space(box, 2, components=3, dirichlet=sheared)
    _, u = run.solve(lambda: space.energy_form(NEO_HOOKE))
    require_balance(run, space, space.load_vector(u=u, flux=NEO_HOOKE_STRESS))


def heat_steps(run: Run) -> None:
    steps = max(10, round(1000 * run.scale))
    space = run.space(sumfac.Box([run.cells(1e5, 3)] * 3), 3, dirichlet={"all": 0})
    with run.stage("solver"):
        mass = space.helmholtz(mass=1)
        step = space.helmholtz(mass=1, diffusion=HEAT_STEP).solver()
        u = space.interpolate("x * (1 - x) * y * (1 - y) * z * (1 - z)")
    with run.stage("solve"):
        for _ in range(steps):
            step.solve(mass @ u, start=u, out=u)
    with run.stage("norm"):
        run.figures["largest"] = u.norm(np.inf)
    run.figures |= {"unknowns": space.size, "iterations": step.summary.iterations}
    heat = space.integral("u", u)
    require_near(run, "the heat", heat, _heat_after(steps), 1 / space.n_dofs + 1e-5)


def _heat_after(steps: int) -> float:
    """From the sine series, each of whose terms shrinks by its own factor in a step."""
    waves = np.pi * np.arange(1, 100, 2)
    x, y, z = np.meshgrid(waves, waves, waves, sparse=True)
    shrinking = 1 + HEAT_STEP * (x**2 + y**2 + z**2)
    return float(np.sum(16**3 / (x * y * z) ** 4 * shrinking**-steps))


def bps5(run: Run) -> None:
    cells = run.cells(140**3, 7)
    box = sumfac.Box([cells] * 3, [-0.5] * 3, [0.5] * 3, kershaw=0.3)
    space = run.space(box, 7, dirichlet={"all": 0}, quadrature=sumfac.Lobatto(8))
    source = "3 * pi^2 * sin(pi * x) * sin(pi * y) * sin(pi * z)"
    _, u = run.solve(lambda: space.helmholtz(diffusion=1), source)
    require_balance(run, space, space.load_vector(f"-{source}", u, flux="grad(u)"))


def _whole(bound: float, goal: float) -> tuple[Target]:
    return (Target("seconds", bound, goal),)


def _tets(degree: int, *targets: Target) -> Job:
    few = Target("iterations", MOST_BRACKET_ITERATIONS)
    work = partial(bracket, degree=degree)
    return Job(f"tets-{degree}", work, (*targets, few), needs_part=True)


JOBS = [
    Job(
        "poisson-1",
        partial(poisson, degree=1),
        (*_whole(0.7, 0.35), Target("solver_and_solve", 0.25, 0.17)),
    ),
    Job("poisson-2", partial(poisson, degree=2), _whole(0.3, 0.15)),
    Job("poisson-4", partial(poisson, degree=4), _whole(0.15, 0.08)),
    Job("elastic-cube", elastic_cube, _whole(0.15, 0.08)),
    Job(
        "bracket-2",
        partial(bracket, degree=2, split=True),
        _whole(1.5, 0.8),
        needs_part=True,
    ),
    _tets(1),
    _tets(2, *_whole(0.4, 0.2)),
    _tets(3),
    _tets(4, *_whole(1, 0.5)),
    Job("rubber", rubber, _whole(0.8, 0.4), cold_allowance=2),
    Job("heat-steps", heat_steps, _whole(0.8, 0.4)),
    Job("bps5", bps5, (Target("solve", 0.05, 0.035),)),
]
