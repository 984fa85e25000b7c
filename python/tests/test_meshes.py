import warnings

import meshio
import numpy as np
import pytest
from support import DATA, PLATE, assert_close

import sumfac

POINTS = np.array([[x, y] for y in (0.0, 1.0) for x in (0.0, 1.0, 3.0)])
QUADS = np.array([[0, 1, 4, 3], [1, 2, 5, 4]])


def test_a_file_gives_its_groups_and_can_be_refined(session):
    mesh = session.mesh(PLATE)
    assert mesh.regions == {"plate": 172}
    assert mesh.boundaries == {"left": 8, "right": 8, "hole": 16, "top and bottom": 24}
    assert mesh.refined(2).n_cells == 16 * 172
    assert mesh.refined_at(regions="plate").n_cells == 4 * 172
    assert session.mesh(str(PLATE), refinements=1).boundaries["hole"] == 32


def test_a_file_above_the_message_limit(session):
    padded = (
        PLATE.read_bytes() + b"$Comments\n" + b"padding\n" * 600_000 + b"$EndComments\n"
    )
    assert session.mesh(padded).n_cells == 172
    assert not session.info().arrays


def test_vertices_in_either_order(session):
    for source in (
        sumfac.Vertices(POINTS, QUADS[:, [0, 1, 3, 2]], [1, 2]),
        sumfac.Vertices(POINTS, QUADS, [1, 2], corner_order="vtk"),
    ):
        assert_close(session.setup(session.mesh(source), 1).integral(1, regions=2), 2)
    with pytest.raises(ValueError, match="5 corners; allowed are 3 for a triangle"):
        session.mesh(sumfac.Vertices(POINTS, [[0, 1, 2, 4, 3]]))


@pytest.mark.parametrize(
    "name",
    [
        "plate_hole_quad9_v41_ascii.msh",
        "plate_hole_quad16_v41_binary.msh",
        "elbow_hex27_v41_ascii.msh",
        "elbow_hex20_v41_binary.msh",
        "bent/periodic_transfinite_v22_binary.msh",
    ],
)
def test_meshio_keeps_curved_cells_groups_and_periodicity(session, name):
    path = DATA / "meshes" / name
    direct, converted = session.mesh(path), session.mesh(meshio.read(path))
    assert (converted.regions, converted.boundaries) == (
        direct.regions,
        direct.boundaries,
    )
    space, expected = session.setup(converted, 2), session.setup(direct, 2)
    assert space.n_dofs == expected.n_dofs
    assert_close(space.integral("position"), expected.integral("position"))


def test_meshio_cell_sets_become_groups_and_cells_keep_their_order(session):
    source = meshio.Mesh(
        POINTS,
        [("quad", QUADS), ("line", [[0, 3], [1, 2]])],
        cell_sets={"wide": [[1], []], "both": [[0, 1], []], "floor": [[], [1]]},
    )
    mesh = session.mesh(source)
    space = session.setup(mesh, 1)
    assert (mesh.regions, mesh.boundaries) == ({"wide": 1, "both": 2}, {"floor": 1})
    assert_close(space.evaluate("JxW").numpy().sum(axis=1), [1, 2])
    assert_close(space.integral(1, on="floor"), 2)


def test_meshio_point_sets_are_node_sets(session):
    sets = {"left": [0, 3], "left and tip": [0, 3, 5]}
    mesh = session.mesh(meshio.Mesh(POINTS, [("quad", QUADS)], point_sets=sets))
    assert mesh.boundaries == {"left": 1, "left and tip": 1}
    assert mesh.points == {"left and tip": 1}
    space = session.setup(mesh, 1, dirichlet={"left and tip": 0})
    held = space.nodes()[space.constrained]
    assert sorted(held.tolist()) == [[0, 0], [0, 1], [3, 1]]
    with pytest.raises(ValueError, match="'far' runs from 6 to 6"):
        session.mesh(meshio.Mesh(POINTS, [("quad", QUADS)], point_sets={"far": [6]}))


