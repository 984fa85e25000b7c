"""Whether time and memory grow faster than the unknowns."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise

import sumfac

from ..grids import DISTORTION
from ..memory import with_peak_memory
from ..results import Results, Row
from .answers import require_unit_poisson
from .job import Job, Run


def poisson(run: Run, nodes: float) -> None:
    solved = []

    def solve() -> Row:
        box = sumfac.Box([run.cells(nodes, 1)] * 3, distortion=DISTORTION)
        space = run.space(box, 1, dirichlet={"all": 0})
        solved.append((space, run.solve(lambda: space.helmholtz(diffusion=1), 1)[1]))
        return {}

    run.figures |= with_peak_memory(run.server.client, solve)
    require_unit_poisson(run, *solved[0])


JOBS = [Job(f"scaling-1e{n}", partial(poisson, nodes=10**n)) for n in (6, 7, 8)]


def judge_growth(results: Results, rows: Mapping[str, Row]) -> None:
    measured = [rows[job.name] for job in JOBS if job.name in rows]
    for small, large in pairwise(measured):
        growth = large["unknowns"] / small["unknowns"]
        for figure in ("seconds", "device_bytes", "resident_bytes"):
            if small[figure] > 0:
                results.judge(
                    f"{large['job']}: growth of {figure} over that of the unknowns",
                    large[figure] / small[figure] / growth,
                    1,
                    at_most=True,
                )
