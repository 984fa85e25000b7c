"""A hot spot spreads. The server chooses the steps in time, and keeps the states."""

import numpy as np

import sumfac

START, END = 0.01, 0.05
# The heat kernel, which solves du/dt = div grad u.
EXACT = "exp(-(x^2 + y^2) / (4 * t)) / (4 * pi * t)"

session = sumfac.local().session()
space = session.setup(sumfac.Box([10, 10], [-1.5, -1.5], [1.5, 1.5]), degree=6)
K, M = space.helmholtz(diffusion=1), space.helmholtz(mass=1)

first = space.interpolate(EXACT, coefficients={"t": START})
times = np.linspace(0, END - START, 5)
states = K.advance(M, initial=first, report=times)
frames = [state.u for state in states]

u, exact = frames[-1], space.interpolate(EXACT, coefficients={"t": END})
error, heat = (u - exact).norm() / exact.norm(), space.integral("u", u)
print(f"after {states.steps} steps the error is {error:.1e}, and the heat {heat:.6f}")
assert error < 1e-4 and abs(heat - 1) < 1e-5
