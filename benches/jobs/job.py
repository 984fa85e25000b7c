"""What a job is, and the stopwatch that it runs under."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import sumfac
from sumfac.conditions import LoadLike

from ..results import Row
from ..server import Server

TOLERANCE = 1e-8


class Run:
    """One run of a job. Only what lies in a stage is timed, so checks are not."""

    def __init__(
        self, server: Server, session: sumfac.Session, scale: float, part: Path | None
    ) -> None:
        self.server = server
        self.session = session
        self.scale = scale
        self.part = part
        self.stages: dict[str, float] = {}
        self.figures: Row = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """It must end with a call that waits for the server."""
        start = time.perf_counter()
        try:
            yield
        finally:
            spent = time.perf_counter() - start
            self.stages[name] = self.stages.get(name, 0) + spent

    def cells(self, nodes: float, degree: int, dim: int = 3, multiple: int = 1) -> int:
        """The cells along each side of a box that has so many nodes at scale 1."""
        along = float((nodes * self.scale) ** (1 / dim)) / degree
        return max(2, multiple, multiple * round(along / multiple))

    def space(self, source: sumfac.Box, degree: int, **options: Any) -> sumfac.Setup:
        with self.stage("mesh"):
            mesh = self.session.mesh(source)
        with self.stage("space"):
            return self.session.setup(mesh, degree, **options)

    def solve(
        self,
        make_operator: Callable[[], sumfac.Operator],
        load: LoadLike = None,
        tolerance: float = TOLERANCE,
    ) -> tuple[sumfac.Operator, sumfac.Array]:
        """The stages from the operator to a number that the user reads."""
        with self.stage("operator"):
            operator = make_operator()
        self.figures["unknowns"] = operator.shape[0]
        with self.stage("solver"):
            solver = operator.solver(tolerance=tolerance)
        try:
            with self.stage("solve"):
                u = solver.solve(load, progress=False)
        finally:
            self.figures["iterations"] = solver.summary.iterations
        with self.stage("norm"):
            self.figures["largest"] = u.norm(np.inf)
        return operator, u


@dataclass(frozen=True)
class Target:
    """A bound on a figure of a run's row, at scale 1 with a full kernel cache."""

    figure: str
    bound: float
    goal: float | None = None
    at_most: bool = True


@dataclass(frozen=True)
class Job:
    name: str
    work: Callable[[Run], object]
    targets: tuple[Target, ...] = ()
    # The seconds that an empty kernel cache may add.
    cold_allowance: float = 1
    # Its figures do not depend on the kernel cache.
    runs_once: bool = False
    needs_part: bool = False
    needs_packages: tuple[str, ...] = ()
    server_flags: Mapping[str, object] = field(default_factory=dict)
