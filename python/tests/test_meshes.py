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
    with pytest.raises(ValueError, match=r"\(cells, 2 \*\* dim\)"):
        session.mesh(sumfac.Vertices(POINTS, [[0, 1, 3]]))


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


def test_triangles_are_split_only_on_request(session):
    source = meshio.Mesh(POINTS, [("triangle", [[0, 1, 3]])])
    with pytest.raises(sumfac.InvalidArgumentError, match="split_simplices"):
        session.mesh(source)
    assert session.mesh(source, split_simplices=True).n_cells == 3


def test_the_servers_warnings_are_raised(session):
    with pytest.warns(UserWarning, match="coincide|same place") as caught:
        session.mesh(
            sumfac.Vertices(
                POINTS[[0, 1, 3, 4, 1, 2, 4, 5]], np.arange(8).reshape(2, 4)
            )
        )
    assert caught[0].filename == __file__
