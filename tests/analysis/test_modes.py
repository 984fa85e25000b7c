"""Vibration and buckling."""

import re
from pathlib import Path

import numpy as np
import pytest
from command import DATA, at, heat, held, near, on, probed, root, solid, solve
from grids import FLAT, SOLID, box, dimension, grid, ring, rotation, ticks

# With a depth of 1, E I is 1 and so is the mass per length.
BEAM = solid(12, 0, density=1)
LENGTH = 60


def beam(shape, **options):
    dim = dimension(shape)
    return box(shape, [LENGTH, 1, 1][:dim], [8, 1, 1][:dim], **options)


def beam_frequencies(*roots):
    return (np.array(roots) / LENGTH) ** 2 / (2 * np.pi)


@pytest.mark.parametrize("shape", FLAT)
def test_a_square_membrane_has_double_values(shape):
    found = solve(
        box(shape, [np.pi] * 2, [3, 3]),
        6,
        heat(6, density=2),
        held("all"),
        modes={"count": 8},
    )
    values = 3 * np.array([2, 5, 5, 8, 10, 10, 13, 13])
    assert found["eigenvalues"] == near(values, 1e-4)
    assert found["frequencies"] == near(np.sqrt(values) / (2 * np.pi), 1e-4)


@pytest.mark.parametrize("shape", SOLID)
def test_a_free_cube_has_a_zero_and_triple_values(shape):
    found = solve(
        box(shape, [np.pi] * 3, [2, 2, 2]), 4, heat(capacity=1), modes={"count": 8}
    )
    assert found["eigenvalues"] == near([0, 1, 1, 1, 2, 2, 2, 3], 2e-3)


def test_a_count_may_cut_through_a_repeated_value_or_take_all():
    mesh = box("hexahedron", [np.pi] * 3, [1, 1, 1])
    found = solve(mesh, 6, heat(density=1), held("all"), modes={"count": 2})
    assert found["eigenvalues"] == near([3, 6], 1e-3)
    found = solve(mesh, 1, heat(density=1), modes={"count": 8})
    assert found["eigenvalues"] == near(
        12 / np.pi**2 * np.array([0, 1, 1, 1, 2, 2, 2, 3])
    )


def test_shapes_have_unit_mass_and_are_written():
    found = solve(
        box("quadrilateral", [np.pi, 1], [3, 1]),
        6,
        heat(density=2),
        held(["xmin", "xmax"]),
        modes={"count": 2},
        probe=[at([0.5, 0.5], "abs(u)")],
        integral=[{"name": "mass", "of": "density * u^2"}],
        outputs=["shapes.npy", "shapes.vtu"],
    )
    assert [own["integrals"]["mass"] for own in found["modes"]] == near([1, 1])
    values = np.abs(np.sin([[0.5], [1]])) / np.sqrt(np.pi)
    assert [probed(own) for own in found["modes"]] == near(values, 1e-4)
    rows = np.load("shapes.npy")
    shapes = np.sin(np.outer(rows[:, 0], [1, 2])) / np.sqrt(np.pi)
    assert np.abs(rows[:, 2:]) == near(np.abs(shapes), 1e-4)
    names = re.findall(rb'Name="([^"]*)"', Path("shapes.vtu").read_bytes())
    assert sum(b"mode" in name for name in names) >= 2


@pytest.mark.parametrize("shape", FLAT)
def test_a_cantilevers_frequencies(shape):
    found = solve(beam(shape), 4, BEAM, held("xmin"), modes={"count": 3})
    expected = beam_frequencies(1.875104, 4.694091, 7.854757)
    assert found["frequencies"] == pytest.approx(expected, 5e-3)


def test_a_free_beam_has_three_rigid_motions():
    found = solve(beam("triangle"), 4, BEAM | {"thickness": 0.1}, modes={"count": 5})
    assert found["frequencies"] == near(
        beam_frequencies(0, 0, 0, 4.730041, 7.853205), 5e-3
    )
    assert max(found["frequencies"][:3]) < 1e-4 * found["frequencies"][3]


def test_a_free_square_bar_has_six_rigid_motions_and_a_pair():
    found = solve(beam("hexahedron"), 3, BEAM, modes={"count": 8})
    assert found["frequencies"] == near(
        beam_frequencies(*[0] * 6, 4.730041, 4.730041), 3e-3
    )
    assert found["frequencies"][6] == near(found["frequencies"][7], 1e-6)


