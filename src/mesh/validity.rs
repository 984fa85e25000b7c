//! Finds inverted and collapsed cells.

use rayon::prelude::*;

use super::{CellMaps, CellNames, GeometryClass};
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

impl InvertedCell {
    fn refusal(self, names: &CellNames) -> Error {
        let Self { cell, determinant, position } = self;
        let order = match names.label(cell) {
            Some(_) => "",
            None => "List a cell's nodes with x fastest, along right-handed axes. ",
        };
        invalid!(
            "{} is inverted or collapsed: det J is {determinant:.3e} at position {position:?}; it \
             must be positive. {order}`sumfac optimize` can untangle a mesh",
            names.of(cell)
        )
    }
}

/// Refuses the first cell whose Jacobian determinant is not positive at one of `points`, or is
/// negative at samples that include its corners. A corner may be collapsed.
pub fn check_orientation(maps: &CellMaps, class: GeometryClass, points: &[f64]) -> Result<()> {
    check_named_orientation(maps, class, points, &CellNames::default())
}

pub fn check_named_orientation(
    maps: &CellMaps,
    class: GeometryClass,
    points: &[f64],
    names: &CellNames,
) -> Result<()> {
    find_inverted(maps, class, points).map_or(Ok(()), |cell| Err(cell.refusal(names)))
}

pub fn find_inverted(
    maps: &CellMaps,
    class: GeometryClass,
    points: &[f64],
) -> Option<InvertedCell> {
    // Up to quadratic cells these samples fix the determinant, a polynomial, exactly.
    let sampled = maps.element().of_degree(match class {
        GeometryClass::Affine => 1,
        GeometryClass::Curved(degree) => degree + 1,
        _ => maps.reference().determinant_degree(class.degree()).max(1),
    });
    let lattice = Sampler::new(maps, sampled.line());
    let rule = Sampler::new(maps, points);
    let to_bernstein = (class.degree() <= 2).then(|| sampled.to_bernstein());
    let screen = Screen::new(maps);
    let check = |samples: &mut Samples, cell| {
        if screen.passes(samples, cell) {
            return None;
        }
        maps.relative_cell(cell, &mut samples.relative);
        let zero = lattice.sample(samples);
        if let Some(fault) = lattice.first_fault(samples, cell, |det| det >= -zero) {
            return Some(fault);
        }
        // A polynomial is nowhere below its least Bernstein coefficient.
        if let Some(to_bernstein) = &to_bernstein {
            let bounds = to_bernstein.apply(&mut samples.scratch[0], &samples.determinants, 1);
            if bounds.iter().all(|&bound| bound > zero && is_usable(bound)) {
                return None;
            }
        }
        rule.sample(samples);
        rule.first_fault(samples, cell, |det| det > zero && is_usable(det))
    };
    let cells = (0..maps.n_cells()).into_par_iter();
    cells.map_init(Samples::default, check).find_map_first(|fault| fault)
}

/// A quick test that most cells pass: det J of the straight cell on the same corners is further
/// above zero than the nodes' distance from that cell could take it down.
struct Screen<'a> {
    maps: &'a CellMaps,
    from_corners: Tabulation,
    /// The most that moving the nodes by up to one changes an entry of J.
    sensitivity: f64,
}

impl<'a> Screen<'a> {
    fn new(maps: &'a CellMaps) -> Self {
        let element = maps.element();
        let from_corners = element.of_degree(1).values_at(&element.nodes());
        Self {
            maps,
            from_corners,
            sensitivity: 1.1 * element.gradients_at(&element.dense_points()).norm(),
        }
    }

    fn passes(&self, samples: &mut Samples, cell: usize) -> bool {
        let [least, most] = match self.maps.degree() {
            1 => self.maps.reference().determinant_range(&self.maps.cell(cell)),
            _ => self.curved_range(samples, cell),
        };
        least > ZERO_SHARE * most && is_usable(least) && is_usable(most)
    }

    fn curved_range(&self, samples: &mut Samples, cell: usize) -> [f64; 2] {
        let (element, dim) = (self.maps.element(), self.maps.dim());
        self.maps.relative_cell(cell, &mut samples.relative);
        let mut corners = [0.0; 3 * MAX_CORNERS];
        for (corner, node) in corners.chunks_exact_mut(dim).zip(element.corner_nodes()) {
            corner.copy_from_slice(&samples.relative[node * dim..][..dim]);
        }
        let corners = &corners[..element.corner_nodes().len() * dim];
        let straight = self.from_corners.apply(&mut samples.scratch[0], corners, dim);
        let larger = |most: f64, x: f64| if x.abs() > most { x.abs() } else { most };
        let bulge = samples.relative.iter().zip(straight).map(|(x, y)| x - y).fold(0.0, larger);
        // Bounds on the lengths of a straight tangent and of its change.
        let tangent = 2.0 * 3f64.sqrt() * corners.iter().copied().fold(0.0, larger);
        let change = 3f64.sqrt() * self.sensitivity * bulge;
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
    points: PointSet,
    gradients: Gradients,
    pub with_norms: bool,
}

impl<'a> Sampler<'a> {
    pub fn new(maps: &'a CellMaps, line: &[f64]) -> Self {
        let points = maps.reference().points(line);
        Self { maps, gradients: maps.element().gradients_at(&points), points, with_norms: false }
    }

    /// Fills in the determinants, and returns the size below which one counts as zero.
    pub fn sample(&self, samples: &mut Samples) -> f64 {
        let dim = self.maps.dim();
        let tangents = self.gradients.tangents(&mut samples.scratch, &samples.relative);
        if self.with_norms {
            let norm = |along: [Point; 3]| along[..dim].iter().map(|&t| dot(t, t)).sum::<f64>();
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
        let position = self.maps.position(cell, self.points.get(point));
        Some(InvertedCell { cell, determinant: samples.determinants[point], position })
    }
}
