"""Steady heat: convection, radiation, and constants that depend on the temperature."""

import numpy as np
import pytest
from command import at, flows, heat, held, near, on, probed, root, solve
from grids import FLAT, SOLID, box, dimension, grid, ring, rotation, ticks

SIGMA = 5.670374419e-8
SHAPES = [*FLAT, "tetrahedron", "hexahedron+prism"]


def wall(shape, count=2, **options):
    """One thick, with an area of 2."""
    dim = dimension(shape)
    return box(shape, [1, 2, 1][:dim], [count, 1, 1][:dim], **options)


def across(shape, *depths):
    return [at([x, 0.7, 0.4][: dimension(shape)], "u") for x in depths]


@pytest.mark.parametrize("shape", FLAT + SOLID)
def test_a_wall_of_two_layers_between_two_fluids(shape):
    found = solve(
        wall(shape, regions={"wool": lambda x, *_: x > 0.5}),
        1,
        heat(5),
        on("xmin", convection={"coefficient": 10, "ambient": 100}),
        on("xmax", convection={"coefficient": 5, "ambient": 30}),
        material=[on("wool", diffusion=0.5)],
        probe=across(shape, 0, 0.5, 1),
    )
    assert probed(found) == near([95, 90, 40])
    assert flows(found) == near([100, -100])
    assert found["balance"]["imbalance"] < 1e-8


