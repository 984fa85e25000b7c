"""Set-ups, and the operators that can be made on them."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._fields import Fields
from ._packer import Packer
from ._wire import choice, element_type, exact_list
from .arrays import Values
from .coefficients import Coefficients, Varying, pack_coefficients
from .conditions import (
    Boundary,
    Constraints,
    DirichletConditions,
    pack_boundary,
    pack_constraints,
    pack_dirichlet,
)
from .expressions import Expression, text
from .meshes import Box, Cells, Mesh, geometry_degree_of, pack_box, pack_cells
from .nodes import Rule, pack_rule
from .operators import Operator
from .v1 import operator_pb2, setup_pb2


class SetupOptions(TypedDict, total=False):
    components: int
    dirichlet: DirichletConditions
    constraints: Constraints
    quadrature: Rule
    basis_nodes: ArrayLike
    interleaved: bool
    assembly: Literal["atomics", "colouring"]
    mapping: Literal["within_cells", "across_cells"]


def setup_request(
    packer: Packer,
    mesh: Mesh | Box | Cells,
    degree: int,
    *,
    dry_run: bool,
    components: int = 1,
    dirichlet: DirichletConditions = (),
    constraints: Constraints | None = None,
    quadrature: Rule | None = None,
    basis_nodes: ArrayLike = (),
    interleaved: bool = False,
    assembly: str | None = None,
    mapping: str | None = None,
) -> setup_pb2.CreateSetupRequest:
    if not isinstance(mesh, Mesh | Box | Cells):
        kind = type(mesh).__name__
        raise TypeError(
            f"a set-up needs a Box, Cells or the result of Session.mesh, not {kind}"
        )
    return setup_pb2.CreateSetupRequest(
        mesh_id=mesh._id_in(packer.link) if isinstance(mesh, Mesh) else None,
        box=pack_box(mesh) if isinstance(mesh, Box) else None,
        cells=pack_cells(packer, mesh, dry_run) if isinstance(mesh, Cells) else None,
        degree=degree,
        components=components,
        dirichlet=pack_dirichlet(dirichlet),
        constraints=pack_constraints(packer, constraints) if constraints else None,
        quadrature=pack_rule(quadrature),
        basis_nodes=exact_list(basis_nodes),
        interleaved=interleaved,
        assembly=choice(setup_pb2.Assembly, "assembly", assembly),
        mapping=choice(setup_pb2.Mapping, "mapping", mapping),
        dry_run=dry_run,
    )


class FormOptions(TypedDict, total=False):
    # Terms on faces that are linear in u, such as {"outside": "h * u"}.
    boundary: Boundary
    coefficients: Coefficients
    # float64 or float32.
    dtype: DTypeLike


# A term that is given as data becomes a coefficient with the name of its argument.
Term: TypeAlias = "Expression | Varying | None"


class Setup(Fields):
    """A mesh with a basis, a quadrature rule and constraints: a finite element space.

    A vector has `size` entries: `n_dofs` nodes times `components`.
    """

    def __repr__(self) -> str:
        return (
            f"<sumfac.Setup of degree {self.degree} on {self.n_cells} cells in {self.dim}D, "
            f"{self.size} entries, {self.info.n_constrained} constrained>"
        )

    def helmholtz(
        self,
        *,
        diffusion: Term = None,
        advection: Term = None,
        mass: Term = None,
        **options: Unpack[FormOptions],
    ) -> Operator:
        """`(diffusion grad u) . grad v + (advection . grad u) v + mass u v`, on each component."""
        terms = {"diffusion": diffusion, "advection": advection, "mass": mass}
        return self._operator("helmholtz", terms, {}, **options)

    def elasticity(
        self,
        *,
        youngs_modulus: Term = None,
        poisson_ratio: Term = None,
        lambda_: Term = None,
        mu: Term = None,
        plane_stress: bool = False,
        **options: Unpack[FormOptions],
    ) -> Operator:
        """Linear elasticity, from either pair of moduli. In 2D the default is plane strain."""
        terms = {
            "youngs_modulus": youngs_modulus,
            "poisson_ratio": poisson_ratio,
            "lambda_": lambda_,
            "mu": mu,
        }
        return self._operator(
            "elasticity", terms, {"plane_stress": plane_stress}, **options
        )

    def form(
        self,
        value: Expression | None = None,
        *,
        flux: Expression | None = None,
        **options: Unpack[FormOptions],
    ) -> Operator:
        """Your own `value . v + flux : grad v`, with both terms linear in u and grad(u)."""
        return self._operator(
            "custom", {}, {"value": text(value), "flux": text(flux)}, **options
        )

    def update(
        self,
        *,
        cell_nodes: Values | None = None,
        constraint_values: Values | None = None,
    ) -> None:
        """Moves the nodes, given as in `Cells`, or replaces the value of each constraint row."""
        packer = Packer(self._link)
        request = setup_pb2.UpdateSetupRequest(
            setup=self.id,
            cell_nodes=packer.reals(cell_nodes),
            geometry_degree=0 if cell_nodes is None else geometry_degree_of(cell_nodes),
            inhomogeneities=packer.reals(constraint_values),
        )
        self.info = self._link.call(request).setup

    def _operator(
        self,
        form: str,
        terms: dict[str, Term],
        fields: dict[str, Any],
        *,
        boundary: Boundary | None = None,
        coefficients: Coefficients | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Operator:
        packer, named = Packer(self._link), dict(coefficients or {})
        for name, term in terms.items():
            if isinstance(term, Varying):
                if name in named:
                    raise ValueError(
                        f"{name} is given both as a term and as a coefficient"
                    )
                named[name], term = term, name
            fields[name.removesuffix("_")] = text(term)
        chosen: dict[str, Any] = {form: fields}
        request = operator_pb2.CreateOperatorRequest(
            setup=self.id,
            coefficients=pack_coefficients(packer, named, self.n_dofs),
            boundary=pack_boundary(packer, boundary),
            precision=element_type(dtype),
            **chosen,
        )
        return Operator(self, request)
