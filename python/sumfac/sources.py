"""The descriptions that meshes and set-ups are made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._numbers import as_numpy
from ._packer import Packer
from ._wire import exact_list
from .arrays import Values, shape_of
from .v1 import mesh_pb2, setup_pb2


@dataclass(frozen=True)
class Box:
    """A box with so many cells along each of 1 to 3 directions; by default the unit box.

    As a mesh, its sides are the groups xmin, xmax, ymin and so on. Straight in a set-up it has
    no groups, its nodes go with x fastest, and `dirichlet` fixes all its sides at zero.
    """

    cells: Sequence[int]
    lower: Sequence[float] = ()
    upper: Sequence[float] = ()
    _: KW_ONLY
    dirichlet: bool = False
    distortion: float = 0.0
    seed: int = 0
    kershaw: float = 0.0
    geometry_degree: int = 1
    bend: float = 0.0


@dataclass(frozen=True, eq=False)
class Vertices:
    """Straight cells: `points[vertex, dim]` and `cells[cell, corner]`, with region numbers.

    Corners go with x fastest, or for "vtk" around the bottom face and then around the top.
    """

    points: ArrayLike
    cells: ArrayLike
    regions: ArrayLike | None = None
    _: KW_ONLY
    corner_order: Literal["lexicographic", "vtk"] = "lexicographic"


@dataclass(frozen=True, eq=False)
class Cells:
    """Your own cells and numbering, for a set-up. Within a cell, x is fastest.

    `nodes[cell, node, dim]` are positions at the Gauss-Lobatto points of any degree, such as the
    corners. `dofs[cell, node]` numbers the basis nodes. `n_dofs` defaults to the highest plus 1.
    """

    nodes: Values
    dofs: Values
    _: KW_ONLY
    n_dofs: int | None = None
    materials: Values | None = None
    periodic: bool = False


def pack_box(box: Box) -> setup_pb2.BoxMesh:
    lists: dict[str, Any] = {
        "cells": exact_list(box.cells, np.uint32),
        "lower": exact_list(box.lower),
        "upper": exact_list(box.upper),
    }
    return setup_pb2.BoxMesh(**vars(box) | lists)


def geometry_degree_of(nodes: Values) -> int:
    shape = shape_of(nodes)
    if len(shape) == 3 and 1 <= shape[2] <= 3:
        per_direction = round(shape[1] ** (1 / shape[2]))
        if per_direction >= 2 and per_direction ** shape[2] == shape[1]:
            return int(per_direction) - 1
    raise ValueError(
        f"the cells' nodes have the shape {shape}; give (cells, (degree + 1) ** dim, dim)"
    )


def pack_cells(packer: Packer, cells: Cells, counts_only: bool) -> setup_pb2.CellMesh:
    geometry_degree, shape = geometry_degree_of(cells.nodes), shape_of(cells.nodes)
    if shape_of(cells.dofs)[:1] != shape[:1]:
        raise ValueError(
            f"dofs has the shape {shape_of(cells.dofs)}; give a row for each of {shape[0]} cells"
        )
    return setup_pb2.CellMesh(
        dim=shape[2],
        geometry_degree=geometry_degree,
        n_cells=shape[0],
        n_dofs=int(as_numpy(cells.dofs).max()) + 1
        if cells.n_dofs is None
        else cells.n_dofs,
        periodic=cells.periodic,
        cell_nodes=None if counts_only else packer.reals(cells.nodes),
        cell_dofs=None if counts_only else packer.indices(cells.dofs),
        materials=None if counts_only else packer.indices(cells.materials),
    )


def pack_vertices(packer: Packer, given: Vertices) -> mesh_pb2.VertexMesh:
    points, cells = as_numpy(given.points), as_numpy(given.cells)
    if (
        points.ndim != 2
        or points.shape[1] > 3
        or cells.shape[1:] != (2 ** points.shape[1],)
    ):
        raise ValueError(
            f"points and cells have the shapes {points.shape} and {cells.shape}; "
            "give (vertices, dim) and (cells, 2 ** dim)"
        )
    if given.corner_order == "vtk":
        cells = cells[:, [0, 1, 3, 2, 4, 5, 7, 6][: cells.shape[1]]]
    elif given.corner_order != "lexicographic":
        raise ValueError(
            f"corner_order is {given.corner_order!r}; allowed are lexicographic, vtk"
        )
    return mesh_pb2.VertexMesh(
        dim=points.shape[1],
        vertices=packer.reals(points),
        cells=packer.indices(cells),
        regions=packer.indices(given.regions),
    )
