"""A meshio mesh as a Gmsh file, the format that keeps both curved cells and named groups."""

from __future__ import annotations

import tempfile
from pathlib import Path

import meshio
import numpy as np

_TAGS = "gmsh:physical"
# Periodic links refer to these.
_ENTITIES = "gmsh:geometrical"


def as_gmsh_file(mesh: meshio.Mesh) -> bytes:
    """Its groups are its Gmsh physical groups, or else its cell sets."""
    blocks = list(mesh.cells)
    for block in blocks:
        if block.type not in meshio.gmsh.meshio_to_gmsh_type:
            raise ValueError(
                f"meshio cannot pass on {block.type} cells; give the file itself"
            )
    if _TAGS in mesh.cell_data:
        tags, names = mesh.cell_data[_TAGS], mesh.field_data
        entities = mesh.cell_data.get(_ENTITIES, tags)
    else:
        tags, names = [np.zeros(len(block), int) for block in blocks], {}
        # This format lists a cell once more for each group that it is in.
        for tag, (name, members) in enumerate(mesh.cell_sets.items(), 1):
            for block, chosen in zip(mesh.cells, members):
                if chosen is not None and len(chosen):
                    blocks.append(meshio.CellBlock(block.type, block.data[chosen]))
                    tags.append(np.full(len(chosen), tag))
                    names[name] = np.array([tag, block.dim])
        entities = tags
    tagged = meshio.Mesh(
        mesh.points,
        blocks,
        cell_data={_TAGS: tags, _ENTITIES: entities},
        field_data=names,
        gmsh_periodic=mesh.gmsh_periodic,
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mesh.msh")
        meshio.write(path, tagged, "gmsh22")
        return path.read_bytes()
