"""Linear forms on a set-up."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from itertools import chain
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _stream
from ._fields import Fields
from ._link import Resident
from ._numbers import as_numpy
from ._packer import Packer
from ._products import drops_held_values
from ._scipy import Combination, SetupOperator
from ._wire import DTYPES, Payload, choice, read_result
from .arrays import (
    Array,
    Values,
    fetch,
    keep,
    queue,
    require_vector,
    resident,
    transform,
)
from .coefficients import Coefficient, pack_coefficients
from .conditions import LoadLike, as_load, pack_load
from .modes import ModeOptions, Modes
from .solvers import Solver
from .time_steps import AdvanceOptions, States, advance
from .v1 import operator_pb2, solver_pb2
from .v1.compute_pb2 import (
    ApplyRequest,
    ComputeRequest,
    GetDiagonalRequest,
    QueuedStep,
)


class Operator(SetupOperator, Resident):
    """`C^T A C` in the free rows and the identity in the others, as a SciPy `LinearOperator`."""

    is_linear = True

    def __init__(
        self, setup: Fields, request: operator_pb2.CreateOperatorRequest
    ) -> None:
        self.info: operator_pb2.OperatorInfo = setup._link.call(request).operator
        Resident.__init__(self, setup._link, self.info.id)
        SetupOperator.__init__(self, setup, DTYPES[self.info.precision])

    @overload
    def apply(
        self, x: Array, *, scale: float = ..., transpose: bool = ...
    ) -> Array: ...
    @overload
    def apply(
        self, x: ArrayLike, *, scale: float = ..., transpose: bool = ...
    ) -> NDArray[Any]: ...
    @overload
    def apply(
        self,
        x: Values,
        *,
        out: Array,
        scale: float = ...,
        keep: float = ...,
        transpose: bool = ...,
    ) -> Array: ...
    def apply(
        self,
        x: Values,
        *,
        out: Array | None = None,
        scale: float = 1.0,
        keep: float = 0.0,
        transpose: bool = False,
    ) -> Any:
        """`scale * A @ x + keep * out`. Without `out`, the result lies where x does.

        With a resident x this returns once the work is queued.
        """
        require_vector(x, self.setup.size)
        if keep and out is None:
            raise ValueError("keep needs out, a resident vector to add to")
        link, space, dtype = self._link, self.setup._id, self.dtype
        queued = QueuedStep()
        step = queued.apply
        step.operator = self._id_in(link)
        if scale != 1 or keep or transpose:
            step.scale, step.keep, step.transpose = scale, keep, transpose
        if not isinstance(x, Array):
            request, shape = ComputeRequest(apply=step), (self.setup.size,)
            return transform(link, request, x, shape, out, dtype, space)
        queued.input = x._id_in(link)
        inputs = [x, out] if keep and isinstance(out, Array) else [x]
        is_sound = (
            x.dtype == dtype == getattr(out, "dtype", dtype)
            and math.isfinite(scale)
            and math.isfinite(keep)
        )
        return queue(link, queued, inputs, out, dtype, space=space, is_sound=is_sound)

    def apply_each(
        self, vectors: Iterable[ArrayLike], *, transpose: bool = False
    ) -> Iterator[NDArray[Any]]:
        """The product with each vector. Uploads, kernels and downloads overlap."""
        remaining = iter(vectors)
        for first in remaining:
            yield from self._apply_for_a_while(chain([first], remaining), transpose)

    def _apply_for_a_while(
        self, vectors: Iterator[ArrayLike], transpose: bool
    ) -> Iterator[NDArray[Any]]:
        """One call, which ends before a gateway would cut it."""
        link, operator, failures = self._link, self.id, []
        end = time.monotonic() + _stream.RENEWAL_SECONDS

        def requests() -> Iterator[ApplyRequest]:
            # gRPC runs this in another thread, and would only log an exception.
            try:
                for x in vectors:
                    require_vector(x, self.setup.size)
                    first = ApplyRequest(
                        session=link.opened.session,
                        operator=operator,
                        y={"binary": True},
                        transpose=transpose,
                    )
                    payload = Payload(x, self.dtype)
                    payload.declare(first.x)
                    yield from payload.messages(first)
                    if time.monotonic() > end:
                        return
            except Exception as failure:  # noqa: BLE001
                failures.append(failure)

        link.collect()
        with closing(link.channel.pieces("Apply", requests())) as pieces:
            for piece in pieces:
                yield read_result(chain([piece], pieces))[1]
        if failures:
            raise failures[0]

    @overload
    def diagonal(self) -> NDArray[Any]: ...
    @overload
    def diagonal(self, *, out: Array) -> Array: ...
    def diagonal(self, *, out: Array | None = None) -> Any:
        """The exact diagonal, with 1 in the constrained rows: in NumPy, or else in `out`."""
        if out is not None:
            step = ComputeRequest(diagonal={"operator": self.id})
            return keep(self._link, step, out=out, space=self.setup._id)
        request = GetDiagonalRequest(operator=self.id, output={"binary": True})
        return self._link.result(request)[1]

    @overload
    def cell_diagonals(self) -> NDArray[Any]: ...
    @overload
    def cell_diagonals(self, *, out: Array) -> Array: ...
    def cell_diagonals(self, *, out: Array | None = None) -> Any:
        """The diagonal of each cell's own matrix, as `[cell, node]` or `[cell, component, node]`."""
        request = ComputeRequest(cell_diagonals={"operator": self.id})
        if out is not None:
            return keep(self._link, request, out=out)
        shape = (self.setup.n_cells, *self.setup.value_shape, -1)
        return fetch(self._link, request).reshape(shape)

    def update(self, **coefficients: Coefficient) -> None:
        """Gives coefficients new values. The operator's solvers follow."""
        packer = Packer(self._link)
        request = operator_pb2.UpdateOperatorRequest(
            operator=self.id,
            coefficients=pack_coefficients(
                packer, self._named(coefficients), self.setup.n_dofs
            ),
        )
        self.info = self._link.call(request).operator

    def right_hand_side(
        self, load: LoadLike = None, *, out: Array | None = None
    ) -> Array:
        """`C^T (F - A g)`, for a solver of your own. Distribute the constraints afterwards."""
        packer, load = Packer(self._link), as_load(load)
        require_vector(load.vector, self.setup.size)
        step = {"operator": self.id, "load": pack_load(packer, load, self.setup.n_dofs)}
        request = ComputeRequest(right_hand_side=step)
        vector = load.vector
        if vector is not None and drops_held_values(vector):
            vector = resident(self._link, vector)  # Only so does the server know.
        return keep(
            self._link, request, vector, self.dtype, out=out, space=self.setup._id
        )

    def reactions(self, u: Values, load: LoadLike = None) -> NDArray[Any]:
        """The force or the entering flux at each Dirichlet condition. Give the solve's load."""
        packer, load = Packer(self._link), as_load(load)
        require_vector(u, self.setup.size)
        if load.vector is not None:
            raise ValueError("reactions need a load of expressions, with no vector")
        step = {"operator": self.id, "load": pack_load(packer, load, self.setup.n_dofs)}
        forces = fetch(self._link, ComputeRequest(reactions=step), u)
        return forces.reshape(-1, *self.setup.value_shape)

    def solver(
        self,
        method: Literal["cg", "minres", "gmres"] | None = None,
        preconditioner: Literal["multigrid", "chebyshev", "jacobi", "none"]
        | None = None,
        *,
        smoothing_degree: int = 0,
        tolerance: float = 0.0,
        max_iterations: int = 0,
    ) -> Solver:
        """Builds a preconditioner, for any number of loads. The server chooses what you do not."""
        request = solver_pb2.CreateSolverRequest(
            operator=self.id,
            method=choice(solver_pb2.Method, "method", method),
            preconditioner=choice(
                solver_pb2.Preconditioner, "preconditioner", preconditioner
            ),
            smoothing_degree=smoothing_degree,
        )
        return Solver(self.setup, request, self.is_linear, tolerance, max_iterations)

    def modes(
        self, mass: SetupOperator, count: int, **options: Unpack[ModeOptions]
    ) -> Modes:
        """The lowest `count` solutions of `K x = lambda M x`: `values, vectors = K.modes(M, 10)`.

        Both operators are symmetric, and K has no negative energy. Free constants and rigid
        motions come first, with the value 0. `tolerance`, by default 1e-10, is for each eigenvalue
        relative to itself. `max_iterations`, `timeout` and `progress` are as in `Solver.solve`.
        """
        return self.solver().modes(mass, count, **options)

    def advance(
        self,
        mass: SetupOperator,
        load: LoadLike = None,
        **options: Unpack[AdvanceOptions],
    ) -> States:
        """Follows `M u' + K u = F` from t = 0, in steps of second order. The options are:

        end: By default the last of `report`.
        report: The times at which to keep the state, beside the end; by default 0 and about 20 more.
        step: The length of all steps; or beside a tolerance, the longest.
        tolerance: For the error, as a share of the largest change.
        initial: A number, an expression or a vector; zero by default.
        second_order: Follow `M u'' + (alpha M + beta K) u' + K u = F`. The next two imply it.
        velocity: At the start, like `initial`.
        rayleigh: Alpha and beta.
        dirichlet: Values in t for some of the groups that the set-up holds.
        timeout, progress: As in `Solver.solve`, but a function gets the step and the time.

        The load is as in `Solver.solve`, and may use t. So may an operator that has a number as
        its coefficient `t`. If a step fails, `NotConvergedError` has the states so far as `result`.
        """
        return advance(self, mass, load, **options)

    def _on_server(self) -> Resident:
        return self

    @staticmethod
    def _named(coefficients: Mapping[str, Coefficient]) -> dict[str, Coefficient]:
        return dict(coefficients)

    def _combination(self, terms: list[tuple[float, SetupOperator]]) -> Combination:
        return _combine(terms)

    def _times(self, x: Any) -> Any:
        return self.apply(x)

    def _matmat(self, x: NDArray[Any], transpose: bool = False) -> Any:
        product = np.empty(x.shape, self.dtype, order="F")
        for k, column in enumerate(self.apply_each(as_numpy(x).T, transpose=transpose)):
            product[:, k] = column
        return product

    def _adjoint(self) -> SetupOperator:
        return _Transposed(self)

    _transpose = _adjoint


