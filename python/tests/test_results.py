"""Every kind of study, and what its result offers."""

import json
import re
import subprocess
import time
import tomllib
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy import pi
from support import assert_close, objects_in, start_python

import sumfac
from sumfac import _series
from sumfac.server import find_binary

SOLID = """degree = 2
probes = [[2, 1]]
probe = [{ name = "tip", at = [2, 0], of = "u[0]" }]
extreme = [{ name = "<i>", of = "u[0] + y" }]
integral = [{ name = "energy", of = "inner(stress, strain) / 2" }]
[physics]
kind = "elasticity"
plane = "stress"
youngs_modulus = 100
poisson_ratio = 0
density = 1
[[boundary]]
on = "xmin"
dirichlet = [0, 0]
"""
HEAT = """degree = 4
probes = [[1, 0.5]]
probe = [{ name = "=mid", at = [1, 0.5] }, { name = 'a, "b"', at = [0.5, 0], of = "flux" }]
integral = [{ name = "-heat", of = "1e-5 * u" }]
[physics]
kind = "helmholtz"
diffusion = 4
capacity = 1
[[boundary]]
on = ["xmin", "xmax"]
dirichlet = 0
"""
PULL = '[[boundary]]\non = "xmax"\nforce = [5, 0]\n'
PROBLEMS = {
    "static": SOLID + PULL,
    "cases": SOLID
    + """[[case]]
name = "<b>pull"
boundary = [{ on = "xmax", force = [5, 0] }]
[[case]]
gravity = [10, 0]
""",
    "thermal": SOLID.replace("density", "expansion")
    + """[heat]
diffusion = 1
boundary = [{ on = "all", convection = { coefficient = 3, ambient = 0.01 } }]
""",
    "rubber": SOLID.replace("elasticity", "neo_hookean")
    .replace('plane = "stress"', "")
    .replace("inner(stress, strain) / 2", "stress[0, 0]")
    + PULL,
    "modes": HEAT.replace("capacity", "density") + "[modes]\ncount = 3\n",
    "decay": HEAT + "[modes]\ncount = 3\n",
    "vibration": SOLID.replace("degree = 2", "degree = [2, 4]")
    + "[modes]\ncount = 2\n",
    "buckling": SOLID + PULL.replace("5", "-5") + "[modes]\ncount = 2\nbuckling = true",
    "cooling": HEAT
    + '[time]\nend = 0.1\ninitial = "sin(pi * x / 2)"\nreport = [0, 1e-5, 0.05]',
    "motion": SOLID + PULL + "[time]\nend = 0.1\nstep = 0.025\nrayleigh = [0.1, 0]",
    "stopped": HEAT.replace("capacity", 'forcing = "sqrt(0.55 - t)"\ncapacity')
    + "[time]\nend = 1\nstep = 0.1",
    "degrees": HEAT.replace("degree = 4", "degree = [1, 2, 3]").replace(
        "capacity = 1", 'forcing = "sin(x)"'
    ),
    "adapt": HEAT.replace("degree = 4", "degree = 2").replace(
        "capacity = 1", 'forcing = "exp(3 * x)"'
    )
    + "[adapt]\ntolerance = 0.01",
}
BOX = sumfac.Box([4, 2], upper=[2, 1])


def keys(name, **changes):
    return {"mesh": BOX, **tomllib.loads(PROBLEMS[name]), **changes}


@pytest.fixture
def write(session, tmp_path):
    session.mesh(BOX).write(tmp_path / "sheet.msh")

    def write(text, name="sheet.toml"):
        start = 'mesh = "sheet.msh"\nsolver = { deterministic = true }\n'
        (tmp_path / name).write_text(start + text)
        return tmp_path / name

    return write


def command(*arguments):
    line = [find_binary(), "solve", "--json", *arguments]
    return json.loads(subprocess.run(line, capture_output=True, check=False).stdout)


def finished(session, *path, **keys):
    try:
        return session.solve(*path, **keys)
    except sumfac.NotConvergedError as error:
        return error.result


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_summary_is_the_commands_and_nothing_is_left(session, write, name):
    path = write(PROBLEMS[name])
    printed, before = command(path), objects_in(session)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = finished(session, path)
    assert [str(each.message) for each in caught] == printed.pop("warnings")
    del printed["seconds"]
    assert result.summary == printed
    assert result.summary["converged"] == (name != "stopped")
    parts = [result, *result.cases.values(), *result.modes, *result.states]
    for page in [part._repr_html_() for part in parts]:
        assert "<i>" not in page and "<b>pull" not in page
        assert ElementTree.fromstring(page.replace("&vellip;", "")).find("table")[0]
    del result, parts
    assert objects_in(session) == before


def test_cases_outlive_their_result(session):
    result = session.solve(**keys("cases"))
    assert list(result.cases) == ["<b>pull", "2"]
    pull, weight = result.cases.values()
    assert pull.u is result.u
    assert "&lt;b&gt;pull" in result._repr_html_()
    del result
    session.info()
    assert_close(pull.probe([2, 1]), [0.1, 0], 1e-8)
    assert_close(weight.probe([2, 1]), [0.2, 0], 1e-8)
    assert_close(weight.integral("stress[0, 0]"), 20, 1e-8)
    assert_close(pull.evaluate("von_mises").numpy().max(), 5, 1e-7)


