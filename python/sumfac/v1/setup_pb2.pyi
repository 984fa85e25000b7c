from sumfac.v1 import array_pb2 as _array_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CellShape(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CELL_SHAPE_UNSPECIFIED: _ClassVar[CellShape]
    CELL_SHAPE_SEGMENT: _ClassVar[CellShape]
    CELL_SHAPE_TRIANGLE: _ClassVar[CellShape]
    CELL_SHAPE_QUADRILATERAL: _ClassVar[CellShape]
    CELL_SHAPE_TETRAHEDRON: _ClassVar[CellShape]
    CELL_SHAPE_PYRAMID: _ClassVar[CellShape]
    CELL_SHAPE_PRISM: _ClassVar[CellShape]
    CELL_SHAPE_HEXAHEDRON: _ClassVar[CellShape]

class Assembly(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ASSEMBLY_UNSPECIFIED: _ClassVar[Assembly]
    ASSEMBLY_ATOMICS: _ClassVar[Assembly]
    ASSEMBLY_COLOURING: _ClassVar[Assembly]

class Mapping(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MAPPING_UNSPECIFIED: _ClassVar[Mapping]
    MAPPING_WITHIN_CELLS: _ClassVar[Mapping]
    MAPPING_ACROSS_CELLS: _ClassVar[Mapping]

class Geometry(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GEOMETRY_UNSPECIFIED: _ClassVar[Geometry]
    GEOMETRY_AFFINE: _ClassVar[Geometry]
    GEOMETRY_MULTILINEAR: _ClassVar[Geometry]
    GEOMETRY_QUADRATIC: _ClassVar[Geometry]
    GEOMETRY_CURVED: _ClassVar[Geometry]
CELL_SHAPE_UNSPECIFIED: CellShape
CELL_SHAPE_SEGMENT: CellShape
CELL_SHAPE_TRIANGLE: CellShape
CELL_SHAPE_QUADRILATERAL: CellShape
CELL_SHAPE_TETRAHEDRON: CellShape
CELL_SHAPE_PYRAMID: CellShape
CELL_SHAPE_PRISM: CellShape
CELL_SHAPE_HEXAHEDRON: CellShape
ASSEMBLY_UNSPECIFIED: Assembly
ASSEMBLY_ATOMICS: Assembly
ASSEMBLY_COLOURING: Assembly
MAPPING_UNSPECIFIED: Mapping
MAPPING_WITHIN_CELLS: Mapping
MAPPING_ACROSS_CELLS: Mapping
GEOMETRY_UNSPECIFIED: Geometry
GEOMETRY_AFFINE: Geometry
GEOMETRY_MULTILINEAR: Geometry
GEOMETRY_QUADRATIC: Geometry
GEOMETRY_CURVED: Geometry

class CreateSetupRequest(_message.Message):
    __slots__ = ("session", "request_id", "box", "cells", "mesh_id", "degree", "basis_nodes", "quadrature", "constraints", "components", "interleaved", "assembly", "mapping", "dry_run", "dirichlet", "allow_tangled")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    MESH_ID_FIELD_NUMBER: _ClassVar[int]
    DEGREE_FIELD_NUMBER: _ClassVar[int]
    BASIS_NODES_FIELD_NUMBER: _ClassVar[int]
    QUADRATURE_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    INTERLEAVED_FIELD_NUMBER: _ClassVar[int]
    ASSEMBLY_FIELD_NUMBER: _ClassVar[int]
    MAPPING_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    DIRICHLET_FIELD_NUMBER: _ClassVar[int]
    ALLOW_TANGLED_FIELD_NUMBER: _ClassVar[int]
    session: str
    request_id: str
    box: BoxMesh
    cells: CellMesh
    mesh_id: str
    degree: int
    basis_nodes: _containers.RepeatedScalarFieldContainer[float]
    quadrature: Quadrature
    constraints: Constraints
    components: int
    interleaved: bool
    assembly: Assembly
    mapping: Mapping
    dry_run: bool
    dirichlet: _containers.RepeatedCompositeFieldContainer[Dirichlet]
    allow_tangled: bool
    def __init__(self, session: _Optional[str] = ..., request_id: _Optional[str] = ..., box: _Optional[_Union[BoxMesh, _Mapping]] = ..., cells: _Optional[_Union[CellMesh, _Mapping]] = ..., mesh_id: _Optional[str] = ..., degree: _Optional[int] = ..., basis_nodes: _Optional[_Iterable[float]] = ..., quadrature: _Optional[_Union[Quadrature, _Mapping]] = ..., constraints: _Optional[_Union[Constraints, _Mapping]] = ..., components: _Optional[int] = ..., interleaved: bool = ..., assembly: _Optional[_Union[Assembly, str]] = ..., mapping: _Optional[_Union[Mapping, str]] = ..., dry_run: bool = ..., dirichlet: _Optional[_Iterable[_Union[Dirichlet, _Mapping]]] = ..., allow_tangled: bool = ...) -> None: ...

class Dirichlet(_message.Message):
    __slots__ = ("on", "value", "components")
    ON_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    on: _containers.RepeatedScalarFieldContainer[str]
    value: str
    components: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, on: _Optional[_Iterable[str]] = ..., value: _Optional[str] = ..., components: _Optional[_Iterable[int]] = ...) -> None: ...

class BoxMesh(_message.Message):
    __slots__ = ("cells", "lower", "upper", "distortion", "seed", "kershaw", "geometry_degree", "bend", "dirichlet", "shape")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    LOWER_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    DISTORTION_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    KERSHAW_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_DEGREE_FIELD_NUMBER: _ClassVar[int]
    BEND_FIELD_NUMBER: _ClassVar[int]
    DIRICHLET_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    cells: _containers.RepeatedScalarFieldContainer[int]
    lower: _containers.RepeatedScalarFieldContainer[float]
    upper: _containers.RepeatedScalarFieldContainer[float]
    distortion: float
    seed: int
    kershaw: float
    geometry_degree: int
    bend: float
    dirichlet: bool
    shape: CellShape
    def __init__(self, cells: _Optional[_Iterable[int]] = ..., lower: _Optional[_Iterable[float]] = ..., upper: _Optional[_Iterable[float]] = ..., distortion: _Optional[float] = ..., seed: _Optional[int] = ..., kershaw: _Optional[float] = ..., geometry_degree: _Optional[int] = ..., bend: _Optional[float] = ..., dirichlet: bool = ..., shape: _Optional[_Union[CellShape, str]] = ...) -> None: ...

class ShapeCount(_message.Message):
    __slots__ = ("shape", "n_cells")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    N_CELLS_FIELD_NUMBER: _ClassVar[int]
    shape: CellShape
    n_cells: int
    def __init__(self, shape: _Optional[_Union[CellShape, str]] = ..., n_cells: _Optional[int] = ...) -> None: ...

class CellMesh(_message.Message):
    __slots__ = ("dim", "geometry_degree", "cell_nodes", "cell_dofs", "n_dofs", "periodic", "materials", "n_cells", "shape", "shapes")
    DIM_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_DEGREE_FIELD_NUMBER: _ClassVar[int]
    CELL_NODES_FIELD_NUMBER: _ClassVar[int]
    CELL_DOFS_FIELD_NUMBER: _ClassVar[int]
    N_DOFS_FIELD_NUMBER: _ClassVar[int]
    PERIODIC_FIELD_NUMBER: _ClassVar[int]
    MATERIALS_FIELD_NUMBER: _ClassVar[int]
    N_CELLS_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    dim: int
    geometry_degree: int
    cell_nodes: _array_pb2.Reals
    cell_dofs: _array_pb2.Indices
    n_dofs: int
    periodic: bool
    materials: _array_pb2.Indices
    n_cells: int
    shape: CellShape
    shapes: _array_pb2.Indices
    def __init__(self, dim: _Optional[int] = ..., geometry_degree: _Optional[int] = ..., cell_nodes: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., cell_dofs: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., n_dofs: _Optional[int] = ..., periodic: bool = ..., materials: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., n_cells: _Optional[int] = ..., shape: _Optional[_Union[CellShape, str]] = ..., shapes: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ...) -> None: ...

class Quadrature(_message.Message):
    __slots__ = ("gauss", "lobatto", "points", "weights")
    GAUSS_FIELD_NUMBER: _ClassVar[int]
    LOBATTO_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    gauss: int
    lobatto: int
    points: _containers.RepeatedScalarFieldContainer[float]
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, gauss: _Optional[int] = ..., lobatto: _Optional[int] = ..., points: _Optional[_Iterable[float]] = ..., weights: _Optional[_Iterable[float]] = ...) -> None: ...

class Constraints(_message.Message):
    __slots__ = ("dofs", "offsets", "columns", "weights", "inhomogeneities")
    DOFS_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    INHOMOGENEITIES_FIELD_NUMBER: _ClassVar[int]
    dofs: _array_pb2.Indices
    offsets: _array_pb2.Indices
    columns: _array_pb2.Indices
    weights: _array_pb2.Reals
    inhomogeneities: _array_pb2.Reals
    def __init__(self, dofs: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., offsets: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., columns: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., weights: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., inhomogeneities: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ...) -> None: ...

class SetupInfo(_message.Message):
    __slots__ = ("id", "dim", "degree", "components", "n_cells", "n_dofs", "vector_length", "n_constrained", "points_per_cell", "geometry", "n_colours", "device_bytes", "n_hanging", "shapes", "n_affine_cells")
    ID_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    DEGREE_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    N_CELLS_FIELD_NUMBER: _ClassVar[int]
    N_DOFS_FIELD_NUMBER: _ClassVar[int]
    VECTOR_LENGTH_FIELD_NUMBER: _ClassVar[int]
    N_CONSTRAINED_FIELD_NUMBER: _ClassVar[int]
    POINTS_PER_CELL_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_FIELD_NUMBER: _ClassVar[int]
    N_COLOURS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_BYTES_FIELD_NUMBER: _ClassVar[int]
    N_HANGING_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    N_AFFINE_CELLS_FIELD_NUMBER: _ClassVar[int]
    id: str
    dim: int
    degree: int
    components: int
    n_cells: int
    n_dofs: int
    vector_length: int
    n_constrained: int
    points_per_cell: int
    geometry: Geometry
    n_colours: int
    device_bytes: int
    n_hanging: int
    shapes: _containers.RepeatedCompositeFieldContainer[ShapeCount]
    n_affine_cells: int
    def __init__(self, id: _Optional[str] = ..., dim: _Optional[int] = ..., degree: _Optional[int] = ..., components: _Optional[int] = ..., n_cells: _Optional[int] = ..., n_dofs: _Optional[int] = ..., vector_length: _Optional[int] = ..., n_constrained: _Optional[int] = ..., points_per_cell: _Optional[int] = ..., geometry: _Optional[_Union[Geometry, str]] = ..., n_colours: _Optional[int] = ..., device_bytes: _Optional[int] = ..., n_hanging: _Optional[int] = ..., shapes: _Optional[_Iterable[_Union[ShapeCount, _Mapping]]] = ..., n_affine_cells: _Optional[int] = ...) -> None: ...

class CreateSetupResponse(_message.Message):
    __slots__ = ("setup", "estimate")
    SETUP_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    setup: SetupInfo
    estimate: SetupEstimate
    def __init__(self, setup: _Optional[_Union[SetupInfo, _Mapping]] = ..., estimate: _Optional[_Union[SetupEstimate, _Mapping]] = ...) -> None: ...

class SetupEstimate(_message.Message):
    __slots__ = ("device_bytes", "host_bytes", "vector_bytes", "refusal")
    DEVICE_BYTES_FIELD_NUMBER: _ClassVar[int]
    HOST_BYTES_FIELD_NUMBER: _ClassVar[int]
    VECTOR_BYTES_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    device_bytes: float
    host_bytes: float
    vector_bytes: float
    refusal: str
    def __init__(self, device_bytes: _Optional[float] = ..., host_bytes: _Optional[float] = ..., vector_bytes: _Optional[float] = ..., refusal: _Optional[str] = ...) -> None: ...

class UpdateSetupRequest(_message.Message):
    __slots__ = ("session", "setup", "cell_nodes", "geometry_degree", "inhomogeneities", "positions")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    CELL_NODES_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_DEGREE_FIELD_NUMBER: _ClassVar[int]
    INHOMOGENEITIES_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    session: str
    setup: str
    cell_nodes: _array_pb2.Reals
    geometry_degree: int
    inhomogeneities: _array_pb2.Reals
    positions: _array_pb2.Reals
    def __init__(self, session: _Optional[str] = ..., setup: _Optional[str] = ..., cell_nodes: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., geometry_degree: _Optional[int] = ..., inhomogeneities: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., positions: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ...) -> None: ...

class UpdateSetupResponse(_message.Message):
    __slots__ = ("setup",)
    SETUP_FIELD_NUMBER: _ClassVar[int]
    setup: SetupInfo
    def __init__(self, setup: _Optional[_Union[SetupInfo, _Mapping]] = ...) -> None: ...
