"""What a session's objects share: its calls, its stream of steps and its garbage."""

from __future__ import annotations

import secrets
import weakref
from collections.abc import Callable, Generator, Hashable
from contextlib import closing, suppress
from itertools import count
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ._channel import Channel, method_of
from ._interrupts import Shield
from ._lease import Lease
from ._stream import StepStream
from ._wire import Payload, read_result
from .errors import NotFoundError
from .v1 import array_pb2, compute_pb2, session_pb2


class Fit(NamedTuple):
    """What a dropped array can be reused for."""

    size: int
    type: int
    # An id that the caller has seen in a listing must never name another array, and after a
    # failure an id may name none. So both start a new era.
    era: int


class Link:
    def __init__(
        self, channel: Channel, opened: session_pb2.OpenSessionResponse, owner: object
    ) -> None:
        self.opened = opened
        # The ids of objects that Python has dropped, and what each could be reused for.
        self.garbage: dict[str, Fit | None] = {}
        # How often the caller has listed the session's objects.
        self.listings = 0
        # Expressions and mixtures of spaces that the server has let pass.
        self.accepted: set[Hashable] = set()
        self._channel: Channel | None = channel
        self.stream = StepStream(channel, opened.session)
        self._lease = Lease(channel, opened, self.stream, owner)
        self._new_ids = map(f"named-{secrets.token_hex(8)}-{{}}".format, count())
        weakref.finalize(self, self._lease.release)

    @property
    def channel(self) -> Channel:
        if self._channel is None:
            raise NotFoundError("the session is closed")
        return self._channel

    def close(self) -> None:
        """In a forked child this does nothing, since the session is the parent's."""
        if self._channel and not self._channel.owner.is_here:
            return
        try:
            if self._channel:
                self.stream.settle()
        finally:
            self._channel = None
            self.stream.close()
            self._lease.end()

    def call(self, request: Any) -> Any:
        """Makes the unary call that this request belongs to."""
        self.collect()
        request.session = self.opened.session
        try:
            return self.channel.call(method_of(request), request)
        finally:
            self.listings += isinstance(request, session_pb2.GetSessionRequest)

    def pieces(
        self, request: Any, timeout: float | None = None, shield: Shield | None = None
    ) -> Generator[array_pb2.Piece, None, None]:
        """Starts the call, with streamed replies, that this request belongs to."""
        self.collect()
        request.session = self.opened.session
        return self.channel.pieces(method_of(request), request, timeout, shield)

    def result(self, request: Any) -> tuple[array_pb2.Piece, NDArray[Any]]:
        with closing(self.pieces(request)) as pieces:
            return self.read_to_end(pieces)

    def read_to_end(
        self, pieces: Generator[array_pb2.Piece, None, None]
    ) -> tuple[array_pb2.Piece, NDArray[Any]]:
        """A call's only result. Leaving any sooner would count as cancelling."""
        last, values = read_result(pieces)
        next(pieces, None)
        self.stream.timing = last.timing
        return last, values

    def step(
        self,
        request: compute_pb2.ComputeRequest,
        payload: Payload | None,
        report: Callable[[array_pb2.Piece], None] | None = None,
    ) -> tuple[array_pb2.Piece, NDArray[Any]]:
        if payload:
            # The server makes room for an input ahead of the steps before it.
            self.collect()
            payload.declare(request.input)
        elif request.output.keep or report:
            self._queue_deletes()
        return self.stream.run(request, payload, report)

    def upload(self, payload: Payload, overwrite: str = "") -> array_pb2.ArrayInfo:
        self.collect()
        first = array_pb2.UploadArrayRequest(
            session=self.opened.session,
            array=overwrite,
            length=payload.values.size,
            type=payload.type,
        )
        info: array_pb2.ArrayInfo = self.channel.call(
            "UploadArray", payload.messages(first)
        ).array
        return info

    def collect(self) -> None:
        """Waits for the queued steps, and frees the garbage. This comes before any other call."""
        channel, ids = self.channel, self._take_garbage()
        try:
            self.stream.settle()
            while ids:
                request = session_pb2.DeleteObjectRequest(
                    session=self.opened.session, id=ids[-1]
                )
                with suppress(NotFoundError):
                    channel.call("DeleteObject", request)
                ids.pop()
        finally:
            self.garbage.update(dict.fromkeys(ids))

    def _queue_deletes(self) -> None:
        if self.garbage:
            self.stream.queue_deletes(self._take_garbage())

    def _take_garbage(self) -> list[str]:
        ids = []
        with suppress(KeyError):  # Other threads take from it too.
            while self.garbage:
                ids.append(self.garbage.popitem()[0])
        return ids

    def fit(self, size: int, type: int) -> Fit:
        return Fit(size, type, self.listings + self.stream.backlog.n_failures)

    def id_for(self, fit: Fit) -> str:
        """For a queued step's result: that of a dropped array, or else a new one."""
        if id := self.recycle(fit):
            return id
        self._queue_deletes()
        return next(self._new_ids)

    def recycle(self, fit: Fit) -> str | None:
        """A dropped array to write into, which saves a loop's temporaries a call each."""
        for id, found in self.garbage.copy().items():
            if found == fit and self.garbage.pop(id, None):
                return id
        return None


class Resident:
    """An object on the server, which is freed once Python no longer refers to it."""

    _fit: Fit | None = None
    _fate = "has been deleted"

    def __init__(self, link: Link, id: str) -> None:
        self._link = link
        self._id: str | None = id

    def __del__(self) -> None:
        # A constructor that failed has left no id.
        if id := getattr(self, "_id", None):
            self._link.garbage[id] = self._fit

    def __reduce__(self) -> Any:
        raise TypeError(f"a resident {type(self).__name__} cannot be pickled or copied")

    @property
    def id(self) -> str:
        """Its name on the server, which no other object will ever have."""
        self._fit = None
        return self._id_in(self._link)

    def delete(self) -> None:
        """Frees it now, or once no other object on the server needs it."""
        self._link.garbage[self._id_in(self._link)] = self._id = None
        self._link.collect()

    def _lose(self, fate: str) -> None:
        id, self._fate, self._id = self._id, fate, None
        if id:
            self._link.garbage[id] = None

    def _id_in(self, link: Link) -> str:
        """The id for a request, which leaves an array free to be reused once it is dropped."""
        if link is not self._link:
            raise ValueError(f"this {type(self).__name__} belongs to another session")
        if self._id is None:
            link.stream.settle()  # That may tell why.
            raise NotFoundError(f"this {type(self).__name__} {self._fate}")
        return self._id
