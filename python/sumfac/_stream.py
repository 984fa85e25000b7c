"""A Compute stream that stays open between steps, since a new call costs more than a step.

Callers only add to the backlog and wait on plain locks, so Ctrl-C can do no harm. A thread of
gRPC's sends whatever has gathered as soon as it can, and one of ours reads the replies.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

from numpy.typing import NDArray

from ._backlog import Awaited, Backlog, Queued
from ._channel import Channel
from ._interrupts import Shield
from ._wire import Payload, read_result
from .errors import NotFoundError, SumfacError
from .v1.array_pb2 import Piece, Timing
from .v1.compute_pb2 import ComputeRequest, QueuedStep

# An open stream holds buffers on the device, and delays the server's shutdown.
IDLE_SECONDS = 1.0
# Gateways cut a call whose requests are still coming after a minute, however busy it is.
RENEWAL_SECONDS = 30.0
# A sender that takes longer than this is held up by something else.
_HAND_OVER_SECONDS = 1e-3


@dataclass
class _Call:
    shield: Shield = field(default_factory=Shield)
    takes_steps: bool = True
    is_cancelled: bool = False
    # The server has said which queued step failed, and its status follows.
    is_cut_short: bool = False


class StepStream:
    def __init__(self, channel: Channel, session: str) -> None:
        self.timing = Timing()
        self.backlog = Backlog()
        self._channel = channel
        self._session = session
        self._lock = threading.Lock()
        self._call = _Call()
        self._is_closed = False
        # Wakes the sender, or the reader if there is no call.
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._waiters: dict[threading.Lock, Callable[[], bool]] = {}
        threading.Thread(target=self._serve, name="sumfac steps", daemon=True).start()

    def queue(self, step: Queued) -> None:
        self._channel.owner.require_here()
        backlog = self.backlog
        if not backlog.has_room():
            self._wait_until(backlog.has_room)
        with self._lock:
            if backlog.late:
                backlog.raise_own_error()
            self._add(step)
            is_due = backlog.has_filled_a_message()
        if is_due:
            # A busy loop would keep Python's lock from the sender for milliseconds.
            self._wait_until(lambda: not backlog.n_unsent, _HAND_OVER_SECONDS)

    def queue_deletes(self, ids: Iterable[str]) -> None:
        self._channel.owner.require_here()
        with self._lock:
            for id in ids:
                self._add(Queued(QueuedStep(delete=id)))

    def settle(self) -> None:
        """Waits for the steps that are queued, and raises an error that came late."""
        self._channel.owner.require_here()
        self._wait_for_queued()
        with self._lock:
            self.backlog.raise_any_error()

    def run(
        self,
        request: ComputeRequest,
        payload: Payload | None,
        report: Callable[[Piece], None] | None,
    ) -> tuple[Piece, NDArray[Any]]:
        """Waits for a step's result, and meanwhile gives its progress to `report`."""
        self._channel.owner.require_here()
        while True:
            step = Awaited(request, payload)
            try:
                self._await(step, report)
            except BaseException:
                self._abandon(step)
                raise
            if step.result:
                return step.result
            if step.error:
                try:
                    self.settle()
                    raise step.error
                finally:
                    step.error = None  # A cycle would keep the caller's arrays alive.

    def close(self) -> None:
        """Lets the call end in good order."""
        with self._lock:
            self._is_closed = True
        self._ring()

    def wind_up(self) -> list[Exception]:
        """Closes it once the queued steps have run, and returns the errors that nobody has seen."""
        if not self._is_closed:
            self._wait_for_queued()
            self.close()
        with self._lock:
            return self.backlog.unraised_errors()

    def _add(self, step: Queued | Awaited) -> None:
        if self._is_closed:
            raise NotFoundError("the session is closed")
        self.backlog.add(step)
        self._ring()

    def _await(self, step: Awaited, report: Callable[[Piece], None] | None) -> None:
        with self._lock:
            self.backlog.raise_any_error()
            self._add(step)
        while step.reports or not step.is_over:
            self._wait_until(lambda: step.is_over or bool(step.reports))
            if report and step.reports:
                report(step.reports.popleft())

    def _abandon(self, step: Awaited) -> None:
        with self._lock:
            step.is_abandoned = True
            if step is self.backlog.awaited():
                self._cancel_if_abandoned()
            elif step in self.backlog.steps:
                self.backlog.steps.remove(step)
                step.is_over = True
                self._wake_waiters()

    def _cancel_if_abandoned(self) -> None:
        """The queued steps before it must first be answered, since their calls have returned."""
        step = self.backlog.awaited()
        if step and step.is_abandoned and self.backlog.n_sent == 1:
            self._call.takes_steps, self._call.is_cancelled = False, True
            self._call.shield.cancel()

    def _wait_for_queued(self) -> None:
        last = self.backlog.last_queued
        self._wait_until(lambda: self.backlog.has_passed(last))

    def _wait_until(self, holds: Callable[[], bool], seconds: float = -1) -> None:
        """An interrupt could leave a `threading.Condition` broken."""
        with self._lock:
            if holds():
                return
            gate = threading.Lock()
            gate.acquire()
            self._waiters[gate] = holds
        self._ring_if_unsent()
        if not gate.acquire(timeout=seconds):
            with self._lock:
                self._waiters.pop(gate, None)

    def _wake_waiters(self) -> None:
        for gate, holds in list(self._waiters.items()):
            if holds():
                del self._waiters[gate]
                gate.release()

    def _ring(self) -> None:
        if self._bell.empty():
            self._bell.put(None)

    def _ring_if_unsent(self) -> None:
        if self.backlog.n_unsent:
            self._ring()

    def _serve(self) -> None:
        while not self._is_closed or self.backlog.steps:
            if self.backlog.steps:
                self._make_call()
            else:
                self._bell.get()

    def _make_call(self) -> None:
        call = self._call = _Call()
        try:
            requests = self._requests(call)
            pieces = self._channel.pieces("Compute", requests, shield=call.shield)
            with closing(pieces):
                for piece in pieces:
                    self._receive(piece, pieces)
        except Exception as error:  # noqa: BLE001
            self._end_call(error)
        else:
            self._end_call(None)

    def _receive(self, piece: Piece, later: Iterator[Piece]) -> None:
        backlog, is_progress = self.backlog, piece.HasField("progress")
        is_result = not is_progress and isinstance(backlog.steps[0], Awaited)
        result = read_result(chain([piece], later)) if is_result else None
        if piece.last and not (is_result or piece.steps_done):
            raise SumfacError("the server is older than this client; upgrade it")
        with self._lock:
            step = backlog.awaited()
            if step and is_progress:
                step.reports.append(piece)
            elif step and result:
                step.result, step.is_over, self.timing = result, True, result[0].timing
                backlog.finish(1)
                self._ring_if_unsent()
            else:
                if backlog.finish(piece.steps_done, piece.timing.kernel_seconds):
                    self.timing = piece.timing
                self._call.is_cut_short = not piece.last
                if piece.last:
                    self._cancel_if_abandoned()
            self._wake_waiters()

    def _end_call(self, error: Exception | None) -> None:
        """What was sent and did not run is sent again, where that is known."""
        call, backlog = self._call, self.backlog
        with self._lock:
            n_sent, backlog.n_sent, call.takes_steps = backlog.n_sent, 0, False
            if n_sent or (error and not call.is_cancelled):
                error = error or SumfacError("the server ended the stream too soon")
                backlog.fail(1 if call.is_cut_short else max(n_sent, 1), error)
            self._wake_waiters()
        self._ring()

    def _requests(self, call: _Call) -> Iterator[ComputeRequest]:
        """gRPC runs this in a thread of its own."""
        renewal = time.monotonic() + RENEWAL_SECONDS
        while call.takes_steps:
            if messages := self._next_messages(call):
                yield from messages
                if time.monotonic() > renewal:
                    break
            elif self._is_closed or not self._hears_bell():
                break
        self._ring()  # The last ring may have been meant for the next call.

    def _hears_bell(self) -> bool:
        try:
            self._bell.get(timeout=IDLE_SECONDS)
        except Empty:
            return False
        return True

    def _next_messages(self, call: _Call) -> Iterable[ComputeRequest] | None:
        with self._lock:
            steps = self.backlog.take_unsent() if call.takes_steps else []
            self._wake_waiters()
        if not steps:
            return None
        request, payload = ComputeRequest(session=self._session), None
        request.queued.extend([each.step for each in steps if isinstance(each, Queued)])
        if isinstance(last := steps[-1], Awaited):
            request.MergeFrom(last.request)
            payload = last.payload
        return payload.messages(request) if payload else [request]
