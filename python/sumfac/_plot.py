"""Draws a solution with PyVista."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._fields import Fields
from .arrays import Array
from .expressions import Expression, text

# A displacement is drawn as this share of the body's diagonal.
_VISIBLE = 0.05


def plot(
    space: Fields,
    u: Array,
    field: Expression | None,
    warp: float | None,
    options: dict[str, Any],
    *,
    is_solid: bool,
    is_mode: bool,
) -> Any:
    if warp and not is_solid:
        raise ValueError("warp is for solids")
    if field is None:
        field = "von_mises" if is_solid else "u"
    shape = {"displacement": "displacement"} if is_solid else {}
    grid: Any = space.to_pyvista(u, {"field": field, **shape})
    defaults: dict[str, Any] = {"scalars": "field"}
    if is_solid:
        if warp is None:
            largest = np.linalg.norm(grid["displacement"], axis=1).max()
            warp = float(f"{_VISIBLE * grid.length / largest:.2g}") if largest else 1.0
            # A mode has no size of its own, but a large deformation is drawn as it is.
            warp = warp if is_mode else max(warp, 1.0)
        grid = grid.warp_by_vector("displacement", factor=warp)
        if warp not in (0, 1) and not is_mode:
            defaults["text"] = f"displacement x {warp:g}"
    if space.dim < 3:
        defaults["cpos"] = "xy"
    bar = {"title": text(field).replace("\f", "")}
    bar |= options.get("scalar_bar_args") or {}
    return grid.plot(**(defaults | options | {"scalar_bar_args": bar}))
