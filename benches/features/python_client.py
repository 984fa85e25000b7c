"""Features through the Python client, a call at a time, on resident and on NumPy arrays."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

import sumfac

from .. import checks
from ..comparison import noise
from ..grids import box
from ..results import Row
from ..server import Server
from ..timing import median_seconds
from .common import (
    CONTRACTION_NODES,
    DEGREE,
    NEWTON_STEPS,
    TMOP_DEGREE,
    TMOP_METRIC,
    Measure,
    optimization_row,
    scratch_folder,
    solve_row,
)
from .vtu import require_solution

MESH_FORMATS = {"Gmsh": "msh", "MFEM": "mesh", "VTU": "vtu"}


class Clock:
    """Keeps the time of each feature."""

    def __init__(self, session: sumfac.Session, budget: float) -> None:
        self._session = session
        self._budget = budget
        self.seconds: dict[str, float] = {}

    def time(self, feature: str, job: Callable[[], Any]) -> Any:
        """Returns the last result, to be checked."""
        last: list[Any] = []

        def run() -> None:
            last.clear()
            last.append(job())
            self._session.wait()

        self.seconds[feature] = median_seconds(run, self._budget)
        return last[0]

    def row(self, unknowns: int) -> Row:
        return {"unknowns": unknowns, "seconds": self.seconds}


def unit_vector(session: sumfac.Session, size: int) -> sumfac.Array:
    entries = np.zeros(size)
    entries[size // 2] = 1
    return session.array(entries)


def operator(session: sumfac.Session, clock: Clock, unknowns: int) -> Row:
    matrix = clock.time(
        "set-up",
        lambda: session.setup(box(unknowns, DEGREE), DEGREE).helmholtz(diffusion=1),
    )
    space = matrix.setup
    values = noise(space.size)
    x, y, unit = session.array(values), space.zeros(), unit_vector(session, space.size)
    checks.require_laplace_product(
        space, x, clock.time("apply", lambda: matrix.apply(x, out=y))
    )
    checks.require_laplace_product(
        space, x, clock.time("streamed apply", lambda: matrix @ values)
    )
    # An entry of the diagonal is the energy of its own shape function.
    checks.require_laplace_product(
        space, unit, clock.time("diagonal", lambda: matrix.diagonal(out=y))
    )
    checks.require_laplace_product(
        space, unit, clock.time("streamed diagonal", matrix.diagonal)
    )
    return clock.row(space.size)


def solve(session: sumfac.Session, clock: Clock, unknowns: int) -> Row:
    def set_up() -> sumfac.Solver:
        mesh = session.mesh(box(unknowns, DEGREE))
        space = session.setup(mesh, DEGREE, dirichlet={"all": checks.SOLUTION})
        return space.helmholtz(diffusion=1).solver()

    solver = clock.time("solver set-up", set_up)
    space = solver.setup
    u = clock.time(
        "solve",
        partial(solver.solve, checks.FORCING, out=space.zeros(), progress=False),
    )
    checks.require_close(
        "the integral", space.integral("u", u), checks.SOLUTION_INTEGRAL, 1e-6
    )
    seconds = clock.seconds.pop("solve")
    return solve_row(space.size, seconds, solver.summary.iterations, **clock.seconds)


def tmop(session: sumfac.Session, clock: Clock, unknowns: int) -> Row:
    shape = box(unknowns / 3, TMOP_DEGREE)
    space = session.setup(shape, TMOP_DEGREE, components=3)
    quality, x, y = (
        space.mesh_quality(TMOP_METRIC),
        space.interpolate("position"),
        space.zeros(),
    )
    v, unit = session.array(noise(space.size)), unit_vector(session, space.size)

    energy = clock.time("TMOP energy", lambda: quality.energy(x))
    slope = v.dot(clock.time("TMOP gradient", lambda: quality.residual(x, out=y)))
    curvature = v.dot(clock.time("TMOP Hessian apply", lambda: quality.apply(v, out=y)))
    entry = unit.dot(
        clock.time("TMOP Hessian diagonal", lambda: quality.diagonal(out=y))
    )

    checks.require_close("the diagonal", entry, unit.dot(quality.apply(unit)))
    step = 1e-4 / shape.cells[0]
    for h in (step, -step):
        # Both signs together pin down the slope and the curvature.
        bend = quality.energy(x + h * v) - energy - h * slope
        checks.require_close("the second-order term", bend, h * h / 2 * curvature, 1e-2)
    return clock.row(space.size)


def optimize(session: sumfac.Session, _: Clock, unknowns: int) -> Row:
    space = session.setup(box(unknowns / 3, TMOP_DEGREE), TMOP_DEGREE)
    positions, start = session.zeros(3 * space.n_dofs), time.perf_counter()
    with suppress(sumfac.NotConvergedError):
        space.optimize(
            TMOP_METRIC, out=positions, max_iterations=NEWTON_STEPS, progress=False
        )
    seconds, summary = time.perf_counter() - start, space.optimization
    assert summary
    bound = space.quality(positions).det_jacobian_bound
    checks.require_improved(summary.initial_energy, summary.energy, bound)
    return optimization_row(
        positions.size, seconds, summary.iterations, summary.hessian_applies
    )


def contractions(session: sumfac.Session, clock: Clock, unknowns: int) -> Row:
    nodes = CONTRACTION_NODES
    values = noise(max(1, unknowns // nodes**3) * nodes**3).reshape(
        -1, nodes, nodes, nodes
    )
    matrix = noise(nodes * 3 // 2 * nodes).reshape(-1, nodes)
    expected = np.einsum(
        "ck,bj,ai,kji->cba", matrix, matrix, matrix, values[-1], optimize=True
    )
    field, out = session.array(values), session.zeros((len(values), *expected.shape))
    jobs = {
        "contract, interpolate": lambda: session.contract(
            "interpolate", field, matrix, dim=3, out=out
        ),
        "streamed contract": lambda: session.contract(
            "interpolate", values, matrix, dim=3
        ),
    }
    for feature, job in jobs.items():
        error = np.abs(np.asarray(clock.time(feature, job))[-1] - expected).max()
        checks.require(error < 1e-11, f"{feature} is off by {error}")
    return clock.row(values.size)


def transfers(session: sumfac.Session, clock: Clock, unknowns: int) -> Row:
    values, resident = noise(unknowns), session.zeros(unknowns)
    clock.time("upload", lambda: resident.assign(values))
    returned = clock.time("download", resident.numpy)
    checks.require(np.array_equal(returned, values), "the array came back changed")
    return clock.row(unknowns)


def mesh_files(session: sumfac.Session, clock: Clock, unknowns: int) -> Row:
    """The mesh of a space with so many unknowns."""
    shape = box(unknowns, DEGREE)
    mesh = session.mesh(shape)

    def fingerprint(of: sumfac.Mesh) -> float:
        return float(
            session.setup(of, 1).integral("exp(x + 2 * y + 3 * z)", quadrature=1)
        )

    expected = fingerprint(mesh)
    with scratch_folder() as folder:
        for name, ending in MESH_FORMATS.items():
            path = folder / f"box.{ending}"
            clock.time(f"write mesh, {name}", partial(mesh.write, path))
            read = clock.time(f"read mesh, {name}", partial(session.mesh, path))
            checks.require(
                read.boundaries == mesh.boundaries, f"{name} changed the boundaries"
            )
            checks.require_close(
                f"an integral after {name}", fingerprint(read), expected
            )
    return clock.row((shape.cells[0] * DEGREE + 1) ** 3)


def vtu(session: sumfac.Session, clock: Clock, unknowns: int) -> Row:
    space = session.setup(box(unknowns, DEGREE), DEGREE)
    u = space.interpolate(checks.SOLUTION)
    with scratch_folder() as folder:
        clock.time("write VTU", partial(space.write_vtu, folder / "u.vtu", u))
        require_solution(folder / "u.vtu", space.n_cells)
    return clock.row(space.size)


def in_session(
    job: Callable[[sumfac.Session, Clock, int], Row], server: Server, unknowns: int
) -> Row:
    with server.client.session() as session:
        return job(session, Clock(session, server.seconds), unknowns)


MEASURES: dict[str, Measure] = {
    job.__name__: partial(in_session, job)
    for job in (
        operator,
        solve,
        tmop,
        optimize,
        contractions,
        transfers,
        mesh_files,
        vtu,
    )
}
