"""Exchanges meshes and results with the installed Gmsh, meshio and VTK.

Usage: SUMFAC_BINARY=PATH/TO/sumfac pytest tests/mesh_tools.py

Every file is made afresh, so that a new release of those programs is noticed. Gmsh's own
quadrature gives the expected values, which nodes in a wrong order would change.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import gmsh
import meshio
import numpy as np
import pytest
import pyvista
from scipy.io import netcdf_file
from vtkmodules.vtkIOIOSS import vtkIOSSReader, vtkIOSSWriter

import sumfac

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
WEIGHTS = np.array([1, 2, 3])
MSH_DIALECTS = {
    "default": {},
    "binary": {"Binary": 1},
    "save-all": {"SaveAll": 1},
    "parametric": {"SaveParametric": 1, "Binary": 1},
    "4.1": {"MshFileVersion": 4.1},
    "4.1-binary": {"MshFileVersion": 4.1, "Binary": 1},
    "2.2": {"MshFileVersion": 2.2},
    "2.2-binary": {"MshFileVersion": 2.2, "Binary": 1},
}
MESHIO_DIALECTS = [
    ("gmsh22", "msh", {"binary": False}),
    ("gmsh22", "msh", {"binary": True}),
    ("gmsh", "msh", {"binary": False}),
    ("gmsh", "msh", {"binary": True}),
    ("vtu", "vtu", {"binary": False}),
    ("vtu", "vtu", {}),
    ("vtu", "vtu", {"compression": None}),
    ("vtk42", "vtk", {"binary": False}),
    ("vtk42", "vtk", {"binary": True}),
    ("vtk", "vtk", {"binary": False}),
    ("vtk", "vtk", {"binary": True}),
]


@pytest.fixture(scope="module")
def session() -> Iterator[sumfac.Session]:
    with sumfac.local() as client, client.session() as session:
        yield session


@pytest.fixture(autouse=True)
def running_gmsh() -> Iterator[None]:
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.restoreDefaults()
    gmsh.option.setNumber("General.Terminal", 0)
    # That check takes minutes on hexahedra of a high order.
    gmsh.option.setNumber("Mesh.HighOrderSkipQualityCheck", 1)
    yield
    gmsh.finalize()


def save(path: Path, **options: float) -> Path:
    for name, value in options.items():
        gmsh.option.setNumber(f"Mesh.{name}", value)
    gmsh.write(str(path))
    return path


def make_ring(dim: int, order: int, *, recombine: bool = True) -> None:
    """A sector of a ring, with a named group of each dimension that is numbered 10 + that."""
    geo = gmsh.model.geo
    start = geo.addPoint(1, 0, 0)
    entities = [start, geo.addLine(start, geo.addPoint(2, 0, 0))]
    geo.mesh.setTransfiniteCurve(entities[1], 3)
    axis = (0, 0, 0, 0, 0, 1)
    swept = geo.revolve([(1, entities[1])], *axis, 1, [2], recombine=recombine)
    entities.append(swept[1][1])
    if dim == 3:
        raised = geo.extrude([swept[1]], 0.1, 0, 1, [2], recombine=recombine)
        entities.append(raised[1][1])
    geo.synchronize()
    for d, entity in enumerate(entities):
        gmsh.model.addPhysicalGroup(d, [entity], 10 + d, f"group{d}")
    gmsh.model.mesh.generate(dim)
    gmsh.model.mesh.setOrder(order)


def gmsh_moment(dim: int) -> float:
    """The integral of x + 2y + 3z over the cells of Gmsh's model."""
    return sum(map(moment_of_type, gmsh.model.mesh.getElementTypes(dim)))


def moment_of_type(kind: int) -> float:
    points, weights = gmsh.model.mesh.getIntegrationPoints(kind, "CompositeGauss20")
    _, determinants, places = gmsh.model.mesh.getJacobians(kind, points)
    values = np.abs(determinants) * (places.reshape(-1, 3) @ WEIGHTS)
    return float((values.reshape(-1, len(weights)) @ weights).sum())


def assert_same_body(session: sumfac.Session, mesh: sumfac.Mesh, moment: float) -> None:
    degree = mesh.info.geometry_degree
    space = session.setup(mesh, 1, quadrature=min(2 * degree + 1, 16))
    integrand = "x + 2 * y + 3 * z" if mesh.dim == 3 else "x + 2 * y"
    assert space.integral(integrand) == pytest.approx(moment, rel=1e-8)


