"""An analyst's whole jobs: modes, steps in time and load cases, each as one study."""

from typing import Any

import numpy as np

import sumfac

from ..checks import require, require_close
from .answers import require_near
from .job import TOLERANCE, Job, Run, Target
from .standard import HEAT_STEP, PIN_TRACTION, POISSON_RATIO, STEEL

MODES = 10
# Over pi^2, the unit cube's.
CUBE_EIGENVALUES = [3, 6, 6, 6, 9, 9, 9, 11, 11, 11]
DENSITY = 7850
CASES = 5
SOLVER = {"tolerance": TOLERANCE}


def _study(run: Run, stage: str, **keys: Any) -> sumfac.Result:
    with run.stage(stage):
        result = run.session.solve(**keys, progress=False)
    summary = result.summary
    run.figures |= {"unknowns": summary["n_dofs"], "iterations": summary["iterations"]}
    return result


def _bracket(mesh: Any) -> dict[str, Any]:
    material = {"youngs_modulus": STEEL, "poisson_ratio": POISSON_RATIO}
    return {
        "mesh": mesh,
        "degree": 2,
        "physics": {"kind": "elasticity", "density": DENSITY, **material},
        "boundary": [{"on": "bolts", "dirichlet": 0}],
        "solver": SOLVER,
    }


def cube_modes(run: Run) -> None:
    cells = run.cells(1e6, 3)
    space = run.space(sumfac.Box([cells] * 3), 3, dirichlet={"all": 0})
    with run.stage("modes"):
        stiffness, mass = space.helmholtz(diffusion=1), space.helmholtz(mass=1)
        values, _ = stiffness.modes(mass, MODES, tolerance=TOLERANCE, progress=False)
    run.figures["unknowns"] = space.size
    for found, expected in zip(values / np.pi**2, CUBE_EIGENVALUES, strict=True):
        require_near(run, "an eigenvalue", found, expected, TOLERANCE + 10 / cells**6)


def bracket_modes(run: Run) -> None:
    result = _study(run, "study", **_bracket(run.part), modes={"count": MODES})
    run.figures["frequencies"] = result.frequencies.tolist()
    # Each mode has the mass 1, so its energy tells its eigenvalue.
    for mode, value in zip(result.modes, result.eigenvalues, strict=True):
        require_close("a mode's mass", mode.integral("density * dot(u, u)"), 1, 1e-6)
        energy = mode.integral("inner(stress, strain)")
        require_near(run, "a mode's energy", energy, value, 1e-6)


def heat_study(run: Run) -> None:
    steps = max(10, round(1000 * run.scale))
    end = steps * HEAT_STEP
    initial = "x * (1 - x) * y * (1 - y) * z * (1 - z)"
    result = _study(
        run,
        "study",
        mesh=sumfac.Box([run.cells(1e5, 3)] * 3),
        degree=3,
        physics={"kind": "helmholtz", "diffusion": 1, "capacity": 1},
        boundary=[{"on": "all", "dirichlet": 0}],
        time={"end": end, "step": HEAT_STEP, "initial": initial},
    )
    require(result.summary["steps"] == steps, "it took another number of steps")
    waves = np.pi * np.arange(1, 100, 2)
    expected = np.sum(16 / waves**4 * np.exp(-(waves**2) * end)) ** 3
    heat, unknowns = result.summary["integral"], result.summary["n_dofs"]
    require_near(run, "the heat", heat, float(expected), 1 / unknowns + 1e-5)


def load_cases(run: Run) -> None:
    """What a further case adds to a study, beside one more solve by a client's own solver."""
    assert run.part
    with run.stage("mesh"):
        mesh = run.session.mesh(run.part)
    angles = np.linspace(0, np.pi / 2, CASES)
    loads = [PIN_TRACTION * np.array([np.sin(a), 0, -np.cos(a)]) for a in angles]
    cases = [{"boundary": [{"on": "pin", "traction": load}]} for load in loads]
    result = _study(run, "study", **_bracket(mesh), case=cases)
    area = result.integral(1, on="pin")
    for case, load in zip(result.summary["cases"], loads, strict=True):
        miss = np.linalg.norm(case["reactions"][0]["value"] + area * load)
        require(miss < 1e-4 * area * PIN_TRACTION, "the bolts do not carry the load")

    aside = Run(run.server, run.session, run.scale, run.part)
    _study(aside, "all", **_bracket(mesh), case=cases)
    _study(aside, "first", **_bracket(mesh), case=cases[:1])
    steel = result.space.elasticity(youngs_modulus=STEEL, poisson_ratio=POISSON_RATIO)
    solver = steel.solver(tolerance=TOLERANCE)
    for k, load in enumerate(loads):
        with aside.stage("solves" if k else "warming"):
            solver.solve(sumfac.Load(boundary={"pin": load.tolist()}), progress=False)
    further = (aside.stages["all"] - aside.stages["first"]) / (CASES - 1)
    solve = aside.stages["solves"] / (CASES - 1)
    run.figures |= {"further_case": further, "case_over_solve": further / solve}


JOBS = [
    Job("modes", cube_modes, (Target("seconds", 0.6, 0.3),)),
    Job(
        "bracket-modes", bracket_modes, (Target("seconds", 1.5, 0.7),), needs_part=True
    ),
    Job("heat-study", heat_study, (Target("seconds", 0.4, 0.2),)),
    Job(
        "load-cases", load_cases, (Target("case_over_solve", 1.2, 1),), needs_part=True
    ),
]
