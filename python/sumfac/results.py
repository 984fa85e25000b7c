"""What a study found."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _series
from ._files import File, Origin, replace_file
from ._html import as_html
from ._plot import plot
from ._pyvista import read_grid
from ._summary import summarise
from .arrays import Array, adopt
from .conditions import Where
from .expressions import Expression, Groups
from .meshes import Mesh
from .setups import Setup
from .v1 import array_pb2, setup_pb2, study_pb2

if TYPE_CHECKING:
    import pyvista


class _Objects:
    """A report's objects. An id may stand in it twice, and two owners would free it early."""

    def __init__(self, mesh: Mesh, origin: Origin) -> None:
        self.mesh = mesh
        self._origin = origin
        self._setups: dict[str, Setup] = {}
        self._arrays: dict[str, Array] = {}

    def setup(self, info: setup_pb2.SetupInfo) -> Setup:
        if info.id not in self._setups:
            self._setups[info.id] = Setup(self.mesh._link, info, self._origin)
        return self._setups[info.id]

    def array(self, info: array_pb2.ArrayInfo, space: Setup) -> Array:
        if info.id not in self._arrays:
            self._arrays[info.id] = adopt(self.mesh._link, info, space._id)
        return self._arrays[info.id]


class Result:
    """A solution `u` on the set-up `space`, whose expressions know such names as `stress`.

    `cases` by name, `modes` and `states` are results too. The whole result's own `u` is that of the
    first case, the first mode of vibration, the last state, or the loaded state that may buckle.
    `frequencies`, `eigenvalues` and `load_factors` go with the modes, and `time` with a state.
    `report` is the server's own message.
    """

    def __init__(
        self, report: study_pb2.StudyReport, objects: _Objects, is_mode: bool = False
    ) -> None:
        self.mesh = objects.mesh
        self.report = report
        self.space = objects.setup(report.setup)
        self.u = objects.array(report.solution, self.space)
        self.time = report.time if report.HasField("time") else None
        self.cases: Mapping[str, Result] = {
            case.name: Result(case, objects) for case in report.cases
        }
        self.modes = [Result(mode, objects, is_mode=True) for mode in report.modes]
        self.states = [Result(state, objects) for state in report.states]
        self.eigenvalues = np.array(report.eigenvalues)
        self.frequencies = np.array(report.frequencies)
        self.load_factors = np.array(report.load_factors)
        self._is_mode = is_mode or bool(report.eigenvalues)
        self._rows: NDArray[Any] = np.empty((0, 0))

    def __repr__(self) -> str:
        parts = {"case": self.cases, "mode": self.modes, "state": self.states}
        return (
            f"<sumfac.Result of {self.report.n_dofs} unknowns, "
            + "".join(
                f"with {len(of)} {kind}{'s' * (len(of) > 1)}, "
                for kind, of in parts.items()
                if of
            )
            + (
                f"after {self.report.summary.iterations} iterations>"
                if self.time is None
                else f"at t = {self.time:g}>"
            )
        )

    def _repr_html_(self) -> str:
        return as_html(self.summary)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `sumfac solve --json` prints, without `seconds` and `warnings`."""
        return summarise(self.report)

    @cached_property
    def history(self) -> Mapping[str, NDArray[Any]]:
        """By column: "t", and the probes and the integrals at the start and after every step."""
        columns: dict[str, NDArray[Any]] = {}
        for name, values in zip(self.report.history.columns, self._rows.T):
            columns.setdefault(name, values.copy())
        return columns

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
        """Writes a file for ParaView.

        By default it has the fields that `sumfac solve` writes, with those of every case or mode.
        """
        self._spare_inputs(path)
        replace_file(path, self._vtu(fields))

    def to_pyvista(
        self, fields: Mapping[str, Expression] | None = None
    ) -> pyvista.UnstructuredGrid:
        """What `write_vtu` writes, as a grid of Lagrange cells."""
        return read_grid(self._vtu(fields))

    def write_pvd(
        self, path: File, fields: Mapping[str, Expression] | None = None
    ) -> None:
        """Writes the states for ParaView: NAME.pvd, and beside it NAME_0000.vtu and so on."""
        self._require_time("write_pvd")
        path = Path(path)
        names = [f"{path.stem}_{k:04}.vtu" for k in range(len(self.states))]
        files = [path.with_name(name) for name in names]
        self._spare_inputs(path, *files)
        times = (state.time for state in self.report.states)
        listing = _series.collection(zip(times, names))
        for state, file in zip(self.states, files):
            state.write_vtu(file, fields)
        replace_file(path, listing)

    def write_csv(self, path: File) -> None:
        """Writes the history, with a row for each step."""
        self._require_time("write_csv")
        self._spare_inputs(path)
        replace_file(path, _series.table(self.report.history.columns, self._rows))

    def plot(
        self,
        field: Expression | None = None,
        *,
        warp: float | None = None,
        **options: Any,
    ) -> Any:
        """Draws an expression with PyVista: by default u, or a solid's von Mises stress.

        A solid is deformed by `warp` times its displacement; by default enough to be seen. The
        options go to `pyvista.plot`.
        """
        return plot(
            self.space,
            self.u,
            field,
            warp,
            options,
            is_solid="displacement" in self.report.outputs,
            is_mode=self._is_mode,
        )

    def _vtu(self, fields: Mapping[str, Expression] | None) -> memoryview:
        if fields is not None:
            return self.space._vtu(self.u, fields, None)
        usual = {name: name for name in self.report.outputs}
        return self.space._vtu(self.u, usual, None, self.report.fields)

    def _spare_inputs(self, *paths: File) -> None:
        for path in paths:
            self.space._origin.protect(path, "it")

    def _require_time(self, method: str) -> None:
        if not self.report.HasField("history"):
            raise ValueError(f"{method} needs the whole result of a study in time")


def take_over(report: study_pb2.StudyReport, mesh: Mesh, origin: Origin) -> Result:
    """Gives each of a report's objects one owner. `mesh` is the one that the study was given."""
    link = mesh._link
    if report.HasField("mesh"):
        mesh = Mesh(link, report.mesh, origin)
    result = Result(report, _Objects(mesh, origin))
    if report.HasField("history"):
        values = adopt(link, report.history.values).numpy()
        result._rows = values.reshape(-1, len(report.history.columns))
    return result
