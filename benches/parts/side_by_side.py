"""Untuned inputs against the cube, and against libCEED 0.12.0 on the same arrays."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import sumfac

from .. import libceed
from ..comparison import Problem, compare
from ..context import Context
from ..inputs import Inputs
from ..results import Row, ratio
from ..server import Server
from ..tables import print_table
from ..timing import warm_up

WARM_UP_UNKNOWNS = 10**4
LEAST_SHARE_OF_CUBE = {
    "Gmsh, as a file": 0.8,
    "Gmsh, own numbering": 0.8,
    "shuffled cells": 0.8,
    "shuffled cells and nodes": 0.8,
    "hanging nodes": 0.75,
}


def measure(
    server: Server,
    make: Callable[[sumfac.Session], Problem],
    peer: tuple[Path, str] | None,
) -> Row:
    with server.client.session() as session:
        return compare(server, session, make(session), peer)


def report(context: Context, degree: int, rows: dict[str, Row]) -> None:
    lines, speedups = [], []
    for name, row in rows.items():
        rate, peer_rate = row["rate"], row.get("libceed_rate")
        share = ratio(rate, rows.get("cube", {}).get("rate"))
        if speedup := ratio(rate, peer_rate):
            speedups.append(speedup)
        if name in LEAST_SHARE_OF_CUBE:
            context.results.judge(
                f"{name} / cube, p={degree}", share, LEAST_SHARE_OF_CUBE[name]
            )
        lines.append(
            [
                name,
                row["unknowns"] / 1e6,
                rate / 1e9,
                share,
                ratio(peer_rate, 1e9),
                speedup,
            ]
        )
    context.results.judge(
        f"slowest input / libCEED, p={degree}", min(speedups, default=None), 1
    )
    heading = ["input", "M unknowns", "G/s", "/ cube", "libCEED", "/ libCEED"]
    print_table(f"Side by side at degree {degree}", heading, lines)


def run(context: Context) -> None:
    results, scale = context.results, context.scale
    with context.server() as server:

        def problems(
            degree: int, unknowns: int
        ) -> dict[str, Callable[[sumfac.Session], Problem]]:
            return Inputs(server.client, degree, unknowns, context.gmsh_file).by_name()

        if context.on_gpu:
            warm_up(
                partial(measure, server, make, None)
                for degree in scale.side_by_side_degrees
                for name, make in problems(degree, WARM_UP_UNKNOWNS).items()
                if results.wants(f"{name} p={degree}")
            )
        peer = context.peer(libceed.GPU if context.on_gpu else libceed.CPU)
        for degree in scale.side_by_side_degrees:
            rows = {
                name: results.measure(
                    f"{name} p={degree}",
                    partial(measure, server, make, peer),
                    input=name,
                    degree=degree,
                )
                for name, make in problems(degree, scale.large).items()
            }
            report(context, degree, {name: row for name, row in rows.items() if row})
