"""A soap film on a bent wire has the least area. The server differentiates that energy."""

import numpy as np

import sumfac

# Scherk's minimal surface.
EXACT = "log(cos(y) / cos(x))"

session = sumfac.local().session()
mesh = session.mesh(sumfac.Box([8, 8], [-1.3, -1.3], [1.3, 1.3]))
space = session.setup(mesh, degree=6, dirichlet={"all": EXACT})
area = space.energy_form("sqrt(1 + dot(grad(u), grad(u)))")
newton = area.solver()
height = newton.solve()

error = (height - space.interpolate(EXACT)).norm(np.inf)
print(f"the area is {area.energy(height):.4f} after {newton.summary.iterations} steps")
print(f"the height is within {error:.0e} of Scherk's surface")
assert error < 1e-5
