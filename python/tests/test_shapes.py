"""Triangles, tetrahedra, prisms and pyramids, alone and in a mix."""

import meshio
import numpy as np
import pytest
from support import DATA, assert_close, random

import sumfac

DIMS = {
    "segment": 1,
    "triangle": 2,
    "quadrilateral": 2,
    "tetrahedron": 3,
    "pyramid": 3,
    "prism": 3,
    "hexahedron": 3,
}
# A unit cube with a pyramid on top, a tetrahedron on that, and a prism at its side.
POINTS = np.array(
    [[x, y, z] for z in (0, 1) for y in (0, 1) for x in (0, 1)]
    + [[0, 0, 2], [0.5, -1, 1], [2, 0, 0], [2, 0, 1]],
    float,
)
CELLS = [list(range(8)), [4, 5, 6, 7, 8], [4, 9, 5, 8], [1, 10, 3, 5, 11, 7]]
SHAPES = ["hexahedron", "pyramid", "tetrahedron", "prism"]
VOLUMES = [1, 1 / 3, 1 / 6, 1 / 2]
HARMONIC = "x^2 - y^2 + 3 * x * z + y"


@pytest.fixture
def mixed(session):
    return session.mesh(sumfac.Vertices(POINTS, CELLS, [1, 2, 2, 3]))


def volumes(space, **options):
    return space.evaluate("JxW", **options).numpy().sum(axis=1)


def nodes_of(shape, corners, degree):
    """Those of an affine cell."""
    ends = [
        sumfac.reference_nodes(shape, 1).tolist().index(axis)
        for axis in np.eye(3).tolist()
    ]
    axes = corners[ends] - corners[0]
    return corners[0] + sumfac.reference_nodes(shape, degree) @ axes


@pytest.mark.parametrize(
    ("shape", "each"), [("triangle", 2), ("tetrahedron", 6), ("prism", 2)]
)
def test_a_box_of_a_shape(session, shape, each):
    dim = DIMS[shape]
    box = sumfac.Box([2] * dim, shape=shape)
    mesh = session.mesh(box)
    for space in session.setup(mesh, 3), session.setup(box, 3):
        assert space.shapes == mesh.shapes == {shape: each * 2**dim}
        assert (space.n_dofs, space.n_affine_cells) == (7**dim, space.n_cells)
        assert_close(space.integral("x * y"), 1 / 4)
    bent = sumfac.Box([2] * dim, shape=shape, geometry_degree=2, bend=0.1)
    assert session.setup(bent, 2).n_affine_cells < mesh.n_cells


def test_a_shape_must_exist_and_fit_the_box(session):
    with pytest.raises(ValueError, match="allowed are segment, triangle"):
        session.mesh(sumfac.Box([2, 2], shape="tri"))
    with pytest.raises(sumfac.InvalidArgumentError, match="2D"):
        session.mesh(sumfac.Box([2, 2], shape="prism"))


@pytest.mark.parametrize("shape", DIMS)
@pytest.mark.parametrize("line", [None, [0, 0.2, 0.5, 0.8, 1]])
def test_the_reference_nodes_are_the_servers(session, shape, line):
    nodes = sumfac.reference_nodes(shape, 4, line)
    corners = sumfac.reference_nodes(shape, 1)
    cell = sumfac.Cells(corners[None], np.arange(len(nodes))[None])
    space = session.setup(cell, 4, basis_nodes=line or ())
    assert space.shapes == {shape: 1}
    assert_close(space.nodes(), nodes)


def test_vertices_as_rows_as_blocks_and_in_vtk_order(session):
    around = [[0, 1, 3, 2, 4, 5, 7, 6], [4, 5, 7, 6, 8], *CELLS[2:]]
    for source in (
        sumfac.Vertices(POINTS, CELLS),
        sumfac.Vertices(POINTS, [np.array([cell]) for cell in CELLS]),
        sumfac.Vertices(POINTS, around, corner_order="vtk"),
    ):
        mesh = session.mesh(source)
        assert mesh.shapes == dict.fromkeys(SHAPES, 1)
        assert_close(volumes(session.setup(mesh, 1)), VOLUMES)


