"""The error estimate, lists of degrees, adaptivity and singular peaks."""

import numpy as np
import pytest
from command import DATA, heat, held, near, on, solid, solve
from grids import FLAT, box, dimension, grid, ring, ticks

# It is harmonic, and zero on the two sides of the notch.
CORNER = "norm(position)^(2/3) * cos(2/3 * atan2(-x - y, y - x))"


def squares(exact, flux="grad({})"):
    """Integrals whose ratio is the square of the true relative error."""
    error, whole = flux.format(f"u - ({exact})"), flux.format(exact)
    return [
        {"name": "error", "of": f"norm({error})^2"},
        {"name": "whole", "of": f"norm({whole})^2"},
    ]


def true_error(summary):
    return np.sqrt(summary["integrals"]["error"] / summary["integrals"]["whole"])


def misjudgement(found):
    """The largest factor between a round's estimate and its true error."""
    ratios = [own["error_estimate"] / true_error(own) for own in found["rounds"]]
    return max(max(ratios), 1 / max(min(ratios), 1e-16))


def order(rounds, error):
    """In the unknowns, over the later half of their logarithm."""
    sizes, errors = np.log([[own["n_dofs"], error(own)] for own in rounds]).T
    late = sizes >= (sizes[0] + sizes[-1]) / 2
    return -np.polyfit(sizes[late], errors[late], 1)[0]


@pytest.mark.parametrize("shape", [*FLAT, "hexahedron", "tetrahedron", "prism"])
def test_the_estimate_for_heat_is_near_the_true_error(shape):
    dim = dimension(shape)
    exact = "sin(3 * x) * cos(2 * y)" + " * exp(z)" * (dim - 2)
    found = solve(
        box(shape, [1] * dim, [6, 6] if dim == 2 else [3, 3, 2]),
        [1, 2, 3, 4],
        heat(5, forcing=f"{5 * (15 - dim)} * {exact}"),
        on("all", dirichlet=exact),
        integral=squares(exact),
        quadrature_points=6,
    )
    assert [own["degree"] for own in found["rounds"]] == [1, 2, 3, 4]
    assert misjudgement(found) < 2
    assert not found["singularity"]


@pytest.mark.parametrize("shape", FLAT)
def test_the_estimate_for_a_solid_is_near_the_true_error(shape):
    """With no Poisson's ratio, the energy is that of the strain alone."""
    exact = "[exp(x) * cos(2 * y), sin(3 * x) * y]"
    forcing = [
        "exp(x) * cos(2 * y) - 1.5 * cos(3 * x)",
        "4.5 * sin(3 * x) * y + exp(x) * sin(2 * y)",
    ]
    found = solve(
        box(shape, [1, 1], [5, 5]),
        [1, 2, 3, 4],
        solid(1, 0, forcing=forcing),
        on("xmin", dirichlet=exact),
        on(["xmax", "ymin", "ymax"], traction=f"sym(grad({exact})) * normal"),
        integral=squares(exact, "sym(grad({}))"),
    )
    assert misjudgement(found) < 2


def test_one_cell_has_an_error_though_it_has_no_jumps():
    exact = "sin(3 * x)"
    found = solve(
        box("quadrilateral", [1, 1], [1, 1]),
        [1, 2, 3, 4],
        heat(forcing=f"9 * {exact}"),
        on(["xmin", "xmax"], dirichlet=exact),
        integral=squares(exact),
    )
    assert misjudgement(found) < 2


def test_each_degree_of_a_list_equals_its_own_solve():
    def solved(degree):
        mesh = box("quadrilateral+triangle", [2, 1], [2, 2])
        load = on("xmax", force=[0, 1])
        return solve(mesh, degree, solid(), held("xmin"), load, probes=[[2, 1]])

    found = solved([2, 4])
    for ours, degree in zip([*found["rounds"], found], [2, 4, 4], strict=True):
        alone = solved(degree)
        for key in ("n_dofs", "error_estimate", "peak_von_mises", "l2_norm"):
            assert ours[key] == near(alone[key], 1e-6)
        assert ours["probes"][0]["stress"] == near(alone["probes"][0]["stress"], 1e-6)


def test_lists_of_degrees_for_modes_and_time():
    mesh = box("triangle", [np.pi, 1], [3, 1])
    model = [1, 2, 4], heat(capacity=1), held(["xmin", "xmax"])
    found = solve(mesh, *model, modes={"count": 1})
    values = [own["eigenvalues"][0] for own in found["rounds"]]
    assert values == sorted(values, reverse=True) and values[-1] == near(1, 1e-6)
    found = solve(mesh, *model, time={"initial": "sin(x)", "end": 0.1, "step": 0.01})
    assert found["rounds"][-1]["integral"] == near(2 * np.exp(-0.1), 1e-3)


def notched(shape, **options):
    """An L, or Fichera's corner: all but the part where x > 0, y < 0 and z < 0."""
    spans = [[-1, 0, 1]] * dimension(shape)
    return grid(shape, *spans, keep=lambda x, *others: max(-x, *others) > 0, **options)


@pytest.mark.parametrize("shape", FLAT)
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_adaptivity_has_the_optimal_order_on_an_l(shape, degree):
    """Even refinement has the order 1/3 at any degree."""
    found = solve(
        notched(shape),
        degree,
        heat(),
        on("all", dirichlet=CORNER),
        integral=squares(CORNER),
        adapt={"tolerance": [0.03, 4e-3, 1e-3][degree - 1], "max_rounds": 40},
    )
    assert order(found["rounds"], true_error) > 0.9 * degree / 2
    assert misjudgement(found) < 3
    assert found["singularity"]
    assert np.linalg.norm(found["peak"]["at"]) < 1e-2
    (warning,) = found["warnings"]
    assert "singularity" in warning


