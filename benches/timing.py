"""Wall-clock times of repeated work."""

import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

ROUNDS = 3
CONCURRENT_WARM_UPS = 16

Job = Callable[[], object]


def seconds_of(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def median_seconds(job: Job, budget: float) -> float:
    """Repeats the job until the budget is spent, so a long job runs only once."""
    deadline = time.perf_counter() + budget
    times = [seconds_of(job)]
    while time.perf_counter() < deadline:
        times.append(seconds_of(job))
    return statistics.median(times)


def queued_seconds(repeat: Callable[[int], object], budget: float) -> float:
    """The time of one job among many, where `repeat(n)` queues n and waits for the last."""

    def each(count: int) -> float:
        return seconds_of(lambda: repeat(count)) / count

    repeat(1)
    count = max(3, int(budget / ROUNDS / each(2)))
    return statistics.median(each(count) for _ in range(ROUNDS))


def warm_up(jobs: Iterable[Job]) -> None:
    """Compiles the jobs' kernels side by side. A failure shows when its job is timed."""
    with ThreadPoolExecutor(CONCURRENT_WARM_UPS) as pool:
        for job in jobs:
            pool.submit(job)