def test_own_cells_in_a_mix_keep_their_numbering(session, mixed):
    nodes = [nodes_of(shape, POINTS[cell], 3) for shape, cell in zip(SHAPES, CELLS)]
    places, numbers = np.unique(
        np.concatenate(nodes).round(9) + 0.0, axis=0, return_inverse=True
    )
    dofs = np.split(numbers.ravel(), np.cumsum([len(each) for each in nodes])[:-1])
    corners = [POINTS[cell] for cell in CELLS]
    theirs = session.setup(mixed, 3)
    for maps in corners, nodes:
        space = session.setup(sumfac.Cells(maps, dofs), 3)
        assert space.n_dofs == theirs.n_dofs
        assert_close(space.nodes(), places, 1e-8)
    assert session.estimate(sumfac.Cells(corners, dofs), 3).device_bytes > 0
    space.update(cell_nodes=[2 * each for each in corners])
    assert_close(volumes(space) / 8, VOLUMES)


def test_own_cells_that_fit_no_shape_are_refused(session):
    corners = sumfac.reference_nodes("triangle", 1)
    with pytest.raises(ValueError, match="5 dofs at degree 2.*6 for a triangle"):
        session.setup(sumfac.Cells([corners], [range(5)]), 2)
    with pytest.raises(ValueError, match="3 nodes.*quadrilateral.*4 at degree 1"):
        session.setup(sumfac.Cells([corners], [range(9)]), 2)
    curved = sumfac.reference_nodes("quadrilateral", 2)
    with pytest.raises(ValueError, match=r"degrees \[1, 2\]"):
        session.setup(sumfac.Cells([corners, curved], [range(3), range(4)]), 1)


def test_faces_are_numbered_with_the_most_sides(session, mixed):
    space = session.setup(mixed, 1)
    # The cube's bottom, the tetrahedron's side opposite its last corner, and the prism's top.
    for cell, side, normal in [(0, 4, -1), (2, 3, -0.5), (3, 1, 0.5)]:
        face = sumfac.Faces([6 * cell + side])
        assert_close(space.integral("normal", on=face), [0, 0, normal])


@pytest.mark.parametrize("quadrature", [None, 1, 3, 8])
def test_values_at_the_points_have_a_row_for_each_cell(session, mixed, quadrature):
    tets = session.mesh(sumfac.Box([1, 1, 1], shape="tetrahedron"))
    for mesh in mixed, tets:
        space = session.setup(mesh, 2)
        weights = space.evaluate("JxW", quadrature=quadrature).numpy()
        places = space.evaluate("position", quadrature=quadrature).numpy()
        assert places.shape == (mesh.n_cells, weights.shape[1], 3)
        assert_close(np.tensordot(weights, places, 2), space.integral("position"))


def test_coefficients_by_cell_and_point_and_of_another_degree(session, mixed):
    space = session.setup(mixed, 3)
    one = space.interpolate(1)
    for mass, total in [
        (sumfac.PerCell([1, 2, 3, 4]), np.dot([1, 2, 3, 4], VOLUMES)),
        (sumfac.PerPoint(space.evaluate("x * z")), space.integral("x * z")),
        (session.setup(mixed, 2).interpolate("x * z"), space.integral("x * z")),
    ]:
        assert_close(one.dot(space.helmholtz(mass=mass) @ one), total)


@pytest.mark.parametrize("assembly", ["atomics", "colouring"])
def test_a_polynomial_is_solved_for_exactly(session, mixed, assembly):
    held = {"all": HARMONIC}
    space = session.setup(mixed.refined(), 2, dirichlet=held, assembly=assembly)
    u = space.helmholtz(diffusion=1).solver(tolerance=1e-13).solve()
    assert_close(u.numpy(), space.interpolate(HARMONIC).numpy(), 1e-10)
    centres = np.array([POINTS[cell].mean(axis=0) for cell in CELLS])
    x, y, z = centres.T
    assert_close(space.probe(u, centres), x**2 - y**2 + 3 * x * z + y, 1e-10)


