"""The one way in which a caller's array, of whatever library, becomes NumPy's."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMPY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


def as_numpy(values: Any) -> NDArray[Any]:
    """A plain array of real numbers, which is a view where that is possible."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return values
    parts = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(part, np.ma.MaskedArray) and part.mask.any() for part in parts):
        raise TypeError("the array has masked entries; fill them first")
    if hasattr(values, "__dlpack__") and not any(
        hasattr(values, name) for name in _NUMPY_PROTOCOLS
    ):
        values = np.from_dlpack(values)
    array = np.asarray(values)
    if array.dtype == object:  # As from a table whose columns differ in type.
        array = np.asarray(array.tolist())
    if array.dtype.kind in "biuf":
        return array
    if np.can_cast(array.dtype, np.float32):  # Such as bfloat16.
        return array.astype(np.float32)
    if array.dtype == object and array.ndim == 0:
        raise TypeError(f"an array is needed, not {type(values).__name__}")
    raise TypeError(f"the array holds {array.dtype}; give real numbers")


def is_array(values: object) -> bool:
    """Whether it offers itself as an array, as a text or a list does not."""
    protocols = (*_NUMPY_PROTOCOLS, "__dlpack__")
    return isinstance(values, memoryview) or any(hasattr(values, p) for p in protocols)


def precision_of(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """Single precision stays so, and all else becomes double."""
    return np.float32 if dtype.type is np.float32 else np.float64
