"""Large strains, with follower pressure and load steps."""

from pathlib import Path

import numpy as np
import pytest
from command import at, flows, held, near, on, probed, root, solid, solve
from grids import SOLID, box, grid, ring, ticks

NEO_HOOKEAN = {"kind": "neo_hookean", "c10": 0.5, "bulk_modulus": 20}
MOONEY_RIVLIN = {"kind": "mooney_rivlin", "c10": 0.4, "c01": 0.1, "bulk_modulus": 20}
LAWS = pytest.mark.parametrize(
    "law", [NEO_HOOKEAN, MOONEY_RIVLIN], ids=lambda law: law["kind"]
)
PLANES = held(["xmin", "ymin", "zmin"], normal=0)


def nominal_stresses(law, *stretches):
    """The energy's derivatives, by complex steps."""

    def energy(own):
        volume = own.prod()
        squares = own**2 * volume ** (-2 / 3)
        distortion = (
            law["c10"] * squares.sum() + law.get("c01", 0) * (1 / squares).sum()
        )
        return distortion + law["bulk_modulus"] / 2 * (volume - 1) ** 2

    return np.array([energy(stretches + 1e-30j * e).imag * 1e30 for e in np.eye(3)])


def uniaxial(law, stretch):
    """The stretch across, and the nominal stress."""
    guess = stretch**-0.5
    side = root(
        lambda s: nominal_stresses(law, stretch, s, s)[1], 0.8 * guess, 1.3 * guess
    )
    return side, nominal_stresses(law, stretch, side, side)[0]


@LAWS
@pytest.mark.parametrize("shape", SOLID)
def test_a_block_is_pulled_to_three_times_its_length(law, shape):
    side, nominal = uniaxial(law, 3)
    found = solve(
        box(shape, [1, 1, 1], [2, 1, 1]),
        1,
        law,
        PLANES,
        held("xmax", x=2),
        probes=[[1, 1, 1]],
        probe=[at([0.5] * 3, "strain[0, 0]")],
    )
    assert found["probes"][0]["value"] == near([2, side - 1, side - 1])
    assert found["probes"][0]["stress"] == near(np.diag([nominal / side**2, 0, 0]))
    assert probed(found) == near([4])
    reaction = found["reactions"][1]
    assert reaction["value"] == near([nominal, 0, 0])
    assert reaction["moment"] == near(nominal * side / 2 * np.array([0, 1, -1]))
    assert found["load_share"] == 1


@LAWS
@pytest.mark.parametrize("stretch", [0.8, 2])
@pytest.mark.parametrize("key", ["traction", "force", "pressure"])
def test_only_a_pressure_acts_on_the_deformed_area(law, stretch, key):
    side, nominal = uniaxial(law, stretch)
    load = -nominal / side**2 if key == "pressure" else [nominal, 0, 0]
    found = solve(
        box("hexahedron", [1, 1, 1], [1, 1, 1]),
        2,
        law,
        PLANES,
        on("xmax", **{key: load}),
        probe=[at([1, 1, 1], "u")],
    )
    assert probed(found) == near([[stretch - 1, side - 1, side - 1]], 1e-6)
    assert flows(found) == near([[nominal, 0, 0]], 1e-6)
    assert found["balance"]["imbalance"] < 1e-7


def test_small_loads_give_the_linear_answer():
    def bent(kind):
        found = solve(
            box("quadrilateral+triangle", [4, 1], [4, 1]),
            3,
            solid(210e9, density=7800, gravity=[0, -10], thickness=0.1)
            | {"kind": kind},
            held("xmin"),
            on("ymax", pressure=1e3),
            probes=[[2, 1]],
        )
        return found["probes"][0], found["reactions"][0]

    for ours, linear in zip(bent("neo_hookean"), bent("elasticity"), strict=True):
        for key in ours.keys() - {"on"}:
            assert ours[key] == near(linear[key], 1e-3)


