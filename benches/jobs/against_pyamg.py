"""Set-up and solve on the CPU, beside PyAMG, which is given its matrix and rigid motions."""

from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

import sumfac

from ..checks import require
from .answers import require_near
from .job import TOLERANCE, Job, Run, Target

UNKNOWNS = 5e5
LAMBDA, MU = 1.5, 1.0


def _line(cells: int, test: bool, trial: bool) -> Any:
    """The matrix of linear elements on [0, 1], with either function differentiated or not."""
    slope = np.array([-1.0, 1.0]) * cells
    gauss = (1 + np.array([-1, 1]) / np.sqrt(3)) / 2
    tables = {False: np.array([1 - gauss, gauss]), True: np.outer(slope, [1, 1])}
    cell = tables[test] @ tables[trial].T / (2 * cells)
    diagonal = np.r_[cell[0, 0], np.full(cells - 1, cell.trace()), cell[1, 1]]
    bands = [np.full(cells, cell[1, 0]), diagonal, np.full(cells, cell[0, 1])]
    return scipy.sparse.diags_array(bands, offsets=[-1, 0, 1], format="csr")


def _cube(cells: int, test: int, trial: int) -> Any:
    """The integrals of dv/dx[test] du/dx[trial], without the nodes at x = 0. x is slowest."""
    x, y, z = (_line(cells, axis == test, axis == trial) for axis in range(3))
    return reduce(scipy.sparse.kron, [x[1:, 1:], y, z]).tocsr()


def _laplacian(cells: int) -> Any:
    return sum(_cube(cells, axis, axis) for axis in range(3))


def _stiffness(cells: int) -> Any:
    unit = np.eye(3)
    matrix = scipy.sparse.kron(_laplacian(cells), MU * unit, format="csr")
    for i, j in product(range(3), repeat=2):
        block = LAMBDA * np.outer(unit[i], unit[j]) + MU * np.outer(unit[j], unit[i])
        matrix = matrix + scipy.sparse.kron(_cube(cells, i, j), block, format="csr")
    return scipy.sparse.bsr_matrix(matrix, blocksize=(3, 3))


def _rigid_motions(cells: int) -> NDArray[Any]:
    line = np.linspace(0, 1, cells + 1)
    nodes = np.stack(np.meshgrid(line[1:], line, line, indexing="ij"), axis=-1)
    shifts = [np.broadcast_to(axis, nodes.shape) for axis in np.eye(3)]
    turns = [np.cross(axis, nodes) for axis in np.eye(3)]
    return np.stack([motion.ravel() for motion in shifts + turns], axis=1)


def _unit_load(cells: int) -> NDArray[Any]:
    line = _line(cells, False, False) @ np.ones(cells + 1)
    return np.kron(np.kron(line[1:], line), line)


def _compare(
    run: Run, work: float, matrix: Any, load: NDArray[Any], motions: NDArray[Any] | None
) -> None:
    import pyamg  # Only these jobs need it.

    ours = run.stages["solver"] + run.stages["solve"]
    peer = Run(run.server, run.session, run.scale, None)
    with peer.stage("pyamg_solver"):
        levels = pyamg.smoothed_aggregation_solver(matrix, B=motions)
    with peer.stage("pyamg_solve"):
        u, status = levels.solve(
            load, tol=TOLERANCE, accel="cg", maxiter=1000, return_info=True
        )
    require(status == 0, "PyAMG did not converge")
    run.figures |= peer.stages | {"speed_up": sum(peer.stages.values()) / ours}
    require_near(run, "the load's work", work, float(load @ u), 1e-6)


def poisson(run: Run) -> None:
    cells = run.cells(UNKNOWNS, 1)
    space = run.space(sumfac.Box([cells] * 3), 1, dirichlet={"xmin": 0})
    _, u = run.solve(lambda: space.helmholtz(diffusion=1), 1)
    matrix = scipy.sparse.csr_matrix(_laplacian(cells))
    _compare(run, space.integral("u", u), matrix, _unit_load(cells), None)


def elasticity(run: Run) -> None:
    cells = run.cells(UNKNOWNS / 3, 1)
    space = run.space(sumfac.Box([cells] * 3), 1, components=3, dirichlet={"xmin": 0})
    _, u = run.solve(
        lambda: space.elasticity(lambda_=LAMBDA, mu=MU), sumfac.Load([0, 0, 1])
    )
    load = np.kron(_unit_load(cells), [0, 0, 1])
    work = space.integral("u[2]", u)
    _compare(run, work, _stiffness(cells), load, _rigid_motions(cells))


_FASTER = (Target("speed_up", 1, 2, at_most=False),)

JOBS = [
    Job(name, work, _FASTER, needs_packages=("pyamg",), server_flags={"backend": "cpu"})
    for name, work in [("pyamg-poisson", poisson), ("pyamg-elasticity", elasticity)]
]
