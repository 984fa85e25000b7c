"""Whole runs of `sumfac solve` and `sumfac optimize`, from a mesh file."""

import time
from pathlib import Path

from .. import checks
from ..grids import box
from ..results import Row
from ..server import Server
from .common import (
    DEGREE,
    NEWTON_STEPS,
    TMOP_DEGREE,
    TMOP_METRIC,
    Measure,
    optimization_row,
    scratch_folder,
)
from .vtu import require_solution

PROBLEM = f"""
mesh = "box.msh"
degree = {DEGREE}

[physics]
kind = "helmholtz"
diffusion = 1
forcing = {checks.FORCING}

[[boundary]]
on = "all"
dirichlet = "{checks.SOLUTION}"
"""


def write_box(server: Server, path: Path, nodes: float, degree: int) -> int:
    """Returns how many nodes it has."""
    shape = box(nodes, degree)
    with server.client.session() as session:
        session.mesh(shape).write(path)
    return (shape.cells[0] * degree + 1) ** 3


def timed_command(
    server: Server, *arguments: object, **flags: object
) -> tuple[float, Row]:
    start = time.perf_counter()
    report = server.command(*arguments, **flags)
    return time.perf_counter() - start, report


def solve(server: Server, unknowns: int) -> Row:
    with scratch_folder() as folder:
        write_box(server, folder / "box.msh", unknowns, DEGREE)
        problem, output = folder / "problem.toml", folder / "u.vtu"
        problem.write_text(PROBLEM)
        seconds, report = timed_command(server, "solve", problem, output=output)
        checks.require(report["converged"], f"the solve ended with {report['ending']}")
        checks.require_close(
            "the integral", report["integral"], checks.SOLUTION_INTEGRAL, 1e-6
        )
        require_solution(output, report["n_cells"])
    return {
        "unknowns": report["n_dofs"],
        "iterations": report["iterations"],
        "seconds": {
            "from file to solution": report["seconds"],
            "summary and VTU": seconds - report["seconds"],
        },
    }


def optimize(server: Server, unknowns: int) -> Row:
    with scratch_folder() as folder:
        path = folder / "box.msh"
        nodes = write_box(server, path, unknowns / 3, TMOP_DEGREE)
        seconds, report = timed_command(
            server,
            "optimize",
            path,
            degree=TMOP_DEGREE,
            metric=TMOP_METRIC,
            max_iterations=NEWTON_STEPS,
        )
    checks.require_improved(
        report["initial_energy"], report["final_energy"], report["det_jacobian_bound"]
    )
    return optimization_row(
        3 * nodes, seconds, report["iterations"], report["hessian_applies"]
    )


MEASURES: dict[str, Measure] = {"solve": solve, "optimize": optimize}
