"""Python loops of applies on resident vectors, in billions of unknowns a second."""

from collections.abc import Callable
from functools import partial

from ..checks import ROUGH, require_laplace_product
from ..grids import box
from ..timing import queued_seconds
from .job import Job, Run, Target

DEGREE = 4


def applies(run: Run, unknowns: float) -> None:
    space = run.session.setup(box(unknowns * run.scale, DEGREE), DEGREE)
    laplace, x, y = (
        space.helmholtz(diffusion=1),
        space.interpolate(ROUGH),
        space.zeros(),
    )

    def into_one_vector(count: int) -> None:
        for _ in range(count):
            laplace.apply(x, out=y)
        run.session.wait()

    def into_temporaries(count: int) -> None:
        for _ in range(count):
            _ = laplace @ x
        run.session.wait()

    def rate(loop: Callable[[int], None]) -> float:
        return space.size / queued_seconds(loop, run.server.seconds) / 1e9

    in_place, temporaries = rate(into_one_vector), rate(into_temporaries)
    require_laplace_product(space, x, y)
    require_laplace_product(space, x, laplace @ x)
    report = run.server.bench("apply", degree=DEGREE, dofs=space.size)
    rust = report["gdofs_per_second"]
    run.figures |= {
        "unknowns": space.size,
        "rate": in_place,
        "rate_with_temporaries": temporaries,
        "rust_rate": rust,
        "share_of_rust": min(in_place, temporaries) / rust,
    }


JOBS = [
    Job(
        "large-applies",
        partial(applies, unknowns=16e6),
        (Target("share_of_rust", 0.95, at_most=False),),
    ),
    Job(
        "small-applies",
        partial(applies, unknowns=120e3),
        tuple(
            Target(figure, 5.5, 11, at_most=False)
            for figure in ("rate", "rate_with_temporaries")
        ),
    ),
]
