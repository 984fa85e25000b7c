from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import setup_pb2 as _setup_pb2
from sumfac.v1 import solver_pb2 as _solver_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FindModesRequest(_message.Message):
    __slots__ = ("session", "solver", "mass", "count", "tolerance", "max_iterations")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    MASS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    MAX_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    session: str
    solver: str
    mass: str
    count: int
    tolerance: float
    max_iterations: int
    def __init__(self, session: _Optional[str] = ..., solver: _Optional[str] = ..., mass: _Optional[str] = ..., count: _Optional[int] = ..., tolerance: _Optional[float] = ..., max_iterations: _Optional[int] = ...) -> None: ...

class FindModesResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: ModesUpdate
    def __init__(self, result: _Optional[_Union[ModesUpdate, _Mapping]] = ...) -> None: ...

class ModesUpdate(_message.Message):
    __slots__ = ("progress", "last", "eigenvalues", "vectors", "summary")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    progress: _array_pb2.Progress
    last: bool
    eigenvalues: _containers.RepeatedScalarFieldContainer[float]
    vectors: _containers.RepeatedCompositeFieldContainer[_array_pb2.ArrayInfo]
    summary: _array_pb2.SolveSummary
    def __init__(self, progress: _Optional[_Union[_array_pb2.Progress, _Mapping]] = ..., last: bool = ..., eigenvalues: _Optional[_Iterable[float]] = ..., vectors: _Optional[_Iterable[_Union[_array_pb2.ArrayInfo, _Mapping]]] = ..., summary: _Optional[_Union[_array_pb2.SolveSummary, _Mapping]] = ...) -> None: ...

class TimeSpan(_message.Message):
    __slots__ = ("end", "step", "tolerance", "report")
    END_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    end: float
    step: float
    tolerance: float
    report: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, end: _Optional[float] = ..., step: _Optional[float] = ..., tolerance: _Optional[float] = ..., report: _Optional[_Iterable[float]] = ...) -> None: ...

class AdvanceRequest(_message.Message):
    __slots__ = ("session", "stiffness", "mass", "load", "load_vector", "dirichlet", "span", "initial", "initial_velocity", "second_order", "rayleigh")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STIFFNESS_FIELD_NUMBER: _ClassVar[int]
    MASS_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    LOAD_VECTOR_FIELD_NUMBER: _ClassVar[int]
    DIRICHLET_FIELD_NUMBER: _ClassVar[int]
    SPAN_FIELD_NUMBER: _ClassVar[int]
    INITIAL_FIELD_NUMBER: _ClassVar[int]
    INITIAL_VELOCITY_FIELD_NUMBER: _ClassVar[int]
    SECOND_ORDER_FIELD_NUMBER: _ClassVar[int]
    RAYLEIGH_FIELD_NUMBER: _ClassVar[int]
    session: str
    stiffness: str
    mass: str
    load: _solver_pb2.Load
    load_vector: str
    dirichlet: _containers.RepeatedCompositeFieldContainer[_setup_pb2.Dirichlet]
    span: TimeSpan
    initial: str
    initial_velocity: str
    second_order: bool
    rayleigh: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, session: _Optional[str] = ..., stiffness: _Optional[str] = ..., mass: _Optional[str] = ..., load: _Optional[_Union[_solver_pb2.Load, _Mapping]] = ..., load_vector: _Optional[str] = ..., dirichlet: _Optional[_Iterable[_Union[_setup_pb2.Dirichlet, _Mapping]]] = ..., span: _Optional[_Union[TimeSpan, _Mapping]] = ..., initial: _Optional[str] = ..., initial_velocity: _Optional[str] = ..., second_order: bool = ..., rayleigh: _Optional[_Iterable[float]] = ...) -> None: ...

class AdvanceResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: AdvanceUpdate
    def __init__(self, result: _Optional[_Union[AdvanceUpdate, _Mapping]] = ...) -> None: ...

class AdvanceUpdate(_message.Message):
    __slots__ = ("progress", "last", "time", "states", "steps", "rejected_steps", "iterations", "failure")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    REJECTED_STEPS_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    progress: _array_pb2.Progress
    last: bool
    time: float
    states: _containers.RepeatedCompositeFieldContainer[State]
    steps: int
    rejected_steps: int
    iterations: int
    failure: str
    def __init__(self, progress: _Optional[_Union[_array_pb2.Progress, _Mapping]] = ..., last: bool = ..., time: _Optional[float] = ..., states: _Optional[_Iterable[_Union[State, _Mapping]]] = ..., steps: _Optional[int] = ..., rejected_steps: _Optional[int] = ..., iterations: _Optional[int] = ..., failure: _Optional[str] = ...) -> None: ...

class State(_message.Message):
    __slots__ = ("time", "u", "velocity")
    TIME_FIELD_NUMBER: _ClassVar[int]
    U_FIELD_NUMBER: _ClassVar[int]
    VELOCITY_FIELD_NUMBER: _ClassVar[int]
    time: float
    u: _array_pb2.ArrayInfo
    velocity: _array_pb2.ArrayInfo
    def __init__(self, time: _Optional[float] = ..., u: _Optional[_Union[_array_pb2.ArrayInfo, _Mapping]] = ..., velocity: _Optional[_Union[_array_pb2.ArrayInfo, _Mapping]] = ...) -> None: ...
