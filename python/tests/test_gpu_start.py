"""What `local()` makes of a GPU. The driver is a stand-in, and so no card is needed."""

import subprocess

import pytest
from support import DATA

import sumfac


@pytest.fixture(autouse=True)
def driver(tmp_path, monkeypatch):
    command = ["cc", "-shared", "-fPIC", DATA / "driver.c", "-o", "libcuda.so.1"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (tmp_path / "libcuda.so").symlink_to("libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("SUMFAC_BACKEND", "auto")
    monkeypatch.setenv("DRIVER_STATUS", "0")
    monkeypatch.setenv("DRIVER_VERSION", "13000")
    # No NVRTC knows this card, so the error lists every library that was tried.
    monkeypatch.setenv("DRIVER_CARDS", "990")


def test_a_broken_driver_is_an_error_that_names_the_way_out(monkeypatch):
    monkeypatch.setenv("DRIVER_STATUS", "803")
    with pytest.raises(sumfac.UnavailableError, match="DRIVER_MISMATCH") as caught:
        sumfac.local()
    assert 'backend="cpu"' in caught.value.__notes__[0]
    with sumfac.local(backend="cpu") as client:
        assert client.session().array([3, 4]).norm() == 5


def test_the_server_looks_for_nvrtc_among_this_pythons_packages(tmp_path, monkeypatch):
    library = tmp_path / "packages/nvidia/cu13/lib/libnvrtc.so.13"
    library.parent.mkdir(parents=True)
    library.touch()
    monkeypatch.syspath_prepend(tmp_path / "packages")
    with pytest.raises(sumfac.UnavailableError, match=r"sumfac\[cuda13\]") as caught:
        sumfac.local()
    assert str(library) in str(caught.value)
