"""Problems from files and from keywords."""

import json
import subprocess

import numpy as np
import pytest
from support import DATA, assert_close

import sumfac
from sumfac.server import find_binary

SHEET = """degree = 2
probes = [[2, 1]]
[physics]
kind = "elasticity"
plane = "stress"
youngs_modulus = 100
poisson_ratio = 0.5
[[boundary]]
on = "xmin"
dirichlet = { x = 0 }
[[boundary]]
on = "ymin"
dirichlet = { y = 0 }
[[boundary]]
on = "xmax"
traction = [5, 0]
[[integral]]
name = "energy"
of = "inner(stress, strain) / 2"
"""
KEYS = {
    "degree": 2,
    "probes": np.array([[2, 1]]),
    "physics": {
        "kind": "elasticity",
        "plane": "stress",
        "youngs_modulus": np.float32(100),
        "poisson_ratio": 0.5,
    },
    "boundary": [
        {"on": "xmin", "dirichlet": {"x": 0}},
        {"on": "ymin", "dirichlet": {"y": 0}},
        {"on": "xmax", "traction": (5, 0), "pressure": None},
    ],
    "integral": [{"name": "energy", "of": "inner(stress, strain) / 2"}],
}
BOX = sumfac.Box([2, 1], upper=[2, 1])


@pytest.fixture
def problem(session, tmp_path):
    session.mesh(BOX).write(tmp_path / "sheet.msh")
    path = tmp_path / "sheet.toml"
    path.write_text(f'\ufeffmesh = "sheet.msh"\r\n{SHEET}', encoding="utf-8")
    return path


def numbers(summary):
    return [
        *summary["probes"][0]["value"],
        *summary["reactions"][0]["value"],
        *summary["integral"],
        summary["integrals"]["energy"],
        summary["peak_von_mises"],
        summary["n_dofs"],
    ]


def test_a_file_keywords_and_the_command_agree(session, problem):
    command = [find_binary(), "solve", "--json", problem]
    printed = json.loads(
        subprocess.run(command, capture_output=True, check=True).stdout
    )
    from_file = sumfac.solve(problem).summary
    assert printed.keys() - from_file.keys() == {"seconds", "warnings"}
    expected = [0.1, -0.025, -5, 0, 0.1, -0.025, 0.25, 5, 30]
    for summary in printed, from_file, session.solve(mesh=BOX, **KEYS).summary:
        np.testing.assert_allclose(numbers(summary), expected, atol=1e-8)


def test_a_result_knows_the_models_names(session, problem):
    result = session.solve(problem)
    np.testing.assert_allclose(result.evaluate("von_mises").numpy(), 5)
    np.testing.assert_allclose(result.integral("strain[2, 2]"), -0.05)
    np.testing.assert_allclose(
        result.integral("stress * normal", on="xmax"), [5, 0], atol=1e-8
    )
    np.testing.assert_allclose(result.probe([2, 0]), [0.1, 0], atol=1e-9)
    own = result.space.integral("stress", result.u, coefficients={"stress": 7})
    assert own == pytest.approx(14)
    with pytest.raises(sumfac.InvalidArgumentError):
        result.write_vtu(problem)


def test_a_result_goes_to_pyvista(session, problem):
    pytest.importorskip("pyvista")
    grid = session.solve(problem).to_pyvista()
    assert set(grid.point_data) == {"displacement", "stress", "von_mises"}
    np.testing.assert_allclose(grid["von_mises"], 5)


def test_mistakes_name_their_keys(session):
    mesh = session.mesh(BOX)
    rubber = [{"on": "all", "poisson_ratio": 0.7}]
    with pytest.raises(ValueError, match=r"material\[0\]: poisson_ratio is 0.7"):
        sumfac.solve(mesh=mesh, material=rubber, **KEYS)
    with pytest.raises(ValueError, match="degre"):
        session.solve(mesh=mesh, degre=2, **KEYS)
    with pytest.raises(ValueError, match="refinements"):
        session.solve(mesh=mesh, refinements="two", **KEYS)
    with pytest.raises(TypeError, match="mesh="):
        session.solve(**KEYS)
    with pytest.raises(sumfac.NotConvergedError):
        hurried = {"max_iterations": 1, "preconditioner": "none"}
        session.solve(mesh=mesh, solver=hurried, **KEYS)


def test_the_field_is_the_key_at_fault(session):
    mesh = session.mesh(BOX)
    mistakes = {
        "solver.method": {"solver": {"method": "foo"}},
        "boundary[0].on": {"boundary": [{"on": "nowhere", "dirichlet": 0}]},
    }
    for field, keys in mistakes.items():
        with pytest.raises(sumfac.InvalidArgumentError) as refusal:
            session.solve(mesh=mesh, **(KEYS | keys))
        assert refusal.value.field == field


def test_a_column_counts_in_the_entry_of_a_list(session):
    space = session.setup(BOX, 1)
    with pytest.raises(ValueError, match=r'column 5 of entry \[1\]\[1\], "qq":'):
        space.helmholtz(diffusion=[[1, 0], [0, "1 + qq"]])


def test_operators_and_loads_know_constants_that_differ_by_material(session):
    result = session.solve(
        mesh=DATA / "meshes/lblock_save_all_hex8_v41_ascii.msh",
        degree=1,
        physics={"kind": "helmholtz", "diffusion": 1, "forcing": 1},
        material=[{"on": "rubber", "diffusion": 5, "forcing": 2}],
        boundary=[{"on": "base", "dirichlet": 1}],
    )
    solver = result.space.helmholtz(diffusion="diffusion").solver()
    assert_close(solver.solve("forcing"), np.asarray(result.u), 1e-7)
