"""A set-up's vectors: their layout, their constraints, and their form cell by cell."""

from __future__ import annotations

from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._files import Origin
from ._link import Link, Resident
from ._numbers import as_numpy
from .arrays import (
    Array,
    Either,
    Shape,
    Values,
    fetch,
    queue,
    require_vector,
    shape_of,
    transform,
    zeros,
)
from .cell_shapes import shape_counts
from .v1 import compute_pb2, contraction_pb2, setup_pb2
from .v1.compute_pb2 import ComputeRequest, QueuedStep


class Space(Resident):
    """Each map here gives its result where its input lies, or in a resident `out`."""

    def __init__(
        self,
        link: Link,
        request: setup_pb2.CreateSetupRequest | setup_pb2.SetupInfo,
        origin: Origin,
    ) -> None:
        """Makes a set-up, or takes over one that a study has made."""
        if isinstance(request, setup_pb2.SetupInfo):
            self.info: setup_pb2.SetupInfo = request
            self.interleaved = False
        else:
            self.info = link.call(request).setup
            self.interleaved = request.interleaved
        super().__init__(link, self.info.id)
        self._origin = origin
        self.dim = self.info.dim
        self.degree = self.info.degree
        self.components = self.info.components
        self.n_cells = self.info.n_cells
        self.shapes = shape_counts(self.info.shapes)
        self.n_dofs = self.info.n_dofs
        self.size = self.info.vector_length
        self.value_shape: Shape = (self.components,) if self.components > 1 else ()

    def zeros(self, dtype: DTypeLike = np.float64) -> Array:
        """A new resident vector."""
        return zeros(self._link, (self.size,), dtype)

    def by_node(self, u: Values) -> NDArray[Any]:
        """A vector as the table `[node, component]`."""
        return as_numpy(u).reshape(
            self.n_dofs, -1, order="C" if self.interleaved else "F"
        )

    @cached_property
    def _is_free(self) -> NDArray[np.bool_]:
        return self.zero_constrained(np.broadcast_to(np.float32(1), self.size)).astype(
            bool
        )

    @property
    def free(self) -> NDArray[np.intp]:
        """The entries that no constraint sets, in ascending order."""
        return np.flatnonzero(self._is_free)

    @property
    def constrained(self) -> NDArray[np.intp]:
        """The other entries, in ascending order."""
        return np.flatnonzero(~self._is_free)

    def expand(self, free_values: Values, *, homogeneous: bool = False) -> NDArray[Any]:
        """The whole vector with these free entries, and its constraints distributed."""
        require_vector(free_values, self.size - self.info.n_constrained)
        given = as_numpy(free_values)
        whole = np.zeros(self.size, given.dtype)
        whole[self._is_free] = given
        return self.distribute(whole, homogeneous=homogeneous)

    def distribute(
        self, x: Either, *, homogeneous: bool = False, out: Array | None = None
    ) -> Either:
        """`C x + g`, or `C x`: the constrained entries filled from the free ones."""
        if homogeneous:
            return self._constrain(
                compute_pb2.CONSTRAINT_ACTION_DISTRIBUTE_HOMOGENEOUS, x, out
            )
        return self._constrain(compute_pb2.CONSTRAINT_ACTION_DISTRIBUTE, x, out)

    def condense(self, x: Either, *, out: Array | None = None) -> Either:
        """`C^T x`, which is zero in the constrained entries."""
        return self._constrain(compute_pb2.CONSTRAINT_ACTION_CONDENSE, x, out)

    def zero_constrained(self, x: Either, *, out: Array | None = None) -> Either:
        return self._constrain(compute_pb2.CONSTRAINT_ACTION_ZERO, x, out)

    def colours(self) -> NDArray[np.uint32]:
        """Each cell's colour, in a set-up with `assembly="colouring"`."""
        return fetch(self._link, ComputeRequest(colours={"setup": self.id}))

    def gather(self, x: Either, *, out: Array | None = None) -> Either:
        """A vector as `[component, cell, z, y, x]`, less the axes that it does not need.

        This and the next four are for segments, quadrilaterals and hexahedra only.
        """
        require_vector(x, self.size)
        shape = (*self.value_shape, self.n_cells, *(self.degree + 1,) * self.dim)
        return self._cellwise(contraction_pb2.CELLWISE_OPERATION_GATHER, x, shape, out)

    def scatter(self, cells: Either, *, out: Array | None = None) -> Either:
        """The transpose of `gather`, which adds at shared nodes."""
        operation = contraction_pb2.CELLWISE_OPERATION_SCATTER
        return self._cellwise(operation, cells, (self.size,), out)

    def average(self, cells: Either, *, out: Array | None = None) -> Either:
        """The inverse of `gather`, which takes the mean at shared nodes."""
        operation = contraction_pb2.CELLWISE_OPERATION_AVERAGE
        return self._cellwise(operation, cells, (self.size,), out)

    def gradient(self, cells: Either, *, out: Array | None = None) -> Either:
        """The physical gradient of a field kept cell by cell, with the direction as a first axis."""
        shape = (self.dim, *shape_of(cells))
        return self._cellwise(
            contraction_pb2.CELLWISE_OPERATION_GRADIENT, cells, shape, out
        )

    def divergence(self, cells: Either, *, out: Array | None = None) -> Either:
        """The physical divergence of such a field, whose first axis is the direction."""
        shape = shape_of(cells)
        if shape[:1] != (self.dim,):
            raise ValueError(
                f"the field has the shape {shape}; it must begin with {self.dim}"
            )
        operation = contraction_pb2.CELLWISE_OPERATION_DIVERGENCE
        return self._cellwise(operation, cells, shape[1:], out)

    def _constrain(self, action: int, x: Either, out: Array | None) -> Either:
        require_vector(x, self.size)
        link, step = self._link, {"setup": self.id, "action": action}
        result: Any
        if isinstance(x, Array):
            queued = QueuedStep(input=x._id_in(link), constrain=step)
            result = queue(link, queued, [x], out, x.dtype, space=self._id)
        else:
            request = ComputeRequest(constrain=step)
            result = transform(link, request, x, (self.size,), out, space=self._id)
        return cast(Either, result)

    def _cellwise(
        self, operation: int, x: Either, shape: Shape, out: Array | None
    ) -> Either:
        request = ComputeRequest(cellwise={"setup": self.id, "operation": operation})
        result: Either = transform(self._link, request, x, shape, out)
        return result
