"""A private server on this machine."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import secrets
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path

from ._files import File
from ._forks import Owner
from .client import Client
from .errors import UnavailableError, warn

# These would open another port, or demand certificates that this client does not have.
_NOT_INHERITED = ("SUMFAC_ADMIN_LISTEN", "SUMFAC_TLS_")


def find_binary() -> File:
    if named := os.environ.get("SUMFAC_BINARY"):
        return named
    # `pip install --target` puts it here, and records a path where it is not.
    places = [Path(__file__).parents[1] / "bin/sumfac"]
    for distribution in importlib.metadata.distributions(name="sumfac"):
        files = distribution.files or ()
        places += [Path(file.locate()) for file in files if file.name == "sumfac"]
    for place in places:
        if place.is_file():
            return place
    raise FileNotFoundError(
        "this installation has no sumfac binary; name one with binary= or SUMFAC_BINARY"
    )


def _environment() -> dict[str, str]:
    """The server's. It may be installed elsewhere, so it is told where this Python has NVRTC."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_NOT_INHERITED)
    }
    nvidia = importlib.util.find_spec("nvidia")
    wheels = (nvidia and nvidia.submodule_search_locations) or ()
    folders = [
        *filter(None, [os.environ.get("SUMFAC_NVRTC_PATH")]),
        *map(os.path.dirname, wheels),
        sys.prefix,
    ]
    return {**inherited, "SUMFAC_NVRTC_PATH": os.pathsep.join(folders)}


class ServerProcess:
    """`sumfac serve` on a free loopback port, with a token of its own."""

    def __init__(self, binary: File, flags: Mapping[str, object]) -> None:
        self.token = secrets.token_hex(24)
        # Files with no name are private, and leave nothing behind.
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        with tempfile.TemporaryFile("w") as tokens:
            print("python", self.token, file=tokens, flush=True)
            tokens.seek(0)
            flags = {"listen": "127.0.0.1:0", "tokens_file": "/dev/stdin", **flags}
            arguments = [
                f"--{name.replace('_', '-')}={value}" for name, value in flags.items()
            ]
            # In a session of its own, Ctrl-C at the terminal does not reach it.
            self._server = subprocess.Popen(
                [binary, "serve", "--json", *arguments],
                stdin=tokens,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=_environment(),
                start_new_session=True,
            )
        self.pid = self._server.pid
        self._owner = Owner()
        # The pipe closes however this process ends, even by SIGKILL.
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", f"read line; kill -KILL {self.pid}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def wait_for_address(self) -> str:
        assert self._server.stdout
        with self._server.stdout as output:
            reply = json.loads(output.readline() or "{}")
        if "address" not in reply:
            reason = reply.get("error") or self.log().strip()
            error = UnavailableError(f"the server did not start: {reason}")
            if "--backend cpu" in reason:
                error.add_note('In Python that is sumfac.local(backend="cpu").')
            raise error
        for line in self.log().splitlines():
            if "WARN" in line:  # Such as a GPU that was left out.
                warn(f"the server logged: {line}")
        return str(reply["address"])

    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def stop(self) -> None:
        if self._owner.is_here:  # A forked child's exit must not stop it.
            self._watcher.communicate(b"\n")
            self._server.wait()
            self._log.close()


class LocalClient(Client):
    """A client that owns its server. Other clients can reach that with `address` and `token`."""

    def __init__(self, process: ServerProcess) -> None:
        self._process = process
        self._stop = weakref.finalize(self, process.stop)
        self.pid, self.token = process.pid, process.token
        try:
            address = process.wait_for_address()
        except BaseException:
            self._stop()
            raise
        super().__init__(
            address, self.token, None, False, [("grpc.enable_http_proxy", 0)]
        )

    def log(self) -> str:
        """What the server has logged."""
        return self._process.log()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._stop()


def local(binary: File | None = None, **flags: object) -> LocalClient:
    """Starts a server that only this client can use, and that ends with it or with Python.

    The binary is `binary`, else the one in SUMFAC_BINARY, else the one installed with this package.
    The flags are those of `sumfac serve`, as in `local(backend="cpu", max_device_bytes="8GiB")`.
    """
    return LocalClient(ServerProcess(binary or find_binary(), flags))