def test_diagonals_and_single_precision(session, mixed):
    space = session.setup(mixed, 2)
    A = space.helmholtz(diffusion=1, mass="1 + x")
    assert_close(A.diagonal(), np.diag(A @ np.eye(space.size)))
    own = A.cell_diagonals()
    assert np.count_nonzero(own, axis=1).tolist() == [27, 14, 10, 18]
    assert_close(own.sum(), A.diagonal().sum())
    single = space.helmholtz(diffusion=1, mass="1 + x", dtype=np.float32)
    x = random(space.size).astype(np.float32)
    assert_close(single @ x, A @ x.astype(float), 1e-5)


def test_fields_cell_by_cell_are_refused(session, mixed):
    space = session.setup(mixed, 1)
    with pytest.raises(sumfac.InvalidArgumentError, match="hexahedra"):
        space.gather(space.zeros())


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("reference/*.msh")), ids=lambda path: path.stem
)
def test_meshio_passes_on_every_shape(session, tmp_path, path):
    import gmsh

    # meshio cannot read the latest version of the format.
    gmsh.initialize()
    try:
        gmsh.open(str(path))
        gmsh.model.mesh.setOrder(2)
        gmsh.option.setNumber("Mesh.MshFileVersion", 2.2)
        gmsh.write(str(path := tmp_path / "quadratic.msh"))
    finally:
        gmsh.finalize()
    direct, converted = session.mesh(path), session.mesh(meshio.read(path))
    for name in ("shapes", "regions", "boundaries"):
        assert getattr(converted, name) == getattr(direct, name)
    assert_close(*(volumes(session.setup(mesh, 2)) for mesh in (direct, converted)))


def test_meshio_wedges_in_vtk_order(session):
    corners = sumfac.reference_nodes("prism", 1)
    edges = [[0, 1], [1, 2], [2, 0], [3, 4], [4, 5], [5, 3], [0, 3], [1, 4], [2, 5]]
    faces = [[0, 1, 4, 3], [1, 2, 5, 4], [2, 0, 3, 5]]
    points = [*corners, *(corners[part].mean(axis=0) for part in edges + faces)]
    mesh = session.mesh(meshio.Mesh(points, [("wedge18", [range(18)])]))
    assert session.setup(mesh, 2).n_affine_cells == 1


def test_pyvista_has_the_cells(session, mixed):
    grid = mixed.to_pyvista()
    assert grid["material"].tolist() == [1, 2, 2, 3]
    assert_close(grid.compute_cell_sizes()["Volume"], VOLUMES)
    space = session.setup(mixed, 3)
    field = space.to_pyvista(space.interpolate("x * y * z"))
    assert_close(field["u"], field.points.prod(axis=1), 1e-6)


def test_a_repair_is_reported(session):
    points = [[0, 0], [1, 0], [1, 1], [0, 1], [0.5, 0.5]]
    fan = [[k, (k + 1) % 4, 4] for k in range(4)]
    assert session.mesh(sumfac.Vertices(points, fan)).repair is None
    points[4] = [1.2, 0.5]
    mesh = session.mesh(sumfac.Vertices(points, fan), repair=True)
    assert (list(mesh.repair.cells), mesh.repair.n_moved_nodes) == ([1], 1)
    assert mesh.quality().n_invalid == 0
    physics = {"kind": "helmholtz", "mass": 1}
    tangled = sumfac.Vertices(points, fan)
    for given in tangled, session.mesh(tangled):
        result = session.solve(mesh=given, repair=True, degree=1, physics=physics)
        assert_close(result.summary["volume"], 1)
        assert list(result.mesh.repair.cells) == [1]
