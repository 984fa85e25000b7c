"""Steps in time with two operators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._fields import Fields
from ._packer import Packer
from ._progress import Progress, Report, run_watched
from ._scipy import SetupOperator, on_server
from ._wire import exact_list
from .arrays import Array, Values, adopt, require_vector, resident, shape_of
from .conditions import (
    DirichletConditions,
    LoadLike,
    as_load,
    pack_dirichlet,
    pack_load,
)
from .convergence import stopped
from .expressions import Expression
from .v1 import array_pb2, dynamics_pb2

# A number for every entry, an expression, or a vector of the set-up.
Initial: TypeAlias = "Expression | Values | None"


class State(NamedTuple):
    """Resident vectors at one time. Only an equation of second order has a velocity."""

    time: float
    u: Array
    velocity: Array | None


class States(list[State]):
    """The states at the reported `times`, with the counts of the whole run."""

    steps = 0
    rejected_steps = 0
    # Of all the solves.
    iterations = 0

    @property
    def times(self) -> NDArray[Any]:
        return np.array([state.time for state in self])


class AdvanceOptions(TypedDict, total=False):
    end: float | None
    step: float | None
    tolerance: float | None
    report: ArrayLike
    initial: Initial
    second_order: bool | None
    velocity: Initial
    rayleigh: Sequence[float] | None
    dirichlet: DirichletConditions
    timeout: float | None
    progress: Progress


def _double(setup: Fields, given: Values | None) -> Array | None:
    if given is None:
        return None
    require_vector(given, setup.size)
    vector = resident(setup._link, given)
    return vector.astype(np.float64) if vector.dtype == np.float32 else vector


def _vector(setup: Fields, given: Any) -> Array | None:
    if given is None:
        return None
    is_list = isinstance(given, list | tuple)
    if not (isinstance(given, str) or is_list and len(given) == setup.components):
        shape = shape_of(given)
        if shape == ():
            return setup.zeros().assign(given)
        if shape != setup.value_shape:
            return _double(setup, given)
    return setup.interpolate(given, coefficients={"t": 0})


def advance(
    stiffness: SetupOperator,
    mass: SetupOperator,
    load: LoadLike,
    *,
    end: float | None = None,
    step: float | None = None,
    tolerance: float | None = None,
    report: ArrayLike = (),
    initial: Initial = None,
    second_order: bool | None = None,
    velocity: Initial = None,
    rayleigh: Sequence[float] | None = None,
    dirichlet: DirichletConditions = (),
    timeout: float | None = None,
    progress: Progress = None,
) -> States:
    setup, load = stiffness.setup, as_load(load)
    link = setup._link
    packer = Packer(link)
    # They must live until the call ends.
    vectors = {
        "load_vector": _double(setup, load.vector),
        "initial": _vector(setup, initial),
        "initial_velocity": _vector(setup, velocity),
    }
    ids: dict[str, Any] = {
        key: own._id_in(link) for key, own in vectors.items() if own is not None
    }
    if second_order is None:
        second_order = velocity is not None or rayleigh is not None
    request = dynamics_pb2.AdvanceRequest(
        stiffness=on_server(stiffness, "the stiffness")._id_in(link),
        mass=on_server(mass, "mass")._id_in(link),
        load=pack_load(packer, load, setup.n_dofs),
        dirichlet=pack_dirichlet(dirichlet),
        span=dynamics_pb2.TimeSpan(
            end=end, step=step, tolerance=tolerance, report=exact_list(report)
        ),
        second_order=second_order,
        rayleigh=None if rayleigh is None else exact_list(rayleigh),
        **ids,
    )

    def state(found: dynamics_pb2.State) -> State:
        has_rate = found.HasField("velocity")
        rate = adopt(link, found.velocity, setup._id) if has_rate else None
        return State(found.time, adopt(link, found.u, setup._id), rate)

    def take(last: dynamics_pb2.AdvanceUpdate) -> tuple[States, str]:
        states = States(map(state, last.states))
        states.steps, states.rejected_steps = last.steps, last.rejected_steps
        states.iterations = last.iterations
        return states, last.failure

    states, failure = run_watched(
        link, request, "advance", _progress, take, timeout=timeout, progress=progress
    )
    if failure:
        summary = array_pb2.SolveSummary(iterations=states.steps)
        raise stopped("steps in time", failure, summary, states[-1].u, states)
    return states


def _progress(update: dynamics_pb2.AdvanceUpdate) -> Report:
    stage = f"t = {update.time:.6g}"
    return Report(update.steps, stage, (update.steps, update.time), stage)