def test_a_slender_cantilever_follows_the_elastica():
    """Bisshopp and Drucker's values for P L^2 / E I = 2."""
    found = solve(
        box("quadrilateral", [50, 1], [8, 1]),
        4,
        solid(12, 0) | {"kind": "neo_hookean"},
        held("xmin"),
        on("xmax", force=[0, 2 / 50**2]),
        probe=[at([50, 0.5], "u / 50")],
    )
    assert probed(found) == near([[-0.16064, 0.49346]], 2e-3)
    lever = 50 * (1 + probed(found)[0][0])
    assert found["reactions"][0]["moment"] == near(-2 / 50**2 * lever, 1e-4)


def tube_pressure(stretch):
    """For an incompressible tube with radii 1 and 2 and a shear modulus of 1."""
    outer = np.sqrt(3 + stretch**2) / 2
    return np.log(stretch / outer) + (outer**-2 - stretch**-2) / 2


@LAWS
@pytest.mark.parametrize("shape", ["quadrilateral", "triangle", "axisymmetric"])
def test_a_tube_is_inflated(law, shape):
    law, radii = law | {"bulk_modulus": 500}, [1, 1.3, 2]
    if shape == "axisymmetric":
        mesh, law = grid("quadrilateral", radii, [0, 0.5]), law | {"plane": shape}
    else:
        mesh = ring(shape, radii, 2, angle=0.5)
    found = solve(
        mesh,
        4,
        law,
        held(["ymin", "ymax"], normal=0),
        on("xmin", pressure=tube_pressure(1.5)),
        probe=[at([1, 0], "u[0]")],
    )
    assert probed(found) == near([0.5], 5e-3)


def test_a_pressure_past_the_limit_keeps_the_finished_steps():
    """A thin balloon bears at most 2 t / r (1 / s - 1 / s^7), at a stretch s of 7^(1/6)."""
    limit = 2 * 0.02 * (7 ** (-1 / 6) - 7 ** (-7 / 6))
    found = solve(
        ring("quadrilateral", [0.99, 1.01], 3),
        2,
        NEO_HOOKEAN | {"bulk_modulus": 200, "plane": "axisymmetric"},
        held(["ymin", "ymax"], normal=0),
        on("xmin", pressure=2 * limit),
        probe=[at([1, 0], "u[0]")],
        outputs=["kept.vtu"],
        status=1,
    )
    assert not found["converged"] and found["load_steps"] > 1
    assert found["load_share"] == near(0.5, 0.02)
    assert probed(found) == near([7 ** (1 / 6) - 1], 0.1)
    assert "load" in found["failure"]
    assert found["balance"]["imbalance"] < 1e-6
    assert Path("kept.vtu").exists()


def test_a_nearly_incompressible_balloon_takes_few_iterations():
    found = solve(
        ring("quadrilateral", [0.99, 1.01], 3),
        2,
        NEO_HOOKEAN | {"bulk_modulus": 200, "plane": "axisymmetric"},
        held(["ymin", "ymax"], normal=0),
        on("xmin", pressure=2 * 0.02 * (1 / 1.1 - 1.1**-7)),
        probe=[at([1, 0], "u[0]")],
    )
    assert probed(found) == near([0.1], 0.02)
    assert found["iterations"] < 100


def test_two_rubbers_in_series():
    stiff = NEO_HOOKEAN | {"c10": 2}
    nominal = nominal_stresses(NEO_HOOKEAN, 1.2, 1, 1)[0]
    other = root(lambda s: nominal_stresses(stiff, s, 1, 1)[0] - nominal, 1, 2)
    found = solve(
        grid("triangle", ticks(0, 2, 2), [0, 1], regions={"stiff": lambda x, y: x > 1}),
        2,
        NEO_HOOKEAN,
        held(["xmin", "ymin", "ymax"], normal=0),
        on("xmax", traction=[nominal, 0]),
        material=[on("stiff", c10=2)],
        probe=[at([x, 0.5], "u[0]") for x in (1, 2)],
    )
    assert probed(found) == near([0.2, other - 0.8])
