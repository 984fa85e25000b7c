"""A mesh file on this machine. The server opens no files, so a deck's includes are joined here."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ._files import File, is_among
from .errors import InvalidArgumentError

_MAX_DEPTH = 32
_MAX_INCLUSIONS = 10_000
_BYTE_ORDER_MARK = "\ufeff".encode()
# How the server tells a format: by its opening, or else by a line below a title.
_OPENING = re.compile(rb"\s*([$<*]|# vtk)", re.IGNORECASE)
_MARK = re.compile(
    rb"^[ \t\r]*(\$MeshFormat|MFEM |\*NODE|\*INCLUDE)", re.IGNORECASE | re.MULTILINE
)
# The rest of a line from its first star. After a comma, a line of parameters continues it.
_STARRED = re.compile(rb"\*(?:\*.*|(?:.*,[ \t\r]*\n(?=.*=)(?![ \t]*\*))*.*)\n?")
_FIELD = re.compile(rb'(?:"[^"]*"?|[^,"])+')
# Their data lines are in the file that INPUT names, if it is given.
_MESH_DATA = (b"NODE", b"ELEMENT", b"NSET", b"ELSET", b"SURFACE", b"IMPERFECTION")


class _Reference(NamedTuple):
    """A keyword that names a file."""

    start: int
    end: int
    # The line that goes before the file's own, if any.
    keyword: bytes
    name: str


class _Run(NamedTuple):
    """Lines that follow each other in one file."""

    text: bytes
    path: Path
    first_line: int


class MeshFile:
    def __init__(self, path: File) -> None:
        self._main = Path(path)
        # The file itself, and then those that it includes.
        self.paths = [self._main.absolute()]
        self._runs: list[_Run] = []
        self.contents = self._main.read_bytes()
        if _is_deck(self.contents):
            self._append(self.contents, [self._main])
            self.contents = b"".join(run.text for run in self._runs)

    def locate(self, error: InvalidArgumentError) -> str:
        """Moves a complaint about a line of the joined text to the file that the line came from."""
        if "line" in error.facts:
            lines_before = int(error.facts["line"]) - 1
            for text, path, first_line in self._runs:
                if lines_before < (count := text.count(b"\n")):
                    line = first_line + lines_before
                    return f"{path}: line {line}: {error.description}"
                lines_before -= count
        return str(error)

    def _append(self, text: bytes, open_files: list[Path]) -> None:
        text, path = text.removeprefix(_BYTE_ORDER_MARK), open_files[-1]
        done, line = 0, 1
        for start, end, keyword, name in _references(text):
            self._runs.append(_Run(text[done:start] + keyword, path, line))
            line += text.count(b"\n", done, start)
            included = self._find(name, open_files, f"{path}: line {line}")
            self.paths.append(included.absolute())
            self._append(included.read_bytes(), [*open_files, included])
            line += text.count(b"\n", start, end)
            done = end
        if rest := text[done:]:
            ending = b"" if rest.endswith(b"\n") else b"\n"
            self._runs.append(_Run(rest + ending, path, line))

    def _find(self, name: str, open_files: list[Path], place: str) -> Path:
        if not name:
            raise ValueError(f"{place}: INPUT must name a file")
        if len(open_files) > _MAX_DEPTH:
            raise ValueError(f"{place}: files nest more than {_MAX_DEPTH} deep")
        if len(self.paths) > _MAX_INCLUSIONS:
            raise ValueError(f"{place}: more than {_MAX_INCLUSIONS} files are included")
        meanings = [file.parent / name for file in (self._main, open_files[-1])]
        found = [path for path in meanings if path.is_file()]
        if not found:
            raise FileNotFoundError(f"{place}: there is no file {meanings[-1]}")
        if not found[0].samefile(found[-1]):
            raise ValueError(f"{place}: INPUT may mean {found[0]} or {found[-1]}")
        if is_among(found[-1], open_files):
            raise ValueError(f"{place}: {found[-1]} includes itself, in a cycle")
        return found[-1]


def _is_deck(contents: bytes) -> bool:
    contents = contents.removeprefix(_BYTE_ORDER_MARK)
    mark = _OPENING.match(contents) or _MARK.search(contents)
    return mark is not None and mark[1].startswith(b"*")


def _word(text: bytes) -> bytes:
    """Abaqus ignores the case of keywords and parameters, and the spaces in them."""
    return b"".join(text.split()).upper()


def _references(deck: bytes) -> Iterator[_Reference]:
    for starred in _STARRED.finditer(deck):
        start = deck.rfind(b"\n", 0, starred.start()) + 1
        if deck[start : starred.start()].strip():
            continue
        name, others = None, []
        for field in _FIELD.findall(starred[0].strip()):
            key, _, value = field.partition(b"=")
            lacks_comma = _word(key) == b"*INCLUDEINPUT"
            if lacks_comma:
                others.append(b"*INCLUDE")
            if lacks_comma or _word(key) == b"INPUT":
                name = os.fsdecode(value.strip().strip(b'"')).replace("\\", "/")
            else:
                others.append(field.strip())
        keyword = _word(others[0]).removeprefix(b"*")
        if keyword == b"INCLUDE":
            yield _Reference(start, starred.end(), b"", name or "")
        elif keyword in _MESH_DATA and name is not None:
            yield _Reference(start, starred.end(), b", ".join(others) + b"\n", name)
