"""Boundary conditions, constraints and loads."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from ._numbers import as_numpy
from ._packer import Packer
from ._wire import exact_list
from .arrays import Values, shape_of
from .coefficients import Coefficients, pack_coefficients
from .expressions import Expression, Groups, group_names, text
from .v1 import operator_pb2, setup_pb2, solver_pb2


@dataclass(frozen=True, eq=False)
class Faces:
    """Faces of any set-up, each as `sides * cell + side`, with the most sides of any of its shapes.

    In a hypercube the side is `2 * direction`, plus 1 for the upper end. In a triangle or a
    tetrahedron it is the number of the opposite corner. docs/conventions.md has the other shapes.
    """

    numbers: Values


Where: TypeAlias = Groups | Faces
# From a `Where` to the integrand on those faces. A mapping's keys cannot be typed more loosely.
Boundary: TypeAlias = Mapping[Any, Expression]


def pack_faces(packer: Packer, where: Where | None) -> dict[str, Any]:
    if isinstance(where, Faces):
        return {"faces": packer.indices(where.numbers)}
    return {"on": group_names(where)}


def pack_boundary(
    packer: Packer, boundary: Boundary | None
) -> list[operator_pb2.BoundaryTerm]:
    return [
        operator_pb2.BoundaryTerm(value=text(value), **pack_faces(packer, where))
        for where, value in (boundary or {}).items()
    ]


@dataclass(frozen=True)
class Dirichlet:
    """Given values on groups of faces, edges or points, for all components or for some."""

    on: Groups
    value: Expression = 0
    components: Sequence[int] = ()


DirichletConditions: TypeAlias = Boundary | Sequence[Dirichlet]


def pack_dirichlet(conditions: DirichletConditions) -> list[setup_pb2.Dirichlet]:
    if isinstance(conditions, Mapping):
        conditions = [Dirichlet(on, value) for on, value in conditions.items()]
    if not isinstance(conditions, Sequence) or isinstance(conditions, str):
        raise TypeError(
            'dirichlet is a dict such as {"all": 0}, or a list of Dirichlet'
        )
    return [
        setup_pb2.Dirichlet(
            on=group_names(each.on),
            value=text(each.value),
            components=exact_list(each.components, np.uint32),
        )
        for each in conditions
    ]


@dataclass(frozen=True, eq=False)
class Constraints:
    """`u[dofs] = matrix @ u + values`, where the sparse matrix has a row for each of `dofs`.

    With no matrix these are Dirichlet values. A row may refer to other constrained entries.
    """

    dofs: ArrayLike
    values: ArrayLike = 0.0
    matrix: Any = None

    @classmethod
    def from_matrix(cls, matrix: Any, values: ArrayLike = 0.0) -> Constraints:
        """From `u = matrix @ x + values`, whose square matrix is the identity in the free rows."""
        rows = _sparse_copy(matrix)
        n = rows.shape[0]
        if rows.shape != (n, n):
            raise ValueError(
                f"the matrix has the shape {rows.shape}; it must be square"
            )
        is_constrained = abs(rows - scipy.sparse.identity(n)) @ np.ones(n) != 0
        values = np.broadcast_to(as_numpy(values), n)
        if (stray := np.flatnonzero(~is_constrained & (values != 0))).size:
            raise ValueError(f"entry {stray[0]} is free, but its value is not zero")
        dofs = np.flatnonzero(is_constrained)
        return cls(dofs, values[dofs], rows[dofs])


def _sparse_copy(matrix: Any) -> Any:
    """A tuple is one of SciPy's own ways to give a sparse matrix."""
    if not (scipy.sparse.issparse(matrix) or isinstance(matrix, tuple)):
        matrix = as_numpy(matrix).astype(np.float64)
    return scipy.sparse.csr_array(matrix, copy=True)


def pack_constraints(packer: Packer, given: Constraints) -> setup_pb2.Constraints:
    n = math.prod(shape_of(given.dofs))
    ties: dict[str, Any] = {}
    if given.matrix is not None:
        rows = _sparse_copy(given.matrix)
        if rows.shape[0] != n:
            raise ValueError(
                f"the matrix has {rows.shape[0]} rows for {n} constrained entries"
            )
        # A stored zero would count as a tie, and could close a cycle.
        rows.sum_duplicates()
        rows.eliminate_zeros()
        ties = {
            "offsets": packer.indices(rows.indptr),
            "columns": packer.indices(rows.indices),
            "weights": packer.reals(rows.data),
        }
    values = given.values
    if shape_of(values) == ():
        values = np.broadcast_to(as_numpy(values), n)
    return setup_pb2.Constraints(
        dofs=packer.indices(given.dofs), inhomogeneities=packer.reals(values), **ties
    )


@dataclass(frozen=True, eq=False)
class Load:
    """The integral of `source . v + flux : grad v`, plus boundary terms, plus a vector.

    A boundary term is a flux "g", a traction [0, -1e6] or a pressure "-p * normal".
    """

    source: Expression | None = None
    _: KW_ONLY
    flux: Expression | None = None
    boundary: Boundary | None = None
    coefficients: Coefficients | None = None
    vector: Values | None = None


# A text or a number is a source, and an array is a load vector.
LoadLike: TypeAlias = Load | str | Values | None


def as_load(given: LoadLike) -> Load:
    if isinstance(given, Load):
        return given
    if given is None or isinstance(given, str):
        return Load(given)
    if isinstance(given, Real) or shape_of(given) == ():
        return Load(float(given if isinstance(given, Real) else as_numpy(given)))
    return Load(vector=given)


def pack_load(packer: Packer, load: Load, n_dofs: int) -> solver_pb2.Load:
    value, flux = text(load.source), text(load.flux)
    return solver_pb2.Load(
        terms=operator_pb2.Terms(value=value, flux=flux) if value or flux else None,
        boundary=pack_boundary(packer, load.boundary),
        coefficients=pack_coefficients(packer, load.coefficients, n_dofs),
    )
