"""Times a sumfac server's features, checks each result, and judges the targets.

The exit status is 1 if a row failed or was wrong. A missed target does not change it.
"""

import argparse
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import sumfac
from sumfac.server import find_binary

from .context import ROOT, Context
from .libceed_build import Build
from .parts import ceed, cpu, features, side_by_side, targets
from .results import Results
from .scale import FULL, QUICK

PARTS = {
    "ceed": ceed,
    "features": features,
    "targets": targets,
    "cpu": cpu,
    "side-by-side": side_by_side,
}
NEED_LIBCEED = {"cpu", "side-by-side"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benches",
        description=__doc__,
        epilog="parts:\n"
        + "\n".join(f"  {name:13} {part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="the default is all of them")
    add("--binary", type=Path, help="the server; the default is SUMFAC_BINARY")
    add(
        "--output",
        type=Path,
        default="benches.jsonl",
        help="gets a line of JSON for each row",
    )
    add("--only", default="", metavar="REGEX", help="only the rows whose names match")
    add("--quick", action="store_true", help="tiny sizes, to check that all of it runs")
    add("--seconds", type=float, help="how long to time each row for")
    add(
        "--gmsh-file",
        type=Path,
        default=ROOT / "tests/data/meshes/lblock_save_all_hex8_v41_ascii.msh",
        help="a mesh of 8-node hexahedra, which is refined to size",
    )
    add(
        "--libceed-source",
        type=Path,
        help="the libceed-sys crate or its folder c-src; by default cargo fetches it",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(
            f"no part is called {min(unknown)}; choose from {', '.join(PARTS)}"
        )
    return options


def main() -> None:
    options = parse_options()
    chosen, scale = options.parts or list(PARTS), QUICK if options.quick else FULL
    scale = replace(scale, seconds=options.seconds or scale.seconds)
    binary = Path(options.binary or find_binary()).resolve()
    with sumfac.local(binary) as client:
        info = client.info()
    on_gpu = info.backend == "cuda"
    build = Build(options.libceed_source, on_gpu)
    if NEED_LIBCEED.intersection(chosen):
        build.start()
    host = {"device": info.devices[0].name, "cores": len(os.sched_getaffinity(0))}
    print(f"sumfac {info.version} on {host['device']}, with {host['cores']} host cores")
    with options.output.open("w") as file:
        results = Results(file, options.only)
        results.write(host | {"version": info.version, "arguments": sys.argv[1:]})
        context = Context(binary, scale, results, on_gpu, options.gmsh_file, build)
        for name in chosen:
            results.part, start = name, time.perf_counter()
            try:
                PARTS[name].run(context)
            except Exception as error:  # noqa: BLE001
                results.fail(name, error)
            print(f"({name} took {time.perf_counter() - start:.0f} s)", flush=True)
    results.print_verdicts()
    if results.failures:
        sys.exit(f"\nFailed: {'; '.join(results.failures)}")


if __name__ == "__main__":
    main()
