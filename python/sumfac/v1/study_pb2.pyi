from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import compute_pb2 as _compute_pb2
from sumfac.v1 import dynamics_pb2 as _dynamics_pb2
from sumfac.v1 import mesh_pb2 as _mesh_pb2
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
    PLANE_AXISYMMETRIC: _ClassVar[Plane]
PLANE_UNSPECIFIED: Plane
PLANE_STRAIN: Plane
PLANE_STRESS: Plane
PLANE_AXISYMMETRIC: Plane

class Model(_message.Message):
    __slots__ = ("mesh", "degree", "quadrature_points", "physics", "material", "boundary", "heat")
    MESH_FIELD_NUMBER: _ClassVar[int]
    DEGREE_FIELD_NUMBER: _ClassVar[int]
    QUADRATURE_POINTS_FIELD_NUMBER: _ClassVar[int]
    PHYSICS_FIELD_NUMBER: _ClassVar[int]
    MATERIAL_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    HEAT_FIELD_NUMBER: _ClassVar[int]
    mesh: str
    degree: int
    quadrature_points: int
    physics: Physics
    material: _containers.RepeatedCompositeFieldContainer[Material]
    boundary: _containers.RepeatedCompositeFieldContainer[Boundary]
    heat: Heat
    def __init__(self, mesh: _Optional[str] = ..., degree: _Optional[int] = ..., quadrature_points: _Optional[int] = ..., physics: _Optional[_Union[Physics, _Mapping]] = ..., material: _Optional[_Iterable[_Union[Material, _Mapping]]] = ..., boundary: _Optional[_Iterable[_Union[Boundary, _Mapping]]] = ..., heat: _Optional[_Union[Heat, _Mapping]] = ...) -> None: ...

class Heat(_message.Message):
    __slots__ = ("values", "material", "boundary")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    VALUES_FIELD_NUMBER: _ClassVar[int]
    MATERIAL_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    values: _containers.MessageMap[str, Value]
    material: _containers.RepeatedCompositeFieldContainer[Material]
    boundary: _containers.RepeatedCompositeFieldContainer[Boundary]
    def __init__(self, values: _Optional[_Mapping[str, Value]] = ..., material: _Optional[_Iterable[_Union[Material, _Mapping]]] = ..., boundary: _Optional[_Iterable[_Union[Boundary, _Mapping]]] = ...) -> None: ...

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
    __slots__ = ("static_study", "modes", "time", "solver", "probes", "integral", "probe", "extreme", "degrees", "adapt")
    STATIC_STUDY_FIELD_NUMBER: _ClassVar[int]
    MODES_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    PROBES_FIELD_NUMBER: _ClassVar[int]
    INTEGRAL_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    EXTREME_FIELD_NUMBER: _ClassVar[int]
    DEGREES_FIELD_NUMBER: _ClassVar[int]
    ADAPT_FIELD_NUMBER: _ClassVar[int]
    static_study: StaticStudy
    modes: ModalStudy
    time: TimeStudy
    solver: SolverSettings
    probes: _containers.RepeatedCompositeFieldContainer[Point]
    integral: _containers.RepeatedCompositeFieldContainer[Integral]
    probe: _containers.RepeatedCompositeFieldContainer[NamedProbe]
    extreme: _containers.RepeatedCompositeFieldContainer[Extreme]
    degrees: _containers.RepeatedScalarFieldContainer[int]
    adapt: Adaptivity
    def __init__(self, static_study: _Optional[_Union[StaticStudy, _Mapping]] = ..., modes: _Optional[_Union[ModalStudy, _Mapping]] = ..., time: _Optional[_Union[TimeStudy, _Mapping]] = ..., solver: _Optional[_Union[SolverSettings, _Mapping]] = ..., probes: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., integral: _Optional[_Iterable[_Union[Integral, _Mapping]]] = ..., probe: _Optional[_Iterable[_Union[NamedProbe, _Mapping]]] = ..., extreme: _Optional[_Iterable[_Union[Extreme, _Mapping]]] = ..., degrees: _Optional[_Iterable[int]] = ..., adapt: _Optional[_Union[Adaptivity, _Mapping]] = ...) -> None: ...

