from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ElementType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ELEMENT_TYPE_UNSPECIFIED: _ClassVar[ElementType]
    ELEMENT_TYPE_FLOAT64: _ClassVar[ElementType]
    ELEMENT_TYPE_FLOAT32: _ClassVar[ElementType]
    ELEMENT_TYPE_UINT32: _ClassVar[ElementType]
    ELEMENT_TYPE_BYTE: _ClassVar[ElementType]

class Ending(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENDING_UNSPECIFIED: _ClassVar[Ending]
    ENDING_CONVERGED: _ClassVar[Ending]
    ENDING_ITERATION_LIMIT: _ClassVar[Ending]
    ENDING_STAGNATED: _ClassVar[Ending]
    ENDING_INDEFINITE: _ClassVar[Ending]
    ENDING_BREAKDOWN: _ClassVar[Ending]
ELEMENT_TYPE_UNSPECIFIED: ElementType
ELEMENT_TYPE_FLOAT64: ElementType
ELEMENT_TYPE_FLOAT32: ElementType
ELEMENT_TYPE_UINT32: ElementType
ELEMENT_TYPE_BYTE: ElementType
ENDING_UNSPECIFIED: Ending
ENDING_CONVERGED: Ending
ENDING_ITERATION_LIMIT: Ending
ENDING_STAGNATED: Ending
ENDING_INDEFINITE: Ending
ENDING_BREAKDOWN: Ending

class ArrayInfo(_message.Message):
    __slots__ = ("id", "length", "type")
    ID_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    id: str
    length: int
    type: ElementType
    def __init__(self, id: _Optional[str] = ..., length: _Optional[int] = ..., type: _Optional[_Union[ElementType, str]] = ...) -> None: ...

class Reals(_message.Message):
    __slots__ = ("values", "array")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    array: str
    def __init__(self, values: _Optional[_Iterable[float]] = ..., array: _Optional[str] = ...) -> None: ...

class Indices(_message.Message):
    __slots__ = ("values", "array")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[int]
    array: str
    def __init__(self, values: _Optional[_Iterable[int]] = ..., array: _Optional[str] = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ("values", "array", "streamed")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    STREAMED_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    array: str
    streamed: Streamed
    def __init__(self, values: _Optional[_Iterable[float]] = ..., array: _Optional[str] = ..., streamed: _Optional[_Union[Streamed, _Mapping]] = ...) -> None: ...

class Streamed(_message.Message):
    __slots__ = ("length", "type")
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    length: int
    type: ElementType
    def __init__(self, length: _Optional[int] = ..., type: _Optional[_Union[ElementType, str]] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ("array", "keep", "binary", "type", "drops_held_values")
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    BINARY_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    DROPS_HELD_VALUES_FIELD_NUMBER: _ClassVar[int]
    array: str
    keep: bool
    binary: bool
    type: ElementType
    drops_held_values: bool
    def __init__(self, array: _Optional[str] = ..., keep: bool = ..., binary: bool = ..., type: _Optional[_Union[ElementType, str]] = ..., drops_held_values: bool = ...) -> None: ...

class Piece(_message.Message):
    __slots__ = ("length", "type", "values", "chunk", "array", "last", "timing", "summary", "progress", "optimization", "quality", "warnings", "drops_held_values", "steps_done")
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    TIMING_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZATION_FIELD_NUMBER: _ClassVar[int]
    QUALITY_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    DROPS_HELD_VALUES_FIELD_NUMBER: _ClassVar[int]
    STEPS_DONE_FIELD_NUMBER: _ClassVar[int]
    length: int
    type: ElementType
    values: _containers.RepeatedScalarFieldContainer[float]
    chunk: bytes
    array: str
    last: bool
    timing: Timing
    summary: SolveSummary
    progress: Progress
    optimization: Optimization
    quality: QualityReport
    warnings: _containers.RepeatedScalarFieldContainer[str]
    drops_held_values: bool
    steps_done: int
    def __init__(self, length: _Optional[int] = ..., type: _Optional[_Union[ElementType, str]] = ..., values: _Optional[_Iterable[float]] = ..., chunk: _Optional[bytes] = ..., array: _Optional[str] = ..., last: bool = ..., timing: _Optional[_Union[Timing, _Mapping]] = ..., summary: _Optional[_Union[SolveSummary, _Mapping]] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., optimization: _Optional[_Union[Optimization, _Mapping]] = ..., quality: _Optional[_Union[QualityReport, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ..., drops_held_values: bool = ..., steps_done: _Optional[int] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("iteration", "residual")
    ITERATION_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    iteration: int
    residual: float
    def __init__(self, iteration: _Optional[int] = ..., residual: _Optional[float] = ...) -> None: ...

class Optimization(_message.Message):
    __slots__ = ("converged", "ending", "iterations", "untangling_iterations", "initial_energy", "energy", "min_det_jacobian", "hessian_applies")
    CONVERGED_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    UNTANGLING_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    INITIAL_ENERGY_FIELD_NUMBER: _ClassVar[int]
    ENERGY_FIELD_NUMBER: _ClassVar[int]
    MIN_DET_JACOBIAN_FIELD_NUMBER: _ClassVar[int]
    HESSIAN_APPLIES_FIELD_NUMBER: _ClassVar[int]
    converged: bool
    ending: Ending
    iterations: int
    untangling_iterations: int
    initial_energy: float
    energy: float
    min_det_jacobian: float
    hessian_applies: int
    def __init__(self, converged: bool = ..., ending: _Optional[_Union[Ending, str]] = ..., iterations: _Optional[int] = ..., untangling_iterations: _Optional[int] = ..., initial_energy: _Optional[float] = ..., energy: _Optional[float] = ..., min_det_jacobian: _Optional[float] = ..., hessian_applies: _Optional[int] = ...) -> None: ...

class QualityReport(_message.Message):
    __slots__ = ("n_invalid", "min_det_jacobian", "det_jacobian_bound", "worst")
    N_INVALID_FIELD_NUMBER: _ClassVar[int]
    MIN_DET_JACOBIAN_FIELD_NUMBER: _ClassVar[int]
    DET_JACOBIAN_BOUND_FIELD_NUMBER: _ClassVar[int]
    WORST_FIELD_NUMBER: _ClassVar[int]
    n_invalid: int
    min_det_jacobian: float
    det_jacobian_bound: float
    worst: _containers.RepeatedCompositeFieldContainer[CellQuality]
    def __init__(self, n_invalid: _Optional[int] = ..., min_det_jacobian: _Optional[float] = ..., det_jacobian_bound: _Optional[float] = ..., worst: _Optional[_Iterable[_Union[CellQuality, _Mapping]]] = ...) -> None: ...

class CellQuality(_message.Message):
    __slots__ = ("cell", "shape", "det_jacobian_bound", "position")
    CELL_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DET_JACOBIAN_BOUND_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    cell: int
    shape: float
    det_jacobian_bound: float
    position: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, cell: _Optional[int] = ..., shape: _Optional[float] = ..., det_jacobian_bound: _Optional[float] = ..., position: _Optional[_Iterable[float]] = ...) -> None: ...

class SolveSummary(_message.Message):
    __slots__ = ("converged", "ending", "iterations", "residual", "residuals", "fine_applies", "null_dimension", "imbalance", "choices")
    CONVERGED_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    RESIDUALS_FIELD_NUMBER: _ClassVar[int]
    FINE_APPLIES_FIELD_NUMBER: _ClassVar[int]
    NULL_DIMENSION_FIELD_NUMBER: _ClassVar[int]
    IMBALANCE_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    converged: bool
    ending: Ending
    iterations: int
    residual: float
    residuals: _containers.RepeatedScalarFieldContainer[float]
    fine_applies: int
    null_dimension: int
    imbalance: float
    choices: SolverChoices
    def __init__(self, converged: bool = ..., ending: _Optional[_Union[Ending, str]] = ..., iterations: _Optional[int] = ..., residual: _Optional[float] = ..., residuals: _Optional[_Iterable[float]] = ..., fine_applies: _Optional[int] = ..., null_dimension: _Optional[int] = ..., imbalance: _Optional[float] = ..., choices: _Optional[_Union[SolverChoices, _Mapping]] = ...) -> None: ...

class SolverChoices(_message.Message):
    __slots__ = ("description", "level_sizes", "factorised", "double_precision", "slender")
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    LEVEL_SIZES_FIELD_NUMBER: _ClassVar[int]
    FACTORISED_FIELD_NUMBER: _ClassVar[int]
    DOUBLE_PRECISION_FIELD_NUMBER: _ClassVar[int]
    SLENDER_FIELD_NUMBER: _ClassVar[int]
    description: str
    level_sizes: _containers.RepeatedScalarFieldContainer[int]
    factorised: bool
    double_precision: bool
    slender: bool
    def __init__(self, description: _Optional[str] = ..., level_sizes: _Optional[_Iterable[int]] = ..., factorised: bool = ..., double_precision: bool = ..., slender: bool = ...) -> None: ...

class Timing(_message.Message):
    __slots__ = ("queue_seconds", "transfer_seconds", "kernel_seconds")
    QUEUE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    queue_seconds: float
    transfer_seconds: float
    kernel_seconds: float
    def __init__(self, queue_seconds: _Optional[float] = ..., transfer_seconds: _Optional[float] = ..., kernel_seconds: _Optional[float] = ...) -> None: ...

class CreateArrayRequest(_message.Message):
    __slots__ = ("session", "request_id", "type", "values", "length", "setup")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    session: str
    request_id: str
    type: ElementType
    values: _containers.RepeatedScalarFieldContainer[float]
    length: int
    setup: str
    def __init__(self, session: _Optional[str] = ..., request_id: _Optional[str] = ..., type: _Optional[_Union[ElementType, str]] = ..., values: _Optional[_Iterable[float]] = ..., length: _Optional[int] = ..., setup: _Optional[str] = ...) -> None: ...

class CreateArrayResponse(_message.Message):
    __slots__ = ("array",)
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    array: ArrayInfo
    def __init__(self, array: _Optional[_Union[ArrayInfo, _Mapping]] = ...) -> None: ...

class UploadArrayRequest(_message.Message):
    __slots__ = ("session", "request_id", "array", "length", "type", "chunk", "values")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    session: str
    request_id: str
    array: str
    length: int
    type: ElementType
    chunk: bytes
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, session: _Optional[str] = ..., request_id: _Optional[str] = ..., array: _Optional[str] = ..., length: _Optional[int] = ..., type: _Optional[_Union[ElementType, str]] = ..., chunk: _Optional[bytes] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class UploadArrayResponse(_message.Message):
    __slots__ = ("array",)
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    array: ArrayInfo
    def __init__(self, array: _Optional[_Union[ArrayInfo, _Mapping]] = ...) -> None: ...

class DownloadArrayRequest(_message.Message):
    __slots__ = ("session", "array", "binary")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    BINARY_FIELD_NUMBER: _ClassVar[int]
    session: str
    array: str
    binary: bool
    def __init__(self, session: _Optional[str] = ..., array: _Optional[str] = ..., binary: bool = ...) -> None: ...

class DownloadArrayResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: Piece
    def __init__(self, result: _Optional[_Union[Piece, _Mapping]] = ...) -> None: ...
