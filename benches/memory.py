"""The memory that a server takes for a job."""

import mmap
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sumfac

from .results import Row

SAMPLING_SECONDS = 0.005


def with_peak_memory(client: sumfac.LocalClient, job: Callable[[], Row]) -> Row:
    """The job's row, with how far the device's bytes and the resident memory rose."""
    statm, done = Path(f"/proc/{client.pid}/statm"), threading.Event()

    def usage() -> dict[str, int]:
        # Sampled, since not every kernel lets the high-water mark be reset.
        pages = int(statm.read_text().split()[1])
        return {
            "device_bytes": client.info().usage["device_bytes"],
            "resident_bytes": pages * mmap.PAGESIZE,
        }

    def sample() -> None:
        while not done.wait(SAMPLING_SECONDS):
            samples.append(usage())

    samples = [usage()]
    with ThreadPoolExecutor(1) as pool:
        sampling = pool.submit(sample)
        try:
            row = job()
        finally:
            done.set()
    sampling.result()
    return row | {
        key: max(each[key] for each in samples) - before
        for key, before in samples[0].items()
    }