def group_sizes(mesh: sumfac.Mesh) -> list[list[tuple[int, int]]]:
    """The number and the size of each group, from the cells down to the points."""
    info = mesh.info
    kinds = [info.regions, info.boundaries, info.edges, info.points]
    return [[(group.number, group.size) for group in kind] for kind in kinds if kind]


def assert_ring(session: sumfac.Session, path: Path, dim: int, moment: float) -> None:
    mesh = session.mesh(path)
    assert_same_body(session, mesh, moment)
    assert group_sizes(mesh) == [[(10 + d, 2**d)] for d in range(dim, -1, -1)]
    assert not mesh.info.warnings


@pytest.mark.parametrize("dialect", MSH_DIALECTS)
@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("n_partitions", [0, 2])
def test_msh_dialects(session, tmp_path, dialect, dim, n_partitions):
    make_ring(dim, 2)
    moment = gmsh_moment(dim)
    gmsh.option.setNumber("Mesh.PartitionCreateGhostCells", 1)
    gmsh.model.mesh.partition(n_partitions)
    path = save(tmp_path / "ring.msh", **MSH_DIALECTS[dialect])
    assert_ring(session, path, dim, moment)


@pytest.mark.parametrize("incomplete", [0, 1])
@pytest.mark.parametrize(
    ("dim", "order"), [(2, p) for p in range(1, 11)] + [(3, p) for p in range(1, 10)]
)
def test_every_order(session, tmp_path, dim, order, incomplete):
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", incomplete)
    make_ring(dim, order)
    assert_ring(session, save(tmp_path / "ring.msh"), dim, gmsh_moment(dim))


@pytest.mark.parametrize("suffix", ["msh", "vtk", "vtu", "inp"])
@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("split", [False, True])
def test_simplices(session, tmp_path, suffix, dim, split):
    make_ring(dim, 2, recombine=False)
    mesh = session.mesh(save(tmp_path / f"ring.{suffix}"), split_simplices=split)
    assert_same_body(session, mesh, gmsh_moment(dim))


def make_mixed(order: int) -> None:
    """Hexahedra beside prisms, below tetrahedra that pyramids join to them, all bent."""
    geo, mesh = gmsh.model.geo, gmsh.model.mesh
    edge = geo.addLine(geo.addPoint(0, 0, 0), geo.addPoint(0, 1, 0))
    geo.mesh.setTransfiniteCurve(edge, 2)
    middle, squares, *_ = geo.extrude([(1, edge)], 1, 0, 0, [1], recombine=True)
    _, triangles, *_ = geo.extrude([middle], 1, 0, 0, [1])
    layer = geo.extrude([squares, triangles], 0, 0, 1, [1], recombine=True)
    geo.extrude([layer[0], layer[6]], 0, 0, 1)
    geo.synchronize()
    gmsh.option.setNumber("Mesh.MeshSizeMin", 1)
    mesh.generate(3)
    assert len(mesh.getElementTypes(3)) == 4
    mesh.setOrder(order)
    tags, places, _ = mesh.getNodes()
    for tag, place in zip(tags, places.reshape(-1, 3)):
        mesh.setNode(tag, place + 0.03 * np.roll(place, 1) ** 2 * (order > 1), [])


@pytest.mark.parametrize(
    ("suffix", "order", "incomplete"),
    [("msh", order, 0) for order in range(1, 7)]
    + [(suffix, 2, 1) for suffix in ["msh", "vtk", "vtu", "inp", "med"]],
)
def test_mixed_shapes_from_gmsh(session, tmp_path, suffix, order, incomplete):
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", incomplete)
    make_mixed(order)
    mesh = session.mesh(save(tmp_path / f"mixed.{suffix}"))
    assert_same_body(session, mesh, gmsh_moment(3))
    assert not mesh.info.warnings


@pytest.mark.parametrize("order", [1, 2, 4])
def test_others_read_mixed_shapes(session, tmp_path, order):
    make_mixed(order)
    moment = gmsh_moment(3)
    mesh = session.mesh(save(tmp_path / "source.msh"))
    mesh.write(tmp_path / "ours.msh")
    gmsh.clear()
    gmsh.open(str(tmp_path / "ours.msh"))
    assert gmsh_moment(3) == pytest.approx(moment, rel=1e-10)
    if order == 1:
        mesh.write(tmp_path / "ours.vtu")
        sizes = pyvista.read(tmp_path / "ours.vtu").compute_cell_sizes()["Volume"]
        assert abs(sizes).sum() == pytest.approx(4)


