"""What makes a good mesh: metrics, targets, and the report on a mesh's cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from numpy.typing import NDArray

from ._packer import Packer
from ._wire import choice
from .arrays import Values
from .coefficients import Coefficients
from .conditions import Where
from .expressions import Expression, text
from .v1 import array_pb2, operator_pb2


class MetricOptions(TypedDict, total=False):
    # The weight of the size term, in the metrics that have one.
    gamma: float
    # For the untangling metrics: a number below the least det(J W^-1).
    t0: float
    # The target W is given by at most one of the next three.
    target: Literal[
        "unit", "equal", "initial", "unit_size", "equal_size", "initial_size"
    ]
    # The ideal cell's width.
    size: Expression
    # W as [cell, point, column, row].
    jacobians: Values
    # For `size`.
    coefficients: Coefficients


class OptimizeOptions(MetricOptions, total=False):
    # The boundary is fixed, but for these faces: where planar, their nodes slide in their planes.
    sliding: Where
    # More faces to fix, such as a group inside the mesh.
    fixed: Where
    # The interfaces between regions or materials keep their shape. With the first of these their
    # nodes do not even slide along them, and with the second they move like any others.
    fix_interfaces: bool
    free_interfaces: bool
    # Adds this much, times half the squared displacement in cell widths, to the metric.
    penalty: float
    # Stop when a Newton step promises less than this share of the energy.
    tolerance: float
    max_iterations: int
    # In seconds.
    timeout: float
    # True or False for a bar, or a function of where the run stands.
    progress: bool | Callable[[array_pb2.Optimization], object]


@dataclass(frozen=True, eq=False)
class Quality:
    """How good a mesh's cells are. A shape is 1 for a regular cell, and negative if inverted."""

    # The cells in which det J is not positive throughout.
    n_invalid: int
    # The least det J at the quadrature points, and a lower bound over whole cells.
    min_det_jacobian: float
    det_jacobian_bound: float
    # Worst first: the invalid cells, and then by shape.
    worst: Sequence[array_pb2.CellQuality] = field(repr=False)
    shapes: NDArray[Any] = field(repr=False)


def pack_metric(
    packer: Packer, metric: str | int, options: MetricOptions
) -> operator_pb2.MeshQuality:
    target: str | None = options.get("target")
    if target in ("unit", "equal", "initial"):  # The words of `sumfac optimize`.
        target += "_size"
    return operator_pb2.MeshQuality(
        metric=str(metric),
        gamma=options.get("gamma"),
        t0=options.get("t0"),
        target=choice(operator_pb2.Target, "target", target),
        size=text(options.get("size")),
        jacobians=packer.reals(options.get("jacobians")),
    )


def require_known(options: Any, known: Any) -> None:
    """Python itself does not check keywords against a TypedDict."""
    allowed = known.__annotations__
    for name in options:
        if name not in allowed:
            raise TypeError(
                f"there is no option {name}; allowed are {', '.join(allowed)}"
            )
