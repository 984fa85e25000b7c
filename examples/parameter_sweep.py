"""How well does a composite conduct? One set-up, operator and solver serve every fibre."""

from pathlib import Path

import numpy as np

import sumfac

session = sumfac.local().session()
mesh = session.mesh(Path(__file__).with_name("fibre.msh"))
space = session.setup(mesh, degree=4, dirichlet={"left": 1, "right": 0})
conduction = space.helmholtz(diffusion=sumfac.PerRegion({"all": 1}))
solver, u = conduction.solver(), space.zeros()

conductivities, effective = np.logspace(-2, 2, 17), []
for k in conductivities:
    conduction.update(diffusion=sumfac.PerRegion({"resin": 1, "fibre": k}))
    solver.solve(start=u, out=u)
    effective.append(conduction.reactions(u)[0])

# Rayleigh's series for a square array of cylinders, which fill the share f.
f, contrast = np.pi * 0.3**2, (conductivities - 1) / (conductivities + 1)
rayleigh = 1 + 2 * f * contrast / (1 - f * contrast - 0.3058 * f**4 * contrast**2)
error = np.abs(effective / rayleigh - 1).max()
print(f"from {effective[0]:.4f} to {effective[-1]:.4f}, within {error:.0e} of Rayleigh")
assert error < 1e-5
