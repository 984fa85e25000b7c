"""Fails if a Rust module names one that is not in a layer below its own, if it assumes a hypercube
where it may not, or if two types of the core have one name."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top, as in docs/architecture.md. Those in one layer may not use each other.
LAYERS = [
    ["cli"],
    ["client"],
    ["service"],
    ["session"],
    ["study"],
    ["solver"],
    ["operator"],
    ["space"],
    ["backend", "formats"],
    ["physics"],
    ["mesh", "form"],
    ["element"],
    ["error"],
]
DEPTHS = {module: depth for depth, layer in enumerate(LAYERS) for module in layer}

# What is about hypercubes by its nature.
MAY_ASSUME_HYPERCUBES = (
    "element/",
    # The sum-factorised kernels, and the geometry that is compiled into them.
    "backend/",
    "operator/cell_map.rs",
    "operator/faces.rs",
    # Boxes, and the weights of nodes on halved quadrilaterals.
    "mesh/box_mesh.rs",
    "mesh/hanging_nodes.rs",
    # The formats' own tables, and split_simplices.
    "formats/assemble.rs",
    "formats/element.rs",
    "formats/resample.rs",
    "formats/split.rs",
    "formats/mfem/",
)
HYPERCUBE_IDIOMS = re.compile(r"\bhypercube::|(<<|>>) [\w.]*dim\b|\bside [/%^] [12]\b")
CORE = (
    "element",
    "mesh",
    "space",
    "operator",
    "physics",
    "study",
    "formats",
    "backend",
)


def code_of(path: Path) -> str:
    return re.sub(r"//.*", "", path.read_text())


def first_names(group: str) -> Iterator[str]:
    """What each path in a `use` group starts with, given the text after its opening brace."""
    depth = 0
    for path, sign in re.findall(r"([^{},]*)([{},])", group):
        if depth == 0:
            yield from re.findall(r"^\s*([a-z_]+)", path)
        depth += (sign == "{") - (sign == "}")


def named_modules(path: Path, nesting: int) -> Iterator[str]:
    """Those of the crate's top level, for a file whose module lies `nesting` below that."""
    code = code_of(path)
    root = rf"\b(?:crate::|(?:super::){{{nesting}}})"
    yield from re.findall(root + r"([a-z_]+)", code)
    for group in re.findall(root + r"\{([^;]*);", code):
        yield from first_names(group)


def upward_imports(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.rs")):
        parts = path.relative_to(source).with_suffix("").parts
        if parts[0] in ("lib", "main"):
            continue
        if parts[0] not in DEPTHS:
            yield f"{path}: give {parts[0]} a layer in {Path(__file__).name}"
            continue
        nesting = len(parts) - (parts[-1] == "mod")
        for name in sorted(set(named_modules(path, nesting)) - {parts[0]}):
            if DEPTHS.get(name, len(LAYERS)) <= DEPTHS[parts[0]]:
                yield f"{path}: {parts[0]} may not use {name}"


def assumed_hypercubes(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.rs")):
        idiom = HYPERCUBE_IDIOMS.search(code_of(path))
        if idiom and not path.relative_to(source).as_posix().startswith(
            MAY_ASSUME_HYPERCUBES
        ):
            yield f"{path}: `{idiom[0]}` assumes a hypercube; ask the ReferenceCell or the Element"


def repeated_names(source: Path) -> Iterator[str]:
    homes: dict[str, Path] = {}
    declaration = re.compile(
        r"^(?:pub(?:\(.*\))? )?(?:struct|enum|trait|type) (\w+)", re.MULTILINE
    )
    for path in sorted(
        path for module in CORE for path in (source / module).rglob("*.rs")
    ):
        for name in declaration.findall(code_of(path)):
            if homes.setdefault(name, path) != path:
                yield f"{path}: {homes[name]} has a type {name} too"


if __name__ == "__main__":
    CHECKS = (upward_imports, assumed_hypercubes, repeated_names)
    sys.exit(
        "\n".join(fault for check in CHECKS for fault in check(Path(sys.argv[1])))
        or None
    )
