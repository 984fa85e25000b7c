"""Sets of points on a line: quadrature rules, and the nodes of a contraction's matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._numbers import as_numpy
from ._wire import exact_list
from .v1.setup_pb2 import Quadrature


@dataclass(frozen=True)
class Gauss:
    count: int


@dataclass(frozen=True)
class Lobatto:
    """Gauss-Lobatto points, which include both ends."""

    count: int


@dataclass(frozen=True)
class Uniform:
    """Equally spaced nodes, which include both ends. They are no quadrature rule."""

    count: int


@dataclass(frozen=True, eq=False)
class Points:
    """Any points. As a quadrature rule they lie in [0,1], with weights that sum to 1."""

    points: ArrayLike
    weights: ArrayLike = ()

    @property
    def count(self) -> int:
        return as_numpy(self.points).size


Nodes: TypeAlias = Gauss | Lobatto | Uniform | Points
# A number means so many Gauss points in each direction.
Rule: TypeAlias = int | Gauss | Lobatto | Points


def pack_nodes(nodes: Nodes) -> dict[str, Any]:
    if isinstance(nodes, Points):
        return {
            "points": exact_list(nodes.points),
            "weights": exact_list(nodes.weights),
        }
    return {type(nodes).__name__.lower(): nodes.count}


def as_rule(rule: Rule) -> Gauss | Lobatto | Points:
    if isinstance(rule, int | np.integer):
        return Gauss(int(rule))
    if not isinstance(rule, Gauss | Lobatto | Points):
        raise TypeError(
            f"the quadrature is {rule!r}; give a number, Gauss, Lobatto or Points"
        )
    return rule


def pack_rule(rule: Rule | None) -> Quadrature | None:
    return None if rule is None else Quadrature(**pack_nodes(as_rule(rule)))
