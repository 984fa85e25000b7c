//! Finds inverted and collapsed cells.

use rayon::prelude::*;

use super::ByShape;
use super::{CellMaps, CellNames, GeometryClass};
use crate::element::{DeterminantBounds, Element, Matrix, Quadrature, ReferenceCell};
use crate::element::{
    Gradients, MAX_CORNERS, Point, PointSet, Scratch, Tabulation, determinant, dot,
};
use crate::error::{Error, Result, invalid};

/// A determinant below this share of the cell's largest is zero to rounding.
const ZERO_SHARE: f64 = 1e-12;

/// A cell whose Jacobian determinant is not positive somewhere.
pub struct InvertedCell {
    pub cell: usize,
    determinant: f64,
    position: Vec<f64>,
}

/// Names the inverted cells, the first of which is `cells[0]`.
fn refusal(cells: &[InvertedCell], maps: &CellMaps, names: &CellNames) -> Error {
    const LISTED: usize = 20;
    let InvertedCell { cell, determinant, position } = &cells[0];
    let order = match names.label(*cell) {
        Some(_) => "",
        None => "List a cell's nodes with x fastest, along right-handed axes. ",
    };
    let number = |other: &InvertedCell| names.label(other.cell).unwrap_or(other.cell as u64);
    let mut numbers: Vec<_> = cells.iter().map(number).collect();
    numbers.dedup();
    let others = match &numbers[1..] {
        [] => String::new(),
        rest if rest.len() > LISTED => {
            format!("So are {:?} and {} more. ", &rest[..LISTED], rest.len() - LISTED)
        }
        rest => format!("So too {rest:?}. "),
    };
    let remedy = if maps.degree() > 1 && names.label(*cell).is_some() {
        "`sumfac repair MESH --output repaired.msh` mends curved cells, as does repair = true \
         where the mesh is read; `sumfac optimize` can untangle a whole mesh"
    } else {
        "`sumfac optimize` can untangle a mesh"
    };
    invalid!(
        "{} is inverted or collapsed: det J is {determinant:.3e} at position {position:?}; it \
         must be positive. {others}{order}{remedy}",
        names.of(*cell)
    )
}

/// Refuses the cells whose Jacobian determinant is not positive at one of a rule's points, or is
/// negative at samples that include their corners. A corner may be collapsed.
pub fn check_orientation(maps: &CellMaps, class: GeometryClass, rule: &Quadrature) -> Result<()> {
    check_named_orientation(maps, class, rule, &CellNames::default())
}

pub fn check_named_orientation(
    maps: &CellMaps,
    class: GeometryClass,
    rule: &Quadrature,
    names: &CellNames,
) -> Result<()> {
    /// Those that are counted, in a mesh that may be inverted throughout.
    const MOST: usize = 100_000;
    let Some(first) = find_inverted(maps, class, rule) else { return Ok(()) };
    let mut all: Vec<_> = inverted_cells(maps, class, rule).take_any(MOST).collect();
    all.retain(|other| other.cell != first.cell);
    all.sort_by_key(|other| other.cell);
    all.insert(0, first);
    Err(refusal(&all, maps, names))
}

pub fn find_inverted(
    maps: &CellMaps,
    class: GeometryClass,
    rule: &Quadrature,
) -> Option<InvertedCell> {
    inverted_cells(maps, class, rule).find_first(|_| true)
}

fn inverted_cells(
    maps: &CellMaps,
    class: GeometryClass,
    rule: &Quadrature,
) -> impl ParallelIterator<Item = InvertedCell> {
    // Up to quadratic cells the samples fix the determinant, a polynomial, exactly.
    let bounds = (class.degree() <= 2 && class != GeometryClass::Affine)
        .then(|| maps.shapes().map(|reference| DeterminantBounds::new(reference, class.degree())));
    let degree = if class == GeometryClass::Affine { 1 } else { class.degree() + 1 };
    let samples = match &bounds {
        Some(bounds) => bounds.map(|own| own.points.clone()),
        None => maps.elements().of_degree(degree).map(Element::nodes),
    };
    let (lattice, rule) = (Sampler::new(maps, samples), Sampler::at_rule(maps, rule));
    let screen = Screen::new(maps);
    let check = move |samples: &mut Samples, cell| {
        if screen.passes(samples, cell) {
            return None;
        }
        maps.relative_cell(cell, &mut samples.relative);
        let zero = lattice.sample(samples, cell);
        if let Some(fault) = lattice.first_fault(samples, cell, |det| det >= -zero) {
            return Some(fault);
        }
        if let Some(bounds) = &bounds {
            let bounds = bounds[cell].coefficients(&mut samples.scratch[0], &samples.determinants);
            if bounds.iter().all(|&bound| bound > zero && is_usable(bound)) {
                return None;
            }
        }
        rule.sample(samples, cell);
        rule.first_fault(samples, cell, |det| det > zero && is_usable(det))
    };
    (0..maps.n_cells()).into_par_iter().map_init(Samples::default, check).flatten()
}

