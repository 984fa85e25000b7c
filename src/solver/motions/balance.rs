//! Whether a load pushes a body along a motion that nothing resists.
//!
//! The discrete load of a balanced problem is a little out of balance. What is put down to that
//! must be explained: by quadrature, by a boundary that only approximates a curve, or by the digits
//! of the input. And it must be small beside each part of the load, so that a large pair of
//! opposite forces does not hide a weight.

use super::free::{FreeMotions, Freedom};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::element::{MAX_POINTS, Quadrature};
use crate::error::{Error, Reason, Result, invalid};
use crate::mesh::{face_sample_width, sample_faces};
use crate::operator::{Load, Setup};
use crate::solver::modes::describe_motion;
use crate::space::{Algebra, ConstraintAction, Recipe};

/// Of all the forces on a body, in any direction.
const ROUNDING: f64 = 1e-9;
/// Of a part of the load: what coordinates or constants of six digits explain.
const DIGITS: f64 = 1e-5;
/// The most that discretisation may explain.
const DISCRETISATION: f64 = 1e-3;
/// A finer rule's difference only estimates the error of quadrature.
const QUADRATURE_MARGIN: f64 = 10.0;
/// Faces whose normals differ by an angle in this range stand for a curved boundary.
const GENTLE_BEND: std::ops::Range<f64> = 1e-4..0.3;

const MAGNITUDE: Recipe =
    Recipe { name: "magnitude", vectors: "x", writes: &["abs(x)"], ..Recipe::EMPTY };

pub struct Balance<'a> {
    pub motions: &'a FreeMotions,
    pub algebra: &'a Algebra,
    pub load: &'a Load,
    /// A load that is written into a nonlinear form, condensed.
    pub own_load: Option<&'a Buffer>,
    /// Otherwise the forces that the operator can balance depend on the discretisation too.
    pub is_symmetric: bool,
}

/// What a vector does in one null motion of one body.
#[derive(Clone, Copy, Default)]
struct VirtualWork {
    net: f64,
    /// With every entry's work counted as positive.
    gross: f64,
    /// As if all forces lay along the motion.
    potential: f64,
}

/// What the parts of a load do in one null motion of one body.
#[derive(Clone)]
struct Tally {
    gross: f64,
    smallest_part: f64,
    /// By the mesh and the input's digits.
    explained: f64,
    quadrature_error: f64,
}

