"""Checks of timed results."""

import sumfac

LAPLACE_DENSITY = "dot(grad(u), grad(u))"
ROUGH = "sin(7919 * x + 104729 * y * y + 1299709 * z)"

# This solution lies in every space of degree 2 or more on trilinear cells.
SOLUTION = "x^2 + y^2 + z^2"
FORCING = -6
SOLUTION_INTEGRAL = 1.0


class WrongAnswerError(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise WrongAnswerError(complaint)


def require_close(
    what: str, found: float, expected: float, tolerance: float = 1e-10
) -> None:
    close = abs(found - expected) <= tolerance * abs(expected)
    require(close, f"{what} is {found!r}, not {expected!r}")


def require_laplace_product(
    space: sumfac.Setup, x: sumfac.Array, y: sumfac.arrays.Values
) -> None:
    """Checks y = A x by an integral, in which the operator plays no part."""
    require_close("x.Ax", x.dot(y), space.integral(LAPLACE_DENSITY, x))


def require_improved(initial_energy: float, energy: float, det_jacobian: float) -> None:
    require(
        0 <= energy < initial_energy,
        f"the energy went from {initial_energy} to {energy}",
    )
    require(det_jacobian > 0, f"det J fell to {det_jacobian}")
