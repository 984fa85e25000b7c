"""A meshio mesh as a Gmsh file, the format that keeps both curved cells and named groups."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import meshio
import numpy as np
from numpy.typing import NDArray

from .errors import warn

_TAGS = "gmsh:physical"
# Periodic links refer to these.
_ENTITIES = "gmsh:geometrical"
# The rules for cell arrays are those of VTK files, in src/formats/vtk/{arrays,groups}.rs.
_KNOWN = (
    "material",
    "attribute",
    "cellentityids",
    _TAGS,
    "materialid",
    "materialids",
    "region",
)
_TELLING = re.compile(
    "(?:(?<![A-Za-z])|(?=[A-Z]))"
    "(?i:mat|region|phys|block|(sub)?domain|zone|group|mark|tag|label|medit:ref)"
)
_BOOKKEEPING = re.compile("vtk|gmsh:|global|pedigree|partition|rank")
_DUPLICATE_OR_HIDDEN = 1 | 32
_NO_GROUP = -1
_FEW_GROUPS = 64
_MOST_NUMBER = 2**31 - 1
# meshio leaves these cells' nodes as their file had them. This takes VTK's order to Gmsh's.
_FROM_VTK = {
    "wedge18": [0, 1, 2, 3, 4, 5, 6, 8, 12, 7, 13, 14, 9, 11, 10, 15, 17, 16],
    "pyramid14": [0, 1, 2, 3, 4, 5, 8, 9, 6, 10, 7, 11, 12, 13],
}
# In Gmsh's order: a node, and the corners at the ends of its edge.
_TELLING_EDGE = {"wedge18": (8, [0, 3]), "pyramid14": (7, [0, 4])}

# An array for each block of cells.
ByBlock = list[NDArray[Any]]


def as_gmsh_file(mesh: meshio.Mesh) -> bytes:
    """Its groups are those of its cell array of group numbers, its cell sets and its point sets."""
    for block in mesh.cells:
        if block.type not in meshio.gmsh.meshio_to_gmsh_type:
            raise ValueError(
                f"meshio cannot pass on {block.type} cells; give the file itself"
            )
    groups = _Groups(mesh)
    for name, members in _cell_sets(mesh):
        groups.add_set(name, members)
    tagged = groups.as_mesh()
    names = [
        f"{dim} {tag} {_quoted(name)}" for (dim, name), tag in groups.named.items()
    ]
    # A set of faces says better than one of nodes which boundary a name means.
    face_dim = max((block.dim for block in mesh.cells), default=0) - 1
    node_sets = [
        f"{len(nodes)} {_quoted(name)}\n{' '.join(map(str, (nodes + 1).tolist()))}"
        for name, nodes in _point_sets(mesh)
        if (face_dim, name) not in groups.named
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mesh.msh")
        meshio.write(path, tagged, "gmsh22")
        # meshio can neither give one name to groups of two dimensions, nor write node sets.
        sections = _section("PhysicalNames", names) + _section("NodeSets", node_sets)
        return path.read_bytes() + sections.encode()


def _in_known_order(block: meshio.CellBlock, points: NDArray[Any]) -> meshio.CellBlock:
    """Of the two orders, the right one has an edge's node nearer to its middle."""
    if block.type not in _FROM_VTK:
        return block
    node, ends = _TELLING_EDGE[block.type]
    middles = points[block.data[:, ends]].mean(axis=1)
    cells = min(
        (block.data, block.data[:, _FROM_VTK[block.type]]),
        key=lambda cells: np.abs(points[cells[:, node]] - middles).sum(),
    )
    return meshio.CellBlock(block.type, cells)