class StaticStudy(_message.Message):
    __slots__ = ("case",)
    CASE_FIELD_NUMBER: _ClassVar[int]
    case: _containers.RepeatedCompositeFieldContainer[LoadCase]
    def __init__(self, case: _Optional[_Iterable[_Union[LoadCase, _Mapping]]] = ...) -> None: ...

class LoadCase(_message.Message):
    __slots__ = ("name", "values", "boundary")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.MessageMap[str, Value]
    boundary: _containers.RepeatedCompositeFieldContainer[Boundary]
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Mapping[str, Value]] = ..., boundary: _Optional[_Iterable[_Union[Boundary, _Mapping]]] = ...) -> None: ...

class ModalStudy(_message.Message):
    __slots__ = ("count", "buckling")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    BUCKLING_FIELD_NUMBER: _ClassVar[int]
    count: int
    buckling: bool
    def __init__(self, count: _Optional[int] = ..., buckling: bool = ...) -> None: ...

class TimeStudy(_message.Message):
    __slots__ = ("span", "initial", "initial_velocity", "rayleigh")
    SPAN_FIELD_NUMBER: _ClassVar[int]
    INITIAL_FIELD_NUMBER: _ClassVar[int]
    INITIAL_VELOCITY_FIELD_NUMBER: _ClassVar[int]
    RAYLEIGH_FIELD_NUMBER: _ClassVar[int]
    span: _dynamics_pb2.TimeSpan
    initial: Value
    initial_velocity: Value
    rayleigh: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, span: _Optional[_Union[_dynamics_pb2.TimeSpan, _Mapping]] = ..., initial: _Optional[_Union[Value, _Mapping]] = ..., initial_velocity: _Optional[_Union[Value, _Mapping]] = ..., rayleigh: _Optional[_Iterable[float]] = ...) -> None: ...

class Adaptivity(_message.Message):
    __slots__ = ("tolerance", "max_rounds", "max_dofs")
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    MAX_ROUNDS_FIELD_NUMBER: _ClassVar[int]
    MAX_DOFS_FIELD_NUMBER: _ClassVar[int]
    tolerance: float
    max_rounds: int
    max_dofs: int
    def __init__(self, tolerance: _Optional[float] = ..., max_rounds: _Optional[int] = ..., max_dofs: _Optional[int] = ...) -> None: ...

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

class NamedProbe(_message.Message):
    __slots__ = ("name", "at", "of", "region")
    NAME_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    OF_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    name: str
    at: _containers.RepeatedScalarFieldContainer[float]
    of: Value
    region: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., at: _Optional[_Iterable[float]] = ..., of: _Optional[_Union[Value, _Mapping]] = ..., region: _Optional[_Iterable[str]] = ...) -> None: ...

class Extreme(_message.Message):
    __slots__ = ("name", "of", "region")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OF_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    name: str
    of: Value
    region: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., of: _Optional[_Union[Value, _Mapping]] = ..., region: _Optional[_Iterable[str]] = ...) -> None: ...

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
    __slots__ = ("progress", "report", "last", "stage")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    progress: _array_pb2.Progress
    report: StudyReport
    last: bool
    stage: str
    def __init__(self, progress: _Optional[_Union[_array_pb2.Progress, _Mapping]] = ..., report: _Optional[_Union[StudyReport, _Mapping]] = ..., last: bool = ..., stage: _Optional[str] = ...) -> None: ...

