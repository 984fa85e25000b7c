"""Contractions of fields that are kept cell by cell, with small matrices."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from ._numbers import as_numpy
from ._wire import choice, exact_list
from .arrays import Shape
from .nodes import Nodes, pack_nodes
from .v1 import contraction_pb2

Operation = Literal["interpolate", "gradient", "divergence"]

_INTERVALS = {
    (0, 1): contraction_pb2.INTERVAL_ZERO_TO_ONE,
    (-1, 1): contraction_pb2.INTERVAL_MINUS_ONE_TO_ONE,
}


@dataclass(frozen=True)
class NamedMatrix:
    """A matrix that the server builds from the Lagrange polynomials of some nodes.

    `interval` is (0, 1) or (-1, 1), and `to` holds the output nodes of an interpolation.
    """

    kind: Literal["interpolation", "derivative", "weak_derivative", "boundary"]
    nodes: Nodes
    _: KW_ONLY
    interval: tuple[int, int]
    to: Nodes | None = None


def _pack_matrix(matrix: NamedMatrix | ArrayLike) -> tuple[dict[str, Any], int, int]:
    """The step's field for the matrix, its rows and its columns."""
    if not isinstance(matrix, NamedMatrix):
        if (matrix := as_numpy(matrix)).ndim != 2:
            raise ValueError(
                f"the matrix has the shape {matrix.shape}; it needs two axes"
            )
        rows, columns = matrix.shape
        given = {"rows": rows, "columns": columns, "entries": exact_list(matrix)}
        return {"given": given}, rows, columns
    if matrix.interval not in _INTERVALS:
        raise ValueError(
            f"the interval is {matrix.interval}; allowed are (0, 1) and (-1, 1)"
        )
    named = contraction_pb2.NamedMatrix(
        kind=choice(contraction_pb2.MatrixKind, "kind", matrix.kind),
        interval=_INTERVALS[matrix.interval],
        nodes=pack_nodes(matrix.nodes),
        to=pack_nodes(matrix.to) if matrix.to else None,
    )
    rows = 2 if matrix.kind == "boundary" else (matrix.to or matrix.nodes).count
    return {"named": named}, rows, matrix.nodes.count


def contract_step(
    operation: Operation, shape: Shape, matrix: NamedMatrix | ArrayLike, dim: int
) -> tuple[contraction_pb2.ContractStep, Shape]:
    """The step for a field of this shape, and the shape of its result."""
    fields, rows, columns = _pack_matrix(matrix)
    if shape[-dim:] != (columns,) * dim:
        raise ValueError(
            f"the field has the shape {shape}; its last {dim} axes must have {columns} entries"
        )
    cells = shape[:-dim]
    if operation == "divergence":
        if cells[:1] != (dim,):
            raise ValueError(
                f"the field has the shape {shape}; it must begin with {dim}"
            )
        cells = cells[1:]
    step = contraction_pb2.ContractStep(
        operation=choice(contraction_pb2.Contraction, "operation", operation),
        dim=dim,
        # Variables and cells are adjacent axes, and are treated alike.
        n_cells=math.prod(cells),
        **fields,
    )
    directions = (dim,) if operation == "gradient" else ()
    return step, (*directions, *cells, *(rows,) * dim)
