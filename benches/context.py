"""What the parts of a run share."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from .libceed_build import Build
from .results import Results
from .scale import Scale
from .server import Server, start_server

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Context:
    binary: Path
    scale: Scale
    results: Results
    on_gpu: bool
    gmsh_file: Path
    libceed: Build

    def server(
        self, environment: Mapping[str, str] | None = None, **flags: object
    ) -> AbstractContextManager[Server]:
        return start_server(self.binary, self.scale.seconds, environment or {}, **flags)

    def peer(self, resource: str) -> tuple[Path, str] | None:
        """libCEED, once it is built. If that fails, sumfac is still measured."""
        try:
            return self.libceed.start().result(), resource
        except (OSError, RuntimeError) as error:
            self.results.fail("building libCEED", error)
            return None
