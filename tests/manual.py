"""Runs the manual against the server that SUMFAC_BINARY names. Start it with `.ci/manual`.

A page's `sh` blocks run in one shell and its `python` blocks in one interpreter, in order. A `toml`
block is a problem file to solve. A page that uses the walk-through's `call` runs after it.

A block's output is shown in its lines that begin with `# `, or in a `text output` block after it.
Numbers must agree to the digits shown, and a line `...` stands for any lines. A block that shows no
output need only succeed.

After a block's language, `fails` says that it ends in an error, which is its output; its details
may be left out. `needs=WHAT` says that it cannot run here; such blocks are counted in CANNOT_RUN.
"""

import json
import math
import os
import re
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
DOCS = sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))
PAGES = [
    "README.md",
    "CHANGELOG.md",
    *DOCS,
    "tests/data/README.md",
    "tests/data/meshes/README.md",
]
# `.ci/python` and `.ci/cpp` run these pages' code.
RUN_ELSEWHERE = {"docs/python.md", "docs/examples.md"}
CANNOT_RUN = {
    ("README.md", "build"): 1,
    ("docs/api.md", "build"): 1,
    ("docs/deployment.md", "cluster"): 4,
    ("docs/operations.md", "gpu"): 1,
}
ADDRESS = "127.0.0.1:50051"
SEPARATOR = "-- the next block --"
FENCE = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)
GAP = re.compile(r"^\.\.\.$", re.MULTILINE)
NUMBER = re.compile(r"(-?\d+\.?\d*(?:[eE][-+]?\d+)?)")
# Times, and residuals that depend on the processor's rounding.
VARYING = re.compile(r"[\d.]+ s\b|(residual|out of balance) +[\d.e-]+")
# What grpcurl prints after an error's code and message.
ERROR_DETAILS = re.compile(r"^  Details:\n(?:[ \t].*\n)*", re.MULTILINE)


@dataclass
class Block:
    place: str
    language: str
    code: str
    shown: str
    fails: bool
    needs: str | None


def read(page):
    return (ROOT / page).read_text()


def section(page, heading):
    return read(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]


def blocks(page, text=None):
    text, found = text or read(page), []
    for match in FENCE.finditer(text):
        (language, *marks), code = match[1].split() or [""], match[2]
        place = f"{page}, block {len(found) + 1}"
        if language == "text":
            if marks == ["output"]:
                found[-1].shown = code
            continue
        needs = next((mark[6:] for mark in marks if mark.startswith("needs=")), None)
        assert needs or language in ("sh", "python", "toml"), f"{place} is not run"
        shown = "\n".join(re.findall(r"^# (.*)", code, re.MULTILINE))
        found.append(Block(place, language, code, shown, "fails" in marks, needs))
    return found


def tables(text):
    """Each table's rows below its head, as lists of cells."""
    return [
        [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows.splitlines()]
        for rows in re.findall(r"^\|[-:|]+\|\n((?:\|.*\n)+)", text, re.MULTILINE)
    ]


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def first_column(table):
    return {name for row in table for name in names(row[0])}


def agrees(shown, printed):
    before, *after = GAP.split(shown, maxsplit=1)
    if after:
        lines, start = printed.strip().splitlines(), len(before.strip().splitlines())
        rests = ("\n".join(lines[k:]) for k in range(start, len(lines) + 1))
        return agrees(before, "\n".join(lines[:start])) and any(
            agrees(after[0], rest) for rest in rests
        )

    def parts(text):
        return NUMBER.split(" ".join(VARYING.sub("~", text).split()))

    def rounds_to(expected, found):
        unit = 10.0 ** Decimal(expected).as_tuple().exponent if "." in expected else 0
        return math.isclose(float(expected), float(found), abs_tol=unit * 0.51 + 1e-12)

    if "Details:" not in shown:
        printed = ERROR_DETAILS.sub("", printed)
    ours, theirs = parts(shown), parts(printed)
    return ours[::2] == theirs[::2] and all(map(rounds_to, ours[1::2], theirs[1::2]))


