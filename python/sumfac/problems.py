"""A problem solved with one call, on a server of its own."""

from __future__ import annotations

from typing import Unpack

from ._files import File
from ._progress import Progress
from .meshes import Mesh
from .problem_keys import ProblemKeys
from .results import Result
from .server import local
from .studies import solve_problem


def solve(
    path: File | None = None,
    /,
    *,
    timeout: float | None = None,
    progress: Progress = None,
    **keys: Unpack[ProblemKeys],
) -> Result:
    """As `Session.solve`, on a local server that runs for as long as the result is referred to.

    With a `Mesh` as `mesh` it runs in that mesh's session.
    """
    mesh = keys.get("mesh")
    if isinstance(mesh, Mesh):
        return solve_problem(mesh._link, path, keys, timeout, progress)
    return solve_problem(local().session()._link, path, keys, timeout, progress)
