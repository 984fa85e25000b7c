"""Problem files from keyword arguments, and what the command makes of them."""

import csv
import json
import os
import subprocess
from pathlib import Path

import numpy as np

BINARY = Path(os.environ["SUMFAC_BINARY"]).resolve()
DATA = Path(__file__).resolve().parents[1] / "data"


def toml(value):
    if isinstance(value, dict):
        pairs = (f"{key} = {toml(own)}" for key, own in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list | tuple | np.ndarray):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value.item() if isinstance(value, np.generic) else value)


def run(path, outputs=(), status=0):
    """The summary, or the error, of a problem file."""
    command = [BINARY, "solve", path, "--json", *(f"--output={own}" for own in outputs)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr + done.stdout[:2000]
    return json.loads(done.stdout)


def solve(mesh, degree, physics, *boundary, outputs=(), status=0, **keys):
    """`mesh` is a path, or a file's text from `grid`."""
    if isinstance(mesh, str):
        Path("mesh.msh").write_text(mesh)
        mesh = "mesh.msh"
    keys |= {"mesh": str(mesh), "degree": degree, "physics": physics}
    keys["boundary"] = boundary
    lines = (f"{key} = {toml(value)}\n" for key, value in keys.items())
    Path("problem.toml").write_text("".join(lines))
    return run("problem.toml", outputs, status)


def on(groups, **values):
    """A boundary or a material."""
    return {"on": groups, **values}


def held(groups, **components):
    """A support of some components, or of all at zero."""
    return on(groups, dirichlet=components or 0)


def at(place, of, **keys):
    return {"at": place, "of": of, **keys}


def heat(diffusion=1, **values):
    return {"kind": "helmholtz", "diffusion": diffusion, **values}


def solid(youngs_modulus=1000, poisson_ratio=0.3, **values):
    moduli = {"youngs_modulus": youngs_modulus, "poisson_ratio": poisson_ratio}
    return {"kind": "elasticity", **moduli, **values}


def probed(summary):
    """The values of the [[probe]] tables."""
    return [probe["value"] for probe in summary["probe"]]


def flows(summary):
    """What each key of each boundary puts in."""
    return [flow["value"] for flow in summary["balance"]["boundaries"]]


class Near:
    # An array then leaves the comparison to this class.
    __array_ufunc__ = None

    def __init__(self, expected, share):
        self.expected, self.share = np.array(expected, float), share

    def __eq__(self, found):
        if np.shape(found) != self.expected.shape:
            return False
        miss = np.abs(np.array(found, float) - self.expected).max()
        return bool(miss <= self.share * np.abs(self.expected).max())

    def __repr__(self):
        return f"{self.expected.tolist()} within {self.share:g}"


def near(expected, share=1e-7):
    """Equal to what is within a share of the largest expected entry."""
    return Near(expected, share)


def root(function, low, high):
    """By bisection."""
    assert function(low) * function(high) < 0
    for _ in range(60):
        middle = (low + high) / 2
        same = function(middle) * function(low) > 0
        low, high = (middle, high) if same else (low, middle)
    return middle


def history(path):
    """A CSV file's columns, by name."""
    with open(path, newline="") as file:
        names, *rows = csv.reader(file)
    return dict(zip(names, np.array(rows, float).T, strict=True))
