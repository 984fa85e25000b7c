import json

import numpy as np
import pytest
import scipy.sparse
from support import DATA, PLATE, assert_close, random

import sumfac


def dense(operator):
    return operator @ np.eye(operator.shape[1], dtype=operator.dtype)


@pytest.mark.parametrize(
    "name", ["2d_p3_hanging", "3d_p2_hanging", "2d_p4_equidistant"]
)
def test_own_cells_and_sparse_constraints_match_the_reference(session, name):
    case = json.loads((DATA / f"operator/{name}.json").read_text())
    n_cells, rows, expected = case["n_cells"], case["constraints"], case["expected"]
    ties = scipy.sparse.csr_array(
        (rows["weights"], rows["columns"], rows["offsets"]),
        (len(rows["dofs"]), case["n_dofs"]),
    )
    cells = sumfac.Cells(
        np.asfortranarray(np.reshape(case["cell_nodes"], (n_cells, -1, case["dim"]))),
        np.reshape(case["cell_dofs"], (n_cells, -1)),
    )
    space = session.setup(
        cells,
        case["degree"],
        basis_nodes=case["basis_nodes"],
        quadrature=sumfac.Points(**case["quadrature"]),
        constraints=sumfac.Constraints(
            rows["dofs"], rows["inhomogeneities"], ties.tocoo()
        ),
    )
    del case["operator"]["kind"]
    A = space.helmholtz(**case["operator"])
    assert space.constrained.tolist() == sorted(rows["dofs"])
    assert_close(A @ case["src"], expected["apply"])
    assert_close(A.diagonal(), expected["diagonal"])
    assert_close(A.diagonal(out=space.zeros()), expected["diagonal"])
    assert_close(A.solver().solve(case["forcing"]), expected["solution"], 1e-8)


def test_constraints_from_a_square_matrix(session):
    C = scipy.sparse.lil_array(np.eye(5))
    C[0, 0], C[4, 4], C[4, 1], C[4, 2] = 0, 0, 0.5, 0.5
    constraints = sumfac.Constraints.from_matrix(C, [7, 0, 0, 0, 1])
    space = session.setup(sumfac.Box([4]), 1, constraints=constraints)
    x = np.arange(5.0)
    assert space.free.tolist() == [1, 2, 3]
    assert_close(space.distribute(x), [7, 1, 2, 3, 2.5])
    assert_close(space.distribute(session.array(x), homogeneous=True), C @ x)
    assert_close(space.condense(x), C.T @ x)
    space.update(constraint_values=[8, 0])
    assert_close(space.expand([1, 2, 3]), [8, 1, 2, 3, 1.5])
    with pytest.raises(ValueError, match="entry 0 is free"):
        sumfac.Constraints.from_matrix(np.eye(2), 1)
    with pytest.raises(TypeError, match="not a mask"):
        session.setup(sumfac.Box([4]), 1, constraints=sumfac.Constraints(x > 2))


def test_transposes_and_free_entries(hanging):
    A = hanging.form("dot([1, 2], grad(u))", flux="grad(u)")
    matrix, x, free = dense(A), random(hanging.size), hanging.free
    assert np.abs(matrix - matrix.T).max() > 0.01
    assert_close(A.rmatvec(x), matrix.T @ x)
    assert_close(dense(A.T), matrix.T)
    assert_close(A @ x[:, None], matrix @ x[:, None])
    assert_close((2 * A - A.H) @ x, 2 * matrix @ x - matrix.T @ x)
    assert_close(dense(A.free), matrix[np.ix_(free, free)])
    assert_close(A.free.T @ x[free], matrix[np.ix_(free, free)].T @ x[free])
    assert_close(A.free.diagonal(), matrix.diagonal()[free])


def test_a_result_lies_where_its_input_does(session, square):
    A, x = square.helmholtz(advection=[1, "y"]), random(square.size)
    resident, y = session.array(x), A @ x
    assert isinstance(y, np.ndarray)
    assert isinstance(A @ resident, sumfac.Array)
    assert_close(A @ resident, y)
    assert_close(A.T @ resident, x @ dense(A))
    assert A.apply(x, out=resident, scale=2, keep=3) is resident
    assert_close(resident, 2 * y + 3 * x)


def test_long_strided_vectors_stream_through(session):
    space = session.setup(sumfac.Box([200, 200]), 2)
    A, columns = space.helmholtz(mass=1), np.ones((space.size, 3)) * [1, 2, 3]
    assert_close((A @ columns).sum(axis=0), [1, 2, 3], 1e-10)
    assert_close((A @ columns[:, 1]).sum(), 2, 1e-10)


def test_a_bad_vector_in_a_sequence_raises_after_the_good_ones(square):
    products = square.helmholtz(mass=1).apply_each([np.ones(square.size), np.ones(3)])
    assert_close(next(products).sum(), 1)
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        next(products)


def test_single_precision_takes_no_doubles(square):
    A, x = square.helmholtz(diffusion=1, dtype=np.float32), random(square.size)
    y = A @ x.astype(np.float32)
    assert y.dtype == np.float32
    assert_close(y, square.helmholtz(diffusion=1) @ x, 1e-5)
    with pytest.raises(TypeError, match="float32 cannot hold"):
        A @ x


