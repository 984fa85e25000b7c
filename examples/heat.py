"""Heat flows along a bent steel bar, from its hot end to its cold end."""

from math import isclose, pi, sqrt
from pathlib import Path

import sumfac

CONDUCTIVITY = 50  # W/(m K)

session = sumfac.local().session()
mesh = session.mesh(Path(__file__).with_name("hook.msh"))
# The faces that have no condition are insulated.
space = session.setup(mesh, degree=3, dirichlet={"clamp": 100, "tip": 20})
conduction = space.helmholtz(diffusion=CONDUCTIVITY)
temperature = conduction.solver().solve()
entering, _ = conduction.reactions(temperature)

# In a part of a torus, the temperature is linear in the angle.
bend, bar, angle = 0.04, 0.01, 1.5 * pi
exact = CONDUCTIVITY * (100 - 20) / angle * 2 * pi * (bend - sqrt(bend**2 - bar**2))
print(f"{entering:.3f} W flow through the bar, and {exact:.3f} W in theory")
assert isclose(entering, exact, rel_tol=2e-3)
