"""Reads a problem from a file or from its keys, and finds the line of an error in that file."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from ._link import Link
from ._numbers import as_numpy, is_array
from .errors import InvalidArgumentError
from .expressions import Groups
from .meshes import Mesh, MeshSource
from .v1 import study_pb2


class ProblemKeys(TypedDict, total=False):
    """The keys of a problem file. A table is a dictionary, and `[[name]]` a list of them."""

    mesh: Mesh | MeshSource
    degree: int | Sequence[int]
    quadrature_points: int
    repair: bool
    split_simplices: bool
    refinements: int
    refine: Sequence[Groups]
    physics: Mapping[str, Any]
    material: Sequence[Mapping[str, Any]]
    boundary: Sequence[Mapping[str, Any]]
    heat: Mapping[str, Any]
    case: Sequence[Mapping[str, Any]]
    modes: Mapping[str, Any]
    time: Mapping[str, Any]
    adapt: Mapping[str, Any]
    probes: ArrayLike
    probe: Sequence[Mapping[str, Any]]
    extreme: Sequence[Mapping[str, Any]]
    integral: Sequence[Mapping[str, Any]]
    solver: Mapping[str, Any]


def _plain(value: Any) -> Any:
    """With dictionaries and lists for their likes, and without the keys that are None."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return as_numpy(value).tolist() if is_array(value) else value


def read_keys(link: Link, keys: ProblemKeys) -> study_pb2.Problem:
    text = json.dumps(_plain({**keys, "mesh": ""}), allow_nan=False)
    request = study_pb2.ReadProblemRequest(json=text)
    problem: study_pb2.Problem = link.call(request).problem
    return problem


class ProblemFile:
    def __init__(self, link: Link, path: Path) -> None:
        self._link, self._path = link, path
        self._text = path.read_text(encoding="utf-8")
        try:
            request = study_pb2.ReadProblemRequest(toml=self._text)
            self.problem: study_pb2.Problem = link.call(request).problem
        except InvalidArgumentError as error:
            error.args = (f"{path}: {error}",)
            raise

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Puts the file before an error, and the line that it is about if there is one."""
        try:
            yield
        except InvalidArgumentError as error:
            field = ".".join(filter(None, [error.field, error.facts.get("key")]))
            request = study_pb2.ReadProblemRequest(toml=self._text, line_of=field)
            line = self._link.call(request).line if field else 0
            place = f"{self._path}: line {line}" if line else self._path
            error.args = (f"{place}: {error}",)
            raise
