"""The rates of libCEED 2026-07, which were measured apart."""

import json
from pathlib import Path

_RATES = json.loads(Path(__file__).with_name("libceed_2026_07.json").read_text())


def libceed_rate(problem: str, degree: int) -> float:
    """In billions of unknowns per second."""
    return float(_RATES[problem][degree - 1])
