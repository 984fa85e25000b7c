"""Shows the progress of a long call."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple, Self, TypeAlias

from ._channel import method_of
from ._link import Link
from .arrays import Array, output_id
from .v1.array_pb2 import Piece
from .v1.compute_pb2 import ComputeRequest

# None shows a bar after a second, in a terminal or a notebook. True shows it anywhere, at once.
Progress: TypeAlias = bool | Callable[..., object] | None

_QUIET_SECONDS = 1.0
# A shorter step than this sends no progress that nobody has asked for.
_BAR_PERIOD_SECONDS = 0.2


class Report(NamedTuple):
    iteration: int
    # For a bar.
    status: str
    # For a function.
    arguments: tuple[Any, ...]


class Reporter:
    """Shows the pieces of one call, within a `with`."""

    def __init__(
        self, label: str, progress: Progress, read: Callable[[Any], Report]
    ) -> None:
        self._label = label
        self._progress = progress
        self._read = read
        self._start = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        if self._progress is True:
            self._open_bar(disable=False, leave=True)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def ask_in(self, request: ComputeRequest) -> None:
        if self._progress is not False:
            is_unasked = self._progress is None
            request.progress_seconds = _BAR_PERIOD_SECONDS if is_unasked else 0

    def show(self, piece: Any) -> None:
        if callable(self._progress):
            self._progress(*self._read(piece).arguments)
        elif self._bar is not None:
            report = self._read(piece)
            self._bar.set_postfix_str(report.status, refresh=False)
            self._bar.update(report.iteration - self._bar.n)
        elif self._is_overdue() and not piece.last:
            self._open_bar(
                disable=None, leave=False, initial=self._read(piece).iteration
            )

    def passed_on(
        self, pieces: Generator[Any, None, None]
    ) -> Generator[Any, None, None]:
        """Shows the pieces that hold progress and the last one, and passes on the result."""
        with closing(pieces):
            for piece in pieces:
                is_progress = piece.HasField("progress")
                if is_progress or piece.last:
                    self.show(piece)
                if not is_progress:
                    yield piece

    def _is_overdue(self) -> bool:
        waited = time.monotonic() - self._start
        return self._progress is None and waited > _QUIET_SECONDS

    def _open_bar(self, **options: Any) -> None:
        from tqdm.auto import tqdm  # It takes longer to import than many a solve takes.

        self._bar = tqdm(desc=self._label, **options)


def run_reported(
    link: Link,
    request: Any,
    read: Callable[[Piece], Report],
    *,
    out: Array | None,
    timeout: float | None,
    progress: Progress,
) -> tuple[Piece, Array]:
    """Runs a Solve or an Optimize, and keeps its result in `out` or a new vector."""
    if out is None:
        request.output.keep = True
    else:
        request.output.array = output_id(link, out)
    name = method_of(request).lower()
    with Reporter(name, progress, read) as reporter:
        if timeout is None:
            # The open stream is quicker, but a deadline needs a call of its own.
            fields = {field.name: value for field, value in request.ListFields()}
            reporter.ask_in(step := ComputeRequest(**fields))
            last, _ = link.step(step, None, reporter.show)
            reporter.show(last)
        else:
            with closing(reporter.passed_on(link.pieces(request, timeout))) as pieces:
                last, _ = link.read_to_end(pieces)
    if out is None:
        out = Array(link, last.array, (last.length,), last.type)
    return last, out
