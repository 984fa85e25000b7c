"""A set-up's cells: judging them, finding better nodes, and moving there."""

from __future__ import annotations

from typing import Unpack

from ._packer import Packer
from ._progress import Report, run_reported
from ._space import Space
from .arrays import Array, Values, exchange, require_vector, resident
from .coefficients import pack_coefficients
from .conditions import pack_faces
from .convergence import not_converged
from .errors import warn
from .quality import OptimizeOptions, Quality, pack_metric, require_known
from .sources import Blocks, pack_cell_nodes
from .v1 import array_pb2, mesh_pb2, optimize_pb2, setup_pb2
from .v1.compute_pb2 import ComputeRequest


class Geometry(Space):
    """Positions are a vector with dim components, as from `interpolate("position")`."""

    # How the last `optimize` went.
    optimization: array_pb2.Optimization | None = None

    @property
    def n_affine_cells(self) -> int:
        """The cells that have one Jacobian throughout, and run faster for it."""
        return self.info.n_affine_cells

    def quality(self, positions: Values | None = None, *, worst: int = 10) -> Quality:
        """Judges the cells as they are, or at other positions, and names the `worst` ones."""
        self._require_positions(positions)
        request = ComputeRequest(quality={"setup": self.id, "worst": worst})
        last, shapes = exchange(self._link, request, positions)
        report = last.quality
        return Quality(
            report.n_invalid,
            report.min_det_jacobian,
            report.det_jacobian_bound,
            list(report.worst[:worst]),
            shapes,
        )

    def optimize(
        self,
        metric: str | int = "shape",
        *,
        start: Values | None = None,
        pinned: Values | None = None,
        out: Array | None = None,
        **options: Unpack[OptimizeOptions],
    ) -> Array:
        """The positions at which the metric's energy is least, with every cell valid.

        The set-up stays as it is: see `update` and `moved_mesh`. `pinned` lists nodes to hold, and
        `sumfac.OptimizeOptions` has the rest. Raises `NotConvergedError` if need be.
        """
        require_known(options, OptimizeOptions)
        self._require_positions(start)
        link, packer = self._link, Packer(self._link)
        sliding, fixed = (
            None if where is None else pack_faces(packer, where)
            for where in (options.get("sliding"), options.get("fixed"))
        )
        step = optimize_pb2.OptimizeStep(
            setup=self.id,
            quality=pack_metric(packer, metric, options),
            coefficients=pack_coefficients(
                packer, options.get("coefficients"), self.n_dofs
            ),
            sliding=sliding,
            fixed=fixed,
            fix_interfaces=options.get("fix_interfaces", False),
            free_interfaces=options.get("free_interfaces", False),
            pinned=packer.indices(pinned),
            penalty=options.get("penalty"),
            tolerance=options.get("tolerance"),
            max_iterations=options.get("max_iterations"),
        )
        start = None if start is None else resident(link, start)
        request = optimize_pb2.OptimizeRequest(
            optimize=step,
            input=None if start is None else {"array": start._id_in(link)},
        )
        last, positions = run_reported(
            link,
            request,
            _report,
            out=out,
            timeout=options.get("timeout"),
            progress=options.get("progress"),
        )
        positions._space = self._id
        self.optimization = summary = last.optimization
        for warning in last.warnings:
            warn(warning)
        if not summary.converged:
            state = f"the energy is {summary.energy:.6g}"
            raise not_converged("optimisation", state, summary, positions)
        return positions

    def update(
        self,
        *,
        positions: Values | None = None,
        cell_nodes: Blocks | None = None,
        constraint_values: Values | None = None,
    ) -> None:
        """Moves the nodes, or replaces the value of each constraint row. Operators follow.

        `cell_nodes` are as in `Cells`, and `positions` as from `optimize`. Dirichlet expressions
        are evaluated again at the new positions, unless `constraint_values` has replaced them.
        """
        self._require_positions(positions)
        packer = Packer(self._link)
        maps = {}
        if cell_nodes is not None:
            maps = pack_cell_nodes(packer, cell_nodes, self.shapes)
        request = setup_pb2.UpdateSetupRequest(
            setup=self.id,
            positions=packer.reals(positions),
            inhomogeneities=packer.reals(constraint_values),
            **maps,
        )
        self.info = self._link.call(request).setup

    def _move_mesh(self, positions: Values) -> mesh_pb2.MeshInfo:
        self._require_positions(positions)
        packer = Packer(self._link)
        moved = mesh_pb2.MovedMesh(setup=self.id, positions=packer.reals(positions))
        request = mesh_pb2.CreateMeshRequest(moved=moved)
        info: mesh_pb2.MeshInfo = self._link.call(request).mesh
        return info

    def _require_positions(self, positions: Values | None) -> None:
        require_vector(positions, self.n_dofs * self.dim)


def _report(piece: array_pb2.Piece) -> Report:
    now = piece.optimization
    is_tangled = not piece.last and now.iterations <= now.untangling_iterations
    stage = "untangling" if is_tangled else f"energy {now.energy:.6e}"
    return Report(
        now.iterations, f"{stage}, least det J {now.min_det_jacobian:.1e}", (now,)
    )
