"""Checks of a job's answer, in which its operator and its solver play no part."""

import numpy as np

import sumfac

from ..checks import require, require_close
from .job import Run

# The integral of u, where -div grad u = 1 in the unit cube and u = 0 on its sides.
_POISSON_INTEGRAL = 0.0201685
_MOST_IMBALANCE = 1e-6


def stress(of: str, youngs_modulus: float | str, poisson_ratio: float) -> str:
    lame = poisson_ratio / (1 - 2 * poisson_ratio)
    return (
        f"(e = sym(grad({of})); "
        f"{youngs_modulus} / {1 + poisson_ratio} * (e + {lame} * tr(e) * I))"
    )


def require_balance(
    run: Run, space: sumfac.Setup, residual: sumfac.Array, most: float = _MOST_IMBALANCE
) -> None:
    """What is left in the free rows must be slight beside what the supports take."""
    imbalance = space.condense(residual).norm() / residual.norm()
    run.figures["imbalance"] = imbalance
    require(imbalance < most, f"{imbalance:.3g} of the forces are out of balance")


def require_near(
    run: Run, what: str, found: float, expected: float, tolerance: float
) -> None:
    run.figures["error"] = abs(found / expected - 1)
    require_close(what, found, expected, tolerance)


def require_field(
    run: Run, space: sumfac.Setup, u: sumfac.Array, expected: str, tolerance: float
) -> None:
    exact = space.interpolate(expected)
    error = (u - exact).norm(np.inf) / exact.norm(np.inf)
    run.figures["error"] = error
    require(error < tolerance, f"the solution is off by {error:.3g} of its largest")


def require_unit_poisson(
    run: Run, space: sumfac.Setup, u: sumfac.Array, coarseness: float = 8
) -> None:
    """The integral's error falls as the square of the nodes' spacing, or faster."""
    require_balance(run, space, space.load_vector(-1, u, flux="grad(u)"))
    tolerance = coarseness * space.n_dofs ** (-2 / 3)
    integral = space.integral("u", u)
    require_near(run, "the integral", integral, _POISSON_INTEGRAL, tolerance)
