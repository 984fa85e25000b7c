"""Shows the progress of a long call."""

from __future__ import annotations

import inspect
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import grpc

from ._channel import method_of
from ._interrupts import Shield
from ._link import Link
from .arrays import Array, output_id
from .errors import SumfacError
from .v1.array_pb2 import Piece
from .v1.compute_pb2 import ComputeRequest

# None shows a bar after a second, in a terminal or a notebook. True shows it anywhere, at once.
Progress: TypeAlias = bool | Callable[..., object] | None
Outcome = TypeVar("Outcome")

_QUIET_SECONDS = 1.0
# A shorter step than this sends no progress that nobody has asked for.
_BAR_PERIOD_SECONDS = 0.2
# Long enough to read a reply that has already been sent.
_GRACE_SECONDS = 0.1


class Report(NamedTuple):
    iteration: int
    # For a bar.
    status: str
    # For a function.
    arguments: tuple[Any, ...]
    # For a function that has a parameter of this name.
    stage: str = ""


def residual_report(iteration: int, residual: float, stage: str = "") -> Report:
    status = f"{stage}, " * bool(stage) + f"residual {residual:.1e}"
    return Report(iteration, status, (iteration, residual), stage)


def _takes_stage(progress: Progress) -> bool:
    with suppress(ValueError, TypeError):  # Some built-in functions have no signature.
        return callable(progress) and "stage" in inspect.signature(progress).parameters
    return False


class Reporter:
    """Shows the pieces of one call, within a `with`."""

    def __init__(
        self, label: str, progress: Progress, read: Callable[[Any], Report]
    ) -> None:
        self._label = label
        self._progress = progress
        self._takes_stage = _takes_stage(progress)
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
            report = self._read(piece)
            stage = {"stage": report.stage} if self._takes_stage else {}
            self._progress(*report.arguments, **stage)
        elif self._bar is not None:
            report = self._read(piece)
            self._bar.set_postfix_str(report.status, refresh=False)
            self._bar.update(report.iteration - self._bar.n)
        elif self._is_overdue() and not piece.last:
            count, status, *_ = self._read(piece)
            self._open_bar(disable=None, leave=False, initial=count, postfix=status)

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


def run_watched(
    link: Link,
    request: Any,
    label: str,
    read: Callable[[Any], Report],
    take: Callable[[Any], Outcome],
    *,
    timeout: float | None,
    progress: Progress,
) -> Outcome:
    """Runs a call whose last update names new objects, which `take` gives their owners."""
    shield = Shield()
    with (
        Reporter(label, progress, read) as reporter,
        closing(link.pieces(request, timeout, shield)) as updates,
    ):
        for update in updates:
            if update.last:
                # First, or a function that raises would leave them with no owner.
                outcome = take(update)
            try:
                reporter.show(update)
            except BaseException:
                _abandon(updates, shield, take)
                raise
    return outcome


def _abandon(
    updates: Iterator[Any], shield: Shield, take: Callable[[Any], object]
) -> None:
    """Cancels a call. It may have ended meanwhile, and then its objects must be freed."""
    timer = threading.Timer(_GRACE_SECONDS, shield.cancel)
    timer.start()
    try:
        for update in updates:
            if update.last:
                take(update)
    except SumfacError as error:
        # gRPC's own error is in a cycle, which would keep the caller's objects alive.
        if isinstance(cause := error.__context__, grpc.RpcError):
            cause.__traceback__ = cause.__context__ = None
    finally:
        timer.cancel()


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
