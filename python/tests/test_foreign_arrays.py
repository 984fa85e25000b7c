"""Arrays of other libraries, at each kind of place that takes an array."""

import numpy as np
import pandas as pd
import pytest
from support import assert_close

import sumfac


class Tensor:
    """As in PyTorch, its dtype is not NumPy's and its size is a method."""

    dtype = object()

    def __init__(self, values):
        self._values, self.shape = values, values.shape

    def size(self):
        return self.shape

    def __array__(self, dtype=None, copy=None):
        return np.array(self._values, dtype)


class Capsule:
    def __init__(self, values):
        self.__dlpack__ = values.__dlpack__
        self.__dlpack_device__ = values.__dlpack_device__


def table(values):
    kind = {1: pd.Series, 2: pd.DataFrame}.get(values.ndim)
    return kind(values, index=range(len(values), 0, -1)) if kind else values


KINDS = {
    "tensor": Tensor,
    "DLPack": Capsule,
    "buffer": memoryview,
    "pandas": table,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "nothing masked": np.ma.masked_array,
    "matrix": lambda a: a.view(np.matrix) if a.ndim == 2 else a,
}


def line(session, wrap, **options):
    points, cells = wrap([[0.0], [1.0], [3.0]]), wrap([[0, 1], [1, 2]])
    mesh = session.mesh(sumfac.Vertices(points, cells, wrap([1, 2])))
    return session.setup(mesh, 1, **options)


def tour(session, wrap):
    """A result from each kind of place."""
    space, x = line(session, wrap), wrap([1.0, 2.0, 4.0])
    A, resident = space.helmholtz(mass=1), session.array(x)
    yield from (resident + x, resident * x, resident * wrap(2.0), resident.dot(x))
    yield from (A @ x, A.apply(x), A.T @ x, A.free @ x, (2 * A) @ x, *A.apply_each([x]))
    yield from (A @ wrap(np.eye(3)), A.solver() @ x, A.right_hand_side(x))
    yield from (A.solver().solve(x, start=x), A.solver().solve(wrap(2.0)))
    yield from (space.zeros().assign(x), space.by_node(x), space.expand(x))
    yield from (space.distribute(x), space.probe(x, wrap([[0.5], [2.0]])))
    yield from (session.combine([(2, x)]), session.pointwise("a^2", a=x))
    yield space.integral(wrap([1.0, 2.0]), regions=wrap([2]))
    yield space.integral(1, on=sumfac.Faces(wrap([0, 3])))
    rule = sumfac.Points(wrap([0.25, 0.75]), wrap([0.5, 0.5]))
    coefficients = {
        "a": wrap([1.0, 2.0]),
        "b": sumfac.PerCell(wrap([3.0, 4.0])),
        "c": sumfac.Field(x),
        "d": sumfac.PerRegion({1: wrap(5.0), 2: wrap(6.0)}),
    }
    yield space.integral("a * b * c * d", coefficients=coefficients, quadrature=rule)
    yield session.contract("interpolate", x, wrap([[1.0, 0.0, 2.0]]), dim=1)
    ties = sumfac.Constraints(wrap([0]), wrap(2.0), wrap([[0.0, 3.0, 0.0]]))
    yield line(session, wrap, constraints=ties).distribute(x)
    cells = sumfac.Cells(wrap([[[0.0], [2.0]]]), wrap([[0, 1]]))
    for source in (cells, sumfac.Box(wrap([2]), wrap([1.0]), wrap([4.0]))):
        yield session.setup(source, 1).integral("x")


@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_what_a_numpy_array_gives(session, kind):
    results = tour(session, lambda values: KINDS[kind](np.array(values)))
    for result, expected in zip(results, tour(session, np.array), strict=True):
        assert_close(result, np.asarray(expected), 1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_single_precision_stays_so(session, kind):
    values = np.array([0.1, 2], np.float32)
    back = session.array(KINDS[kind](values)).numpy()
    assert (back.dtype, back.tolist()) == (np.float32, values.tolist())


def test_a_table_whose_columns_differ_in_type(session):
    frame = pd.DataFrame({"a": pd.array([1, 2], "Int64"), "b": [0.5, 1.5]})
    assert_close(session.array(frame), [[1, 0.5], [2, 1.5]])


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (np.ma.masked_less([1.0, -1.0, 1.0], 0), "masked"),
        (np.array([1, 1j, 1]), "real numbers"),
        (np.array([1, None, 1]), "real numbers"),
        ({1, 2, 3}, "not set"),
    ],
)
def test_what_is_no_array_of_real_numbers_is_refused_everywhere(
    session, bad, complaint
):
    space = line(session, np.array)
    A, x = space.helmholtz(mass=1), space.zeros()
    uses = [A.dot, A.free.dot, A.apply, A.solver().solve, x.assign, x.__mul__]
    uses += [session.array, space.by_node, space.expand, space.distribute]
    uses += [lambda bad: space.probe(x, [bad]), lambda bad: space.integral("u", bad)]
    for use in uses:
        with pytest.raises(TypeError, match=f"{complaint}|real numbers"):
            use(bad)


def test_every_out_refuses_an_array_that_is_not_resident(session):
    space = session.setup(sumfac.Box([2, 2]), 1)
    A, x = space.helmholtz(mass=1), space.zeros()
    cells, R = space.gather(x), space.residual_form("u^3")
    calls = [
        (A.diagonal,),
        (A.cell_diagonals,),
        (space.optimize,),
        (A.solver().solve, 1),
    ]
    calls += [(session.combine, [(1, x)]), (session.pointwise, "1")]
    calls += [
        (call, "x") for call in (space.interpolate, space.evaluate, space.load_vector)
    ]
    calls += [(call, x) for call in (A.apply, A.right_hand_side, R.residual)]
    calls += [(call, x) for call in (space.distribute, space.condense, space.gather)]
    calls += [(call, cells) for call in (space.scatter, space.average, space.gradient)]
    for call, *arguments in calls:
        with pytest.raises(TypeError, match="out must be a resident"):
            call(*arguments, out=np.zeros(space.size))
