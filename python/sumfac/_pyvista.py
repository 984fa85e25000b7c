"""The server's VTU files as PyVista grids."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyvista


def read_grid(vtu: memoryview) -> pyvista.UnstructuredGrid:
    import pyvista

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "grid.vtu")
        path.write_bytes(vtu)
        return pyvista.UnstructuredGrid(path)
