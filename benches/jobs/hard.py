"""Problems that defeat a plain multigrid. Each has a million unknowns, and sets no option."""

from functools import partial

import numpy as np
import scipy.sparse

import sumfac

from .answers import (
    require_balance,
    require_field,
    require_near,
    require_unit_poisson,
    stress,
)
from .job import Job, Run, Target
from .standard import STEEL

UNKNOWNS = 1e6
THICKNESS = 1e-3
CONTRAST = 1e9
INCLUSIONS_ALONG = 3
SERVERS_TOLERANCE = 0.0


def _clamped_steel(
    run: Run, box: sumfac.Box, degree: int, on: list[str], poisson_ratio: float
) -> tuple[sumfac.Setup, sumfac.Array]:
    """It carries a weight of 1 for each unit of volume."""
    space = run.space(box, degree, components=3, dirichlet=dict.fromkeys(on, 0))
    _, u = run.solve(
        lambda: space.elasticity(youngs_modulus=STEEL, poisson_ratio=poisson_ratio),
        sumfac.Load([0, 0, -1]),
        SERVERS_TOLERANCE,
    )
    return space, u


def _plate(run: Run, degree: int, layers: int) -> sumfac.Box:
    # Fewer cells than this cannot bend within a percent of the theory.
    cells = max(8, run.cells(UNKNOWNS / 3 / (layers * degree + 1), degree, dim=2))
    return sumfac.Box([cells, cells, layers], upper=[1, 1, THICKNESS])


def _require_cantilever(run: Run, space: sumfac.Setup, u: sumfac.Array) -> None:
    sag = -space.probe(u, [1, THICKNESS / 2, THICKNESS / 2])[2]
    require_near(run, "the sag", sag, 12 / (8 * STEEL * THICKNESS**2), 0.01)


def plate(run: Run, degree: int, layers: int) -> None:
    """Clamped on one side. With a Poisson ratio of 0 it bends as a beam does."""
    box = _plate(run, degree, layers)
    _require_cantilever(run, *_clamped_steel(run, box, degree, ["xmin"], 0))


def framed_plate(run: Run) -> None:
    """Clamped on all four sides, against Kirchhoff's 0.00126532 q / D."""
    box = _plate(run, 3, 1)
    space, u = _clamped_steel(run, box, 3, ["xmin", "xmax", "ymin", "ymax"], 0.3)
    rigidity = STEEL * THICKNESS**3 / (12 * (1 - 0.3**2))
    sag = -space.probe(u, [0.5, 0.5, THICKNESS / 2])[2]
    # The cells along the clamp are too stiff, in proportion to their width.
    tolerance = max(0.01, 0.15 / box.cells[0])
    require_near(run, "the sag", sag, 0.00126532 * THICKNESS / rigidity, tolerance)


def beam(run: Run) -> None:
    across = max(1, round(4 * run.scale ** (1 / 3)))
    along = max(32, run.cells(UNKNOWNS / 3 / (2 * across + 1) ** 2, 2, dim=1))
    box = sumfac.Box([along, across, across], upper=[1, THICKNESS, THICKNESS])
    _require_cantilever(run, *_clamped_steel(run, box, 2, ["xmin"], 0.3))


def kershaw(run: Run, degree: int) -> None:
    box = sumfac.Box([run.cells(UNKNOWNS, degree, multiple=6)] * 3, kershaw=0.05)
    space = run.space(box, degree, dirichlet={"all": 0})
    _, u = run.solve(lambda: space.helmholtz(diffusion=1), 1, SERVERS_TOLERANCE)
    require_unit_poisson(run, space, u, coarseness=300)


def incompressible(run: Run) -> None:
    box = sumfac.Box([run.cells(UNKNOWNS / 3, 2)] * 3)
    space, u = _clamped_steel(run, box, 2, ["xmin"], 0.499)
    flux = stress("u", STEEL, 0.499)
    require_balance(run, space, space.load_vector([0, 0, 1], u, flux=flux))


def inclusions(run: Run, axes: str, is_solid: bool) -> None:
    """Stiff cubes that float in the soft part; or along "xy", fibres that reach the support.

    The load is that of a solution which is level in each inclusion, and lies in the space.
    """
    phases = [f"({INCLUSIONS_ALONG} * {axis} - 0.25)" for axis in axes]
    inside = " * ".join(f"({t} - floor({t}) < 0.5)" for t in phases)
    stairs = " + ".join(
        f"floor({t}) + max(0, 2 * ({t} - floor({t})) - 1)" for t in phases
    )
    modulus = f"if({inside}, {CONTRAST}, 1)"
    components = 3 if is_solid else 1
    exact = f"(0.1 + {stairs}) * {[0.7, -0.3, 0.2] if is_solid else 0.7}"
    cells = run.cells(UNKNOWNS / components, 2, multiple=4 * INCLUSIONS_ALONG)
    box = sumfac.Box([cells] * 3)
    space = run.space(box, 2, components=components, dirichlet={"zmin": exact})
    if is_solid:
        operator = partial(space.elasticity, youngs_modulus=modulus, poisson_ratio=0.3)
        flux = stress(exact, 1, 0.3)
    else:
        operator = partial(space.helmholtz, diffusion=modulus)
        flux = f"grad({exact})"
    _, u = run.solve(operator, sumfac.Load(flux=flux), SERVERS_TOLERANCE)
    require_field(run, space, u, exact, 1e-3)


def tied_face(run: Run, degree: int) -> None:
    """An electrode: all of the side x = 1 has one value, which is the integral of x f."""
    with run.stage("mesh"):
        mesh = run.session.mesh(sumfac.Box([run.cells(UNKNOWNS, degree)] * 3))
    x = run.session.setup(mesh, degree).nodes()[:, 0]
    face = np.flatnonzero(x > 1 - 1e-9)
    leader, followers = face[0], face[1:]
    entries = (np.arange(followers.size), np.full(followers.size, leader))
    ties = scipy.sparse.csr_array(
        (np.ones(followers.size), entries), shape=(followers.size, x.size)
    )
    with run.stage("space"):
        space = run.session.setup(
            mesh,
            degree,
            dirichlet={"xmin": 0},
            constraints=sumfac.Constraints(followers, 0.0, ties),
        )
    _, u = run.solve(lambda: space.helmholtz(diffusion=1), "4 * y", SERVERS_TOLERANCE)
    require_near(run, "the face's value", space.probe(u, [1, 0.3, 0.8]), 1, 1e-6)


_SLENDER = (Target("seconds", 5, 1),)

JOBS = [
    Job("plate-2", partial(plate, degree=2, layers=2), _SLENDER),
    Job("plate-3", partial(plate, degree=3, layers=1), _SLENDER),
    Job("framed-plate", framed_plate, _SLENDER),
    Job("beam", beam, _SLENDER),
    Job("kershaw-1", partial(kershaw, degree=1), (Target("seconds", 1.4, 0.7),)),
    Job("kershaw-4", partial(kershaw, degree=4), (Target("seconds", 0.245, 0.12),)),
    Job("incompressible", incompressible, (Target("seconds", 0.61, 0.3),)),
    Job("held-conductors", partial(inclusions, axes="xy", is_solid=False)),
    Job("floating-conductors", partial(inclusions, axes="xyz", is_solid=False)),
    Job("held-stones", partial(inclusions, axes="xy", is_solid=True)),
    Job("floating-stones", partial(inclusions, axes="xyz", is_solid=True)),
    Job("tied-face-1", partial(tied_face, degree=1)),
    Job("tied-face-2", partial(tied_face, degree=2)),
]