@dataclass
class Reader:
    """Follows the manual in a folder that looks like the repository's root."""

    folder: Path
    environment: dict
    address: str

    def run(self, *command, stdin=""):
        done = subprocess.run(
            [word.replace(ADDRESS, self.address) for word in command],
            input=stdin,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
        return done.stdout

    def call(self, method, request):
        command = ["grpcurl", "-plaintext", "-d", "@", ADDRESS]
        command.append(f"sumfac.v1.SumfacService/{method}")
        return json.loads(self.run(*command, stdin=json.dumps(request)))

    def outputs(self, language, chosen):
        """What each of a page's blocks in one language prints."""
        if language == "toml":
            return [self.solve(block.code) for block in chosen]
        if language == "python":
            command = [sys.executable, "-c"]
            script = f"print({SEPARATOR!r})\n".join(block.code for block in chosen)
        else:
            command = ["bash", "-euo", "pipefail", "-c"]
            script = f"echo '{SEPARATOR}'\n".join(
                f"if ({block.code}) 2>&1; then exit 1; fi\n"
                if block.fails
                else block.code
                for block in chosen
            )
        return self.run(*command, script).split(SEPARATOR)

    def solve(self, problem, *flags):
        (self.folder / "problem.toml").write_text(problem)
        return self.run("sumfac", "solve", "problem.toml", *flags)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The environment of a reader, and the address of a server with the default limits."""
    folder, binary = tmp_path_factory.mktemp("server"), os.environ["SUMFAC_BINARY"]
    (folder / "sumfac").symlink_to(binary)
    environment = {
        **{k: v for k, v in os.environ.items() if not k.startswith("SUMFAC_")},
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "python"),
        "SUMFAC_BACKEND": "cpu",
        "SUMFAC_BINARY": binary,
    }
    log, command = folder / "log", [binary, "serve", "--listen", "127.0.0.1:0"]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=environment, stderr=errors) as process,
    ):
        try:
            deadline = time.monotonic() + 30
            while not (
                found := re.search(r"listening address=(\S+)\n", log.read_text())
            ):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
            yield environment, found[1]
        finally:
            process.kill()


@pytest.fixture
def reader(server, tmp_path):
    for name in ("deploy", "examples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    return Reader(tmp_path, *server)


OWN_BLOCKS = {page: blocks(page) for page in PAGES if page not in RUN_ELSEWHERE}
RUNNABLE = Counter(
    (page, block.language)
    for page, found in OWN_BLOCKS.items()
    for block in found
    if not block.needs
)


@pytest.mark.parametrize(("page", "language"), RUNNABLE)
def test_the_blocks_print_what_they_show(reader, page, language):
    chosen = [b for b in OWN_BLOCKS[page] if b.language == language and not b.needs]
    if page != "docs/api.md" and any(
        re.search(r"\bcall [A-Z]", b.code) for b in chosen
    ):
        walk = section("docs/api.md", "A walk-through with grpcurl")
        chosen = blocks("docs/api.md", walk) + chosen
    wrong = [
        f"{block.place} shows\n{block.shown}\nbut prints\n{printed}"
        for block, printed in zip(chosen, reader.outputs(language, chosen), strict=True)
        if block.shown and not agrees(block.shown, printed)
    ]
    assert not wrong, "\n".join(wrong)


def test_few_blocks_cannot_run():
    marked = [
        (page, b.needs) for page in OWN_BLOCKS for b in OWN_BLOCKS[page] if b.needs
    ]
    assert Counter(marked) == CANNOT_RUN
    assert RUNNABLE.total() > 4 * len(marked)


def test_a_wrong_output_is_noticed():
    assert agrees("[16,0.25] in 0.1 s", "[16.000000000000004,0.254] in 7.3 s")
    for printed in ("[16.1,0.25]", "[16,0.256]", "[16,0.25,1]", "(16,0.25)", ""):
        assert not agrees("[16,0.25]", printed)
    assert agrees("a\n...\nc 1\n...\n", "a\nb\nc 1\nd\n")
    for printed in ("b\nc 1", "a\nb\nc 2", "a\nc 1\nd", "a"):
        assert not agrees("a\n...\nc 1\n", printed)


def test_grpcurl_can_read_the_details_of_an_error(reader):
    request = """-d '{"lease_seconds": -1}'"""
    call = f"grpcurl -plaintext {request} {ADDRESS} sumfac.v1.SumfacService/OpenSession"
    printed = reader.run("bash", "-c", f"! {call} 2>&1")
    assert '"fieldViolations"' in printed and '"domain"' in printed, printed
    shown = printed.partition("Details:")[0]
    assert agrees(shown, printed)
    assert not agrees(shown.replace("InvalidArgument", "NotFound"), printed)


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", read(page)))
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_links_resolve():
    broken = []
    for page in PAGES:
        for file, anchor in links(page):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {file}#{anchor}")
    assert not broken


def test_the_readme_links_every_page():
    assert set(DOCS) <= {file for file, _ in links("README.md")}


def test_the_limits_are_the_servers(reader):
    published = {
        k: int(v) for k, v in reader.call("GetServerInfo", {})["limits"].items()
    }
    [fixed] = tables(section("docs/limits.md", "Fixed limits"))
    settable = tables(section("docs/limits.md", "Limits that a server sets"))[0]
    assert first_column(fixed + settable) == set(published)
    flags = re.findall(r"--max-([\w-]+) <", reader.run("sumfac", "serve", "--help"))
    assert first_column(settable) == {flag.replace("-", "_") for flag in flags}
    for limits, values, _ in fixed + settable:
        # These follow the machine's memory.
        if not names(limits)[0].startswith(
            ("device_bytes", "host_bytes", "transit_bytes")
        ):
            for name, value in zip(names(limits), values.split(", "), strict=True):
                count, _, unit = value.replace(",", "").partition(" ")
                factor = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20}[unit]
                assert int(count) * factor == published[name], name


def test_every_step_is_listed():
    steps = re.findall(r"\w+Step (\w+) = ", read("proto/sumfac/v1/compute.proto"))
    table = tables(section("docs/api.md", "The steps of Compute"))[0]
    assert first_column(table) == set(steps)


@pytest.mark.parametrize(("cells", "column"), [("simplices", 4), ("tensor", 5)])
def test_the_benchmarks_give_their_values(reader, cells, column):
    [table] = tables(read("docs/benchmarks.md"))
    files = re.findall(r"\(\.\./(\S+\.toml)\)", " ".join(row[0] for row in table))
    folder = "tests/data/benchmarks"
    assert {ROOT / file for file in files} == set(ROOT.glob(f"{folder}/*.toml"))
    values = []
    for file in files:
        problem = read(file).replace('"simplices/', f'"{folder}/{cells}/')
        found = json.loads(reader.solve(problem, "--json"))
        values += found.get("frequencies") or [own["value"] for own in found["probe"]]
    for row, value in zip(table, values, strict=True):
        unit = {"MPa": 1e6, "µm": 1e-6}.get(row[1].split()[-1], 1)
        assert agrees(row[column], str(value / unit)), row


def test_the_flags_and_keys_of_optimize_are_listed(reader):
    page = "docs/mesh-optimisation.md"
    own = reader.run("sumfac", "optimize", "-h").split("\nServer:")[0]
    flags = set(re.findall(r"^ +(--[\w-]+)", own, re.MULTILINE))
    assert set(re.findall(r"`(--[\w-]+)", read(page))) == flags | {"--server"}
    mesh = "tests/data/meshes/plate_hole_quad4_v22_ascii.msh"
    report = json.loads(reader.run("sumfac", "optimize", mesh, "--json"))
    assert first_column(tables(section(page, "The command"))[1]) == set(report)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_metrics_have_their_formulas(reader, dim):
    [table] = tables(section("docs/mesh-optimisation.md", "Metrics"))
    rows = [(row[0], *row[2 * dim - 3 : 2 * dim - 1]) for row in table]
    metrics = {number: (names(name)[0], mu) for name, number, mu in rows if number}
    known = re.findall(rf"metric\(\s*{dim},\s*(\d+)", read("src/form/metrics.rs"))
    assert set(metrics) == set(known)

    widths = np.array([1.5, 0.7, 2.0][:dim])
    values = {"t": widths.prod(), "f": sum(widths**2), "k": sum(widths**-2)}
    values |= {"gamma": 0.3, "t0": -0.2}
    session = {"session": reader.call("OpenSession", {})["session"]}
    box = {"cells": [1] * dim, "upper": list(widths)}
    request = {**session, "box": box, "degree": 1, "components": dim}
    setup = reader.call("CreateSetup", request)["setup"]["id"]
    corners = [w * (k >> d & 1) for d, w in enumerate(widths) for k in range(2**dim)]
    for number in sorted(metrics, key=int):
        name, formula = metrics[number]
        expected = eval(formula.strip("`").replace("^", "**"), dict(values))
        values[f"mu{number}"] = expected
        quality = {key: values[key] for key in ("gamma", "t0") if key in formula}
        for metric in (number, name):
            form = {**quality, "metric": metric, "target": "TARGET_UNIT_SIZE"}
            request = {**session, "setup": setup, "mesh_quality": form}
            step = {
                "operator": reader.call("CreateOperator", request)["operator"]["id"]
            }
            request = {**session, "energy": step, "input": {"values": corners}}
            [energy] = reader.call("Compute", request)["result"]["values"]
            assert energy == pytest.approx(expected, rel=1e-12), metric
