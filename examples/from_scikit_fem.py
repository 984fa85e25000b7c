"""Another library's mesh, numbering and constraints give that library's matrix."""

import numpy as np
import scipy.sparse
import skfem
from skfem.models import laplace

import sumfac

# In scikit-fem: quadratic elements on a wavy channel.
grid = skfem.MeshQuad.init_tensor(np.linspace(0, 2, 13), np.linspace(0, 1, 5))
mesh = grid.morphed(None, lambda p: p[1] * (1 + 0.3 * np.sin(np.pi * p[0])))
basis = skfem.Basis(mesh, skfem.ElementQuad2(), intorder=5)
x, y = basis.doflocs

# Its constraints are u = C u + g: the floor has given values, and the right end repeats the left.
floor = np.flatnonzero(y == 0)
left, right = (np.flatnonzero(np.isclose(x, end) & (y > 0)) for end in (0, 2))
left, right = left[np.argsort(y[left])], right[np.argsort(y[right])]
C = scipy.sparse.eye_array(basis.N, format="lil")
C[floor, floor] = C[right, right] = 0
C[right, left] = 1
g = np.where(y == 0, np.cos(np.pi * x), 0)

# sumfac lists a cell's nodes row by row, along right-handed axes. These cells are clockwise,
# so their second axis goes fastest.
first, second = basis.elem.doflocs.T
dofs = basis.element_dofs[np.lexsort([second, first])].T
session = sumfac.local().session()
space = session.setup(
    sumfac.Cells(nodes=basis.doflocs.T[dofs], dofs=dofs),
    degree=2,
    quadrature=3,  # Gauss points each way, as above.
    constraints=sumfac.Constraints.from_matrix(C, g),
)
operator = space.helmholtz(diffusion=1)
u = operator.solver().solve().numpy()

# Both the matrix and the solution are in scikit-fem's numbering.
free, assembled = space.free, laplace.assemble(basis)
expected = (C.T @ assembled @ C).toarray()[np.ix_(free, free)]
difference = np.abs(operator.free @ np.eye(len(free)) - expected).max()
print(f"the {len(free)} by {len(free)} matrices differ by {difference:.0e}")
assert difference < 1e-12
assert np.abs(C.T @ assembled @ u).max() < 1e-8
