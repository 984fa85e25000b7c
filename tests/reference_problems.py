"""Solves the reference problems of a folder with the server in SUMFAC_BINARY, and compares.

A case is NAME.json, with its `kind`, its `problem` and what is `expected`. If there is a NAME.toml
too, `sumfac solve` must give the same. tests/data/reference/README.md has the keys.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# The client under test is this checkout's, whether or not one is installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

import sumfac
from sumfac.server import find_binary

RESIDUAL = 1e-11
# `fine_tolerance` holds with so many more Gauss points than the degree.
FINE_POINTS = 5
# A case in time takes so many equal steps. Its `measured` has the trapezoidal rule's error with as
# many, and ours may be this multiple: BDF2's constant is four times as large.
STEPS = 1000
SCHEME_FACTOR = 4
COUNTS = ("n_cells", "n_dofs")
# These tell which probe or support an entry is.
LABELS = ("at", "on")


@dataclass(frozen=True)
class Case:
    path: Path
    kind: str
    problem: dict
    expected: dict
    tolerance: float
    fine_tolerance: float | None

    @classmethod
    def read(cls, path):
        keys = json.loads(path.read_text())
        problem = keys["problem"] | {"mesh": path.parent / keys["problem"]["mesh"]}
        tolerances = keys["tolerance"], keys.get("fine_tolerance")
        if keys["kind"] == "transient":
            of_steps = SCHEME_FACTOR * keys["measured"][f"trapezoidal_{STEPS}"]
            tolerances = [each and each + of_steps for each in tolerances]
        return cls(path, keys["kind"], problem, keys["expected"], *tolerances)


def static(session, problem):
    solver = {"tolerance": RESIDUAL} | problem.get("solver", {})
    return session.solve(**problem | {"solver": solver}, progress=False).summary


def eigen(session, problem):
    others = {key: value for key, value in problem.items() if key != "eigen"}
    return static(session, others | {"modes": problem["eigen"]})


def transient(session, problem):
    time = problem["time"]
    return static(
        session, problem | {"time": time | {"step": time["report"][-1] / STEPS}}
    )


# Each takes a session and a case's `problem`, and gives the keys of its `expected`.
KINDS = {"static": static, "eigen": eigen, "transient": transient}


def by_command(path):
    command = [find_binary(), "solve", path, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip() or done.stdout.strip())
    return json.loads(done.stdout)


def value_labelled(entries, wanted):
    label = {key: wanted[key] for key in LABELS if key in wanted}
    matching = (each for each in entries if label.items() <= each.items())
    return next(matching, {}).get("value")


def numbers_differ(found, expected, tolerance):
    try:
        found = np.array(found, float)
    except (TypeError, ValueError):
        return True
    expected = np.array(expected, float)
    if found.shape != expected.shape:
        return True
    # Written so that a NaN differs.
    allowed = tolerance * np.abs(expected).max(initial=0)
    return not np.abs(found - expected).max(initial=0) <= allowed


def mismatches(name, found, expected, tolerance):
    """A table's entries count separately, but all probes or all reactions count as one."""
    is_list = isinstance(expected, list)
    has_tables = is_list and any(isinstance(each, dict) for each in expected)
    if found is None:
        yield f"{name} is missing"
    elif isinstance(expected, dict):
        for key, value in expected.items():
            allowed = 0 if key in COUNTS else tolerance
            place = f"{name}.{key}" if name else key
            yield from mismatches(place, found.get(key), value, allowed)
    elif has_tables and "value" in expected[0]:
        values = [value_labelled(found, each) for each in expected]
        wanted = [each["value"] for each in expected]
        yield from mismatches(name, values, wanted, tolerance)
    elif has_tables:
        for k, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            yield from mismatches(f"{name}[{k}]", ours, theirs, tolerance)
    elif numbers_differ(found, expected, tolerance):
        yield f"{name} is {found}, not {expected} within {tolerance:g}"


def complaints(client, case):
    if case.kind not in KINDS:
        yield f"the kind {case.kind!r} is not known"
        return

    def by_client(**changes):
        with client.session() as session:
            return KINDS[case.kind](session, case.problem | changes)

    def compare(way, solve, tolerance):
        try:
            wrong = list(mismatches("", solve(), case.expected, tolerance))
        except Exception as error:  # noqa: BLE001
            wrong = [f"{type(error).__name__}: {error}"]
        return [f"{way}: {each}" for each in wrong]

    yield from compare("Python", by_client, case.tolerance)
    if case.fine_tolerance:
        points = case.problem["degree"] + FINE_POINTS
        yield from compare(
            f"Python, {points} points",
            lambda: by_client(quadrature_points=points),
            case.fine_tolerance,
        )
    if (file := case.path.with_suffix(".toml")).exists():
        yield from compare("sumfac solve", lambda: by_command(file), case.tolerance)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--kind", action="append", help="run only this kind; may be repeated"
    )
    options = parser.parse_args()
    cases = [Case.read(path) for path in sorted(options.folder.glob("*.json"))]
    cases = [case for case in cases if not options.kind or case.kind in options.kind]
    if not cases:
        parser.error(f"{options.folder} has no cases to run")

    failed = 0
    with sumfac.local() as client:
        for case in cases:
            wrong = list(complaints(client, case))
            failed += bool(wrong)
            verdict = "FAILED" if wrong else "ok"
            print(f"{verdict} {case.path.stem}", *wrong, sep="\n  ", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
