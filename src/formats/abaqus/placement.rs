//! Where an instance puts the nodes of its part.

use super::deck::{Deck, fields};
use crate::element::{Point, cross, dot};
use crate::error::{Result, require};
use crate::formats::scanner::{parse, text};

/// A shift, and then a turn about an axis.
#[derive(Clone, Copy, Default)]
pub(super) struct Placement {
    shift: Point,
    pivot: Point,
    /// Of length one, unless the angle is zero.
    axis: Point,
    angle: f64,
}

impl Placement {
    pub fn read(deck: &mut Deck) -> Result<Self> {
        let shift = reals(fields(deck.data().unwrap_or_default()))?;
        let [a, b, c, x, y, z, degrees] = reals(fields(deck.data().unwrap_or_default()))?;
        let axis = [x - a, y - b, z - c];
        let length = dot(axis, axis).sqrt();
        require!(
            degrees == 0.0 || length > 0.0,
            "the two points of the axis of rotation are the same"
        );
        Ok(Self {
            shift,
            pivot: [a, b, c],
            axis: axis.map(|x| x / length),
            angle: degrees.to_radians(),
        })
    }

    /// Rodrigues' formula.
    pub fn apply(&self, point: Point) -> Point {
        let Self { shift, pivot, axis, angle } = *self;
        let shifted = std::array::from_fn(|d| point[d] + shift[d]);
        if angle == 0.0 {
            return shifted;
        }
        let arm: Point = std::array::from_fn(|d| shifted[d] - pivot[d]);
        let (sin, cos) = angle.sin_cos();
        let across = cross(axis, arm);
        std::array::from_fn(|d| {
            pivot[d] + arm[d] * cos + across[d] * sin + axis[d] * dot(axis, arm) * (1.0 - cos)
        })
    }
}

/// The first numbers of a line. Blank and missing ones are zero, and an exponent may be Fortran's.
pub(super) fn reals<'a, const N: usize>(
    fields: impl Iterator<Item = &'a [u8]>,
) -> Result<[f64; N]> {
    let mut values = [0.0; N];
    for (value, field) in values.iter_mut().zip(fields).filter(|(_, field)| !field.is_empty()) {
        let as_fortran = |error| text(field).replace(['d', 'D'], "e").parse().map_err(|_| error);
        *value = parse(field, "a number").or_else(as_fortran)?;
    }
    Ok(values)
}
