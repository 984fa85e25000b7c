from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import setup_pb2 as _setup_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Target(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TARGET_UNSPECIFIED: _ClassVar[Target]
    TARGET_UNIT_SIZE: _ClassVar[Target]
    TARGET_EQUAL_SIZE: _ClassVar[Target]
    TARGET_INITIAL_SIZE: _ClassVar[Target]

class Treatment(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TREATMENT_UNSPECIFIED: _ClassVar[Treatment]
    TREATMENT_UNUSED: _ClassVar[Treatment]
    TREATMENT_RECOMPUTED: _ClassVar[Treatment]
    TREATMENT_PER_CELL: _ClassVar[Treatment]
    TREATMENT_STORED: _ClassVar[Treatment]
TARGET_UNSPECIFIED: Target
TARGET_UNIT_SIZE: Target
TARGET_EQUAL_SIZE: Target
TARGET_INITIAL_SIZE: Target
TREATMENT_UNSPECIFIED: Treatment
TREATMENT_UNUSED: Treatment
TREATMENT_RECOMPUTED: Treatment
TREATMENT_PER_CELL: Treatment
TREATMENT_STORED: Treatment

class CreateOperatorRequest(_message.Message):
    __slots__ = ("session", "request_id", "setup", "helmholtz", "elasticity", "custom", "energy", "residual", "mesh_quality", "stored_hessian", "sum", "coefficients", "precision", "boundary")
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Coefficient, _Mapping]] = ...) -> None: ...
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    HELMHOLTZ_FIELD_NUMBER: _ClassVar[int]
    ELASTICITY_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_FIELD_NUMBER: _ClassVar[int]
    ENERGY_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    MESH_QUALITY_FIELD_NUMBER: _ClassVar[int]
    STORED_HESSIAN_FIELD_NUMBER: _ClassVar[int]
    SUM_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    session: str
    request_id: str
    setup: str
    helmholtz: Helmholtz
    elasticity: Elasticity
    custom: Terms
    energy: str
    residual: Terms
    mesh_quality: MeshQuality
    stored_hessian: StoredHessian
    sum: OperatorSum
    coefficients: _containers.MessageMap[str, Coefficient]
    precision: _array_pb2.ElementType
    boundary: _containers.RepeatedCompositeFieldContainer[BoundaryTerm]
    def __init__(self, session: _Optional[str] = ..., request_id: _Optional[str] = ..., setup: _Optional[str] = ..., helmholtz: _Optional[_Union[Helmholtz, _Mapping]] = ..., elasticity: _Optional[_Union[Elasticity, _Mapping]] = ..., custom: _Optional[_Union[Terms, _Mapping]] = ..., energy: _Optional[str] = ..., residual: _Optional[_Union[Terms, _Mapping]] = ..., mesh_quality: _Optional[_Union[MeshQuality, _Mapping]] = ..., stored_hessian: _Optional[_Union[StoredHessian, _Mapping]] = ..., sum: _Optional[_Union[OperatorSum, _Mapping]] = ..., coefficients: _Optional[_Mapping[str, Coefficient]] = ..., precision: _Optional[_Union[_array_pb2.ElementType, str]] = ..., boundary: _Optional[_Iterable[_Union[BoundaryTerm, _Mapping]]] = ...) -> None: ...

class OperatorSum(_message.Message):
    __slots__ = ("terms",)
    TERMS_FIELD_NUMBER: _ClassVar[int]
    terms: _containers.RepeatedCompositeFieldContainer[ScaledOperator]
    def __init__(self, terms: _Optional[_Iterable[_Union[ScaledOperator, _Mapping]]] = ...) -> None: ...

class ScaledOperator(_message.Message):
    __slots__ = ("operator", "factor")
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    operator: str
    factor: float
    def __init__(self, operator: _Optional[str] = ..., factor: _Optional[float] = ...) -> None: ...

class BoundaryTerm(_message.Message):
    __slots__ = ("on", "faces", "value")
    ON_FIELD_NUMBER: _ClassVar[int]
    FACES_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    faces: _array_pb2.Indices
    value: str
    def __init__(self, on: _Optional[_Iterable[str]] = ..., faces: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., value: _Optional[str] = ...) -> None: ...

class Helmholtz(_message.Message):
    __slots__ = ("diffusion", "advection", "mass")
    DIFFUSION_FIELD_NUMBER: _ClassVar[int]
    ADVECTION_FIELD_NUMBER: _ClassVar[int]
    MASS_FIELD_NUMBER: _ClassVar[int]
    diffusion: str
    advection: str
    mass: str
    def __init__(self, diffusion: _Optional[str] = ..., advection: _Optional[str] = ..., mass: _Optional[str] = ...) -> None: ...

class Elasticity(_message.Message):
    __slots__ = ("mu", "youngs_modulus", "poisson_ratio", "plane_stress")
    LAMBDA_FIELD_NUMBER: _ClassVar[int]
    MU_FIELD_NUMBER: _ClassVar[int]
    YOUNGS_MODULUS_FIELD_NUMBER: _ClassVar[int]
    POISSON_RATIO_FIELD_NUMBER: _ClassVar[int]
    PLANE_STRESS_FIELD_NUMBER: _ClassVar[int]
    mu: str
    youngs_modulus: str
    poisson_ratio: str
    plane_stress: bool
    def __init__(self, mu: _Optional[str] = ..., youngs_modulus: _Optional[str] = ..., poisson_ratio: _Optional[str] = ..., plane_stress: bool = ..., **kwargs) -> None: ...

