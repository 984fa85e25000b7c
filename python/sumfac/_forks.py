"""A forked child shares its parent's sockets, but has none of the threads that serve them.

So it may neither use the parent's calls nor end them, which would break the parent's connection.
"""

from __future__ import annotations

import ctypes
import os
import weakref
from typing import Any, TypeVar

import grpc
from grpc._cython import cygrpc  # type: ignore[attr-defined]

from .errors import UnavailableError

Held = TypeVar("Held")

_held: weakref.WeakSet[Any] = weakref.WeakSet()
# Asking the system for it each time would be a good part of a queued step's cost.
_pid = os.getpid()


class Owner:
    """The process in which it was made."""

    def __init__(self) -> None:
        self._pid = _pid

    @property
    def is_here(self) -> bool:
        return _pid == self._pid

    def require_here(self) -> None:
        if not self.is_here:
            raise UnavailableError(
                f"this client belongs to process {self._pid}, from which this one was "
                "forked; make a client of its own with sumfac.connect or sumfac.local"
            )


def spare_in_children(held: Held) -> Held:
    """A forked child will never run its destructor, not even at exit."""
    _held.add(held)
    return held


def spare_channel_in_children(channel: grpc.Channel) -> grpc.Channel:
    """gRPC would close it in the child, and hang there on a lock that another thread held."""
    cygrpc.fork_unregister_channel(channel)
    return spare_in_children(channel)


def _enter_child() -> None:
    global _pid
    _pid = os.getpid()
    for held in _held:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))
    _held.clear()


os.register_at_fork(after_in_child=_enter_child)
