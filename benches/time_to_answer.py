"""Times whole jobs stage by stage, checks their answers, and judges the targets.

Each run has a server of its own, and prints a line of JSON. The exit status is 1 if a run failed
or was wrong. A missed target does not change it.
"""

import argparse
import os
import signal
import sys
import tempfile
import threading
from importlib.util import find_spec
from pathlib import Path

import sumfac
from sumfac.server import find_binary

from .checks import WrongAnswerError
from .jobs import (
    against_ngsolve,
    against_pyamg,
    analysis,
    hard,
    loops,
    scaling,
    standard,
    tet_applies,
    untuned,
)
from .jobs.job import Job, Run
from .jobs.part import mesh_bracket
from .results import Results, Row
from .server import start_server

GROUPS = {
    "standard": standard.JOBS,
    "analysis": analysis.JOBS,
    "untuned": untuned.JOBS,
    "hard": hard.JOBS,
    "scaling": scaling.JOBS,
    "loops": loops.JOBS,
    "tet-applies": tet_applies.JOBS,
    "pyamg": against_pyamg.JOBS,
    "ngsolve": against_ngsolve.JOBS,
}
CHOICES = GROUPS | {job.name: [job] for jobs in GROUPS.values() for job in jobs}
COLD_GOAL = 0.3


def parse_options() -> argparse.Namespace:
    listing = (
        f"  {group:11} {' '.join(job.name for job in jobs)}"
        for group, jobs in GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        prog="python -m benches.time_to_answer",
        description=__doc__,
        epilog="\n".join(["groups and their jobs:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="JOB", help="or a group; the default is all")
    add("--binary", type=Path, help="the server; the default is SUMFAC_BINARY")
    add("--scale", type=float, default=1, help="times the unknowns; 1 suits an H100")
    add("--part", type=Path, help="the bracket, with the groups bolts and pin")
    add("--cache-dir", type=Path, help="run each job once, with these compiled kernels")
    add("--timeout", type=float, default=300, help="the seconds that one run may take")
    add("--seconds", type=float, default=1, help="how long to time each loop for")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CHOICES):
        parser.error(f"no job or group is called {min(unknown)}; see --help")
    options.binary = Path(options.binary or find_binary()).resolve()
    return options


def missing_for(job: Job, options: argparse.Namespace) -> str | None:
    if job.needs_part and not options.part and not find_spec("gmsh"):
        return "it needs --part, or the package gmsh"
    for package in job.needs_packages:
        if not find_spec(package):
            return f"it needs the package {package}"
    return None


def run_once(job: Job, options: argparse.Namespace, cache: Path) -> Row:
    flags = {"cache_dir": cache, **job.server_flags}
    with (
        start_server(options.binary, options.seconds, {}, **flags) as server,
        server.client.session() as session,
    ):
        run = Run(server, session, options.scale, options.part)
        # A set-up that does not end may not heed a cancellation either.
        timer = threading.Timer(
            options.timeout, os.kill, (server.client.pid, signal.SIGKILL)
        )
        timer.start()
        try:
            job.work(run)
        except (sumfac.SumfacError, WrongAnswerError) as error:
            is_late = not timer.is_alive()
            run.figures["failure"] = "out of time" if is_late else str(error)
        finally:
            timer.cancel()
    whole = {"seconds": sum(run.stages.values())} if run.stages else {}
    return whole | run.stages | run.figures


def measure(job: Job, options: argparse.Namespace, results: Results) -> Row:
    """The row of its last run, which is empty if a run failed."""
    rows: dict[str, Row] = {}
    caches = ["cold"] if job.runs_once else ["cold", "warm"]
    with tempfile.TemporaryDirectory() as empty:
        for cache in ["given"] if options.cache_dir else caches:
            figures = run_once(job, options, options.cache_dir or Path(empty))
            row: Row = {"job": job.name, "cache": cache, **figures}
            rows[cache] = row
            results.write({key: rounded(value) for key, value in row.items()})
            if "failure" in row:
                results.failures.append(job.name)
                return {}
    for target in job.targets:
        results.judge(
            f"{job.name}: {target.figure}",
            row[target.figure],
            target.bound,
            goal=target.goal,
            at_most=target.at_most,
        )
    if "warm" in rows and "seconds" in row:
        results.judge(
            f"{job.name}: what an empty cache adds",
            rows["cold"]["seconds"] - row["seconds"],
            job.cold_allowance,
            goal=COLD_GOAL,
            at_most=True,
        )
    return row


def rounded(value: object) -> object:
    if isinstance(value, list):
        return [rounded(each) for each in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def main() -> None:
    options = parse_options()
    results, rows = Results(sys.stdout, ""), {}
    results.part = "time-to-answer"
    with tempfile.TemporaryDirectory() as folder:
        for job in (job for name in options.names or GROUPS for job in CHOICES[name]):
            if missing := missing_for(job, options):
                results.write({"job": job.name, "skipped": missing})
                continue
            if job.needs_part and not options.part:
                options.part = Path(folder, "bracket.msh")
                mesh_bracket(options.scale, options.part)
            if row := measure(job, options, results):
                rows[job.name] = row
    scaling.judge_growth(results, rows)
    results.print_verdicts()
    if results.failures:
        sys.exit(f"\nFailed: {', '.join(results.failures)}")


if __name__ == "__main__":
    main()