class Terms(_message.Message):
    __slots__ = ("value", "flux")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    FLUX_FIELD_NUMBER: _ClassVar[int]
    value: str
    flux: str
    def __init__(self, value: _Optional[str] = ..., flux: _Optional[str] = ...) -> None: ...

class MeshQuality(_message.Message):
    __slots__ = ("metric", "gamma", "t0", "target", "size", "jacobians")
    METRIC_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    T0_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    JACOBIANS_FIELD_NUMBER: _ClassVar[int]
    metric: str
    gamma: float
    t0: float
    target: Target
    size: str
    jacobians: _array_pb2.Reals
    def __init__(self, metric: _Optional[str] = ..., gamma: _Optional[float] = ..., t0: _Optional[float] = ..., target: _Optional[_Union[Target, str]] = ..., size: _Optional[str] = ..., jacobians: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ...) -> None: ...

class StoredHessian(_message.Message):
    __slots__ = ("hessian", "jacobians")
    HESSIAN_FIELD_NUMBER: _ClassVar[int]
    JACOBIANS_FIELD_NUMBER: _ClassVar[int]
    hessian: _array_pb2.Reals
    jacobians: _array_pb2.Reals
    def __init__(self, hessian: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., jacobians: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ...) -> None: ...

class Coefficient(_message.Message):
    __slots__ = ("shape", "parameter", "per_cell", "per_point", "per_material", "field", "per_region")
    class PerMaterialEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: MaterialValue
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[MaterialValue, _Mapping]] = ...) -> None: ...
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_FIELD_NUMBER: _ClassVar[int]
    PER_CELL_FIELD_NUMBER: _ClassVar[int]
    PER_POINT_FIELD_NUMBER: _ClassVar[int]
    PER_MATERIAL_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    PER_REGION_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    parameter: _containers.RepeatedScalarFieldContainer[float]
    per_cell: _array_pb2.Reals
    per_point: _array_pb2.Reals
    per_material: _containers.MessageMap[int, MaterialValue]
    field: _array_pb2.Reals
    per_region: _containers.RepeatedCompositeFieldContainer[RegionValue]
    def __init__(self, shape: _Optional[_Iterable[int]] = ..., parameter: _Optional[_Iterable[float]] = ..., per_cell: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., per_point: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., per_material: _Optional[_Mapping[int, MaterialValue]] = ..., field: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., per_region: _Optional[_Iterable[_Union[RegionValue, _Mapping]]] = ...) -> None: ...

class RegionValue(_message.Message):
    __slots__ = ("on", "values")
    ON_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, on: _Optional[_Iterable[str]] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class MaterialValue(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class OperatorInfo(_message.Message):
    __slots__ = ("id", "setup", "precision", "symmetric", "mapping", "points", "weights", "inverse_jacobians", "stored_per_cell", "stored_per_point", "device_bytes")
    ID_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    SYMMETRIC_FIELD_NUMBER: _ClassVar[int]
    MAPPING_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    INVERSE_JACOBIANS_FIELD_NUMBER: _ClassVar[int]
    STORED_PER_CELL_FIELD_NUMBER: _ClassVar[int]
    STORED_PER_POINT_FIELD_NUMBER: _ClassVar[int]
    DEVICE_BYTES_FIELD_NUMBER: _ClassVar[int]
    id: str
    setup: str
    precision: _array_pb2.ElementType
    symmetric: bool
    mapping: _setup_pb2.Mapping
    points: Treatment
    weights: Treatment
    inverse_jacobians: Treatment
    stored_per_cell: int
    stored_per_point: int
    device_bytes: int
    def __init__(self, id: _Optional[str] = ..., setup: _Optional[str] = ..., precision: _Optional[_Union[_array_pb2.ElementType, str]] = ..., symmetric: bool = ..., mapping: _Optional[_Union[_setup_pb2.Mapping, str]] = ..., points: _Optional[_Union[Treatment, str]] = ..., weights: _Optional[_Union[Treatment, str]] = ..., inverse_jacobians: _Optional[_Union[Treatment, str]] = ..., stored_per_cell: _Optional[int] = ..., stored_per_point: _Optional[int] = ..., device_bytes: _Optional[int] = ...) -> None: ...

class CreateOperatorResponse(_message.Message):
    __slots__ = ("operator",)
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    operator: OperatorInfo
    def __init__(self, operator: _Optional[_Union[OperatorInfo, _Mapping]] = ...) -> None: ...

class UpdateOperatorRequest(_message.Message):
    __slots__ = ("session", "operator", "coefficients")
    class CoefficientsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Coefficient
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Coefficient, _Mapping]] = ...) -> None: ...
    SESSION_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    session: str
    operator: str
    coefficients: _containers.MessageMap[str, Coefficient]
    def __init__(self, session: _Optional[str] = ..., operator: _Optional[str] = ..., coefficients: _Optional[_Mapping[str, Coefficient]] = ...) -> None: ...

class UpdateOperatorResponse(_message.Message):
    __slots__ = ("operator",)
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    operator: OperatorInfo
    def __init__(self, operator: _Optional[_Union[OperatorInfo, _Mapping]] = ...) -> None: ...