@pytest.mark.parametrize("binary", [0, 1])
@pytest.mark.parametrize(
    ("suffix", "order"), [("vtk", 1), ("vtk", 2), ("vtu", 1), ("vtu", 2), ("vtu", 4)]
)
@pytest.mark.parametrize("dim", [2, 3])
def test_vtk_from_gmsh(session, tmp_path, suffix, order, dim, binary):
    make_ring(dim, order)
    path = save(tmp_path / f"ring.{suffix}", Binary=binary)
    assert_ring(session, path, dim, gmsh_moment(dim))


@pytest.mark.parametrize(("order", "incomplete"), [(1, 0), (2, 0), (2, 1)])
@pytest.mark.parametrize("dim", [2, 3])
def test_decks_from_gmsh(session, tmp_path, dim, order, incomplete):
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", incomplete)
    make_ring(dim, order)
    mesh = session.mesh(save(tmp_path / "ring.inp", SaveGroupsOfNodes=1))
    assert_same_body(session, mesh, gmsh_moment(dim))
    assert mesh.regions[f"group{dim}"] == 2**dim
    assert mesh.boundaries[f"group{dim - 1}"] == 2 ** (dim - 1)
    assert "group0" in [group.name for group in mesh.info.points]
    assert not mesh.info.warnings


RING_KINDS = [(1, 0, True), (2, 0, True), (2, 1, True), (1, 0, False), (2, 0, False)]


@pytest.mark.parametrize(("order", "incomplete", "recombine"), RING_KINDS)
@pytest.mark.parametrize("dim", [2, 3])
def test_med_from_gmsh(session, tmp_path, dim, order, incomplete, recombine):
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", incomplete)
    make_ring(dim, order, recombine=recombine)
    mesh, expected = (
        session.mesh(save(tmp_path / name), split_simplices=True)
        for name in ("ring.med", "ring.msh")
    )
    assert_same_body(session, mesh, gmsh_moment(dim))
    for groups in ("regions", "boundaries", "edges", "points"):
        found, wanted = (
            [(group.name, group.size) for group in getattr(each.info, groups)]
            for each in (mesh, expected)
        )
        assert found == wanted
    assert not mesh.info.warnings


def add_side_sets(path: Path, n_sides: int) -> None:
    """Each has one side of the first element, and that side's number."""
    with netcdf_file(path, "a") as file:
        file.createDimension("num_side_sets", n_sides)
        for name in ("ss_prop1", "ss_status"):
            file.createVariable(name, "i", ["num_side_sets"])[:] = range(1, n_sides + 1)
        for side in range(1, n_sides + 1):
            count = f"num_side_ss{side}"
            file.createDimension(count, 1)
            file.createVariable(f"elem_ss{side}", "i", [count])[:] = 1
            file.createVariable(f"side_ss{side}", "i", [count])[:] = side


def save_as_exodus(folder: Path, dim: int) -> Path:
    """VTK puts the nodes of Gmsh's cells in Exodus's order."""
    gmsh.model.removePhysicalGroups([(d, 10 + d) for d in range(dim)])
    return write_exodus(pyvista.read(save(folder / "ring.vtk")), folder / "ring.exo")


def write_exodus(grid: pyvista.UnstructuredGrid, path: Path) -> Path:
    writer = vtkIOSSWriter()
    writer.SetInputData(grid)
    writer.SetFileName(str(path))
    writer.Write()
    return path


@pytest.mark.parametrize(("order", "incomplete", "recombine"), RING_KINDS)
@pytest.mark.parametrize("dim", [2, 3])
def test_exodus_from_vtk(session, tmp_path, dim, order, incomplete, recombine):
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", incomplete)
    make_ring(dim, order, recombine=recombine)
    mesh = session.mesh(save_as_exodus(tmp_path, dim), split_simplices=True)
    assert_same_body(session, mesh, gmsh_moment(dim))
    assert not mesh.info.warnings


def test_quadratic_hexahedra_in_meshios_exodus_are_refused(session, tmp_path):
    make_ring(3, 2)
    path = save_as_exodus(tmp_path, 3)
    with netcdf_file(path, "a") as file:
        file.title = "Created by meshio v5.3.5"
    with pytest.raises(sumfac.InvalidArgumentError, match="have it write .vtu"):
        session.mesh(path)


