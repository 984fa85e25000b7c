"""Draws the pictures in this folder from the examples' results.

PYTHONPATH=python SUMFAC_BINARY=target/release/sumfac python docs/pictures/draw.py [NAME...]
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pyvista
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation
from numpy.typing import NDArray
from PIL import Image

import sumfac
from sumfac.server import find_binary

FOLDER = Path(__file__).parent
EXAMPLES = FOLDER.parents[1] / "examples"
# Each cell is drawn with so many segments along an edge.
SEGMENTS = 12


def run(example: str) -> SimpleNamespace:
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{example}.py")))


def panels(columns: int, height: float = 3.2) -> tuple[Figure, list[Axes]]:
    figure = plt.figure(figsize=(8, height), dpi=110, layout="constrained")
    axes = [figure.add_subplot(1, columns, k + 1) for k in range(columns)]
    for each in axes:
        each.set_axis_off()
        each.set_aspect("equal")
    return figure, axes


def sample(space: sumfac.Setup, expression: str, u: Any = None) -> NDArray[Any]:
    """In 2D, the values on a grid in each cell: `[cell, row, column, entry]`."""
    values = space.evaluate(expression, u, quadrature=sumfac.Lobatto(SEGMENTS + 1))
    return values.numpy().reshape(space.n_cells, SEGMENTS + 1, SEGMENTS + 1, -1)


def outlines(points: NDArray[Any]) -> list[NDArray[Any]]:
    sides = points[:, 0], points[:, :, -1], points[:, -1, ::-1], points[:, ::-1, 0]
    return list(np.concatenate(sides, axis=1))


def draw_field(
    axes: Axes,
    space: sumfac.Setup,
    u: Any,
    levels: Any,
    colours: str,
    edges: bool = True,
) -> Any:
    points, values = sample(space, "position"), sample(space, "u", u)
    n = np.arange(values.size).reshape(values.shape)
    a, b, c, d = n[:, :-1, :-1], n[:, :-1, 1:], n[:, 1:, 1:], n[:, 1:, :-1]
    triangles = np.concatenate([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    x, y = points.reshape(-1, 2).T
    clipped = values.ravel().clip(levels[0] + 1e-9, levels[-1] - 1e-9)
    if edges:
        style: dict[str, Any] = {"facecolor": "none", "edgecolor": "#0006", "lw": 0.5}
        axes.add_collection(PolyCollection(outlines(points), zorder=2, **style))
    return axes.tricontourf(
        Triangulation(x, y, triangles), clipped, levels, cmap=colours
    )


def draw_solid(
    axes: Axes,
    grid: Any,
    field: str,
    limits: tuple[float, float],
    colours: str,
    view: tuple[float, float, float],
    *,
    up: tuple[float, float, float] = (0, 1, 0),
    zoom: float = 1.3,
    edges: bool = True,
) -> ScalarMappable:
    """Renders curved cells with VTK, and gives what a colour bar needs."""
    palette = plt.get_cmap(colours, 16)
    plotter: Any = pyvista.Plotter(off_screen=True, window_size=[1200, 1000])

    def smooth(cells: Any) -> Any:
        return cells.extract_surface(
            nonlinear_subdivision=3, algorithm="dataset_surface"
        )

    plotter.add_mesh(
        smooth(grid),
        scalars=field,
        clim=limits,
        cmap=palette,
        n_colors=16,
        show_scalar_bar=False,
        ambient=0.45,
        diffuse=0.6,
    )
    if edges:
        lines = smooth(grid.separate_cells()).extract_feature_edges(60)
        plotter.add_mesh(lines, color="#333333", line_width=2)
    plotter.view_vector(view, up)
    plotter.camera.zoom(zoom)
    image = plotter.screenshot()
    rows, columns = np.nonzero(image.min(axis=2) < 255)
    axes.imshow(image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1])
    return ScalarMappable(Normalize(*limits), palette)


def heat() -> Figure:
    example, (figure, [axes]) = run("heat"), panels(1)
    grid = example.space.to_pyvista(example.temperature)
    scale = draw_solid(axes, grid, "u", (20, 100), "coolwarm", (1, 0.9, 1.5), zoom=1.1)
    figure.colorbar(scale, ax=axes, label="temperature, °C", shrink=0.8)
    return figure


def bracket() -> Figure:
    example, (figure, [axes]) = run("bracket"), panels(1, 3.6)
    fields = {"u": "u", "stress": example.von_mises}
    grid = example.space.to_pyvista(
        example.displacement, fields, coefficients=example.aluminium
    )
    bent = grid.warp_by_vector("u", factor=20)
    scale = draw_solid(axes, bent, "stress", (0, 120), "viridis", (0.35, 0.3, 1))
    figure.colorbar(scale, ax=axes, label="von Mises stress, MPa", shrink=0.8)
    return figure


def from_scikit_fem() -> Figure:
    example, (figure, [left, right]) = run("from_scikit_fem"), panels(2, 2.5)
    draw_field(left, example.space, example.u, np.linspace(-1, 1, 21), "RdBu_r")
    right.spy(
        example.operator.free @ np.eye(len(example.free)),
        precision=1e-13,
        markersize=0.6,
    )
    return figure


def modes() -> Figure:
    example, (figure, axes) = run("modes"), panels(4, 2.2)
    x, y = np.meshgrid(*[np.linspace(0, 1, 60)] * 2)
    points = np.stack([x, y, np.full_like(x, 0.3)], axis=-1)
    for each, mode, value in zip(axes, example.modes, example.values):
        levels = np.linspace(-1.05, 1.05, 22) * np.abs(mode).max()
        each.contourf(x, y, example.space.probe(mode, points), levels, cmap="RdBu_r")
        each.set_title(f"{value / np.pi**2:.4f} π²")
    return figure


def time_steps() -> Figure:
    example = run("time_steps")
    figure, axes = panels(len(example.frames), 1.9)
    times = np.linspace(example.START, example.END, len(example.frames))
    for each, u, time in zip(axes, example.frames, times):
        draw_field(each, example.space, u, np.linspace(0, 8, 33), "turbo", edges=False)
        each.set(title=f"t = {time:.2f}", xlim=(-1, 1), ylim=(-1, 1))
    return figure


def parameter_sweep() -> Figure:
    example, (figure, [left, right]) = run("parameter_sweep"), panels(2)
    draw_field(left, example.space, example.u, np.linspace(0, 1, 20), "coolwarm")
    right.set_axis_on()
    right.semilogx(example.conductivities, example.rayleigh, "0.6", label="Rayleigh")
    right.semilogx(example.conductivities, example.effective, "o", label="computed")
    right.set(
        aspect="auto", xlabel="the fibre's conductivity k", ylabel="the composite's"
    )
    right.legend(frameon=False)
    return figure


def soap_film() -> Figure:
    example, (figure, [axes]) = run("soap_film"), panels(1)
    film = example.space.to_pyvista(example.height).warp_by_scalar(
        "u", factor=1, normal=(0, 0, 1)
    )
    view, up = (1, 0.55, 0.75), (0, 0, 1)
    scale = draw_solid(axes, film, "u", (-1.32, 1.32), "viridis", view, up=up)
    figure.colorbar(scale, ax=axes, label="height", shrink=0.8)
    return figure


def repair() -> Figure:
    example, (figure, [axes]) = run("repair"), panels(1)
    levels = np.linspace(-2.8, 2.8, 29)
    field = draw_field(axes, example.space, example.stream, levels, "BrBG")
    figure.colorbar(
        field, ax=axes, label="stream function", shrink=0.8, ticks=[-2, 0, 2]
    )
    return figure


def optimize() -> Figure:
    session, (figure, axes) = sumfac.local().session(), panels(2, 4.2)
    source = EXAMPLES / "cylinder.msh"
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "better.msh")
        subprocess.run(
            [find_binary(), "optimize", source, "--output", result], check=True
        )
        meshes = session.mesh(source), session.mesh(result)
    for each, mesh, title in zip(axes, meshes, ("before", "after")):
        space = session.setup(mesh, mesh.info.geometry_degree, allow_tangled=True)
        quality, cells = (
            mesh.quality(worst=mesh.n_cells),
            outlines(sample(space, "position")),
        )
        inverted = [cells[worst.cell] for worst in quality.worst[: quality.n_invalid]]
        each.add_collection(
            PolyCollection(cells, facecolor="#e3edf7", edgecolor="#234", lw=0.6)
        )
        each.add_collection(
            PolyCollection(inverted, facecolor="#f9a", edgecolor="#d11", lw=0.9)
        )
        each.autoscale()
        each.set_title(f"{title}: {quality.n_invalid or 'no'} inverted cells")
    return figure


def save(figure: Figure, path: Path) -> None:
    """With a palette, which makes the file several times smaller."""
    figure.savefig(path, bbox_inches="tight")
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    small.save(path, optimize=True)


PICTURES = (
    heat,
    bracket,
    from_scikit_fem,
    modes,
    time_steps,
    parameter_sweep,
    soap_film,
    repair,
    optimize,
)

if __name__ == "__main__":
    for draw in PICTURES:
        if draw.__name__ in sys.argv[1:] or not sys.argv[1:]:
            save(draw(), FOLDER / f"{draw.__name__}.png")
