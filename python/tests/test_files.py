"""Files that the client reads and writes itself."""

import os
import resource
import stat

import meshio
import pytest
from support import assert_close

import sumfac

NODES = "1, 0, 0\n2, 2, 0\n3, 2, 1\n4, 0, 1"
ELEMENT = "*ELEMENT, TYPE=CPS4, ELSET=BODY\n1, 1, 2, 3, 4\n"
DECK = f"*NODE\n{NODES}\n{ELEMENT}"


@pytest.fixture(params=["result", "mesh"])
def write(request, session):
    mesh = session.mesh(sumfac.Box([8, 8]))
    return mesh.write if request.param == "mesh" else session.setup(mesh, 1).write_vtu


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder / next(iter(files))


def test_a_failed_write_keeps_the_earlier_file(write, tmp_path):
    path = save(tmp_path, {"out.vtu": "earlier"})
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        with pytest.raises(OSError, match="out.vtu"):
            write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


def test_links_and_modes_are_kept(write, tmp_path):
    link, target = tmp_path / "link.vtu", tmp_path / "target.vtu"
    link.symlink_to(target.name)
    write(link)
    assert target.stat().st_mode == save(tmp_path, {"plain": ""}).stat().st_mode
    target.write_text("earlier")
    target.chmod(0o640)
    write(link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert b"<VTKFile" in target.read_bytes()
    target.chmod(0o444)
    with pytest.raises(PermissionError, match="link.vtu"):
        write(link)


def test_a_pipe_is_written_to_and_stays_one(session, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        session.setup(sumfac.Box([1]), 1).write_vtu(pipe)
        assert b"<VTKFile" in reader.read()
    assert pipe.is_fifo()


def test_a_result_does_not_land_on_its_mesh(session, tmp_path, monkeypatch):
    path = tmp_path / "part.vtu"
    session.mesh(sumfac.Box([2, 2])).write(path)
    (tmp_path / "link.vtu").symlink_to(path)
    before = path.read_bytes()
    monkeypatch.chdir(tmp_path)
    mesh = session.mesh("part.vtu").refined()
    monkeypatch.chdir("/")
    for name in ("part.vtu", "link.vtu"):
        with pytest.raises(ValueError, match="mesh was read from"):
            session.setup(mesh, 1).write_vtu(tmp_path / name)
    assert path.read_bytes() == before
    mesh.write(path)
    assert session.mesh(path).n_cells == 16


def test_a_mesh_does_not_replace_a_file_that_holds_more(session, tmp_path):
    path = tmp_path / "part.vtu"
    points, cells = [[0.0, 0, 0], [1, 0, 0]], [("line", [[0, 1]])]
    meshio.Mesh(points, cells, point_data={"heat": [0.5, 1.5]}).write(path)
    mesh = session.mesh(path).refined()
    assert "heat" in mesh.unread[0]
    with pytest.raises(ValueError, match="would lose.*heat"):
        mesh.write(path)
    assert "heat" in meshio.read(path).point_data
    with pytest.warns(UserWarning, match="lacks.*heat"):
        mesh.write(tmp_path / "other.vtu")


@pytest.mark.parametrize(
    "files",
    [
        {"main.inp": "*HEADING\n*INCLUDE, INPUT=Mesh.inp", "Mesh.inp": DECK},
        {
            "main.inp": '\ufeff** *INCLUDE, INPUT=no\r\n *In clude,\r\n input = "a\\b, c" \r\n',
            "a/b, c": "\ufeff*NODE, INPUT=nodes, NSET=N\n*include,input=a/cells",
            "a/nodes": NODES,
            "a/cells": ELEMENT,
        },
        {
            "main.inp": f"*NODE\n*INCLUDE, INPUT=n\n{ELEMENT}"
            + 2 * "*INCLUDE, INPUT=e\n",
            "n": NODES,
            "e": "",
        },
    ],
)
def test_a_deck_includes_other_files(session, tmp_path, files):
    mesh = session.mesh(save(tmp_path, files))
    assert_close(session.setup(mesh, 1).integral(1, regions="BODY"), 2)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"a": "**\n*INCLUDE, INPUT=b"}, "a: line 2: there is no file .*b"),
        ({"a": "*INCLUDE"}, "a: line 1: INPUT must name"),
        ({"a": "*INCLUDE, INPUT=b", "b": "*INCLUDE, INPUT=a"}, "b: line 1: .*cycle"),
        (
            {
                "a": "*INCLUDE, INPUT=d/b",
                "d/b": "*INCLUDE, INPUT=c",
                "c": "",
                "d/c": "",
            },
            "may mean",
        ),
        ({f"{k}": f"*INCLUDE, INPUT={k + 1}" for k in range(40)}, "32 deep"),
        (
            {f"{k}": 30 * f"*INCLUDE, INPUT={k + 1}\n" for k in range(8)} | {"8": ""},
            "more than 10000",
        ),
        ({"a": "**\n*NODE, INPUT=b\n", "b": "1, 0, 0\n2, x, 0"}, "b: line 2: "),
        ({"a": "*NODE, INPUT=b\n5, x, 0\n", "b": NODES}, "a: line 2: "),
    ],
)
def test_a_fault_in_a_deck_names_its_file_and_line(session, tmp_path, files, complaint):
    with pytest.raises((ValueError, FileNotFoundError), match=complaint):
        session.mesh(save(tmp_path, files))


def test_a_deck_given_as_bytes_includes_nothing(session, tmp_path):
    path = save(tmp_path, {"mesh.inp": DECK})
    with pytest.raises(sumfac.InvalidArgumentError, match="INCLUDE"):
        session.mesh(f"*INCLUDE, INPUT={path}\n".encode())