class OperatorSum(Combination):
    """A sum of multiples of operators, such as `K + c * M`. It follows their updates.

    `@` adds their products, and so has the factors' sum in the constrained rows.
    """

    def __init__(self, terms: list[tuple[float, Operator]]) -> None:
        super().__init__(list(terms))
        self._operators = terms

    @cached_property
    def resident(self) -> Operator:
        """The sum as one operator on the server, with the identity in the constrained rows."""
        request = operator_pb2.CreateOperatorRequest(setup=self.setup.id)
        for factor, operator in self._operators:
            request.sum.terms.add(operator=operator.id, factor=factor)
        return Operator(self.setup, request)

    def solver(self, *arguments: Any, **options: Any) -> Solver:
        """As `Operator.solver`."""
        return self.resident.solver(*arguments, **options)

    def modes(
        self, mass: SetupOperator, count: int, **options: Unpack[ModeOptions]
    ) -> Modes:
        """As `Operator.modes`."""
        return self.resident.modes(mass, count, **options)

    def advance(
        self,
        mass: SetupOperator,
        load: LoadLike = None,
        **options: Unpack[AdvanceOptions],
    ) -> States:
        """As `Operator.advance`."""
        return self.resident.advance(mass, load, **options)

    def right_hand_side(
        self, load: LoadLike = None, *, out: Array | None = None
    ) -> Array:
        return self.resident.right_hand_side(load, out=out)

    def reactions(self, u: Values, load: LoadLike = None) -> NDArray[Any]:
        return self.resident.reactions(u, load)

    def diagonal(self) -> NDArray[Any]:
        """That of `@`."""
        terms = self._operators
        return np.asarray(sum(factor * part.diagonal() for factor, part in terms))

    def _on_server(self) -> Resident:
        return self.resident

    def _combination(self, terms: list[tuple[float, SetupOperator]]) -> Combination:
        return _combine(terms)


def _combine(terms: list[tuple[float, SetupOperator]]) -> Combination:
    """A sum that the server can solve, unless it has solvers or transposes in it."""
    operators: list[tuple[float, Operator]] = []
    for factor, term in terms:
        if isinstance(term, Operator):
            operators.append((factor, term))
        elif isinstance(term, OperatorSum):
            operators += [(factor * own, part) for own, part in term._operators]
        else:
            return Combination(terms)
    return OperatorSum(operators)


class _Transposed(SetupOperator):
    def __init__(self, operator: Operator) -> None:
        super().__init__(operator.setup, operator.dtype)
        self._operator = operator
        self.diagonal = operator.diagonal

    def _times(self, x: Any) -> Any:
        return self._operator.apply(x, transpose=True)

    def _matmat(self, x: NDArray[Any]) -> Any:
        return self._operator._matmat(x, transpose=True)

    def _adjoint(self) -> SetupOperator:
        return self._operator

    _transpose = _adjoint
