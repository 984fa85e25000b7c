from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import contraction_pb2 as _contraction_pb2
from sumfac.v1 import mesh_pb2 as _mesh_pb2
from sumfac.v1 import operator_pb2 as _operator_pb2
from sumfac.v1 import optimize_pb2 as _optimize_pb2
from sumfac.v1 import setup_pb2 as _setup_pb2
from sumfac.v1 import solver_pb2 as _solver_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ConstraintAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONSTRAINT_ACTION_UNSPECIFIED: _ClassVar[ConstraintAction]
    CONSTRAINT_ACTION_DISTRIBUTE: _ClassVar[ConstraintAction]
    CONSTRAINT_ACTION_DISTRIBUTE_HOMOGENEOUS: _ClassVar[ConstraintAction]
    CONSTRAINT_ACTION_CONDENSE: _ClassVar[ConstraintAction]
    CONSTRAINT_ACTION_ZERO: _ClassVar[ConstraintAction]
CONSTRAINT_ACTION_UNSPECIFIED: ConstraintAction
CONSTRAINT_ACTION_DISTRIBUTE: ConstraintAction
CONSTRAINT_ACTION_DISTRIBUTE_HOMOGENEOUS: ConstraintAction
CONSTRAINT_ACTION_CONDENSE: ConstraintAction
CONSTRAINT_ACTION_ZERO: ConstraintAction

class ApplyRequest(_message.Message):
    __slots__ = ("session", "operator", "x", "y", "scale", "keep", "transpose", "chunk")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    TRANSPOSE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    session: str
    operator: str
    x: _array_pb2.Input
    y: _array_pb2.Output
    scale: float
    keep: float
    transpose: bool
    chunk: bytes
    def __init__(self, session: _Optional[str] = ..., operator: _Optional[str] = ..., x: _Optional[_Union[_array_pb2.Input, _Mapping]] = ..., y: _Optional[_Union[_array_pb2.Output, _Mapping]] = ..., scale: _Optional[float] = ..., keep: _Optional[float] = ..., transpose: bool = ..., chunk: _Optional[bytes] = ...) -> None: ...

class ApplyResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: _array_pb2.Piece
    def __init__(self, result: _Optional[_Union[_array_pb2.Piece, _Mapping]] = ...) -> None: ...

class GetDiagonalRequest(_message.Message):
    __slots__ = ("session", "operator", "output")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    session: str
    operator: str
    output: _array_pb2.Output
    def __init__(self, session: _Optional[str] = ..., operator: _Optional[str] = ..., output: _Optional[_Union[_array_pb2.Output, _Mapping]] = ...) -> None: ...

class GetDiagonalResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: _array_pb2.Piece
    def __init__(self, result: _Optional[_Union[_array_pb2.Piece, _Mapping]] = ...) -> None: ...

