"""The tests run the server that SUMFAC_BINARY names, or else the installed one."""

import pytest

import sumfac


@pytest.fixture(scope="session")
def client():
    with sumfac.local() as client:
        yield client


@pytest.fixture
def session(client):
    with client.session() as session:
        yield session


@pytest.fixture
def square(session):
    """Quadratic elements on the unit square, with no constraints."""
    return session.setup(session.mesh(sumfac.Box([3, 2])), degree=2)


@pytest.fixture
def hanging(session):
    """Hanging nodes, and the values of x + 2y on the boundary."""
    mesh = session.mesh(sumfac.Box([4, 4])).refined_at([0, 5])
    return session.setup(mesh, degree=3, dirichlet={"all": "x + 2*y"})
