"""The cube, and inputs that nothing was tuned to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

import sumfac

from .checks import LAPLACE_DENSITY
from .comparison import Problem, laplace, uploaded_laplace
from .grids import Grid, box

HANGING_SHARE = 0.1
SMOOTH_COEFFICIENT = "2 + x * y + sin(5 * z)"
ELASTIC_DENSITY = "e = sym(grad(u)); 2 * tr(e)^2 + 2 * 3 * inner(e, e)"


@dataclass
class Inputs:
    """Problems of one degree and size. The arrays that several share are made once."""

    client: sumfac.Client
    degree: int
    unknowns: int
    gmsh_file: Path
    _gmsh_grid: Grid | None = None

    def by_name(self) -> dict[str, Callable[[sumfac.Session], Problem]]:
        return {
            "cube": lambda session: uploaded_laplace(session, self._cube),
            "Gmsh, as a file": self._gmsh_as_file,
            "Gmsh, own numbering": self._gmsh_in_own_numbering,
            "shuffled cells": lambda session: uploaded_laplace(session, self._shuffled),
            "shuffled cells and nodes": lambda session: uploaded_laplace(
                session, self._shuffled.with_shuffled_nodes()
            ),
            "hanging nodes": self._hanging,
            "coefficient per cell": self._coefficient_per_cell,
            "coefficient expression": self._coefficient_expression,
            "2D": lambda session: self._numbered_by_server(
                session, box(self.unknowns, self.degree, dim=2)
            ),
            "elasticity": self._elasticity,
            "p+1 points": lambda session: self._with_points(session, self.degree + 1),
            "p+3 points": lambda session: self._with_points(session, self.degree + 3),
        }

    @property
    def _box(self) -> sumfac.Box:
        return box(self.unknowns, self.degree)

    @cached_property
    def _cube(self) -> Grid:
        return Grid.cube(self.client, self.unknowns, self.degree)

    @cached_property
    def _shuffled(self) -> Grid:
        return self._cube.with_shuffled_cells()

    def _numbered_by_server(
        self, session: sumfac.Session, mesh: sumfac.Mesh | sumfac.Box
    ) -> Problem:
        space = session.setup(mesh, self.degree)
        return laplace(space, Grid.of(session, mesh, space))

    def _gmsh_as_file(self, session: sumfac.Session) -> Problem:
        mesh = session.mesh(self.gmsh_file)
        if (mesh.dim, mesh.info.geometry_degree) != (3, 1):
            raise ValueError(f"{self.gmsh_file} must hold hexahedra with 8 nodes")
        refinements = round(math.log(self.unknowns / self.degree**3 / mesh.n_cells, 8))
        problem = self._numbered_by_server(
            session, mesh.refined(refinements) if refinements > 0 else mesh
        )
        self._gmsh_grid = problem.grid
        return problem

    def _gmsh_in_own_numbering(self, session: sumfac.Session) -> Problem:
        grid = self._gmsh_grid or self._gmsh_as_file(session).grid
        assert grid
        return uploaded_laplace(session, grid.numbered_as_by_gmsh())

    def _hanging(self, session: sumfac.Session) -> Problem:
        # The cells that are split lie scattered, so all eight children have hanging nodes.
        split_share = HANGING_SHARE / (8 - 7 * HANGING_SHARE)
        mesh = session.mesh(box(self.unknowns / (1 + 7 * split_share), self.degree))
        count = math.ceil(split_share * mesh.n_cells)
        split = np.random.default_rng(3).choice(mesh.n_cells, count, replace=False)
        return self._numbered_by_server(session, mesh.refined_at(split))

    def _coefficient_per_cell(self, session: sumfac.Session) -> Problem:
        space = session.setup(self._box, self.degree)
        values = np.random.default_rng(4).uniform(1, 10, space.n_cells)
        coefficients = {"k": sumfac.PerCell(values)}
        # The gallery has no coefficients, but in 3D a cell's matrix grows with its width.
        scaled = replace(self._cube, corners=self._cube.corners * values[:, None, None])
        operator = space.helmholtz(diffusion="k", coefficients=coefficients)
        return Problem(operator, scaled, f"k * {LAPLACE_DENSITY}", coefficients)

    def _coefficient_expression(self, session: sumfac.Session) -> Problem:
        space = session.setup(self._box, self.degree)
        density = f"({SMOOTH_COEFFICIENT}) * {LAPLACE_DENSITY}"
        return Problem(space.helmholtz(diffusion=SMOOTH_COEFFICIENT), density=density)

    def _elasticity(self, session: sumfac.Session) -> Problem:
        space = session.setup(
            box(self.unknowns / 3, self.degree), self.degree, components=3
        )
        return Problem(space.elasticity(lambda_=2, mu=3), density=ELASTIC_DENSITY)

    def _with_points(self, session: sumfac.Session, points: int) -> Problem:
        return laplace(
            session.setup(self._box, self.degree, quadrature=points), self._cube
        )
