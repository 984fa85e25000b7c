"""Every feature through each interface, and how its time and memory grow with the size."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from ..context import Context
from ..features import command_line, grpc_client, python_client
from ..memory import with_peak_memory
from ..results import Row
from ..tables import print_table
from ..timing import warm_up

INTERFACES = {
    "gRPC": grpc_client.MEASURES,
    "CLI": command_line.MEASURES,
    "Python": python_client.MEASURES,
}
# "About ten times".
MOST_GROWTH = 12
# Less than this may be missed by sampling, or come from what the allocator had kept.
MEMORY_FLOORS = {"device_bytes": 1e6, "resident_bytes": 32e6}
# Their iterations vary with the size, so the time of one is judged instead.
NOT_JUDGED = {"solve", "optimise, per Newton step"}
COLUMNS = ("device", "host", "x time", "x device", "x host", "")


def growth(rows: list[Row], costs: list[float]) -> float | None:
    """The factor on the cost for ten times the unknowns, at its worst between two sizes."""
    factors = (
        (later / earlier) ** (1 / math.log10(large["unknowns"] / small["unknowns"]))
        for (small, earlier), (large, later) in pairwise(zip(rows, costs))
        if large["unknowns"] > small["unknowns"]
    )
    return max(factors, default=None)


def summaries(rows: list[Row]) -> Iterator[Row]:
    """One for each feature that these rows, of ascending size, have timed."""
    memory = {
        key: growth(rows, [max(row[key], floor) for row in rows])
        for key, floor in MEMORY_FLOORS.items()
    }
    for feature in rows[0]["seconds"] if rows else ():
        time = growth(rows, [row["seconds"][feature] for row in rows])
        judged = [*memory.values(), None if feature in NOT_JUDGED else time]
        yield {
            "feature": feature,
            "milliseconds": {
                row["size"]: 1e3 * row["seconds"][feature] for row in rows
            },
            "peak_megabytes": {key: rows[-1][key] / 1e6 for key in MEMORY_FLOORS},
            "growth": {"seconds": time, **memory},
            "too_steep": any(factor and factor > MOST_GROWTH for factor in judged),
        }


def run(context: Context) -> None:
    results, sizes = context.results, context.scale.feature_sizes
    measures = {
        (interface, name): measure
        for interface, by_name in INTERFACES.items()
        for name, measure in by_name.items()
        if any(results.wants(f"{interface} {name} n={size}") for size in sizes)
    }
    lines, steep = [], []
    with context.server() as server:
        if context.on_gpu:
            warm_up(
                partial(measure, server, size)
                for size in sizes[:-1]
                for measure in measures.values()
            )
        context.libceed.wait_until_idle()
        for (interface, name), measure in measures.items():
            rows = [
                results.measure(
                    f"{interface} {name} n={size}",
                    partial(
                        with_peak_memory, server.client, partial(measure, server, size)
                    ),
                    interface=interface,
                    size=size,
                )
                for size in sizes
            ]
            for summary in summaries([row for row in rows if row]):
                results.write({"interface": interface, **summary})
                steep.append(summary["too_steep"])
                lines.append(
                    [
                        f"{interface} {summary['feature']}",
                        *map(summary["milliseconds"].get, sizes),
                        *summary["peak_megabytes"].values(),
                        *summary["growth"].values(),
                        "STEEP" if summary["too_steep"] else "ok",
                    ]
                )
    print_table(
        "Milliseconds by unknowns, peak MB at the most, and factors for ten times as many",
        ["", *(f"{size:.1e}" for size in sizes), *COLUMNS],
        lines,
    )
    results.judge(
        "features that grow too steeply", sum(steep) if steep else None, 0, at_most=True
    )
