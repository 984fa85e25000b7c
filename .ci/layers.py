"""Fails if a Rust module names one that is not in a layer below its own."""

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


def named_modules(path: Path, nesting: int) -> Iterator[str]:
    """Those of the crate's top level, for a file whose module lies `nesting` below that."""
    code = re.sub(r"//.*", "", path.read_text())
    root = rf"\b(?:crate::|(?:super::){{{nesting}}})"
    yield from re.findall(root + r"([a-z_]+)", code)
    for group in re.findall(root + r"\{([^;]*);", code):
        yield from re.findall(r"(?:^|,)\s*([a-z_]+)::", group)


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


if __name__ == "__main__":
    sys.exit("\n".join(upward_imports(Path(sys.argv[1]))) or None)
