"""Meshes as plain arrays, which both sumfac and libCEED can be given."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

import sumfac

DISTORTION = 0.15


def box(unknowns: float, degree: int, dim: int = 3) -> sumfac.Box:
    """Distorted cells that have about so many nodes. A single cell would stay affine."""
    along = max(2, round((unknowns ** (1 / dim) - 1) / degree))
    return sumfac.Box([along] * dim, distortion=DISTORTION)


def _node_table(space: sumfac.Setup) -> NDArray[np.uint32]:
    numbers = np.arange(space.n_dofs, dtype=np.float64)
    return space.gather(numbers).reshape(space.n_cells, -1).astype(np.uint32)


@dataclass(frozen=True)
class Grid:
    """Straight cells: `corners[cell, corner, dim]` and `dofs[cell, node]`, with x fastest."""

    degree: int
    corners: NDArray[np.float64]
    dofs: NDArray[np.uint32]
    n_dofs: int

    @classmethod
    def of(
        cls,
        session: sumfac.Session,
        mesh: sumfac.Mesh | sumfac.Box,
        space: sumfac.Setup,
    ) -> Self:
        """The arrays of a space that the server has numbered."""
        linear = session.setup(mesh, 1)
        corners = np.ascontiguousarray(linear.nodes()).take(_node_table(linear), axis=0)
        return cls(space.degree, corners, _node_table(space), space.n_dofs)

    @classmethod
    def cube(cls, server: sumfac.Client, unknowns: int, degree: int) -> Self:
        with server.session() as session:
            mesh = box(unknowns, degree)
            return cls.of(session, mesh, session.setup(mesh, degree))

    def upload(self, session: sumfac.Session) -> sumfac.Cells:
        corners, dofs = session.array(self.corners), session.array(self.dofs, np.uint32)
        return sumfac.Cells(corners, dofs, n_dofs=self.n_dofs)

    def with_shuffled_cells(self) -> Self:
        order = np.random.default_rng(1).permutation(len(self.dofs))
        return replace(
            self,
            corners=self.corners.take(order, axis=0),
            dofs=self.dofs.take(order, axis=0),
        )

    def with_shuffled_nodes(self) -> Self:
        return self._renumbered(np.random.default_rng(2).permutation(self.n_dofs))

    def numbered_as_by_gmsh(self) -> Self:
        """Vertices, then edges, faces and interiors, each as the cells first meet them."""
        dim = self.corners.shape[2]
        index = np.indices((self.degree + 1,) * dim).reshape(dim, -1)
        # Along each direction, a node is at the lower end (0), inside (1) or at the upper end (2).
        place = (index > 0).astype(int) + (index == self.degree)
        by_entity = np.lexsort(place)
        entity_dim = (place == 1).sum(axis=0)[by_entity]
        first_visit, in_order = np.empty(self.n_dofs, np.uint32), []
        for kind in range(dim + 1):
            met = self.dofs.take(by_entity[entity_dim == kind], axis=1).ravel()
            visits = np.arange(met.size, dtype=np.uint32)
            first_visit[met[::-1]] = visits[::-1]
            in_order.append(met[first_visit[met] == visits])
        numbers = np.empty(self.n_dofs, np.int64)
        numbers[np.concatenate(in_order)] = np.arange(self.n_dofs)
        return self._renumbered(numbers)

    def _renumbered(self, numbers: NDArray[np.int64]) -> Self:
        return replace(self, dofs=numbers.astype(np.uint32)[self.dofs])
