"""The targets for set-up, streams, a billion unknowns and Python's transfers."""

import os
import re
import subprocess
import sys
import tempfile
import time
from functools import cache, partial

from ..checks import require_laplace_product
from ..comparison import noise
from ..context import ROOT, Context
from ..grids import Grid
from ..results import Row, ratio
from ..server import COMMAND_TIMEOUT_SECONDS, Server


def first_apply(context: Context, grid: Grid, cache_folder: str) -> Row:
    # The driver and NVRTC keep a cache of their own.
    environment = {"CUDA_CACHE_PATH": f"{cache_folder}/cuda"}
    with (
        context.server(environment, cache_dir=f"{cache_folder}/sumfac") as server,
        server.client.session() as session,
    ):
        cells = grid.upload(session)
        x, y = session.array(noise(grid.n_dofs)), session.zeros(grid.n_dofs)
        start = time.perf_counter()
        space = session.setup(cells, grid.degree)
        setup_seconds = time.perf_counter() - start
        space.helmholtz(diffusion=1).apply(x, out=y)
        seconds = time.perf_counter() - start
        compilations = server.client.info().usage["compilations"]
        require_laplace_product(space, x, y)
    return {
        "unknowns": grid.n_dofs,
        "seconds": seconds,
        "setup_seconds": setup_seconds,
        "compilations": compilations,
    }


def set_up(context: Context, server: Server) -> None:
    grid = cache(partial(Grid.cube, server.client, context.scale.large, 4))
    with tempfile.TemporaryDirectory() as folder:
        for state, bound in (("cold", 1.5), ("warm", 0.3)):
            name = f"set-up and first apply, {state} cache"
            row = context.results.measure(
                name, lambda: first_apply(context, grid(), folder)
            )
            context.results.judge(f"{name}, s", row.get("seconds"), bound, at_most=True)


def streams(context: Context, server: Server) -> None:
    results = context.results
    for connections, bound in ((1, 0.9), (4, 2.4)):
        name = f"streamed apply, connections={connections}"
        job = partial(
            server.bench, "stream", connections=connections, dofs=context.scale.streamed
        )
        results.judge(
            f"{name}, GB/s",
            results.measure(name, job).get("gigabytes_per_second"),
            bound,
        )
    row = results.measure(
        "round trip", partial(server.bench, "round-trip", dofs=1000, degree=3)
    )
    results.judge("round trip, us", ratio(row.get("seconds"), 1e-6), 200, at_most=True)


def huge_apply(context: Context, server: Server) -> None:
    job = partial(server.bench, "apply", degree=8, dofs=context.scale.huge)
    row = context.results.measure("huge apply", job)
    context.results.judge(
        "a checked apply, G unknowns", ratio(row.get("n_dofs"), 1e9), 1
    )


def run_transfer_script(context: Context) -> Row:
    script = ROOT / "python/benchmarks/transfer.py"
    finished = subprocess.run(
        [
            sys.executable,
            script,
            f"--megabytes={context.scale.transfer_megabytes}",
            "--rounds=5",
        ],
        env=os.environ | {"SUMFAC_BINARY": str(context.binary)},
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_SECONDS,
        check=False,
    )
    # Its exit status does not tell a missed target from a failure.
    found = re.findall(r"(\w+): bare (\d+) MB/s, client (\d+) MB/s", finished.stdout)
    if len(found) != 2:
        raise RuntimeError(finished.stderr.strip()[-2000:])
    print(f"\n{finished.stdout}", end="")
    shares = {direction: int(client) / int(bare) for direction, bare, client in found}
    return {"output": finished.stdout, "share_of_bare": shares}


def python_transfer(context: Context) -> None:
    row = context.results.measure(
        "Python transfer", partial(run_transfer_script, context)
    )
    for direction, share in row.get("share_of_bare", {}).items():
        context.results.judge(f"Python {direction} / bare grpcio", share, 0.8)


def run(context: Context) -> None:
    context.libceed.wait_until_idle()
    with context.server() as server:
        set_up(context, server)
        streams(context, server)
        huge_apply(context, server)
    python_transfer(context)
