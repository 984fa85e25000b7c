"""Energies and residuals on a set-up."""

from __future__ import annotations

from collections.abc import Mapping

from .arrays import Array, Either, Values, fetch, require_vector, transform
from .coefficients import Coefficient, Field, Varying
from .operators import Operator
from .v1.compute_pb2 import ComputeRequest


class NonlinearOperator(Operator):
    """A nonlinear form. As a matrix it is the derivative at its state, the coefficient `u`.

    It follows a resident state as that changes. Its solver uses Newton's method, and neither reads
    nor changes the state.
    """

    is_linear = False

    def energy(self, u: Values) -> float:
        """The energy of u, if the form has one."""
        require_vector(u, self.setup.size)
        request = ComputeRequest(energy={"operator": self.id})
        return float(fetch(self._link, request, u, self.dtype)[0])

    def residual(self, u: Either, *, out: Array | None = None) -> Either:
        """`C^T R(u)`, with zeros in the constrained rows. For an energy it is the gradient."""
        require_vector(u, self.setup.size)
        request = ComputeRequest(residual={"operator": self.id})
        result: Either = transform(
            self._link, request, u, (self.setup.size,), out, self.dtype, self.setup._id
        )
        return result

    @staticmethod
    def _named(coefficients: Mapping[str, Coefficient]) -> dict[str, Coefficient]:
        """The state is a field even if it comes from NumPy."""
        return {
            name: given if name != "u" or isinstance(given, Varying) else Field(given)
            for name, given in coefficients.items()
        }
