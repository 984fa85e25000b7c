"""The files of a study in time, byte for byte as `sumfac solve` writes them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import NDArray


def collection(entries: Iterable[tuple[float, str]]) -> memoryview:
    """ParaView's list of times and their files."""
    quotes = {'"': "&quot;", "'": "&apos;"}
    lines = [
        '<?xml version="1.0"?>',
        '<VTKFile type="Collection" version="0.1">',
        "<Collection>",
        *(
            f'<DataSet timestep="{np.format_float_positional(time, trim="-")}" '
            f'file="{escape(name, quotes)}"/>'
            for time, name in entries
        ),
        "</Collection>",
        "</VTKFile>",
    ]
    return _contents(lines)


def table(columns: Sequence[str], rows: NDArray[Any]) -> memoryview:
    body = (",".join(map(_number, row)) for row in rows.tolist())
    return _contents([",".join(map(_heading, columns)), *body])


def _contents(lines: Iterable[str]) -> memoryview:
    return memoryview("".join(f"{line}\n" for line in lines).encode())


def _heading(name: str) -> str:
    # A spreadsheet would run a name that begins like a formula.
    if name.startswith(tuple("=+-@\t\r")):
        name = f"'{name}"
    return '"' + name.replace('"', '""') + '"' if re.search('[,"\r\n]', name) else name


def _number(value: float) -> str:
    digits, _, exponent = repr(value).partition("e")
    if not exponent:
        return "NaN" if math.isnan(value) else digits
    if int(exponent) == -5:
        return np.format_float_positional(value)
    return f"{digits}e{int(exponent)}"
