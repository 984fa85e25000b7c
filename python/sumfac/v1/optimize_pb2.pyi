from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import operator_pb2 as _operator_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class OptimizeStep(_message.Message):
    __slots__ = ("setup", "quality", "coefficients", "sliding", "fixed", "fix_interfaces", "free_interfaces", "pinned", "penalty", "tolerance", "max_iterations")
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _operator_pb2.Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_operator_pb2.Coefficient, _Mapping]] = ...) -> None: ...
    SETUP_FIELD_NUMBER: _ClassVar[int]
    QUALITY_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    SLIDING_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    FIX_INTERFACES_FIELD_NUMBER: _ClassVar[int]
    FREE_INTERFACES_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    PENALTY_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    MAX_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    setup: str
    quality: _operator_pb2.MeshQuality
    coefficients: _containers.MessageMap[str, _operator_pb2.Coefficient]
    sliding: Faces
    fixed: Faces
    fix_interfaces: bool
    free_interfaces: bool
    pinned: _array_pb2.Indices
    penalty: float
    tolerance: float
    max_iterations: int
    def __init__(self, setup: _Optional[str] = ..., quality: _Optional[_Union[_operator_pb2.MeshQuality, _Mapping]] = ..., coefficients: _Optional[_Mapping[str, _operator_pb2.Coefficient]] = ..., sliding: _Optional[_Union[Faces, _Mapping]] = ..., fixed: _Optional[_Union[Faces, _Mapping]] = ..., fix_interfaces: bool = ..., free_interfaces: bool = ..., pinned: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., penalty: _Optional[float] = ..., tolerance: _Optional[float] = ..., max_iterations: _Optional[int] = ...) -> None: ...

class Faces(_message.Message):
    __slots__ = ("on", "faces")
    ON_FIELD_NUMBER: _ClassVar[int]
    FACES_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    faces: _array_pb2.Indices
    def __init__(self, on: _Optional[_Iterable[str]] = ..., faces: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ...) -> None: ...

class OptimizeRequest(_message.Message):
    __slots__ = ("session", "optimize", "input", "output")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZE_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    session: str
    optimize: OptimizeStep
    input: _array_pb2.Input
    output: _array_pb2.Output
    def __init__(self, session: _Optional[str] = ..., optimize: _Optional[_Union[OptimizeStep, _Mapping]] = ..., input: _Optional[_Union[_array_pb2.Input, _Mapping]] = ..., output: _Optional[_Union[_array_pb2.Output, _Mapping]] = ...) -> None: ...

class OptimizeResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: _array_pb2.Piece
    def __init__(self, result: _Optional[_Union[_array_pb2.Piece, _Mapping]] = ...) -> None: ...

class QualityStep(_message.Message):
    __slots__ = ("setup", "worst")
    SETUP_FIELD_NUMBER: _ClassVar[int]
    WORST_FIELD_NUMBER: _ClassVar[int]
    setup: str
    worst: int
    def __init__(self, setup: _Optional[str] = ..., worst: _Optional[int] = ...) -> None: ...
