"""Totals, body forces and thickness, with their reactions and the balance."""

import numpy as np
import pytest
from command import at, flows, held, near, on, probed, solid, solve
from grids import FLAT, SOLID, box, dimension, grid, ring, ticks

SHEET = solid(plane="stress")


@pytest.mark.parametrize("shape", FLAT + SOLID)
def test_a_force_and_a_moment_on_a_face_give_a_beams_stress(shape):
    dim = dimension(shape)
    mesh = grid(shape, *[[0, 1, 3], [0, 0.3, 1], [0, 2]][:dim])
    area, moment = dim - 1, 5 if dim == 2 else [0, 4, 5]
    found = solve(
        mesh,
        2,
        solid(1000, 0),
        held("xmin"),
        on("xmax", force=[6, 0, 0][:dim], moment=moment),
        probe=[at([2.2, 0.9, 0.5][:dim], "stress[0, 0]")],
    )
    about_y = 4 * -0.5 / (8 / 12) if dim == 3 else 0
    assert probed(found) == near([6 / area - 5 * 0.4 / (area / 12) + about_y])
    (reaction,) = found["reactions"]
    assert reaction["value"] == near([-6, 0, 0][:dim])
    assert reaction["moment"] == near(3 - 5 if dim == 2 else [0, -6 - 4, 3 - 5])
    assert found["balance"]["imbalance"] < 1e-8


@pytest.mark.parametrize("shape", SOLID)
@pytest.mark.parametrize(
    ("group", "centre", "moment"),
    [
        ("xmax", [3, 0.5, 1], [7, -2, 3]),
        ("edge", [3, 1, 1], [7, -2, 0]),
        ("corner", [3, 1, 2], None),
        ("corners", [3, 0.5, 1], [7, -2, 3]),
    ],
)
def test_reactions_balance_totals(shape, group, centre, moment):
    mesh = grid(
        shape,
        [0, 3],
        [0, 1],
        [0, 0.5, 2],
        edges={"edge": lambda x, y, z: (x, y) == (3, 1)},
        points={
            "corner": lambda *x: x == (3, 1, 2),
            "corners": lambda x, y, z: x == 3 and z != 0.5,
        },
    )
    force = np.array([1, -2, 3])
    load = on(group, force=force, **({"moment": moment} if moment else {}))
    found = solve(mesh, 2, solid(), held("xmin"), load)
    (reaction,) = found["reactions"]
    assert reaction["value"] == near(-force)
    assert reaction["moment"] == near(-np.cross(centre, force) - (moment or 0))
    assert np.sum(flows(found), 0) == near(force)
    assert found["balance"]["supports"] == near(-force)


def test_a_twisted_round_tube():
    found = solve(
        ring("hexahedron", [1, 1.5], 12, [0, 2], angle=2 * np.pi),
        2,
        solid(2600),
        held("zmin"),
        on("zmax", moment=[0, 0, 3]),
        probes=[[1.5, 0, 2]],
    )
    polar = np.pi / 2 * (1.5**4 - 1)
    (probe,) = found["probes"]
    assert probe["value"] == near([0, 1.5 * 3 * 2 / (1000 * polar), 0], 2e-3)
    assert probe["stress"][1][2] == near(3 * 1.5 / polar, 5e-3)


@pytest.mark.parametrize("shape", FLAT)
def test_a_beam_on_two_points_shares_a_point_load(shape):
    places = {"left": (0, 0), "right": (4, 0), "load": (1, 1)}
    points = {name: lambda *x, own=own: x == own for name, own in places.items()}
    found = solve(
        box(shape, [4, 1], [4, 1], points=points),
        3,
        SHEET | {"thickness": 0.1},
        held("left"),
        held("right", y=0),
        on("load", force=[0, -8]),
    )
    assert [own["value"] for own in found["reactions"]] == near([[0, 6], [0, 2]])
    assert [own["moment"] for own in found["reactions"]] == near([0, 8])


@pytest.mark.parametrize("shape", FLAT + SOLID)
def test_a_column_of_two_materials_bears_its_weight(shape):
    dim = dimension(shape)
    upper = {"upper": lambda x, y, *z: y > 1}
    found = solve(
        box(shape, [1, 2, 1][:dim], [1, 2, 1][:dim], regions=upper),
        2,
        solid(1000, 0, density=3, gravity=[0, -10, 0][:dim]),
        held("ymin"),
        material=[on("upper", density=1)],
        probe=[at([0.5, y, 0.5][:dim], "stress[1, 1]") for y in (0, 0.5, 1.5)],
    )
    assert probed(found) == near([-40, -25, -5])
    assert found["balance"]["body"] == near([0, -40, 0][:dim])
    assert found["reactions"][0]["moment"] == near(20 if dim == 2 else [-20, 0, 20])


