"""The error of a solve or an optimisation that ended short."""

from __future__ import annotations

from typing import Any

from .arrays import Array
from .errors import SumfacError
from .v1 import array_pb2


class NotConvergedError(SumfacError):
    """A solve, a study or an optimisation ended short. `solution` is its last iterate."""

    summary: array_pb2.SolveSummary | array_pb2.Optimization
    solution: Array
    # From `Mesh.optimize`: the `Mesh` as far as it came, which is valid.
    mesh: Any = None
    # From a study, `modes` or `advance`: what that returns, as far as it came.
    result: Any = None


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
    result: object = None,
) -> NotConvergedError:
    error = NotConvergedError(
        f"the {what} did not converge: {_ENDINGS.get(summary.ending, 'it ended')}; "
        f"{state} after {summary.iterations} iterations"
    )
    error.summary, error.solution, error.result = summary, solution, result
    return error


def stopped(
    what: str,
    failure: str,
    summary: array_pb2.SolveSummary,
    solution: Array,
    result: object,
) -> NotConvergedError:
    error = NotConvergedError(f"the {what} stopped: {failure}")
    error.summary, error.solution, error.result = summary, solution, result
    return error
