"""A private server, and the ways to reach it that the Python client lacks."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from unittest.mock import patch

import grpc

import sumfac
from sumfac.v1.compute_pb2 import ComputeRequest
from sumfac.v1.service_pb2_grpc import SumfacServiceStub

from .results import Row
from .timing import CONCURRENT_WARM_UPS, queued_seconds

COMMAND_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Server:
    binary: Path
    client: sumfac.LocalClient
    stub: SumfacServiceStub
    token_file: str
    # How long to time each row for.
    seconds: float

    def command(self, *arguments: object, **flags: object) -> Row:
        """The report of a client command. One that did not converge still gives its own."""
        flags |= {"server": self.client.address, "token_file": self.token_file}
        options = [
            f"--{name.replace('_', '-')}={value}" for name, value in flags.items()
        ]
        finished = subprocess.run(
            [self.binary, *map(str, arguments), "--json", *options],
            capture_output=True,
            text=True,
            timeout=COMMAND_TIMEOUT_SECONDS,
            check=False,
        )
        report: Row = json.loads(finished.stdout or "{}")
        if not report or "error" in report:
            raise RuntimeError(report.get("error") or finished.stderr.strip())
        return report

    def bench(self, work: str, **flags: object) -> Row:
        """The report of `sumfac bench`, which checks its own results."""
        return self.command("bench", work, **{"seconds": self.seconds, **flags})

    def queued_seconds(self, request: ComputeRequest) -> float:
        """The time of a step among many on one stream, so that no round trip counts."""
        metadata = [("authorization", f"Bearer {self.client.token}")]

        def run(count: int) -> None:
            for _ in self.stub.Compute(repeat(request, count), metadata=metadata):
                pass

        return queued_seconds(run, self.seconds)


@contextmanager
def start_server(
    binary: Path, seconds: float, environment: Mapping[str, str], **flags: object
) -> Iterator[Server]:
    with patch.dict(os.environ, environment):
        client = sumfac.local(binary, max_compilations=CONCURRENT_WARM_UPS, **flags)
    with (
        client,
        grpc.insecure_channel(
            client.address, [("grpc.enable_http_proxy", 0)]
        ) as channel,
        tempfile.NamedTemporaryFile("w") as token,
    ):
        print(client.token, file=token, flush=True)
        yield Server(binary, client, SumfacServiceStub(channel), token.name, seconds)
