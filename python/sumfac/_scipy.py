"""What operators and solvers share as SciPy `LinearOperator`s."""

from __future__ import annotations

from numbers import Complex, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator

from ._fields import Fields
from ._link import Resident
from ._numbers import as_numpy
from .arrays import Array

if TYPE_CHECKING:
    _Base = LinearOperator[Any]
else:
    _Base = LinearOperator

# SciPy's type stubs leave this out.
_initialise: Any = LinearOperator.__init__


class SetupOperator(_Base):
    """A linear map on a set-up's vectors. `@` takes NumPy arrays and resident ones."""

    def __init__(self, setup: Fields, dtype: DTypeLike) -> None:
        _initialise(self, np.dtype(dtype), (setup.size, setup.size))
        self.setup = setup

    @property
    def free(self) -> FreeOperator:
        """The same on the free entries only, those of `setup.free`."""
        return FreeOperator(self)

    def _times(self, x: Any) -> Any:
        """The product with a flat vector, which lies where that does."""
        raise NotImplementedError

    def _combination(self, terms: list[tuple[float, SetupOperator]]) -> Combination:
        return Combination(terms)

    def _on_server(self) -> Resident | None:
        """The server's operator that it is, if it is one."""
        return None

    def _matvec(self, x: NDArray[Any]) -> Any:
        return np.asarray(self._times(as_numpy(x).reshape(-1)))

    def dot(self, x: Any) -> Any:
        if isinstance(x, Array):
            return self._times(x)
        if isinstance(x, Real):
            return self._combination([(float(x), self)])
        x = _operand(x)
        # SciPy's own product would forget that it dropped held values.
        is_vector = isinstance(x, np.ndarray) and x.shape == self.shape[1:]
        return self._times(x) if is_vector else super().dot(x)

    def __matmul__(self, x: Any) -> Any:
        if isinstance(x, Array):
            return self._times(x)
        return super().__matmul__(_operand(x))

    def __rmul__(self, x: Any) -> Any:
        return self.dot(x) if isinstance(x, Real) else super().__rmul__(_operand(x))

    def __rmatmul__(self, x: Any) -> Any:
        return super().__rmatmul__(_operand(x))

    def __truediv__(self, x: Any) -> Any:
        return self.dot(1 / float(x)) if isinstance(x, Real) else super().__truediv__(x)

    def __neg__(self) -> Any:
        return self.dot(-1)

    def __add__(self, x: Any) -> Any:
        if isinstance(x, SetupOperator) and x.setup is self.setup:
            return self._combination([(1.0, self), (1.0, x)])
        return super().__add__(x)


class Combination(SetupOperator):
    """A sum of multiples, such as `M - dt / 2 * K`. Like SciPy's own, it computes in NumPy."""

    def __init__(self, terms: list[tuple[float, SetupOperator]]) -> None:
        dtype = np.result_type(*(operator.dtype for _, operator in terms))
        super().__init__(terms[0][1].setup, dtype)
        self._terms = terms

    def _times(self, x: Any) -> Any:
        x = as_numpy(x)
        return sum(factor * operator._times(x) for factor, operator in self._terms)

    def _matmat(self, x: NDArray[Any]) -> Any:
        return sum(factor * operator.matmat(x) for factor, operator in self._terms)

    def _adjoint(self) -> SetupOperator:
        terms: Any = self._terms
        return Combination([(factor, operator.H) for factor, operator in terms])

    _transpose = _adjoint


def on_server(operator: object, role: str) -> Resident:
    found = operator._on_server() if isinstance(operator, SetupOperator) else None
    if found is None:
        kind = type(operator).__name__
        raise TypeError(f"{role} must be an Operator or a sum of them, not {kind}")
    return found


def _operand(x: Any) -> Any:
    """SciPy would drop an array's mask, and does not know DLPack."""
    is_known = isinstance(x, Array | LinearOperator | Complex) or issparse(x)
    return x if is_known else as_numpy(x)


class FreeOperator(_Base):
    """An operator's or a solver's free rows and columns, for NumPy arrays."""

    def __init__(self, whole: SetupOperator) -> None:
        self._whole: Any = whole
        self._free = whole.setup.free
        _initialise(self, whole.dtype, (len(self._free),) * 2)

    def diagonal(self) -> NDArray[Any]:
        return np.asarray(self._whole.diagonal()[self._free])

    def dot(self, x: Any) -> Any:
        return super().dot(_operand(x))

    def __matmul__(self, x: Any) -> Any:
        return super().__matmul__(_operand(x))

    def __rmul__(self, x: Any) -> Any:
        return super().__rmul__(_operand(x))

    def __rmatmul__(self, x: Any) -> Any:
        return super().__rmatmul__(_operand(x))

    def _padded(self, x: NDArray[Any]) -> NDArray[Any]:
        x = as_numpy(x)
        padded = np.zeros((self._whole.shape[0], *x.shape[1:]), x.dtype)
        padded[self._free] = x
        return padded

    def _matvec(self, x: NDArray[Any]) -> Any:
        return self._whole.matvec(self._padded(x))[self._free]

    def _matmat(self, x: NDArray[Any]) -> Any:
        return self._whole.matmat(self._padded(x))[self._free]

    def _adjoint(self) -> FreeOperator:
        return FreeOperator(self._whole.adjoint())

    _transpose = _adjoint
