"""Each load case equals a solve of its own."""

import numpy as np
import pytest
from command import at, flows, heat, held, near, on, probed, solid, solve
from grids import box, dimension, rotation

AIR = {"coefficient": 3, "ambient": 20}


def reactions(summary):
    """Of each group's last support."""
    by_group = {own["on"][0]: own["value"] for own in summary["reactions"]}
    return np.array([by_group[name] for name in sorted(by_group)])


def compare(mesh, physics, shared, cases, **keys):
    tables = [{"name": name, **own} for name, own in cases.items()]
    found = solve(mesh, 2, physics, *shared, case=tables, **keys)
    assert [own["name"] for own in found["cases"]] == list(cases)
    for ours, case in zip(found["cases"], cases.values(), strict=True):
        values = {key: own for key, own in case.items() if key != "boundary"}
        boundaries = [*shared, *case.get("boundary", [])]
        alone = solve(mesh, 2, physics | values, *boundaries, **keys)
        for key in ("integral", "l2_norm", "error_estimate"):
            assert ours[key] == near(alone[key], 1e-6), (ours["name"], key)
        for key in ours["probes"][0]:
            assert ours["probes"][0][key] == near(alone["probes"][0][key], 1e-6)
        assert len(flows(ours)) == len(flows(alone))
        assert reactions(ours) == pytest.approx(reactions(alone), abs=1e-6)
        assert ours["balance"]["imbalance"] < 1e-7


@pytest.mark.parametrize("shape", ["quadrilateral+triangle", "tetrahedron"])
def test_cases_of_a_solid(shape):
    dim = dimension(shape)
    down = [0, -1, 0][:dim]
    compare(
        box(shape, [2, 1, 1][:dim], [2, 2, 1][:dim]),
        solid(density=2, expansion=1e-3, temperature=0),
        [held("xmin"), held("xmax", x=0), on("ymax", pressure=0.5)],
        {
            "weight": {"gravity": down},
            "tip": {"boundary": [on("xmax", force=down)]},
            "settled": {"boundary": [held("xmax", x=0.01)]},
            "shared loads alone": {},
            "warm and turning": {
                "temperature": "9 * y",
                "rotation": 1 if dim == 2 else down,
            },
            "on springs": {"boundary": [on("ymin", robin=100)]},
        },
        probes=[[1.2, 0.8, 0.3][:dim]],
    )


def test_cases_of_heat():
    compare(
        box("triangle", [2, 1], [2, 2]),
        heat(2, forcing=1),
        [on("xmin", dirichlet=50), on("ymin", convection=AIR)],
        {
            "windy": {"boundary": [on("xmax", convection=AIR)]},
            "hotter": {"boundary": [on("xmin", dirichlet="80 + y")]},
            "gale": {"boundary": [on("xmax", convection=AIR | {"coefficient": 30})]},
            "heated": {"forcing": 40, "boundary": [on("ymax", flux=5)]},
            "glowing": {
                "boundary": [on("xmax", radiation={"emissivity": 1, "ambient": 300})]
            },
            "plain": {},
        },
        probes=[[1.2, 0.8]],
    )


def test_cases_of_rubber_start_afresh():
    compare(
        box("quadrilateral", [2, 1], [2, 1]),
        solid(10, density=1) | {"kind": "neo_hookean"},
        [held("xmin"), on("ymin", pressure=0.05)],
        {
            "pulled": {"boundary": [on("xmax", force=[3, 0])]},
            "pressed": {"boundary": [on("ymax", pressure=0.2)]},
            "weight": {"gravity": [0, -0.3]},
        },
        probes=[[1.2, 0.8]],
    )


def test_cases_of_a_heated_solid_on_a_normal_support():
    turn = rotation(2)
    compare(
        box("triangle", [2, 1], [2, 1], place=lambda *x: turn @ x),
        solid(expansion=1e-3),
        [held("xmin"), held("xmax", normal=0)],
        {"moved": {"boundary": [on("xmin", dirichlet=0.01)]}, "still": {}},
        heat={"diffusion": 1, "forcing": 5, "boundary": [held("xmin")]},
        probes=[turn @ [1.2, 0.8]],
    )


def test_a_cases_gravity_acts_in_every_material():
    found = solve(
        box("triangle", [2, 1], [2, 1], regions={"lead": lambda x, y: x > 1}),
        2,
        solid(density=1, gravity=[0, -1]),
        held("xmin"),
        material=[on("lead", density=4)],
        case=[{"name": "landing", "gravity": [0, -3]}, {"name": "parked"}],
    )
    reactions = [own["reactions"][0]["value"] for own in found["cases"]]
    assert reactions == near([[0, 15], [0, 5]])


def test_the_output_has_every_case():
    pulls = [{"name": f"{k} N", "boundary": [on("xmax", force=[k, 0])]} for k in (1, 5)]
    found = solve(
        box("quadrilateral", [2, 1], [2, 1]),
        2,
        solid(1000, 0),
        held("xmin"),
        case=pulls,
        probe=[at([2, 1], "u[0]")],
        outputs=["cases.npy"],
    )
    assert [probed(own) for own in found["cases"]] == near([[2e-3], [1e-2]])
    rows = np.load("cases.npy")
    assert rows[:, 2:] == near(np.outer(rows[:, 0], [1e-3, 0, 5e-3, 0]))


def test_a_case_that_fails_keeps_those_before_it():
    found = solve(
        box("quadrilateral", [1, 1], [1, 1]),
        1,
        solid(),
        held("xmin", x=0),
        case=[
            {"name": "held", "boundary": [on("xmax", force=[1, 0])]},
            {"name": "adrift", "boundary": [on("xmax", force=[0, 1])]},
        ],
        status=1,
    )
    assert found["cases"][0]["reactions"][0]["value"] == near([-1, 0])
    assert "case[1]" in found["failure"]
