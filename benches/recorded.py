"""The rates of peers that were measured apart, in billions of unknowns per second."""

import json
from pathlib import Path

_RATES = json.loads(Path(__file__).with_name("libceed_2026_07.json").read_text())
_ON_TETRAHEDRA = json.loads(
    Path(__file__).with_name("peers_on_tetrahedra.json").read_text()
)


def libceed_rate(problem: str, degree: int) -> float:
    return float(_RATES[problem][degree - 1])


def best_rate_on_tetrahedra(degree: int, *rows: str) -> float:
    return float(max(_ON_TETRAHEDRA[row][degree - 1] for row in rows))
