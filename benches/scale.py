"""How large the problems are, in unknowns, and for how long each is timed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    seconds: float
    feature_sizes: tuple[int, ...]
    degrees: tuple[int, ...]
    side_by_side_degrees: tuple[int, ...]
    cpu_degrees: tuple[int, ...]
    large: int
    streamed: int
    huge: int
    cpu: int
    transfer_megabytes: int


FULL = Scale(
    seconds=0.15,
    feature_sizes=(10**3, 10**5, 10**7),
    degrees=tuple(range(1, 9)),
    side_by_side_degrees=(4, 2),
    cpu_degrees=(2, 4, 6, 8),
    large=16 * 10**6,
    streamed=2 * 10**6,
    huge=10**9,
    cpu=10**6,
    transfer_megabytes=128,
)

QUICK = Scale(
    seconds=0.005,
    feature_sizes=(400, 1500),
    degrees=(1, 2, 3),
    side_by_side_degrees=(2,),
    cpu_degrees=(2, 4),
    large=2000,
    streamed=2000,
    huge=4000,
    cpu=2000,
    transfer_megabytes=2,
)
