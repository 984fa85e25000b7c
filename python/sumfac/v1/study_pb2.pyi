from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import setup_pb2 as _setup_pb2
from sumfac.v1 import solver_pb2 as _solver_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Plane(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PLANE_UNSPECIFIED: _ClassVar[Plane]
    PLANE_STRAIN: _ClassVar[Plane]
    PLANE_STRESS: _ClassVar[Plane]
PLANE_UNSPECIFIED: Plane
PLANE_STRAIN: Plane
PLANE_STRESS: Plane

class Model(_message.Message):
    __slots__ = ("mesh", "degree", "quadrature_points", "physics", "material", "boundary")
    MESH_FIELD_NUMBER: _ClassVar[int]
    DEGREE_FIELD_NUMBER: _ClassVar[int]
    QUADRATURE_POINTS_FIELD_NUMBER: _ClassVar[int]
    PHYSICS_FIELD_NUMBER: _ClassVar[int]
    MATERIAL_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    mesh: str
    degree: int
    quadrature_points: int
    physics: Physics
    material: _containers.RepeatedCompositeFieldContainer[Material]
    boundary: _containers.RepeatedCompositeFieldContainer[Boundary]
    def __init__(self, mesh: _Optional[str] = ..., degree: _Optional[int] = ..., quadrature_points: _Optional[int] = ..., physics: _Optional[_Union[Physics, _Mapping]] = ..., material: _Optional[_Iterable[_Union[Material, _Mapping]]] = ..., boundary: _Optional[_Iterable[_Union[Boundary, _Mapping]]] = ...) -> None: ...

class Physics(_message.Message):
    __slots__ = ("kind", "values", "plane")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    KIND_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    PLANE_FIELD_NUMBER: _ClassVar[int]
    kind: str
    values: _containers.MessageMap[str, Value]
    plane: Plane
    def __init__(self, kind: _Optional[str] = ..., values: _Optional[_Mapping[str, Value]] = ..., plane: _Optional[_Union[Plane, str]] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ("text", "list", "rows")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    text: str
    list: _containers.RepeatedScalarFieldContainer[str]
    rows: _containers.RepeatedCompositeFieldContainer[Row]
    def __init__(self, text: _Optional[str] = ..., list: _Optional[_Iterable[str]] = ..., rows: _Optional[_Iterable[_Union[Row, _Mapping]]] = ...) -> None: ...

class Row(_message.Message):
    __slots__ = ("list",)
    LIST_FIELD_NUMBER: _ClassVar[int]
    list: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, list: _Optional[_Iterable[str]] = ...) -> None: ...

class Material(_message.Message):
    __slots__ = ("on", "values")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    ON_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    values: _containers.MessageMap[str, Value]
    def __init__(self, on: _Optional[_Iterable[str]] = ..., values: _Optional[_Mapping[str, Value]] = ...) -> None: ...

class Boundary(_message.Message):
    __slots__ = ("on", "dirichlet", "dirichlet_components", "values")
    class DirichletComponentsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    ON_FIELD_NUMBER: _ClassVar[int]
    DIRICHLET_FIELD_NUMBER: _ClassVar[int]
    DIRICHLET_COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    dirichlet: Value
    dirichlet_components: _containers.MessageMap[str, Value]
    values: _containers.MessageMap[str, Value]
    def __init__(self, on: _Optional[_Iterable[str]] = ..., dirichlet: _Optional[_Union[Value, _Mapping]] = ..., dirichlet_components: _Optional[_Mapping[str, Value]] = ..., values: _Optional[_Mapping[str, Value]] = ...) -> None: ...

class Study(_message.Message):
    __slots__ = ("static_study", "solver", "probes", "integral")
    STATIC_STUDY_FIELD_NUMBER: _ClassVar[int]
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    PROBES_FIELD_NUMBER: _ClassVar[int]
    INTEGRAL_FIELD_NUMBER: _ClassVar[int]
    static_study: StaticStudy
    solver: SolverSettings
    probes: _containers.RepeatedCompositeFieldContainer[Point]
    integral: _containers.RepeatedCompositeFieldContainer[Integral]
    def __init__(self, static_study: _Optional[_Union[StaticStudy, _Mapping]] = ..., solver: _Optional[_Union[SolverSettings, _Mapping]] = ..., probes: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., integral: _Optional[_Iterable[_Union[Integral, _Mapping]]] = ...) -> None: ...

class StaticStudy(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SolverSettings(_message.Message):
    __slots__ = ("method", "preconditioner", "tolerance", "max_iterations", "deterministic")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    PRECONDITIONER_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    MAX_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    method: _solver_pb2.Method
    preconditioner: _solver_pb2.Preconditioner
    tolerance: float
    max_iterations: int
    deterministic: bool
    def __init__(self, method: _Optional[_Union[_solver_pb2.Method, str]] = ..., preconditioner: _Optional[_Union[_solver_pb2.Preconditioner, str]] = ..., tolerance: _Optional[float] = ..., max_iterations: _Optional[int] = ..., deterministic: bool = ...) -> None: ...

class Point(_message.Message):
    __slots__ = ("at",)
    AT_FIELD_NUMBER: _ClassVar[int]
    at: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, at: _Optional[_Iterable[float]] = ...) -> None: ...

class Integral(_message.Message):
    __slots__ = ("name", "of", "region", "boundary")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OF_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    name: str
    of: Value
    region: _containers.RepeatedScalarFieldContainer[str]
    boundary: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., of: _Optional[_Union[Value, _Mapping]] = ..., region: _Optional[_Iterable[str]] = ..., boundary: _Optional[_Iterable[str]] = ...) -> None: ...

