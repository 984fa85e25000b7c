"""Resident arrays, their arithmetic, and the steps that read and write them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._link import Link, Resident
from ._wire import CHUNK_BYTES, DTYPES, Payload, element_type, precision_of
from .v1 import array_pb2
from .v1.compute_pb2 import ComputeRequest

Shape = tuple[int, ...]


class Array(Resident):
    """Numbers that stay on the server. Arithmetic runs there; `numpy()` fetches them."""

    # NumPy leaves `ndarray + Array` and `float64 * Array` to this class.
    __array_priority__ = 100.0

    def __init__(self, link: Link, id: str, shape: Shape, type: int) -> None:
        super().__init__(link, id)
        self.shape = shape
        self.size = math.prod(shape)
        self.dtype = DTYPES[type]
        self._fit = (self.size, type)

    def __repr__(self) -> str:
        return f"<sumfac.Array {self._id}, shape {self.shape}, {self.dtype}>"

    def __len__(self) -> int:
        return self.shape[0]

    def numpy(self) -> NDArray[Any]:
        """A copy in this process."""
        if self.dtype.kind == "f" and self.size * self.dtype.itemsize <= CHUNK_BYTES:
            # A step takes half the time of a call. Adding -0 keeps the sign of a zero.
            step = ComputeRequest(
                combine={"terms": [{"array": self.id}], "constant": -0.0}
            )
            return fetch(self._link, step).reshape(self.shape)
        request = array_pb2.DownloadArrayRequest(array=self.id, binary=True)
        return self._link.result(request)[1].reshape(self.shape)

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a resident array cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def assign(self, values: Values) -> Self:
        """Overwrites the entries with a number, or with an array of this shape."""
        if isinstance(values, Array) and not np.can_cast(values.dtype, self.dtype):
            raise TypeError(
                f"{self.dtype} cannot hold {values.dtype}; convert with astype"
            )
        if isinstance(values, Array | Real):
            self._add(0.0, values, 1.0, self)
        else:
            payload = Payload(values, self.dtype)
            _require_shape(payload.values.shape, self.shape)
            self._link.upload(payload, overwrite=self.id)
        return self

    def copy(self) -> Array:
        return self.astype(self.dtype)

    def astype(self, dtype: DTypeLike) -> Array:
        """A copy in float32 or float64, rounded if need be."""
        return combine(self._link, [(1.0, self)], dtype=dtype)

    def dot(self, other: Values) -> float:
        other = self._beside(other)
        request = ComputeRequest(dot={"x": self.id, "y": other._id_in(self._link)})
        return float(fetch(self._link, request)[0])

    def norm(self, order: float = 2) -> float:
        """The norm of order 1, 2 or `numpy.inf`."""
        orders = (1, 2, math.inf)
        if order not in orders:
            raise ValueError(f"the order is {order!r}; allowed are 1, 2 and inf")
        norms = fetch(self._link, ComputeRequest(norms={"x": self.id}))
        return float(norms[orders.index(order)])

    def _beside(self, other: Values) -> Array:
        """An operand on the server."""
        _require_shape(shape_of(other), self.shape)
        return resident(self._link, other, precision_of(other))

    def _add(
        self, own: float, other: Values, factor: float, out: Array | None = None
    ) -> Array:
        """own * self + factor * other. With own = 0, a NaN in self does not spread."""
        terms = [(own, self)] if own else []
        if isinstance(other, Real):
            return combine(self._link, terms, factor * float(other), out)
        return combine(self._link, [*terms, (factor, self._beside(other))], 0.0, out)

    def _entrywise(
        self, expression: str, other: Values, out: Array | None = None
    ) -> Array:
        return pointwise(
            self._link, expression, {"a": self, "b": self._beside(other)}, out
        )

    def _multiply(self, other: Values, out: Array | None = None) -> Array:
        if isinstance(other, Real):
            return combine(self._link, [(float(other), self)], 0.0, out)
        return self._entrywise("a * b", other, out)

    def _divide(self, other: Values, out: Array | None = None) -> Array:
        if isinstance(other, Real):
            return self._multiply(1 / float(other), out)
        return self._entrywise("a / b", other, out)

    def _power(self, exponent: Values, out: Array | None = None) -> Array:
        if isinstance(exponent, Real):
            return pointwise(self._link, f"a ^ ({float(exponent)!r})", {"a": self}, out)
        return self._entrywise("a ^ b", exponent, out)

    def __add__(self, other: Values) -> Array:
        return self._add(1.0, other, 1.0)

    def __iadd__(self, other: Values) -> Self:
        self._add(1.0, other, 1.0, self)
        return self

    def __sub__(self, other: Values) -> Array:
        return self._add(1.0, other, -1.0)

    def __rsub__(self, other: Values) -> Array:
        return self._add(-1.0, other, 1.0)

    def __isub__(self, other: Values) -> Self:
        self._add(1.0, other, -1.0, self)
        return self

    def __mul__(self, other: Values) -> Array:
        return self._multiply(other)

    def __imul__(self, other: Values) -> Self:
        self._multiply(other, self)
        return self

    def __truediv__(self, other: Values) -> Array:
        return self._divide(other)

    def __rtruediv__(self, other: Values) -> Array:
        if isinstance(other, Real):
            # A number in the text would compile a kernel for each new one.
            return self._power(-1.0).__imul__(other)
        return self._entrywise("b / a", other)

    def __itruediv__(self, other: Values) -> Self:
        self._divide(other, self)
        return self

    def __pow__(self, exponent: Values) -> Array:
        return self._power(exponent)

    def __ipow__(self, exponent: Values) -> Self:
        self._power(exponent, self)
        return self

    def __neg__(self) -> Array:
        return self._multiply(-1.0)

    def __abs__(self) -> Array:
        return pointwise(self._link, "abs(a)", {"a": self})

    __radd__ = __add__
    __rmul__ = __mul__
    __matmul__ = __rmatmul__ = dot


Values: TypeAlias = Array | ArrayLike
# A result lies where its input did.
Either = TypeVar("Either", Array, NDArray[Any])


def _require_shape(shape: Shape, expected: Shape) -> None:
    if shape != expected:
        raise ValueError(f"an array has the shape {shape}, but {expected} is needed")


def shape_of(values: Values) -> Shape:
    return values.shape if isinstance(values, Array) else np.shape(values)


def require_vector(values: Values | None, length: int) -> None:
    """A table is refused, since flattening it would guess at the layout of its components."""
    if values is not None:
        _require_shape(shape_of(values), (length,))


def upload(link: Link, values: ArrayLike, dtype: DTypeLike) -> Array:
    payload = Payload(values, dtype)
    info = link.upload(payload)
    return Array(link, info.id, payload.values.shape or (1,), info.type)


def resident(link: Link, values: Values, dtype: DTypeLike = np.float64) -> Array:
    return values if isinstance(values, Array) else upload(link, values, dtype)


def zeros(link: Link, shape: Shape, dtype: DTypeLike) -> Array:
    request = array_pb2.CreateArrayRequest(
        length=math.prod(shape), type=element_type(dtype)
    )
    info = link.call(request).array
    return Array(link, info.id, shape, info.type)


def _run(
    link: Link, request: ComputeRequest, x: Values | None, dtype: DTypeLike
) -> tuple[array_pb2.Piece, NDArray[Any]]:
    if isinstance(x, Array):
        request.input.array = x._id_in(link)
        x = None
    return link.step(request, None if x is None else Payload(x, dtype))


def exchange(
    link: Link,
    request: ComputeRequest,
    x: Values | None = None,
    dtype: DTypeLike = np.float64,
) -> tuple[array_pb2.Piece, NDArray[Any]]:
    """Runs a step whose result comes back. An input x from NumPy is sent as `dtype`."""
    request.output.binary = True
    return _run(link, request, x, dtype)


def fetch(
    link: Link,
    request: ComputeRequest,
    x: Values | None = None,
    dtype: DTypeLike = np.float64,
) -> NDArray[Any]:
    """The result of `exchange`, without its last piece."""
    return exchange(link, request, x, dtype)[1]


def keep(
    link: Link,
    request: ComputeRequest,
    x: Values | None = None,
    dtype: DTypeLike = np.float64,
    *,
    out: Array | None = None,
    shape: Shape | None = None,
) -> Array:
    """Runs a step whose result stays resident, in `out` or in a new array of `dtype`."""
    type = element_type(dtype)
    if out is None and shape and (dropped := link.recycle((math.prod(shape), type))):
        out = Array(link, dropped, shape, type)
    if out is not None:
        request.output.array = out._id_in(link)
        _run(link, request, x, dtype)
        return out
    request.output.keep, request.output.type = True, type
    last, _ = _run(link, request, x, dtype)
    return Array(link, last.array, shape or (last.length,), last.type)


def transform(
    link: Link,
    request: ComputeRequest,
    x: Values,
    shape: Shape,
    out: Array | None,
    dtype: DTypeLike | None = None,
) -> Any:
    """Runs a step whose result lies in `out`, or else where x does."""
    dtype = precision_of(x) if dtype is None else dtype
    if out is not None or isinstance(x, Array):
        return keep(link, request, x, dtype, out=out, shape=shape)
    return fetch(link, request, x, dtype).reshape(shape)


def _keep_entrywise(
    link: Link,
    request: ComputeRequest,
    arrays: list[Array],
    out: Array | None,
    dtype: DTypeLike | None = None,
) -> Array:
    if dtype is None:
        dtype = np.result_type(np.float32, *(array.dtype for array in arrays))
    return keep(
        link, request, None, dtype, out=out, shape=arrays[0].shape if arrays else None
    )


def combine(
    link: Link,
    terms: Iterable[tuple[float, Array]],
    constant: float = 0.0,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    request, arrays = ComputeRequest(combine={"constant": constant}), []
    for factor, array in terms:
        request.combine.terms.add(array=array._id_in(link), factor=factor)
        arrays.append(array)
    return _keep_entrywise(link, request, arrays, out, dtype)


def pointwise(
    link: Link, expression: str, arrays: Mapping[str, Array], out: Array | None = None
) -> Array:
    ids = {name: array._id_in(link) for name, array in arrays.items()}
    request = ComputeRequest(pointwise={"expression": expression, "arrays": ids})
    return _keep_entrywise(link, request, list(arrays.values()), out)
