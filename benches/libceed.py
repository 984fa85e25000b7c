"""libCEED's gallery Laplace operator, through ctypes."""

import ctypes
import os
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_double, c_ssize_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .grids import Grid
from .timing import queued_seconds

GPU = "/gpu/cuda/gen"
CPU = "/cpu/self/avx/blocked"

MEM_HOST = COPY_VALUES = GAUSS = 0

Field = tuple[c_void_p, c_void_p, c_void_p]


class Ceed(ExitStack):
    """A libCEED context. Leaving it destroys all that was made in it."""

    def __init__(self, library: Path, resource: str) -> None:
        super().__init__()
        # By default an error aborts the process.
        os.environ["CEED_ERROR_HANDLER"] = "store"
        self._library, self._on_gpu = ctypes.CDLL(str(library)), resource == GPU
        self._ceed, chosen = c_void_p(), c_char_p()
        self._call("Init", resource.encode(), byref(self._ceed))
        self.callback(self._call, "Destroy", byref(self._ceed))
        self._call("GetResource", self._ceed, byref(chosen))
        if chosen.value != resource.encode():
            raise RuntimeError(f"libCEED chose {chosen.value!r} in place of {resource}")

    def time_laplace(
        self, grid: Grid, points: int, x: NDArray[np.float64], budget: float
    ) -> tuple[float, float]:
        """The seconds of an apply with so many Gauss points per direction, and x.Ax."""
        operator = self._laplace(grid, points)
        source, result = self._vector(x.size, x), self._vector(x.size)

        def repeat(count: int) -> None:
            for _ in range(count):
                self._apply(operator, source, result)
            # The CUDA runtime's symbols are found among the library's dependencies.
            if self._on_gpu and (code := self._library.cudaDeviceSynchronize()):
                raise RuntimeError(f"CUDA error {code}")

        seconds = queued_seconds(repeat, budget)
        entries = ctypes.POINTER(c_double)()
        self._call("VectorGetArrayRead", result, MEM_HOST, byref(entries))
        energy = float(np.sum(x * np.ctypeslib.as_array(entries, x.shape)))
        self._call("VectorRestoreArrayRead", result, byref(entries))
        return seconds, energy

    def _laplace(self, grid: Grid, points: int) -> c_void_p:
        n_cells, n_corners, dim = grid.corners.shape
        per_cell, per_point = points**dim, dim * (dim + 1) // 2
        n_factors = n_cells * per_cell * per_point
        factors = self._vector(n_factors)
        strides = (ctypes.c_int * 3).in_dll(self._library, "CEED_STRIDES_BACKEND")
        at_points = self._create(
            "ElemRestriction",
            "Strided",
            n_cells,
            per_cell,
            per_point,
            c_ssize_t(n_factors),
            strides,
        )
        active, no_basis = self._constant("VECTOR_ACTIVE"), self._constant("BASIS_NONE")

        offsets = np.arange(0, grid.corners.size, dim).reshape(n_cells, n_corners)
        at_corners = self._restriction(offsets, dim, grid.corners.size)
        linear = self._create("Basis", "TensorH1Lagrange", dim, dim, 2, points, GAUSS)
        geometry = self._operator(
            f"Poisson{dim}DBuild",
            dx=(at_corners, linear, active),
            weights=(
                self._constant("ELEMRESTRICTION_NONE"),
                linear,
                self._constant("VECTOR_NONE"),
            ),
            qdata=(at_points, no_basis, active),
        )
        self._apply(geometry, self._vector(grid.corners.size, grid.corners), factors)

        basis = self._create(
            "Basis", "TensorH1Lagrange", dim, 1, grid.degree + 1, points, GAUSS
        )
        unknown = (self._restriction(grid.dofs, 1, grid.n_dofs), basis, active)
        return self._operator(
            f"Poisson{dim}DApply",
            du=unknown,
            qdata=(at_points, no_basis, factors),
            dv=unknown,
        )

    def _restriction(
        self, offsets: NDArray[Any], components: int, length: int
    ) -> c_void_p:
        table = np.ascontiguousarray(offsets, np.int32)
        layout = (*table.shape, components, 1, c_ssize_t(length))
        return self._create(
            "ElemRestriction", "", *layout, MEM_HOST, COPY_VALUES, table.ctypes
        )

    def _vector(
        self, length: int, values: NDArray[np.float64] | None = None
    ) -> c_void_p:
        vector = self._create("Vector", "", c_ssize_t(length))
        if values is not None:
            entries = np.ascontiguousarray(values)
            self._call("VectorSetArray", vector, MEM_HOST, COPY_VALUES, entries.ctypes)
        return vector

    def _operator(self, gallery_name: str, **fields: Field) -> c_void_p:
        function = self._create("QFunction", "InteriorByName", gallery_name.encode())
        none = self._constant("QFUNCTION_NONE")
        operator = self._create("Operator", "", function, none, none)
        for name, field in fields.items():
            self._call("OperatorSetField", operator, name.encode(), *field)
        return operator

    def _apply(self, operator: c_void_p, source: c_void_p, result: c_void_p) -> None:
        self._call(
            "OperatorApply",
            operator,
            source,
            result,
            self._constant("REQUEST_IMMEDIATE"),
        )

    def _constant(self, name: str) -> c_void_p:
        return c_void_p.in_dll(self._library, f"CEED_{name}")

    def _create(self, kind: str, variant: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self._call(f"{kind}Create{variant}", self._ceed, *arguments, byref(handle))
        self.callback(self._call, f"{kind}Destroy", byref(handle))
        return handle

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, f"Ceed{name}")(*arguments):
            message = c_char_p()
            if self._ceed:
                self._library.CeedGetErrorMessage(self._ceed, byref(message))
            raise RuntimeError(f"Ceed{name} gave {code}: {message.value!r}")
