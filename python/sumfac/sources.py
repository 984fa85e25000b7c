"""The descriptions that meshes and set-ups are made from."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import groupby
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from ._numbers import as_numpy
from ._packer import Packer
from ._wire import exact_list
from .arrays import Values, shape_of
from .cell_shapes import CellShape, n_nodes, pack_shape, shape_with
from .v1 import mesh_pb2, setup_pb2

# An array with a row for each cell. For several shapes, a list of such arrays or of single rows.
Blocks: TypeAlias = "Values | Sequence[Values]"

# Only around a square do the corners not go with x fastest.
_FROM_VTK = {
    "quadrilateral": [0, 1, 3, 2],
    "pyramid": [0, 1, 3, 2, 4],
    "hexahedron": [0, 1, 3, 2, 4, 5, 7, 6],
}


@dataclass(frozen=True)
class Box:
    """A box with so many cells along each of 1 to 3 directions; by default the unit box.

    As a mesh, its sides are the groups xmin, xmax, ymin and so on. Straight in a set-up it has
    no groups, its nodes go with x fastest, and `dirichlet` fixes all its sides at zero.
    A `shape` fills each of `cells` with two triangles, six tetrahedra or two prisms.
    """

    cells: Sequence[int]
    lower: Sequence[float] = ()
    upper: Sequence[float] = ()
    _: KW_ONLY
    shape: CellShape | None = None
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
    Their number tells a cell's shape. For a mix, `cells` is a list of arrays, or of unequal rows.
    """

    points: ArrayLike
    cells: Blocks
    regions: ArrayLike | None = None
    _: KW_ONLY
    corner_order: Literal["lexicographic", "vtk"] = "lexicographic"


@dataclass(frozen=True, eq=False)
class Cells:
    """Your own cells and numbering, for a set-up. Within a cell, x is fastest.

    `nodes[cell, node, dim]` are the images of the `reference_nodes` of any degree, such as the
    corners. `dofs[cell, node]` numbers the basis nodes, and its width tells the cells' shape. For a
    mix, both are lists of arrays, or of unequal rows. `n_dofs` defaults to the highest plus 1.
    """

    nodes: Blocks
    dofs: Blocks
    _: KW_ONLY
    n_dofs: int | None = None
    materials: Values | None = None
    periodic: bool = False


def pack_box(box: Box) -> setup_pb2.BoxMesh:
    packed: dict[str, Any] = {
        "cells": exact_list(box.cells, np.uint32),
        "lower": exact_list(box.lower),
        "upper": exact_list(box.upper),
        "shape": pack_shape(box.shape),
    }
    return setup_pb2.BoxMesh(**vars(box) | packed)


def _blocks(values: Blocks, ndim: int) -> list[Values]:
    """Arrays of `ndim` axes, in each of which all cells have the same length."""
    if isinstance(values, list | tuple) and values:
        axes = len(shape_of(values[0]))
        if axes == ndim:
            return list(values)
        if axes == ndim - 1:
            return [as_numpy(list(run)) for _, run in groupby(values, len)]
    return [cast(Values, values)]


def _joined(blocks: Sequence[Values]) -> Values:
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate([as_numpy(block).ravel() for block in blocks])


def _pack_shapes(
    packer: Packer, shapes: Sequence[CellShape], blocks: Sequence[Values]
) -> dict[str, Any]:
    """The fields that tell the shape of each block's cells."""
    numbers = [pack_shape(shape) for shape in shapes]
    if len(set(numbers)) == 1:
        return {"shape": numbers[0]}
    counts = [shape_of(block)[0] for block in blocks]
    return {"shapes": packer.indices(np.repeat(numbers, counts))}


def _node_blocks(nodes: Blocks) -> list[Values]:
    blocks = _blocks(nodes, 3)
    for size in map(shape_of, blocks):
        if len(size) != 3 or not 1 <= size[2] <= 3 or size[2] != shape_of(blocks[0])[2]:
            raise ValueError(
                f"the cells' nodes have the shape {size}; give (cells, nodes, dim)"
            )
    return blocks