@pytest.mark.parametrize(
    ("kind", "corners", "n_sides"),
    [
        (pyvista.CellType.HEXAHEDRON, range(8), 6),
        (pyvista.CellType.WEDGE, [0, 1, 3, 4, 5, 7], 5),
        (pyvista.CellType.PYRAMID, range(5), 5),
        (pyvista.CellType.TETRA, [0, 1, 3, 4], 4),
    ],
)
def test_exodus_sides_are_those_that_vtk_reads(
    session, tmp_path, kind, corners, n_sides
):
    cube = [(x, y, z) for z in (0.0, 3) for x, y in [(0, 0), (1, 0), (1, 2), (0, 2)]]
    cell = {kind: np.arange(len(corners))[None]}
    grid = pyvista.UnstructuredGrid(cell, np.array(cube)[corners])
    path = write_exodus(grid, tmp_path / "cell.exo")
    add_side_sets(path, n_sides)
    reader = vtkIOSSReader()
    reader.SetFileName(str(path))
    reader.UpdateInformation()
    reader.GetSideSetSelection().EnableAllArrays()
    reader.Update()
    sets = reader.GetOutputDataObject(0)
    # The block of cells comes first.
    places = range(1, sets.GetNumberOfPartitionedDataSets())
    faces = [pyvista.wrap(sets.GetPartition(place, 0)) for place in places]
    assert len(faces) == n_sides
    space = session.setup(session.mesh(path), 1)
    for side, face in enumerate(faces, 1):
        moment = space.integral("position", on=str(side))
        centre = moment / space.integral(1, on=str(side))
        assert centre == pytest.approx(face.points.mean(axis=0), abs=1e-6)


def make_periodic_square() -> None:
    """Periodic along x, with a point and a curve embedded in it."""
    occ, mesh = gmsh.model.occ, gmsh.model.mesh
    occ.addRectangle(0, 0, 0, 1, 1)
    point = occ.addPoint(0.5, 0.7, 0)
    curve = occ.addLine(occ.addPoint(0.2, 0.3, 0), occ.addPoint(0.8, 0.3, 0))
    occ.synchronize()
    mesh.embed(0, [point], 2, 1)
    mesh.embed(1, [curve], 2, 1)
    mesh.setPeriodic(1, [2], [4], [1, 0, 0, 1, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1])
    for dim, entities in enumerate([[point], [curve, 2, 4], [1]]):
        gmsh.model.addPhysicalGroup(dim, entities)
    mesh.generate(2)


@pytest.mark.parametrize("dialect", MSH_DIALECTS)
def test_periodic_with_embedded_entities(session, tmp_path, dialect):
    make_periodic_square()
    path = save(tmp_path / "square.msh", **MSH_DIALECTS[dialect])
    mesh = session.mesh(path, split_simplices=True)
    assert session.setup(mesh, 1).integral("1", on="all") == pytest.approx(2)
    assert [group.size for group in mesh.info.points] == [1]
    assert not mesh.info.warnings


@pytest.mark.filterwarnings("ignore:in CellEntityIds")
@pytest.mark.parametrize("suffix", ["msh", "vtu", "vtk"])
@pytest.mark.parametrize("number", [1, 2])
def test_reversed_curves_stay_in_their_group(session, tmp_path, suffix, number):
    gmsh.model.occ.addRectangle(0, 0, 0, 1, 1)
    gmsh.model.occ.synchronize()
    gmsh.model.addPhysicalGroup(2, [1], 7)
    gmsh.model.addPhysicalGroup(1, [1, 2, -3, -4], number)
    gmsh.model.mesh.generate(2)
    path = save(tmp_path / f"square.{suffix}", MshFileVersion=4.1)
    for source in path, meshio.read(path, "gmsh" if suffix == "msh" else None):
        space = session.setup(session.mesh(source, split_simplices=True), 1)
        assert space.integral("1", on=number) == pytest.approx(4)


@pytest.mark.parametrize("suffix", ["msh", "vtu", "inp"])
def test_nodes_slide_along_straight_edges(session, tmp_path, suffix):
    occ, mesh = gmsh.model.occ, gmsh.model.mesh
    occ.rotate([(3, occ.addBox(0, 0, 0, 1, 1, 1))], 0, 0, 0, 1, 2, 3, 0.4)
    occ.synchronize()
    mesh.setTransfiniteAutomatic()
    for curve in range(1, 13):
        mesh.setTransfiniteCurve(curve, 4, coef=3 if curve in (1, 9) else 1)
    mesh.generate(3)
    graded = session.mesh(save(tmp_path / f"graded.{suffix}"))
    assert graded.quality().shapes.min() < 0.9
    assert graded.optimize(sliding="all").quality().shapes.min() > 0.9999


