"""What operators and solvers share as SciPy `LinearOperator`s."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse.linalg import LinearOperator

from .arrays import Array

if TYPE_CHECKING:
    from .setups import Setup

    _Base = LinearOperator[Any]
else:
    _Base = LinearOperator

# SciPy's type stubs leave this out.
_initialise: Any = LinearOperator.__init__


class SetupOperator(_Base):
    """A linear map on a set-up's vectors. `@` takes NumPy arrays and resident ones."""

    def __init__(self, setup: Setup, dtype: DTypeLike) -> None:
        _initialise(self, np.dtype(dtype), (setup.size, setup.size))
        self.setup = setup

    @property
    def free(self) -> FreeOperator:
        """The same on the free entries only, those of `setup.free`."""
        return FreeOperator(self)

    def _times(self, x: Any) -> Any:
        """The product with a flat vector, which lies where that does."""
        raise NotImplementedError

    def _matvec(self, x: NDArray[Any]) -> Any:
        return self._times(np.asarray(x).reshape(-1))

    def dot(self, x: Any) -> Any:
        return self._times(x) if isinstance(x, Array) else super().dot(x)

    def __matmul__(self, x: Any) -> Any:
        return self._times(x) if isinstance(x, Array) else super().__matmul__(x)


class FreeOperator(_Base):
    """An operator's or a solver's free rows and columns, for NumPy arrays."""

    def __init__(self, whole: SetupOperator) -> None:
        self._whole: Any = whole
        self._free = whole.setup.free
        _initialise(self, whole.dtype, (len(self._free),) * 2)

    def diagonal(self) -> NDArray[Any]:
        return np.asarray(self._whole.diagonal()[self._free])

    def _padded(self, x: NDArray[Any]) -> NDArray[Any]:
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
