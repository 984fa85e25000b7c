"""The standard benchmarks. tests/data/benchmarks/README.md has the references' sources."""

import shutil
from pathlib import Path

import pytest
from command import DATA, probed, run

FOLDER = DATA / "benchmarks"
# The values, and the share by which each may be missed.
REFERENCES = {
    "le1": ([92.7e6], 0.01),
    "le10": ([-5.38e6], 0.02),
    "le11": ([-105e6], 0.01),
    "t3": ([36.6], 0.003),
    "t4": ([18.3], 0.003),
    "fv32": ([44.623, 130.03, 162.70, 246.05, 379.90, 391.44], 0.003),
    "cook": ([7.769], 0.01),
    "cook_compressible": ([32.27], 0.01),
    "hot_tube": ([-220.315e6, 139.685e6], 0.003),
    "sphere": ([25.6044e6, 9.96337e-5], 0.003),
    "orthotropic_hole": ([6.906], 0.003),
}


def test_each_file_has_a_reference_and_under_30_lines():
    files = list(FOLDER.glob("*.toml"))
    assert {path.stem for path in files} == set(REFERENCES)
    assert [path for path in files if len(path.read_text().splitlines()) >= 30] == []


@pytest.mark.parametrize("cells", ["simplices", "tensor"])
@pytest.mark.parametrize("name", REFERENCES)
def test_the_reference_is_met(name, cells):
    text = (FOLDER / f"{name}.toml").read_text()
    mesh = text.split('mesh = "simplices/')[1].split('"')[0]
    shutil.copy(FOLDER / cells / mesh, mesh)
    Path("problem.toml").write_text(text.replace("simplices/", ""))
    found = run("problem.toml")
    values, share = REFERENCES[name]
    assert (found.get("frequencies") or probed(found)) == pytest.approx(values, share)
    assert found["warnings"] == []
