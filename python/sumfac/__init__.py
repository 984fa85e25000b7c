"""Matrix-free, high-order finite elements on a sumfac server.

with sumfac.local() as client, client.session() as session:
    space = session.setup(session.mesh("part.msh"), degree=3, dirichlet={"all": 0})
    u = space.helmholtz(diffusion=1).solver().solve(1).numpy()
"""

from . import _before_grpc  # noqa: F401
from .arrays import Array
from .cell_shapes import CellShape, reference_nodes
from .client import Client, connect
from .coefficients import Field, PerCell, PerMaterial, PerPoint, PerRegion
from .conditions import Constraints, Dirichlet, Faces, Load
from .contractions import NamedMatrix
from .convergence import NotConvergedError
from .errors import (
    DeadlineExceededError,
    InvalidArgumentError,
    NotFoundError,
    OtherReplicaError,
    ResourceExhaustedError,
    SumfacError,
    UnauthenticatedError,
    UnavailableError,
)
from .meshes import Mesh
from .modes import Modes
from .nodes import Gauss, Lobatto, Points, Uniform
from .nonlinear import NonlinearOperator
from .operators import Operator, OperatorSum
from .problem_keys import ProblemKeys
from .problems import solve
from .quality import MetricOptions, OptimizeOptions, Quality
from .results import Result
from .server import LocalClient, local
from .session import Session
from .setups import Setup
from .solvers import Solver
from .sources import Box, Cells, Vertices
from .time_steps import State, States

__all__ = [
    "Array",
    "Box",
    "CellShape",
    "Cells",
    "Client",
    "Constraints",
    "DeadlineExceededError",
    "Dirichlet",
    "Faces",
    "Field",
    "Gauss",
    "InvalidArgumentError",
    "Load",
    "Lobatto",
    "LocalClient",
    "Mesh",
    "MetricOptions",
    "Modes",
    "NamedMatrix",
    "NonlinearOperator",
    "NotConvergedError",
    "NotFoundError",
    "Operator",
    "OperatorSum",
    "OptimizeOptions",
    "OtherReplicaError",
    "PerCell",
    "PerMaterial",
    "PerPoint",
    "PerRegion",
    "Points",
    "ProblemKeys",
    "Quality",
    "ResourceExhaustedError",
    "Result",
    "Session",
    "Setup",
    "Solver",
    "State",
    "States",
    "SumfacError",
    "UnauthenticatedError",
    "UnavailableError",
    "Uniform",
    "Vertices",
    "connect",
    "local",
    "reference_nodes",
    "solve",
]
