"""Solves on the server."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np

from ._link import Resident
from ._packer import Packer
from ._progress import Progress, reported
from ._scipy import SetupOperator
from .arrays import Array, Values, combine, require_vector, resident
from .conditions import LoadLike, as_load, pack_load
from .errors import NotConvergedError
from .v1 import array_pb2, solver_pb2

if TYPE_CHECKING:
    from .setups import Setup

_ENDINGS = {
    array_pb2.ENDING_ITERATION_LIMIT: "it reached max_iterations",
    array_pb2.ENDING_STAGNATED: "the residual no longer falls",
    array_pb2.ENDING_INDEFINITE: 'the operator is indefinite, so use the method "minres"',
    array_pb2.ENDING_BREAKDOWN: "the method broke down",
}


class Solver(SetupOperator, Resident):
    """An operator with its preconditioner. As a SciPy `LinearOperator` it is the inverse.

    `tolerance` and `max_iterations` may be changed between solves; 0 is the server's default.
    `summary` tells how the last solve went.
    """

    def __init__(
        self,
        setup: Setup,
        request: solver_pb2.CreateSolverRequest,
        tolerance: float,
        max_iterations: int,
    ) -> None:
        self.info: solver_pb2.SolverInfo = setup._link.call(request).solver
        Resident.__init__(self, setup._link, self.info.id)
        SetupOperator.__init__(self, setup, np.float64)
        self.tolerance = tolerance
        self.max_iterations = max_iterations
        self.summary = array_pb2.SolveSummary()

    def solve(
        self,
        load: LoadLike = None,
        *,
        start: Values | None = None,
        out: Array | None = None,
        homogeneous: bool = False,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        timeout: float | None = None,
        progress: Progress = None,
    ) -> Array:
        """The solution, with its constraints distributed. Raises `NotConvergedError` if need be.

        The load is a `Load`, a source such as 1 or "sin(x)", or a load vector. `homogeneous`
        takes the constraints' values as zero. `timeout` is in seconds. `progress` is True or False
        for a bar, or a function of the iteration and the residual.
        """
        link, packer, load = self._link, Packer(self._link), as_load(load)
        require_vector(load.vector, self.setup.size)
        require_vector(start, self.setup.size)
        vector, start = (
            None if given is None else resident(link, given)
            for given in (load.vector, start)
        )
        step = solver_pb2.SolveStep(
            solver=self.id,
            load=pack_load(packer, load, self.setup.n_dofs),
            start="" if start is None else start._id_in(link),
            tolerance=self.tolerance if tolerance is None else tolerance,
            max_iterations=self.max_iterations
            if max_iterations is None
            else max_iterations,
            homogeneous=homogeneous,
        )
        request = solver_pb2.SolveRequest(
            solve=step,
            input=None if vector is None else {"array": vector._id_in(link)},
            output={"keep": True} if out is None else {"array": out._id_in(link)},
        )
        with closing(
            reported(link.pieces(request, timeout), "solve", progress)
        ) as pieces:
            last, _ = link.read_to_end(pieces)
        solution = (
            Array(link, last.array, (last.length,), last.type) if out is None else out
        )
        self.summary = last.summary
        if not last.summary.converged:
            raise _not_converged(last.summary, solution)
        return solution

    def truncated(self, iterations: int = 1) -> SetupOperator:
        """A cheap `M` that stops after so many iterations.

        It is not linear. One iteration gives a multiple of what the preconditioner gives, which
        suits SciPy's `cg` and `lobpcg`. More need a flexible method, such as `gcrotmk`.
        """
        if iterations < 1:
            raise ValueError(f"iterations is {iterations}; it must be at least 1")
        return _Truncated(self, iterations)

    def _times(self, x: Any, iterations: int | None = None) -> Any:
        """A solve condenses its load and distributes its result. The inverse does neither."""
        require_vector(x, self.setup.size)
        b, setup = resident(self._link, x), self.setup
        free_part = setup.zero_constrained(b)
        try:
            y = self.solve(
                free_part, homogeneous=True, max_iterations=iterations, progress=False
            )
        except NotConvergedError as error:
            if (
                not iterations
                or error.summary.ending != array_pb2.ENDING_ITERATION_LIMIT
            ):
                raise
            y = error.solution
        setup.zero_constrained(y, out=y)
        combine(self._link, [(1.0, b), (-1.0, free_part), (1.0, y)], out=y)
        return y if isinstance(x, Array) else y.numpy()


class _Truncated(SetupOperator):
    def __init__(self, solver: Solver, iterations: int) -> None:
        super().__init__(solver.setup, solver.dtype)
        self._solver = solver
        self._iterations = iterations

    def _times(self, x: Any) -> Any:
        return self._solver._times(x, self._iterations)


def _not_converged(
    summary: array_pb2.SolveSummary, solution: Array
) -> NotConvergedError:
    error = NotConvergedError(
        f"the solve did not converge: {_ENDINGS.get(summary.ending, 'it ended')}; "
        f"the relative residual is {summary.residual:.3g} after {summary.iterations} iterations"
    )
    error.summary, error.solution = summary, solution
    return error
