"""The thread that renews a session's lease, and in the end closes the session."""

from __future__ import annotations

import atexit
import threading
from queue import Empty, SimpleQueue

from ._channel import Channel
from ._stream import StepStream
from .errors import warn
from .v1.session_pb2 import (
    CloseSessionRequest,
    OpenSessionResponse,
    RenewSessionRequest,
)

_CLOSE_SECONDS = 5.0


class Lease:
    def __init__(
        self,
        channel: Channel,
        opened: OpenSessionResponse,
        stream: StepStream,
        owner: object,
    ) -> None:
        self._channel = channel
        self._stream = stream
        # A local server runs for as long as its client is referred to.
        self._owner = owner
        self._session = opened.session
        self._period = opened.lease_seconds / 3
        # Unlike an Event, this may be used from the garbage collector.
        self._released: SimpleQueue[None] = SimpleQueue()
        self._thread = threading.Thread(
            target=self._hold, name="sumfac lease", daemon=True
        )
        self._thread.start()
        atexit.register(self.end)

    def release(self) -> None:
        """Has the session closed, without waiting for that."""
        self._released.put(None)

    def end(self) -> None:
        self.release()
        self._thread.join()

    def _hold(self) -> None:
        # A failed renewal is tried again, and a lost session shows in the next real call.
        while not self._is_released():
            self._channel.attempt(
                RenewSessionRequest(session=self._session), self._period
            )
        unseen = self._stream.wind_up()
        self._channel.attempt(
            CloseSessionRequest(session=self._session), _CLOSE_SECONDS
        )
        atexit.unregister(self.end)
        for error in unseen:
            warn(f"a queued call failed, and no later call raised that: {error}")

    def _is_released(self) -> bool:
        try:
            self._released.get(timeout=self._period)
        except Empty:
            return False
        return True
