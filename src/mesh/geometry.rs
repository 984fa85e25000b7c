//! The simplest description that reproduces every cell of a mesh, as the kernels read it.

use rayon::prelude::*;

use super::CellMaps;
use crate::element::{Element, Matrix, ReferenceCell, Scratch, Tabulation, difference, padded};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GeometryClass {
    /// Parallelepipeds: one Jacobian per cell.
    Affine,
    /// Straight edges.
    Multilinear,
    Quadratic,
    /// Of the given degree, above two.
    Curved(usize),
}

impl GeometryClass {
    /// Finds the simplest class that every cell has to rounding, whatever degree the mesh declares.
    pub fn of(maps: &CellMaps) -> Self {
        [Self::Affine, Self::Multilinear, Self::Quadratic]
            .into_iter()
            .find(|class| class.fits(maps))
            .unwrap_or(Self::Curved(maps.degree()))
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

    fn fits(self, maps: &CellMaps) -> bool {
        if self != Self::Affine && self.degree() >= maps.degree() {
            return true;
        }
        let (element, dim) = (maps.element(), maps.dim());
        let own = element.of_degree(self.degree());
        let there_and_back = element.values_at(&own.nodes()).then(&own.values_at(&element.nodes()));
        let places: Vec<_> = element.nodes().iter().collect();
        let end_node = |&corner: &u32| element.corner_nodes()[corner as usize];
        let ends: Vec<_> = maps.reference().axis_corners().iter().map(end_node).collect();
        let cell_fits = |(scratch, relative): &mut (Scratch, Vec<f64>), cell| {
            maps.relative_cell(cell, relative);
            let larger = |most: f64, gap: f64| if gap.abs() > most { gap.abs() } else { most };
            let miss = if self == Self::Affine {
                let edge = |d: usize| {
                    ends.get(d).map_or([0.0; 3], |end| padded(&relative[end * dim..][..dim]))
                };
                let [a, b, c] = [edge(0), edge(1), edge(2)];
                relative.chunks_exact(dim).zip(&places).fold(0.0, |most, (node, [x, y, z])| {
                    let flat = std::array::from_fn(|d| a[d] * x + b[d] * y + c[d] * z);
                    difference(padded(node), flat).into_iter().fold(most, larger)
                })
            } else {
                let simple = there_and_back.apply(scratch, relative, dim);
                relative.iter().zip(simple).map(|(given, simple)| given - simple).fold(0.0, larger)
            };
            let shortest = || maps.edge_lengths(cell).fold(f64::INFINITY, f64::min);
            miss == 0.0 || miss <= (16.0 * maps.rounding(cell)).min(1e-13 * shortest())
        };
        (0..maps.n_cells()).into_par_iter().map_init(Default::default, cell_fits).all(|fits| fits)
    }
}

/// Works out the parts of a [`Geometry`] cell by cell.
pub struct Polynomials<'a> {
    maps: &'a CellMaps,
    monomials: Vec<usize>,
    to_monomials: Tabulation,
}

impl<'a> Polynomials<'a> {
    pub fn new(maps: &'a CellMaps, class: GeometryClass) -> Self {
        let to_monomials = maps.element().to_monomials(class.degree().min(2));
        Self { maps, monomials: class.monomials(maps.reference()), to_monomials }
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
            maps.reference().corners_to_monomials(all);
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
    /// The mesh that this describes, where `positions` gives each of its cells' place here.
    pub fn to_maps(
        &self,
        reference: ReferenceCell,
        class: GeometryClass,
        positions: &[u32],
    ) -> CellMaps {
        let (element, dim) = (Element::lobatto(reference, class.degree()), reference.dim());
        let (monomials, exponents) =
            (class.monomials(reference), reference.monomials(class.degree()));
        let places = element.nodes();
        let power = |node: usize, k: usize| {
            let factors = places.get(node).into_iter().zip(exponents[monomials[k]]);
            factors.map(|(x, exponent)| x.powi(exponent as i32)).product()
        };
        let powers = Matrix::from_fn(element.n_nodes(), monomials.len(), power);
        CellMaps::from_fn(element, positions.len(), |(), cell, nodes| {
            let cell = positions[cell];
            let coefficients = &self.coefficients[cell as usize * monomials.len() * dim..];
            for (index, x) in nodes.iter_mut().enumerate() {
                let (node, axis) = (index / dim, index % dim);
                let offset =
                    self.offsets.get((axis * positions.len() + cell as usize) * powers.rows + node);
                // The constant term comes last, so that a distant mesh is rounded only once.
                let terms = (0..monomials.len())
                    .rev()
                    .map(|k| powers[(node, k)] * coefficients[k * dim + axis]);
                *x = terms.fold(offset.copied().unwrap_or(0.0), |sum, term| sum + term);
            }
        })
    }
}