def test_a_heat_problem_gives_the_temperature(session):
    result = session.solve(**keys("thermal", boundary=[]))
    assert_close(result.integral("strain[0, 0]"), 0.02, 1e-8)


def test_modes_have_their_values_and_shapes(session):
    result = session.solve(**keys("modes"))
    assert_close(result.eigenvalues, pi**2 * np.array([1, 4, 5]), 1e-5)
    assert_close(result.frequencies, np.sqrt([1, 4, 5]) / 2, 1e-5)
    assert (len(result.load_factors), result.time, result.history) == (0, None, {})
    assert "<td>2</td><td>1</td>" in result._repr_html_()
    first, second, _ = result.modes
    assert first.space is second.space is result.space
    assert_close(abs(first.probe([1, 0.3])), 1, 1e-4)
    del result, first
    assert_close(second.integral("u^2"), 1, 1e-8)


def test_the_modes_of_heat_have_rates_of_decay_and_no_frequencies(session):
    result = session.solve(**keys("decay"))
    assert_close(result.eigenvalues, pi**2 * np.array([1, 4, 5]), 1e-5)
    assert len(result.frequencies) == 0
    assert "rate of decay" in result._repr_html_()


def test_a_column_buckles_at_eulers_load(session):
    column = sumfac.Box([20, 1], upper=[40, 1])
    result = session.solve(**keys("buckling", mesh=column, degree=3))
    euler = pi**2 * 100 / 12 / (2 * 40) ** 2
    np.testing.assert_allclose(5 * result.load_factors, [euler, 9 * euler], 1e-2)
    assert_close(result.probe([40, 0]), [-2, 0], 1e-6)
    assert_close(abs(result.modes[0].probe([40, 0.5])), [0, 1], 1e-3)


def test_states_and_the_history(session):
    result = session.solve(**keys("cooling"))
    assert [state.time for state in result.states] == [0, 1e-5, 0.05, 0.1]
    assert result.time == 0.1 and result.u is result.states[-1].u
    for state in result.states:
        assert_close(state.probe([1, 0]), np.exp(-(pi**2) * state.time), 2e-4)
        assert_close(state.integral("t"), 2 * state.time)
    history = result.history
    assert len(history["t"]) == result.summary["steps"] + 1
    assert_close(history["=mid"], np.exp(-(pi**2) * history["t"]), 2e-4)
    assert_close(history["-heat"], 4e-5 / pi * history["=mid"], 1e-9)


def test_rounds_end_on_the_finest_space(session):
    result = session.solve(**keys("degrees", degree=range(1, 4)))
    assert [each["degree"] for each in result.summary["rounds"]] == [1, 2, 3]
    assert result.space.degree == 3
    assert "<td>2</td><td>8</td><td>45</td>" in result._repr_html_()
    mesh = session.mesh(BOX)
    result = session.solve(**keys("adapt", mesh=mesh))
    assert result.summary["error_estimate"] < 0.01
    assert result.mesh.n_cells == result.space.n_cells > mesh.n_cells == 8
    assert_close(session.setup(result.mesh, 1).integral(1), 2)


def test_a_study_that_stops_keeps_its_steps(session):
    with pytest.raises(sumfac.NotConvergedError) as failure:
        session.solve(**keys("stopped"))
    result = failure.value.result
    assert result.summary["failure"] in str(failure.value)
    assert_close(result.history["t"], np.arange(6) / 10)
    assert failure.value.solution is result.states[-1].u
    hurried = {"max_iterations": 1, "preconditioner": "none"}
    with pytest.raises(sumfac.NotConvergedError, match="max_iterations") as failure:
        session.solve(**keys("static", solver=hurried))
    assert "NOT CONVERGED" in failure.value.result._repr_html_()


@pytest.mark.parametrize(
    ("name", "formats"),
    [
        ("cases", "vtu"),
        ("vibration", "vtu"),
        ("cooling", "pvd csv"),
        ("stopped", "pvd csv"),
    ],
)
def test_the_files_are_the_commands(session, write, tmp_path, name, formats):
    path, theirs, ours = write(PROBLEMS[name]), tmp_path / "a", tmp_path / "b"
    theirs.mkdir()
    ours.mkdir()
    result, outputs = finished(session, path), []
    for format in formats.split():
        file = f'it\'s <1> & "2".0.{format}'
        getattr(result, f"write_{format}")(ours / file)
        outputs += ["--output", theirs / file]
    command(path, *outputs)

    def contents(folder):
        return {file.name: file.read_bytes() for file in folder.iterdir()}

    assert contents(ours) == contents(theirs)


def test_a_table_is_safe_in_a_spreadsheet_and_exact():
    rows = np.array([[1e-5, -2.5e-7, 1e16, np.nan, 0.1]])
    text = bytes(_series.table(["t", "=a", "+b", "-c,", "@d"], rows))
    assert text == b"t,'=a,'+b,\"'-c,\",'@d\n0.00001,-2.5e-7,1e16,NaN,0.1\n"


