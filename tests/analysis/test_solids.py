"""Orthotropy, thermal stress and axisymmetry."""

import numpy as np
import pytest
from command import at, held, near, on, probed, solid, solve
from grids import FLAT, SOLID, box, dimension, grid, ring, rotation, ticks

MODULI, RATIOS, SHEAR = [140, 10, 20], [0.3, 0.25, 0.4], [5, 7, 3]
PAIRS = [(0, 1), (0, 2), (1, 2)]
ORTHOTROPIC = solid(MODULI, RATIOS, shear_modulus=SHEAR)
STRESS = np.array([[3.0, 1, -2], [1, -1, 0.5], [-2, 0.5, 2]])


def in_3d(axes):
    whole = np.eye(3)
    whole[: len(axes), : len(axes)] = axes
    return whole


def orthotropic_strain(stress, axes):
    own, compliance = axes @ stress @ axes.T, np.diag(1 / np.array(MODULI))
    strain = np.zeros((3, 3))
    for (i, j), ratio, shear in zip(PAIRS, RATIOS, SHEAR, strict=True):
        compliance[i, j] = compliance[j, i] = -ratio / MODULI[i]
        strain[i, j] = strain[j, i] = own[i, j] / (2 * shear)
    return axes.T @ (strain + np.diag(compliance @ np.diag(own))) @ axes


def evenly_stressed(shape, physics, stress, **keys):
    dim = dimension(shape)
    return solve(
        box(shape, [1] * dim, [2, 1, 1][:dim]),
        2,
        physics,
        on("all", traction=f"{stress[:dim, :dim].tolist()} * normal"),
        probe=[at([0.3] * dim, name) for name in ("stress", "strain")],
        **keys,
    )


@pytest.mark.parametrize("shape", SOLID)
def test_an_orthotropic_block_along_its_axes(shape):
    axes = rotation(3).T
    found = evenly_stressed(shape, ORTHOTROPIC | {"axes": 2 * axes}, STRESS)
    assert probed(found)[0] == near(STRESS.ravel())
    assert probed(found)[1] == near(orthotropic_strain(STRESS, axes).ravel())


@pytest.mark.parametrize("shape", FLAT)
@pytest.mark.parametrize("plane", ["stress", "strain"])
def test_an_orthotropic_sheet_or_slice_along_its_axes(shape, plane):
    axes, stress = in_3d(rotation(2).T), STRESS * in_3d(np.ones((2, 2))) * [1, 1, 0]
    if plane == "strain":
        stress[2, 2] = -MODULI[2] * orthotropic_strain(stress, axes)[2, 2]
    physics = ORTHOTROPIC | {"axes": axes[:2, :2], "plane": plane}
    found = evenly_stressed(shape, physics, stress)
    assert probed(found)[0] == near(stress.ravel())
    assert probed(found)[1] == near(orthotropic_strain(stress, axes).ravel())


def test_an_orthotropic_material_beside_an_isotropic_one():
    found = solve(
        box("triangle", [2, 1], [2, 1], regions={"ply": lambda x, y: x > 1}),
        2,
        solid(50, 0, plane="stress"),
        held("xmin"),
        on("xmax", traction=[1, 0]),
        material=[
            on("ply", youngs_modulus=[140, 10], shear_modulus=5, axes=[[0, 1], [-1, 0]])
        ],
        probe=[at([x, 0.5], "u[0]") for x in (1, 2)],
    )
    assert probed(found) == near([0.02, 0.12])


def test_a_wound_ring_has_axes_that_turn():
    """With a hoop modulus four times the radial one, the stresses go as r and r^-3."""
    found = solve(
        ring("quadrilateral", ticks(1, 2, 4), 6),
        4,
        solid([10, 40], 0.1, shear_modulus=5, plane="stress")
        | {"axes": [["x", "y"], ["-y", "x"]]},
        held(["ymin", "ymax"], normal=0),
        on("xmin", pressure=15),
        probe=[at([r, 0], "stress[1, 1]") for r in (1, 2)],
    )
    assert probed(found) == near([34, 8], 2e-3)


def test_a_free_orthotropic_block_expands_along_its_axes():
    axes, expansion = rotation(3).T, np.array([1e-3, 5e-3, 2e-3])
    physics = ORTHOTROPIC | {"axes": axes, "expansion": expansion, "temperature": 30}
    found = evenly_stressed(
        "hexahedron", physics | {"reference_temperature": 20}, STRESS
    )
    strain = orthotropic_strain(STRESS, axes) + axes.T @ np.diag(10 * expansion) @ axes
    assert probed(found) == near([STRESS.ravel(), strain.ravel()])


@pytest.mark.parametrize(
    ("shape", "plane", "stresses"),
    [
        ("hexahedron+prism", {}, [-50, 0, 0]),
        ("triangle", {"plane": "stress"}, [-50, 0, 0]),
        ("quadrilateral", {"plane": "strain"}, [-50 / 0.7, 0, -50 / 0.7]),
    ],
)
def test_a_warm_bar_between_walls(shape, plane, stresses):
    dim = dimension(shape)
    found = solve(
        box(shape, [2, 1, 1][:dim], [2, 1, 1][:dim]),
        2,
        solid(expansion=1e-3, temperature=70, reference_temperature=20, **plane),
        held("xmin", x=0),
        held("xmax", x=0),
        probes=[[0.5] * dim],
    )
    assert found["probes"][0]["stress"] == near(np.diag(stresses))
    forces = [own["value"][0] for own in found["reactions"]]
    assert forces == near([-stresses[0], stresses[0]])
    assert found["balance"]["imbalance"] < 1e-8


