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
# As for VTK files: the first of these cell arrays holds the groups, or else the only likely one.
_KNOWN = (
    _TAGS,
    "material",
    "attribute",
    "cellentityids",
    "materialid",
    "materialids",
    "region",
)
_TELLING = re.compile("mat|region|phys|block|domain|zone|group|mark|tag|label|:ref")
_BOOKKEEPING = re.compile("vtk|gmsh:|global|pedigree|partition|rank")
_FEW_GROUPS = 64
_MOST_NUMBER = 2**31 - 1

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
    tagged = meshio.Mesh(
        mesh.points,
        groups.blocks,
        cell_data={_TAGS: groups.tags, _ENTITIES: groups.entities},
        gmsh_periodic=mesh.gmsh_periodic,
    )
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


class _Groups:
    """Blocks of cells with a tag each. The format lists a cell once more for each further group."""

    def __init__(self, mesh: meshio.Mesh) -> None:
        self._own_blocks = list(mesh.cells)
        self.blocks = list(mesh.cells)
        # The tag of each dimension and name.
        self.named: dict[tuple[int, str], int] = {}
        array = _group_array(mesh)
        numbers = [np.full(len(block), -1) for block in mesh.cells]
        if array is not None:
            numbers = [np.ravel(each).astype(int) for each in mesh.cell_data[array]]
        self.tags: ByBlock = [np.maximum(each, 0) for each in numbers]
        self.entities: ByBlock = list(mesh.cell_data.get(_ENTITIES, self.tags))
        if array == _TAGS:
            for name, value in mesh.field_data.items():
                if np.shape(value) == (2,):
                    self.named[int(value[1]), name] = int(value[0])
        used = [*self.named.values(), *(tags.max(initial=0) for tags in self.tags)]
        self._last_tag = int(max(used, default=0))
        if array != _TAGS:  # Gmsh's 0 means no group.
            self.add_set("0", [np.flatnonzero(each == 0) for each in numbers])

    def add_set(self, name: str, members: ByBlock) -> None:
        for k, (block, chosen) in enumerate(zip(self._own_blocks, members)):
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


def _group_array(mesh: meshio.Mesh) -> str | None:
    """The name of the cell array that holds group numbers, if one does."""
    names = {name.lower(): name for name in mesh.cell_data}
    if hasattr(mesh, "cell_tags"):
        names.pop("cell_tags", None)
    for known in _KNOWN:
        if known in names:
            if _numbers(mesh, names[known]) is not None:
                return str(names[known])
            warn(f"the cell array {names[known]!r} does not hold group numbers")
    likely = [name for key, name in names.items() if _is_likely(mesh, name, key)]
    likely = [name for name in likely if _TELLING.search(name.lower())] or likely
    if len(likely) > 1:
        warn(
            f"the cell arrays {likely[0]!r} and {likely[1]!r} may both hold groups, so none is "
            "read; name the one that does 'material'"
        )
    return likely[0] if len(likely) == 1 else None


def _numbers(mesh: meshio.Mesh, name: str) -> NDArray[Any] | None:
    """A cell array, if it has a group number or -1 for each cell."""
    values = np.concatenate([np.ravel(each) for each in mesh.cell_data[name]])
    if values.dtype.kind not in "iuf" or len(values) != sum(map(len, mesh.cells)):
        return None
    fits = (values == np.round(values)) & (values >= -1) & (values < _MOST_NUMBER)
    return values if fits.all() else None


def _is_likely(mesh: meshio.Mesh, name: str, key: str) -> bool:
    """An array of an unknown name may as well hold a quantity, or number the cells."""
    if _BOOKKEEPING.match(key) or (values := _numbers(mesh, name)) is None:
        return False
    is_few = len(np.unique(values)) <= max(_FEW_GROUPS, len(values) // 2)
    return is_few and (values.dtype.kind != "f" or bool(_TELLING.search(key)))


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
