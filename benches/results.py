"""The rows of a run, each written as a line of JSON as soon as it is known."""

import json
import re
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from .tables import print_table

Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    """None stands for a figure that was not measured."""
    return numerator / denominator if numerator and denominator else None


class Results:
    def __init__(self, file: TextIO, only: str) -> None:
        self.part = "host"
        self.failures: list[str] = []
        self._file = file
        self._only = re.compile(only)
        self._verdicts: list[Row] = []

    def write(self, row: Row) -> None:
        print(json.dumps({"part": self.part, **row}), file=self._file, flush=True)

    def wants(self, name: str) -> bool:
        return self._only.search(name) is not None

    def measure(self, name: str, job: Callable[[], Row], **labels: object) -> Row:
        """The job's row, which is empty if it failed or was not asked for."""
        if not self.wants(name):
            return {}
        start = time.perf_counter()
        try:
            row = labels | job()
        except Exception as error:  # noqa: BLE001
            self.fail(name, error)
            return {}
        self.write({"name": name, **row, "row_seconds": time.perf_counter() - start})
        return row

    def fail(self, name: str, error: Exception) -> None:
        self.failures.append(name)
        message = f"{type(error).__name__}: {error}"
        trace = "".join(traceback.format_exception(error))
        self.write({"name": name, "error": message, "traceback": trace})
        print(f"FAILED {name}: {message[:300]}", file=sys.stderr, flush=True)

    def judge(
        self,
        target: str,
        measured: float | None,
        bound: float,
        *,
        goal: float | None = None,
        at_most: bool = False,
    ) -> None:
        if measured is None:
            return
        verdict = {
            "target": target,
            "measured": measured,
            "bound": f"{'<=' if at_most else '>='} {bound:g}",
            "goal": goal,
            "met": measured <= bound if at_most else measured >= bound,
        }
        self._verdicts.append(verdict)
        self.write(verdict)

    def print_verdicts(self) -> None:
        columns = ("target", "measured", "bound", "goal")
        rows = (
            [*(verdict[key] for key in columns), "met" if verdict["met"] else "MISSED"]
            for verdict in self._verdicts
        )
        print_table(
            "Targets, which are set for an H100 at full size", [*columns, ""], rows
        )
