"""Checks that VTK itself reads the right fields from `sumfac solve --output X.vtu`.

Usage: python3 tests/vtk_reads_results.py PATH/TO/sumfac   (needs vtk and numpy)

Each exact solution is a polynomial that the elements hold, so VTK's interpolation must
reproduce it everywhere in a cell. The stored values alone would not show points in the
wrong order; values between the points do.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

MESHES = Path(__file__).resolve().parent / "data" / "meshes"
MIXED = MESHES / "mixed" / "p1_vtk.vtu"
# The hypercube of each dimension: linear, quadratic and Lagrange.
CELL_TYPES = {2: [9, 28, 70], 3: [12, 29, 72]}
# No symmetry of a cell maps one of these to another, and none is a node. All shapes have them.
PARAMETRIC_POINTS = [(0.13, 0.41, 0.38), (0.61, 0.27, 0.06), (0.08, 0.17, 0.71)]
LAMBDA, MU = 3.0, 2.0


class Polynomial:
    """A sum of terms `amplitude * (1 + direction . x) ** degree`, for each component."""

    def __init__(self, dim, components, degree):
        random = np.random.default_rng(1)
        self.degree = degree
        self.directions = random.uniform(-0.4, 0.4, (3, dim))
        self.amplitudes = random.uniform(-1, 1, (3, components))

    def value(self, points):
        return self.bases(points) ** self.degree @ self.amplitudes

    def gradient(self, points):
        """Indexed by point, component and axis."""
        slopes = self.degree * self.bases(points) ** (self.degree - 1)
        return np.einsum("pt,tc,td->pcd", slopes, self.amplitudes, self.directions)

    def bases(self, points):
        return 1 + points[:, : self.directions.shape[1]] @ self.directions.T

    def text(self):
        return self.expression(self.amplitudes, self.degree)

    def forcing(self, symbol):
        """`symbol(direction)` is the matrix by which the operator acts on one term."""
        factor = -self.degree * (self.degree - 1)
        terms = zip(self.directions, self.amplitudes)
        amplitudes = np.array([factor * symbol(d) @ a for d, a in terms])
        return self.expression(amplitudes, max(self.degree - 2, 0))

    def expression(self, amplitudes, power):
        bases = [
            " + ".join(["1"] + [f"({d:.17g}) * {x}" for d, x in zip(direction, "xyz")])
            for direction in self.directions
        ]
        components = [
            " + ".join(f"({a:.17g}) * ({base})^{power}" for a, base in zip(row, bases))
            for row in amplitudes.T
        ]
        return json.dumps(components if len(components) > 1 else components[0])


def sheared_box(dim):
    """An MFEM mesh of 2 ** dim unequal parallelograms or parallelepipeds."""
    shear = np.array([[1, 0.3, 0.1], [-0.2, 0.8, 0.2], [0.1, -0.1, 1.2]])[:dim, :dim]
    vertices = np.array(list(itertools.product([0, 0.4, 1], repeat=dim))) @ shear.T
    square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    corners = square if dim == 2 else [(*xy, z) for z in (0, 1) for xy in square]
    lines = ["MFEM mesh v1.0", "dimension", dim, "elements", 2**dim]
    for cell in itertools.product([0, 1], repeat=dim):
        ids = np.ravel_multi_index(np.add(corners, cell).T, [3] * dim)
        lines.append(" ".join(map(str, [1, 3 if dim == 2 else 5, *ids])))
    lines += ["boundary", 0, "vertices", len(vertices), dim]
    lines += [" ".join(f"{x:.17g}" for x in vertex) for vertex in vertices]
    return "".join(f"{line}\n" for line in lines)


def interpolate(grid):
    """Positions and fields inside every cell, by VTK's shape functions."""
    data = grid.GetPointData()
    arrays = [data.GetArray(k) for k in range(data.GetNumberOfArrays())]
    stored = {array.GetName(): vtk_to_numpy(array) for array in arrays}
    stored["position"] = vtk_to_numpy(grid.GetPoints().GetData())
    found = {name: [] for name in stored}
    for number in range(grid.GetNumberOfCells()):
        cell = grid.GetCell(number)
        ids = [cell.GetPointId(k) for k in range(cell.GetNumberOfPoints())]
        for point in PARAMETRIC_POINTS:
            weights = [0.0] * len(ids)
            cell.InterpolateFunctions(point, weights)
            for name, values in stored.items():
                found[name].append(np.dot(weights, values[ids]))
    return {name: np.array(values) for name, values in found.items()}


def padded(values):
    """Vectors or matrices, one for each point, extended with zeros to three axes."""
    return np.pad(values, [(0, 0)] + [(0, 3 - n) for n in values.shape[1:]])


