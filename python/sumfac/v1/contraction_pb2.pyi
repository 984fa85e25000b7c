from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Contraction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONTRACTION_UNSPECIFIED: _ClassVar[Contraction]
    CONTRACTION_INTERPOLATE: _ClassVar[Contraction]
    CONTRACTION_GRADIENT: _ClassVar[Contraction]
    CONTRACTION_DIVERGENCE: _ClassVar[Contraction]

class MatrixKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MATRIX_KIND_UNSPECIFIED: _ClassVar[MatrixKind]
    MATRIX_KIND_INTERPOLATION: _ClassVar[MatrixKind]
    MATRIX_KIND_DERIVATIVE: _ClassVar[MatrixKind]
    MATRIX_KIND_WEAK_DERIVATIVE: _ClassVar[MatrixKind]
    MATRIX_KIND_BOUNDARY: _ClassVar[MatrixKind]

class Interval(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    INTERVAL_UNSPECIFIED: _ClassVar[Interval]
    INTERVAL_ZERO_TO_ONE: _ClassVar[Interval]
    INTERVAL_MINUS_ONE_TO_ONE: _ClassVar[Interval]

class CellwiseOperation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CELLWISE_OPERATION_UNSPECIFIED: _ClassVar[CellwiseOperation]
    CELLWISE_OPERATION_GATHER: _ClassVar[CellwiseOperation]
    CELLWISE_OPERATION_SCATTER: _ClassVar[CellwiseOperation]
    CELLWISE_OPERATION_AVERAGE: _ClassVar[CellwiseOperation]
    CELLWISE_OPERATION_GRADIENT: _ClassVar[CellwiseOperation]
    CELLWISE_OPERATION_DIVERGENCE: _ClassVar[CellwiseOperation]
CONTRACTION_UNSPECIFIED: Contraction
CONTRACTION_INTERPOLATE: Contraction
CONTRACTION_GRADIENT: Contraction
CONTRACTION_DIVERGENCE: Contraction
MATRIX_KIND_UNSPECIFIED: MatrixKind
MATRIX_KIND_INTERPOLATION: MatrixKind
MATRIX_KIND_DERIVATIVE: MatrixKind
MATRIX_KIND_WEAK_DERIVATIVE: MatrixKind
MATRIX_KIND_BOUNDARY: MatrixKind
INTERVAL_UNSPECIFIED: Interval
INTERVAL_ZERO_TO_ONE: Interval
INTERVAL_MINUS_ONE_TO_ONE: Interval
CELLWISE_OPERATION_UNSPECIFIED: CellwiseOperation
CELLWISE_OPERATION_GATHER: CellwiseOperation
CELLWISE_OPERATION_SCATTER: CellwiseOperation
CELLWISE_OPERATION_AVERAGE: CellwiseOperation
CELLWISE_OPERATION_GRADIENT: CellwiseOperation
CELLWISE_OPERATION_DIVERGENCE: CellwiseOperation

class ContractStep(_message.Message):
    __slots__ = ("operation", "dim", "n_cells", "n_variables", "given", "named")
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    N_CELLS_FIELD_NUMBER: _ClassVar[int]
    N_VARIABLES_FIELD_NUMBER: _ClassVar[int]
    GIVEN_FIELD_NUMBER: _ClassVar[int]
    NAMED_FIELD_NUMBER: _ClassVar[int]
    operation: Contraction
    dim: int
    n_cells: int
    n_variables: int
    given: GivenMatrix
    named: NamedMatrix
    def __init__(self, operation: _Optional[_Union[Contraction, str]] = ..., dim: _Optional[int] = ..., n_cells: _Optional[int] = ..., n_variables: _Optional[int] = ..., given: _Optional[_Union[GivenMatrix, _Mapping]] = ..., named: _Optional[_Union[NamedMatrix, _Mapping]] = ...) -> None: ...

class GivenMatrix(_message.Message):
    __slots__ = ("rows", "columns", "entries")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    rows: int
    columns: int
    entries: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, rows: _Optional[int] = ..., columns: _Optional[int] = ..., entries: _Optional[_Iterable[float]] = ...) -> None: ...

class NamedMatrix(_message.Message):
    __slots__ = ("kind", "interval", "nodes", "to")
    KIND_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    kind: MatrixKind
    interval: Interval
    nodes: NodeSet
    to: NodeSet
    def __init__(self, kind: _Optional[_Union[MatrixKind, str]] = ..., interval: _Optional[_Union[Interval, str]] = ..., nodes: _Optional[_Union[NodeSet, _Mapping]] = ..., to: _Optional[_Union[NodeSet, _Mapping]] = ...) -> None: ...

class NodeSet(_message.Message):
    __slots__ = ("gauss", "lobatto", "uniform", "points", "weights")
    GAUSS_FIELD_NUMBER: _ClassVar[int]
    LOBATTO_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    gauss: int
    lobatto: int
    uniform: int
    points: _containers.RepeatedScalarFieldContainer[float]
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, gauss: _Optional[int] = ..., lobatto: _Optional[int] = ..., uniform: _Optional[int] = ..., points: _Optional[_Iterable[float]] = ..., weights: _Optional[_Iterable[float]] = ...) -> None: ...

class CellwiseStep(_message.Message):
    __slots__ = ("setup", "operation")
    SETUP_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    setup: str
    operation: CellwiseOperation
    def __init__(self, setup: _Optional[str] = ..., operation: _Optional[_Union[CellwiseOperation, str]] = ...) -> None: ...
