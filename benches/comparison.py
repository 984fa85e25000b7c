"""One operator's apply in sumfac and in libCEED, on the same arrays."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sumfac
from sumfac.coefficients import Coefficients
from sumfac.v1.compute_pb2 import ComputeRequest

from .checks import LAPLACE_DENSITY, require_close
from .grids import Grid
from .libceed import Ceed
from .results import Row
from .server import Server


@dataclass(frozen=True)
class Problem:
    operator: sumfac.Operator
    # Where libCEED's Laplace operator is the same one, its arrays.
    grid: Grid | None = None
    # Its integral is x.Ax.
    density: str = LAPLACE_DENSITY
    coefficients: Coefficients = field(default_factory=dict)


def laplace(space: sumfac.Setup, grid: Grid | None) -> Problem:
    return Problem(space.helmholtz(diffusion=1), grid)


def uploaded_laplace(session: sumfac.Session, grid: Grid) -> Problem:
    return laplace(session.setup(grid.upload(session), grid.degree), grid)


@cache
def noise(size: int) -> NDArray[np.float64]:
    return np.random.default_rng(0).uniform(-1, 1, size)


def compare(
    server: Server,
    session: sumfac.Session,
    problem: Problem,
    peer: tuple[Path, str] | None,
) -> Row:
    """Unknowns per second. The peer is libCEED's library and resource."""
    space = problem.operator.setup
    x, y = space.zero_constrained(session.array(noise(space.size))), space.zeros()
    request = ComputeRequest(
        session=session.id,
        apply={"operator": problem.operator.id},
        input={"array": x.id},
        output={"array": y.id},
    )
    row: Row = {
        "unknowns": space.size,
        "cells": space.n_cells,
        "hanging_nodes": space.info.n_hanging,
        "rate": space.size / server.queued_seconds(request),
        "energy": x.dot(y),
    }
    # libCEED has no constraints, so it gets C x and is spared their cost.
    whole = space.distribute(x)
    integral = space.integral(problem.density, whole, coefficients=problem.coefficients)
    require_close("x.Ax", row["energy"], integral)
    if peer and problem.grid:
        points = round(space.info.points_per_cell ** (1 / space.dim))
        with Ceed(*peer) as ceed:
            seconds, energy = ceed.time_laplace(
                problem.grid, points, whole.numpy(), server.seconds
            )
        require_close("libCEED's x.Ax", energy, row["energy"])
        row |= {"libceed_rate": space.size / seconds, "libceed_energy": energy}
    return row
