"""The memory that a server takes for a job."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sumfac

from .results import Row

SAMPLING_SECONDS = 0.005


def with_peak_memory(client: sumfac.LocalClient, job: Callable[[], Row]) -> Row:
    """The job's row, with the most device bytes seen and the rise of resident memory."""
    process, done = Path(f"/proc/{client.pid}"), threading.Event()

    def resident_bytes(field: str) -> int:
        sizes = re.findall(rf"{field}:\s*(\d+)", (process / "status").read_text())
        return 1024 * int(sizes[0]) if sizes else 0

    def sample() -> tuple[int, int]:
        device = resident = 0
        while not done.wait(SAMPLING_SECONDS):
            device = max(device, client.info().usage["device_bytes"])
            resident = max(resident, resident_bytes("VmRSS"))
        return device, resident

    # Sampled, since not every kernel lets the high-water mark be reset.
    before = resident_bytes("VmRSS")
    with ThreadPoolExecutor(1) as pool:
        peaks = pool.submit(sample)
        try:
            row = job()
        finally:
            done.set()
    device, resident = peaks.result()
    return row | {"device_bytes": device, "resident_bytes": max(0, resident - before)}
