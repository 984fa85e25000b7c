"""Checks a VTU file that holds the known solution."""

import re
from pathlib import Path

import numpy as np

from ..checks import require
from .common import DEGREE

HEADER_BYTES = 1 << 14
DATA_MARK = b'<AppendedData encoding="raw">\n_'
SAMPLES = 10**5


def require_solution(path: Path, n_cells: int) -> None:
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    n_points = n_cells * (DEGREE + 1) ** 3
    piece = f'NumberOfPoints="{n_points}" NumberOfCells="{n_cells}"'
    require(piece.encode() in header, f"the file lacks {piece}")
    # Each array follows its own size, which takes 8 bytes.
    start = header.index(DATA_MARK) + len(DATA_MARK) + 8
    offsets = dict(re.findall(rb'Name="(\w+)"[^>]*offset="(\d+)"', header))
    points, u = (
        np.memmap(path, np.float64, "r", start + int(offsets[name]), (n_points, width))[
            :: 1 + n_points // SAMPLES
        ]
        for name, width in ((b"Points", 3), (b"u", 1))
    )
    error = np.abs(u[:, 0] - (points**2).sum(axis=1)).max()
    require(error < 1e-5, f"the file's u is off by {error}")
