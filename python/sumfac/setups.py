"""Set-ups, and the operators that can be made on them."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._fields import Fields
from ._geometry import Geometry
from ._packer import Packer
from ._wire import choice, element_type, exact_list
from .arrays import Values
from .coefficients import Coefficient, Coefficients, Varying, pack_coefficients
from .conditions import (
    Boundary,
    Constraints,
    DirichletConditions,
    pack_boundary,
    pack_constraints,
    pack_dirichlet,
)
from .expressions import Expression, text
from .meshes import Mesh
from .nodes import Rule, pack_rule
from .nonlinear import NonlinearOperator
from .operators import Operator
from .quality import MetricOptions, pack_metric, require_known
from .sources import Box, Cells, pack_box, pack_cells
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
    allow_tangled: bool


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
    allow_tangled: bool = False,
) -> setup_pb2.CreateSetupRequest:
    if not isinstance(mesh, Mesh | Box | Cells):
        kind = type(mesh).__name__
        raise TypeError(
            f"a set-up needs a Box, Cells or the result of Session.mesh, not {kind}"
        )
    return setup_pb2.CreateSetupRequest(
        mesh_id=mesh._id_in(packer.link) if isinstance(mesh, Mesh) else None,
        box=pack_box(mesh) if isinstance(mesh, Box) else None,
        cells=pack_cells(packer, mesh, degree, dry_run)
        if isinstance(mesh, Cells)
        else None,
        degree=degree,
        components=components,
        dirichlet=pack_dirichlet(dirichlet),
        constraints=pack_constraints(packer, constraints) if constraints else None,
        quadrature=pack_rule(quadrature),
        basis_nodes=exact_list(basis_nodes),
        interleaved=interleaved,
        assembly=choice(setup_pb2.Assembly, "assembly", assembly),
        mapping=choice(setup_pb2.Mapping, "mapping", mapping),
        allow_tangled=allow_tangled,
        dry_run=dry_run,
    )


class FormOptions(TypedDict, total=False):
    # Terms on faces, such as {"outside": "h * u"}. With an energy, each is a density.
    boundary: Boundary
    coefficients: Coefficients
    # float64 or float32.
    dtype: DTypeLike


# A term that is given as data becomes a coefficient with the name of its argument.
Term: TypeAlias = "Expression | Varying | None"
Kind = TypeVar("Kind", bound=Operator)


class Setup(Fields, Geometry):
    """A mesh with a basis, a quadrature rule and constraints: a finite element space.

    A vector has `size` entries: `n_dofs` nodes times `components`.
    """

    def __repr__(self) -> str:
        return (
            f"<sumfac.Setup of degree {self.degree} on {self.n_cells} cells in {self.dim}D, "
            f"{self.size} entries, {self.info.n_constrained} constrained>"
        )

    def moved_mesh(self, positions: Values) -> Mesh:
        """The `Mesh` that this was made on, with its groups, at this degree and these positions."""
        return Mesh(self._link, self._move_mesh(positions), self._origin)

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
        return self._built_in("helmholtz", terms, {}, options)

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
        return self._built_in(
            "elasticity", terms, {"plane_stress": plane_stress}, options
        )

    def form(
        self,
        value: Expression | None = None,
        *,
        flux: Expression | None = None,
        **options: Unpack[FormOptions],
    ) -> Operator:
        """Your own `value . v + flux : grad v`, with both terms linear in u and grad(u)."""
        terms = {"value": text(value), "flux": text(flux)}
        return self._operator(Operator, {"custom": terms}, **options)

    def energy_form(
        self,
        density: Expression,
        *,
        u: Values | None = None,
        **options: Unpack[FormOptions],
    ) -> NonlinearOperator:
        """The integral of a scalar in u and grad(u). The state `u` is zero by default."""
        return self._operator(
            NonlinearOperator, {"energy": text(density)}, u, **options
        )

    def residual_form(
        self,
        value: Expression | None = None,
        *,
        flux: Expression | None = None,
        u: Values | None = None,
        **options: Unpack[FormOptions],
    ) -> NonlinearOperator:
        """`value . v + flux : grad v`, nonlinear in u. The state `u` is zero by default."""
        terms = {"value": text(value), "flux": text(flux)}
        return self._operator(NonlinearOperator, {"residual": terms}, u, **options)

    def mesh_quality(
        self,
        metric: str | int = "shape",
        *,
        u: Values | None = None,
        dtype: DTypeLike = np.float64,
        **options: Unpack[MetricOptions],
    ) -> NonlinearOperator:
        """The energy that `optimize` lowers, on a set-up with dim components.

        Its vectors are positions, and the state `u` is by default the set-up's own.
        """
        require_known(options, MetricOptions)
        packer = Packer(self._link)
        return self._operator(
            NonlinearOperator,
            {"mesh_quality": pack_metric(packer, metric, options)},
            u,
            coefficients=options.get("coefficients"),
            dtype=dtype,
        )

    def stored_hessian(
        self,
        hessian: Values,
        jacobians: Values | None = None,
        *,
        dtype: DTypeLike = np.float64,
    ) -> Operator:
        """A mesh-quality Hessian from your own tensor H(r, c, i, j), with the weights in it.

        Give `hessian[cell, point, j, i, c, r]`, and W as `jacobians[cell, point, column, row]`.
        The operator follows resident arrays as they change.
        """
        packer = Packer(self._link)
        stored = {
            "hessian": packer.reals(hessian),
            "jacobians": packer.reals(jacobians),
        }
        return self._operator(Operator, {"stored_hessian": stored}, dtype=dtype)

    def _built_in(
        self,
        form: str,
        terms: dict[str, Term],
        fields: dict[str, Any],
        options: FormOptions,
    ) -> Operator:
        named = dict(options.get("coefficients") or {})
        for name, term in terms.items():
            if isinstance(term, Varying):
                _add_coefficient(named, name, term)
                term = name
            fields[name.removesuffix("_")] = text(term)
        options["coefficients"] = named
        return self._operator(Operator, {form: fields}, **options)

    def _operator(
        self,
        kind: type[Kind],
        form: dict[str, Any],
        state: Values | None = None,
        /,
        *,
        boundary: Boundary | None = None,
        coefficients: Coefficients | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Kind:
        packer, named = Packer(self._link), dict(coefficients or {})
        if state is not None:
            _add_coefficient(named, "u", state)
        request = operator_pb2.CreateOperatorRequest(
            setup=self.id,
            coefficients=pack_coefficients(packer, kind._named(named), self.n_dofs),
            boundary=pack_boundary(packer, boundary),
            precision=element_type(dtype),
            **form,
        )
        return kind(self, request)


def _add_coefficient(
    named: dict[str, Coefficient], name: str, value: Coefficient
) -> None:
    if name in named:
        raise ValueError(f"{name} is given both as a term and as a coefficient")
    named[name] = value
