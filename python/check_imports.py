"""Fails if the package's modules import each other in a circle, even only for types."""

import ast
import graphlib
import sys
from collections.abc import Iterator
from pathlib import Path


def imported_by(path: Path) -> Iterator[str]:
    """Full names. A name that is taken from a module is listed too, as it may itself be one."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = [path.parent.name] if node.level else []
            module = ".".join(package + ([node.module] if node.module else []))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def main(package: Path) -> None:
    modules = {path.stem: path for path in package.glob("*.py")}
    imports: dict[str, set[str]] = {name: set() for name in modules}
    for name, path in modules.items():
        for imported in imported_by(path):
            top, _, rest = imported.partition(".")
            first = rest.partition(".")[0]
            if top == package.name and not (first and (package / first).is_dir()):
                imports[name].add(first if first in modules else "__init__")
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        sys.exit(f"an import circle: {' imports '.join(reversed(error.args[1]))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
