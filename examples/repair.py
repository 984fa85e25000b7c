"""Untangles a curved mesh, and then finds the ideal flow past the cylinder in it."""

from math import sqrt
from pathlib import Path

import sumfac

# The stream function.
EXACT = "y - y / (x^2 + y^2)"

session = sumfac.local().session()
tangled = session.mesh(Path(__file__).with_name("cylinder.msh"))
mesh = tangled.optimize("shape")
before, after = tangled.quality(), mesh.quality()
print(f"{before.n_invalid} of {mesh.n_cells} cells were inverted")
print(f"the worst shape was {min(before.shapes):.2f}, and is {min(after.shapes):.2f}")
assert before.n_invalid > 0 and after.n_invalid == 0

# The new mesh has the old one's groups.
space = session.setup(mesh, degree=5, dirichlet={"outside": EXACT, "cylinder": 0})
stream = space.helmholtz(diffusion=1).solver().solve()
error = sqrt(space.integral(f"(u - ({EXACT}))^2", stream))
print(f"the L2 error of the flow is {error:.0e}")
assert error < 1e-4
