"""The lowest modes of two operators."""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._fields import Fields
from ._progress import Progress, Report, residual_report, run_watched
from ._scipy import SetupOperator, on_server
from .arrays import Array, adopt
from .convergence import not_converged
from .errors import warn
from .v1 import array_pb2, dynamics_pb2


class Modes(NamedTuple):
    """Eigenvalues, the least in magnitude first, and resident vectors with `x @ (M @ x) = 1`."""

    eigenvalues: NDArray[Any]
    vectors: list[Array]

    @property
    def frequencies(self) -> NDArray[Any]:
        """`sqrt(eigenvalues) / (2 pi)`: in Hz, if the unit of time is the second."""
        return np.asarray(np.sqrt(np.maximum(self.eigenvalues, 0)) / (2 * np.pi))


class ModeOptions(TypedDict, total=False):
    tolerance: float
    max_iterations: int
    timeout: float | None
    progress: Progress


def find_modes(
    setup: Fields,
    solver: str,
    mass: SetupOperator,
    count: int,
    *,
    tolerance: float = 0.0,
    max_iterations: int = 0,
    timeout: float | None = None,
    progress: Progress = None,
) -> tuple[Modes, array_pb2.SolveSummary]:
    link = setup._link

    def take(last: dynamics_pb2.ModesUpdate) -> tuple[Modes, array_pb2.SolveSummary]:
        vectors = [adopt(link, info, setup._id) for info in last.vectors]
        return Modes(np.array(last.eigenvalues), vectors), last.summary

    request = dynamics_pb2.FindModesRequest(
        solver=solver,
        mass=on_server(mass, "mass")._id_in(link),
        count=count,
        tolerance=tolerance,
        max_iterations=max_iterations,
    )
    return run_watched(
        link, request, "modes", _progress, take, timeout=timeout, progress=progress
    )


def require_found(modes: Modes, summary: array_pb2.SolveSummary, count: int) -> None:
    if not summary.converged:
        state = f"the residual is {summary.residual:.3g}"
        raise not_converged("search for modes", state, summary, modes.vectors[0], modes)
    if len(modes.vectors) < count:
        warn(f"the operators have only {len(modes.vectors)} modes")


def _progress(update: dynamics_pb2.ModesUpdate) -> Report:
    if update.last:
        return residual_report(update.summary.iterations, update.summary.residual)
    return residual_report(update.progress.iteration, update.progress.residual)