class RunStudyRequest(_message.Message):
    __slots__ = ("session", "model", "study")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    session: str
    model: Model
    study: Study
    def __init__(self, session: _Optional[str] = ..., model: _Optional[_Union[Model, _Mapping]] = ..., study: _Optional[_Union[Study, _Mapping]] = ...) -> None: ...

class RunStudyResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: StudyUpdate
    def __init__(self, result: _Optional[_Union[StudyUpdate, _Mapping]] = ...) -> None: ...

class StudyUpdate(_message.Message):
    __slots__ = ("progress", "report", "last")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    progress: _array_pb2.Progress
    report: StudyReport
    last: bool
    def __init__(self, progress: _Optional[_Union[_array_pb2.Progress, _Mapping]] = ..., report: _Optional[_Union[StudyReport, _Mapping]] = ..., last: bool = ...) -> None: ...

class StudyReport(_message.Message):
    __slots__ = ("setup", "solution", "summary", "n_dofs", "volume", "integral", "l2_norm", "reactions", "peak_von_mises", "probes", "integrals", "warnings", "outputs")
    class IntegralsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Numbers
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Numbers, _Mapping]] = ...) -> None: ...
    SETUP_FIELD_NUMBER: _ClassVar[int]
    SOLUTION_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    N_DOFS_FIELD_NUMBER: _ClassVar[int]
    VOLUME_FIELD_NUMBER: _ClassVar[int]
    INTEGRAL_FIELD_NUMBER: _ClassVar[int]
    L2_NORM_FIELD_NUMBER: _ClassVar[int]
    REACTIONS_FIELD_NUMBER: _ClassVar[int]
    PEAK_VON_MISES_FIELD_NUMBER: _ClassVar[int]
    PROBES_FIELD_NUMBER: _ClassVar[int]
    INTEGRALS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    setup: _setup_pb2.SetupInfo
    solution: _array_pb2.ArrayInfo
    summary: _array_pb2.SolveSummary
    n_dofs: int
    volume: float
    integral: _containers.RepeatedScalarFieldContainer[float]
    l2_norm: float
    reactions: _containers.RepeatedCompositeFieldContainer[Reaction]
    peak_von_mises: float
    probes: _containers.RepeatedCompositeFieldContainer[Probe]
    integrals: _containers.MessageMap[str, Numbers]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, setup: _Optional[_Union[_setup_pb2.SetupInfo, _Mapping]] = ..., solution: _Optional[_Union[_array_pb2.ArrayInfo, _Mapping]] = ..., summary: _Optional[_Union[_array_pb2.SolveSummary, _Mapping]] = ..., n_dofs: _Optional[int] = ..., volume: _Optional[float] = ..., integral: _Optional[_Iterable[float]] = ..., l2_norm: _Optional[float] = ..., reactions: _Optional[_Iterable[_Union[Reaction, _Mapping]]] = ..., peak_von_mises: _Optional[float] = ..., probes: _Optional[_Iterable[_Union[Probe, _Mapping]]] = ..., integrals: _Optional[_Mapping[str, Numbers]] = ..., warnings: _Optional[_Iterable[str]] = ..., outputs: _Optional[_Iterable[str]] = ...) -> None: ...

class Reaction(_message.Message):
    __slots__ = ("on", "value")
    ON_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    value: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, on: _Optional[_Iterable[str]] = ..., value: _Optional[_Iterable[float]] = ...) -> None: ...

class Probe(_message.Message):
    __slots__ = ("at", "value")
    AT_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    at: _containers.RepeatedScalarFieldContainer[float]
    value: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, at: _Optional[_Iterable[float]] = ..., value: _Optional[_Iterable[float]] = ...) -> None: ...

class Numbers(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class ReadProblemRequest(_message.Message):
    __slots__ = ("session", "toml", "json")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TOML_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    session: str
    toml: str
    json: str
    def __init__(self, session: _Optional[str] = ..., toml: _Optional[str] = ..., json: _Optional[str] = ...) -> None: ...

class ReadProblemResponse(_message.Message):
    __slots__ = ("problem",)
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    problem: Problem
    def __init__(self, problem: _Optional[_Union[Problem, _Mapping]] = ...) -> None: ...

class Problem(_message.Message):
    __slots__ = ("mesh_path", "split_simplices", "repair", "refinements", "refine", "model", "study")
    MESH_PATH_FIELD_NUMBER: _ClassVar[int]
    SPLIT_SIMPLICES_FIELD_NUMBER: _ClassVar[int]
    REPAIR_FIELD_NUMBER: _ClassVar[int]
    REFINEMENTS_FIELD_NUMBER: _ClassVar[int]
    REFINE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    mesh_path: str
    split_simplices: bool
    repair: bool
    refinements: int
    refine: _containers.RepeatedCompositeFieldContainer[Regions]
    model: Model
    study: Study
    def __init__(self, mesh_path: _Optional[str] = ..., split_simplices: bool = ..., repair: bool = ..., refinements: _Optional[int] = ..., refine: _Optional[_Iterable[_Union[Regions, _Mapping]]] = ..., model: _Optional[_Union[Model, _Mapping]] = ..., study: _Optional[_Union[Study, _Mapping]] = ...) -> None: ...

class Regions(_message.Message):
    __slots__ = ("on",)
    ON_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, on: _Optional[_Iterable[str]] = ...) -> None: ...
