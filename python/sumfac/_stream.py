"""A Compute stream that stays open between steps, since a new call costs more than a step."""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from numpy.typing import NDArray

from ._channel import Channel
from ._wire import read_result
from .v1.array_pb2 import Piece
from .v1.compute_pb2 import ComputeRequest

# An open stream holds buffers on the device, and delays the server's shutdown.
IDLE_SECONDS = 1.0
# Gateways cut a call whose requests are still coming after a minute, however busy it is.
RENEWAL_SECONDS = 30.0

_Outbox = SimpleQueue[Iterable[ComputeRequest] | None]


@dataclass
class _Call:
    outbox: _Outbox
    pieces: Generator[Piece, None, None]
    opened: float


class StepStream:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._turn = threading.Lock()
        self._call: _Call | None = None
        # Dropping a call before it has ended would cancel it.
        self._ending: _Call | None = None

    def run(self, messages: Iterable[ComputeRequest]) -> tuple[Piece, NDArray[Any]]:
        self._channel.owner.require_here()
        with self._turn:
            if self._call and time.monotonic() - self._call.opened > RENEWAL_SECONDS:
                self.finish()
            call = self._call = self._call or self._open()
            try:
                call.outbox.put(messages)
                return read_result(call.pieces)
            except BaseException:
                self._call = None
                call.pieces.close()
                call.outbox.put(None)
                raise

    def finish(self) -> None:
        """Lets the call end in good order. A later step opens another."""
        call, self._call = self._call, None
        if call:
            self._ending = call
            call.outbox.put(None)

    def _open(self) -> _Call:
        outbox: _Outbox = SimpleQueue()
        pieces = self._channel.pieces("Compute", self._requests(outbox))
        return _Call(outbox, pieces, time.monotonic())

    def _requests(self, outbox: _Outbox) -> Iterator[ComputeRequest]:
        """gRPC runs this in a thread of its own."""
        while True:
            try:
                messages = outbox.get(timeout=IDLE_SECONDS)
            except Empty:
                if self._turn.acquire(blocking=False):
                    self.finish()
                    self._turn.release()
                continue
            if messages is None:
                break
            yield from messages
