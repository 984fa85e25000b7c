"""Two bolts hold a bracket, and a pin pulls it down. How do the bolts share the load?"""

from pathlib import Path

import numpy as np

import sumfac

FORCE = 2000  # In newtons, with lengths in mm and stresses in MPa.
BOLTS = ("lower bolt", "upper bolt")

session = sumfac.local().session()
mesh = session.mesh(Path(__file__).with_name("bracket.msh"))
space = session.setup(mesh, degree=2, components=3, dirichlet=dict.fromkeys(BOLTS, 0))
aluminium = {"lam": 51e3, "mu": 26e3}
stiffness = space.elasticity(lambda_="lam", mu="mu", coefficients=aluminium)
load = sumfac.Load(boundary={"pin": [0, -FORCE / space.integral(1, on="pin"), 0]})
displacement = stiffness.solver().solve(load)

reactions = stiffness.reactions(displacement, load)
for bolt, (fx, fy, _) in zip(BOLTS, reactions):
    print(f"the {bolt} pushes with ({fx:.0f}, {fy:.0f}) N")

von_mises = "e = sym(grad(u)); sqrt(6) * mu * norm(e - tr(e) / 3 * I)"
stress = space.evaluate(von_mises, displacement, coefficients=aluminium)
print(f"the von Mises stress reaches {stress.norm(np.inf):.0f} MPa")

# Together the bolts balance the pin.
assert np.allclose(reactions.sum(axis=0), [0, FORCE, 0], rtol=0, atol=1e-3)