impl Balance<'_> {
    /// Refuses an imbalance that is a real load, and returns the largest share that is not.
    /// `remainder` is the force that is left over, and `scale` holds the forces that it came from.
    pub fn check(&self, remainder: &Buffer, scale: &Buffer) -> Result<f64> {
        let left: Vec<_> = self.works(remainder)?.iter().map(|work| work.net.abs()).collect();
        let noise: Vec<_> =
            self.works(scale)?.iter().map(|work| ROUNDING * work.potential).collect();
        let suspects: Vec<_> = (0..left.len()).filter(|&k| left[k] > noise[k]).collect();
        if suspects.is_empty() {
            return Ok(0.0);
        }
        let tallies = self.tallies(&noise)?;
        let mut largest = 0.0;
        for k in suspects {
            let Tally { gross, smallest_part, explained, quadrature_error } = tallies[k];
            let explained = explained.min(DISCRETISATION * smallest_part)
                + QUADRATURE_MARGIN * quadrature_error;
            let share = left[k] / gross.max(left[k]);
            if left[k] > noise[k] + explained.min(DISCRETISATION * gross) {
                return Err(self.refusal(k, share)?);
            }
            largest = share.max(largest);
        }
        Ok(largest)
    }

    /// `[mode][body]`, and zero where the mode is not null.
    fn works(&self, forces: &Buffer) -> Result<Vec<VirtualWork>> {
        let algebra = self.algebra;
        let magnitude = |x: &Buffer| {
            let result = algebra.queue.zeros(x.length(), ElementType::F64)?;
            algebra.run(&MAGNITUDE, MapArgs::new(&[x], &[&result])).map(|()| result)
        };
        let (sizes, ones) = (magnitude(forces)?, magnitude(forces)?);
        algebra.combine(&[], 1.0, &ones)?;
        let mut works = Vec::new();
        for (bodies, mode) in self.motions.each() {
            let reach = magnitude(&mode.shape)?;
            let dots = |x, y| bodies.dots(algebra, x, y).map(|dots| mode.null_only(dots, 1.0));
            let (net, gross) = (dots(&mode.shape, forces)?, dots(&reach, &sizes)?);
            let (total, squares, lengths) =
                (dots(&sizes, &ones)?, dots(&reach, &reach)?, dots(&reach, &ones)?);
            works.extend((0..bodies.count()).map(|body| VirtualWork {
                net: net[body],
                gross: gross[body],
                potential: total[body] * squares[body] / lengths[body].max(f64::MIN_POSITIVE),
            }));
        }
        Ok(works)
    }

    fn tallies(&self, noise: &[f64]) -> Result<Vec<Tally>> {
        let (load, setup) = (self.load, &self.load.setup);
        let empty = Tally {
            gross: 0.0,
            smallest_part: f64::INFINITY,
            explained: 0.0,
            quadrature_error: 0.0,
        };
        let mut tallies = vec![empty; noise.len()];
        let mut enter = |works: &[VirtualWork], finer: &[VirtualWork], uncertainty: f64| {
            for (k, tally) in tallies.iter_mut().enumerate() {
                tally.gross += works[k].gross;
                tally.explained += uncertainty * works[k].gross;
                tally.quadrature_error += (works[k].net - finer[k].net).abs();
                if works[k].gross > noise[k] {
                    tally.smallest_part = tally.smallest_part.min(works[k].gross);
                }
            }
        };
        let of_mesh = if !self.is_symmetric || approximates_a_curve(setup)? {
            DISCRETISATION
        } else {
            DIGITS
        };
        let points = setup.rule.n_points();
        let finer =
            Quadrature::gauss(if points + 3 <= MAX_POINTS { points + 3 } else { points - 1 });
        for part in load.separate_parts() {
            let works_by = |rule| {
                let vector =
                    self.algebra.queue.zeros(setup.layout.n_entries(), ElementType::F64)?;
                load.add_part(self.algebra, &part, rule, &vector)?;
                setup.constrain(ConstraintAction::Condense, &vector)?;
                self.works(&vector)
            };
            let works = works_by(None)?;
            if load.is_sampled(&part) {
                enter(&works, &works, DISCRETISATION);
            } else {
                enter(&works, &works_by(Some(finer.clone()))?, of_mesh);
            }
        }
        if let Some(own_load) = self.own_load {
            let works = self.works(own_load)?;
            enter(&works, &works, of_mesh);
        }
        Ok(tallies)
    }

    fn refusal(&self, index: usize, share: f64) -> Result<Error> {
        let (setup, count) = (&self.load.setup, self.motions.each().count());
        let bodies = self.motions.bodies.as_ref().expect("there is a mode");
        let (mode, body) = (index / bodies.count() % count, index % bodies.count());
        let Freedom::Null(shares) = &self.motions.modes[mode].freedoms[body] else {
            unreachable!("only null motions have work")
        };
        let motion = describe_motion(setup.dim(), setup.layout.components, shares);
        let subject = match bodies.count() {
            1 => "the body".to_owned(),
            count => {
                let cell = bodies.first_cell(body);
                let place = setup.maps()?.position(cell, setup.shapes().of(cell).centre());
                let name = setup.cell_name(cell);
                format!(
                    "the body with {name} near {place:.4?}, one of {count} that are not joined,"
                )
            }
        };
        Ok(invalid!(
            "the problem is singular, as no support keeps {subject} from {motion}, and the load is \
             not compatible with that: {:.4}% of it is out of balance. Add a Dirichlet condition, or \
             balance the load",
            100.0 * share
        )
        .because(Reason::Unbalanced)
        .with_fact("cell", bodies.first_cell(body))
        .with_fact("motion", motion)
        .with_fact("value", share))
    }
}

/// Whether the boundary's normal turns gently somewhere.
fn approximates_a_curve(setup: &Setup) -> Result<bool> {
    let dim = setup.dim();
    if dim == 1 {
        return Ok(false);
    }
    // Cells whose boundary cannot be found may be anything.
    let Ok(faces) = setup.exterior_faces() else { return Ok(true) };
    let _host = setup.reserve_with_cells(0)?;
    let (samples, _) = sample_faces(&setup.maps()?, &faces, &Quadrature::samples(vec![0.4, 0.5]));
    // These lie far apart, so there are few.
    let mut known: Vec<&[f64]> = Vec::new();
    for normal in samples.chunks(face_sample_width(dim)).map(|sample| &sample[dim..2 * dim]) {
        let distance = |other: &&[f64]| {
            normal.iter().zip(*other).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
        };
        let nearest = known.iter().map(distance).fold(f64::INFINITY, f64::min);
        if GENTLE_BEND.contains(&nearest) {
            return Ok(true);
        } else if nearest >= GENTLE_BEND.end {
            known.push(normal);
        }
    }
    Ok(false)
}