def test_the_balance_has_sources_sinks_and_thickness():
    found = solve(
        wall("triangle"),
        6,
        heat(1, mass=4, forcing=12, thickness=0.1),
        held("xmin"),
        probe=across("triangle", 1),
    )
    assert probed(found) == near([3 - 3 / np.cosh(2)], 1e-5)
    balance, lost = found["balance"], 0.2 * 6 * np.tanh(2)
    assert [balance[key] for key in ("body", "supports", "absorbed")] == near(
        [2.4, -lost, 2.4 - lost], 1e-6
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("zero", [0, -273.15], ids=["kelvin", "celsius"])
def test_a_wall_radiates_and_convects(shape, zero):
    radiation = {"emissivity": 0.8, "ambient": 300 + zero, "absolute_zero": zero}
    found = solve(
        wall(shape),
        2,
        heat(20),
        on("xmin", dirichlet=1000 + zero),
        on(
            "xmax",
            radiation=radiation,
            convection={"coefficient": 10, "ambient": 280 + zero},
        ),
        probe=across(shape, 1),
    )

    def losses(t):
        return np.array([10 * (t - 280), 0.8 * SIGMA * (t**4 - 300**4)])

    surface = root(lambda t: 20 * (1000 - t) - losses(t).sum(), 300, 1000)
    assert probed(found) == near([surface + zero])
    assert flows(found) == near(-2 * losses(surface))
    assert found["reactions"][0]["value"] == near(2 * losses(surface).sum())


@pytest.mark.parametrize("shape", ["quadrilateral", "tetrahedron"])
@pytest.mark.parametrize(
    ("ambient", "zero", "flux"), [(0, 0, 1400), (3, -273.15, 1400), (1500, 0, -1e3)]
)
def test_radiation_alone_sets_the_level(shape, ambient, zero, flux):
    radiation = {"emissivity": 0.5, "ambient": ambient + zero, "absolute_zero": zero}
    found = solve(
        wall(shape),
        1,
        heat(20),
        on("xmin", flux=flux),
        on("xmax", radiation=radiation),
        probe=across(shape, 0, 1),
    )
    surface = (flux / (0.5 * SIGMA) + ambient**4) ** 0.25 + zero
    assert probed(found) == near([surface + flux / 20, surface])
    assert flows(found) == near([2 * flux, -2 * flux], 1e-6)


def test_a_body_with_no_source_takes_the_temperature_of_its_surroundings():
    found = solve(
        wall("triangle"),
        2,
        heat(20),
        on("all", radiation={"emissivity": 0.5, "ambient": 400}),
        probe=across("triangle", 0.5),
    )
    assert probed(found) == near([400])


@pytest.mark.parametrize("shape", SHAPES)
def test_a_conductivity_in_u_follows_kirchhoffs_transform(shape):
    """The integral of the conductivity, u + u^2 / 20, is linear in x."""
    found = solve(
        wall(shape, 4),
        4,
        heat("1 + u / 10"),
        on("xmin", dirichlet=10),
        on("xmax", dirichlet=30),
        probes=[[0.5, 1, 0.5][: dimension(shape)]],
    )
    (probe,) = found["probes"]
    assert probe["value"] == near(np.sqrt(100 + 20 * 45) - 10, 1e-5)
    assert probe["flux"] == near([-60, 0, 0][: dimension(shape)], 1e-3)
    assert [own["value"] for own in found["reactions"]] == near([-120, 120], 1e-5)


def test_a_steep_conductivity_in_one_material():
    """The flux is 50: exp(u) falls by that per length, and then 25 u does."""
    found = solve(
        wall("quadrilateral", 8, regions={"plain": lambda x, y: x > 0.5}),
        5,
        heat("exp(u)"),
        on("xmin", flux=50),
        on("xmax", dirichlet=1),
        material=[on("plain", diffusion=25)],
        probe=across("quadrilateral", 0, 0.5),
    )
    assert probed(found) == near([np.log(np.exp(2) + 25), 2], 1e-6)


def test_a_conductivity_that_falls_with_the_absolute_temperature():
    found = solve(
        wall("triangle", 4),
        4,
        heat("3000 / u"),
        on("xmin", flux=3000),
        on("xmax", convection={"coefficient": 30, "ambient": 300}),
        probe=across("triangle", 0, 1),
    )
    assert probed(found) == near([400 * np.e, 400], 1e-6)


@pytest.mark.parametrize("shape", ["triangle", "hexahedron"])
def test_a_conductivity_along_its_own_axes(shape):
    dim = dimension(shape)
    axes, own, slope = rotation(dim).T, np.diag([5, 2, 1][:dim]), [1, -2, 3][:dim]
    found = solve(
        wall(shape),
        2,
        heat(own, axes=axes),
        on("all", dirichlet=f"dot({slope}, position)"),
        probes=[[0.5] * dim],
    )
    assert found["probes"][0]["flux"] == near(-axes.T @ own @ axes @ slope)


@pytest.mark.parametrize("shape", FLAT)
def test_an_axisymmetric_pipe(shape):
    found = solve(
        grid(shape, ticks(1, 2, 3), [0, 0.5]),
        4,
        heat(3, plane="axisymmetric"),
        on("xmin", dirichlet=100),
        on("xmax", convection={"coefficient": 4, "ambient": 20}),
        probe=[at([2, 0.2], "u")],
    )
    per_length = 2 * np.pi * 80 / (np.log(2) / 3 + 1 / 8)
    assert found["volume"] == near(1.5 * np.pi)
    assert found["reactions"][0]["value"] == near(per_length / 2, 1e-6)
    assert probed(found) == near([20 + per_length / (16 * np.pi)], 1e-5)


@pytest.mark.parametrize("shape", FLAT)
def test_an_axisymmetric_rod_is_heated_within_and_radiates(shape):
    found = solve(
        box(shape, [0.1, 0.1], [2, 1]),
        2,
        heat(5, plane="axisymmetric", forcing=1e5),
        on("xmax", radiation={"emissivity": 1, "ambient": 0}),
        probes=[[0, 0.05], [0.1, 0.05]],
    )
    surface = (5e3 / SIGMA) ** 0.25
    assert [own["value"] for own in found["probes"]] == near([surface + 50, surface])
    assert [own["flux"] for own in found["probes"]] == near([[0, 0], [5e3, 0]], 1e-6)
    assert found["balance"]["body"] == near(100 * np.pi)
    assert found["error_estimate"] < 1e-6


def test_an_axisymmetric_hollow_sphere():
    found = solve(
        ring("triangle", ticks(1, 2, 3), 6),
        3,
        heat(3, plane="axisymmetric"),
        on("xmin", dirichlet=1),
        held("xmax"),
        integral=[{"name": "area", "of": 1, "boundary": "xmax"}],
    )
    assert found["reactions"][0]["value"] == near(12 * np.pi, 1e-4)
    assert found["integrals"]["area"] == near(8 * np.pi, 1e-4)
