"""Applies on tetrahedra, in billions of unknowns a second, against the peers' recorded rates."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from statistics import geometric_mean

import sumfac

from ..checks import LAPLACE_DENSITY, ROUGH, require, require_close
from ..grids import box
from ..recorded import best_rate_on_tetrahedra
from ..timing import queued_seconds, warm_up
from .answers import stress
from .job import Job, Run, Target

UNKNOWNS = 16e6
# Each unknown has six cells there.
UNKNOWNS_AT_DEGREE_1 = 4e6
DEGREES = range(1, 7)
# Those of the geometric means.
HIGHER_DEGREES = DEGREES[1:]
PART_DEGREES = (2, 4, 6)
BEND = 0.05
# There are many rates, so each gets this share of the time for a loop.
SHARE_OF_SECONDS = 0.25

# By degree.
Rates = Mapping[int, float]


@dataclass(frozen=True)
class Form:
    operator: Callable[[sumfac.Setup], sumfac.Operator]
    # Its integral is x.Ax.
    density: str
    components: int = 1


LAPLACE = Form(lambda space: space.helmholtz(diffusion=1), LAPLACE_DENSITY)
MASS = Form(lambda space: space.helmholtz(mass=1), "u^2")
ELASTICITY = Form(
    lambda space: space.elasticity(youngs_modulus=1, poisson_ratio=0.3),
    f"inner({stress('u', 1, 0.3)}, grad(u))",
    components=3,
)


def _cube(nodes: float, degree: int, curved: bool = False) -> sumfac.Box:
    cube = replace(box(nodes, degree), shape="tetrahedron")
    return replace(cube, geometry_degree=2, bend=BEND) if curved else cube


def _rate(run: Run, space: sumfac.Setup, form: Form, seconds: float) -> float:
    rough = ROUGH if form.components == 1 else f"w = {ROUGH}; [w, w^2, w^3]"
    operator, x, y = form.operator(space), space.interpolate(rough), space.zeros()

    def applies(count: int) -> None:
        for _ in range(count):
            operator.apply(x, out=y)
        run.session.wait()

    rate = space.size / queued_seconds(applies, seconds) / 1e9
    what = f"x.Ax at degree {space.degree}"
    require_close(what, x.dot(y), space.integral(form.density, x))
    return rate


def _timed_rate(run: Run, space: sumfac.Setup, form: Form) -> float:
    return _rate(run, space, form, SHARE_OF_SECONDS * run.server.seconds)


def _compile(
    run: Run, forms: Iterable[Form], degrees: Iterable[int], curved: bool = False
) -> None:
    """Side by side on small cubes, since one kernel after another would take most of the time."""

    def once(form: Form, degree: int) -> None:
        with run.server.client.session() as session:
            cube = _cube(1, degree, curved)
            space = session.setup(cube, degree, components=form.components)
            _rate(Run(run.server, session, run.scale, None), space, form, 0)

    warm_up(partial(once, *pair) for pair in product(forms, degrees))


def _rates_on_cubes(
    run: Run, forms: list[Form], degrees: range, curved: bool = False
) -> list[Rates]:
    """Those of each form. The forms share a set-up."""
    _compile(run, forms, degrees, curved)
    rates: list[dict[int, float]] = [{} for _ in forms]
    components = forms[0].components
    for degree in degrees:
        unknowns = UNKNOWNS_AT_DEGREE_1 if degree == 1 else UNKNOWNS
        cube = _cube(unknowns * run.scale / components, degree, curved)
        mesh = run.session.mesh(cube)
        space = run.session.setup(mesh, degree, components=components)
        # The wave may leave a few cells straight where it crosses zero.
        share = space.n_affine_cells / space.n_cells
        require(
            share < 0.05 if curved else share == 1,
            f"{space.n_affine_cells} of {space.n_cells} cells are straight",
        )
        for form, own in zip(forms, rates):
            own[degree] = _timed_rate(run, space, form)
        space.delete()
        mesh.delete()
    return list(rates)


def _report(run: Run, name: str, rates: Rates, *peers: str) -> None:
    ratios = {p: rate / best_rate_on_tetrahedra(p, *peers) for p, rate in rates.items()}
    run.figures |= {
        "degrees": list(rates),
        f"{name}_rates": list(rates.values()),
        f"{name}_mean_ratio": geometric_mean(ratios[p] for p in HIGHER_DEGREES),
        f"{name}_least_ratio": min(ratios.values()),
    }


def straight(run: Run) -> None:
    laplace, mass = _rates_on_cubes(run, [LAPLACE, MASS], DEGREES)
    _report(run, "laplace", laplace, "libceed_laplace", "mfem_laplace")
    _report(run, "mass", mass, "mfem_mass")


def curved(run: Run) -> None:
    [rates] = _rates_on_cubes(run, [LAPLACE], HIGHER_DEGREES, curved=True)
    _report(run, "laplace", rates, "libceed_laplace")


def elastic(run: Run) -> None:
    [rates] = _rates_on_cubes(run, [ELASTICITY], HIGHER_DEGREES)
    _report(run, "elasticity", rates, "libceed_laplace")


def part(run: Run) -> None:
    """The Laplacian on the bracket, beside that on a cube with as many unknowns."""
    assert run.part
    _compile(run, [LAPLACE], PART_DEGREES)
    mesh = run.session.mesh(run.part)
    for degree in PART_DEGREES:
        # Each refinement gives eight times the unknowns, and these must not exceed the cubes'.
        room = UNKNOWNS * run.scale / (mesh.n_cells * degree**3 / 6)
        refinements = max(0, math.floor(math.log(room, 8)))
        space = run.session.setup(mesh.refined(refinements), degree)
        cube = run.session.setup(run.session.mesh(_cube(space.size, degree)), degree)
        row = {
            "degrees": degree,
            "refinements": refinements,
            "unknowns": space.size,
            "straight_shares": space.n_affine_cells / space.n_cells,
            "rates": _timed_rate(run, space, LAPLACE),
            "cube_rates": _timed_rate(run, cube, LAPLACE),
        }
        for name, value in row.items():
            run.figures.setdefault(name, []).append(value)
    ours, cubes = (geometric_mean(run.figures[key]) for key in ("rates", "cube_rates"))
    run.figures["share_of_cube"] = ours / cubes


_at_least = partial(Target, at_most=False)
_job = partial(Job, runs_once=True)

JOBS = [
    _job(
        "straight-tets",
        straight,
        (
            _at_least("laplace_mean_ratio", 3, 4),
            _at_least("laplace_least_ratio", 2),
            _at_least("mass_mean_ratio", 2.5, 4),
        ),
    ),
    _job("curved-tets", curved, (_at_least("laplace_mean_ratio", 1.5, 2.5),)),
    _job("elastic-tets", elastic, (_at_least("elasticity_mean_ratio", 1.5, 2.5),)),
    _job("gmsh-tets", part, (_at_least("share_of_cube", 0.8, 0.95),), needs_part=True),
]