def spinning_hoop_stress(r, ratio=0.3):
    """In a disc with radii 1 and 2, where the density times the speed squared is 18."""
    return 18 * (3 + ratio) / 8 * (5 + 4 / r**2 - (1 + 3 * ratio) / (3 + ratio) * r**2)


@pytest.mark.parametrize("shape", FLAT)
def test_a_spinning_disc(shape):
    found = solve(
        ring(shape, ticks(1, 2, 3), 8),
        4,
        SHEET | {"density": 2, "rotation": 3, "thickness": 0.1},
        held(["ymin", "ymax"], normal=0),
        probe=[at([r, 0], "stress[1, 1]") for r in (1, 1.5, 2)],
    )
    assert probed(found) == near(spinning_hoop_stress(np.array([1, 1.5, 2])), 2e-3)
    assert found["balance"]["body"] == near([0.1 * 18 * 7 / 3] * 2, 1e-4)


def test_a_spinning_disc_in_3d_and_about_its_axis():
    physics = solid(1000, 0, density=2)
    expected = near([spinning_hoop_stress(1.5, 0)], 1e-3)
    found = solve(
        ring("hexahedron", ticks(1, 2, 2), 6, [0, 0.2]),
        4,
        physics | {"rotation": [0, 0, 3]},
        held(["ymin", "ymax", "zmin"], normal=0),
        probe=[at([1.5, 0, 0.1], "stress[1, 1]")],
    )
    assert probed(found) == expected
    found = solve(
        grid("triangle", ticks(1, 2, 4), [0, 0.2]),
        4,
        physics | {"rotation": 3, "plane": "axisymmetric"},
        held("ymin", y=0),
        probe=[at([1.5, 0.1], "stress[2, 2]")],
    )
    assert probed(found) == expected


def test_a_blade_turns_about_a_centre_beside_it():
    found = solve(
        box("triangle", [2, 1], [2, 1]),
        3,
        solid(density=2, rotation=3, rotation_centre=[-4, 0.5]),
        held("xmin"),
    )
    assert found["reactions"][0]["value"] == near([-18 * 2 * 5, 0])


@pytest.mark.parametrize("shape", ["quadrilateral", "triangle"])
@pytest.mark.parametrize(
    "load", [{"force": [6, 0]}, {"traction": [30, 0]}, {"pressure": -30}]
)
def test_a_stepped_sheet_has_a_thickness_by_material(shape, load):
    found = solve(
        box(shape, [2, 2], [2, 2], regions={"thin": lambda x, y: x > 1}),
        2,
        solid(1000, 0, plane="stress", thickness=0.5),
        held("xmin"),
        on("xmax", **load),
        material=[on("thin", thickness=0.1)],
        probe=[at([1, 0.7], "stress[0, 0]", region=own) for own in ("body", "thin")],
        integral=[{"name": "energy", "of": "inner(stress, strain) / 2"}],
    )
    assert probed(found) == near([6, 30])
    assert found["reactions"][0]["value"] == near([-6, 0])
    assert found["integrals"]["energy"] == near(6 * 0.036 / 2)
    assert found["error_estimate"] < 1e-6


def test_a_force_is_an_even_traction_on_a_tapered_edge():
    found = solve(
        box("quadrilateral", [2, 1], [2, 2]),
        2,
        solid(1000, 0, plane="stress", thickness="1 + y"),
        held("xmin"),
        on("xmax", force=[3, 0]),
        extreme=[{"of": "stress[0, 0]"}],
    )
    assert [found["extremes"][0][end]["value"] for end in ("min", "max")] == near(
        [2, 2]
    )


def test_springs_take_their_part_of_the_balance():
    found = solve(
        box("triangle", [2, 1], [2, 1]),
        2,
        solid(1000, 0, plane="stress", thickness=0.5),
        held("xmin"),
        on("xmax", robin=1500, force=[8, 0]),
    )
    by_key = {own["key"]: own["value"] for own in found["balance"]["boundaries"]}
    assert by_key == {"force": near([8, 0]), "robin": near([-6, 0])}
    assert found["reactions"][0]["value"] == near([-2, 0])


def test_a_free_body_takes_totals_that_balance():
    found = solve(
        box("tetrahedron", [2, 1, 1], [2, 1, 1]),
        2,
        solid(),
        on("xmin", force=[-3, 0, 0], moment=[0, 0, 1]),
        on("xmax", force=[3, 0, 0], moment=[0, 0, -1]),
        probes=[[1, 1, 0.5]],
    )
    assert (found["null_dimension"], found["warnings"]) == (6, [])
    assert found["probes"][0]["stress"] == near(np.diag([9, 0, 0]))
