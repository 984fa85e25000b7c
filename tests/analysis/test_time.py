"""Heat and solids in time."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command import at, flows, heat, held, history, near, on, probed, solid, solve
from grids import FLAT, box, dimension, rotation

SIGMA = 5.670374419e-8
# Its first mode is sin(x), with a frequency of one radian.
ROD = solid(2, 0, density=2)


def bar(shape="quadrilateral", count=2, **options):
    dim = dimension(shape)
    return box(shape, [np.pi / 2, 1, 1][:dim], [count, 1, 1][:dim], **options)


def follow(physics, *boundary, shape="quadrilateral", degree=5, of="u", **time):
    """The summary, the times, and the history at the bar's end."""
    found = solve(
        bar(shape),
        degree,
        physics,
        *boundary,
        time=time,
        probe=[at([np.pi / 2, 0.5, 0.5][: dimension(shape)], of, name="end")],
        outputs=["history.csv"],
    )
    times, *_, values = history("history.csv").values()
    return found, times, values


def cooling(**time):
    _, t, u = follow(heat(2, capacity=2), held("xmin"), initial="sin(x)", end=2, **time)
    return np.abs(u - np.exp(-t))


def driven(**time):
    """u = (1 + x) sin(3 t)"""
    _, t, u = follow(
        heat(
            "1 + t",
            capacity="2 + sin(t)",
            forcing="(6 + 3 * sin(t)) * (1 + x) * cos(3 * t)",
        ),
        on("xmin", dirichlet="sin(3 * t)"),
        on(
            "xmax",
            convection={
                "coefficient": "2 + 2 * t",
                "ambient": "(1.5 + x) * sin(3 * t)",
            },
        ),
        degree=1,
        end=2,
        **time,
    )
    return np.abs(u / (1 + np.pi / 2) - np.sin(3 * t))


def nonlinear(**time):
    """u = x exp(-t)"""
    _, t, u = follow(
        heat(
            "1 + u",
            capacity="2 + u",
            forcing="w = x * exp(-t); -(2 + w) * w - exp(-2 * t)",
        ),
        held("xmin"),
        on("xmax", flux="(1 + x * exp(-t)) * exp(-t)"),
        degree=1,
        initial="x",
        end=2,
        **time,
    )
    return np.abs(u / (np.pi / 2) - np.exp(-t))


def swinging(rayleigh=(0, 0), physics=ROD, size=1, **time):
    _, t, u = follow(
        physics,
        held("xmin"),
        of="u[0]",
        initial=[f"{size} * sin(x)", 0],
        initial_velocity=[f"{size} * sin(x)", 0],
        rayleigh=rayleigh,
        end=6,
        **time,
    )
    decay = sum(rayleigh) / 2
    speed = np.sqrt(1 - decay**2)
    wave = np.cos(speed * t) + (1 + decay) / speed * np.sin(speed * t)
    return np.abs(u / size - np.exp(-decay * t) * wave) / 2


def damped(**time):
    return swinging((0.1, 0.2), **time)


def shaken(**time):
    """u = cos(x / 2) sin(t / 2), by its base and a force on its end."""
    _, t, u = follow(
        ROD,
        on("xmin", dirichlet=["sin(t / 2)", 0]),
        on("xmax", force=["-sin(pi / 4) * sin(t / 2)", 0]),
        of="u[0]",
        initial_velocity=["cos(x / 2) / 2", 0],
        end=6,
        **time,
    )
    return np.abs(u - np.cos(np.pi / 4) * np.sin(t / 2))


COURSES = [cooling, driven, nonlinear, swinging, damped, shaken]


@pytest.mark.parametrize("errors", COURSES)
def test_fixed_steps_are_of_second_order(errors):
    coarse, fine = (errors(step=step).max() for step in (0.05, 0.025))
    assert np.log2(coarse / fine) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("errors", COURSES)
