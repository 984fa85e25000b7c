"""Resident meshes, and the descriptions that meshes and set-ups are made from."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ._link import Link, Resident
from ._packer import Packer
from ._pyvista import read_grid
from ._wire import CHUNK_BYTES
from .arrays import Array, Values, exchange, shape_of, upload
from .errors import NotConvergedError
from .expressions import Groups, group_names
from .nodes import Rule
from .quality import OptimizeOptions, Quality
from .v1 import array_pb2, mesh_pb2, setup_pb2
from .v1.compute_pb2 import ComputeRequest

if TYPE_CHECKING:
    import meshio
    import pyvista

    from .setups import Setup

_FORMATS = {
    ".msh": mesh_pb2.MESH_FORMAT_GMSH,
    ".mesh": mesh_pb2.MESH_FORMAT_MFEM,
    ".vtu": mesh_pb2.MESH_FORMAT_VTU,
}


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


MeshSource: TypeAlias = "str | os.PathLike[str] | bytes | Box | Vertices | meshio.Mesh"


class Mesh(Resident):
    """Cells with their connections and groups. `info` has all that the server tells."""

    # How it came about, if by `optimize`.
    optimization: array_pb2.Optimization | None = None

    def __init__(self, link: Link, request: mesh_pb2.CreateMeshRequest) -> None:
        self.info: mesh_pb2.MeshInfo = link.call(request).mesh
        super().__init__(link, self.info.id)
        self.dim = self.info.dim
        self.n_cells = self.info.n_cells
        self.regions = _sizes(self.info.regions)
        self.boundaries = _sizes(self.info.boundaries)

    def __repr__(self) -> str:
        return (
            f"<sumfac.Mesh of {self.n_cells} cells in {self.dim}D, "
            f"regions {list(self.regions)}, boundaries {list(self.boundaries)}>"
        )

    def refined(self, times: int = 1) -> Mesh:
        """A new mesh with every cell split so many times."""
        return Mesh(
            self._link, mesh_pb2.CreateMeshRequest(mesh=self.id, refinements=times)
        )

    def refined_at(
        self, cells: Values | None = None, regions: Groups | None = None
    ) -> Mesh:
        """A new mesh with some cells split once, and hanging nodes beside them."""
        packer = Packer(self._link)
        request = mesh_pb2.CreateMeshRequest(
            mesh=self.id,
            refine_cells=packer.indices(cells),
            refine_regions=group_names(regions),
        )
        return Mesh(self._link, request)

    def quality(self, *, worst: int = 10) -> Quality:
        """Judges the cells, and names the `worst` ones."""
        return self._setup().quality(worst=worst)

    def optimize(
        self,
        metric: str | int = "shape",
        *,
        degree: int | None = None,
        quadrature: Rule | None = None,
        **options: Unpack[OptimizeOptions],
    ) -> Mesh:
        """A new mesh with the same groups and better nodes, untangled if need be.

        By default it has this mesh's degree. The options are `sumfac.OptimizeOptions`. The
        interfaces between regions move too, unless `fix_interfaces` is set.
        """
        space = self._setup(degree, quadrature)
        try:
            better = space.moved_mesh(space.optimize(metric, **options))
        except NotConvergedError as error:
            error.mesh = space.moved_mesh(error.solution)
            raise
        better.optimization = space.optimization
        return better

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes Gmsh (.msh), MFEM (.mesh) or .vtu, and warns of what the format cannot hold."""
        format = _FORMATS.get(Path(path).suffix.lower())
        if format is None:
            raise ValueError(f"{path} must end in one of {', '.join(_FORMATS)}")
        Path(path).write_bytes(self._file(format))

    def to_pyvista(self) -> pyvista.UnstructuredGrid:
        """The cells in their order, with their regions' numbers as the array `material`."""
        grid = read_grid(self._file(mesh_pb2.MESH_FORMAT_VTU))
        # The boundaries' faces follow the cells.
        grid.remove_cells(np.arange(grid.n_cells) >= self.n_cells, inplace=True)
        return grid

    def _file(self, format: int) -> memoryview:
        request = ComputeRequest(write_mesh={"mesh": self.id, "format": format})
        last, contents = exchange(self._link, request)
        for warning in last.warnings:
            warnings.warn(warning, stacklevel=3)
        return contents.data

    def _setup(
        self, degree: int | None = None, quadrature: Rule | None = None
    ) -> Setup:
        from .setups import Setup, setup_request  # That module imports this one.

        request = setup_request(
            Packer(self._link),
            self,
            self.info.geometry_degree if degree is None else degree,
            dry_run=False,
            quadrature=quadrature,
            allow_tangled=True,
        )
        return Setup(self._link, request)


def _sizes(groups: Sequence[mesh_pb2.Group]) -> dict[str, int]:
    return {group.name or str(group.number): group.size for group in groups}


def pack_box(box: Box) -> setup_pb2.BoxMesh:
    return setup_pb2.BoxMesh(**vars(box))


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
        n_dofs=int(np.asarray(cells.dofs).max()) + 1
        if cells.n_dofs is None
        else cells.n_dofs,
        periodic=cells.periodic,
        cell_nodes=None if counts_only else packer.reals(cells.nodes),
        cell_dofs=None if counts_only else packer.indices(cells.dofs),
        materials=None if counts_only else packer.indices(cells.materials),
    )


def _pack_vertices(packer: Packer, given: Vertices) -> mesh_pb2.VertexMesh:
    points, cells = np.asarray(given.points), np.asarray(given.cells)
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


def _file_contents(source: Any) -> bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, str | os.PathLike):
        return Path(source).read_bytes()
    if hasattr(source, "cell_sets"):
        from ._meshio import as_gmsh_file

        return as_gmsh_file(source)
    raise TypeError(
        "a mesh is made from a path, bytes, a Box, Vertices or a meshio.Mesh, "
        f"not {type(source).__name__}"
    )


def create_mesh(
    link: Link, source: MeshSource, refinements: int, split_simplices: bool
) -> Mesh:
    request = mesh_pb2.CreateMeshRequest(
        refinements=refinements, split_simplices=split_simplices
    )
    packer = Packer(link)
    if isinstance(source, Box):
        request.box.CopyFrom(pack_box(source))
    elif isinstance(source, Vertices):
        request.vertices.CopyFrom(_pack_vertices(packer, source))
    elif len(contents := _file_contents(source)) <= CHUNK_BYTES:
        request.file = contents
    else:
        file: Array = upload(link, np.frombuffer(contents, np.uint8), np.uint8)
        request.file_array = file.id
    mesh = Mesh(link, request)
    for warning in mesh.info.warnings:
        warnings.warn(warning, stacklevel=3)
    return mesh
