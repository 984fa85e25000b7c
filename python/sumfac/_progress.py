"""Shows the progress of a long call."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from typing import Any, NamedTuple, TypeAlias

from ._channel import method_of
from ._link import Link
from .arrays import Array, output_id
from .v1.array_pb2 import Piece

# None shows a bar after a second, in a terminal or a notebook. True shows it anywhere, at once.
Progress: TypeAlias = bool | Callable[..., object] | None


class Report(NamedTuple):
    iteration: int
    # For a bar.
    status: str
    # For a function.
    arguments: tuple[Any, ...]


def _open_bar(stack: ExitStack, label: str, forced: bool) -> Callable[[Report], None]:
    from tqdm.auto import tqdm  # It takes longer to import than a small solve takes.

    disable, delay = (False, 0) if forced else (None, 1)
    bar = stack.enter_context(
        tqdm(desc=label, disable=disable, delay=delay, leave=forced)
    )

    def show(report: Report) -> None:
        bar.set_postfix_str(report.status, refresh=False)
        bar.update(report.iteration - bar.n)

    return show


def _reported(
    pieces: Generator[Piece, None, None],
    label: str,
    progress: Progress,
    read: Callable[[Piece], Report],
) -> Generator[Piece, None, None]:
    """Reports the pieces that hold progress and the last one, and passes on the result."""
    with ExitStack() as stack:
        stack.enter_context(closing(pieces))
        bar = _open_bar(stack, label, True) if progress is True else None
        for piece in pieces:
            is_progress = piece.HasField("progress")
            if is_progress and progress is None and bar is None:
                bar = _open_bar(stack, label, False)
            if is_progress or piece.last:
                if bar:
                    bar(read(piece))
                elif callable(progress):
                    progress(*read(piece).arguments)
            if not is_progress:
                yield piece


def run_reported(
    link: Link,
    request: Any,
    read: Callable[[Piece], Report],
    *,
    out: Array | None,
    timeout: float | None,
    progress: Progress,
) -> tuple[Piece, Array]:
    """Makes a call that streams its progress, and keeps its result in `out` or a new vector."""
    if out is None:
        request.output.keep = True
    else:
        request.output.array = output_id(link, out)
    label = method_of(request).lower()
    reported = _reported(link.pieces(request, timeout), label, progress, read)
    with closing(reported) as pieces:
        last, _ = link.read_to_end(pieces)
    if out is None:
        out = Array(link, last.array, (last.length,), last.type)
    return last, out