def test_each_kind_of_coefficient(session):
    points = [[x, y] for y in (0, 1) for x in (0, 1, 3)]
    mesh = session.mesh(
        sumfac.Vertices(points, [[0, 1, 3, 4], [1, 2, 4, 5]], regions=[4, 9])
    )
    space = session.setup(mesh, 2)
    ones, x = np.ones(space.size), space.interpolate("x")
    for coefficient, integral in [
        (sumfac.PerCell([1, 10]), 21),
        (sumfac.PerMaterial({4: 1, 9: 10}), 21),
        (sumfac.PerRegion({"all": 1, 9: 10}), 21),
        (sumfac.PerPoint(space.evaluate("x * x")), 9),
        (sumfac.PerPoint(space.evaluate("x * x").numpy()), 9),
        (sumfac.Field(x.numpy()), 4.5),
        (x, 4.5),
    ]:
        assert_close(ones @ (space.helmholtz(mass=coefficient) @ ones), integral)
    shaped = {
        "K": [[1, 2], [3, 4]],
        "b": sumfac.PerCell([[1, 0], [0, 1]]),
        "p": space.interpolate("position"),
    }
    assert_close(space.integral("K * b + p", coefficients=shaped), [9.5, 12.5])


def test_operators_follow_their_sources(session, square):
    k, ones = square.interpolate(1), np.ones(square.size)
    A = square.helmholtz(mass="c * k", coefficients={"c": 2, "k": k})
    k *= 3
    assert_close((A @ ones).sum(), 6)
    A.update(c=5)
    assert_close((A @ ones).sum(), 15)
    del k
    assert_close(session.array(ones) * 7, 7 * ones)
    assert_close((A @ ones).sum(), 15)


def test_long_arrays_are_uploaded_apart_and_freed(session):
    edges = np.linspace(0, 1, 300_001)
    nodes = np.stack([edges[:-1], edges[1:]], axis=1)[:, :, None]
    space = session.setup(sumfac.Cells(nodes, np.arange(300_000)[:, None] + [0, 1]), 1)
    A = space.helmholtz(mass=sumfac.PerCell(np.full(300_000, 3)))
    space.update(cell_nodes=2 * nodes)
    assert_close((A @ np.ones(space.size)).sum(), 6, 1e-10)
    assert not session.info().arrays


@pytest.mark.parametrize("interleaved", [False, True])
def test_expressions_at_nodes_points_and_faces(session, interleaved):
    mesh = session.mesh(sumfac.Box([2, 3], upper=[2, 1]))
    space = session.setup(mesh, 2, components=2, interleaved=interleaved)
    u = space.interpolate(["x * y", "y"])
    x, y = space.nodes().T
    assert (x.max(), y.max()) == (2, 1)
    assert_close(space.by_node(u), np.stack([x * y, y], axis=1))
    assert_close(space.probe(u, [1.5, 0.2]), [0.3, 0.2])
    assert_close(space.probe(u.numpy(), [[[1, 1]], [[2, 0.5]]]), [[[1, 1]], [[1, 0.5]]])
    assert_close(space.integral("u", u), [1, 1])
    assert_close(
        space.integral("dot(u, normal)", u, on="all"), space.integral("div(u)", u)
    )
    assert_close(space.integral(1, on=sumfac.Faces([0, 2])), 1 / 3 + 1)
    assert_close(
        space.evaluate("JxW", quadrature=sumfac.Lobatto(2)), np.full((6, 4), 1 / 12)
    )
    assert space.evaluate("grad(u)", u).shape == (6, 16, 4)
    residual = space.load_vector("u", u, flux="grad(u)")
    assert_close(residual, space.helmholtz(diffusion=1, mass=1) @ u.numpy())
    with pytest.raises(ValueError, match="list of groups is empty"):
        space.integral(1, on=[])
    with pytest.raises(ValueError, match=r"shape \(35, 2\), but \(70,\)"):
        space.integral("u", space.by_node(u))


def test_more_probes_than_fit_in_a_message(square):
    points = np.random.default_rng(0).random((270_000, 2))
    assert_close(square.probe(square.interpolate("x * y"), points), points.prod(axis=1))


def test_colours_and_estimates(session):
    space = session.setup(
        sumfac.Box([6]), 1, assembly="colouring", mapping="across_cells"
    )
    colours = space.colours()
    assert len(colours) == 6
    assert (colours[1:] != colours[:-1]).all()
    cells = sumfac.Cells([[[0], [1]]], [[0, 1, 2]])
    assert session.estimate(cells, 2).vector_bytes == 24
    assert session.estimate(sumfac.Box([1000] * 3), 1).refusal
    with pytest.raises(ValueError, match="allowed are atomics, colouring"):
        session.setup(sumfac.Box([6]), 1, assembly="coloring")


def test_results_go_to_pyvista(session):
    pytest.importorskip("pyvista")
    space = session.setup(session.mesh(PLATE), 2)
    u = space.interpolate("x + 2*y")
    grid = space.to_pyvista(u, {"T": "u", "flux": "-grad(u)"})
    assert grid.n_cells == 172
    assert_close(grid["T"], grid.points @ [1, 2, 0], 1e-6)
    assert_close(grid["flux"][:, 1], np.full(grid.n_points, -2), 1e-6)
    assert_close(space.to_pyvista(u)["u"], grid["T"])
