import numpy as np
import pytest
from support import PLATE, assert_close

import sumfac


def square_with(session, vertex, position):
    """Four by four cells on the unit square, with one vertex moved."""
    points = np.mgrid[0:5, 0:5].T.reshape(-1, 2) / 4
    points[vertex] = position
    cells = np.arange(20).reshape(4, 5)[:, :4].reshape(-1, 1) + [0, 1, 5, 6]
    return session.mesh(sumfac.Vertices(points, cells, 1 + np.arange(16) % 4 // 2))


@pytest.fixture
def skewed(session):
    return session.setup(session.mesh(sumfac.Box([6, 6], kershaw=0.3)), 2)


def test_a_tangled_set_up_is_repaired_in_place(session):
    mesh = square_with(session, 12, [0.9, 0.85])
    with pytest.raises(sumfac.InvalidArgumentError, match="inverted"):
        session.setup(mesh, 1)
    space = session.setup(mesh, 1, allow_tangled=True)
    before = space.quality(worst=2)
    assert before.n_invalid == np.count_nonzero(before.shapes <= 0) > 0
    assert [cell.shape for cell in before.worst] == list(np.sort(before.shapes)[:2])
    positions = space.optimize(free_interfaces=True)
    assert space.optimization.untangling_iterations > 0
    assert_close(space.quality(positions).shapes, np.ones(16), 1e-8)
    space.update(positions=positions)
    assert_close(space.quality().det_jacobian_bound, 1 / 16, 1e-2)
    assert_close(space.integral(1), 1)


def test_a_hopeless_mesh_names_its_cells(session):
    with pytest.raises(sumfac.InvalidArgumentError, match="could not be untangled.*15"):
        square_with(session, 24, [0.85, 0.85]).optimize()


def test_options_steer_the_result(session):
    space = session.setup(square_with(session, 12, [0.6, 0.55]), 1)
    middle = np.abs(space.nodes() - [0.6, 0.55]).sum(axis=1).argmin()

    def x_after(*metric, **options):
        options.setdefault("free_interfaces", "fix_interfaces" not in options)
        return space.by_node(space.optimize(*metric, **options))[middle, 0]

    assert_close(x_after(), 0.5, 1e-7)
    assert x_after(pinned=[middle]) == x_after(fix_interfaces=True) == 0.6
    assert x_after(fixed=sumfac.Faces([4 * 5 + 1])) == 0.6
    assert 0.55 < x_after(penalty=20) < 0.599
    graded = {"size": "0.12 + a * x", "coefficients": {"a": 0.3}}
    assert 0.25 < x_after("shape-size", sliding="all", **graded) < 0.42
    with pytest.raises(TypeError, match="no option slide"):
        space.optimize(slide="all")


@pytest.mark.parametrize("word", ["unit", "equal", "initial"])
def test_a_target_goes_by_the_commands_word_too(skewed, word):
    energies = []
    for target in (word, f"{word}_size"):
        with pytest.raises(sumfac.NotConvergedError) as caught:
            skewed.optimize("shape-size", target=target, max_iterations=1)
        energies.append(caught.value.summary.initial_energy)
    assert_close(*energies)


def test_regions_keep_their_shape_unless_their_interfaces_are_freed(session):
    mesh = square_with(session, 12, [0.6, 0.55])

    def area(mesh):
        return session.setup(mesh, 1).integral(1, regions=1)

    assert_close(area(mesh.optimize()), 0.525)
    assert_close(area(mesh.optimize(free_interfaces=True)), 0.5, 1e-7)


def test_not_converging_raises_and_can_be_resumed(session, skewed):
    with pytest.raises(
        sumfac.NotConvergedError, match="max_iterations.*after 1"
    ) as caught:
        skewed.optimize(sliding="all", max_iterations=1)
    reached, positions = caught.value.summary.energy, caught.value.solution
    assert skewed.optimize(sliding="all", start=positions, out=positions) is positions
    assert_close(skewed.optimization.initial_energy, reached)
    assert_close(skewed.optimization.energy, 0, 1e-9)
    with pytest.raises(sumfac.NotConvergedError) as caught:
        session.mesh(PLATE).optimize(max_iterations=1)
    assert caught.value.mesh.quality().n_invalid == 0


def test_progress_goes_to_a_bar_or_a_function(skewed, capsys):
    seen = []
    skewed.optimize(progress=seen.append)
    assert seen[0].energy > seen[-1].energy == skewed.optimization.energy
    skewed.optimize(progress=True)
    last_line = capsys.readouterr().err.split("\r")[-1]
    assert f"optimize: {skewed.optimization.iterations}it" in last_line
    assert "energy" in last_line


@pytest.mark.parametrize("name", ["better.msh", "better.mesh", "better.vtu"])
def test_an_optimised_mesh_is_written_with_its_groups(session, tmp_path, name):
    mesh = session.mesh(PLATE)
    with pytest.warns(UserWarning, match="cannot slide.*hole") as caught:
        better = mesh.optimize(sliding="all")
    assert caught[0].filename == __file__
    assert better.optimization.energy < 0.9 * better.optimization.initial_energy
    better.write(tmp_path / name)
    again = session.mesh(tmp_path / name)
    assert (again.regions, again.boundaries) == (mesh.regions, mesh.boundaries)
    assert_close(again.quality().shapes, better.quality().shapes, 1e-10)


def test_writing_warns_of_losses_and_refuses_other_formats(session, tmp_path):
    mesh = session.mesh(sumfac.Box([2, 2])).refined_at([0])
    with pytest.warns(UserWarning, match="name"):
        mesh.write(tmp_path / "hanging.mesh")
    with pytest.raises(ValueError, match=r"\.msh, \.mesh, \.vtu"):
        mesh.write(tmp_path / "mesh.stl")


def test_a_mesh_goes_to_pyvista(session):
    pytest.importorskip("pyvista")
    mesh = session.mesh(sumfac.Box([3, 2], upper=[6, 1]))
    grid = mesh.to_pyvista()
    assert grid.n_cells == mesh.n_cells
    assert_close(grid.bounds, [0, 6, 0, 1, 0, 0])
