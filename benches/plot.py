"""Draws the rate against the degree for BP1, BP3 and BP5, from the rows of the part `ceed`."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from .parts.ceed import PACES
from .recorded import libceed_rate
from .results import Row, read_rows

PROBLEMS = {"bp1": "BP1: mass", "bp3": "BP3: Laplace", "bp5": "BP5: collocated Laplace"}


def draw(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    figure.suptitle(rows[0]["device"], fontsize="medium")
    panels = figure.subplots(1, len(PROBLEMS), sharey=True)
    for axes, (problem, title) in zip(panels, PROBLEMS.items()):
        by_degree = {row["degree"]: row for row in rows if row["problem"] == problem}
        degrees = sorted(by_degree)
        for (pace, key), style in zip(PACES.items(), ("o-", ".:")):
            rates = [by_degree[p][key] for p in degrees]
            axes.plot(degrees, rates, style, color="C0", label=f"sumfac, {pace}")
        peer = [libceed_rate(problem, p) for p in degrees]
        axes.plot(degrees, peer, "s--", color="grey", label="libCEED 2026-07, burst")
        axes.set(title=title, xlabel="Degree", xticks=degrees)
        axes.grid(alpha=0.3)
    panels[0].set(ylabel="G unknowns/s", ylim=(0, None))
    panels[1].legend(loc="upper left")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches.plot", description=__doc__)
    parser.add_argument("rows", type=Path, help="the output of python -m benches")
    parser.add_argument("picture", type=Path, help="a PNG file to write")
    options = parser.parse_args()
    rows = [
        row
        for row in read_rows(options.rows)
        if row["part"] == "ceed" and row.get("geometry") == "trilinear"
    ]
    if not rows:
        parser.error(f"{options.rows} has no rows of the part ceed")
    draw(rows).savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
