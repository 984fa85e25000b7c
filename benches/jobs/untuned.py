"""Jobs of other kinds, with no targets. Tune nothing to these: they show what carries over."""

import tempfile
from pathlib import Path

import numpy as np

import sumfac

from ..context import ROOT
from .answers import require_field, require_near, stress
from .job import TOLERANCE, Job, Run

ELBOW = ROOT / "tests/data/meshes/elbow_hex27_v41_ascii.msh"
DESIGNS = 10


def cooled_elbow(run: Run) -> None:
    """A curved mesh from a file, hanging nodes, a Robin condition, and a file of results."""
    refinements = max(0, round(4 + np.log2(run.scale) / 3))
    with run.stage("mesh"):
        mesh = run.session.mesh(ELBOW, refinements=refinements)
        mesh = mesh.refined_at(np.arange(mesh.n_cells // 10))
    with run.stage("space"):
        space = run.session.setup(mesh, 2, dirichlet={"inlet": 400})
    air = sumfac.Load(boundary={"wall": "25 * 290"})
    conduction, u = run.solve(
        lambda: space.helmholtz(diffusion=50, boundary={"wall": "25 * u"}), air
    )
    with tempfile.TemporaryDirectory() as folder, run.stage("write"):
        space.write_vtu(Path(folder, "elbow.vtu"), u)
    lost = space.integral("25 * (u - 290)", u, on="wall")
    require_near(run, "the heat", conduction.reactions(u, air)[0], lost, 1e-4)


def stirred_tank(run: Run) -> None:
    """Advection and diffusion in 2D, which is not symmetric."""
    exact = "x * (1 - x) * y * (1 - y) * (1 + 4 * x * y)"
    flow = "[sin(pi * x) * cos(pi * y), -cos(pi * x) * sin(pi * y)]"
    box = sumfac.Box([run.cells(4e6, 3, dim=2)] * 2)
    space = run.space(box, 3, dirichlet={"all": 0})
    load = sumfac.Load(f"dot({flow}, grad({exact}))", flux=f"0.02 * grad({exact})")
    _, u = run.solve(lambda: space.helmholtz(diffusion=0.02, advection=flow), load)
    require_field(run, space, u, exact, 1e-5)


def design_loop(run: Run) -> None:
    """A cantilever is made stiffer where it is strained most, and solved again each time."""
    across = run.cells(1e6 / 2, 1)
    box = sumfac.Box([2 * across, across, across], upper=[2, 1, 1])
    space = run.space(box, 1, components=3, dirichlet={"xmin": 0})
    moduli = np.ones(space.n_cells)
    with run.stage("solver"):
        solid = space.elasticity(
            youngs_modulus=sumfac.PerCell(moduli), poisson_ratio=0.3
        )
        solver = solid.solver(tolerance=TOLERANCE)
    load = sumfac.Load(boundary={"xmax": [0, 0, -1]})
    with run.stage("solve"):
        u = solver.solve(load, progress=False)
    for _ in range(DESIGNS - 1):
        with run.stage("redesign"):
            strain = space.evaluate("norm(sym(grad(u)))", u, quadrature=1).numpy()[:, 0]
            moduli = np.clip(moduli * np.sqrt(strain / strain.mean()), 1e-3, 10)
            solid.update(youngs_modulus=sumfac.PerCell(moduli))
        with run.stage("solve"):
            solver.solve(load, start=u, out=u, progress=False)
    run.figures |= {"unknowns": space.size, "iterations": solver.summary.iterations}
    energy = space.integral(
        f"inner({stress('u', 'E', 0.3)}, grad(u))",
        u,
        coefficients={"E": sumfac.PerCell(moduli)},
    )
    require_near(run, "the work", space.integral("-u[2]", u, on="xmax"), energy, 1e-6)


JOBS = [
    Job("cooled-elbow", cooled_elbow),
    Job("stirred-tank", stirred_tank),
    Job("design-loop", design_loop),
]