class ComputeRequest(_message.Message):
    __slots__ = ("session", "input", "output", "chunk", "queued", "progress_seconds", "apply", "diagonal", "right_hand_side", "evaluate", "integrate", "integral", "interpolate", "constrain", "colours", "combine", "pointwise", "dot", "norms", "contract", "cellwise", "solve", "reactions", "probe", "vtu", "cell_diagonals", "energy", "residual", "optimize", "quality", "write_mesh", "precondition")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_SECONDS_FIELD_NUMBER: _ClassVar[int]
    APPLY_FIELD_NUMBER: _ClassVar[int]
    DIAGONAL_FIELD_NUMBER: _ClassVar[int]
    RIGHT_HAND_SIDE_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    INTEGRATE_FIELD_NUMBER: _ClassVar[int]
    INTEGRAL_FIELD_NUMBER: _ClassVar[int]
    INTERPOLATE_FIELD_NUMBER: _ClassVar[int]
    CONSTRAIN_FIELD_NUMBER: _ClassVar[int]
    COLOURS_FIELD_NUMBER: _ClassVar[int]
    COMBINE_FIELD_NUMBER: _ClassVar[int]
    POINTWISE_FIELD_NUMBER: _ClassVar[int]
    DOT_FIELD_NUMBER: _ClassVar[int]
    NORMS_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_FIELD_NUMBER: _ClassVar[int]
    CELLWISE_FIELD_NUMBER: _ClassVar[int]
    SOLVE_FIELD_NUMBER: _ClassVar[int]
    REACTIONS_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    VTU_FIELD_NUMBER: _ClassVar[int]
    CELL_DIAGONALS_FIELD_NUMBER: _ClassVar[int]
    ENERGY_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZE_FIELD_NUMBER: _ClassVar[int]
    QUALITY_FIELD_NUMBER: _ClassVar[int]
    WRITE_MESH_FIELD_NUMBER: _ClassVar[int]
    PRECONDITION_FIELD_NUMBER: _ClassVar[int]
    session: str
    input: _array_pb2.Input
    output: _array_pb2.Output
    chunk: bytes
    queued: _containers.RepeatedCompositeFieldContainer[QueuedStep]
    progress_seconds: float
    apply: ApplyStep
    diagonal: DiagonalStep
    right_hand_side: RightHandSideStep
    evaluate: EvaluateStep
    integrate: IntegrateStep
    integral: IntegralStep
    interpolate: InterpolateStep
    constrain: ConstrainStep
    colours: ColoursStep
    combine: CombineStep
    pointwise: PointwiseStep
    dot: DotStep
    norms: NormsStep
    contract: _contraction_pb2.ContractStep
    cellwise: _contraction_pb2.CellwiseStep
    solve: _solver_pb2.SolveStep
    reactions: ReactionsStep
    probe: ProbeStep
    vtu: VtuStep
    cell_diagonals: CellDiagonalsStep
    energy: EnergyStep
    residual: ResidualStep
    optimize: _optimize_pb2.OptimizeStep
    quality: _optimize_pb2.QualityStep
    write_mesh: _mesh_pb2.WriteMeshStep
    precondition: _solver_pb2.PreconditionStep
    def __init__(self, session: _Optional[str] = ..., input: _Optional[_Union[_array_pb2.Input, _Mapping]] = ..., output: _Optional[_Union[_array_pb2.Output, _Mapping]] = ..., chunk: _Optional[bytes] = ..., queued: _Optional[_Iterable[_Union[QueuedStep, _Mapping]]] = ..., progress_seconds: _Optional[float] = ..., apply: _Optional[_Union[ApplyStep, _Mapping]] = ..., diagonal: _Optional[_Union[DiagonalStep, _Mapping]] = ..., right_hand_side: _Optional[_Union[RightHandSideStep, _Mapping]] = ..., evaluate: _Optional[_Union[EvaluateStep, _Mapping]] = ..., integrate: _Optional[_Union[IntegrateStep, _Mapping]] = ..., integral: _Optional[_Union[IntegralStep, _Mapping]] = ..., interpolate: _Optional[_Union[InterpolateStep, _Mapping]] = ..., constrain: _Optional[_Union[ConstrainStep, _Mapping]] = ..., colours: _Optional[_Union[ColoursStep, _Mapping]] = ..., combine: _Optional[_Union[CombineStep, _Mapping]] = ..., pointwise: _Optional[_Union[PointwiseStep, _Mapping]] = ..., dot: _Optional[_Union[DotStep, _Mapping]] = ..., norms: _Optional[_Union[NormsStep, _Mapping]] = ..., contract: _Optional[_Union[_contraction_pb2.ContractStep, _Mapping]] = ..., cellwise: _Optional[_Union[_contraction_pb2.CellwiseStep, _Mapping]] = ..., solve: _Optional[_Union[_solver_pb2.SolveStep, _Mapping]] = ..., reactions: _Optional[_Union[ReactionsStep, _Mapping]] = ..., probe: _Optional[_Union[ProbeStep, _Mapping]] = ..., vtu: _Optional[_Union[VtuStep, _Mapping]] = ..., cell_diagonals: _Optional[_Union[CellDiagonalsStep, _Mapping]] = ..., energy: _Optional[_Union[EnergyStep, _Mapping]] = ..., residual: _Optional[_Union[ResidualStep, _Mapping]] = ..., optimize: _Optional[_Union[_optimize_pb2.OptimizeStep, _Mapping]] = ..., quality: _Optional[_Union[_optimize_pb2.QualityStep, _Mapping]] = ..., write_mesh: _Optional[_Union[_mesh_pb2.WriteMeshStep, _Mapping]] = ..., precondition: _Optional[_Union[_solver_pb2.PreconditionStep, _Mapping]] = ...) -> None: ...

class QueuedStep(_message.Message):
    __slots__ = ("input", "output", "new_output", "apply", "constrain", "combine", "pointwise", "delete")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    NEW_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    APPLY_FIELD_NUMBER: _ClassVar[int]
    CONSTRAIN_FIELD_NUMBER: _ClassVar[int]
    COMBINE_FIELD_NUMBER: _ClassVar[int]
    POINTWISE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    input: str
    output: str
    new_output: NewArray
    apply: ApplyStep
    constrain: ConstrainStep
    combine: CombineStep
    pointwise: PointwiseStep
    delete: str
    def __init__(self, input: _Optional[str] = ..., output: _Optional[str] = ..., new_output: _Optional[_Union[NewArray, _Mapping]] = ..., apply: _Optional[_Union[ApplyStep, _Mapping]] = ..., constrain: _Optional[_Union[ConstrainStep, _Mapping]] = ..., combine: _Optional[_Union[CombineStep, _Mapping]] = ..., pointwise: _Optional[_Union[PointwiseStep, _Mapping]] = ..., delete: _Optional[str] = ...) -> None: ...

