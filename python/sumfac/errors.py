"""The exceptions, their one mapping from gRPC statuses, and warnings."""

from __future__ import annotations

import inspect
import os
import warnings
from collections import defaultdict
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

PACKAGE = os.path.dirname(__file__) + os.sep


class SumfacError(Exception):
    """A failure that the server reported. The text is the server's own.

    `reason` names its kind, and `facts` hold such things as the "value" and what is "allowed".
    """

    code: grpc.StatusCode | None = None
    reason: str = ""
    facts: Mapping[str, str] = MappingProxyType({})


class InvalidArgumentError(SumfacError, ValueError):
    """Bad input. `field` is its path in the request, and `description` what is wrong with it."""

    field: str = ""
    description: str = ""


class UnauthenticatedError(SumfacError):
    """No token, or a wrong one."""


class NotFoundError(SumfacError):
    """A deleted object, or a session that is closed, expired or lost."""


class OtherReplicaError(SumfacError):
    """The call reached a server that does not hold the session; `replica` does."""

    replica: str | None = None


class ResourceExhaustedError(SumfacError):
    """It does not fit. With `retry_seconds` it may later; without, it never will."""

    retry_seconds: float | None = None


class DeadlineExceededError(SumfacError, TimeoutError):
    """The call's time ran out."""


class UnavailableError(SumfacError, ConnectionError):
    """The server cannot be reached or started, is stopping, or has a faulted device."""


_CLASSES: dict[grpc.StatusCode, type[SumfacError]] = {
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgumentError,
    grpc.StatusCode.UNAUTHENTICATED: UnauthenticatedError,
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.FAILED_PRECONDITION: OtherReplicaError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ResourceExhaustedError,
    grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineExceededError,
    grpc.StatusCode.UNAVAILABLE: UnavailableError,
}


def _fields(message: bytes) -> defaultdict[int, list[Any]]:
    """By number. Stubs of google.rpc would clash with those that other packages load."""
    fields = defaultdict(list)
    found: Any = UnknownFieldSet(Empty.FromString(message))
    for field in found:
        fields[field.field_number].append(field.data)
    return fields


def _text(field: list[bytes]) -> str:
    return b"".join(field).decode()


def _details(failure: grpc.RpcError) -> dict[str, defaultdict[int, list[Any]]]:
    """The fields of each detail in a google.rpc.Status, by the name of its type."""
    trailers: Any = failure.trailing_metadata() or ()
    status = _fields(dict(trailers).get("grpc-status-details-bin", b""))
    return {
        detail[1][0].decode().rpartition(".")[2]: _fields(b"".join(detail[2]))
        for detail in map(_fields, status[3])
    }


def translate(failure: grpc.RpcError) -> SumfacError:
    error = _CLASSES.get(failure.code(), SumfacError)(failure.details())
    error.code = failure.code()
    details = _details(failure)
    if isinstance(error, ResourceExhaustedError) and "RetryInfo" in details:
        delay = Duration.FromString(b"".join(details["RetryInfo"][1]))
        error.retry_seconds = delay.ToTimedelta().total_seconds()
    if info := details.get("ErrorInfo"):
        error.reason = _text(info[1])
        error.facts = {_text(fact[1]): _text(fact[2]) for fact in map(_fields, info[3])}
    if isinstance(error, OtherReplicaError):
        error.replica = error.facts.get("replica")
    if isinstance(error, InvalidArgumentError) and "BadRequest" in details:
        for violation in map(_fields, details["BadRequest"][1]):
            error.field, error.description = _text(violation[1]), _text(violation[2])
    return error


def warn(text: str) -> None:
    """Warns at the line that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)
