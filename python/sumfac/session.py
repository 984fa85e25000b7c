"""A session, and the objects that can be made in it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self, Unpack

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike, DTypeLike

from . import arrays
from ._files import File, Origin
from ._link import Link
from ._packer import Packer
from ._progress import Progress
from .arrays import Array, Either, Shape, Values
from .contractions import NamedMatrix, Operation, contract_step
from .meshes import Mesh, MeshSource, create_mesh
from .problem_keys import ProblemKeys
from .results import Result
from .setups import Setup, SetupOptions, setup_request
from .sources import Box, Cells
from .studies import solve_problem
from .v1 import array_pb2, session_pb2, setup_pb2
from .v1.compute_pb2 import ComputeRequest


class Session:
    """A lease, a memory budget and the objects in it. Threads may share one.

    It renews its lease until it is closed, or nothing refers to it or to any of its objects.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self.id = link.opened.session
        self.replica = link.opened.replica

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees all of its objects. It first waits for queued work, and raises an error in that."""
        self._link.close()

    def info(self) -> session_pb2.GetSessionResponse:
        """Its objects and their memory."""
        info: session_pb2.GetSessionResponse = self.call(
            session_pb2.GetSessionRequest()
        )
        return info

    def wait(self) -> None:
        """Waits for the queued work, and raises an error in it."""
        self._link.stream.settle()

    @property
    def timing(self) -> array_pb2.Timing:
        """Where the server spent the time of the last step, solve or message of queued steps."""
        self.wait()
        return self._link.stream.timing

    def call(self, request: Message) -> Any:
        """Makes any unary call in this session, from its request in `sumfac.v1`."""
        return self._link.call(request)

    def solve(
        self,
        path: File | None = None,
        /,
        *,
        timeout: float | None = None,
        progress: Progress = None,
        **keys: Unpack[ProblemKeys],
    ) -> Result:
        """Solves a problem file, or the problem that has its keys as keywords.

        `mesh` is then a `Mesh`, or what `Session.mesh` takes. `timeout` and `progress` are as in
        `Solver.solve`, and a function with a parameter `stage` is also told that, such as "case 2".
        If the study ends short, `NotConvergedError` has the finished steps as `result`.
        """
        return solve_problem(self._link, path, keys, timeout, progress)

    def mesh(
        self,
        source: MeshSource,
        *,
        refinements: int = 0,
        split_simplices: bool = False,
        repair: bool = False,
    ) -> Mesh:
        """A mesh from a file's path or bytes, a `Box`, `Vertices` or a `meshio.Mesh`.

        An Abaqus deck that is given by its path may include other files. `repair` moves the nodes
        around inverted cells until those are valid, and `Mesh.repair` tells what it did.
        """
        return create_mesh(
            self._link,
            source,
            refinements=refinements,
            split_simplices=split_simplices,
            repair=repair,
        )

    def setup(
        self, mesh: Mesh | Box | Cells, degree: int, **options: Unpack[SetupOptions]
    ) -> Setup:
        """A space of continuous Lagrange elements. The options are:

        components: The number of values at a node; 1 by default.
        dirichlet: On a `Mesh`, values by group of faces, edges or points, as in {"hole": 100},
            or a list of `Dirichlet`.
        constraints: Any other `Constraints`.
        quadrature: The rule in each direction; by default degree + 2 Gauss points, or degree + 1
            on tetrahedra. Shapes other than hypercubes get a Gauss rule that is as exact.
        basis_nodes: The degree + 1 Lagrange nodes in [0,1]; Gauss-Lobatto by default.
        interleaved: A node's components are adjacent in a vector, and not in blocks.
        assembly: "colouring" gives the same bits on every run, and "atomics" is faster.
        mapping: Whether a GPU's threads work "within_cells" or "across_cells".
        allow_tangled: Accept inverted cells, for `optimize` and `quality`.
        """
        packer = Packer(self._link)
        request = setup_request(packer, mesh, degree, dry_run=False, **options)
        origin = mesh._origin if isinstance(mesh, Mesh) else Origin()
        return Setup(self._link, request, origin)

    def estimate(
        self, mesh: Mesh | Box | Cells, degree: int, **options: Unpack[SetupOptions]
    ) -> setup_pb2.SetupEstimate:
        """The memory that `setup` would need, and why it would be refused, if it would."""
        packer = Packer(self._link)
        request = setup_request(packer, mesh, degree, dry_run=True, **options)
        estimate: setup_pb2.SetupEstimate = self.call(request).estimate
        return estimate

    def array(self, values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
        """A resident copy. By default float32 stays so, and all else becomes float64."""
        return arrays.upload(self._link, values, dtype)

    def zeros(self, shape: int | Shape, dtype: DTypeLike = np.float64) -> Array:
        return arrays.zeros(self._link, np.broadcast_shapes(shape), dtype)

    def combine(
        self,
        terms: Iterable[tuple[float, Values]],
        constant: float = 0.0,
        *,
        out: Array | None = None,
    ) -> Array:
        """The constant plus up to 16 terms `(factor, array)`, in one pass over memory."""
        return arrays.combine(self._link, terms, constant, out)

    def pointwise(
        self, expression: str, /, *, out: Array | None = None, **named: Values
    ) -> Array:
        """An expression of arrays, entry by entry: `pointwise("r / d", r=r, d=d)`."""
        return arrays.pointwise(self._link, expression, named, out)

    def contract(
        self,
        operation: Operation,
        field: Either,
        matrix: NamedMatrix | ArrayLike,
        *,
        dim: int,
        out: Array | None = None,
    ) -> Either:
        """Applies a matrix along the last `dim` axes of `field[..., z, y, x]`.

        A gradient puts an axis for the direction first, and a divergence takes that away.
        """
        step, shape = contract_step(operation, arrays.shape_of(field), matrix, dim)
        request = ComputeRequest(contract=step)
        result: Either = arrays.transform(self._link, request, field, shape, out)
        return result
