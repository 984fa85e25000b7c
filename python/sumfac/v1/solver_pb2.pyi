from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import operator_pb2 as _operator_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Method(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    METHOD_UNSPECIFIED: _ClassVar[Method]
    METHOD_CG: _ClassVar[Method]
    METHOD_MINRES: _ClassVar[Method]
    METHOD_GMRES: _ClassVar[Method]

class Preconditioner(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PRECONDITIONER_UNSPECIFIED: _ClassVar[Preconditioner]
    PRECONDITIONER_NONE: _ClassVar[Preconditioner]
    PRECONDITIONER_JACOBI: _ClassVar[Preconditioner]
    PRECONDITIONER_CHEBYSHEV: _ClassVar[Preconditioner]
    PRECONDITIONER_MULTIGRID: _ClassVar[Preconditioner]
METHOD_UNSPECIFIED: Method
METHOD_CG: Method
METHOD_MINRES: Method
METHOD_GMRES: Method
PRECONDITIONER_UNSPECIFIED: Preconditioner
PRECONDITIONER_NONE: Preconditioner
PRECONDITIONER_JACOBI: Preconditioner
PRECONDITIONER_CHEBYSHEV: Preconditioner
PRECONDITIONER_MULTIGRID: Preconditioner

class CreateSolverRequest(_message.Message):
    __slots__ = ("session", "request_id", "operator", "method", "preconditioner", "smoothing_degree")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    PRECONDITIONER_FIELD_NUMBER: _ClassVar[int]
    SMOOTHING_DEGREE_FIELD_NUMBER: _ClassVar[int]
    session: str
    request_id: str
    operator: str
    method: Method
    preconditioner: Preconditioner
    smoothing_degree: int
    def __init__(self, session: _Optional[str] = ..., request_id: _Optional[str] = ..., operator: _Optional[str] = ..., method: _Optional[_Union[Method, str]] = ..., preconditioner: _Optional[_Union[Preconditioner, str]] = ..., smoothing_degree: _Optional[int] = ...) -> None: ...

class SolverInfo(_message.Message):
    __slots__ = ("id", "method", "preconditioner", "level_sizes", "null_dimension")
    ID_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    PRECONDITIONER_FIELD_NUMBER: _ClassVar[int]
    LEVEL_SIZES_FIELD_NUMBER: _ClassVar[int]
    NULL_DIMENSION_FIELD_NUMBER: _ClassVar[int]
    id: str
    method: Method
    preconditioner: Preconditioner
    level_sizes: _containers.RepeatedScalarFieldContainer[int]
    null_dimension: int
    def __init__(self, id: _Optional[str] = ..., method: _Optional[_Union[Method, str]] = ..., preconditioner: _Optional[_Union[Preconditioner, str]] = ..., level_sizes: _Optional[_Iterable[int]] = ..., null_dimension: _Optional[int] = ...) -> None: ...

class CreateSolverResponse(_message.Message):
    __slots__ = ("solver",)
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    solver: SolverInfo
    def __init__(self, solver: _Optional[_Union[SolverInfo, _Mapping]] = ...) -> None: ...

class Load(_message.Message):
    __slots__ = ("terms", "boundary", "coefficients")
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _operator_pb2.Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_operator_pb2.Coefficient, _Mapping]] = ...) -> None: ...
    TERMS_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    terms: _operator_pb2.Terms
    boundary: _containers.RepeatedCompositeFieldContainer[_operator_pb2.BoundaryTerm]
    coefficients: _containers.MessageMap[str, _operator_pb2.Coefficient]
    def __init__(self, terms: _Optional[_Union[_operator_pb2.Terms, _Mapping]] = ..., boundary: _Optional[_Iterable[_Union[_operator_pb2.BoundaryTerm, _Mapping]]] = ..., coefficients: _Optional[_Mapping[str, _operator_pb2.Coefficient]] = ...) -> None: ...

class SolveStep(_message.Message):
    __slots__ = ("solver", "load", "start", "tolerance", "max_iterations", "homogeneous", "transpose")
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    MAX_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    HOMOGENEOUS_FIELD_NUMBER: _ClassVar[int]
    TRANSPOSE_FIELD_NUMBER: _ClassVar[int]
    solver: str
    load: Load
    start: str
    tolerance: float
    max_iterations: int
    homogeneous: bool
    transpose: bool
    def __init__(self, solver: _Optional[str] = ..., load: _Optional[_Union[Load, _Mapping]] = ..., start: _Optional[str] = ..., tolerance: _Optional[float] = ..., max_iterations: _Optional[int] = ..., homogeneous: bool = ..., transpose: bool = ...) -> None: ...

class PreconditionStep(_message.Message):
    __slots__ = ("solver",)
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    solver: str
    def __init__(self, solver: _Optional[str] = ...) -> None: ...

class SolveRequest(_message.Message):
    __slots__ = ("session", "solve", "input", "output")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SOLVE_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    session: str
    solve: SolveStep
    input: _array_pb2.Input
    output: _array_pb2.Output
    def __init__(self, session: _Optional[str] = ..., solve: _Optional[_Union[SolveStep, _Mapping]] = ..., input: _Optional[_Union[_array_pb2.Input, _Mapping]] = ..., output: _Optional[_Union[_array_pb2.Output, _Mapping]] = ...) -> None: ...

class SolveResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: _array_pb2.Piece
    def __init__(self, result: _Optional[_Union[_array_pb2.Piece, _Mapping]] = ...) -> None: ...
