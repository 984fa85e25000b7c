"""Shows the progress of a long call."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from typing import TypeAlias

from .v1.array_pb2 import Piece

# None shows a bar after a second, in a terminal or a notebook. True shows it anywhere, at once.
# A function gets the iteration and the residual.
Progress: TypeAlias = bool | Callable[[int, float], object] | None


def _open_bar(
    stack: ExitStack, label: str, forced: bool
) -> Callable[[int, float], None]:
    from tqdm.auto import tqdm  # It takes longer to import than a small solve takes.

    disable, delay = (False, 0) if forced else (None, 1)
    bar = stack.enter_context(
        tqdm(desc=label, disable=disable, delay=delay, leave=forced)
    )

    def show(iteration: int, residual: float) -> None:
        bar.set_postfix_str(f"residual {residual:.1e}", refresh=False)
        bar.update(iteration - bar.n)

    return show


def reported(
    pieces: Generator[Piece, None, None], label: str, progress: Progress
) -> Generator[Piece, None, None]:
    """Reports the pieces that hold progress, and passes on the others."""
    with ExitStack() as stack:
        stack.enter_context(closing(pieces))
        show = _open_bar(stack, label, True) if progress is True else progress
        for piece in pieces:
            if piece.HasField("progress"):
                show = _open_bar(stack, label, False) if show is None else show
                if show:
                    show(piece.progress.iteration, piece.progress.residual)
                continue
            if show and piece.HasField("summary"):
                show(piece.summary.iterations, piece.summary.residual)
            yield piece
