"""Connections to a server."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeAlias

import grpc

from ._channel import Channel, Metadata
from ._files import File
from ._forks import Owner, spare_channel_in_children
from ._link import Link
from .session import Session
from .v1 import session_pb2

ChannelOptions: TypeAlias = Sequence[tuple[str, Any]]

_INFO_SECONDS = 10.0
# Replies are read in the caller's thread, and not handed over from another.
_FAST_DOWNLOADS = {"SingleThreadedUnaryStream": 1}
# Without pings, a call to a host that has vanished waits until TCP gives up.
_KEEPALIVE = {
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 30_000,
    "grpc.http2.ping_timeout_ms": 30_000,
    "grpc.http2.max_pings_without_data": 0,
}


class Client:
    """A connection, from `connect` or `local`. Closing it closes its sessions."""

    def __init__(
        self,
        address: str,
        token: str | None,
        credentials: grpc.ChannelCredentials | None,
        dial_replica: bool,
        options: ChannelOptions,
    ) -> None:
        if token is not None and not (token.isascii() and token.isprintable()):
            raise ValueError("the token must be one line of ASCII text")
        self.address = address
        self._metadata: Metadata = (
            (("authorization", f"Bearer {token}"),) if token else ()
        )
        self._credentials = credentials
        self._dial_replica = dial_replica
        self._options = list((_FAST_DOWNLOADS | _KEEPALIVE | dict(options)).items())
        self._owner = Owner()
        self._channels: dict[str, grpc.Channel] = {}
        self._links: weakref.WeakSet[Link] = weakref.WeakSet()
        self._entrance = Channel(self._dial(address), self._metadata)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._owner.is_here:
            return
        with ExitStack() as stack:  # A session may raise a late error.
            for channel in self._channels.values():
                stack.callback(channel.close)
            for link in list(self._links):
                stack.callback(link.close)

    def info(self) -> session_pb2.GetServerInfoResponse:
        """The back end, devices, version, limits and usage."""
        info: session_pb2.GetServerInfoResponse = self._entrance.call(
            "GetServerInfo", session_pb2.GetServerInfoRequest(), _INFO_SECONDS
        )
        return info

    def session(
        self, *, lease_seconds: float = 0.0, max_device_bytes: int = 0
    ) -> Session:
        """Opens a session. The lease, 600 s by default, is how long it outlives a lost client."""
        request = session_pb2.OpenSessionRequest(
            lease_seconds=lease_seconds, max_device_bytes=max_device_bytes
        )
        opened = self._entrance.call("OpenSession", request)
        home = (self._dial_replica and opened.replica_address) or self.address
        metadata = (*self._metadata, ("sumfac-replica", opened.replica))
        link = Link(Channel(self._dial(home), metadata), opened, self)
        self._links.add(link)
        return Session(link)

    def _dial(self, address: str) -> grpc.Channel:
        if address not in self._channels:
            self._channels[address] = spare_channel_in_children(
                grpc.secure_channel(address, self._credentials, self._options)
                if self._credentials
                else grpc.insecure_channel(address, self._options)
            )
        return self._channels[address]


def connect(
    address: str = "127.0.0.1:50051",
    *,
    token: str | None = None,
    ca_file: File | None = None,
    cert_file: File | None = None,
    key_file: File | None = None,
    dial_replica: bool = False,
    channel_options: ChannelOptions = (),
) -> Client:
    """Connects to `HOST:PORT`, and checks that the server answers and accepts the token.

    TLS is on for `https://HOST:PORT`, and with any of the PEM files: the authority that signed the
    server's certificate, or a client certificate and its key. Inside a cluster, `dial_replica`
    connects each session straight to its replica. `channel_options` go to gRPC.
    """
    scheme, _, host = address.rpartition("://")
    if scheme not in ("", "http", "https"):
        raise ValueError(
            f"the address is {address!r}; give HOST:PORT or https://HOST:PORT"
        )
    if (cert_file is None) != (key_file is None):
        raise ValueError("give both cert_file and key_file, or neither")
    files, credentials = (ca_file, key_file, cert_file), None
    if scheme == "https" or any(file is not None for file in files):
        pems = (None if file is None else Path(file).read_bytes() for file in files)
        credentials = grpc.ssl_channel_credentials(*pems)
    client = Client(
        host.rstrip("/"),
        token and token.strip(),
        credentials,
        dial_replica,
        channel_options,
    )
    client.info()
    return client
