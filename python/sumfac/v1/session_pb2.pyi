from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import mesh_pb2 as _mesh_pb2
from sumfac.v1 import operator_pb2 as _operator_pb2
from sumfac.v1 import setup_pb2 as _setup_pb2
from sumfac.v1 import solver_pb2 as _solver_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetServerInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetServerInfoResponse(_message.Message):
    __slots__ = ("version", "backend", "devices", "limits", "usage", "replica")
    class LimitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class UsageEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    version: str
    backend: str
    devices: _containers.RepeatedCompositeFieldContainer[DeviceInfo]
    limits: _containers.ScalarMap[str, int]
    usage: _containers.ScalarMap[str, int]
    replica: str
    def __init__(self, version: _Optional[str] = ..., backend: _Optional[str] = ..., devices: _Optional[_Iterable[_Union[DeviceInfo, _Mapping]]] = ..., limits: _Optional[_Mapping[str, int]] = ..., usage: _Optional[_Mapping[str, int]] = ..., replica: _Optional[str] = ...) -> None: ...

class DeviceInfo(_message.Message):
    __slots__ = ("name", "capacity_bytes", "used_bytes", "sessions")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_BYTES_FIELD_NUMBER: _ClassVar[int]
    USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    capacity_bytes: int
    used_bytes: int
    sessions: int
    def __init__(self, name: _Optional[str] = ..., capacity_bytes: _Optional[int] = ..., used_bytes: _Optional[int] = ..., sessions: _Optional[int] = ...) -> None: ...

class OpenSessionRequest(_message.Message):
    __slots__ = ("lease_seconds", "max_device_bytes", "request_id")
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_DEVICE_BYTES_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    lease_seconds: float
    max_device_bytes: int
    request_id: str
    def __init__(self, lease_seconds: _Optional[float] = ..., max_device_bytes: _Optional[int] = ..., request_id: _Optional[str] = ...) -> None: ...

class OpenSessionResponse(_message.Message):
    __slots__ = ("session", "lease_seconds", "replica", "replica_address", "device")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    REPLICA_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    session: str
    lease_seconds: float
    replica: str
    replica_address: str
    device: int
    def __init__(self, session: _Optional[str] = ..., lease_seconds: _Optional[float] = ..., replica: _Optional[str] = ..., replica_address: _Optional[str] = ..., device: _Optional[int] = ...) -> None: ...

class RenewSessionRequest(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class RenewSessionResponse(_message.Message):
    __slots__ = ("lease_seconds",)
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    lease_seconds: float
    def __init__(self, lease_seconds: _Optional[float] = ...) -> None: ...

class GetSessionRequest(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class GetSessionResponse(_message.Message):
    __slots__ = ("device_bytes", "arrays", "setups", "operators", "meshes", "solvers")
    DEVICE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    SETUPS_FIELD_NUMBER: _ClassVar[int]
    OPERATORS_FIELD_NUMBER: _ClassVar[int]
    MESHES_FIELD_NUMBER: _ClassVar[int]
    SOLVERS_FIELD_NUMBER: _ClassVar[int]
    device_bytes: int
    arrays: _containers.RepeatedCompositeFieldContainer[_array_pb2.ArrayInfo]
    setups: _containers.RepeatedCompositeFieldContainer[_setup_pb2.SetupInfo]
    operators: _containers.RepeatedCompositeFieldContainer[_operator_pb2.OperatorInfo]
    meshes: _containers.RepeatedCompositeFieldContainer[_mesh_pb2.MeshInfo]
    solvers: _containers.RepeatedCompositeFieldContainer[_solver_pb2.SolverInfo]
    def __init__(self, device_bytes: _Optional[int] = ..., arrays: _Optional[_Iterable[_Union[_array_pb2.ArrayInfo, _Mapping]]] = ..., setups: _Optional[_Iterable[_Union[_setup_pb2.SetupInfo, _Mapping]]] = ..., operators: _Optional[_Iterable[_Union[_operator_pb2.OperatorInfo, _Mapping]]] = ..., meshes: _Optional[_Iterable[_Union[_mesh_pb2.MeshInfo, _Mapping]]] = ..., solvers: _Optional[_Iterable[_Union[_solver_pb2.SolverInfo, _Mapping]]] = ...) -> None: ...

class CloseSessionRequest(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class CloseSessionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteObjectRequest(_message.Message):
    __slots__ = ("session", "id")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    session: str
    id: str
    def __init__(self, session: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class DeleteObjectResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