class NewArray(_message.Message):
    __slots__ = ("length", "type")
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    length: int
    type: _array_pb2.ElementType
    def __init__(self, length: _Optional[int] = ..., type: _Optional[_Union[_array_pb2.ElementType, str]] = ...) -> None: ...

class ComputeResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: _array_pb2.Piece
    def __init__(self, result: _Optional[_Union[_array_pb2.Piece, _Mapping]] = ...) -> None: ...

class ApplyStep(_message.Message):
    __slots__ = ("operator", "scale", "keep", "transpose")
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    TRANSPOSE_FIELD_NUMBER: _ClassVar[int]
    operator: str
    scale: float
    keep: float
    transpose: bool
    def __init__(self, operator: _Optional[str] = ..., scale: _Optional[float] = ..., keep: _Optional[float] = ..., transpose: bool = ...) -> None: ...

class DiagonalStep(_message.Message):
    __slots__ = ("operator",)
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    operator: str
    def __init__(self, operator: _Optional[str] = ...) -> None: ...

class CellDiagonalsStep(_message.Message):
    __slots__ = ("operator",)
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    operator: str
    def __init__(self, operator: _Optional[str] = ...) -> None: ...

class EnergyStep(_message.Message):
    __slots__ = ("operator",)
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    operator: str
    def __init__(self, operator: _Optional[str] = ...) -> None: ...

class ResidualStep(_message.Message):
    __slots__ = ("operator",)
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    operator: str
    def __init__(self, operator: _Optional[str] = ...) -> None: ...

class RightHandSideStep(_message.Message):
    __slots__ = ("operator", "load")
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    operator: str
    load: _solver_pb2.Load
    def __init__(self, operator: _Optional[str] = ..., load: _Optional[_Union[_solver_pb2.Load, _Mapping]] = ...) -> None: ...

class ReactionsStep(_message.Message):
    __slots__ = ("operator", "load")
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    operator: str
    load: _solver_pb2.Load
    def __init__(self, operator: _Optional[str] = ..., load: _Optional[_Union[_solver_pb2.Load, _Mapping]] = ...) -> None: ...

class ProbeStep(_message.Message):
    __slots__ = ("setup", "points")
    SETUP_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    setup: str
    points: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, setup: _Optional[str] = ..., points: _Optional[_Iterable[float]] = ...) -> None: ...

class VtuStep(_message.Message):
    __slots__ = ("setup", "fields", "coefficients", "more_fields")
    class FieldsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _operator_pb2.Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_operator_pb2.Coefficient, _Mapping]] = ...) -> None: ...
    SETUP_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELDS_FIELD_NUMBER: _ClassVar[int]
    setup: str
    fields: _containers.ScalarMap[str, str]
    coefficients: _containers.MessageMap[str, _operator_pb2.Coefficient]
    more_fields: _containers.RepeatedCompositeFieldContainer[VtuField]
    def __init__(self, setup: _Optional[str] = ..., fields: _Optional[_Mapping[str, str]] = ..., coefficients: _Optional[_Mapping[str, _operator_pb2.Coefficient]] = ..., more_fields: _Optional[_Iterable[_Union[VtuField, _Mapping]]] = ...) -> None: ...

class VtuField(_message.Message):
    __slots__ = ("name", "expression", "setup", "array")
    NAME_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    name: str
    expression: str
    setup: str
    array: str
    def __init__(self, name: _Optional[str] = ..., expression: _Optional[str] = ..., setup: _Optional[str] = ..., array: _Optional[str] = ...) -> None: ...

class EvaluateStep(_message.Message):
    __slots__ = ("setup", "expressions", "coefficients", "quadrature")
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _operator_pb2.Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_operator_pb2.Coefficient, _Mapping]] = ...) -> None: ...
    SETUP_FIELD_NUMBER: _ClassVar[int]
    EXPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    QUADRATURE_FIELD_NUMBER: _ClassVar[int]
    setup: str
    expressions: _containers.RepeatedScalarFieldContainer[str]
    coefficients: _containers.MessageMap[str, _operator_pb2.Coefficient]
    quadrature: _setup_pb2.Quadrature
    def __init__(self, setup: _Optional[str] = ..., expressions: _Optional[_Iterable[str]] = ..., coefficients: _Optional[_Mapping[str, _operator_pb2.Coefficient]] = ..., quadrature: _Optional[_Union[_setup_pb2.Quadrature, _Mapping]] = ...) -> None: ...

