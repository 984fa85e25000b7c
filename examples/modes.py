"""The lowest modes of the Laplacian on the unit cube."""

import numpy as np

import sumfac

session = sumfac.local().session()
space = session.setup(sumfac.Box([2, 2, 2], dirichlet=True), degree=5)
K, M = space.helmholtz(diffusion=1), space.helmholtz(mass=1)
values, modes = K.modes(M, 4)

# They are (i^2 + j^2 + k^2) pi^2.
print("the eigenvalues over pi^2 are", np.round(values / np.pi**2, 4))
assert np.allclose(values / np.pi**2, [3, 6, 6, 6], rtol=1e-5)