def test_overlapping_groups_through_conversions(session, tmp_path):
    make_ring(3, 1)
    gmsh.model.addPhysicalGroup(3, [1], 20, "soft rubber")
    source = save(tmp_path / "ring.msh", MshFileVersion=2.2)
    converted = meshio.read(source, "gmsh")
    converted.field_data = {}
    converted.write(tmp_path / "theirs.vtu")
    assert session.mesh(tmp_path / "theirs.vtu").regions == {"13": 8, "20": 8}

    with pytest.warns(UserWarning, match="overlap"):
        session.mesh(source).write(tmp_path / "ours.vtu")
    pyvista.read(tmp_path / "ours.vtu").save(tmp_path / "legacy.vtk")
    for copy in tmp_path / "legacy.vtk", meshio.read(tmp_path / "ours.vtu"):
        assert session.mesh(copy).regions == {"group3": 8, "soft rubber": 8}


def test_what_else_gmsh_saves_is_named(session, tmp_path):
    make_ring(3, 1)
    path = save(tmp_path / "ring.msh", Binary=1)
    assert not session.mesh(path).info.unread
    tags = gmsh.model.mesh.getNodes()[0]
    view = gmsh.view.add("thickness")
    gmsh.view.addHomogeneousModelData(view, 0, "", "NodeData", tags, np.ones(len(tags)))
    gmsh.view.write(view, str(path))
    assert '$NodeData "thickness"' in session.mesh(path).info.unread


@pytest.mark.parametrize("dialect", MSH_DIALECTS)
@pytest.mark.parametrize("ghosts", [0, 1])
def test_a_single_partition_is_noticed(session, tmp_path, dialect, ghosts):
    make_ring(3, 1)
    gmsh.option.setNumber("Mesh.PartitionCreateGhostCells", ghosts)
    gmsh.model.mesh.partition(2)
    save(tmp_path / "ring.msh", PartitionSplitMeshFiles=1, **MSH_DIALECTS[dialect])
    with pytest.warns(UserWarning, match="only some partitions"):
        session.mesh(tmp_path / "ring_1.msh")


@pytest.mark.parametrize(("file_format", "suffix", "options"), MESHIO_DIALECTS)
@pytest.mark.parametrize(("dim", "order"), [(2, 1), (2, 2), (3, 1), (3, 2)])
def test_files_from_meshio(session, tmp_path, file_format, suffix, options, dim, order):
    make_ring(dim, order)
    source = save(tmp_path / "source.msh", MshFileVersion=4.1, SaveAll=0)
    converted = meshio.read(source, "gmsh")
    converted.cell_sets = {}
    if file_format == "gmsh":
        converted = with_every_entity(converted)
    path = tmp_path / f"ring.{suffix}"
    meshio.write(path, converted, file_format, **options)
    assert_ring(session, path, dim, gmsh_moment(dim))


def with_every_entity(mesh: meshio.Mesh) -> meshio.Mesh:
    """meshio writes only the entities that own a node, so each block is given one."""
    entities = zip(mesh.cells, mesh.cell_data["gmsh:geometrical"])
    owners = [(block.dim, tags[0]) for block, tags in entities]
    mesh.point_data["gmsh:dim_tags"][:] = owners[-1]
    mesh.point_data["gmsh:dim_tags"][: len(owners)] = owners
    return mesh


# meshio gives every quadrilateral of a deck the type CAX4P.
@pytest.mark.filterwarnings("ignore:axisymmetric")
@pytest.mark.parametrize("suffix", ["inp", "vtu", "vtk"])
def test_sets_from_meshio(session, tmp_path, suffix):
    points = [[x, y, 0] for y in (0.0, 1.0) for x in (0.0, 1.0, 3.0)]
    cells = [("quad", [[0, 1, 4, 3], [1, 2, 5, 4]])]
    sets = {"near": [np.array([0])], "far": [np.array([1])]}
    path = tmp_path / f"plate.{suffix}"
    meshio.Mesh(points, cells, cell_sets=sets).write(path)
    far = "far" if suffix == "inp" else "1"
    area = session.setup(session.mesh(path), 1).integral("1", regions=far)
    assert area == pytest.approx(2)


