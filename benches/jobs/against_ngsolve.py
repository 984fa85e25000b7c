"""`tets-2` on the CPU, beside the fastest of three ways in NGSolve, on the same cores and mesh.

NGSolve reads its own binary format, and the conversion is not timed. It has 3 by 3 blocks, and
factorises the linear elements' matrix as its coarse level. BDDC, `VectorH1` and a whole
factorisation are left out, since each took over five times as long.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..checks import require
from .answers import require_near
from .job import TOLERANCE, Job, Run, Target
from .part import read_bracket
from .standard import PIN_TRACTION, POISSON_RATIO, STEEL, bracket

DEGREE = 2
MOST_ITERATIONS = 1000
# From Gmsh's order of a cell's nodes to Netgen's.
TETRAHEDRON = [0, 1, 2, 3, 4, 6, 7, 5, 9, 8]
TRIANGLE = [0, 1, 2, 4, 5, 3]

# Assembles a form, and gives its preconditioner.
Method = Callable[[Any], Any]


def _convert(part: Path, path: Path) -> None:
    from netgen import meshing

    points, cells, faces = read_bracket(part)
    # Netgen lists the corners first, and counts from 1.
    is_corner = np.isin(np.arange(len(points)), cells[:, :4])
    order = np.argsort(~is_corner, kind="stable")
    numbers = np.argsort(order) + 1
    mesh = meshing.Mesh(dim=3)
    mesh.AddPoints(points[order])
    steel = mesh.AddRegion("steel", dim=3)
    for nodes in numbers[cells[:, TETRAHEDRON]].tolist():
        mesh.Add(meshing.Element3D(steel, nodes))
    for name, triangles in faces.items():
        group = mesh.AddRegion(name, dim=2)
        for nodes in numbers[triangles[:, TRIANGLE]].tolist():
            mesh.Add(meshing.Element2D(group, nodes))
    mesh.Save(str(path))


def _multigrid(form: Any) -> Any:
    import ngsolve

    cycle = ngsolve.Preconditioner(form, "multigrid", inverse="sparsecholesky")
    form.Assemble()
    return cycle


def _free_corners(space: Any) -> Any:
    import ngsolve

    free = ngsolve.BitArray(space.FreeDofs())
    free[space.mesh.nv :] = False
    return free


def _additive(form: Any) -> Any:
    """It takes the most iterations, but all of its work is parallel."""
    matrix, corners = form.Assemble().mat, _free_corners(form.space)
    jacobi = matrix.CreateSmoother(form.space.FreeDofs() & ~corners)
    return matrix.Inverse(corners, inverse="sparsecholesky") + jacobi


def _gauss_seidel(form: Any) -> Any:
    import ngsolve

    matrix = form.Assemble().mat
    coarse = matrix.Inverse(_free_corners(form.space), inverse="sparsecholesky")
    smoother = matrix.CreateSmoother(form.space.FreeDofs())

    class Cycle(ngsolve.BaseMatrix):  # type: ignore[misc]
        def Shape(self) -> Any:
            return matrix.shape

        def CreateVector(self, is_column: bool) -> Any:
            return matrix.CreateColVector()

        def Mult(self, residual: Any, step: Any) -> None:
            step[:] = 0
            smoother.Smooth(step, residual)
            step.data += coarse * (residual - matrix * step).Evaluate()
            smoother.SmoothBack(step, residual)

    return Cycle()


METHODS = {
    "multigrid": _multigrid,
    "additive": _additive,
    "gauss_seidel": _gauss_seidel,
}


def _work_of_load(path: Path, method: Method) -> float:
    import ngsolve

    mesh = ngsolve.Mesh(str(path))
    space = ngsolve.H1(mesh, order=DEGREE, dim=3, dirichlet="bolts")
    trial, test = (ngsolve.Sym(ngsolve.Grad(each)) for each in space.TnT())
    swelling = POISSON_RATIO / (1 - 2 * POISSON_RATIO) * ngsolve.Trace(trial)
    density = ngsolve.InnerProduct(trial, test) + swelling * ngsolve.Trace(test)
    form = ngsolve.BilinearForm(space, symmetric=True)
    form += (STEEL / (1 + POISSON_RATIO) * density).Compile() * ngsolve.dx
    preconditioner = method(form)
    traction = -PIN_TRACTION * space.TestFunction()[2] * ngsolve.ds("pin")
    load = ngsolve.LinearForm(traction).Assemble().vec
    solver = ngsolve.solvers.CGSolver(
        form.mat, preconditioner, tol=TOLERANCE, maxiter=MOST_ITERATIONS
    )
    u = (solver * load).Evaluate()
    require(solver.iterations < MOST_ITERATIONS, "NGSolve did not converge")
    return float(ngsolve.InnerProduct(load, u))


def compare(run: Run) -> None:
    import ngsolve  # Only this job needs it.

    assert run.part
    space, u = bracket(run, DEGREE)
    work = space.integral(f"-{PIN_TRACTION} * u[2]", u, on="pin")
    peer = Run(run.server, run.session, run.scale, None)
    ngsolve.SetNumThreads(len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bracket.vol.bin")
        _convert(run.part, path)
        for name, method in METHODS.items():
            with ngsolve.TaskManager(), peer.stage(f"ngsolve_{name}"):
                expected = _work_of_load(path, method)
            # The two differ in their rules on the curved cells.
            require_near(run, "the load's work", work, expected, 1e-4)
    speed_up = min(peer.stages.values()) / sum(run.stages.values())
    run.figures |= peer.stages | {"speed_up": speed_up}


JOBS = [
    Job(
        "ngsolve-tets-2",
        compare,
        (Target("speed_up", 2, at_most=False),),
        runs_once=True,
        needs_part=True,
        needs_packages=("gmsh", "ngsolve"),
        server_flags={"backend": "cpu"},
    )
]
