"""Probes, extremes and the peak."""

import numpy as np
import pytest
from command import DATA, at, heat, held, near, on, probed, solid, solve
from grids import FLAT, SOLID, box, dimension, ring, ticks

UPPER = {"upper": lambda x, y, *z: y > 0.5}


def layers(shape):
    dim = dimension(shape)
    return box(shape, [2, 1, 1][:dim], [2, 2, 1][:dim], regions=UPPER)


@pytest.mark.parametrize("shape", FLAT + SOLID)
def test_stress_is_not_averaged_across_materials(shape):
    dim = dimension(shape)
    seam, below, above = ([0.7, y, 0.4][:dim] for y in (0.5, 0.49, 0.51))
    found = solve(
        layers(shape),
        2,
        solid(1000, 0),
        held("xmin"),
        held("xmax", x=0.02),
        material=[on("upper", youngs_modulus=5000)],
        probes=[below, above],
        probe=[at(seam, "stress[0, 0]", region=own) for own in ("body", "upper")],
        extreme=[
            {"name": "all", "of": "von_mises"},
            {"name": "lower", "of": "von_mises", "region": "body"},
        ],
    )
    assert probed(found) == near([10, 50])
    for probe, stress in zip(found["probes"], [10, 50], strict=True):
        assert probe["stress"] == near(np.diag([stress, 0, 0]))
        assert probe["von_mises"] == near(stress)
        assert probe["value"] == near([0.007, 0, 0][:dim])
    both, lower = found["extremes"]
    assert (both["min"]["value"], both["min"]["region"]) == (near(10), "body")
    assert (both["max"]["value"], both["max"]["region"]) == (near(50), "upper")
    assert (lower["name"], lower["max"]["value"]) == ("lower", near(10))
    assert (found["peak"]["value"], found["peak"]["region"]) == (near(50), "upper")
    assert found["error_estimate"] < 1e-6


@pytest.mark.parametrize("shape", FLAT + SOLID)
def test_flux_is_not_averaged_across_materials(shape):
    dim = dimension(shape)
    seam = [1, 0.5, 0][:dim]
    found = solve(
        layers(shape),
        1,
        heat(2),
        on("xmin", dirichlet=10),
        held("xmax"),
        material=[on("upper", diffusion=7)],
        probes=[[0.3, 0.45, 0.2][:dim]],
        probe=[at(seam, "flux", region=own) for own in ("body", "upper")],
    )
    assert probed(found) == near(np.outer([10, 35], np.eye(dim)[0]))
    assert found["probes"][0]["flux"] == near([10, 0, 0][:dim])
    assert found["error_estimate"] < 1e-6


def test_a_jump_in_temperature_alone_separates_materials():
    found = solve(
        layers("triangle"),
        2,
        solid(1000, 0, expansion=1e-3, temperature=0),
        held(["xmin", "xmax"], x=0),
        held("ymin", y=0),
        material=[on("upper", temperature=10)],
        probe=[at([1, 0.5], "stress[0, 0]", region=own) for own in ("body", "upper")],
    )
    assert probed(found) == near([0, -10])


def test_recovered_flux_is_continuous_and_better_than_a_cells_own():
    found = solve(
        box("quadrilateral", [1, 1], [8, 1]),
        1,
        heat(1, forcing=2),
        held(["xmin", "xmax"]),
        probes=[[0.25 - 1e-9, 0.5], [0.25 + 1e-9, 0.5]],
    )
    assert [probe["flux"] for probe in found["probes"]] == near([[-0.5, 0]] * 2, 1e-6)


@pytest.mark.parametrize("shape", FLAT)
def test_extremes_have_their_places(shape):
    field = "x * (2 - x) + y * (1 + x)"
    found = solve(
        layers(shape),
        2,
        heat(1, forcing=2),
        on("all", dirichlet=f"{field} - x / 2"),
        extreme=[{"of": "u + x / 2 - x * y"}, {"of": "u", "region": "body"}],
    )
    whole, lower = found["extremes"]
    assert whole["max"] == {"value": near(2), "at": near([1, 1]), "region": "upper"}
    assert lower["min"] == {"value": near(-1), "at": near([2, 0]), "region": "body"}
    assert lower["max"] == {"value": near(1.5), "at": near([1, 0.5]), "region": "body"}


@pytest.mark.parametrize("shape", FLAT)
def test_a_tube_under_pressure_has_lames_stresses(shape):
    radial, hoop = (1 - 4 / 1.4**2) / 3, (1 + 4 / 1.4**2) / 3
    turn = np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
    found = solve(
        ring(shape, ticks(1, 2, 3), 8),
        4,
        solid(),
        held(["ymin", "ymax"], normal=0),
        on("xmin", pressure=1),
        probes=[1.4 * turn[:2, 0]],
    )
    stress = turn @ np.diag([radial, hoop, 0.2]) @ turn.T
    assert found["probes"][0]["stress"] == near(stress, 1e-3)
    peak = np.sqrt(((8 / 3) ** 2 + 1.2**2 + (5 / 3 - 0.2) ** 2) / 2)
    assert found["peak"]["value"] == found["peak_von_mises"] == near(peak, 5e-3)
    assert np.linalg.norm(found["peak"]["at"]) == near(1, 1e-4)


def test_pyramids_recover_a_linear_flux():
    found = solve(
        DATA / "reference/helmholtz_hex_pyramid_tet_p3.msh",
        2,
        heat(3),
        on("all", dirichlet="x^2 - y^2 + x * z"),
        extreme=[{"of": "norm(flux + 3 * [2 * x + z, -2 * y, x])"}],
    )
    assert found["extremes"][0]["max"]["value"] < 1e-6
    assert found["error_estimate"] < 1e-6