class StudyReport(_message.Message):
    __slots__ = ("setup", "solution", "summary", "n_dofs", "volume", "integral", "l2_norm", "reactions", "peak_von_mises", "probes", "integrals", "warnings", "outputs", "peak", "probe", "extremes", "balance", "error_estimate", "time", "kinetic_energy", "load_steps", "load_share", "name", "cases", "modes", "eigenvalues", "frequencies", "load_factors", "states", "history", "rounds", "singularity", "mesh", "failure", "fields")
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
    PEAK_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    EXTREMES_FIELD_NUMBER: _ClassVar[int]
    BALANCE_FIELD_NUMBER: _ClassVar[int]
    ERROR_ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    KINETIC_ENERGY_FIELD_NUMBER: _ClassVar[int]
    LOAD_STEPS_FIELD_NUMBER: _ClassVar[int]
    LOAD_SHARE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    MODES_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    FREQUENCIES_FIELD_NUMBER: _ClassVar[int]
    LOAD_FACTORS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    SINGULARITY_FIELD_NUMBER: _ClassVar[int]
    MESH_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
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
    peak: Extremum
    probe: _containers.RepeatedCompositeFieldContainer[Probe]
    extremes: _containers.RepeatedCompositeFieldContainer[Extremes]
    balance: Balance
    error_estimate: float
    time: float
    kinetic_energy: float
    load_steps: int
    load_share: float
    name: str
    cases: _containers.RepeatedCompositeFieldContainer[StudyReport]
    modes: _containers.RepeatedCompositeFieldContainer[StudyReport]
    eigenvalues: _containers.RepeatedScalarFieldContainer[float]
    frequencies: _containers.RepeatedScalarFieldContainer[float]
    load_factors: _containers.RepeatedScalarFieldContainer[float]
    states: _containers.RepeatedCompositeFieldContainer[StudyReport]
    history: History
    rounds: _containers.RepeatedCompositeFieldContainer[StudyReport]
    singularity: bool
    mesh: _mesh_pb2.MeshInfo
    failure: str
    fields: _containers.RepeatedCompositeFieldContainer[_compute_pb2.VtuField]
    def __init__(self, setup: _Optional[_Union[_setup_pb2.SetupInfo, _Mapping]] = ..., solution: _Optional[_Union[_array_pb2.ArrayInfo, _Mapping]] = ..., summary: _Optional[_Union[_array_pb2.SolveSummary, _Mapping]] = ..., n_dofs: _Optional[int] = ..., volume: _Optional[float] = ..., integral: _Optional[_Iterable[float]] = ..., l2_norm: _Optional[float] = ..., reactions: _Optional[_Iterable[_Union[Reaction, _Mapping]]] = ..., peak_von_mises: _Optional[float] = ..., probes: _Optional[_Iterable[_Union[Probe, _Mapping]]] = ..., integrals: _Optional[_Mapping[str, Numbers]] = ..., warnings: _Optional[_Iterable[str]] = ..., outputs: _Optional[_Iterable[str]] = ..., peak: _Optional[_Union[Extremum, _Mapping]] = ..., probe: _Optional[_Iterable[_Union[Probe, _Mapping]]] = ..., extremes: _Optional[_Iterable[_Union[Extremes, _Mapping]]] = ..., balance: _Optional[_Union[Balance, _Mapping]] = ..., error_estimate: _Optional[float] = ..., time: _Optional[float] = ..., kinetic_energy: _Optional[float] = ..., load_steps: _Optional[int] = ..., load_share: _Optional[float] = ..., name: _Optional[str] = ..., cases: _Optional[_Iterable[_Union[StudyReport, _Mapping]]] = ..., modes: _Optional[_Iterable[_Union[StudyReport, _Mapping]]] = ..., eigenvalues: _Optional[_Iterable[float]] = ..., frequencies: _Optional[_Iterable[float]] = ..., load_factors: _Optional[_Iterable[float]] = ..., states: _Optional[_Iterable[_Union[StudyReport, _Mapping]]] = ..., history: _Optional[_Union[History, _Mapping]] = ..., rounds: _Optional[_Iterable[_Union[StudyReport, _Mapping]]] = ..., singularity: bool = ..., mesh: _Optional[_Union[_mesh_pb2.MeshInfo, _Mapping]] = ..., failure: _Optional[str] = ..., fields: _Optional[_Iterable[_Union[_compute_pb2.VtuField, _Mapping]]] = ...) -> None: ...

class History(_message.Message):
    __slots__ = ("columns", "values", "steps", "rejected_steps")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    REJECTED_STEPS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    values: _array_pb2.ArrayInfo
    steps: int
    rejected_steps: int
    def __init__(self, columns: _Optional[_Iterable[str]] = ..., values: _Optional[_Union[_array_pb2.ArrayInfo, _Mapping]] = ..., steps: _Optional[int] = ..., rejected_steps: _Optional[int] = ...) -> None: ...

