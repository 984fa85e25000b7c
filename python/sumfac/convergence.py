"""The error of a solve or an optimisation that ended short."""

from __future__ import annotations

from typing import Any

from .arrays import Array
from .errors import SumfacError
from .v1 import array_pb2


class NotConvergedError(SumfacError):
    """A solve or an optimisation ended short of its tolerance. `solution` is its last iterate."""

    summary: array_pb2.SolveSummary | array_pb2.Optimization
    solution: Array
    # From `Mesh.optimize`: the `Mesh` as far as it came, which is valid.
    mesh: Any = None


_ENDINGS = {
    array_pb2.ENDING_ITERATION_LIMIT: "it reached max_iterations",
    array_pb2.ENDING_STAGNATED: "it makes no more progress",
    array_pb2.ENDING_INDEFINITE: 'the operator is indefinite, so use the method "minres"',
    array_pb2.ENDING_BREAKDOWN: "the method broke down",
}


def not_converged(
    what: str,
    state: str,
    summary: array_pb2.SolveSummary | array_pb2.Optimization,
    solution: Array,
) -> NotConvergedError:
    error = NotConvergedError(
        f"the {what} did not converge: {_ENDINGS.get(summary.ending, 'it ended')}; "
        f"{state} after {summary.iterations} iterations"
    )
    error.summary, error.solution = summary, solution
    return error