@pytest.mark.parametrize("shape", ["tetrahedron", "hexahedron"])
@pytest.mark.parametrize("degree", [1, 2])
def test_adaptivity_has_the_optimal_order_at_ficheras_corner(shape, degree):
    """Even refinement has the order 1/4 at any degree."""
    exact = "norm(position)^0.25"
    found = solve(
        notched(shape),
        degree,
        heat(forcing="-5 / 16 * norm(position)^-1.75"),
        on(["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"], dirichlet=exact),
        integral=squares(exact),
        adapt={"tolerance": 1e-4, "max_rounds": 40, "max_dofs": 5000},
    )
    assert order(found["rounds"], true_error) > 0.9 * degree / 3
    assert misjudgement(found) < 3
    assert found["singularity"]
    assert any("max_dofs" in own for own in found["warnings"])


@pytest.mark.parametrize("shape", ["tetrahedron", "hexahedron"])
def test_adaptivity_finds_ficheras_edges_from_a_mesh_with_no_free_node(shape):
    """Even refinement has the order 2/9."""
    adapt = {"tolerance": 1e-4, "max_rounds": 40, "max_dofs": 5000}
    found = solve(notched(shape), 1, heat(forcing=1), held("all"), adapt=adapt)
    assert found["n_dofs"] >= 5000
    assert order(found["rounds"], lambda own: own["error_estimate"]) > 0.9 / 3


def test_a_rigid_shift_has_no_error():
    mesh = box("triangle", [4, 1], [8, 2])
    found = solve(mesh, 3, solid(210e9), on("xmin", dirichlet=[0, 1e-3]))
    assert found["error_estimate"] < 1e-3
    assert found["balance"]["imbalance"] < 1e-6


def test_an_even_temperature_has_no_error():
    air = on("all", convection={"coefficient": 5, "ambient": 300})
    found = solve(box("triangle", [2, 1], [6, 3]), 3, heat(50), air)
    assert found["error_estimate"] < 1e-3


def test_adaptivity_resolves_a_boundary_layer_and_finds_it_bounded():
    found = solve(
        box("quadrilateral", [1, 1], [2, 1]),
        2,
        heat(mass=900),
        on("xmin", dirichlet=1),
        adapt={"tolerance": 0.02},
    )
    assert found["peak"]["value"] == near(30, 0.03)
    assert not found["singularity"]


ROUNDS = pytest.mark.parametrize(
    ("degree", "keys"),
    [([2, 3, 4], {}), (2, {"adapt": {"tolerance": 1e-5, "max_rounds": 7}})],
    ids=["degrees", "adapt"],
)


@ROUNDS
@pytest.mark.parametrize("shape", ["quadrilateral", "triangle"])
def test_an_inner_corner_and_a_point_load_are_singular(shape, degree, keys):
    pull = on("xmax", force=[0, 1])
    found = solve(notched(shape), degree, solid(), held("ymin"), pull, **keys)
    assert found["singularity"]
    assert np.linalg.norm(found["peak"]["at"]) < 0.2
    mesh = box(shape, [2, 1], [4, 2], points={"tip": lambda *x: x == (1, 1)})
    press = on("tip", force=[0, -1])
    found = solve(mesh, degree, solid(), held("ymin", y=0), press, **keys)
    assert found["singularity"]


@ROUNDS
@pytest.mark.parametrize("shape", ["quadrilateral", "triangle"])
def test_the_peak_at_a_round_hole_is_bounded(shape, degree, keys):
    """The outer traction is Kirsch's, whose peak is 3."""
    found = solve(
        ring(shape, [1, 1.5, 3, 8, 30], 6),
        degree,
        solid(plane="stress"),
        held(["ymin", "ymax"], normal=0),
        on("xmax", traction=["normal[0]", 0]),
        **keys,
    )
    assert not found["singularity"]
    assert found["peak"]["value"] == near(3, 0.03)
    assert found["peak"]["at"] == near([0, 1], 0.05)


def test_a_good_mesh_is_not_refined():
    found = solve(
        box("triangle", [1, 1], [2, 2]),
        2,
        heat(forcing=2),
        held(["xmin", "xmax"]),
        adapt={"tolerance": 1e-4},
    )
    assert (len(found["rounds"]), found["n_cells"], found["warnings"]) == (1, 8, [])


@pytest.mark.parametrize("shape", ["triangle", "quadrilateral"])
def test_adaptivity_serves_every_case_of_a_heated_axisymmetric_solid(shape):
    found = solve(
        grid(shape, ticks(1, 3, 2), [0, 1], regions={"outer": lambda x, y: x > 2}),
        2,
        solid(plane="axisymmetric", expansion=1e-4),
        held(["ymin", "ymax"], normal=0),
        material=[on("outer", youngs_modulus=3000)],
        heat={"diffusion": 1, "boundary": [on("xmin", dirichlet=10), held("xmax")]},
        case=[
            {"name": "warm"},
            {"name": "pressed", "boundary": [on("xmin", pressure=1)]},
        ],
        adapt={"tolerance": 3e-3},
    )
    assert len(found["rounds"]) > 2 and found["warnings"] == []
    assert max(own["error_estimate"] for own in found["cases"]) <= 3e-3


def test_adaptivity_refines_pyramids_and_their_neighbours():
    exact = "sin(2 * x) * exp(2 * y)"
    found = solve(
        DATA / "reference/helmholtz_hex_pyramid_tet_p3.msh",
        1,
        heat(),
        on("all", dirichlet=exact),
        integral=squares(exact),
        adapt={"tolerance": 1e-3, "max_rounds": 2},
    )
    first, last = found["rounds"]
    assert true_error(last) < 0.9 * true_error(first)
    assert misjudgement(found) < 2
