"""Python values as the text of expressions, and as names of groups."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._numbers import as_numpy, is_array

# A text such as "sin(pi * x)", a number, or a list of those for a vector or a matrix.
Expression: TypeAlias = "str | float | NDArray[Any] | Sequence[Expression]"
# One or more of a mesh's groups, by name or number.
Groups: TypeAlias = str | int | Sequence[str | int]


def text(expression: Expression | None) -> str:
    if expression is None or isinstance(expression, str):
        return expression or ""
    if isinstance(expression, np.ndarray) and expression.dtype.kind in "UO":
        return text(expression.tolist())
    if is_array(expression):
        return text(as_numpy(expression).tolist())
    if isinstance(expression, list | tuple):
        return f"[{', '.join(map(_entry, expression))}]"
    if not isinstance(expression, Real):
        kind = type(expression).__name__
        raise TypeError(
            f"an expression is a text, a number or a list of them, not {kind}"
        )
    if not math.isfinite(expression):
        raise ValueError(
            f"a number in an expression is {expression}; it must be finite"
        )
    return repr(float(expression))


def _entry(item: Expression) -> str:
    """Form feeds around a text make the server count a message's column within it."""
    return f"\f{item}\f" if isinstance(item, str) else text(item)


def group_names(groups: Groups | None) -> list[str]:
    if groups is None:
        return []
    if isinstance(groups, str | int | Integral):
        return [str(groups)]
    if is_array(groups) and not isinstance(groups, Iterable):
        return group_names(as_numpy(groups).tolist())
    if hasattr(groups, "tolist"):  # A tensor's entries would print as tensors.
        return group_names(groups.tolist())
    if len(groups) == 0:  # The server would take that for the whole mesh.
        raise ValueError("the list of groups is empty")
    return [str(group) for group in groups]