class VtkReadsResults(unittest.TestCase):
    sumfac = "sumfac"

    def solve(self, dim, degree, physics, exact, mesh=None):
        with tempfile.TemporaryDirectory() as folder:
            problem, output = Path(folder, "problem.toml"), Path(folder, "u.vtu")
            path = mesh or Path(folder, "box.mesh")
            if mesh is None:
                path.write_text(sheared_box(dim))
            problem.write_text(
                f"mesh = {json.dumps(path.as_posix())}\ndegree = {degree}\n"
                f"[solver]\ntolerance = 1e-12\n[physics]\n{physics}\n"
                f'[[boundary]]\non = "all"\ndirichlet = {exact.text()}\n'
            )
            command = [self.sumfac, "solve", problem, "--json", "--output", output]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
            reader = vtkXMLUnstructuredGridReader()
            reader.SetFileName(str(output))
            reader.Update()
        grid = reader.GetOutput()
        n_cells = json.loads(run.stdout)["n_cells"]
        if mesh == MIXED:
            # Above degree 1, its pyramid is two tetrahedra.
            self.assertEqual(grid.GetNumberOfCells(), n_cells + (degree > 1))
            return interpolate(grid)
        self.assertEqual(grid.GetNumberOfCells(), n_cells)
        for number in range(grid.GetNumberOfCells()):
            self.assertEqual(
                grid.GetCellType(number), CELL_TYPES[dim][min(degree, 3) - 1]
            )
            self.assertEqual(grid.GetCellSize(number), (degree + 1) ** dim)
            if mesh is None:
                self.assert_affine(grid.GetCell(number), dim)
        return interpolate(grid)

    def assert_affine(self, cell, dim):
        """Shows a twisted or mirrored cell, which still reproduces linear fields."""
        points = vtk_to_numpy(cell.GetPoints().GetData())[:, :dim]
        parametric = np.reshape(cell.GetParametricCoords(), (-1, 3))[:, :dim]
        jacobian = np.linalg.lstsq(parametric, points - points[0], rcond=None)[0]
        self.assert_close(points[0] + parametric @ jacobian, points)
        self.assertGreater(np.linalg.det(jacobian), 0)

    def assert_close(self, found, exact):
        np.testing.assert_allclose(found, exact, rtol=0, atol=1e-8 * abs(exact).max())

    def check_helmholtz(self, dim, degree, exact, mesh=None):
        forcing = exact.forcing(lambda d: np.array([[2 * d @ d]]))
        physics = f'kind = "helmholtz"\ndiffusion = 2\nforcing = {forcing}'
        found = self.solve(dim, degree, physics, exact, mesh)
        at = found["position"]
        self.assert_close(found["u"], exact.value(at)[:, 0])
        self.assert_close(found["gradient"], padded(exact.gradient(at)[:, 0]))

    def check_elasticity(self, dim, degree, plane):
        exact = Polynomial(dim, dim, degree)
        lame = 2 * MU * LAMBDA / (LAMBDA + 2 * MU) if plane == "stress" else LAMBDA
        forcing = exact.forcing(
            lambda d: MU * (d @ d) * np.eye(dim) + (lame + MU) * np.outer(d, d)
        )
        physics = f'kind = "elasticity"\nlambda = {LAMBDA}\nmu = {MU}\n'
        physics += f"forcing = {forcing}\n" + (f'plane = "{plane}"' if plane else "")
        found = self.solve(dim, degree, physics, exact)
        at = found["position"]
        self.assert_close(found["displacement"], padded(exact.value(at)))

        gradient = padded(exact.gradient(at))
        divergence = np.einsum("pii->p", gradient)[:, None, None]
        stress = lame * divergence * np.eye(3) + MU * (
            gradient + gradient.swapaxes(1, 2)
        )
        if plane == "stress":
            stress[:, 2, 2] = 0
        self.assert_close(found["stress"], stress.reshape(-1, 9))
        # The von Mises stress is a polynomial only where the stress is constant.
        if degree == 1:
            deviator = stress[0] - np.trace(stress[0]) / 3 * np.eye(3)
            self.assert_close(found["von_mises"], np.sqrt(1.5 * np.sum(deviator**2)))

    def test_helmholtz(self):
        for dim, degree in itertools.product([2, 3], [1, 2, 3, 4]):
            with self.subTest(dim=dim, degree=degree):
                self.check_helmholtz(dim, degree, Polynomial(dim, 1, degree))

    def test_elasticity(self):
        kinds = [(2, "strain"), (2, "stress"), (3, None)]
        for (dim, plane), degree in itertools.product(kinds, [1, 3]):
            with self.subTest(dim=dim, plane=plane, degree=degree):
                self.check_elasticity(dim, degree, plane)

    def test_mixed_shapes(self):
        for degree in [1, 2, 3, 5]:
            with self.subTest(degree=degree):
                self.check_helmholtz(3, degree, Polynomial(3, 1, degree), MIXED)

    def test_curved_cells(self):
        # On quadratic cells, elements of degree 4 hold the quadratics in x, y and z.
        meshes = {2: "plate_hole_quad9_v41_ascii.msh", 3: "elbow_hex27_v41_ascii.msh"}
        for dim, name in meshes.items():
            with self.subTest(mesh=name):
                self.check_helmholtz(dim, 4, Polynomial(dim, 1, 2), MESHES / name)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    VtkReadsResults.sumfac = sys.argv.pop(1)
    unittest.main()
