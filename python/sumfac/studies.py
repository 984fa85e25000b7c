"""Whole problems, from a file or from its keys, and their results."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from numpy.typing import ArrayLike

from ._files import File, Origin
from ._link import Link
from ._numbers import as_numpy, is_array
from ._progress import Report, Reporter
from .arrays import Array
from .conditions import Where
from .convergence import not_converged
from .errors import InvalidArgumentError, warn
from .expressions import Expression, Groups
from .meshes import Mesh, MeshSource, create_mesh
from .setups import Setup
from .v1 import array_pb2, study_pb2

if TYPE_CHECKING:
    import pyvista

Progress = bool | Callable[[int, float], object] | None


class ProblemKeys(TypedDict, total=False):
    """The keys of a problem file. A table is a dictionary, and `[[name]]` a list of them."""

    mesh: Mesh | MeshSource
    degree: int
    quadrature_points: int
    repair: bool
    split_simplices: bool
    refinements: int
    refine: Sequence[Groups]
    physics: Mapping[str, Expression]
    material: Sequence[Mapping[str, Any]]
    boundary: Sequence[Mapping[str, Any]]
    probes: ArrayLike
    integral: Sequence[Mapping[str, Any]]
    solver: Mapping[str, Any]


class Result:
    """A solution `u` on the set-up `space`, whose expressions know such names as `stress`.

    `summary` has what `sumfac solve --json` prints, and `report` is the server's own message.
    """

    def __init__(
        self, mesh: Mesh, report: study_pb2.StudyReport, origin: Origin
    ) -> None:
        link, solution = mesh._link, report.solution
        self.mesh = mesh
        self.report = report
        self.space = Setup(link, report.setup, origin)
        self.u = Array(link, solution.id, (solution.length,), solution.type)
        self.summary = _summary(report)

    def __repr__(self) -> str:
        return (
            f"<sumfac.Result of {self.report.n_dofs} unknowns, "
            f"after {self.report.summary.iterations} iterations>"
        )

    def integral(
        self,
        expression: Expression,
        *,
        regions: Groups | None = None,
        on: Where | None = None,
    ) -> Any:
        """The integral over the mesh, some `regions` or the faces `on`: a float, or an array."""
        return self.space.integral(expression, self.u, regions=regions, on=on)

    def evaluate(self, expression: Expression) -> Array:
        """An expression at the quadrature points, as `[cell, point]` or `[cell, point, entry]`."""
        return self.space.evaluate(expression, self.u)

    def probe(self, points: ArrayLike) -> Any:
        """The values of u at `points[..., dim]`."""
        return self.space.probe(self.u, points)

    def write_vtu(
        self, path: File, fields: Mapping[str, Expression] | None = None
    ) -> None:
        """Writes a file for ParaView; by default with the fields that `sumfac solve` writes."""
        self.space.write_vtu(path, self.u, self._fields(fields))

    def to_pyvista(
        self, fields: Mapping[str, Expression] | None = None
    ) -> pyvista.UnstructuredGrid:
        """What `write_vtu` writes, as a grid of Lagrange cells."""
        return self.space.to_pyvista(self.u, self._fields(fields))

    def _fields(
        self, fields: Mapping[str, Expression] | None
    ) -> Mapping[str, Expression]:
        usual = {name: name for name in self.report.outputs}
        return usual if fields is None else fields


def _numbers(values: Sequence[float]) -> float | list[float]:
    return values[0] if len(values) == 1 else list(values)


def _summary(report: study_pb2.StudyReport) -> dict[str, Any]:
    solve = report.summary
    summary = {
        "n_cells": report.setup.n_cells,
        "n_dofs": report.n_dofs,
        "volume": report.volume,
        "converged": solve.converged,
        "ending": array_pb2.Ending.Name(solve.ending).removeprefix("ENDING_").lower(),
        "iterations": solve.iterations,
        "residual": solve.residual,
        "solver": solve.choices.description,
        "null_dimension": solve.null_dimension,
        "integral": _numbers(report.integral),
        "l2_norm": report.l2_norm,
        "reactions": [
            {"on": list(each.on), "value": _numbers(each.value)}
            for each in report.reactions
        ],
        "probes": [
            {"at": list(each.at), "value": _numbers(each.value)}
            for each in report.probes
        ],
        "integrals": {
            name: _numbers(report.integrals[name].values)
            for name in sorted(report.integrals)
        },
    }
    if report.HasField("peak_von_mises"):
        summary["peak_von_mises"] = report.peak_von_mises
    return summary


def _plain(value: Any) -> Any:
    """With dictionaries and lists for their likes, and without the keys that are None."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return as_numpy(value).tolist() if is_array(value) else value


def _read_file(link: Link, path: Path) -> study_pb2.Problem:
    request = study_pb2.ReadProblemRequest(toml=path.read_text(encoding="utf-8"))
    try:
        problem: study_pb2.Problem = link.call(request).problem
    except InvalidArgumentError as error:
        error.args = (f"{path}: {error}",)
        raise
    return problem


def _read_keys(link: Link, keys: ProblemKeys) -> study_pb2.Problem:
    text = json.dumps(_plain({**keys, "mesh": ""}), allow_nan=False)
    request = study_pb2.ReadProblemRequest(json=text)
    problem: study_pb2.Problem = link.call(request).problem
    return problem


def _mesh(link: Link, source: Mesh | MeshSource, problem: study_pb2.Problem) -> Mesh:
    if not isinstance(source, Mesh):
        mesh = create_mesh(
            link,
            source,
            refinements=problem.refinements,
            split_simplices=problem.split_simplices,
            repair=getattr(problem, "repair", False),
        )
    else:
        mesh = source.refined(problem.refinements) if problem.refinements else source
    for regions in problem.refine:
        mesh = mesh.refined_at(regions=list(regions.on))
    return mesh


def _progress(update: Any) -> Report:
    if update.last:
        state = update.report.summary
        iteration, residual = state.iterations, state.residual
    else:
        iteration, residual = update.progress.iteration, update.progress.residual
    return Report(iteration, f"residual {residual:.1e}", (iteration, residual))


def solve_problem(
    link: Link,
    path: File | None,
    keys: ProblemKeys,
    timeout: float | None,
    progress: Progress,
) -> Result:
    source: Mesh | MeshSource
    if path is not None and not keys:
        problem = _read_file(link, Path(path))
        source = Path(path).parent / problem.mesh_path
    elif path is None and "mesh" in keys:
        problem, source = _read_keys(link, keys), keys["mesh"]
    else:
        raise TypeError("give either a problem file, or mesh= and the other keys")
    mesh = _mesh(link, source, problem)
    problem.model.mesh = mesh._id_in(link)
    request = study_pb2.RunStudyRequest(model=problem.model, study=problem.study)
    with Reporter("solve", progress, _progress) as reporter:
        updates = reporter.passed_on(link.pieces(request, timeout))
        report = list(updates)[-1].report

    origin = mesh._origin
    if path is not None:
        origin = replace(origin, paths=[*origin.paths, Path(path).absolute()])
    result = Result(mesh, report, origin)
    for warning in report.warnings:
        warn(warning)
    if not report.summary.converged:
        state = f"the relative residual is {report.summary.residual:.3g}"
        raise not_converged("solve", state, report.summary, result.u)
    return result