def test_meshio_lines_and_vertices_become_supports(session):
    points = [[x, y, z] for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    cells = [("hexahedron", [range(8)]), ("line", [[0, 1]]), ("vertex", [[6]])]
    sets = {"hinge": [[], [0], []], "tip": [None, None, [0]]}
    mesh = session.mesh(meshio.Mesh(points, cells, cell_sets=sets))
    assert (mesh.edges, mesh.points) == ({"hinge": 1}, {"tip": 1})
    space = session.setup(mesh, 2, dirichlet={"hinge": 0, "tip": 1})
    assert len(space.constrained) == 4


@pytest.mark.parametrize(
    "name", ["material", "MaterialIds", "medit:ref", "mat_id", "k"]
)
def test_a_meshio_cell_array_gives_regions_beside_the_sets(session, name):
    source = meshio.Mesh(
        POINTS,
        [("quad", QUADS), ("line", [[0, 3]])],
        cell_data={name: [[0, 7], [-1]], "density": [[1.0, 2.0], [3.0]]},
        cell_sets={"left": [[0], [0]]},
    )
    mesh = session.mesh(source)
    assert mesh.regions == {"0": 1, "7": 1, "left": 1}
    assert mesh.boundaries == {"left": 1}
    space = session.setup(mesh, 1)
    assert_close([space.integral(1, regions=number) for number in (0, 7)], [1, 2])


def test_two_meshio_arrays_that_may_hold_groups_are_a_warning(session):
    arrays = {"a": [[1, 2]], "b": [[2, 1]]}
    with pytest.warns(UserWarning, match="'a' and 'b'"):
        mesh = session.mesh(meshio.Mesh(POINTS, [("quad", QUADS)], cell_data=arrays))
    assert mesh.regions == {}


@pytest.mark.parametrize(
    ("name", "values", "regions"),
    [
        ("voltage", [0.0, 5.0], {}),
        ("estimate", [1.0, 2.0], {}),
        ("subDomain", [1.0, 2.0], {"1": 1, "2": 1}),
        ("material", [-2, 3], {"3": 1}),
        ("material", [1.5, 3], {"3": 1}),
        ("cell_tags", [-6, -7], {"6": 1, "7": 1}),
        ("gmsh:physical", [-1, 0], {"1": 1}),
        ("gmsh:geometrical", [1, 2], {}),
        ("CellEntityIds", [-1, 1], {"1": 2}),
        ("vtkGhostType", np.array([0, 1], np.uint8), {}),
    ],
)
def test_a_meshio_mesh_is_read_as_its_vtu_file(
    session, tmp_path, name, values, regions
):
    source = meshio.Mesh(POINTS, [("quad", QUADS)], cell_data={name: [values]})
    found = []
    for given in source, tmp_path / "mesh.vtu":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            mesh = session.mesh(given)
        found.append((mesh.n_cells, len(caught)))
        assert mesh.regions == regions
        source.write(tmp_path / "mesh.vtu")
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "main", ["*INCLUDE INPUT=mesh.inp", "Bracket, rev 2\n*INCLUDE, INPUT=mesh.inp"]
)
def test_loosely_written_includes_are_followed(session, tmp_path, main):
    deck = "*NODE\n1,0,0\n2,1,0\n3,1,1\n4,0,1\n*ELEMENT,TYPE=CPS4\n1,1,2,3,4"
    (tmp_path / "mesh.inp").write_text(deck)
    (tmp_path / "main.inp").write_text(main)
    assert session.mesh(tmp_path / "main.inp").n_cells == 1


def test_what_the_writer_loses_keeps_it_off_its_input(session, tmp_path):
    path = tmp_path / "mesh.vtu"
    points = [*POINTS, [9, 9]]
    cells = [("quad", QUADS), ("vertex", [[6]])]
    meshio.Mesh(points, cells, cell_data={"material": [[1, 1], [2]]}).write(path)
    before = path.read_bytes()
    with pytest.raises(sumfac.InvalidArgumentError, match="left out"):
        session.mesh(path).write(path)
    assert path.read_bytes() == before


def test_overlapping_physical_groups_survive_meshio(session, tmp_path):
    sets = {"wide": [[1]], "both": [[0, 1]]}
    direct = session.mesh(meshio.Mesh(POINTS, [("quad", QUADS)], cell_sets=sets))
    direct.write(tmp_path / "overlap.msh")
    again = session.mesh(meshio.read(tmp_path / "overlap.msh"))
    assert again.regions == {"wide": 1, "both": 2}


def test_meshio_families_and_sets_of_sets(session):
    source = meshio.Mesh(
        POINTS,
        [("quad", QUADS)],
        cell_data={"cell_tags": [[-1, -2]]},
        cell_sets={"nested": [[np.array([0])], [np.array([1])]]},
    )
    source.cell_tags = {-1: ["steel", "body"], -2: ["body"]}
    assert session.mesh(source).regions == {"nested": 2, "steel": 1, "body": 2}


def test_triangles_are_split_only_on_request(session):
    source = meshio.Mesh(POINTS, [("triangle", [[0, 1, 3]])])
    assert session.mesh(source).shapes == {"triangle": 1}
    assert session.mesh(source, split_simplices=True).shapes == {"quadrilateral": 3}


def test_the_servers_warnings_are_raised(session):
    with pytest.warns(UserWarning, match="coincide|same place") as caught:
        session.mesh(
            sumfac.Vertices(
                POINTS[[0, 1, 3, 4, 1, 2, 4, 5]], np.arange(8).reshape(2, 4)
            )
        )
    assert caught[0].filename == __file__
