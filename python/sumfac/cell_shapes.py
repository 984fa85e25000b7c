"""The shapes of cells, and the nodes of their reference cells."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._numbers import as_numpy
from ._wire import choice
from .v1 import setup_pb2

CellShape: TypeAlias = Literal[
    "segment",
    "triangle",
    "quadrilateral",
    "tetrahedron",
    "pyramid",
    "prism",
    "hexahedron",
]
# A node's steps from the origin along each direction.
Steps: TypeAlias = tuple[int, ...]
Line: TypeAlias = NDArray[np.float64]


def _in_cube(steps: Steps, line: Line) -> list[float]:
    return [line[step] for step in steps]


def _in_simplex(steps: Steps, line: Line) -> list[float]:
    """The barycentric coordinates are in the ratio of the line's places."""
    places = _in_cube(steps, line)
    total = sum(places) + line[-1 - sum(steps)]
    return [place / total for place in places]


def _in_prism(steps: Steps, line: Line) -> list[float]:
    return [*_in_simplex(steps[:2], line), line[steps[2]]]


def _in_pyramid(steps: Steps, line: Line) -> list[float]:
    """As in src/element/dense/pyramid.rs: a blend of the triangles' nodes."""
    x, y, z = steps
    rest = len(line) - 1 - z
    if rest == 0:
        return [0, 0, 1]
    widths = line[: rest + 1] + line[rest::-1]
    height = line[z] / (line[z] + widths[x] + widths[y] - widths[0])
    return [(1 - height) * line[step] / widths[step] for step in (x, y)] + [height]


class _Reference(NamedTuple):
    dim: int
    # The least degree that has a node with these steps.
    degree: Callable[[Steps], int]
    # From the number of nodes along an edge.
    n_nodes: Callable[[int], int]
    place: Callable[[Steps, Line], list[float]]


_REFERENCES: dict[CellShape, _Reference] = {
    "segment": _Reference(1, max, lambda n: n, _in_cube),
    "triangle": _Reference(2, sum, lambda n: n * (n + 1) // 2, _in_simplex),
    "quadrilateral": _Reference(2, max, lambda n: n**2, _in_cube),
    "tetrahedron": _Reference(
        3, sum, lambda n: n * (n + 1) * (n + 2) // 6, _in_simplex
    ),
    "pyramid": _Reference(
        3,
        lambda steps: max(steps[:2]) + steps[2],
        lambda n: n * (n + 1) * (2 * n + 1) // 6,
        _in_pyramid,
    ),
    "prism": _Reference(
        3,
        lambda steps: max(sum(steps[:2]), steps[2]),
        lambda n: n * n * (n + 1) // 2,
        _in_prism,
    ),
    "hexahedron": _Reference(3, max, lambda n: n**3, _in_cube),
}
HYPERCUBES = {"segment", "quadrilateral", "hexahedron"}


def pack_shape(shape: CellShape | None) -> Any:
    return choice(setup_pb2.CellShape, "shape", shape)


def shape_counts(counts: Iterable[setup_pb2.ShapeCount]) -> dict[CellShape, int]:
    names = {pack_shape(shape): shape for shape in _REFERENCES}
    return {names[count.shape]: count.n_cells for count in counts}


def n_nodes(shape: CellShape, degree: int) -> int:
    return _REFERENCES[shape].n_nodes(degree + 1)


def shape_with(count: int, what: str, dim: int, degree: int) -> CellShape:
    """The one that has so many nodes. No two of a dimension and a degree have the same."""
    shapes = {
        n_nodes(shape, degree): shape
        for shape, reference in _REFERENCES.items()
        if reference.dim == dim
    }
    if count not in shapes:
        allowed = ", ".join(f"{n} for a {shape}" for n, shape in shapes.items())
        raise ValueError(f"a cell in {dim}D has {count} {what}; allowed are {allowed}")
    return shapes[count]


def _lobatto(degree: int) -> Line:
    inner = np.polynomial.Legendre.basis(degree).deriv().roots().real
    points = np.concatenate([[-1], inner, [1]])
    # The mean with the mirror image makes them exactly symmetric.
    line: Line = (points - points[::-1]) / 4 + 0.5
    return line


def reference_nodes(
    shape: CellShape, degree: int, basis_nodes: ArrayLike | None = None
) -> NDArray[np.float64]:
    """The positions `[node, dim]` in the reference cell, in the order that `Cells` lists them.

    Those of degree 1 are the corners. `basis_nodes` are as in `Session.setup`.
    """
    pack_shape(shape)
    if degree < 1:
        raise ValueError(f"the degree is {degree}; give at least 1")
    line = _lobatto(degree) if basis_nodes is None else as_numpy(basis_nodes)
    if line.shape != (degree + 1,):
        raise ValueError(
            f"basis_nodes has the shape {line.shape}; give ({degree + 1},)"
        )
    reference = _REFERENCES[shape]
    lattice = (
        steps[::-1] for steps in product(range(degree + 1), repeat=reference.dim)
    )
    inside = (steps for steps in lattice if reference.degree(steps) <= degree)
    return np.array([reference.place(steps, line) for steps in inside], np.float64)