def test_the_hook_solves_as_gmsh_meshes_it(tmp_path):
    def solve(problem: Path) -> list[float]:
        command = [os.environ["SUMFAC_BINARY"], "solve", problem, "--json"]
        command += ["--output", tmp_path / "hook.vtu"]
        summary = json.loads(subprocess.check_output(command))
        assert summary["converged"]
        assert not summary["warnings"]
        return summary["probes"][0]["value"]

    gmsh.open(str(EXAMPLES / "hook.geo"))
    gmsh.model.mesh.generate(3)
    save(tmp_path / "hook.msh")
    fresh = solve(Path(shutil.copy(EXAMPLES / "hook.toml", tmp_path)))
    assert fresh == pytest.approx(solve(EXAMPLES / "hook.toml"), rel=1e-4, abs=1e-10)


@pytest.mark.parametrize(("dim", "order"), [(2, 1), (2, 3), (3, 1), (3, 2), (3, 3)])
def test_others_read_written_meshes(session, tmp_path, dim, order):
    make_ring(dim, order)
    moment = gmsh_moment(dim)
    mesh = session.mesh(save(tmp_path / "source.msh"))
    sizes = [(10 + d, 2**d) for d in range(dim + 1)]
    for suffix, kind, array in [
        ("msh", "gmsh", "gmsh:physical"),
        ("vtu", "vtu", "material"),
    ]:
        mesh.write(tmp_path / f"ring.{suffix}")
        numbers = meshio.read(tmp_path / f"ring.{suffix}", kind).cell_data[array]
        assert sorted((block[0], len(block)) for block in numbers) == sizes

    gmsh.clear()
    gmsh.open(str(tmp_path / "ring.msh"))
    assert gmsh_moment(dim) == pytest.approx(moment, rel=1e-12)
    assert_ring(session, save(tmp_path / "from_gmsh.msh"), dim, moment)
    pyvista.read(tmp_path / "ring.vtu").save(tmp_path / "from_vtk.vtu")
    assert_ring(session, tmp_path / "from_vtk.vtu", dim, moment)
    meshio.read(tmp_path / "ring.vtu").write(tmp_path / "from_meshio.vtu")
    assert_ring(session, tmp_path / "from_meshio.vtu", dim, moment)
    if order < 3:
        meshio.read(tmp_path / "ring.vtu").write(tmp_path / "converted.msh", "gmsh22")
        assert_same_body(session, session.mesh(tmp_path / "converted.msh"), moment)
        gmsh.clear()
        gmsh.open(str(tmp_path / "ring.vtu"))
        assert gmsh_moment(dim) == pytest.approx(moment, rel=1e-12)


@pytest.mark.parametrize("shape", [[3], [2, 3], [2, 3, 2], "periodic"])
def test_others_keep_cells_without_a_region(session, tmp_path, shape):
    if shape == "periodic":
        make_periodic_square()
        gmsh.model.removePhysicalGroups()
        mesh = session.mesh(save(tmp_path / "square.msh"), split_simplices=True)
    else:
        mesh = session.mesh(sumfac.Box(shape))
    mesh.write(tmp_path / "ours.msh")
    assert len(meshio.read(tmp_path / "ours.msh", "gmsh").cells[-1]) == mesh.n_cells
    gmsh.clear()
    gmsh.open(str(tmp_path / "ours.msh"))
    copy = session.mesh(save(tmp_path / "theirs.msh"))
    assert (copy.n_cells, copy.boundaries) == (mesh.n_cells, mesh.boundaries)
    assert copy.info.n_exterior_faces == mesh.info.n_exterior_faces


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("shape", [[1], [2], [3, 1], [1, 1, 1], [2, 1, 2]])
def test_meshio_reads_results(session, tmp_path, shape, degree):
    space = session.setup(session.mesh(sumfac.Box(shape)), degree)
    # Among many arrays of one size, the offset of one is that of another in base64.
    fields = {f"u{k}": f"{k} + u" for k in range(9)}
    space.write_vtu(tmp_path / "ours.vtu", space.interpolate("x"), fields)
    result = meshio.read(tmp_path / "ours.vtu")
    for k in range(9):
        assert result.point_data[f"u{k}"] == pytest.approx(k + result.points[:, 0])

    # VTK must find each node of a box's cell where its reference cell has it.
    result.write(tmp_path / "theirs.vtu")
    for name in ["ours.vtu", "theirs.vtu"]:
        grid = pyvista.read(tmp_path / name)
        cell = grid.GetCell(0)
        reference = np.reshape(cell.GetParametricCoords(), (-1, 3))[:, : len(shape)]
        points = grid.get_cell(0).points[:, : len(shape)]
        assert points * shape == pytest.approx(reference)
