"""The CAD part, meshed by Gmsh."""

from pathlib import Path

# Larger cells stay straight, since curved ones would turn inside out around the holes.
_COARSEST_CURVED = 2.0


def mesh_bracket(scale: float, path: Path) -> None:
    """At scale 1 it has about 150,000 tetrahedra."""
    import gmsh  # Only this needs it.

    gmsh.initialize()
    try:
        gmsh.option.setNumber("General.Verbosity", 1)
        gmsh.open(str(Path(__file__).with_name("bracket.geo")))
        coarseness = scale ** (-1 / 3)
        gmsh.option.setNumber("Mesh.MeshSizeFactor", coarseness)
        gmsh.option.setNumber("Mesh.SecondOrderLinear", coarseness > _COARSEST_CURVED)
        gmsh.model.mesh.generate(3)
        gmsh.write(str(path))
    finally:
        gmsh.finalize()
