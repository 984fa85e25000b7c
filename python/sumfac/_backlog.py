"""The steps of a session that have not been answered yet, and the errors that came late."""

from __future__ import annotations

import copy
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from types import CodeType
from typing import Any

from numpy.typing import NDArray

from ._wire import Payload
from .errors import PACKAGE
from .v1.array_pb2 import Piece
from .v1.compute_pb2 import ComputeRequest, QueuedStep

# A program runs ahead of the server by about this long, within these numbers of steps.
_AHEAD_SECONDS = 0.05
_LEAST_AHEAD, _MOST_AHEAD = 32, 1024
# So many messages are under way, so that the server never waits for the next.
_MESSAGES_AHEAD = 4
# The sender gets its turn after so many steps: soon if the server has nothing to do.
_FIRST_MESSAGE, _LATER_MESSAGES = 32, 128


@dataclass(slots=True)
class Caller:
    """A call from a program into this package."""

    thread: threading.Thread
    called: CodeType
    code: CodeType
    line: int

    def __str__(self) -> str:
        return f"{self.called.co_qualname} at {self.code.co_filename}:{self.line}"


def find_caller() -> Caller:
    frame = inner = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame, inner = frame.f_back, frame
    thread = threading.current_thread()
    return Caller(thread, inner.f_code, frame.f_code, frame.f_lineno)


@dataclass(slots=True, eq=False)
class Queued:
    """A step that nobody waits for. The freeing of garbage has no caller."""

    step: QueuedStep
    entries: int = 0
    caller: Caller | None = None
    # Gives the new array that it fills, while Python has that.
    result: Callable[[], Any] | None = None
    number: int = 0


@dataclass(slots=True, eq=False)
class Awaited:
    request: ComputeRequest
    payload: Payload | None
    reports: deque[Piece] = field(default_factory=deque)
    # With neither a result nor an error, it was withdrawn and has not run.
    is_over: bool = False
    result: tuple[Piece, NDArray[Any]] | None = None
    error: Exception | None = None
    is_abandoned: bool = False
    number: int = 0


@dataclass
class _LateError:
    error: Exception
    is_raised: bool = False


class Backlog:
    """Its user holds a lock."""

    def __init__(self) -> None:
        self.steps: deque[Queued | Awaited] = deque()
        # So many at the front have been sent on the present call.
        self.n_sent = 0
        self.last_queued = 0
        self.n_failures = 0
        self.late: dict[threading.Thread, _LateError] = {}
        self._entries = 0
        self._most_entries = 0.0

    def add(self, step: Queued | Awaited) -> None:
        step.number = self.last_queued + 1
        if isinstance(step, Queued):
            self.last_queued = step.number
            self._entries += step.entries
        self.steps.append(step)  # Last, as Ctrl-C may strike when any call returns.

    def has_room(self) -> bool:
        count = len(self.steps)
        is_light = self._entries < self._most_entries
        return count < (_MOST_AHEAD if is_light else _LEAST_AHEAD)

    @property
    def n_unsent(self) -> int:
        return len(self.steps) - self.n_sent

    def has_filled_a_message(self) -> bool:
        return self.n_unsent % (_LATER_MESSAGES if self.n_sent else _FIRST_MESSAGE) == 0

    def has_passed(self, number: int) -> bool:
        return not self.steps or self.steps[0].number > number

    def awaited(self) -> Awaited | None:
        """The one that has been sent. Nothing follows it, so that it can be cancelled alone."""
        last = self.steps[self.n_sent - 1] if self.n_sent else None
        return last if isinstance(last, Awaited) else None

    def take_unsent(self) -> list[Queued | Awaited]:
        """The steps of the next message."""
        taken: list[Queued | Awaited] = []
        if self.awaited():
            return taken
        room = self._most_entries / _MESSAGES_AHEAD
        end = self.n_sent + _MOST_AHEAD // _MESSAGES_AHEAD
        for step in islice(self.steps, self.n_sent, end):
            taken.append(step)
            if isinstance(step, Awaited):
                break
            room -= step.entries
            if room < 0 and len(taken) >= _LEAST_AHEAD // _MESSAGES_AHEAD:
                break
        self.n_sent += len(taken)
        return taken

    def finish(self, count: int, seconds: float = 0) -> int:
        """Takes answered steps off the front, and returns how many entries they wrote."""
        finished = [self.steps.popleft() for _ in range(count)]
        entries = sum(step.entries for step in finished if isinstance(step, Queued))
        self.n_sent -= count
        self._entries -= entries
        if entries and seconds:
            self._most_entries = entries / seconds * _AHEAD_SECONDS
        return entries

    def fail(self, count: int, error: Exception) -> None:
        """The first steps have failed. As if that had been raised in time, their threads' later
        steps never run."""
        failed = list(islice(self.steps, count))
        for step in failed:
            if isinstance(step, Awaited):
                step.error = error
            elif step.caller and step.caller.thread not in self.late:
                self.late[step.caller.thread] = _LateError(_named(error, step.caller))
                self.n_failures += 1
        steps, self.steps, self._entries = self.steps, deque(), 0
        for position, step in enumerate(steps):
            if isinstance(step, Awaited):
                step.is_over = True
            elif position < count or (step.caller and step.caller.thread in self.late):
                if array := step.result and step.result():
                    array._lose("was never computed, as a queued call failed")
            else:
                self.steps.append(step)
                self._entries += step.entries

    def raise_own_error(self) -> None:
        """A thread always learns that its steps were dropped, even if another was told first."""
        if late := self.late.pop(threading.current_thread(), None):
            raise late.error

    def raise_any_error(self) -> None:
        self.raise_own_error()
        for late in self.late.values():
            if not late.is_raised:
                late.is_raised = True
                raise copy.copy(late.error)

    def unraised_errors(self) -> list[Exception]:
        return [late.error for late in self.late.values() if not late.is_raised]


def _named(error: Exception, caller: Caller) -> Exception:
    named = copy.copy(error)
    named.args = (f"{error} (in {caller})",)
    return named