def test_two_loose_bodies_have_their_own_rigid_motions():
    mesh = box("triangle", [3, 1], [3, 1], keep=lambda x, y: not 1 < x < 2)
    values = solve(mesh, 3, BEAM, modes={"count": 8})["eigenvalues"]
    assert values == near([0] * 6 + [values[7]] * 2, 1e-6)


def test_pyramids_have_a_free_bodys_modes():
    mesh = DATA / "reference/helmholtz_hex_pyramid_tet_p3.msh"
    values = solve(mesh, 1, BEAM, modes={"count": 7})["eigenvalues"]
    assert values == near([0] * 6 + [values[6]])
    assert values[6] > 0.1


def test_an_inclined_rod_on_a_spring():
    """It slides between two planes, so that k tan(k) is the spring's stiffness."""
    turn = rotation(2)
    found = solve(
        box("triangle", [1, 0.1], [4, 1], place=lambda *x: turn @ x),
        4,
        solid(1, 0, density=1),
        held(["ymin", "ymax"], normal=0),
        on("xmin", robin=2),
        modes={"count": 2},
    )
    waves = [root(lambda k: k * np.tan(k) - 2, n, n + 1.5) for n in (0, np.pi)]
    assert found["eigenvalues"] == near(np.square(waves), 1e-6)


def test_a_stiff_block_bounces_on_soft_springs():
    found = solve(
        box("quadrilateral", [2, 1], [2, 1]),
        2,
        solid(1e7, density=3),
        on("ymin", robin=[[0, 0], [0, 6]]),
        modes={"count": 3},
    )
    assert found["eigenvalues"] == near([0, 6 * (8 / 12) / 2.5, 2], 1e-5)


def test_an_axisymmetric_drum_and_ring():
    found = solve(
        box("triangle", [1, 0.1], [4, 1]),
        4,
        heat(density=1, plane="axisymmetric"),
        held("xmax"),
        modes={"count": 2},
    )
    assert found["eigenvalues"] == near(np.square([2.404826, 5.520078]), 1e-4)
    found = solve(
        grid("quadrilateral", [1.99, 2.01], [0, 0.02]),
        2,
        solid(8, density=2, plane="axisymmetric"),
        modes={"count": 3},
    )
    assert found["eigenvalues"] == near([0, 0.5, 1], 1e-3)


def test_loads_and_held_values_do_not_change_modes():
    def modes(*boundary):
        mesh = box("triangle", [2, 1], [2, 1])
        return solve(mesh, 2, BEAM, *boundary, modes={"count": 2}, probes=[[0, 0.5]])

    loaded = modes(on("xmin", dirichlet=1), on("xmax", force=[1, 0]))
    assert loaded["eigenvalues"] == near(modes(held("xmin"))["eigenvalues"])
    assert loaded["modes"][0]["probes"][0]["value"] == pytest.approx([0, 0])
    assert "not used" in loaded["warnings"][0]


def buckling(count):
    return {"count": count, "buckling": True}


@pytest.mark.parametrize("shape", [*FLAT, "hexahedron", "tetrahedron"])
def test_eulers_load_of_a_cantilever(shape):
    dim = dimension(shape)
    push = on("xmax", force=[-1e-4, 0, 0][:dim])
    found = solve(beam(shape), 3, solid(12, 0), held("xmin"), push, modes=buckling(2))
    euler = (np.pi / (2 * LENGTH)) ** 2 / 1e-4
    assert found["load_factors"] == pytest.approx(
        [euler, euler * (9, 1)[dim - 2]], 3e-3
    )
    assert found["reactions"][0]["value"] == near([1e-4, 0, 0][:dim], 1e-6)


def test_a_simply_supported_square_plate_buckles():
    found = solve(
        box(
            "hexahedron",
            [10, 10, 0.1],
            [3, 3, 2],
            edges={"hinge": lambda x, y, z: (x, z) == (0, 0.05)},
            points={"corner": lambda *x: x == (0, 0, 0.05)},
        ),
        3,
        solid(12, 0),
        held(["xmin", "xmax", "ymin", "ymax"], z=0),
        held("hinge", x=0),
        held("corner", y=0),
        on(["xmin", "xmax"], traction="-normal"),
        modes=buckling(1),
    )
    assert found["load_factors"] == near([4 * np.pi**2 * 0.01**2], 5e-3)