class Extremum(_message.Message):
    __slots__ = ("value", "at", "region")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    value: float
    at: _containers.RepeatedScalarFieldContainer[float]
    region: str
    def __init__(self, value: _Optional[float] = ..., at: _Optional[_Iterable[float]] = ..., region: _Optional[str] = ...) -> None: ...

class Extremes(_message.Message):
    __slots__ = ("name", "min", "max")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    name: str
    min: Extremum
    max: Extremum
    def __init__(self, name: _Optional[str] = ..., min: _Optional[_Union[Extremum, _Mapping]] = ..., max: _Optional[_Union[Extremum, _Mapping]] = ...) -> None: ...

class Balance(_message.Message):
    __slots__ = ("body", "boundaries", "supports", "absorbed", "imbalance")
    BODY_FIELD_NUMBER: _ClassVar[int]
    BOUNDARIES_FIELD_NUMBER: _ClassVar[int]
    SUPPORTS_FIELD_NUMBER: _ClassVar[int]
    ABSORBED_FIELD_NUMBER: _ClassVar[int]
    IMBALANCE_FIELD_NUMBER: _ClassVar[int]
    body: _containers.RepeatedScalarFieldContainer[float]
    boundaries: _containers.RepeatedCompositeFieldContainer[BoundaryFlow]
    supports: _containers.RepeatedScalarFieldContainer[float]
    absorbed: _containers.RepeatedScalarFieldContainer[float]
    imbalance: float
    def __init__(self, body: _Optional[_Iterable[float]] = ..., boundaries: _Optional[_Iterable[_Union[BoundaryFlow, _Mapping]]] = ..., supports: _Optional[_Iterable[float]] = ..., absorbed: _Optional[_Iterable[float]] = ..., imbalance: _Optional[float] = ...) -> None: ...

class BoundaryFlow(_message.Message):
    __slots__ = ("on", "key", "value")
    ON_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    key: str
    value: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, on: _Optional[_Iterable[str]] = ..., key: _Optional[str] = ..., value: _Optional[_Iterable[float]] = ...) -> None: ...

class Reaction(_message.Message):
    __slots__ = ("on", "value", "moment")
    ON_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    MOMENT_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    value: _containers.RepeatedScalarFieldContainer[float]
    moment: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, on: _Optional[_Iterable[str]] = ..., value: _Optional[_Iterable[float]] = ..., moment: _Optional[_Iterable[float]] = ...) -> None: ...

class Probe(_message.Message):
    __slots__ = ("at", "value", "stress", "von_mises", "flux", "name")
    AT_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    STRESS_FIELD_NUMBER: _ClassVar[int]
    VON_MISES_FIELD_NUMBER: _ClassVar[int]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    at: _containers.RepeatedScalarFieldContainer[float]
    value: _containers.RepeatedScalarFieldContainer[float]
    stress: _containers.RepeatedScalarFieldContainer[float]
    von_mises: float
    flux: _containers.RepeatedScalarFieldContainer[float]
    name: str
    def __init__(self, at: _Optional[_Iterable[float]] = ..., value: _Optional[_Iterable[float]] = ..., stress: _Optional[_Iterable[float]] = ..., von_mises: _Optional[float] = ..., flux: _Optional[_Iterable[float]] = ..., name: _Optional[str] = ...) -> None: ...

class Numbers(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class ReadProblemRequest(_message.Message):
    __slots__ = ("session", "toml", "json", "line_of")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TOML_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    LINE_OF_FIELD_NUMBER: _ClassVar[int]
    session: str
    toml: str
    json: str
    line_of: str
    def __init__(self, session: _Optional[str] = ..., toml: _Optional[str] = ..., json: _Optional[str] = ..., line_of: _Optional[str] = ...) -> None: ...

class ReadProblemResponse(_message.Message):
    __slots__ = ("problem", "line")
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    problem: Problem
    line: int
    def __init__(self, problem: _Optional[_Union[Problem, _Mapping]] = ..., line: _Optional[int] = ...) -> None: ...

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