@pytest.mark.parametrize("tolerance", [1e-2, 1e-4])
def test_the_error_follows_the_tolerance(errors, tolerance):
    found = errors(tolerance=tolerance)
    assert found.max() < 3 * tolerance
    assert len(found) < 60 + 10 / np.sqrt(tolerance)


@pytest.mark.parametrize("rayleigh", [(0.3, 0), (0, 0.3)])
def test_each_part_of_rayleighs_damping(rayleigh):
    assert swinging(rayleigh, step=0.05).max() < 1e-3


def test_rubber_swings_as_the_linear_solid_does():
    rubber = ROD | {"kind": "neo_hookean"}
    assert swinging((0.2, 0), rubber, 1e-4, degree=3, step=0.1).max() < 3e-3


@pytest.mark.parametrize("shape", [*FLAT, "tetrahedron", "hexahedron+prism"])
def test_every_shape_of_cell_cools_and_swings(shape):
    assert cooling(shape=shape, degree=3, step=0.1).max() < 1e-2
    wave = ["sin(x)", 0, 0][: dimension(shape)]
    _, t, u = follow(
        ROD,
        held("xmin"),
        shape=shape,
        degree=2,
        of="u[0]",
        initial=wave,
        end=2,
        step=0.2,
    )
    assert u == near(np.cos(t), 2e-2)


@pytest.mark.parametrize("time", [{"step": 0.1}, {}], ids=["fixed", "controlled"])
def test_sudden_heat_does_not_oscillate(time):
    found = solve(
        box("quadrilateral", [1, 1], [8, 1]),
        4,
        heat(capacity=1),
        on("xmin", dirichlet=1),
        time={"end": 1, **time},
        probe=[at([0.03, 0.5], "u", name="skin"), at([1, 0.5], "u", name="far")],
        outputs=["history.csv"],
    )
    columns = history("history.csv")
    skin = columns["skin"][columns["t"] > 1e-3]
    assert np.all(np.diff(skin) > 0) and skin.max() < 1
    far = 1 - 4 / np.pi * np.exp(-(np.pi**2) / 4)
    assert probed(found)[1] == near(far, 1e-2 if time else 3e-4)


def test_a_short_pulse_between_quiet_times_is_absorbed():
    found, _, u = follow(
        heat(100, capacity=2, forcing="40 * (t > 0.5) * (t < 0.55)"), degree=1, end=1
    )
    assert u[-1] == near(1, 1e-3)
    assert found["steps"] < 500


def test_heat_that_enters_is_stored():
    found, *_ = follow(
        heat(capacity=3, thickness=0.5),
        on("xmin", flux="2 * t"),
        degree=2,
        report=[1, 2],
    )
    stored = [3 * own["integral"] for own in found["states"]]
    assert stored == near([0.5, 2], 3e-4)
    assert flows(found) == near([2])
    assert found["balance"]["absorbed"] == near(2, 1e-6)


def test_a_capacity_in_u_stores_its_integral():
    """u + u^2 = 6 t"""
    _, t, u = follow(heat(capacity="1 + 2 * u", forcing=6), degree=1, end=1)
    assert u == near(np.sqrt(0.25 + 6 * t) - 0.5, 3e-4)


def test_a_peak_of_capacity_is_not_stepped_over():
    """A latent heat of 10, at a temperature of 1."""
    capacity = "1 + 10 / (0.05 * sqrt(pi)) * exp(-((u - 1) / 0.05)^2)"
    _, _, u = follow(
        heat(capacity=capacity, forcing=1), degree=1, end=13, tolerance=1e-3
    )
    assert u[-1] == near(3, 2e-2)


def test_a_thin_plate_cools_by_radiation():
    _, t, u = follow(
        heat(1e7, capacity=1e3),
        on(["ymin", "ymax"], radiation={"emissivity": 0.5, "ambient": 0}),
        degree=1,
        initial=1000,
        end=50,
        tolerance=1e-3,
    )
    assert u == near((1e-9 + 3e-3 * SIGMA * t) ** (-1 / 3), 2e-3)


