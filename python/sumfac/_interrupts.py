"""Turns Ctrl-C into a cancelled call, and raises it only once gRPC has returned.

Raised inside gRPC, it can leave the channel's lock held, and every later call would hang.
"""

from __future__ import annotations

import _thread
import signal
import threading
from types import FrameType
from typing import Any, Self


class Shield:
    """Put `with shield:` around each use of one call, and give that call to `watch`."""

    def __init__(self) -> None:
        self._call: Any = None
        self._is_cancelled = False
        self._handler: Any = None
        self._caught: BaseException | None = None

    def watch(self, call: Any) -> Any:
        self._call = call
        if self._is_cancelled:
            call.cancel()
        return call

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._call is not None:
            # This thread may be in the middle of gRPC's code, or of `threading`'s.
            _thread.start_new_thread(self._call.cancel, ())

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        self._handler = signal.getsignal(signal.SIGINT) if is_main else None
        if callable(self._handler):
            signal.signal(signal.SIGINT, self._on_signal)
        return self

    def __exit__(self, *exception: object) -> None:
        if callable(self._handler):
            signal.signal(signal.SIGINT, self._handler)
        caught, self._caught = self._caught, None
        if caught:
            raise caught from None

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        try:
            self._handler(number, frame)
        except BaseException as caught:  # noqa: BLE001
            self._caught = caught
            self.cancel()
