"""NumPy arrays to chunks, and pieces to NumPy arrays, with no whole copy on the way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._numbers import as_numpy
from ._products import marked
from .errors import SumfacError
from .v1 import array_pb2, compute_pb2

CHUNK_BYTES = 1 << 20

DTYPES: dict[int, np.dtype[Any]] = {
    array_pb2.ELEMENT_TYPE_FLOAT64: np.dtype("<f8"),
    array_pb2.ELEMENT_TYPE_FLOAT32: np.dtype("<f4"),
    array_pb2.ELEMENT_TYPE_UINT32: np.dtype("<u4"),
    array_pb2.ELEMENT_TYPE_BYTE: np.dtype("u1"),
}
_ELEMENT_TYPES: dict[np.dtype[Any], Any] = {dtype: key for key, dtype in DTYPES.items()}

Chunked = TypeVar(
    "Chunked",
    array_pb2.UploadArrayRequest,
    compute_pb2.ApplyRequest,
    compute_pb2.ComputeRequest,
)


def element_type(dtype: DTypeLike) -> array_pb2.ElementType:
    found: array_pb2.ElementType | None = _ELEMENT_TYPES.get(np.dtype(dtype))
    if found is None:
        allowed = ", ".join(map(str, _ELEMENT_TYPES))
        raise TypeError(f"the dtype is {np.dtype(dtype)}; allowed are {allowed}")
    return found


def choice(enum: Any, what: str, name: str | None) -> Any:
    """The value of a protobuf enum for a short name such as "cg". None is the default."""
    wrapper: EnumTypeWrapper = enum
    prefix = wrapper.Name(0).removesuffix("UNSPECIFIED")
    values = {key.removeprefix(prefix).lower(): n for key, n in wrapper.items() if n}
    if name is not None and name not in values:
        raise ValueError(f"{what} is {name!r}; allowed are {', '.join(values)}")
    return 0 if name is None else values[name]


def _blocks(values: NDArray[Any], most: int) -> Iterator[NDArray[Any]]:
    """Views of at most so many entries, in C order."""
    if values.size <= most:
        yield values
    elif (rows := most // values[0].size) == 0:
        for row in values:
            yield from _blocks(row, most)
    else:
        for start in range(0, len(values), rows):
            yield values[start : start + rows]


def _require_exact(values: NDArray[Any], dtype: np.dtype[Any]) -> None:
    for block in _blocks(np.atleast_1d(values), CHUNK_BYTES // 8):
        with np.errstate(all="ignore"):
            converted = block.astype(dtype)
            # One comparison alone misses either wrapped signs or rounded 64-bit integers.
            changed = (converted != block) | (converted.astype(block.dtype) != block)
        changed &= ~(np.isnan(block) & np.isnan(converted))
        if changed.any():
            raise TypeError(
                f"{dtype} cannot hold the {values.dtype} value {block[changed][0]!s}; "
                "convert with astype if that loss is meant"
            )


class Payload:
    """An array that is known to convert to `dtype` exactly."""

    def __init__(self, values: ArrayLike, dtype: DTypeLike) -> None:
        self.values = as_numpy(values)
        self.type = element_type(dtype)
        self.dtype = DTYPES[self.type]
        if self.values.dtype != self.dtype:
            _require_exact(self.values, self.dtype)

    def as_list(self) -> list[Any]:
        return list(self.values.astype(self.dtype).ravel().tolist())

    def declare(self, given: array_pb2.Input) -> None:
        given.streamed.length = self.values.size
        given.streamed.type = self.type

    def messages(self, first: Chunked) -> Iterator[Chunked]:
        """`first` with the first chunk, and then the others."""
        message = first
        for block in _blocks(self.values, CHUNK_BYTES // self.dtype.itemsize):
            message.chunk = block.astype(self.dtype, copy=False).tobytes()
            yield message
            message = type(first)()


def exact_list(values: ArrayLike, dtype: DTypeLike = np.float64) -> list[Any]:
    return Payload(values, dtype).as_list()


def read_result(
    pieces: Iterator[array_pb2.Piece],
) -> tuple[array_pb2.Piece, NDArray[Any]]:
    """One result's last piece and its entries, of which a resident result has none."""
    values, filled = None, 0
    for piece in pieces:
        if values is None:
            values = np.empty(0 if piece.array else piece.length, DTYPES[piece.type])
            target = values.data.cast("B")
        chunk = piece.chunk
        target[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
        if piece.last:
            return piece, marked(values) if piece.drops_held_values else values
    raise SumfacError("the server ended the stream before the result was complete")
