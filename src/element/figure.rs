//! The shapes that a cell, or a part of one, may have.

use super::ReferenceCell;
use super::dense::{DenseShape, Prism, Pyramid, Simplex};
use super::hypercube::Hypercube;
use super::reference_cell::ShapeTables;
use super::shape::CellShape;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Figure {
    Point,
    Line,
    Triangle,
    Quadrilateral,
    Tetrahedron,
    Pyramid,
    Prism,
    Hexahedron,
}

impl Figure {
    /// Within a dimension, by the number of nodes.
    pub const ALL: [Self; 8] = [
        Self::Point,
        Self::Line,
        Self::Triangle,
        Self::Quadrilateral,
        Self::Tetrahedron,
        Self::Pyramid,
        Self::Prism,
        Self::Hexahedron,
    ];

    pub fn cube(dim: usize) -> Self {
        [Self::Point, Self::Line, Self::Quadrilateral, Self::Hexahedron][dim]
    }

    /// The figure of a vertex, edge or face with this many corners.
    #[inline]
    pub fn of_part(n_corners: usize) -> Self {
        Self::ALL[n_corners - 1]
    }

    #[inline]
    pub fn reference(self) -> ReferenceCell {
        static TABLES: LazyLock<[ShapeTables; 8]> =
            LazyLock::new(|| Figure::ALL.map(|figure| ShapeTables::new(figure, figure.shape())));
        ReferenceCell(&TABLES[self as usize])
    }

    fn shape(self) -> &'static dyn CellShape {
        match self {
            Self::Point => &Hypercube(0),
            Self::Line => &Hypercube(1),
            Self::Triangle => &DenseShape(Simplex(2)),
            Self::Quadrilateral => &Hypercube(2),
            Self::Tetrahedron => &DenseShape(Simplex(3)),
            Self::Pyramid => &DenseShape(Pyramid),
            Self::Prism => &DenseShape(Prism),
            Self::Hexahedron => &Hypercube(3),
        }
    }

    #[inline]
    pub fn dim(self) -> usize {
        [0, 1, 2, 2, 3, 3, 3, 3][self as usize]
    }

    #[inline]
    pub fn n_corners(self) -> usize {
        [1, 2, 3, 4, 4, 5, 6, 8][self as usize]
    }

    /// Whether it is a triangle or a tetrahedron.
    #[inline]
    pub fn is_simplex(self) -> bool {
        matches!(self, Self::Triangle | Self::Tetrahedron)
    }

    /// Its kernels are then sum-factorised. Those of all others multiply by dense matrices.
    #[inline]
    pub fn is_hypercube(self) -> bool {
        self.n_corners() == 1 << self.dim()
    }

    /// For messages.
    pub fn plural(self) -> &'static str {
        const NAMES: [&str; 8] = [
            "points",
            "segments",
            "triangles",
            "quadrilaterals",
            "tetrahedra",
            "pyramids",
            "prisms",
            "hexahedra",
        ];
        NAMES[self as usize]
    }

    /// The highest of a basis.
    pub fn max_degree(self) -> usize {
        match self {
            Self::Triangle | Self::Tetrahedron => 8,
            Self::Pyramid | Self::Prism => 6,
            _ => super::MAX_DEGREE,
        }
    }

    /// The highest of a cell's map.
    pub fn max_geometry_degree(self) -> usize {
        if self.is_simplex() { 10 } else { self.max_degree() }
    }
}
