"""What the interfaces' timings have in common."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..results import Row
from ..server import Server

DEGREE = 4
TMOP_DEGREE = 2
TMOP_METRIC = "302"
# A fixed number, so that the work is alike at every size.
NEWTON_STEPS = 10
CONTRACTION_NODES = 8

# Takes about how many unknowns. Its row has "unknowns", and "seconds" by feature.
Measure = Callable[[Server, int], Row]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def solve_row(unknowns: int, seconds: float, iterations: int, **others: float) -> Row:
    times = {"solve": seconds, "solve, per iteration": seconds / iterations}
    return {"unknowns": unknowns, "iterations": iterations, "seconds": times | others}


def optimization_row(unknowns: int, seconds: float, steps: int, applies: int) -> Row:
    return {
        "unknowns": unknowns,
        "newton_steps": steps,
        "hessian_applies": applies,
        "seconds": {
            "optimise, per Newton step": seconds / steps,
            "optimise, per Hessian apply": seconds / applies,
        },
    }
