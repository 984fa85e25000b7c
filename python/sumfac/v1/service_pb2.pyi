from sumfac.v1 import array_pb2 as _array_pb2
from sumfac.v1 import compute_pb2 as _compute_pb2
from sumfac.v1 import dynamics_pb2 as _dynamics_pb2
from sumfac.v1 import mesh_pb2 as _mesh_pb2
from sumfac.v1 import operator_pb2 as _operator_pb2
from sumfac.v1 import optimize_pb2 as _optimize_pb2
from sumfac.v1 import session_pb2 as _session_pb2
from sumfac.v1 import setup_pb2 as _setup_pb2
from sumfac.v1 import solver_pb2 as _solver_pb2
from sumfac.v1 import study_pb2 as _study_pb2
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor
