"""Resident arrays, their arithmetic, and the steps that read and write them."""

from __future__ import annotations

import math
import weakref
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._backlog import Queued, find_caller
from ._link import Link, Resident
from ._numbers import as_numpy, precision_of
from ._products import drops_held_values
from ._wire import CHUNK_BYTES, DTYPES, Payload, element_type
from .v1 import array_pb2
from .v1.compute_pb2 import ComputeRequest, QueuedStep

Shape = tuple[int, ...]

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
# The server's limit.
_MOST_TERMS = 16
# A message of such steps stays well below the limit.
_MOST_QUEUED_BYTES = 4096
_MOST_ACCEPTED = 1000


class Array(Resident):
    """Numbers that stay on the server. Arithmetic is queued there; `numpy()` fetches them."""

    # NumPy leaves `ndarray + Array` and `float64 * Array` to this class.
    __array_priority__ = 100.0

    def __init__(self, link: Link, id: str, shape: Shape, type: int) -> None:
        super().__init__(link, id)
        self.shape = shape
        self.size = math.prod(shape)
        self.dtype = DTYPES[type]
        self._fit = link.fit(self.size, type)
        # The id of the set-up whose vector it is, as far as is known here.
        self._space: str | None = None

    @property
    def id(self) -> str:
        """Its name on the server, where it then exists."""
        self._link.stream.settle()
        return super().id

    def __repr__(self) -> str:
        return f"<sumfac.Array of shape {self.shape}, {self.dtype}>"

    def __len__(self) -> int:
        return self.shape[0]

    def numpy(self) -> NDArray[Any]:
        """A copy in this process."""
        id = self._id_in(self._link)
        is_small = self.size * self.dtype.itemsize <= CHUNK_BYTES
        if self.dtype.kind == "f" and is_small:
            # A step takes half the time of a call. Adding -0 keeps the sign of a zero.
            step = ComputeRequest(combine={"terms": [{"array": id}], "constant": -0.0})
            return fetch(self._link, step).reshape(self.shape)
        request = array_pb2.DownloadArrayRequest(array=id, binary=True)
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
        if isinstance(values := _operand(values), Array | float):
            self._add(0.0, values, 1.0, self)
        else:
            payload = Payload(values, self.dtype)
            _require_shape(payload.values.shape, self.shape)
            self._link.upload(payload, overwrite=self._id_in(self._link))
            self._space = None
            _carry_mark(values, self)
        return self

    def copy(self) -> Array:
        return self.astype(self.dtype)

    def astype(self, dtype: DTypeLike) -> Array:
        """A copy in float32 or float64, rounded if need be."""
        return combine(self._link, [(1.0, self)], dtype=dtype)

    def dot(self, other: Values) -> float:
        link, other = self._link, self._beside(other)
        request = ComputeRequest(dot={"x": self._id_in(link), "y": other._id_in(link)})
        return float(fetch(link, request)[0])

    def norm(self, order: float = 2) -> float:
        """The norm of order 1, 2 or `numpy.inf`."""
        orders = (1, 2, math.inf)
        if order not in orders:
            raise ValueError(f"the order is {order!r}; allowed are 1, 2 and inf")
        request = ComputeRequest(norms={"x": self._id_in(self._link)})
        return float(fetch(self._link, request)[orders.index(order)])

    def _beside(self, other: Values) -> Array:
        """An operand on the server."""
        _require_shape(shape_of(other), self.shape)
        return resident(self._link, other, None)

    def _add(
        self, own: float, other: Values, factor: float, out: Array | None = None
    ) -> Array:
        """own * self + factor * other. With own = 0, a NaN in self does not spread."""
        terms = [(own, self)] if own else []
        if isinstance(other := _operand(other), float):
            return combine(self._link, terms, factor * other, out)
        return combine(self._link, [*terms, (factor, self._beside(other))], 0.0, out)

    def _entrywise(
        self, expression: str, other: Values, out: Array | None = None
    ) -> Array:
        operands = {"a": self, "b": self._beside(other)}
        return pointwise(self._link, expression, operands, out, is_valid=True)

    def _multiply(self, other: Values, out: Array | None = None) -> Array:
        if isinstance(other := _operand(other), float):
            return combine(self._link, [(other, self)], 0.0, out)
        return self._entrywise("a * b", other, out)

    def _divide(self, other: Values, out: Array | None = None) -> Array:
        if isinstance(other := _operand(other), float):
            return self._multiply(1 / other, out)
        return self._entrywise("a / b", other, out)

    def _power(self, exponent: Values, out: Array | None = None) -> Array:
        if isinstance(exponent := _operand(exponent), float):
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
        if isinstance(other := _operand(other), float):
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
        return pointwise(self._link, "abs(a)", {"a": self}, is_valid=True)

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
    return values.shape if isinstance(values, Array) else as_numpy(values).shape


def _operand(values: Values) -> Values:
    """A number becomes a float, and so does an array with no axes."""
    if isinstance(values, (Array, float)):
        return values
    if isinstance(values, Real):
        return float(values)
    return values if shape_of(values) else float(as_numpy(values))


def output_id(link: Link, out: object) -> str:
    if not isinstance(out, Array):
        raise TypeError(
            f"out must be a resident sumfac.Array, as from session.zeros, not "
            f"{type(out).__name__}; to fill a NumPy array, assign the result to out[...]"
        )
    return out._id_in(link)


def require_vector(values: Values | None, length: int) -> None:
    """A table is refused, since flattening it would guess at the layout of its components."""
    if values is not None:
        _require_shape(shape_of(values), (length,))


def upload(link: Link, values: Values, dtype: DTypeLike | None) -> Array:
    """With no dtype, float32 stays so and all else becomes float64."""
    given = values.numpy() if isinstance(values, Array) else values
    plain = as_numpy(given)
    payload = Payload(plain, precision_of(plain.dtype) if dtype is None else dtype)
    info = link.upload(payload)
    array = Array(link, info.id, plain.shape or (1,), info.type)
    _carry_mark(given, array)
    return array


def _carry_mark(values: object, copy: Array) -> None:
    """Tells the server that an upload is a product which dropped held values."""
    if drops_held_values(values) and copy.dtype.kind == "f":
        terms = [{"array": copy._id_in(copy._link)}]
        request = ComputeRequest(combine={"terms": terms, "constant": -0.0})
        request.output.drops_held_values = True
        keep(copy._link, request, out=copy)


def resident(link: Link, values: Values, dtype: DTypeLike | None = np.float64) -> Array:
    return values if isinstance(values, Array) else upload(link, values, dtype)


def adopt(link: Link, info: array_pb2.ArrayInfo, space: str | None = None) -> Array:
    """Takes over a flat array that a call has made."""
    array = Array(link, info.id, (info.length,), info.type)
    # It is never reused, as a report may go on naming it.
    array._fit, array._space = None, space
    return array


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
    space: str | None = None,
) -> Array:
    """Runs a step whose result stays resident, in `out` or in a new array of `dtype`."""
    type = element_type(dtype)
    if out is None and shape:
        dropped = link.recycle(link.fit(math.prod(shape), type))
        out = Array(link, dropped, shape, type) if dropped else None
    if out is not None:
        request.output.array = output_id(link, out)
    else:
        request.output.keep, request.output.type = True, type
    last, _ = _run(link, request, x, dtype)
    if out is None:
        out = Array(link, last.array, shape or (last.length,), last.type)
    out._space = space
    return out


def transform(
    link: Link,
    request: ComputeRequest,
    x: Values,
    shape: Shape,
    out: Array | None,
    dtype: DTypeLike | None = None,
    space: str | None = None,
) -> Any:
    """Runs a step whose result lies in `out`, or else where x does."""
    x = x if isinstance(x, Array) else as_numpy(x)
    dtype = precision_of(x.dtype) if dtype is None else dtype
    if out is not None or isinstance(x, Array):
        return keep(link, request, x, dtype, out=out, shape=shape, space=space)
    return fetch(link, request, x, dtype).reshape(shape)


def queue(
    link: Link,
    step: QueuedStep,
    inputs: Sequence[Array],
    out: Array | None,
    dtype: np.dtype[Any],
    *,
    space: str | None = None,
    is_sound: bool = True,
    wording: Hashable = None,
) -> Array:
    """Queues a step whose result has its inputs' shape, and lies in `out` or a new array.

    If Python can see a reason for the server to refuse it, this waits, so that it does so at once.
    A `wording` or a mixture of spaces is such a reason until the server has let it pass.
    """
    spaces = {space}
    for array in inputs:
        spaces.add(array._space)
        is_sound = is_sound and array.dtype.kind == "f"
    spaces.discard(None)
    if out is None:
        result = _queue_into_new(link, step, inputs[0].shape, dtype)
    else:
        step.output, result = output_id(link, out), out
        is_sound = is_sound and (not inputs or out.size == inputs[0].size)
        link.stream.queue(Queued(step, out.size, find_caller()))
    doubt = (wording, frozenset(spaces)) if len(spaces) > 1 else wording
    if not (is_sound and result.dtype.kind == "f"):
        link.stream.settle()
    elif doubt and doubt not in link.accepted:
        link.stream.settle()
        if len(link.accepted) > _MOST_ACCEPTED:
            link.accepted.clear()
        link.accepted.add(doubt)
    result._space = space or next(iter(spaces), None)
    return result


def _queue_into_new(
    link: Link, step: QueuedStep, shape: Shape, dtype: np.dtype[Any]
) -> Array:
    size, type, new = math.prod(shape), element_type(dtype), step.new_output
    fit = link.fit(size, type)
    step.output = id = link.id_for(fit)
    new.length, new.type = size, type
    result = Array(link, id, shape, type)
    result._fit = None  # Until the step is queued, there may be nothing to reuse.
    link.stream.queue(Queued(step, size, find_caller(), weakref.ref(result)))
    result._fit = fit
    return result


def _common_type(arrays: Sequence[Array]) -> np.dtype[Any]:
    """That of a result from arrays of one shape."""
    common: np.dtype[Any] = _SINGLE
    for array in arrays:
        _require_shape(array.shape, arrays[0].shape)
        if array.dtype != _SINGLE:
            common = _DOUBLE
    return common


def combine(
    link: Link,
    terms: Iterable[tuple[float, Values]],
    constant: float = 0.0,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    step, arrays, is_finite = QueuedStep(), [], True
    combination = step.combine
    combination.constant = constant
    for factor, values in terms:
        array = resident(link, values, None)
        combination.terms.add(array=array._id_in(link), factor=factor)
        arrays.append(array)
        is_finite = is_finite and math.isfinite(factor)
    if not arrays and out is None:
        return keep(link, ComputeRequest(combine=combination))
    common = _common_type(arrays)
    is_sound = is_finite and math.isfinite(constant) and len(arrays) <= _MOST_TERMS
    asked = common if dtype is None else np.dtype(dtype)
    return queue(link, step, arrays, out, asked, is_sound=is_sound)


def pointwise(
    link: Link,
    expression: str,
    named: Mapping[str, Values],
    out: Array | None = None,
    *,
    is_valid: bool = False,
) -> Array:
    arrays = [resident(link, values, None) for values in named.values()]
    ids = {name: array._id_in(link) for name, array in zip(named, arrays)}
    step = QueuedStep(pointwise={"expression": expression, "arrays": ids})
    dtype = _common_type(arrays)
    if not arrays or step.ByteSize() > _MOST_QUEUED_BYTES:
        return keep(
            link,
            ComputeRequest(pointwise=step.pointwise),
            dtype=dtype,
            out=out,
            shape=arrays[0].shape if arrays else None,
        )
    wording = None if is_valid else (expression, *named)
    return queue(link, step, arrays, out, dtype, wording=wording)