class _Groups:
    """Blocks of cells with a tag each. The format lists a cell once more for each further group."""

    def __init__(self, mesh: meshio.Mesh) -> None:
        self._mesh = mesh
        self.blocks = [_in_known_order(block, mesh.points) for block in mesh.cells]
        # The tag of each dimension and name.
        self.named: dict[tuple[int, str], int] = {}
        array = _group_array(mesh)
        numbers = [np.full(len(block), _NO_GROUP) for block in mesh.cells]
        if array is not None:
            numbers = _numbers(mesh, array)
        self._kept = _real_cells(mesh)
        self.tags: ByBlock = [np.maximum(each, 0) for each in numbers]
        self.entities: ByBlock = list(mesh.cell_data.get(_ENTITIES, self.tags))
        if array == _TAGS:
            for name, value in mesh.field_data.items():
                if np.shape(value) == (2,):
                    self.named[int(value[1]), name] = int(value[0])
        used = [*self.named.values(), *(tags.max(initial=0) for tags in self.tags)]
        self._last_tag = int(max(used, default=0))
        self.add_set("0", [np.flatnonzero(each == 0) for each in numbers])
        for field, ids in mesh.field_data.items():
            self._name_numbers(field, np.ravel(ids), numbers)

    def as_mesh(self) -> meshio.Mesh:
        kept = [k for k, mask in enumerate(self._kept) if mask.any()]
        return meshio.Mesh(
            self._mesh.points,
            [(self.blocks[k].type, self.blocks[k].data[self._kept[k]]) for k in kept],
            cell_data={
                name: [np.ravel(values[k])[self._kept[k]] for k in kept]
                for name, values in [(_TAGS, self.tags), (_ENTITIES, self.entities)]
            },
            gmsh_periodic=self._mesh.gmsh_periodic,
        )

    def _name_numbers(self, field: str, ids: NDArray[Any], numbers: ByBlock) -> None:
        """A field array such as `region:NAME` lists the numbers that the name stands for."""
        top = max((block.dim for block in self.blocks), default=0)
        dims = {"region": top, "boundary": top - 1, "edge": 1, "point": 0}
        kind, _, name = field.partition(":")
        if not name or (dim := dims.get(kind)) is None:
            return
        taken = [tag for (own_dim, _), tag in self.named.items() if own_dim == dim]
        if len(ids) == 1 and ids[0] > 0 and ids[0] not in taken:
            self.named[dim, name] = int(ids[0])
        members = [
            np.flatnonzero(np.isin(each, ids) & (block.dim == dim))
            for block, each in zip(self._mesh.cells, numbers)
        ]
        self.add_set(name, members)

    def add_set(self, name: str, members: ByBlock) -> None:
        for k, (block, chosen) in enumerate(zip(self.blocks, members)):
            if len(chosen) == 0:
                continue
            if (block.dim, name) not in self.named:
                self._last_tag += 1
                self.named[block.dim, name] = self._last_tag
            tag = self.named[block.dim, name]
            if len(further := chosen[self.tags[k][chosen] != tag]):
                self.blocks.append(meshio.CellBlock(block.type, block.data[further]))
                self.tags.append(np.full(len(further), tag))
                self.entities.append(self.entities[k][further])
                self._kept.append(self._kept[k][further])


def _real_cells(mesh: meshio.Mesh) -> ByBlock:
    flags = mesh.cell_data.get("vtkGhostType", [np.zeros(len(b)) for b in mesh.cells])
    masks = [np.ravel(each).astype(int) & _DUPLICATE_OR_HIDDEN == 0 for each in flags]
    if not all(mask.all() for mask in masks):
        warn("the cells that vtkGhostType marks as copies or as hidden are left out")
    return masks


def _values(mesh: meshio.Mesh, name: str) -> NDArray[Any]:
    return np.concatenate([np.ravel(each) for each in mesh.cell_data[name]])


def _group_array(mesh: meshio.Mesh) -> str | None:
    """The name of the cell array that holds group numbers, if one does."""
    n_cells = sum(map(len, mesh.cells))
    names: dict[str, str] = {
        name.lower(): name
        for name in mesh.cell_data
        if (values := _values(mesh, name)).dtype.kind in "iuf"
        and len(values) == n_cells
    }
    if getattr(mesh, "cell_tags", None):
        names.pop("cell_tags", None)
    # What was read from an MSH file has names for its physical groups here.
    for known in (_TAGS, *_KNOWN) if mesh.field_data else _KNOWN:
        if known in names:
            return names[known]
    likely = [name for name in names.values() if _is_likely(name, _values(mesh, name))]
    likely = [name for name in likely if _TELLING.search(name)] or likely
    if len(likely) > 1:
        warn(
            f"the cell arrays {likely[0]!r} and {likely[1]!r} may both hold groups, so none is "
            "read; name the one that does 'material'"
        )
    return likely[0] if len(likely) == 1 else None


