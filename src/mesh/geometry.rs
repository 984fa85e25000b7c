//! The simplest description that reproduces every cell of a mesh, as the kernels read it.

use rayon::prelude::*;

use super::CellMaps;
use super::{ByShape, parallel};
use crate::element::{Element, Matrix, ReferenceCell, Scratch, Tabulation, difference, padded};
use crate::element::{Figure, Point};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GeometryClass {
    /// Parallelepipeds and straight simplices: one Jacobian per cell.
    Affine,
    /// Straight edges.
    Multilinear,
    Quadratic,
    /// Of the given degree: above two, or any for pyramids, whose maps are no polynomials.
    Curved(usize),
}

impl GeometryClass {
    /// Finds the simplest class that every cell has to rounding, whatever degree the mesh declares.
    pub fn of(maps: &CellMaps) -> Self {
        Self::of_cells(maps, maps.n_cells(), |cell| cell)
    }

    /// Likewise for `count` of the cells.
    pub fn of_cells(
        maps: &CellMaps,
        count: usize,
        cell_of: impl Fn(usize) -> usize + Sync,
    ) -> Self {
        let is_pyramid = |k| maps.shapes().of(cell_of(k)).figure() == Figure::Pyramid;
        let has_pyramids = maps.shapes().present().contains(&Figure::Pyramid.reference())
            && (0..count).into_par_iter().any(is_pyramid);
        let fits = |&class: &Self| {
            if class != Self::Affine && (has_pyramids || class.degree() >= maps.degree()) {
                return !has_pyramids;
            }
            let test = ClassTest::new(maps, class);
            let passes = |buffers: &mut _, k| test.passes(buffers, cell_of(k));
            (0..count).into_par_iter().map_init(Default::default, passes).all(|passes| passes)
        };
        let simplest = [Self::Affine, Self::Multilinear, Self::Quadratic].into_iter().find(fits);
        simplest.unwrap_or(Self::Curved(maps.degree()))
    }

    pub fn degree(self) -> usize {
        match self {
            Self::Affine | Self::Multilinear => 1,
            Self::Quadratic => 2,
            Self::Curved(degree) => degree,
        }
    }

    /// The monomials kept per cell, as places among those of its degree. The first is the constant
    /// one, and for curved cells the only one.
    pub fn monomials(self, reference: ReferenceCell) -> Vec<usize> {
        let is_kept =
            |exponents: &[usize; 3]| self != Self::Affine || exponents.iter().sum::<usize>() < 2;
        if let Self::Curved(_) = self {
            return vec![0];
        }
        let all = reference.monomials(self.degree());
        (0..all.len()).filter(|&k| is_kept(&all[k])).collect()
    }
}

/// Tells whether a cell is of a class, to rounding.
struct ClassTest<'a> {
    maps: &'a CellMaps,
    /// From a cell's nodes to those that it has if it is of the class. Not needed if that is affine.
    simplified: Option<ByShape<Tabulation>>,
    /// Where the nodes lie in the reference cell, and which are at the ends of its axes.
    nodes: ByShape<(Vec<Point>, Vec<usize>)>,
}

impl<'a> ClassTest<'a> {
    fn new(maps: &'a CellMaps, class: GeometryClass) -> Self {
        let there_and_back = |element: &Element| {
            let own = element.of_degree(class.degree());
            element.values_at(&own.nodes()).then(&own.values_at(&element.nodes()))
        };
        let nodes = |element: &Element| {
            let ends = element.reference().axis_corners().iter();
            let ends = ends.map(|&corner| element.corner_nodes()[corner as usize]);
            (element.nodes().iter().collect(), ends.collect())
        };
        let simplified =
            (class != GeometryClass::Affine).then(|| maps.elements().map(there_and_back));
        Self { maps, simplified, nodes: maps.elements().map(nodes) }
    }

    #[inline]
    fn passes(&self, (scratch, relative): &mut (Scratch, Vec<f64>), cell: usize) -> bool {
        let (maps, dim) = (self.maps, self.maps.dim());
        let (places, ends) = &self.nodes[cell];
        if places.len() == dim + 1 {
            return true;
        }
        maps.relative_cell(cell, relative);
        let larger = |most: f64, gap: f64| if gap.abs() > most { gap.abs() } else { most };
        let miss = if let Some(simplified) = &self.simplified {
            let simple = simplified[cell].apply(scratch, relative, dim);
            relative.iter().zip(simple).map(|(given, simple)| given - simple).fold(0.0, larger)
        } else {
            let edge = |d: usize| {
                ends.get(d).map_or([0.0; 3], |end| padded(&relative[end * dim..][..dim]))
            };
            let [a, b, c] = [edge(0), edge(1), edge(2)];
            relative.chunks_exact(dim).zip(places).fold(0.0, |most, (node, [x, y, z])| {
                let flat = std::array::from_fn(|d| a[d] * x + b[d] * y + c[d] * z);
                difference(padded(node), flat).into_iter().fold(most, larger)
            })
        };
        // A mesher's text file rounds the middles of straight edges, however short those are.
        let share = if maps.shapes().of(cell).is_hypercube() { 1e-13 } else { 1e-11 };
        let shortest = || maps.edge_lengths(cell).fold(f64::INFINITY, f64::min);
        miss == 0.0 || miss <= (16.0 * maps.rounding(cell)).min(share * shortest())
    }
}

/// Cells of one shape that kernels take together.
pub struct CellBlock {
    pub reference: ReferenceCell,
    pub class: GeometryClass,
    /// Ascending. `None` stands for all of the mesh's.
    pub cells: Option<Vec<u32>>,
}

