//! Points and directions, padded with zeros to three dimensions.

pub type Point = [f64; 3];

#[inline]
pub fn padded(coordinates: &[f64]) -> Point {
    std::array::from_fn(|d| coordinates.get(d).copied().unwrap_or(0.0))
}

#[inline]
pub fn difference(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline]
pub fn length(vector: Point) -> f64 {
    dot(vector, vector).sqrt()
}

#[inline]
pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline]
pub fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline]
pub fn determinant([a, b, c]: [Point; 3]) -> f64 {
    dot(a, cross(b, c))
}

/// The unit vector along an axis.
#[inline]
pub(super) fn axis(direction: usize) -> Point {
    std::array::from_fn(|d| f64::from(d == direction))
}
