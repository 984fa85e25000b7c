"""Compares the client with a bare grpcio stream of the same chunks, on a local server.

The bare download throws its chunks away, and the client's fills a new array. Rounds are
interleaved, and the best counts. Memory is the client's peak above the array itself, on Linux.
Exits with 1 if the client runs at less than 80% of the bare stream, or makes more than one copy.
"""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import SimpleQueue

import grpc
import numpy as np

import sumfac
from sumfac.v1.array_pb2 import DownloadArrayRequest, UploadArrayRequest
from sumfac.v1.compute_pb2 import ComputeRequest
from sumfac.v1.service_pb2_grpc import SumfacServiceStub

CHUNK_BYTES = 1 << 20
Job = Callable[[], object]


class Bare:
    def __init__(self, client: sumfac.LocalClient, session: sumfac.Session) -> None:
        self.channel = grpc.insecure_channel(
            client.address, [("grpc.enable_http_proxy", 0)]
        )
        self.stub = SumfacServiceStub(self.channel)
        self.metadata = [("authorization", f"Bearer {client.token}")]
        self.session = session.id

    def upload(self, array: sumfac.Array, chunks: list[bytes]) -> None:
        def requests() -> Iterator[UploadArrayRequest]:
            yield UploadArrayRequest(
                session=self.session, array=array.id, length=array.size
            )
            for chunk in chunks:
                yield UploadArrayRequest(chunk=chunk)

        self.stub.UploadArray(requests(), metadata=self.metadata)

    def download(self, array: sumfac.Array) -> int:
        request = DownloadArrayRequest(
            session=self.session, array=array.id, binary=True
        )
        replies = self.stub.DownloadArray(request, metadata=self.metadata)
        return sum(len(reply.result.chunk) for reply in replies)


def timings(jobs: list[Job], rounds: int) -> list[list[float]]:
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, seconds):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return seconds


def peak_bytes(job: Job) -> int:
    """How far the process's resident memory rises during the job."""

    def peak() -> int:
        status = Path("/proc/self/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])

    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    job()
    return peak() - before


def large_vector(
    session: sumfac.Session, bare: Bare, megabytes: int, rounds: int
) -> bool:
    x = np.random.default_rng(0).random(megabytes * 1_000_000 // 8)
    resident = session.zeros(x.size)
    upload_extra = peak_bytes(lambda: resident.assign(x))
    download_extra = peak_bytes(resident.numpy) - x.nbytes
    raw = x.data.cast("B")
    chunks = [
        bytes(raw[at : at + CHUNK_BYTES]) for at in range(0, len(raw), CHUNK_BYTES)
    ]
    cases: dict[str, tuple[Job, Job, int]] = {
        "upload": (
            lambda: bare.upload(resident, chunks),
            lambda: resident.assign(x),
            upload_extra,
        ),
        "download": (lambda: bare.download(resident), resident.numpy, download_extra),
    }
    passed = True
    for name, (theirs, ours, extra) in cases.items():
        bare_rate, rate = (
            megabytes / min(taken) for taken in timings([theirs, ours], rounds)
        )
        print(
            f"{name}: bare {bare_rate:.0f} MB/s, client {rate:.0f} MB/s ({rate / bare_rate:.0%}), "
            f"{extra / x.nbytes:.2f} extra copies"
        )
        passed &= rate >= 0.8 * bare_rate and extra <= x.nbytes
    return passed


def small_applies(session: sumfac.Session, bare: Bare) -> None:
    operator = session.setup(sumfac.Box([3, 3, 3]), degree=3).helmholtz(diffusion=1)
    x = np.ones(operator.shape[1])
    resident, out = session.array(x), session.array(x)
    request = ComputeRequest(
        session=session.id,
        apply={"operator": operator.id},
        input={"streamed": {"length": x.size}},
        chunk=x.tobytes(),
        output={"binary": True},
    )
    outbox: SimpleQueue[ComputeRequest | None] = SimpleQueue()
    replies = bare.stub.Compute(iter(outbox.get, None), metadata=bare.metadata)

    def on_the_open_stream() -> None:
        outbox.put(request)
        next(replies)

    def apply_and_wait() -> None:
        operator.apply(resident, out=out)
        session.wait()

    jobs: dict[str, Job] = {
        "bare, a call each": lambda: [
            *bare.stub.Compute(iter([request]), metadata=bare.metadata)
        ],
        "bare, one stream": on_the_open_stream,
        "client": lambda: operator @ x,
        "client, resident": apply_and_wait,
    }
    for name, taken in zip(jobs, timings(list(jobs.values()), 1000)):
        best, median = 1e6 * min(taken), 1e6 * statistics.median(taken)
        print(
            f"apply to {x.size} unknowns, {name}: best {best:.0f} us, median {median:.0f} us"
        )
    outbox.put(None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    with sumfac.local() as client, client.session() as session:
        bare = Bare(client, session)
        small_applies(session, bare)
        passed = large_vector(session, bare, options.megabytes, options.rounds)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
