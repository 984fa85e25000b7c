"""The values that expressions refer to by name."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from numpy.typing import ArrayLike

from ._packer import Packer
from ._wire import exact_list
from .arrays import Array, Shape, Values, shape_of
from .expressions import Groups, group_names
from .v1 import operator_pb2


@dataclass(frozen=True, eq=False)
class PerCell:
    """`values[cell]` is a number, a vector or a matrix."""

    values: Values


@dataclass(frozen=True, eq=False)
class PerPoint:
    """`values[cell, point]` is a number, a vector or a matrix, as from `Setup.evaluate`."""

    values: Values


@dataclass(frozen=True, eq=False)
class Field:
    """A finite element field, laid out like the set-up's vectors. It has a gradient.

    A resident vector needs no such wrapper, and may be of any degree on the same mesh.
    The default `shape` follows from the length.
    """

    values: Values
    shape: Shape | None = None


@dataclass(frozen=True, eq=False)
class PerRegion:
    """Values by a mesh's regions. Where two overlap, the later one holds."""

    values: Mapping[Groups, ArrayLike]


@dataclass(frozen=True, eq=False)
class PerMaterial:
    """Values by the ids in `Cells.materials`, or by the numbers of a mesh's regions."""

    values: Mapping[int, ArrayLike]


Varying: TypeAlias = PerCell | PerPoint | Field | PerRegion | PerMaterial | Array
# Anything but a Varying is a parameter: the same everywhere, and cheap to change.
Coefficient: TypeAlias = Varying | ArrayLike
Coefficients: TypeAlias = Mapping[str, Coefficient]


def _common_shape(table: PerRegion | PerMaterial) -> Shape:
    shapes = {shape_of(value) for value in table.values.values()}
    if len(shapes) != 1:
        raise ValueError(
            f"a {type(table).__name__} needs values of one shape, not {shapes}"
        )
    return shapes.pop()


def _field_shape(field: Field, n_dofs: int) -> Shape:
    given = shape_of(field.values)
    if len(given) != 1:
        raise ValueError(f"a field has the shape {given}; give a flat vector")
    if field.shape is not None:
        return field.shape
    components = math.ceil(given[0] / n_dofs)
    return (components,) if components > 1 else ()


def _pack(packer: Packer, given: Coefficient, n_dofs: int) -> operator_pb2.Coefficient:
    message = operator_pb2.Coefficient
    match given:
        case Array():
            return _pack(packer, Field(given), n_dofs)
        case Field(values):
            return message(
                shape=_field_shape(given, n_dofs), field=packer.reals(values)
            )
        case PerCell(values):
            return message(shape=shape_of(values)[1:], per_cell=packer.reals(values))
        case PerPoint(values):
            return message(shape=shape_of(values)[2:], per_point=packer.reals(values))
        case PerRegion(table):
            regions = [
                operator_pb2.RegionValue(on=group_names(on), values=exact_list(value))
                for on, value in table.items()
            ]
            return message(shape=_common_shape(given), per_region=regions)
        case PerMaterial(table):
            materials = {
                int(id): operator_pb2.MaterialValue(values=exact_list(value))
                for id, value in table.items()
            }
            return message(shape=_common_shape(given), per_material=materials)
        case _:
            return message(shape=shape_of(given), parameter=exact_list(given))


def pack_coefficients(
    packer: Packer, coefficients: Coefficients | None, n_dofs: int
) -> dict[str, operator_pb2.Coefficient]:
    return {
        name: _pack(packer, given, n_dofs)
        for name, given in (coefficients or {}).items()
    }
