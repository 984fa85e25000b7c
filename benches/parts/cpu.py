"""BP3 on one core against libCEED 0.12.0, and on many cores against one."""

import os
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from .. import libceed
from ..comparison import compare, uploaded_laplace
from ..context import Context
from ..grids import Grid
from ..results import Row, ratio
from ..server import Server
from ..tables import print_table

MOST_CORES = 16


def measure(
    server: Server, unknowns: int, degree: int, peer: tuple[Path, str] | None
) -> Row:
    grid = Grid.cube(server.client, unknowns, degree)
    with server.client.session() as session:
        return compare(server, session, uploaded_laplace(session, grid), peer)


def rows_on(
    context: Context, cores: int, unknowns: int, peer: tuple[Path, str] | None = None
) -> list[Row]:
    with context.server({"RAYON_NUM_THREADS": str(cores)}, backend="cpu") as server:
        return [
            context.results.measure(
                f"cores={cores} unknowns={unknowns} p={degree}",
                partial(measure, server, unknowns, degree, peer),
                cores=cores,
                degree=degree,
            )
            for degree in context.scale.cpu_degrees
        ]


def mean(ratios: list[float | None]) -> float | None:
    return geometric_mean(filter(None, ratios)) if all(ratios) else None


def run(context: Context) -> None:
    cores = min(MOST_CORES, len(os.sched_getaffinity(0)))
    alone = rows_on(context, 1, context.scale.cpu, context.peer(libceed.CPU))
    one, peer, many, loaded = (
        [ratio(row.get(key), 1e6) for row in rows]
        for rows, key in (
            (alone, "rate"),
            (alone, "libceed_rate"),
            (rows_on(context, cores, context.scale.cpu), "rate"),
            (rows_on(context, cores, cores * context.scale.cpu), "rate"),
        )
    )
    speedups, scaling = list(map(ratio, one, peer)), list(map(ratio, many, one))
    context.results.judge("one core / libCEED", mean(speedups), 2, goal=3)
    context.results.judge(f"{cores} cores / one", mean(scaling), 10)
    weak_scaling = list(map(ratio, loaded, one))
    context.results.judge(f"{cores} cores / one, as much each", mean(weak_scaling), 10)
    print_table(
        "BP3 on the CPU, M unknowns/s",
        ["p", *context.scale.cpu_degrees, "mean"],
        [
            ["one core", *one, ""],
            ["libCEED", *peer, ""],
            ["  one / libCEED", *speedups, mean(speedups)],
            [f"{cores} cores", *many, ""],
            ["  / one", *scaling, mean(scaling)],
            [f"{cores} cores, as much each", *loaded, ""],
            ["  / one", *weak_scaling, mean(weak_scaling)],
        ],
    )