def test_a_column_buckles_under_its_weight():
    physics = BEAM | {"gravity": [-1, 0], "plane": "stress", "thickness": 0.2}
    found = solve(beam("triangle"), 4, physics, held("xmin"), modes=buckling(1))
    assert found["load_factors"] == near([7.83735 / LENGTH**3], 2e-3)


@pytest.mark.parametrize(
    ("physics", "end"),
    [({"expansion": 1e-5, "temperature": 1}, 0), ({}, [-1e-5 * LENGTH, 0])],
    ids=["warmed", "shortened"],
)
def test_a_clamped_strut_buckles_at_a_strain(physics, end):
    found = solve(
        beam("quadrilateral"),
        4,
        solid(12, 0, plane="stress", **physics),
        held("xmin"),
        on("xmax", dirichlet=end),
        modes=buckling(1),
    )
    assert found["load_factors"] == near([(2 * np.pi / LENGTH) ** 2 / 12e-5], 5e-3)


@pytest.mark.parametrize("shape", ["quadrilateral", "triangle"])
@pytest.mark.parametrize(
    ("load", "factor"),
    [
        ({"pressure": "dot(normal, position) / 100"}, 3),
        ({"traction": "-position / 100"}, 4),
    ],
)
def test_a_ring_buckles_sooner_if_the_pressure_follows(shape, load, factor):
    """Half the load is on each side, so that it acts at the mean radius."""
    found = solve(
        ring(shape, [49.5, 50.5], 12),
        4,
        solid(12, 0),
        held(["ymin", "ymax"], normal=0),
        on(["xmin", "xmax"], **load),
        modes=buckling(1),
    )
    assert found["load_factors"] == near([factor / 50**3], 2e-3)
    assert found["warnings"] == []


def test_a_whole_ring_on_soft_springs_buckles_in_a_pair():
    found = solve(
        ring("quadrilateral", [19.5, 20.5], 24, angle=2 * np.pi),
        3,
        solid(12, 0),
        on("xmax", pressure=1, robin=1e-7),
        modes=buckling(2),
    )
    assert found["load_factors"] == near([3 / 20**3] * 2, 1e-2)


def test_an_axisymmetric_clamped_plate_buckles():
    found = solve(
        grid("quadrilateral", ticks(0, LENGTH, 6), [0, 1]),
        4,
        solid(12, 0, plane="axisymmetric"),
        on("xmax", dirichlet=[-LENGTH / 12, 0]),
        modes=buckling(1),
    )
    assert found["load_factors"] == near([(3.831706 / LENGTH) ** 2], 3e-3)


def test_a_pulled_bar_has_no_small_positive_factor():
    found = solve(
        beam("quadrilateral"),
        3,
        solid(12, 0),
        held("xmin"),
        on("xmax", force=[1, 0]),
        modes=buckling(1),
    )
    assert found["load_factors"] == near([-((np.pi / (2 * LENGTH)) ** 2)], 3e-3)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("shape", ["triangle", "tetrahedron"])
def test_a_sleeve_turns_and_slides_freely_in_an_unevenly_meshed_bore(shape, degree):
    def place(r, phi, *z):
        phi += 0.2 * np.sin(2 * phi) * (1 + 0.5 * sum(z))
        return (r * np.cos(phi), r * np.sin(phi), *z)

    heights = [[0, 0.5, 1]][: dimension(shape) - 2]
    mesh = grid(shape, [1, 1.5], ticks(0, 4, 12), *heights, place=place, order=2)
    physics, free = solid(1, 0.3, density=1), dimension(shape) - 1
    found = solve(mesh, degree, physics, held("xmin", normal=0), modes={"count": 3})
    assert found["null_dimension"] == free
    assert found["eigenvalues"][free] > 1e-3


@pytest.mark.parametrize("supports", [[], [held("xmax")]], ids=["free", "held"])
def test_a_mass_of_low_rank_has_only_so_many_modes(supports):
    mesh = box("quadrilateral", [1, 0.25], [4, 1])
    string = heat(1, density="x < 0.25")
    few, all_ = (
        solve(mesh, 1, string, *supports, modes={"count": count}) for count in (3, 7)
    )
    assert len(all_["eigenvalues"]) == 4
    assert all_["eigenvalues"][:3] == near(few["eigenvalues"])
