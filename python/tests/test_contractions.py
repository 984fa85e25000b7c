import json

import numpy as np
import pytest
from support import DATA, assert_close, random

import sumfac


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("contraction/*.json")), ids=lambda p: p.stem
)
def test_a_contraction_matches_the_reference(session, path):
    case = json.loads(path.read_text())
    operation, dim = case["operation"], case["dim"]
    cells = (case["n_variables"], case["n_cells"])
    field = np.reshape(
        case["input"],
        (dim,) * (operation == "divergence") + cells + (case["n_in"],) * dim,
    )
    expected = np.reshape(
        case["expected"]["output"],
        (dim,) * (operation == "gradient") + cells + (case["n_out"],) * dim,
    )
    matrix = np.reshape(case["matrix"], (case["n_out"], case["n_in"]))
    for given in (np.asfortranarray(field), session.array(field)):
        result = session.contract(operation, given, matrix, dim=dim)
        assert type(result) is type(given)
        assert_close(result, expected)


def test_named_matrices(session):
    def along_a_line(operation, kind, to=None):
        matrix = sumfac.NamedMatrix(kind, sumfac.Lobatto(3), interval=(-1, 1), to=to)
        return session.contract(operation, np.array([1, 0, 1]), matrix, dim=1)

    assert_close(along_a_line("gradient", "derivative"), [[-2, 0, 2]])
    assert_close(along_a_line("interpolate", "boundary"), [1, 1])
    assert_close(
        along_a_line("interpolate", "interpolation", sumfac.Gauss(2)), [1 / 3, 1 / 3]
    )
    assert_close(
        along_a_line("interpolate", "interpolation", sumfac.Points([0.5])), [0.25]
    )
    with pytest.raises(ValueError, match="last 2 axes must have 3 entries"):
        session.contract("gradient", np.ones((3, 4)), np.eye(3), dim=2)


def test_between_vectors_and_cells(square):
    u = square.interpolate("x * x + 3 * y")
    cells = square.gather(u)
    gradient = square.gradient(cells)
    assert gradient.shape == (2, 6, 3, 3)
    assert_close(gradient.numpy()[1], np.full((6, 3, 3), 3))
    assert_close(square.divergence(gradient), np.full((6, 3, 3), 2))
    assert_close(square.average(cells), u.numpy())
    weights = random(6, 3, 3)
    assert_close(square.scatter(weights) @ u, np.sum(weights * cells.numpy()))