def _is_likely(name: str, values: NDArray[Any]) -> bool:
    """An array of an unknown name may as well hold a quantity, or number the cells."""
    if _BOOKKEEPING.match(name.lower()) or (values != np.round(values)).any():
        return False
    is_few = len(np.unique(values)) <= max(_FEW_GROUPS, len(values) // 2)
    return is_few and (values.dtype.kind != "f" or bool(_TELLING.search(name)))


def _numbers(mesh: meshio.Mesh, name: str) -> ByBlock:
    """Each cell's group. Gmsh gives reversed entities a minus sign, and MED all families."""
    values = _values(mesh, name).astype(float)
    key = name.lower()
    if key == _TAGS:
        values = np.where(values == 0, _NO_GROUP, abs(values))
    elif key == "cellentityids":
        values = _entity_ids(mesh, values)
    elif key == "cell_tags" and (values <= 0).all():
        values = abs(values)
    fits = (values == np.round(values)) & (values >= -1) & (values < _MOST_NUMBER)
    if not fits.all():
        warn(
            f"the cell array {name!r} has values such as {values[~fits][0]}, which are no "
            "group numbers; those cells are in no group"
        )
    ends = np.cumsum([len(block) for block in mesh.cells])
    return np.split(np.where(fits, values, _NO_GROUP).astype(int), ends[:-1])


def _entity_ids(mesh: meshio.Mesh, values: NDArray[Any]) -> NDArray[Any]:
    """Gmsh saves what is in no group only if it saves everything, the geometry's points too."""
    dims = np.concatenate([np.full(len(block), block.dim) for block in mesh.cells])
    in_none = values == _NO_GROUP
    doubtful = in_none & (dims > 0) & np.isin(dims, dims[values == 1])
    has_everything = in_none[dims == 0].any()
    if doubtful.any():
        warn(
            "in CellEntityIds, -1 may mean no group or a reversed part of group 1, and is taken "
            f"as {'no group' if has_everything else 'group 1'}; a .msh file leaves no doubt"
        )
    if not has_everything:
        in_none &= ~doubtful
    return np.where(in_none, _NO_GROUP, abs(values))


def _cell_sets(mesh: meshio.Mesh) -> Iterator[tuple[str, ByBlock]]:
    for name, members in mesh.cell_sets.items():
        if name != "gmsh:bounding_entities":
            yield name, _cell_set(mesh, name, members)
    for name, families in _families(getattr(mesh, "cell_tags", {})).items():
        by_block = mesh.cell_data.get("cell_tags", [])
        yield name, [np.flatnonzero(np.isin(each, families)) for each in by_block]


def _cell_set(mesh: meshio.Mesh, name: str, members: Any) -> ByBlock:
    sets: ByBlock = [np.empty(0, int) for _ in mesh.cells]
    for k, chosen in enumerate(members):
        if isinstance(chosen, list) and any(map(np.ndim, chosen)):
            # meshio gives an Abaqus set of sets so.
            sets = list(map(np.union1d, sets, _cell_set(mesh, name, chosen)))
        elif chosen is not None and len(chosen):
            size = len(mesh.cells[k]) if k < len(sets) else 0
            further = _indices(name, chosen, size)
            sets[k] = np.union1d(sets[k], further)
    return sets


def _point_sets(mesh: meshio.Mesh) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, members in mesh.point_sets.items():
        yield name, _indices(name, members, len(mesh.points))
    for name, families in _families(getattr(mesh, "point_tags", {})).items():
        tags = mesh.point_data.get("point_tags", [])
        yield name, np.flatnonzero(np.isin(tags, families))


def _families(names_of: dict[int, list[str]]) -> dict[str, list[int]]:
    """MED numbers each combination of sets. These are the numbers of each set."""
    families: dict[str, list[int]] = {}
    for family, names in names_of.items():
        for name in names:
            families.setdefault(name, []).append(family)
    return families


def _indices(name: str, members: Any, size: int) -> NDArray[Any]:
    given = np.ravel(members)
    chosen = np.flatnonzero(given) if given.dtype == bool else np.unique(given)
    if len(chosen) and not 0 <= chosen[0] <= chosen[-1] < size:
        raise ValueError(
            f"the set {name!r} runs from {chosen[0]} to {chosen[-1]}, among {size} entries"
        )
    return chosen.astype(int)


def _quoted(name: object) -> str:
    if not str(name).isprintable():
        raise ValueError(f"the name {name!r} of a group has a control character")
    return f'"{name}"'


def _section(name: str, entries: list[str]) -> str:
    lines = [f"${name}", str(len(entries)), *entries, f"$End{name}", ""]
    return "\n".join(lines) if entries else ""