def test_an_axisymmetric_rod_warms_evenly():
    found = solve(
        box("triangle", [1, 1], [2, 1]),
        2,
        heat(capacity=2, plane="axisymmetric"),
        on("xmax", flux=2),
        time={"initial": "x^2", "end": 1, "step": 0.25},
        probes=[[0, 0.5], [1, 0.5]],
    )
    assert [own["value"] for own in found["probes"]] == near([2, 3])


def test_an_undamped_solid_keeps_its_energy():
    found = solve(
        bar("triangle"),
        3,
        ROD | {"poisson_ratio": 0, "thickness": 0.5},
        held("xmin"),
        time={"initial_velocity": ["sin(x)", 0], "end": 20, "step": 0.1},
        integral=[{"name": "stored", "of": "inner(stress, strain) / 2"}],
    )
    totals = [
        own["kinetic_energy"] + own["integrals"]["stored"] for own in found["states"]
    ]
    # The first step has no acceleration to start from, and loses the square of its phase.
    assert totals[:2] == near([np.pi / 8] * 2, 1.1 * 0.1**2)
    assert totals[1:] == near([totals[1]] * (len(totals) - 1), 1e-4)


def test_a_free_body_falls_and_a_shaken_one_pushes_back():
    found, t, u = follow(
        ROD | {"gravity": [0, -10]}, degree=2, of="u[1]", end=1, step=0.1
    )
    assert u == near(-5 * t**2, 1e-3)
    assert found["kinetic_energy"] == near(np.pi * 50, 1e-3)
    found, *_ = follow(
        ROD | {"youngs_modulus": 2e4},
        on("xmin", dirichlet=["t^3", 0]),
        degree=2,
        of="u[0]",
        end=1,
        step=0.01,
    )
    assert found["reactions"][0]["value"] == near([6 * np.pi, 0], 2e-2)
    assert found["balance"]["imbalance"] < 1e-6


def test_a_sudden_load_doubles_the_displacement():
    _, t, u = follow(
        ROD, held("xmin"), on("xmax", pressure=-2), of="u[0]", end=4, tolerance=1e-2
    )
    assert u == near(np.pi - np.abs(np.pi - t), 3e-2)


def test_a_support_that_jumps_gives_no_boundless_energy():
    jump = held("xmax", x="0.01 * (t > 0.5)")
    found, *_ = follow(ROD, held("xmin"), jump, degree=2, of="u[0]", end=1)
    assert found["kinetic_energy"] < 1e-2


@pytest.mark.parametrize("time", [{"step": 0.02}, {}], ids=["fixed", "controlled"])
def test_a_support_that_stops_moving_stops_pushing(time):
    """It pushes with the impedance times its speed, and no wave returns before t = pi."""
    ramp = on("xmin", dirichlet=["min(t, 0.5)", 0])
    found, *_ = follow(ROD, ramp, of="u[0]", report=[0.4, 0.9, 1], **time)
    forces = [own["reactions"][0]["value"][0] for own in found["states"]]
    assert forces == near([2, 0, 0], 0.5)


def test_rubber_spins_freely_through_half_a_turn():
    found = solve(
        box("quadrilateral", [2, 1], [1, 1]),
        2,
        solid(density=1) | {"kind": "neo_hookean"},
        time={"end": np.pi, "step": 0.05, "initial_velocity": ["0.5 - y", "x - 1"]},
        probe=[at([2, 0.5], "u")],
    )
    assert probed(found) == near([[-2, 0]], 5e-3)
    assert found["kinetic_energy"] == near(5 / 12, 5e-3)


def test_slow_warming_and_a_moving_normal_support_give_static_stress():
    turn = rotation(2)
    found = solve(
        bar("triangle", place=lambda *x: turn @ x),
        2,
        solid(1000, 0, density=1e-6, expansion=1e-3, temperature="t^3"),
        held(["xmin", "ymin"], normal=0),
        held("xmax", normal="1.5e-3 * pi * t^3"),
        time={"report": [1, 2], "step": 0.1},
        probe=[at(turn @ [1, 0.5], "stress[0, 0] + stress[1, 1]")],
    )
    assert [probed(own) for own in found["states"]] == near([[2], [16]], 1e-4)


