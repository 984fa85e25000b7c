"""Expressions on a set-up: at its nodes and points, integrated, and as files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._files import File, replace_file
from ._numbers import as_numpy
from ._packer import Packer
from ._pyvista import read_grid
from ._space import Space
from ._wire import exact_list
from .arrays import Array, Values, fetch, keep, require_vector
from .cell_shapes import HYPERCUBES
from .coefficients import Coefficients, pack_coefficients
from .conditions import Where, pack_faces
from .expressions import Expression, Groups, group_names, text
from .nodes import Rule, as_rule, pack_rule
from .v1.compute_pb2 import ComputeRequest, VtuField

if TYPE_CHECKING:
    import pyvista

# So many points in 3D stay below the message limit.
_MOST_PROBES = 100_000


class Fields(Space):
    """In each expression here, `u` is the vector given as `u`."""

    def interpolate(
        self,
        expression: Expression,
        u: Values | None = None,
        *,
        coefficients: Coefficients | None = None,
        out: Array | None = None,
    ) -> Array:
        """An expression at the nodes, as a vector with a component for each of its entries."""
        packer = Packer(self._link)
        step = self._step(packer, u, coefficients, expression=text(expression))
        return keep(
            self._link, ComputeRequest(interpolate=step), u, out=out, space=self._id
        )

    def nodes(self) -> NDArray[Any]:
        """The positions `[node, dim]`."""
        return self.by_node(self.interpolate("position"))

    def evaluate(
        self,
        expression: Expression,
        u: Values | None = None,
        *,
        coefficients: Coefficients | None = None,
        quadrature: Rule | None = None,
        out: Array | None = None,
    ) -> Array:
        """An expression at the quadrature points, as `[cell, point]` or `[cell, point, entry]`.

        In a mix of shapes, a cell that has fewer points than others ends in zeros.
        """
        packer = Packer(self._link)
        step = self._step(
            packer,
            u,
            coefficients,
            expressions=[text(expression)],
            quadrature=pack_rule(quadrature),
        )
        values = keep(self._link, ComputeRequest(evaluate=step), u, out=out)
        if out is None:
            points = self._points_per_cell(quadrature)
            entries = values.size // (self.n_cells * points)
            values.shape = (self.n_cells, points, entries)[: 2 if entries == 1 else 3]
        return values

    def load_vector(
        self,
        value: Expression | None = None,
        u: Values | None = None,
        *,
        flux: Expression | None = None,
        coefficients: Coefficients | None = None,
        quadrature: Rule | None = None,
        out: Array | None = None,
    ) -> Array:
        """The integral of `value . v + flux : grad v` for each basis function v.

        No constraints are applied. The terms need not be linear in u, so this also gives residuals.
        """
        packer, terms = Packer(self._link), {"value": text(value), "flux": text(flux)}
        step = self._step(
            packer, u, coefficients, terms=terms, quadrature=pack_rule(quadrature)
        )
        return keep(
            self._link,
            ComputeRequest(integrate=step),
            u,
            out=out,
            shape=(self.size,),
            space=self._id,
        )

    def integral(
        self,
        expression: Expression,
        u: Values | None = None,
        *,
        regions: Groups | None = None,
        on: Where | None = None,
        coefficients: Coefficients | None = None,
        quadrature: Rule | None = None,
    ) -> Any:
        """The integral over the mesh, some `regions` or the faces `on`: a float, or an array."""
        packer = Packer(self._link)
        step = self._step(
            packer,
            u,
            coefficients,
            expressions=[text(expression)],
            quadrature=pack_rule(quadrature),
            regions=group_names(regions),
            **pack_faces(packer, on),
        )
        integrals = fetch(self._link, ComputeRequest(integral=step), u)
        return float(integrals[0]) if len(integrals) == 1 else integrals

    def probe(self, u: Values, points: ArrayLike) -> Any:
        """The values of u at `points[..., dim]`, with a last axis if it has several components."""
        require_vector(u, self.size)
        points = as_numpy(points)
        shape = points.shape
        if shape[-1:] != (self.dim,):
            raise ValueError(
                f"the points have the shape {shape}; it must end with {self.dim}"
            )
        rows = points.reshape(-1, self.dim)
        values = np.empty((len(rows), self.components))
        for start in range(0, len(rows), _MOST_PROBES):
            batch = slice(start, start + _MOST_PROBES)
            request = ComputeRequest(
                probe={"setup": self.id, "points": exact_list(rows[batch])}
            )
            values[batch] = fetch(self._link, request, u).reshape(-1, self.components)
        return values.reshape(shape[:-1] + self.value_shape)[()]

    def write_vtu(
        self,
        path: File,
        u: Values | None = None,
        fields: Mapping[str, Expression] | None = None,
        *,
        coefficients: Coefficients | None = None,
    ) -> None:
        """Writes a file for ParaView, with a field for each expression; by default only u."""
        self._origin.protect(path, "it")
        replace_file(path, self._vtu(u, fields, coefficients))

    def to_pyvista(
        self,
        u: Values | None = None,
        fields: Mapping[str, Expression] | None = None,
        *,
        coefficients: Coefficients | None = None,
    ) -> pyvista.UnstructuredGrid:
        """What `write_vtu` writes, as a grid."""
        return read_grid(self._vtu(u, fields, coefficients))

    def _points_per_cell(self, quadrature: Rule | None) -> int:
        if quadrature is None:
            return self.info.points_per_cell
        if self.shapes.keys() <= HYPERCUBES:
            return int(as_rule(quadrature).count ** self.dim)
        # The server chooses the rules of the other shapes, so a scalar's length must tell.
        step = {
            "setup": self.id,
            "expressions": ["0"],
            "quadrature": pack_rule(quadrature),
        }
        return keep(self._link, ComputeRequest(evaluate=step)).size // self.n_cells

    def _vtu(
        self,
        u: Values | None,
        fields: Mapping[str, Expression] | None,
        coefficients: Coefficients | None,
        more_fields: Iterable[VtuField] = (),
    ) -> memoryview:
        if fields is None:
            fields = {} if u is None else {"u": "u"}
        packer = Packer(self._link)
        texts = {name: text(each) for name, each in fields.items()}
        step = self._step(
            packer, u, coefficients, fields=texts, more_fields=more_fields
        )
        return fetch(self._link, ComputeRequest(vtu=step), u).data

    def _step(
        self,
        packer: Packer,
        u: Values | None,
        coefficients: Coefficients | None,
        **fields: Any,
    ) -> dict[str, Any]:
        require_vector(u, self.size)
        packed = pack_coefficients(packer, coefficients, self.n_dofs)
        return {"setup": self.id, "coefficients": packed, **fields}
