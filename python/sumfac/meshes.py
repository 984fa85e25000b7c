"""Resident meshes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np

from ._files import File, Origin, replace_file
from ._geometry import Geometry
from ._link import Link, Resident
from ._mesh_file import MeshFile
from ._packer import Packer
from ._pyvista import read_grid
from ._wire import CHUNK_BYTES
from .arrays import Values, exchange, upload
from .cell_shapes import shape_counts
from .convergence import NotConvergedError
from .errors import InvalidArgumentError, warn
from .expressions import Groups, group_names
from .nodes import Rule, pack_rule
from .quality import OptimizeOptions, Quality
from .sources import Box, Vertices, pack_box, pack_vertices
from .v1 import array_pb2, mesh_pb2, setup_pb2
from .v1.compute_pb2 import ComputeRequest

if TYPE_CHECKING:
    import meshio
    import pyvista

_FORMATS = {
    ".msh": mesh_pb2.MESH_FORMAT_GMSH,
    ".mesh": mesh_pb2.MESH_FORMAT_MFEM,
    ".vtu": mesh_pb2.MESH_FORMAT_VTU,
}


MeshSource: TypeAlias = "File | bytes | Box | Vertices | meshio.Mesh"


class Mesh(Resident):
    """Cells with their connections and groups. `info` has all that the server tells.

    `regions`, `boundaries`, `edges` and `points` give the size of each group, and `shapes` the
    number of cells of each shape. `unread` lists what its file held beside the mesh. `repair` tells
    what `Session.mesh` mended, if it was asked to.
    """

    # How it came about, if by `optimize`.
    optimization: array_pb2.Optimization | None = None

    def __init__(self, link: Link, info: mesh_pb2.MeshInfo, origin: Origin) -> None:
        super().__init__(link, info.id)
        self.info = info
        self._origin = origin
        self.dim = self.info.dim
        self.n_cells = self.info.n_cells
        self.shapes = shape_counts(info.shapes)
        self.repair = info.repair if info.HasField("repair") else None
        self.regions = _sizes(self.info.regions)
        self.boundaries = _sizes(self.info.boundaries)
        self.edges = _sizes(self.info.edges)
        self.points = _sizes(self.info.points)
        self.unread = list(origin.unread)

    def __repr__(self) -> str:
        supports = {"edges": self.edges, "points": self.points}
        return (
            f"<sumfac.Mesh of {self.n_cells} cells in {self.dim}D, "
            f"regions {list(self.regions)}, boundaries {list(self.boundaries)}"
            + "".join(f", {kind} {list(of)}" for kind, of in supports.items() if of)
            + ">"
        )

    def refined(self, times: int = 1) -> Mesh:
        """A new mesh with every cell split so many times."""
        request = mesh_pb2.CreateMeshRequest(mesh=self.id, refinements=times)
        return self._derived(self._link.call(request).mesh)

    def refined_at(
        self, cells: Values | None = None, regions: Groups | None = None
    ) -> Mesh:
        """A new mesh with some cells split once.

        In a mesh of triangles or of tetrahedra the cells around are bisected, and in others nodes hang.
        """
        packer = Packer(self._link)
        request = mesh_pb2.CreateMeshRequest(
            mesh=self.id,
            refine_cells=packer.indices(cells),
            refine_regions=group_names(regions),
        )
        return self._derived(self._link.call(request).mesh)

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
        interfaces between regions keep their shape, unless `free_interfaces` is set.
        """
        space = self._setup(degree, quadrature)
        try:
            better = self._derived(space._move_mesh(space.optimize(metric, **options)))
        except NotConvergedError as error:
            error.mesh = self._derived(space._move_mesh(error.solution))
            raise
        better.optimization = space.optimization
        return better

    def write(self, path: File) -> None:
        """Writes Gmsh (.msh), MFEM (.mesh) or .vtu, and warns of what the file will lack.

        It replaces the file that the mesh was read from only if no part of that is lost.
        """
        format = _FORMATS.get(Path(path).suffix.lower())
        if format is None:
            raise ValueError(f"{path} must end in one of {', '.join(_FORMATS)}")
        unread = ", ".join(self.unread)
        contents, warnings = self._file(format)
        lost = "; ".join([*self.unread, *warnings])
        if lost or len(self._origin.paths) > 1:
            self._origin.protect(path, f"a part of it: {lost}" if lost else "the deck")
        replace_file(path, contents)
        for warning in warnings:
            warn(warning)
        if unread:
            warn(f"{path} lacks what the mesh's own file held beside it: {unread}")

    def to_pyvista(self) -> pyvista.UnstructuredGrid:
        """The cells in their order, with their regions' numbers as the array `material`."""
        contents, warnings = self._file(mesh_pb2.MESH_FORMAT_VTU)
        for warning in warnings:
            warn(warning)
        grid = read_grid(contents)
        # The boundaries' faces follow the cells.
        is_face: Any = np.arange(grid.n_cells) >= self.n_cells
        grid.remove_cells(is_face, inplace=True)
        return grid

    def _file(self, format: int) -> tuple[memoryview, Sequence[str]]:
        """Its contents, and warnings of what it lacks."""
        request = ComputeRequest(write_mesh={"mesh": self.id, "format": format})
        last, contents = exchange(self._link, request)
        return contents.data, last.warnings

    def _derived(self, info: mesh_pb2.MeshInfo) -> Mesh:
        return Mesh(self._link, info, self._origin)

    def _setup(
        self, degree: int | None = None, quadrature: Rule | None = None
    ) -> Geometry:
        request = setup_pb2.CreateSetupRequest(
            mesh_id=self.id,
            degree=self.info.geometry_degree if degree is None else degree,
            components=1,
            quadrature=pack_rule(quadrature),
            allow_tangled=True,
        )
        return Geometry(self._link, request, self._origin)


def _sizes(groups: Sequence[mesh_pb2.Group]) -> dict[str, int]:
    return {group.name or str(group.number): group.size for group in groups}


def _file_contents(source: Any) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "cell_sets"):
        from ._meshio import as_gmsh_file  # meshio is optional.

        return as_gmsh_file(source)
    raise TypeError(
        "a mesh is made from a path, bytes, a Box, Vertices or a meshio.Mesh, "
        f"not {type(source).__name__}"
    )


def create_mesh(
    link: Link,
    source: MeshSource,
    *,
    refinements: int,
    split_simplices: bool,
    repair: bool,
) -> Mesh:
    request = mesh_pb2.CreateMeshRequest(
        refinements=refinements, split_simplices=split_simplices, repair=repair
    )
    packer = Packer(link)
    file = MeshFile(source) if isinstance(source, str | os.PathLike) else None
    if isinstance(source, Box):
        request.box.CopyFrom(pack_box(source))
    elif isinstance(source, Vertices):
        request.vertices.CopyFrom(pack_vertices(packer, source))
    elif (
        len(contents := file.contents if file else _file_contents(source))
        <= CHUNK_BYTES
    ):
        request.file = contents
    else:
        uploaded = upload(link, np.frombuffer(contents, np.uint8), np.uint8)
        request.file_array = uploaded.id
    try:
        info = link.call(request).mesh
    except InvalidArgumentError as error:
        if file:
            error.args = (file.locate(error),)
        raise
    mesh = Mesh(link, info, Origin(file.paths if file else (), list(info.unread)))
    for warning in info.warnings:
        warn(warning)
    return mesh