impl CellBlock {
    /// One for each shape. Affine cells get their own, unless they are few or hypercubes, whose
    /// kernels gain far less from that.
    pub fn all(maps: &CellMaps) -> Vec<Self> {
        const FEWEST_APART: usize = 64;
        let shapes = maps.shapes();
        let is_plain = shapes.largest().figure().is_simplex() && maps.degree() == 1;
        if !shapes.is_mixed() && (shapes.are_hypercubes() || is_plain) {
            return vec![Self {
                reference: shapes.largest(),
                class: GeometryClass::of(maps),
                cells: None,
            }];
        }
        let test = ClassTest::new(maps, GeometryClass::Affine);
        let cells = || parallel::indices(maps.n_cells());
        let is_affine: Vec<_> = cells()
            .map_init(Default::default, |buffers, cell| test.passes(buffers, cell))
            .collect();
        let mut blocks = Vec::new();
        for &reference in shapes.present() {
            let own = cells().filter(|&cell| shapes.of(cell) == reference).map(|cell| cell as u32);
            let (mut affine, mut others): (Vec<_>, Vec<_>) =
                own.partition(|&cell| is_affine[cell as usize]);
            let are_few = affine.len() < FEWEST_APART.max(others.len() / 4);
            if !others.is_empty() && (are_few || reference.is_hypercube()) {
                others.append(&mut affine);
                others.par_sort_unstable();
            }
            if !affine.is_empty() {
                blocks.push(Self { reference, class: GeometryClass::Affine, cells: Some(affine) });
            }
            if !others.is_empty() {
                let class = GeometryClass::of_cells(maps, others.len(), |k| others[k] as usize);
                blocks.push(Self { reference, class, cells: Some(others) });
            }
        }
        blocks
    }
}

/// Works out the parts of a [`Geometry`] cell by cell.
pub struct Polynomials<'a> {
    maps: &'a CellMaps,
    monomials: Vec<usize>,
    to_monomials: Tabulation,
}

impl<'a> Polynomials<'a> {
    /// For the cells of one shape.
    pub fn new(maps: &'a CellMaps, reference: ReferenceCell, class: GeometryClass) -> Self {
        let monomials = class.monomials(reference);
        let degree = if monomials.len() > 1 { class.degree() } else { 1 };
        Self { maps, monomials, to_monomials: maps.elements().on(reference).to_monomials(degree) }
    }

    pub fn coefficients_per_cell(&self) -> usize {
        self.monomials.len() * self.maps.dim()
    }

    #[inline]
    pub fn coefficients(
        &self,
        (scratch, all): &mut (Scratch, Vec<f64>),
        cell: usize,
        kept: &mut [f64],
    ) {
        let (maps, dim) = (self.maps, self.maps.dim());
        let keep = |all: &[f64], kept: &mut [f64]| {
            if all.len() == kept.len() {
                return kept.copy_from_slice(all);
            }
            for (kept, monomial) in kept.chunks_exact_mut(dim).zip(&self.monomials) {
                kept.copy_from_slice(&all[monomial * dim..][..dim]);
            }
        };
        if maps.degree() == 1 {
            maps.cell(cell)[..].clone_into(all);
            maps.shapes().of(cell).corners_to_monomials(all);
            return keep(all, kept);
        }
        if self.monomials.len() > 1 {
            maps.relative_cell(cell, all);
            keep(self.to_monomials.apply(scratch, all, dim), kept);
        }
        kept[..dim].copy_from_slice(&maps.corner(cell, 0)[..dim]);
    }

    pub fn offsets(&self, axis: usize, cell: usize, offsets: &mut [f64]) {
        let nodes = &self.maps.cell(cell)[axis..];
        for (offset, x) in offsets.iter_mut().zip(nodes.iter().step_by(self.maps.dim())) {
            *offset = x - nodes[0];
        }
    }
}

pub struct Geometry {
    /// `[cell][monomial][coordinate]`, for the monomials of [`GeometryClass::monomials`].
    pub coefficients: Vec<f64>,
    /// For curved cells, `[coordinate][cell][node]`: the nodes less the cell's first.
    pub offsets: Vec<f64>,
}

impl Geometry {
    /// Gives what fills in the nodes of one of the cells here, as those of `element`.
    pub fn nodes(
        &self,
        element: &Element,
        class: GeometryClass,
    ) -> impl Fn(usize, &mut [f64]) + Sync {
        let (reference, dim) = (element.reference(), element.dim());
        let (monomials, exponents) =
            (class.monomials(reference), reference.monomials(class.degree()));
        let places = element.nodes();
        let power = |node: usize, k: usize| {
            let exponents = exponents.get(monomials[k]).copied().unwrap_or_default();
            let factors = places.get(node).into_iter().zip(exponents);
            factors.map(|(x, exponent)| x.powi(exponent as i32)).product()
        };
        let powers = Matrix::from_fn(element.n_nodes(), monomials.len(), power);
        let n_cells = self.coefficients.len() / (powers.columns * dim);
        move |cell, nodes| {
            let coefficients = &self.coefficients[cell * powers.columns * dim..];
            for (index, x) in nodes.iter_mut().enumerate() {
                let (node, axis) = (index / dim, index % dim);
                let offset = self.offsets.get((axis * n_cells + cell) * powers.rows + node);
                // The constant term comes last, so that a distant mesh is rounded only once.
                let terms = (0..powers.columns)
                    .rev()
                    .map(|k| powers[(node, k)] * coefficients[k * dim + axis]);
                *x = terms.fold(offset.copied().unwrap_or(0.0), |sum, term| sum + term);
            }
        }
    }
}