def _geometry_degree(counts: Mapping[CellShape, int], given: int) -> int:
    """That at which so many cells of each shape have the given number of nodes in all."""

    def total(degree: int) -> int:
        return sum(n * n_nodes(shape, degree) for shape, n in counts.items())

    degree = 1
    while 0 < total(degree) < given:
        degree += 1
    if total(degree) != given:
        cells = " and ".join(f"{n} of the shape {shape}" for shape, n in counts.items())
        raise ValueError(
            f"there are {given} nodes for the cells, {cells}; "
            f"those need {total(1)} at degree 1, {total(2)} at degree 2, and so on"
        )
    return degree


def pack_cell_nodes(
    packer: Packer, nodes: Blocks, counts: Mapping[CellShape, int]
) -> dict[str, Any]:
    """The fields that give cells new maps."""
    blocks = _node_blocks(nodes)
    given = sum(math.prod(shape_of(block)[:2]) for block in blocks)
    return {
        "geometry_degree": _geometry_degree(counts, given),
        "cell_nodes": packer.reals(_joined(blocks)),
    }


def pack_cells(
    packer: Packer, cells: Cells, degree: int, counts_only: bool
) -> setup_pb2.CellMesh:
    nodes, dofs = _node_blocks(cells.nodes), _blocks(cells.dofs, 2)
    sizes = [shape_of(block) for block in nodes]
    if [shape_of(block)[:1] for block in dofs] != [size[:1] for size in sizes]:
        raise ValueError(
            f"dofs has the shape {', '.join(str(shape_of(block)) for block in dofs)}; "
            f"give a row for each of {' + '.join(str(size[0]) for size in sizes)} cells"
        )
    dim = sizes[0][2]
    shapes = [
        shape_with(math.prod(size[1:]), f"dofs at degree {degree}", dim, degree)
        for size in map(shape_of, dofs)
    ]
    degrees = {
        _geometry_degree({shape: 1}, size[1]) for shape, size in zip(shapes, sizes)
    }
    if len(degrees) > 1:
        raise ValueError(
            f"the cells' nodes have the degrees {sorted(degrees)}; give one for all"
        )
    numbers = _joined(dofs)
    return setup_pb2.CellMesh(
        dim=dim,
        geometry_degree=degrees.pop(),
        n_cells=sum(size[0] for size in sizes),
        n_dofs=int(as_numpy(numbers).max()) + 1
        if cells.n_dofs is None
        else cells.n_dofs,
        periodic=cells.periodic,
        cell_nodes=None if counts_only else packer.reals(_joined(nodes)),
        cell_dofs=None if counts_only else packer.indices(numbers),
        materials=None if counts_only else packer.indices(cells.materials),
        **_pack_shapes(packer, shapes, dofs),
    )


def pack_vertices(packer: Packer, given: Vertices) -> mesh_pb2.VertexMesh:
    points = as_numpy(given.points)
    blocks = [as_numpy(block) for block in _blocks(given.cells, 2)]
    for block in blocks:
        if points.ndim != 2 or not 1 <= points.shape[1] <= 3 or block.ndim != 2:
            raise ValueError(
                f"points and cells have the shapes {points.shape} and {block.shape}; "
                "give (vertices, dim) and (cells, corners)"
            )
    dim = points.shape[1]
    shapes = [shape_with(block.shape[1], "corners", dim, 1) for block in blocks]
    if given.corner_order == "vtk":
        blocks = [
            block[:, _FROM_VTK.get(shape, slice(None))]
            for shape, block in zip(shapes, blocks)
        ]
    elif given.corner_order != "lexicographic":
        raise ValueError(
            f"corner_order is {given.corner_order!r}; allowed are lexicographic, vtk"
        )
    return mesh_pb2.VertexMesh(
        dim=dim,
        vertices=packer.reals(points),
        cells=packer.indices(_joined(blocks)),
        regions=packer.indices(given.regions),
        **_pack_shapes(packer, shapes, blocks),
    )
