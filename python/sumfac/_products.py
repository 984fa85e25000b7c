"""NumPy arrays that remember that they dropped held values, as resident ones do on the server.

`M @ u` leaves out what the constrained entries of u add to the free rows. Where those are held at
values other than zero, it is a wrong load, and so are its sums and multiples.
"""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

_SUMS = (np.add, np.subtract, np.negative, np.positive)


class Product(np.ndarray[Any, np.dtype[Any]]):
    """It prints and pickles as a plain array, and all else that is computed from it is one."""

    # Only ever set on an instance, so that `zeros_like` and the like do not inherit it.
    is_marked = False

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        is_marked = method == "__call__" and _passes_mark_on(ufunc, inputs)
        given = options.get("out", ())
        if given:
            options["out"] = tuple(map(_plain, given))
        if "where" in options:
            options["where"] = _plain(options["where"])
        result = getattr(ufunc, method)(*map(_plain, inputs), **options)
        if len(given) == 1 and isinstance(given[0], Product):
            given[0].is_marked = is_marked
            return given[0]
        return marked(result) if is_marked and type(result) is np.ndarray else result

    def __setitem__(self, key: Any, values: Any) -> None:
        plain = _plain(self)
        plain[key] = values
        if key is ... or (isinstance(key, slice) and plain[key].size == plain.size):
            self.is_marked = drops_held_values(values)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __getitem__(self, key: Any) -> Any:
        part = _plain(self)[key]
        is_whole = isinstance(part, np.ndarray) and part.size == self.size
        return marked(part) if self.is_marked and is_whole else part

    def __array_function__(
        self, function: Any, types: Any, args: Any, kwargs: Any
    ) -> Any:
        if function is np.copy and self.is_marked:
            return marked(np.copy(_plain(self), *args[1:], **kwargs))
        return super().__array_function__(function, types, args, kwargs)

    def __repr__(self) -> str:
        return repr(_plain(self))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return _plain(self).__reduce_ex__(protocol)


def _keeping_mark(name: str) -> Any:
    def method(self: Product, *arguments: Any, **options: Any) -> Any:
        result = getattr(_plain(self), name)(*arguments, **options)
        return marked(result) if self.is_marked else result

    return method


for _name in "copy __copy__ __deepcopy__ astype reshape ravel flatten squeeze".split():  # noqa: SIM905
    setattr(Product, _name, _keeping_mark(_name))


def marked(values: NDArray[Any]) -> NDArray[Any]:
    product = values.view(Product)
    product.is_marked = True
    return product


def drops_held_values(values: object) -> bool:
    return isinstance(values, Product) and values.is_marked


def _plain(values: Any) -> Any:
    return values.view(np.ndarray) if isinstance(values, Product) else values


def _passes_mark_on(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> bool:
    if ufunc in _SUMS:
        return any(map(drops_held_values, inputs))
    if ufunc is np.divide:
        return _is_multiple(*inputs)
    return ufunc is np.multiply and (
        _is_multiple(*inputs) or _is_multiple(*reversed(inputs))
    )


def _is_multiple(values: Any, factor: Any) -> bool:
    """A factor with zeros is taken for a mask, by which a program handles the held rows itself."""
    is_factor = not drops_held_values(factor)
    return drops_held_values(values) and is_factor and bool(np.all(factor))
