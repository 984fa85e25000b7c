"""Features through the Rust client, by `sumfac bench`."""

from functools import partial

from ..results import Row
from ..server import Server
from .common import (
    CONTRACTION_NODES,
    DEGREE,
    TMOP_DEGREE,
    TMOP_METRIC,
    Measure,
    solve_row,
)


def operator(work: str, server: Server, unknowns: int) -> Row:
    report = server.bench(work, degree=DEGREE, dofs=unknowns)
    seconds = {report["work"]: report["seconds"]}
    if work == "apply":
        seconds["set-up"] = report["setup_seconds"]
    return {"unknowns": report["n_dofs"], "seconds": seconds}


def solve(server: Server, unknowns: int) -> Row:
    report = server.command("bench", "solve", degree=DEGREE, dofs=unknowns)
    setup = {"solver set-up": report["setup_seconds"]}
    return solve_row(report["n_dofs"], report["seconds"], report["iterations"], **setup)


def tmop(server: Server, unknowns: int) -> Row:
    points_along = TMOP_DEGREE + 2
    points = unknowns / 3 * (points_along / TMOP_DEGREE) ** 3
    report = server.bench("tmop", metric=TMOP_METRIC, degree=TMOP_DEGREE, points=points)
    cells_along = round(report["n_points"] ** (1 / 3) / points_along)
    return {
        "unknowns": 3 * (cells_along * TMOP_DEGREE + 1) ** 3,
        "seconds": {
            f"TMOP {work.replace('hessian_', 'Hessian ')}": report["n_points"]
            / rate
            / 1e9
            for work, rate in report["gpoints_per_second"].items()
        },
    }


def contractions(server: Server, unknowns: int) -> Row:
    per_cell = CONTRACTION_NODES**3
    points = max(1, unknowns // per_cell) * per_cell
    # It times eight things, and reports bytes of input plus output.
    report = server.bench(
        "contract", nodes=CONTRACTION_NODES, points=points, seconds=server.seconds / 2
    )
    doubles_per_point = {"interpolate": 1 + 1.5**3, "gradient": 4, "divergence": 4}
    seconds = {}
    for result in report["results"]:
        if result["dim"] == 3:
            gigabytes = 8e-9 * points * doubles_per_point[result["operation"]]
            seconds[f"contract, {result['operation']}"] = (
                gigabytes / result["gigabytes_per_second"]
            )
    return {"unknowns": points, "seconds": seconds, "report": report}


MEASURES: dict[str, Measure] = {
    "apply": partial(operator, "apply"),
    "stream": partial(operator, "stream"),
    "diagonal": partial(operator, "diagonal"),
    "solve": solve,
    "tmop": tmop,
    "contract": contractions,
}
