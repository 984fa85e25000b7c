//! Vertices, edges, triangles and quadrilaterals, known by their corners.

use super::{Figure, ReferenceCell};

const NONE: u32 = u32::MAX;

/// One to four corners, with the first direction fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Patch([u32; 4]);

impl Patch {
    pub fn new(corners: impl IntoIterator<Item = u32>) -> Self {
        let mut padded = [NONE; 4];
        padded.iter_mut().zip(corners).for_each(|(place, corner)| *place = corner);
        Self(padded)
    }

    pub fn reference(self) -> ReferenceCell {
        Figure::of_part(self.corners().len()).reference()
    }

    #[inline]
    pub fn dim(&self) -> usize {
        usize::from(self.0[1] != NONE) + usize::from(self.0[2] != NONE)
    }

    #[inline]
    pub fn corners(&self) -> &[u32] {
        &self.0[..1 + self.dim() + usize::from(self.0[3] != NONE)]
    }

    /// A number that sorts as the patch does, and faster.
    #[inline]
    pub fn packed(self) -> u128 {
        self.0.iter().fold(0, |packed, &corner| packed << 32 | u128::from(corner))
    }

    /// Takes the corners as places in `vertices`.
    #[inline]
    pub fn pick(self, vertices: &[u32]) -> Self {
        let at = |i: usize| vertices.get(self.0[i] as usize).copied().unwrap_or(NONE);
        Self([at(0), at(1), at(2), at(3)])
    }

    #[inline]
    pub fn least(self) -> u32 {
        self.0[0].min(self.0[1]).min(self.0[2].min(self.0[3]))
    }

    /// The order of the corners on which all cells agree: from the least towards its lesser
    /// neighbour.
    #[inline]
    pub fn standard_order(self) -> Self {
        let [a, b, c, d] = self.0;
        if c == NONE {
            return Self(if b == NONE {
                [0, NONE, NONE, NONE]
            } else {
                [u32::from(b < a), u32::from(a <= b), NONE, NONE]
            });
        }
        if d == NONE {
            let mut order = [0, 1, 2, NONE];
            let ranks = [(a > b, a > c), (b >= a, b > c), (c >= a, c >= b)];
            for (corner, (first, second)) in (0..).zip(ranks) {
                order[usize::from(first) + usize::from(second)] = corner;
            }
            return Self(order);
        }
        let first = if a.min(b) <= c.min(d) { usize::from(b < a) } else { 2 + usize::from(d < c) };
        let step = if self.0[first ^ 1] <= self.0[first ^ 2] { 1 } else { 2 };
        let first = first as u32;
        Self([first, first ^ step, first ^ step ^ 3, first ^ 3])
    }

    /// All that [`Self::standard_order`] may give for a patch of this shape.
    pub fn possible_orders(self) -> Vec<Self> {
        let n = self.corners().len() as u32;
        let numbered = |code: u32| Self::new((0..n).map(|k| code / n.pow(k) % n));
        let mut orders: Vec<_> =
            (0..n.pow(n)).map(|code| numbered(code).standard_order()).collect();
        orders.sort_unstable();
        orders.dedup();
        orders
    }

    /// The same for every order of the corners.
    #[inline]
    pub fn key(self) -> Self {
        self.standard_order().pick(&self.0)
    }

    /// Whether the standard order is a mirror image of this one.
    pub fn is_mirrored(self) -> bool {
        let [first, second, third, fourth] = self.standard_order().0;
        if third != NONE && fourth == NONE {
            return second != (first + 1) % 3;
        }
        (first.count_ones() % 2 == 1) != (first ^ second == 2)
    }

    /// Where each corner lies among those of `other`, which has the same ones.
    pub fn places_in(self, other: Self) -> Self {
        let place = |corner| other.0.iter().position(|other| other == corner).unwrap_or(0) as u32;
        Self::new(self.corners().iter().map(place))
    }

    /// The edge of a quadrilateral that runs along `direction`, at its low or high `end`.
    pub fn edge(self, direction: usize, end: usize) -> [u32; 2] {
        let first = end << (1 - direction);
        [self.0[first], self.0[first + (1 << direction)]]
    }

    /// The two pieces that are left when `direction` is halved, if `midpoint` knows the vertices.
    pub fn halves(
        self,
        direction: usize,
        midpoint: impl Fn([u32; 2]) -> Option<u32>,
    ) -> Option<[Self; 2]> {
        match *self.corners() {
            [a, b] => midpoint([a, b]).map(|m| [[a, m], [m, b]].map(Self::new)),
            [a, b, c, d] => self.cut(direction, midpoint).map(|[m, n]| match direction {
                0 => [[a, m, c, n], [m, b, n, d]].map(Self::new),
                _ => [[a, b, m, n], [m, n, c, d]].map(Self::new),
            }),
            _ => None,
        }
    }

    /// The line that halves a quadrilateral's `direction`, if both its ends exist.
    pub fn cut(
        self,
        direction: usize,
        midpoint: impl Fn([u32; 2]) -> Option<u32>,
    ) -> Option<[u32; 2]> {
        Some([midpoint(self.edge(direction, 0))?, midpoint(self.edge(direction, 1))?])
    }
}
