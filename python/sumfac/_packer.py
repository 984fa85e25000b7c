"""Puts arrays into a request: short ones inline, and long ones by an upload."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._link import Link
from ._numbers import as_numpy
from ._wire import exact_list
from .arrays import Array, Values, resident
from .v1.array_pb2 import Indices, Reals

# A request with the most coefficients allowed then stays well below the message limit.
_MOST_INLINE = 8 << 10


class Packer:
    """Keep it until the request is answered: its uploads are freed with it."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self._arrays: list[Array] = []

    def reals(self, values: Values | None) -> Reals | None:
        return None if values is None else Reals(**self._pack(values, np.float64))

    def indices(self, values: Values | None) -> Indices | None:
        if values is None:
            return None
        if not isinstance(values, Array) and (values := as_numpy(values)).dtype == bool:
            raise TypeError("indices are needed, not a mask; use numpy.flatnonzero")
        return Indices(**self._pack(values, np.uint32))

    def _pack(self, values: Values, dtype: DTypeLike) -> dict[str, Any]:
        if not isinstance(values, Array):
            values = as_numpy(values)
            if values.size <= _MOST_INLINE:
                return {"values": exact_list(values, dtype)}
        array = resident(self.link, values, dtype)
        # An operator may go on reading it after Python has dropped it, so it is never reused.
        array._fit = None
        self._arrays.append(array)
        return {"array": array._id_in(self.link)}