def test_a_series_spares_the_inputs(session, write, tmp_path):
    path = write(PROBLEMS["cooling"], "out_0002.vtu")
    result, before = session.solve(path), set(tmp_path.iterdir())
    for refused, file in (result.write_pvd, "out.pvd"), (result.write_csv, "sheet.msh"):
        with pytest.raises(sumfac.InvalidArgumentError, match="choose another name"):
            refused(tmp_path / file)
    with pytest.raises(ValueError, match="study in time"):
        result.states[0].write_csv(tmp_path / "state.csv")
    assert set(tmp_path.iterdir()) == before


def test_a_grid_has_every_case_and_mode(session):
    pytest.importorskip("pyvista")
    result = session.solve(**keys("cases"))
    grid = result.to_pyvista()
    assert_close(grid["displacement: <b>pull"][:, 0], grid.points[:, 0] / 20, 1e-6)
    assert_close(grid["von_mises: 2"], 20 - 10 * grid.points[:, 0], 1e-6)
    assert list(result.to_pyvista({"own": "x"}).point_data) == ["own"]
    assert "mode 3" in session.solve(**keys("modes")).to_pyvista().point_data


def test_what_a_plot_draws(session, monkeypatch):
    pyvista = pytest.importorskip("pyvista")
    monkeypatch.setattr(pyvista.UnstructuredGrid, "plot", lambda grid, **o: (grid, o))
    solid = session.solve(**keys("static"))
    grid, options = solid.plot(cmap="turbo")
    assert (options["cmap"], options["text"]) == ("turbo", "displacement x 1.1")
    assert options["scalar_bar_args"] == {"title": "von_mises"}
    np.testing.assert_allclose(grid[options["scalars"]], 5, 1e-6)
    assert_close(grid.bounds[1], 2.11, 1e-6)
    grid, options = solid.plot("20 * u[0]", warp=0)
    assert_close(grid[options["scalars"]], grid.points[:, 0], 1e-6)
    grid, _ = session.solve(**keys("vibration")).modes[1].plot()
    assert_close(np.array(grid.bounds[:4]), [0, 2, 0, 1], 0.06)
    heat = session.solve(**keys("cooling")).states[0]
    grid, options = heat.plot()
    assert_close(grid[options["scalars"]], np.sin(pi * grid.points[:, 0] / 2), 1e-4)
    with pytest.raises(ValueError, match="solids"):
        heat.plot(warp=2)


def test_a_plot_is_rendered(write):
    # In a process of its own, as VTK may abort where it finds no OpenGL.
    source = f"""
        import numpy, pyvista, sumfac
        options = dict(off_screen=True, screenshot=True, return_img=True, window_size=[200, 150])
        pyvista.Sphere().plot(**options)
        print("can draw")
        image = sumfac.solve({str(write(PROBLEMS["static"]))!r}).plot("x", cmap="bwr", **options)
        red, _, blue = image[75].astype(int).T[:3]
        print(numpy.argmax(blue - red) < 70, numpy.argmax(red - blue) > 130)
    """
    with start_python(source) as child:
        output = child.communicate(timeout=40)[0]
    if not output:
        pytest.skip("PyVista cannot draw here")
    assert output == "can draw\nTrue True\n"


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("static", 'on = "xmax"', 'on = "nowhere"'),
        ("static", "density = 1", "densty = 1"),
        ("static", "youngs_modulus = 100", "youngs_modulus = -1"),
        ("static", "probes = [[2, 1]]", 'refine = ["nowhere"]'),
        ("cases", "gravity = [10, 0]", 'gravity = ["qq", 0]'),
        ("modes", "count = 3", "count = 0"),
        ("cooling", "end = 0.1", "end = -1"),
    ],
)
def test_a_mistake_names_its_file_and_line(session, write, name, right, wrong):
    path = write(PROBLEMS[name].replace(right, wrong))
    line = path.read_text().splitlines().index(wrong) + 1
    with pytest.raises(ValueError, match=re.escape(f"{path}: line {line}: ")):
        session.solve(path)


def test_a_function_that_raises_after_the_end_leaves_nothing(session):
    def dawdle(iteration, residual):
        time.sleep(0.5)
        raise InterruptedError

    with pytest.raises(InterruptedError):
        session.solve(**keys("static"), progress=dawdle)
    assert not objects_in(session)


def test_progress_tells_the_stage_and_a_timeout_cancels(session, capsys):
    long = keys("stopped", time={"end": 0.5, "step": 1e-6})
    before, seen = objects_in(session), []

    def watch(iteration, residual, stage):
        raise InterruptedError(stage)

    with pytest.raises(InterruptedError, match="t = "):
        session.solve(**long, progress=watch)
    with pytest.raises(TimeoutError):
        session.solve(**long, timeout=1, progress=True)
    assert re.search("t = .*, residual", capsys.readouterr().err)
    session.solve(**keys("motion"), progress=lambda k, residual: seen.append(k))
    assert seen[-1] == 4
    assert objects_in(session) == before
