from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import setup_pb2 as _setup_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class MeshFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MESH_FORMAT_UNSPECIFIED: _ClassVar[MeshFormat]
    MESH_FORMAT_GMSH: _ClassVar[MeshFormat]
    MESH_FORMAT_MFEM: _ClassVar[MeshFormat]
    MESH_FORMAT_VTU: _ClassVar[MeshFormat]
MESH_FORMAT_UNSPECIFIED: MeshFormat
MESH_FORMAT_GMSH: MeshFormat
MESH_FORMAT_MFEM: MeshFormat
MESH_FORMAT_VTU: MeshFormat

class CreateMeshRequest(_message.Message):
    __slots__ = ("session", "request_id", "file", "file_array", "vertices", "box", "mesh", "moved", "split_simplices", "refinements", "refine_cells", "refine_regions", "repair")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    FILE_ARRAY_FIELD_NUMBER: _ClassVar[int]
    VERTICES_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    MESH_FIELD_NUMBER: _ClassVar[int]
    MOVED_FIELD_NUMBER: _ClassVar[int]
    SPLIT_SIMPLICES_FIELD_NUMBER: _ClassVar[int]
    REFINEMENTS_FIELD_NUMBER: _ClassVar[int]
    REFINE_CELLS_FIELD_NUMBER: _ClassVar[int]
    REFINE_REGIONS_FIELD_NUMBER: _ClassVar[int]
    REPAIR_FIELD_NUMBER: _ClassVar[int]
    session: str
    request_id: str
    file: bytes
    file_array: str
    vertices: VertexMesh
    box: _setup_pb2.BoxMesh
    mesh: str
    moved: MovedMesh
    split_simplices: bool
    refinements: int
    refine_cells: _array_pb2.Indices
    refine_regions: _containers.RepeatedScalarFieldContainer[str]
    repair: bool
    def __init__(self, session: _Optional[str] = ..., request_id: _Optional[str] = ..., file: _Optional[bytes] = ..., file_array: _Optional[str] = ..., vertices: _Optional[_Union[VertexMesh, _Mapping]] = ..., box: _Optional[_Union[_setup_pb2.BoxMesh, _Mapping]] = ..., mesh: _Optional[str] = ..., moved: _Optional[_Union[MovedMesh, _Mapping]] = ..., split_simplices: bool = ..., refinements: _Optional[int] = ..., refine_cells: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., refine_regions: _Optional[_Iterable[str]] = ..., repair: bool = ...) -> None: ...

class MovedMesh(_message.Message):
    __slots__ = ("setup", "positions")
    SETUP_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    setup: str
    positions: _array_pb2.Reals
    def __init__(self, setup: _Optional[str] = ..., positions: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ...) -> None: ...

class WriteMeshStep(_message.Message):
    __slots__ = ("mesh", "format")
    MESH_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    mesh: str
    format: MeshFormat
    def __init__(self, mesh: _Optional[str] = ..., format: _Optional[_Union[MeshFormat, str]] = ...) -> None: ...

class VertexMesh(_message.Message):
    __slots__ = ("dim", "vertices", "cells", "regions", "shape", "shapes")
    DIM_FIELD_NUMBER: _ClassVar[int]
    VERTICES_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    dim: int
    vertices: _array_pb2.Reals
    cells: _array_pb2.Indices
    regions: _array_pb2.Indices
    shape: _setup_pb2.CellShape
    shapes: _array_pb2.Indices
    def __init__(self, dim: _Optional[int] = ..., vertices: _Optional[_Union[_array_pb2.Reals, _Mapping]] = ..., cells: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., regions: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ..., shape: _Optional[_Union[_setup_pb2.CellShape, str]] = ..., shapes: _Optional[_Union[_array_pb2.Indices, _Mapping]] = ...) -> None: ...

class Group(_message.Message):
    __slots__ = ("number", "name", "size")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    number: int
    name: str
    size: int
    def __init__(self, number: _Optional[int] = ..., name: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...

class MeshInfo(_message.Message):
    __slots__ = ("id", "dim", "geometry_degree", "n_cells", "n_exterior_faces", "regions", "boundaries", "warnings", "edges", "points", "unread", "shapes", "repair")
    ID_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_DEGREE_FIELD_NUMBER: _ClassVar[int]
    N_CELLS_FIELD_NUMBER: _ClassVar[int]
    N_EXTERIOR_FACES_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    BOUNDARIES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    UNREAD_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    REPAIR_FIELD_NUMBER: _ClassVar[int]
    id: str
    dim: int
    geometry_degree: int
    n_cells: int
    n_exterior_faces: int
    regions: _containers.RepeatedCompositeFieldContainer[Group]
    boundaries: _containers.RepeatedCompositeFieldContainer[Group]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    edges: _containers.RepeatedCompositeFieldContainer[Group]
    points: _containers.RepeatedCompositeFieldContainer[Group]
    unread: _containers.RepeatedScalarFieldContainer[str]
    shapes: _containers.RepeatedCompositeFieldContainer[_setup_pb2.ShapeCount]
    repair: Repair
    def __init__(self, id: _Optional[str] = ..., dim: _Optional[int] = ..., geometry_degree: _Optional[int] = ..., n_cells: _Optional[int] = ..., n_exterior_faces: _Optional[int] = ..., regions: _Optional[_Iterable[_Union[Group, _Mapping]]] = ..., boundaries: _Optional[_Iterable[_Union[Group, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., edges: _Optional[_Iterable[_Union[Group, _Mapping]]] = ..., points: _Optional[_Iterable[_Union[Group, _Mapping]]] = ..., unread: _Optional[_Iterable[str]] = ..., shapes: _Optional[_Iterable[_Union[_setup_pb2.ShapeCount, _Mapping]]] = ..., repair: _Optional[_Union[Repair, _Mapping]] = ...) -> None: ...

class Repair(_message.Message):
    __slots__ = ("cells", "n_moved_nodes", "n_moved_surface_nodes", "largest_surface_move")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    N_MOVED_NODES_FIELD_NUMBER: _ClassVar[int]
    N_MOVED_SURFACE_NODES_FIELD_NUMBER: _ClassVar[int]
    LARGEST_SURFACE_MOVE_FIELD_NUMBER: _ClassVar[int]
    cells: _containers.RepeatedScalarFieldContainer[int]
    n_moved_nodes: int
    n_moved_surface_nodes: int
    largest_surface_move: float
    def __init__(self, cells: _Optional[_Iterable[int]] = ..., n_moved_nodes: _Optional[int] = ..., n_moved_surface_nodes: _Optional[int] = ..., largest_surface_move: _Optional[float] = ...) -> None: ...

class CreateMeshResponse(_message.Message):
    __slots__ = ("mesh",)
    MESH_FIELD_NUMBER: _ClassVar[int]
    mesh: MeshInfo
    def __init__(self, mesh: _Optional[_Union[MeshInfo, _Mapping]] = ...) -> None: ...
