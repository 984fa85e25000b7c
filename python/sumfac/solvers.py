"""Solves on the server."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from ._fields import Fields
from ._link import Resident
from ._numbers import as_numpy
from ._packer import Packer
from ._progress import Report, residual_report, run_reported
from ._scipy import SetupOperator
from .arrays import Array, Values, combine, require_vector, resident, transform
from .conditions import LoadLike, as_load, pack_load
from .convergence import not_converged
from .errors import warn
from .modes import ModeOptions, Modes, find_modes, require_found
from .v1 import array_pb2, solver_pb2
from .v1.compute_pb2 import ComputeRequest

# A smaller share of a load is put down to rounding and quadrature.
_MOST_IMBALANCE = 1e-6


class Solver(SetupOperator, Resident):
    """An operator with its preconditioner. As a SciPy `LinearOperator` it is the inverse.

    `tolerance` and `max_iterations` may be changed between solves; 0 is the server's default.
    `summary` tells how the last solve went.
    """

    def __init__(
        self,
        setup: Fields,
        request: solver_pb2.CreateSolverRequest,
        is_linear: bool,
        tolerance: float,
        max_iterations: int,
    ) -> None:
        self._is_linear = is_linear
        self.info: solver_pb2.SolverInfo = setup._link.call(request).solver
        Resident.__init__(self, setup._link, self.info.id)
        SetupOperator.__init__(self, setup, np.float64)
        self.tolerance = tolerance
        self.max_iterations = max_iterations
        self.summary = array_pb2.SolveSummary()
        # The constants and rigid motions that are free, as the last solve found.
        self.null_dimension: int = self.info.null_dimension

    def solve(
        self,
        load: LoadLike = None,
        *,
        start: Values | None = None,
        out: Array | None = None,
        homogeneous: bool = False,
        transpose: bool = False,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        timeout: float | None = None,
        progress: bool | Callable[[int, float], object] | None = None,
    ) -> Array:
        """The solution, with its constraints distributed. Raises `NotConvergedError` if need be.

        The load is a `Load`, a source such as 1 or "sin(x)", or a load vector. `homogeneous`
        takes the constraints' values as zero. `timeout` is in seconds. `progress` is True or False
        for a bar, or a function of the iteration and the residual.

        For a nonlinear form this is Newton's method, and the iterations are its steps.
        `transpose` solves with the operator's transpose, or with that of the derivative at its state.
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
            transpose=transpose,
        )
        request = solver_pb2.SolveRequest(
            solve=step,
            input=None if vector is None else {"array": vector._id_in(link)},
        )
        last, solution = run_reported(
            link, request, _report, out=out, timeout=timeout, progress=progress
        )
        solution._space = self.setup._id
        self.summary = summary = last.summary
        self.null_dimension = summary.null_dimension
        if summary.imbalance > _MOST_IMBALANCE:
            warn(
                f"nothing holds the body, and {summary.imbalance:.2g} of its load is out of "
                "balance; that share was taken out"
            )
        if not summary.converged:
            state = f"the relative residual is {summary.residual:.3g}"
            raise not_converged("solve", state, summary, solution)
        return solution

    def modes(
        self, mass: SetupOperator, count: int, **options: Unpack[ModeOptions]
    ) -> Modes:
        """As `Operator.modes`, with this preconditioner. `summary` tells how it went."""
        modes, self.summary = find_modes(self.setup, self.id, mass, count, **options)
        self.null_dimension = self.summary.null_dimension
        require_found(modes, self.summary, count)
        return modes

    @property
    def preconditioner(self) -> SetupOperator:
        """The preconditioner alone, such as one multigrid cycle: an `M` for SciPy's methods."""
        return _Preconditioner(self)

    def _adjoint(self) -> SetupOperator:
        return _TransposedSolver(self)

    _transpose = _adjoint

    def _times(self, x: Any, transpose: bool = False) -> Any:
        """A solve condenses its load and distributes its result. The inverse does neither."""
        if not self._is_linear:
            raise TypeError(
                "a nonlinear form's solver is no matrix; use its solve or its preconditioner"
            )
        require_vector(x, self.setup.size)
        b, setup = resident(self._link, x), self.setup
        free_part = setup.zero_constrained(b)
        y = self.solve(free_part, homogeneous=True, transpose=transpose, progress=False)
        setup.zero_constrained(y, out=y)
        combine(self._link, [(1.0, b), (-1.0, free_part), (1.0, y)], out=y)
        return y if isinstance(x, Array) else as_numpy(y)


class _TransposedSolver(SetupOperator):
    def __init__(self, solver: Solver) -> None:
        super().__init__(solver.setup, solver.dtype)
        self._solver = solver

    def _times(self, x: Any) -> Any:
        return self._solver._times(x, transpose=True)

    def _adjoint(self) -> SetupOperator:
        return self._solver

    _transpose = _adjoint


class _Preconditioner(SetupOperator):
    def __init__(self, solver: Solver) -> None:
        super().__init__(solver.setup, solver.dtype)
        self._solver = solver

    def _times(self, x: Any) -> Any:
        solver, size = self._solver, self.setup.size
        require_vector(x, size)
        request = ComputeRequest(precondition={"solver": solver.id})
        return transform(
            solver._link, request, x, (size,), None, self.dtype, self.setup._id
        )


def _report(piece: array_pb2.Piece) -> Report:
    if piece.last:
        return residual_report(piece.summary.iterations, piece.summary.residual)
    return residual_report(piece.progress.iteration, piece.progress.residual)