/// A quick test that most cells pass: det J of the straight cell on the same corners is further
/// above zero than the nodes' distance from that cell could take it down.
pub(super) struct Screen<'a> {
    maps: &'a CellMaps,
    from_corners: ByShape<Tabulation>,
    /// The most that moving the corners, and the nodes, by up to one changes an entry of J.
    sensitivity: ByShape<[f64; 2]>,
}

impl<'a> Screen<'a> {
    pub fn new(maps: &'a CellMaps) -> Self {
        let elements = maps.elements();
        Self {
            maps,
            from_corners: elements.map(|own| own.of_degree(1).values_at(&own.nodes())),
            sensitivity: elements.map(|own| [&own.of_degree(1), own].map(Element::largest_slope)),
        }
    }

    pub fn passes(&self, samples: &mut Samples, cell: usize) -> bool {
        let [least, most] = match self.maps.degree() {
            1 => self.maps.shapes().of(cell).determinant_range(&self.maps.cell(cell)),
            _ => self.curved_range(samples, cell),
        };
        least > ZERO_SHARE * most && is_usable(least) && is_usable(most)
    }

    fn curved_range(&self, samples: &mut Samples, cell: usize) -> [f64; 2] {
        let (element, dim) = (&self.maps.elements()[cell], self.maps.dim());
        self.maps.relative_cell(cell, &mut samples.relative);
        let mut corners = [0.0; 3 * MAX_CORNERS];
        for (corner, node) in corners.chunks_exact_mut(dim).zip(element.corner_nodes()) {
            corner.copy_from_slice(&samples.relative[node * dim..][..dim]);
        }
        let corners = &corners[..element.corner_nodes().len() * dim];
        let straight = self.from_corners[cell].apply(&mut samples.scratch[0], corners, dim);
        let larger = |most: f64, x: f64| if x.abs() > most { x.abs() } else { most };
        let bulge = samples.relative.iter().zip(straight).map(|(x, y)| x - y).fold(0.0, larger);
        // Bounds on the lengths of a straight tangent and of its change.
        let [to_corners, to_nodes] = self.sensitivity[cell];
        let tangent = to_corners * 3f64.sqrt() * corners.iter().copied().fold(0.0, larger);
        let change = 3f64.sqrt() * to_nodes * bulge;
        let margin = dim as f64 * change * (tangent + change).powi(dim as i32 - 1);
        let [least, most] = element.reference().determinant_range(corners);
        [least - margin, most + margin]
    }
}

/// Both a determinant and its reciprocal must stay clear of overflow.
fn is_usable(determinant: f64) -> bool {
    (1e-280..1e280).contains(&determinant)
}

#[derive(Default)]
pub(super) struct Samples {
    pub relative: Vec<f64>,
    pub scratch: [Scratch; 3],
    pub determinants: Vec<f64>,
    /// The sums of the Jacobians' squared entries.
    pub norms: Vec<f64>,
}

pub(super) struct Sampler<'a> {
    maps: &'a CellMaps,
    points: ByShape<PointSet>,
    gradients: ByShape<Gradients>,
    /// Takes J to that from the most regular cell of the shape, where that is another.
    from_regular: ByShape<Option<Matrix>>,
    pub with_norms: bool,
}

impl<'a> Sampler<'a> {
    pub fn new(maps: &'a CellMaps, points: ByShape<PointSet>) -> Self {
        let gradients = maps.elements().map(|own| own.gradients_at(points.on(own.reference())));
        let from_regular =
            |shape: ReferenceCell| (!shape.is_hypercube()).then(|| shape.inverse_of_regular());
        Self {
            maps,
            gradients,
            points,
            from_regular: maps.shapes().map(from_regular),
            with_norms: false,
        }
    }

    pub fn at_rule(maps: &'a CellMaps, rule: &Quadrature) -> Self {
        Self::new(maps, maps.shapes().map(|reference| reference.rule(rule).point_set()))
    }

    /// Fills in the determinants, and returns the size below which one counts as zero.
    pub fn sample(&self, samples: &mut Samples, cell: usize) -> f64 {
        let dim = self.maps.dim();
        let tangents = self.gradients[cell].tangents(&mut samples.scratch, &samples.relative);
        if self.with_norms {
            let regular = |along: [Point; 3], d: usize| match &self.from_regular[cell] {
                Some(inverse) => {
                    [0, 1, 2].map(|x| (0..dim).map(|m| along[m][x] * inverse[(m, d)]).sum())
                }
                None => along[d],
            };
            let norm = |along| (0..dim).map(|d| regular(along, d)).map(|t| dot(t, t)).sum::<f64>();
            samples.norms.clear();
            samples.norms.extend(tangents.iter().map(norm));
        }
        samples.determinants.clear();
        samples.determinants.extend(tangents.iter().map(determinant));
        ZERO_SHARE * samples.determinants.iter().fold(0.0, |most, det| det.abs().max(most))
    }

    fn first_fault(
        &self,
        samples: &Samples,
        cell: usize,
        valid: impl Fn(f64) -> bool,
    ) -> Option<InvertedCell> {
        let point = samples.determinants.iter().position(|&det| !valid(det))?;
        let position = self.maps.position(cell, self.points[cell].get(point));
        Some(InvertedCell { cell, determinant: samples.determinants[point], position })
    }
}