def test_the_history_and_the_series():
    found = solve(
        bar(),
        2,
        heat(capacity=1, forcing=2),
        time={"initial": 1, "step": 0.25, "report": [0, 0.5, 1]},
        probes=[[1, 0.5]],
        probe=[at([1, 0.5], "u + t", name="sum")],
        integral=[{"name": "heat, stored", "of": "capacity * u"}],
        outputs=["run.csv", "run.pvd", "end.npy"],
    )
    assert [own["time"] for own in found["states"]] == [0, 0.5, 1]
    assert (found["time"], found["steps"], found["rejected_steps"]) == (1, 4, 0)
    columns, t = history("run.csv"), np.linspace(0, 1, 5)
    assert columns.pop("t") == near(t)
    assert columns.pop("sum") == near(1 + 3 * t)
    assert columns.pop("heat, stored") == near(np.pi / 2 * (1 + 2 * t))
    assert list(columns.values()) == near([1 + 2 * t])
    entries = ElementTree.parse("run.pvd").findall("Collection/DataSet")
    assert [float(own.get("timestep")) for own in entries] == [0, 0.5, 1]
    assert len({Path(own.get("file")).read_bytes() for own in entries}) == 3
    assert np.load("end.npy")[:, 2] == pytest.approx(3)


@pytest.mark.parametrize(
    ("physics", "boundary"),
    [
        (heat(capacity=1, forcing="1 + (sqrt(0.55 - t) < 0)"), []),
        (
            heat(capacity=1, forcing=1),
            [on("all", dirichlet="t + (sqrt(0.55 - t) < 0)")],
        ),
        (heat("sqrt(0.55 - u)", capacity=1, forcing=1), []),
    ],
    ids=["load", "support", "material"],
)
def test_a_failure_midway_keeps_the_finished_steps(physics, boundary):
    found = solve(
        bar(),
        2,
        physics,
        *boundary,
        time={"end": 1, "step": 0.1},
        probe=[at([1, 0.5], "u", name="middle")],
        outputs=["run.csv", "run.pvd"],
        status=1,
    )
    assert not found["converged"] and "0.6" in found["failure"]
    assert [found["time"], *probed(found)] == near([0.5, 0.5])
    assert history("run.csv")["middle"] == near(np.linspace(0, 0.5, 6))
    assert len(ElementTree.parse("run.pvd").findall("Collection/DataSet")) == 6


@pytest.mark.parametrize("time", [{"step": 0.05}, {}], ids=["fixed", "controlled"])
def test_a_support_that_stands_still_damps_nothing(time):
    still = on("xmin", dirichlet=["1e-9 * min(t, 0.1)", 0])
    start = {"initial": ["sin(x)", 0], "end": 4 * np.pi}
    _, t, u = follow(ROD, still, of="u[0]", **start, **time)
    assert u == near(np.cos(t), 1e-2)


@pytest.mark.parametrize("gap", [1e-16, 1e-12, 1e-8, 1e-4])
@pytest.mark.parametrize("time", [{"step": 0.01}, {}], ids=["fixed", "controlled"])
def test_times_that_nearly_coincide_disturb_nothing(time, gap):
    report = [gap, 0.3, 0.3 + gap, 2 - 2 * gap]
    start = {"initial": ["sin(x)", 0], "end": 2, "report": report}
    found, t, u = follow(ROD, held("xmin"), of="u[0]", **start, **time)
    assert u == near(np.cos(t), 3e-3)
    assert found["kinetic_energy"] == near(np.pi / 4 * np.sin(2) ** 2, 1e-2)


def test_an_early_state_is_right_however_late_the_end():
    start = {"initial": "sin(x)", "report": [1, 1e12]}
    found, *_ = follow(heat(2, capacity=2), held("xmin"), **start)
    assert probed(found["states"][0]) == near([np.exp(-1)], 1e-3)