class IntegrateStep(_message.Message):
    __slots__ = ("setup", "terms", "coefficients", "quadrature")
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _operator_pb2.Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_operator_pb2.Coefficient, _Mapping]] = ...) -> None: ...
    SETUP_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    QUADRATURE_FIELD_NUMBER: _ClassVar[int]
    setup: str
    terms: _operator_pb2.Terms
    coefficients: _containers.MessageMap[str, _operator_pb2.Coefficient]
    quadrature: _setup_pb2.Quadrature
    def __init__(self, setup: _Optional[str] = ..., terms: _Optional[_Union[_operator_pb2.Terms, _Mapping]] = ..., coefficients: _Optional[_Mapping[str, _operator_pb2.Coefficient]] = ..., quadrature: _Optional[_Union[_setup_pb2.Quadrature, _Mapping]] = ...) -> None: ...

class IntegralStep(_message.Message):
    __slots__ = ("setup", "expressions", "coefficients", "quadrature", "regions", "on", "faces")
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _operator_pb2.Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_operator_pb2.Coefficient, _Mapping]] = ...) -> None: ...
    SETUP_FIELD_NUMBER: _ClassVar[int]
    EXPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    QUADRATURE_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    ON_FIELD_NUMBER: _ClassVar[int]
    FACES_FIELD_NUMBER: _ClassVar[int]
    setup: str
    expressions: _containers.RepeatedScalarFieldContainer[str]
    coefficients: _containers.MessageMap[str, _operator_pb2.Coefficient]
    quadrature: _setup_pb2.Quadrature
    regions: _containers.RepeatedScalarFieldContainer[str]
    on: _containers.RepeatedScalarFieldContainer[str]
    faces: _array_pb2.Indices
    def __init__(self, setup: _Optional[str] = ..., expressions: _Optional[_Iterable[str]] = ..., coefficients: _Optional[_Mapping[str, _operator_pb2.Coefficient]] = ..., quadrature: _Optional[_Union[_setup_pb2.Quadrature, _Mapping]] = ..., regions: _Optional[_Iterable[str]] = ..., on: _Optional[_Iterable[str]] = ..., faces: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ...) -> None: ...

class InterpolateStep(_message.Message):
    __slots__ = ("setup", "expression", "coefficients")
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _operator_pb2.Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_operator_pb2.Coefficient, _Mapping]] = ...) -> None: ...
    SETUP_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    setup: str
    expression: str
    coefficients: _containers.MessageMap[str, _operator_pb2.Coefficient]
    def __init__(self, setup: _Optional[str] = ..., expression: _Optional[str] = ..., coefficients: _Optional[_Mapping[str, _operator_pb2.Coefficient]] = ...) -> None: ...

class ConstrainStep(_message.Message):
    __slots__ = ("setup", "action")
    SETUP_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    setup: str
    action: ConstraintAction
    def __init__(self, setup: _Optional[str] = ..., action: _Optional[_Union[ConstraintAction, str]] = ...) -> None: ...

class ColoursStep(_message.Message):
    __slots__ = ("setup",)
    SETUP_FIELD_NUMBER: _ClassVar[int]
    setup: str
    def __init__(self, setup: _Optional[str] = ...) -> None: ...

class CombineStep(_message.Message):
    __slots__ = ("terms", "constant")
    TERMS_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    terms: _containers.RepeatedCompositeFieldContainer[Term]
    constant: float
    def __init__(self, terms: _Optional[_Iterable[_Union[Term, _Mapping]]] = ..., constant: _Optional[float] = ...) -> None: ...

class Term(_message.Message):
    __slots__ = ("array", "factor")
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    array: str
    factor: float
    def __init__(self, array: _Optional[str] = ..., factor: _Optional[float] = ...) -> None: ...

class PointwiseStep(_message.Message):
    __slots__ = ("expression", "arrays")
    class ArraysEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    expression: str
    arrays: _containers.ScalarMap[str, str]
    def __init__(self, expression: _Optional[str] = ..., arrays: _Optional[_Mapping[str, str]] = ...) -> None: ...

class DotStep(_message.Message):
    __slots__ = ("x", "y")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    x: str
    y: str
    def __init__(self, x: _Optional[str] = ..., y: _Optional[str] = ...) -> None: ...

class NormsStep(_message.Message):
    __slots__ = ("x",)
    X_FIELD_NUMBER: _ClassVar[int]
    x: str
    def __init__(self, x: _Optional[str] = ...) -> None: ...