@pytest.mark.parametrize("shape", ["triangle", "hexahedron"])
def test_a_linear_temperature_bends_a_free_body_without_stress(shape):
    dim = dimension(shape)
    found = solve(
        box(shape, [2, 1, 1][:dim], [2, 1, 1][:dim]),
        2,
        solid(expansion=1e-3, **({"plane": "stress"} if dim == 2 else {})),
        heat={
            "diffusion": 1,
            "boundary": [held("ymin"), on("ymax", dirichlet=100)],
        },
        probe=[at([1, 0.3, 0.5][:dim], of) for of in ("temperature", "strain[0, 0]")],
    )
    assert probed(found) == pytest.approx([30, 0.03])
    assert found["peak_von_mises"] < 1e-5
    assert found["warnings"] == []
    assert found["error_estimate"] < 1e-2


def test_a_bimetal_strip_has_timoshenkos_curvature():
    found = solve(
        box("triangle", [10, 1], [10, 2], regions={"brass": lambda x, y: y > 0.5}),
        3,
        solid(plane="stress", expansion=1e-5, temperature=100),
        held("xmin", x=0),
        material=[on("brass", expansion=2e-5)],
        probe=[at([1, y], "strain[0, 0]") for y in (0, 1)]
        + [at([1, 0.5], "stress[0, 0]", region=own) for own in ("body", "brass")],
    )
    below, above, *stresses = probed(found)
    assert above - below == near(1.5e-3, 1e-4)
    assert stresses == near([0.5, -0.5], 1e-4)


def test_heat_has_its_own_materials_and_may_be_nonlinear():
    """The flux is 15, and u + u^2 / 20 falls by that over the second half."""
    found = solve(
        box("quadrilateral", [2, 1], [6, 1], regions={"cold": lambda x, y: x > 1}),
        4,
        solid("1000", 0, plane="stress", expansion=1e-3),
        held(["ymin", "ymax"], y=0),
        held("xmin", x=0),
        heat={
            "diffusion": 3,
            "material": [on("cold", diffusion="1 + u / 10")],
            "boundary": [on("xmin", flux=15), held("xmax")],
        },
        probe=[at([x, 0.5], "stress[1, 1]") for x in (0, 1)],
    )
    assert probed(found) == near([-15, -10], 1e-5)


def test_heat_flows_through_the_solids_thickness():
    found = solve(
        box("quadrilateral", [2, 1], [2, 1], regions={"thin": lambda x, y: x > 1}),
        2,
        solid(plane="stress", expansion=1e-3, thickness=3),
        held("xmin"),
        material=[on("thin", thickness=1)],
        heat={
            "diffusion": 1,
            "thickness": 3,
            "material": [on("thin", thickness=1)],
            "boundary": [held("xmin"), on("xmax", dirichlet=4)],
        },
        probe=[at([1, 0.5], "temperature")],
    )
    assert probed(found) == near([1])


@pytest.mark.parametrize("shape", FLAT)
def test_an_axisymmetric_tube_with_closed_ends(shape):
    found = solve(
        grid(shape, ticks(1, 2, 4), [0, 0.5]),
        4,
        solid(plane="axisymmetric"),
        held("ymin", y=0),
        on("xmin", pressure=3),
        on("ymax", force=[0, 3 * np.pi]),
        probes=[[1, 0.25]],
    )
    (probe,) = found["probes"]
    assert probe["stress"] == near(np.diag([-3, 1, 5]), 1e-3)
    assert probe["value"] == near([5.6e-3, 0.25 * 0.4e-3], 1e-5)
    assert found["reactions"][0]["value"][1] == near(-3 * np.pi)
    assert found["balance"]["imbalance"] < 1e-8


@pytest.mark.parametrize("shape", FLAT)
def test_an_axisymmetric_column_has_finite_stress_on_its_axis(shape):
    """It hangs by an even traction, and nothing holds its axis."""
    found = solve(
        box(shape, [1, 2], [2, 2]),
        2,
        solid(plane="axisymmetric", density=2, gravity=[0, -10]),
        on("ymax", traction=[0, 40]),
        on("xmax", pressure=5),
        probes=[[0, 1], [0.6, 0.5]],
    )
    stresses = [np.diag([-5, 20, -5]), np.diag([-5, 10, -5])]
    assert [own["stress"] for own in found["probes"]] == near(stresses)
    assert found["balance"]["body"][1] == near(-40 * np.pi)
    assert (found["null_dimension"], found["warnings"]) == (1, [])
    assert found["error_estimate"] < 1e-6


def test_an_axisymmetric_tube_is_hot_inside():
    found = solve(
        grid("triangle", ticks(0.1, 0.2, 4), [0, 0.03]),
        4,
        solid(210e9, plane="axisymmetric", expansion=12e-6),
        held(["ymin", "ymax"], y=0),
        heat={"diffusion": 50, "boundary": [on("xmin", dirichlet=100), held("xmax")]},
        probe=[at([x, 0.01], "stress[2, 2]") for x in (0.1, 0.2)],
    )
    assert probed(found) == near([-220.315e6, 139.685e6], 5e-4)


def test_an_axisymmetric_tube_is_wound_around_its_third_axis():
    found = solve(
        grid("quadrilateral", ticks(1, 2, 4), [0, 0.5]),
        4,
        solid([10, 7, 40], 0, shear_modulus=5, plane="axisymmetric"),
        held("ymin", y=0),
        on("xmin", pressure=15),
        probe=[at([r, 0], "stress[2, 2]") for r in (1, 2)],
    )
    assert probed(found) == near([34, 8], 1e-5)
