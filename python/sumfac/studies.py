"""Runs a whole problem, from a file or from its keys."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from ._files import File
from ._link import Link
from ._progress import Progress, Report, residual_report, run_watched
from .convergence import not_converged, stopped
from .errors import InvalidArgumentError, warn
from .meshes import Mesh, MeshSource, create_mesh
from .problem_keys import ProblemFile, ProblemKeys, read_keys
from .results import Result, take_over
from .v1 import mesh_pb2, study_pb2


def _mesh(link: Link, source: Mesh | MeshSource, problem: study_pb2.Problem) -> Mesh:
    refinements, repair = problem.refinements, problem.repair
    if not isinstance(source, Mesh):
        return create_mesh(
            link,
            source,
            refinements=refinements,
            split_simplices=problem.split_simplices,
            repair=repair,
        )
    if not (refinements or repair):
        return source
    request = mesh_pb2.CreateMeshRequest(
        mesh=source._id_in(link), refinements=refinements, repair=repair
    )
    mesh = source._derived(link.call(request).mesh)
    for warning in mesh.info.warnings:
        if warning not in source.info.warnings:
            warn(warning)
    return mesh


def _refined(mesh: Mesh, problem: study_pb2.Problem) -> Mesh:
    for k, regions in enumerate(problem.refine):
        try:
            mesh = mesh.refined_at(regions=list(regions.on))
        except InvalidArgumentError as error:
            error.field = f"refine[{k}]"
            error.args = (f"{error.field}: {error}",)
            raise
    return mesh


def _progress(update: study_pb2.StudyUpdate) -> Report:
    if not update.last:
        state = update.progress
        return residual_report(state.iteration, state.residual, update.stage)
    report = update.report
    is_in_time = report.HasField("history")
    count = report.history.steps if is_in_time else report.summary.iterations
    return residual_report(count, report.summary.residual)


def solve_problem(
    link: Link,
    path: File | None,
    keys: ProblemKeys,
    timeout: float | None,
    progress: Progress,
) -> Result:
    source: Mesh | MeshSource
    if path is not None and not keys:
        file = ProblemFile(link, Path(path))
        problem, source = file.problem, Path(path).parent / file.problem.mesh_path
    elif path is None and "mesh" in keys:
        file, problem, source = None, read_keys(link, keys), keys["mesh"]
    else:
        raise TypeError("give either a problem file, or mesh= and the other keys")
    mesh = _mesh(link, source, problem)
    origin = mesh._origin
    if path is not None:
        origin = replace(origin, paths=[*origin.paths, Path(path).absolute()])

    with file.blamed() if file else nullcontext():
        mesh = _refined(mesh, problem)
        problem.model.mesh = mesh._id_in(link)
        result = run_watched(
            link,
            study_pb2.RunStudyRequest(model=problem.model, study=problem.study),
            "solve",
            _progress,
            lambda last: take_over(last.report, mesh, origin),
            timeout=timeout,
            progress=progress,
        )

    report = result.report
    for warning in report.warnings:
        warn(warning)
    if report.failure:
        raise stopped("study", report.failure, report.summary, result.u, result)
    if not report.summary.converged:
        state = f"the relative residual is {report.summary.residual:.3g}"
        raise not_converged("solve", state, report.summary, result.u, result)
    return result
