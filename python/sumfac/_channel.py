"""A gRPC channel that adds the metadata to each call, and translates its errors."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import Message

from ._forks import Owner, spare_in_children
from ._interrupts import Shield
from .errors import translate
from .v1.array_pb2 import Piece
from .v1.service_pb2_grpc import SumfacServiceStub

Metadata = tuple[tuple[str, str], ...]


def method_of(request: Message) -> str:
    return type(request).__name__.removesuffix("Request")


class Channel:
    def __init__(self, channel: grpc.Channel, metadata: Metadata) -> None:
        self._stub = SumfacServiceStub(channel)
        self._metadata = metadata
        self.owner = Owner()

    def call(
        self,
        method: str,
        request: Message | Iterator[Any],
        timeout: float | None = None,
    ) -> Any:
        """Waits for a call's one reply."""
        self.owner.require_here()
        start = getattr(self._stub, method).future
        try:
            with Shield() as shield:
                return shield.watch(start(request, timeout, self._metadata)).result()
        except grpc.RpcError as failure:
            raise translate(failure) from None

    def attempt(self, request: Message, timeout: float) -> None:
        """Makes a call whose outcome does not matter. It starts no thread, so it works at exit."""
        # gRPC raises ValueError once its channel is closed.
        with suppress(grpc.RpcError, ValueError):
            getattr(self._stub, method_of(request))(request, timeout, self._metadata)

    def pieces(
        self,
        method: str,
        request: Message | Iterator[Any],
        timeout: float | None = None,
        shield: Shield | None = None,
    ) -> Generator[Piece, None, None]:
        """A streaming call's replies. Closing them cancels the call."""
        self.owner.require_here()
        start, shield = getattr(self._stub, method), shield or Shield()
        with shield:
            replies = shield.watch(start(request, timeout, self._metadata))
        spare_in_children(replies)
        try:
            while True:
                with shield:
                    reply = next(replies, None)
                if reply is None:
                    return
                yield reply.result
                self.owner.require_here()
        except grpc.RpcError as failure:
            raise translate(failure) from None
        finally:
            if self.owner.is_here:
                with shield:
                    replies.cancel()
