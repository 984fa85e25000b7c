"""A hot spot spreads. Time is stepped by BDF2, on vectors that never leave the server."""

import sumfac

START, END, STEPS = 0.01, 0.05, 80
DT = (END - START) / STEPS
# The heat kernel, which solves du/dt = div grad u.
EXACT = "exp(-(x^2 + y^2) / (4 * t)) / (4 * pi * t)"

session = sumfac.local().session()
space = session.setup(sumfac.Box([10, 10], [-1.5, -1.5], [1.5, 1.5]), degree=6)
implicit = space.helmholtz(mass=1.5, diffusion=DT).solver()

previous = space.interpolate(EXACT, coefficients={"t": START - DT})
u = space.interpolate(EXACT, coefficients={"t": START})
frames = [u]
for step in range(1, STEPS + 1):
    history = sumfac.Load("w", coefficients={"w": 2 * u - 0.5 * previous})
    previous, u = u, implicit.solve(history, start=u)
    if step % 20 == 0:
        frames.append(u)

exact = space.interpolate(EXACT, coefficients={"t": END})
error, heat = (u - exact).norm() / exact.norm(), space.integral("u", u)
print(f"after {STEPS} steps the relative error is {error:.1e}, and the heat {heat:.6f}")
assert error < 2e-4 and abs(heat - 1) < 1e-5
