"""Supports along the normal, on inclined and curved faces."""

import numpy as np
import pytest
from command import at, held, near, on, probed, solid, solve
from grids import FLAT, SOLID, box, dimension, grid, ring, rotation, ticks


def inclined(shape):
    dim = dimension(shape)
    turn = rotation(dim)
    mesh = box(shape, [2, 1, 1][:dim], [2, 2, 1][:dim], place=lambda *x: turn @ x)
    return mesh, turn, ["xmin", "ymin", "zmin"][:dim]


@pytest.mark.parametrize("shape", FLAT + SOLID)
@pytest.mark.parametrize(
    "pull", [on("xmax", pressure=-10), held("xmax", normal=0.02)], ids=["load", "value"]
)
def test_an_inclined_bar_slides_on_its_planes(shape, pull):
    mesh, turn, planes = inclined(shape)
    dim = len(turn)
    point = np.array([1.3, 0.6, 0.8][:dim])
    found = solve(
        mesh,
        2,
        solid(plane="stress") if dim == 2 else solid(),
        *(held(plane, normal=0) for plane in planes),
        pull,
        probes=[turn @ point],
    )
    (probe,), axis = found["probes"], turn[:, 0]
    assert probe["value"] == near(turn @ (point * [0.01, -0.003, -0.003][:dim]))
    assert np.array(probe["stress"])[:dim, :dim] == near(10 * np.outer(axis, axis))
    reactions = [own["value"] for own in found["reactions"][:dim]]
    assert reactions == near(np.outer([-10, 0, 0][:dim], axis))
    assert found["balance"]["imbalance"] < 1e-8


@pytest.mark.parametrize("shape", ["triangle", "hexahedron"])
def test_one_group_with_corners_holds_each_side(shape):
    mesh, turn, _ = inclined(shape)
    found = solve(
        mesh,
        2,
        solid(expansion=1e-3, temperature=4),
        held("all", normal=0),
        extreme=[{"of": "norm(u)"}],
        probes=[turn @ np.ones(len(turn))],
    )
    assert found["extremes"][0]["max"]["value"] < 1e-9
    assert found["probes"][0]["stress"] == near(-10 * np.eye(3))


@pytest.mark.parametrize("shape", [*FLAT, "hexahedron", "tetrahedron"])
def test_a_tube_is_widened_inside_a_rigid_sleeve(shape):
    """u = a (4 / r - r)"""
    dim, a = dimension(shape), 0.01
    heights = [[0, 0.3]] if dim == 3 else []
    found = solve(
        ring(shape, [1, 1.4, 2], 5, *heights, angle=1),
        3,
        {"kind": "elasticity", "lambda": 300, "mu": 200},
        held(["ymin", "ymax", "xmax", *["zmin", "zmax"] * len(heights)], normal=0),
        held("xmin", normal=-3 * a),
        probes=[[1.2, 0.9, 0.1][:dim]],
    )
    radial = np.array([0.8, 0.6, 0][:dim])
    assert found["probes"][0]["value"] == near(a * (4 / 1.5 - 1.5) * radial, 2e-3)
    pressure = a * (1000 + 400 * 4) * (0.3 if heights else 1)
    push = pressure * np.array([np.sin(1), 1 - np.cos(1), 0][:dim])
    assert found["reactions"][1]["value"] == near(push, 2e-3)


@pytest.mark.parametrize("shape", FLAT)
def test_a_ring_slides_round_in_its_bearing(shape):
    """Only weak springs resist the moment, so that any friction would show."""
    found = solve(
        ring(shape, [1, 2], 12, angle=2 * np.pi),
        3,
        solid(),
        held("xmin", normal=0),
        on("xmax", moment=1, robin=1),
        probes=[[1, 0]],
    )
    assert found["probes"][0]["value"] == near([0, 1 / (16 * np.pi)], 2e-3)
    assert abs(found["reactions"][0]["moment"]) < 2e-3


@pytest.mark.parametrize("shape", ["quadrilateral", "triangle"])
def test_a_ring_that_may_turn_in_its_bearing_is_solved(shape):
    found = solve(
        ring(shape, [1, 1.4, 2], 16, angle=2 * np.pi),
        3,
        {"kind": "elasticity", "lambda": 300, "mu": 200},
        held("xmax", normal=0),
        on("xmin", pressure=26),
        probes=[[1, 0]],
    )
    assert found["probes"][0]["value"][0] == near(0.03, 2e-3)


def test_a_normal_support_meets_one_along_an_axis():
    found = solve(
        ring("triangle", [1, 1.4, 2], 4, angle=1),
        3,
        {"kind": "elasticity", "lambda": 300, "mu": 200},
        held("ymin", y=0),
        held("ymax", normal=0),
        held("xmax"),
        on("xmin", pressure=26),
        probe=[at([1, 0], "u"), at([np.cos(1), np.sin(1)], "u")],
    )
    assert probed(found) == near(
        [[0.03, 0], [0.03 * np.cos(1), 0.03 * np.sin(1)]], 2e-3
    )
    assert found["reactions"][0]["value"][0] == 0


def test_normal_supports_beside_hanging_nodes():
    turn = rotation(3)
    mesh = grid(
        "hexahedron",
        ticks(0, 2, 2),
        [0, 1],
        [0, 1],
        place=lambda *x: turn @ x,
        regions={"fine": lambda x, y, z: x > 1},
    )
    found = solve(
        mesh,
        2,
        solid(),
        held(["xmin", "ymin", "zmin"], normal=0),
        held("xmax", normal=0.02),
        refine=["fine"],
        extreme=[{"of": "von_mises"}],
    )
    ends = found["extremes"][0]
    assert [ends["min"]["value"], ends["max"]["value"]] == near([10, 10])
    assert found["reactions"][1]["value"] == near(10 * turn[:, 0])
