import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np

import sumfac

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
PLATE = DATA / "meshes/plate_hole_quad9_v41_ascii.msh"


def random(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape)


def assert_close(actual, expected, tolerance=1e-12):
    assert np.shape(actual) == np.shape(expected)
    scale = max(1, np.abs(expected).max())
    np.testing.assert_allclose(
        np.asarray(actual), expected, rtol=0, atol=tolerance * scale
    )


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def start_python(source, **options):
    """Another Python that imports the same sumfac, with its output on a pipe."""
    return subprocess.Popen(
        [sys.executable, "-u", "-c", textwrap.dedent(source)],
        env={**os.environ, "PYTHONPATH": str(Path(sumfac.__file__).parents[1])},
        stdout=subprocess.PIPE,
        text=True,
        **options,
    )


def output_of(source):
    with start_python(source, start_new_session=True) as child:
        try:
            output = child.communicate(timeout=40)[0]
        finally:
            child.kill()
    assert child.returncode == 0
    return output


def objects_in(session):
    """The ids of all that it holds."""
    lists = (value for _, value in session.info().ListFields())
    found = (each for value in lists if hasattr(value, "add") for each in value)
    return {each.id for each in found}
