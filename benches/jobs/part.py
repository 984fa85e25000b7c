"""The CAD part, meshed by Gmsh."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Larger cells stay straight, since curved ones would turn inside out around the holes.
_COARSEST_CURVED = 2.0
# Gmsh's numbers for these kinds of cell.
_TRIANGLE_6, _TETRAHEDRON_10 = 9, 11


class Bracket(NamedTuple):
    """Quadratic cells, and the faces of each group, with their nodes in Gmsh's order."""

    points: NDArray[np.float64]
    cells: NDArray[Any]
    faces: dict[str, NDArray[Any]]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import gmsh  # Only this needs it.

    gmsh.initialize()
    try:
        gmsh.option.setNumber("General.Verbosity", 1)
        gmsh.open(str(path))
        yield gmsh
    finally:
        gmsh.finalize()


def mesh_bracket(scale: float, path: Path) -> None:
    """At scale 1 it has about 150,000 tetrahedra."""
    with _opened(Path(__file__).with_name("bracket.geo")) as gmsh:
        coarseness = scale ** (-1 / 3)
        gmsh.option.setNumber("Mesh.MeshSizeFactor", coarseness)
        gmsh.option.setNumber("Mesh.SecondOrderLinear", coarseness > _COARSEST_CURVED)
        gmsh.model.mesh.generate(3)
        gmsh.write(str(path))


def read_bracket(path: Path) -> Bracket:
    with _opened(path) as gmsh:
        mesh = gmsh.model.mesh
        tags, places, _ = mesh.getNodes()
        order = np.argsort(tags)

        def nodes(kind: int, entity: int = -1) -> Any:
            return np.searchsorted(tags[order], mesh.getElementsByType(kind, entity)[1])

        def faces(name: str) -> NDArray[Any]:
            surfaces = gmsh.model.getEntitiesForPhysicalName(name)
            return np.concatenate([nodes(_TRIANGLE_6, tag) for _, tag in surfaces])

        return Bracket(
            places.reshape(-1, 3)[order],
            nodes(_TETRAHEDRON_10).reshape(-1, 10),
            {name: faces(name).reshape(-1, 6) for name in ("bolts", "pin")},
        )
