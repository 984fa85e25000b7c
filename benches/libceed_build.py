"""Builds libCEED from the C source in its crate, in the background."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

VERSION = "0.12.0"
# Its own default is -O1, which would make it too easy a peer.
OPTIMISATION = "-O3 -march=native -ffp-contract=fast -fopenmp-simd"
MANIFEST = f"""
[package]
name = "fetch"
version = "0.0.0"
edition = "2021"
[lib]
path = "Cargo.toml"
[dependencies]
libceed-sys = "={VERSION}"
[workspace]
"""


class Build:
    def __init__(self, source: Path | None, with_cuda: bool) -> None:
        self._source = source
        self._settings = [f"OPT={OPTIMISATION}"]
        if with_cuda:
            cuda = os.environ.get("CUDA_DIR", "/usr/local/cuda")
            architecture = os.environ.get("CUDA_ARCH", "sm_90")
            self._settings += [f"CUDA_DIR={cuda}", f"CUDA_ARCH={architecture}"]
        self._library: Future[Path] | None = None

    def start(self) -> Future[Path]:
        self._library = self._library or ThreadPoolExecutor(1).submit(self._build)
        return self._library

    def wait_until_idle(self) -> None:
        if self._library:
            wait([self._library])

    def _folder(self) -> Path:
        """A build suits only its settings and its kind of processor."""
        flags = re.findall(r"flags\s*:.*", Path("/proc/cpuinfo").read_text())[:1]
        key = hashlib.sha256(repr([self._settings, flags]).encode()).hexdigest()[:12]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cache / "sumfac-ci" / f"libceed-{VERSION}-{key}"

    def _build(self) -> Path:
        # The sources stay beside the library, which compiles GPU kernels from them as it runs.
        folder = self._folder()
        library = folder / "lib/libceed.so"
        if not library.exists():
            with tempfile.TemporaryDirectory() as scratch:
                shutil.copytree(
                    _c_source(self._source, Path(scratch)),
                    folder,
                    ignore=shutil.ignore_patterns("build", "lib"),
                    dirs_exist_ok=True,
                )
            jobs = f"-j{len(os.sched_getaffinity(0))}"
            _run(folder, "nice", "make", jobs, "lib", *self._settings)
        return library


def _c_source(source: Path | None, scratch: Path) -> Path:
    if source is None:
        (scratch / "Cargo.toml").write_text(MANIFEST)
        _run(scratch, "cargo", "vendor", "--respect-source-config", "crates")
        return scratch / "crates/libceed-sys/c-src"
    if source.is_dir():
        return source
    with tarfile.open(source) as crate:
        crate.extractall(scratch, filter="data")
    return scratch / f"libceed-sys-{VERSION}/c-src"


def _run(folder: Path, *command: str) -> None:
    finished = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False
    )
    if finished.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {finished.stderr[-2000:]}")
